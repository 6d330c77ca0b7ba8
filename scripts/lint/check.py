"""What every check has in common. Paths are relative to the checkout, the working directory."""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Check:
    name: str
    # Returns the findings as text, which is empty if the check passed.
    run: Callable[[], str]


def findings_of(command: Sequence[str | Path]) -> str:
    """Runs a tool, and returns what it said if it failed."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    if done.returncode == 0:
        return ""
    return done.stdout.strip() or f"{command[0]} ended with status {done.returncode}"


def project_files() -> list[Path]:
    """Every file that is committed or could be."""
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], text=True
    )
    return sorted(path for path in map(Path, set(listing.split("\0"))) if path.is_file())
