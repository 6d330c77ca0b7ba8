"""Runs clang-tidy on one unity file per CMake target, and remembers what passed.

Most of clang-tidy's time goes to library headers, which a unity file reads only once.
"""

import hashlib
import itertools
import json
import os
import re
import shlex
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from scripts.lint.check import Check, findings_of

CLANG_TIDY = "clang-tidy-19"
CONFIG = Path(".clang-tidy")
DATABASE = Path("build/compile_commands.json")
UNITY_FOLDER = Path("build/lint")

CLASH_HINT = "The target is checked as one file, so two of its files cannot define the same name."


@dataclass(frozen=True)
class Unit:
    """The sources of a target that are compiled alike."""

    name: str
    flags: tuple[str, ...]
    sources: tuple[Path, ...]


def _portable_flags(words: Iterable[str]) -> Iterator[str]:
    """Those of g++'s arguments that decide what the code means or warn about it."""
    for previous, word in itertools.pairwise(words):
        if previous == "-isystem":
            yield from (previous, word)
        elif previous == "-include":
            # Given a plain -include, clang would try to load g++'s precompiled form.
            yield f"-Wp,-include,{word}"
        elif word == "-Wno-subobject-linkage":
            continue  # clang has no such warning
        elif word.startswith(("-D", "-U", "-I", "-std=", "-Wall", "-Wextra", "-Wno-")):
            yield word


def _sources_of(compiled: str) -> list[str]:
    """The file itself, or those that it gathers if the build made it from several."""
    if Path(compiled).parent.name != "Unity":
        return [compiled]
    return re.findall(r'^#include "(.+)"$', Path(compiled).read_text(), re.MULTILINE)


def units_in(database: Iterable[Mapping[str, str]], files: Collection[Path]) -> list[Unit]:
    """Groups those entries of a compilation database that compile one of `files`."""
    here = f"{Path.cwd()}/"
    groups: dict[tuple[str, tuple[str, ...]], list[Path]] = {}
    for entry in database:
        sources = [Path(name.removeprefix(here)) for name in _sources_of(entry["file"])]
        wanted = [source for source in sources if source in files]
        target = re.search(r" -o \S*CMakeFiles/([^/]+)\.dir/", entry["command"])
        if wanted and target:
            command = entry["command"].replace(here, "").replace(f"-I{Path.cwd()} ", "-I. ")
            words = shlex.split(command)
            groups.setdefault((target[1], tuple(_portable_flags(words))), []).extend(wanted)
    return [Unit(name, flags, tuple(sorted(found))) for (name, flags), found in groups.items()]


def write_unity_file(unit: Unit) -> Path:
    variant = hashlib.sha256(repr(unit).encode()).hexdigest()[:8]
    path = UNITY_FOLDER / f"{unit.name}-{variant}.cc"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f'#include "{source}"\n' for source in unit.sources))
    return path


def fingerprint(arguments: list[str], salt: str) -> str:
    """A hash of compiler arguments and of every file that they make it read."""
    rule = subprocess.run(
        ["g++", "-M", *arguments], capture_output=True, text=True, check=True
    ).stdout
    digest = hashlib.sha256(repr((arguments, salt)).encode())
    for name in shlex.split(rule.replace("\\\n", " "))[1:]:
        digest.update(hashlib.sha256(Path(name).read_bytes()).digest())
    return digest.hexdigest()


@cache
def _tool_identity() -> str:
    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True)
    return version + CONFIG.read_text() + Path(__file__).read_text()


def _check_unit(unit: Unit) -> str:
    unity = str(write_unity_file(unit))
    flags = ["-iquote", ".", *unit.flags]
    try:
        key = fingerprint([*flags, unity], _tool_identity())
    except subprocess.CalledProcessError as error:
        return str(error.stderr) or str(error)
    passed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "varve/tidy", key)
    if passed.exists():
        return ""
    found = findings_of([CLANG_TIDY, "--quiet", f"--config-file={CONFIG}", unity, "--", *flags])
    if not found:
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
    return f"{found}\n{CLASH_HINT}" if "redefinition of" in found else found


def checks(files: Collection[Path]) -> list[Check]:
    """Checks that cover the .cc files among `files`, the longest first."""
    sources = {path for path in files if path.suffix == ".cc"}
    if not sources:
        return []
    units = units_in(json.loads(DATABASE.read_text()), sources)
    units.sort(key=lambda unit: sum(path.stat().st_size for path in unit.sources), reverse=True)
    unbuilt = sorted(sources.difference(*(unit.sources for unit in units)))
    return [
        Check("targets", lambda: "\n".join(f"{path}: no target builds it" for path in unbuilt)),
        *(Check(f"clang-tidy {unit.name}", partial(_check_unit, unit)) for unit in units),
    ]
