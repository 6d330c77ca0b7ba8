"""Checks the types of the TypeScript projects."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from scripts.lint.check import Check, findings_of

PACKAGES = Path("build/eslint/node_modules")
CONSOLE = Path("web")
PROJECTS = (CONSOLE, Path("examples/http"))


def _check_project(folder: Path) -> str:
    # The console's packages, and so their types, are installed by the build.
    if folder == CONSOLE and (found := findings_of(["ninja", "-C", "build", "console_packages"])):
        return found
    tsc = PACKAGES / ".bin/tsc"
    return findings_of([tsc, "-p", folder, "--noEmit", "--typeRoots", PACKAGES / "@types"])


def checks(files: Collection[Path]) -> list[Check]:
    """One for each project that has TypeScript among `files`."""
    return [
        Check(f"tsc {folder}", partial(_check_project, folder))
        for folder in PROJECTS
        if any(path.suffix == ".ts" and path.is_relative_to(folder) for path in files)
    ]
