"""Three attributes by a random unique key, in process, beside a prepared SQLite statement."""

import csv
import random
import sqlite3
from array import array
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

from bench import items
from bench.figures import Figure
from bench.harness import BenchError, Settings, require_same_rows
from bench.varve import Folder, drive

_CACHE_BYTES = 2**30
_LOOKUPS = 1_000_000
_ROUNDS = 3
_TYPES = {"key": "long", "name": "string", "quantity": "long", "price": "double"}


def _load_varve(folder: Folder, keys: list[int]) -> None:
    file = folder.path.with_name("item.csv")
    with file.open("w", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(_TYPES)
        writer.writerows(map(items.item, keys))
    types = (f"--type={column}={kind}" for column, kind in _TYPES.items())
    folder.command("import", items.DATABASE, str(file), "--key", "key", *types)
    folder.command("db", "index", items.DATABASE)
    file.unlink()


def _load_sqlite(file: Path, keys: list[int]) -> None:
    """The key is the row id and the pages are full, which is as fast as SQLite gets."""
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(
            "CREATE TABLE item (key INTEGER PRIMARY KEY, name TEXT, quantity INT, price REAL)"
        )
        db.executemany("INSERT INTO item VALUES (?, ?, ?, ?)", map(items.item, sorted(keys)))


def measure(scratch: Path, entities: int, seconds: float) -> Figure:
    """`scratch` is an empty folder. Each side has a cache of 1 GiB."""
    dice = random.Random(1)
    keys = dice.sample(range(2**32), entities)
    paths = {"varve": scratch / "varve", "sqlite": scratch / "items.sqlite"}
    _load_varve(Folder(paths["varve"]), keys)
    _load_sqlite(paths["sqlite"], keys)
    asked = scratch / "keys.bin"
    asked.write_bytes(array("q", dice.choices(keys, k=_LOOKUPS)).tobytes())

    case = f"{entities:,} entities"
    job = {"keys": str(asked), "cache_bytes": _CACHE_BYTES, "seconds": seconds / _ROUNDS}
    samples: dict[str, list[float]] = {peer: [] for peer in paths}
    for _ in range(_ROUNDS):
        ours, theirs = (
            drive("time_lookups", {"peer": peer, "path": str(path), **job})
            for peer, path in paths.items()
        )
        require_same_rows(case, ours["rows"], theirs["rows"])
        if ours["checksum"] != theirs["checksum"]:
            raise BenchError(f"the checksums of the answers to {case} differ")
        samples["varve"] += ours["seconds"]
        samples["sqlite"] += theirs["seconds"]
    medians = median(samples["varve"]) * 1e6, median(samples["sqlite"]) * 1e6
    return Figure(case, "sqlite", "us", *medians, min_speedup=1)


def run(settings: Settings) -> Iterator[Figure]:
    yield measure(settings.scratch, 1_000_000, 1.0 if settings.quick else 6.0)
