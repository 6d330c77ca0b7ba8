"""What every workload and peer needs: settings, programs, ports and the check of answers."""

import json
import socket
import subprocess
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HOST = "127.0.0.1"


class BenchError(Exception):
    """A program failed, or the answers disagree."""


@dataclass(frozen=True)
class Settings:
    quick: bool
    scratch: Path  # an empty folder on disk, removed afterwards


@dataclass(frozen=True)
class Timing:
    """A repeated query: each run's duration, and the answer."""

    seconds: list[float]
    rows: list[Any]
    first: float = 0  # in Varve, the first run as of its t


def output_of(command: Sequence[str | Path], **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode != 0:
        raise BenchError(f"{command[0]} ended with status {done.returncode}: {done.stderr.strip()}")
    return str(done.stdout)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def require_same_rows(case: str, ours: Iterable[object], theirs: Iterable[object]) -> None:
    """Compares rows as multisets. An empty answer would prove nothing, so it fails too."""
    left, right = (
        Counter(json.dumps(row, sort_keys=True) for row in rows) for rows in (ours, theirs)
    )
    if left != right:
        raise BenchError(
            f"the answers to {case} differ: only Varve has {list(left - right)[:3]},"
            f" and it lacks {list(right - left)[:3]}"
        )
    if not left:
        raise BenchError(f"the answer to {case} is empty")
