"""Timed reads by random keys, through drivers/time_lookups.cc."""

import random
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.varve import drive

_CACHE_BYTES = 2**30
_LOOKUPS = 1_000_000


@dataclass(frozen=True)
class Reader:
    peer: str
    path: Path
    table: str
    columns: list[str]  # the key, a string, a long and a double
    keys: Path  # from write_keys

    def time(self, seconds: float) -> Any:
        """The seconds a lookup took in each stretch, the first rows, and a checksum of all."""
        paths = {"path": str(self.path), "keys": str(self.keys)}
        job = {"peer": self.peer, "table": self.table, "columns": self.columns, **paths}
        return drive("time_lookups", {**job, "cache_bytes": _CACHE_BYTES, "seconds": seconds})


def write_keys(file: Path, keys: Sequence[int]) -> Path:
    """Chooses which to ask for."""
    file.write_bytes(array("q", random.Random(2).choices(keys, k=_LOOKUPS)).tobytes())
    return file
