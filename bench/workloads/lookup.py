"""Three attributes by a random unique key, in process, beside a prepared SQLite statement."""

import csv
import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

from bench import items
from bench.figures import Figure
from bench.harness import BenchError, Settings, require_same_rows
from bench.lookups import Reader, write_keys
from bench.varve import Folder

_ENTITIES = 1_000_000
# As the row id, SQLite's key takes one descent of a tree. Any other takes two, as ours does.
_CONSTRAINTS = {"unique index": "UNIQUE", "row id": "PRIMARY KEY"}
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


def _load_sqlite(file: Path, keys: list[int], constraint: str) -> None:
    """In the order of their keys, so that the pages are full."""
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(
            f"CREATE TABLE item (key INTEGER {constraint}, name TEXT, quantity INT, price REAL)"
        )
        db.executemany("INSERT INTO item VALUES (?, ?, ?, ?)", map(items.item, sorted(keys)))


def run(settings: Settings) -> Iterator[Figure]:
    keys = random.Random(1).sample(range(2**32), _ENTITIES)
    asked = write_keys(settings.scratch / "keys.bin", keys)
    rounds, seconds = (1, 0.5) if settings.quick else (5, 1.0)

    def reader(peer: str, name: str) -> Reader:
        return Reader(peer, settings.scratch / name, "item", list(_TYPES), asked)

    varve = reader("varve", "varve")
    _load_varve(Folder(varve.path), keys)
    for case, constraint in _CONSTRAINTS.items():
        sqlite = reader("sqlite", f"{case}.sqlite")
        _load_sqlite(sqlite.path, keys, constraint)
        our_samples, their_samples = [], []
        for _ in range(rounds):
            ours, theirs = varve.time(seconds), sqlite.time(seconds)
            require_same_rows(case, ours["rows"], theirs["rows"])
            if ours["checksum"] != theirs["checksum"]:
                raise BenchError(f"the checksums of the answers to {case} differ")
            our_samples += ours["seconds"]
            their_samples += theirs["seconds"]
        medians = median(our_samples) * 1e6, median(their_samples) * 1e6
        yield Figure(case, "sqlite", "us", *medians, min_speedup=1)
