"""Lookups, commits, start-up and memory on TPC-H, with a cache of 1 GiB, beside a tenth of it."""

import csv
import os
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from bench import items, tpch
from bench.figures import Figure
from bench.harness import Settings, require_same_rows
from bench.lookups import Reader, write_keys
from bench.tpch_queries import QUERIES
from bench.varve import Folder, serving

_TARGET = 0.7
_COLUMNS = ["o_orderkey", "o_clerk", "o_shippriority", "o_totalprice"]
# With the transactions of a round.
_LOADS = {
    "commits, 1": (items.Load(), 3_000),
    "commits, 64": (items.Load(clients=64), 20_000),
    "commits, pipelined": (items.PIPELINED, 60_000),
}
_CLERK = "[:find ?clerk :in $ ?key :where [?o :orders/o_orderkey ?key] [?o :orders/o_clerk ?clerk]]"
_COUNT_NEW = "[:find (count ?o) :where [?o :orders/o_shippriority 1] [?o :orders/o_custkey]]"


class _Database:
    """One scale of TPC-H: first a folder, and after start() a server on it."""

    def __init__(self, stack: ExitStack, scratch: Path, scale: float) -> None:
        self._stack = stack
        self._folder = Folder(scratch / f"varve-{scale * 100:.0f}")
        self._added = 0
        files = scratch / "files"
        tpch.generate(scale, files)
        as_double = "--type=orders.o_totalprice=double"
        self._folder.command("import", "tpch", *tpch.import_arguments(files), as_double)
        self._folder.command("db", "index", "tpch")
        self._folder.command("db", "fork", "tpch", items.DATABASE)
        with (files / "orders.csv").open(newline="") as file:
            rows = ([row[column] for column in _COLUMNS] for row in csv.DictReader(file))
            self._orders = {int(key): (clerk, int(n), float(x)) for key, clerk, n, x in rows}
        shutil.rmtree(files)
        keys = write_keys(self._folder.path.with_suffix(".keys"), list(self._orders))
        self._reader = Reader("varve", self._folder.path, "orders", _COLUMNS, keys)

    def lookup_micros(self, seconds: float) -> float:
        found = self._reader.time(seconds)
        expected = ([key, *self._orders[key]] for key, *_ in found["rows"])
        require_same_rows("the lookups", ([*r[:3], float(r[3])] for r in found["rows"]), expected)
        return float(median(found["seconds"])) * 1e6

    def start(self) -> float:
        """Milliseconds until an order has been read."""
        began = time.perf_counter()
        self._server = self._stack.enter_context(serving(self._folder.path))
        rows = self._server.query(items.DATABASE, _CLERK, "1")
        elapsed = time.perf_counter() - began
        require_same_rows("the first query", rows, [[self._orders[1][0]]])
        return elapsed * 1000

    def commit_rate(self, load: items.Load, count: int) -> float:
        seconds = self._add_orders(load, count)
        self._check_and_drop_orders(count)
        return count / seconds

    def peak_mib_after_queries(self) -> float:
        for query in QUERIES.values():
            self._server.query(items.DATABASE, query.datalog)
        return self._server.peak_kib() / 1024

    def restart_after_kill(self, count: int) -> float:
        self._add_orders(items.PIPELINED, count)
        self._server.stop(signal.SIGKILL)
        elapsed = self.start()
        self._check_and_drop_orders(count)
        return elapsed

    def _add_orders(self, load: items.Load, count: int) -> float:
        numbers = range(self._added, self._added + count)
        self._added += count
        return items.insert(self._server, numbers, replace(load, among_orders=len(self._orders)))

    def _check_and_drop_orders(self, count: int) -> None:
        """So that the sizes stay ten to one, and no merge is left to slow the other side."""
        added = self._server.query(items.DATABASE, _COUNT_NEW)
        require_same_rows("the count of new orders", added, [[count]])
        self._server.command("db", "delete", items.DATABASE)
        self._server.command("db", "fork", "tpch", items.DATABASE)


def run(settings: Settings) -> Iterator[Figure]:
    scales, rounds, share = ((0.1, 0.01), 1, 4) if settings.quick else ((1, 0.1), 5, 1)
    with ExitStack() as stack:
        both = [_Database(stack, settings.scratch, scale) for scale in scales]
        os.sync()

        def compared(case: str, unit: str, pairs: list[list[float]]) -> Figure:
            large, small = map(median, zip(*pairs, strict=True))
            return Figure(case, "varve", unit, large, small, _TARGET)

        pairs = [[side.lookup_micros(1 / share) for side in both] for _ in range(rounds)]
        yield compared("lookups", "us", pairs)
        large, small = (side.start() for side in both)
        yield Figure("start-up", "varve", "ms", large, small, at_most=1000)
        for case, (load, count) in _LOADS.items():
            pairs = [
                [side.commit_rate(load, count // share) for side in both] for _ in range(rounds)
            ]
            yield compared(case, "commits/s", pairs)
        large, small = (side.peak_mib_after_queries() for side in both)
        yield Figure("peak memory", "varve", "MiB", large, small, at_most=2048)
        burst = 60_000 // share
        large, small = (max(side.restart_after_kill(burst) for _ in range(3)) for side in both)
        yield Figure("start-up after kill -9", "varve", "ms", large, small, at_most=1000)
