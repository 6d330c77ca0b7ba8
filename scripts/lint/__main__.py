"""Checks, or formats, the project's files. `./dev lint` installs the tools and runs this."""

import argparse
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path

from scripts.lint import layers, tidy, typescript
from scripts.lint.check import Check, findings_of, project_files

CLANG_FORMAT = "clang-format-19"
ESLINT = ("build/eslint/node_modules/.bin/eslint", "--config", "build/eslint/eslint.config.mjs")
PRETTIER = ("build/eslint/node_modules/.bin/prettier", "--print-width=100", "--log-level=warn")
CPP = (".cc", ".h")
SCRIPTS = (".js", ".mjs", ".cjs", ".ts")


def select(files: list[Path], name: str) -> list[Path]:
    """The files at or below a path. `journal` also stands for src/journal and tests/journal."""
    roots = (Path(name), Path("src", name), Path("tests", name))
    return [path for path in files if any(path.is_relative_to(root) for root in roots)]


def ending_in(files: list[Path], *suffixes: str) -> list[Path]:
    return [path for path in files if path.suffix in suffixes]


def console_sources(files: list[Path]) -> list[Path]:
    return ending_in([path for path in files if path.parts[0] == "web"], *SCRIPTS, ".css")


def is_shell_script(path: Path) -> bool:
    if path.suffix:
        return path.suffix == ".sh"
    return re.match(rb"#!.*\b(ba)?sh\b", path.read_bytes()) is not None


def tool(name: str, command: list[str], files: list[Path]) -> list[Check]:
    return [Check(name, partial(findings_of, [*command, *files]))] if files else []


def formatters(files: list[Path]) -> list[Check]:
    python = ending_in(files, ".py")
    return [
        *tool("clang-format", [CLANG_FORMAT, "-i"], ending_in(files, *CPP)),
        *tool("ruff imports", ["ruff", "check", "--select", "I", "--fix"], python),
        *tool("ruff format", ["ruff", "format"], python),
        *tool("prettier", [*PRETTIER, "--write"], console_sources(files)),
    ]


def linters(files: list[Path]) -> list[Check]:
    cpp = ending_in(files, *CPP)
    python = ending_in(files, ".py")
    layered = [path for path in cpp if path.parts[0] in ("src", "include", "connectors")]
    return [
        Check("layers", partial(layers.findings, layered)),
        *tool("clang-format", [CLANG_FORMAT, "--dry-run", "--Werror"], cpp),
        *tool("ruff format", ["ruff", "format", "--check"], python),
        *tool("ruff", ["ruff", "check"], python),
        *tool("mypy", ["mypy"], [path for path in python if path.parts[0] != "tests"]),
        *tool("eslint", [*ESLINT, "--max-warnings=0"], ending_in(files, *SCRIPTS)),
        *tool("prettier", [*PRETTIER, "--check"], console_sources(files)),
        *typescript.checks(files),
        *tool("shellcheck", ["shellcheck", "-x"], list(filter(is_shell_script, files))),
        *tidy.checks(files),
    ]


def timed(check: Check) -> tuple[str, str]:
    start = time.monotonic()
    found = check.run()
    return f"{check.name} ({time.monotonic() - start:.0f} s)", found


def run_all(checks: list[Check], jobs: int) -> bool:
    """Starts the checks in order, and reports each as it ends."""
    failed = 0
    with ThreadPoolExecutor(jobs) as pool:
        for future in as_completed([pool.submit(timed, check) for check in checks]):
            title, found = future.result()
            print(f"FAILED {title}\n{found}\n" if found else f"ok     {title}", flush=True)
            failed += bool(found)
    print(f"{failed} of {len(checks)} checks failed" if failed else "lint: clean")
    return not failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("folders", nargs="*", metavar="FOLDER", help=select.__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="how many checks run at once")
    parser.add_argument("--format", action="store_true", help="rewrite instead of checking")
    options = parser.parse_args()

    everything = project_files()
    chosen: set[Path] = set()
    for name in options.folders or ["."]:
        found = select(everything, name)
        if not found:
            parser.error(f"the project has no files in {name}, src/{name} or tests/{name}")
        chosen.update(found)
    files = sorted(chosen)

    if options.format:
        return 0 if run_all(formatters(files), jobs=1) else 1
    return 0 if run_all(linters(files), options.jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
