"""DuckDB, from PyPI, in this process."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench.harness import Timing

_FEWEST_RUNS = 3


@dataclass(frozen=True)
class Database:
    connection: duckdb.DuckDBPyConnection

    def load(self, table: str, columns: str, csv: Path) -> None:
        """It gets no keys or indexes, which its analytic queries do not use."""
        self.connection.execute(f"CREATE TABLE {table} ({columns})")
        self.connection.execute(f"COPY {table} FROM ? (HEADER)", [str(csv)])
        self.connection.execute(f"ANALYZE {table}; CHECKPOINT")

    def time_query(self, sql: str, seconds: float) -> Timing:
        """Warms up for `seconds`, and measures for as long again."""
        self.connection.execute(f"PREPARE timed AS {sql}")
        self._sample(seconds)
        return self._sample(seconds)

    def _sample(self, seconds: float) -> Timing:
        samples: list[float] = []
        while len(samples) < _FEWEST_RUNS or sum(samples) < seconds:
            start = time.perf_counter()
            rows = self.connection.execute("EXECUTE timed").fetchall()
            samples.append(time.perf_counter() - start)
        return Timing(samples, rows)


@contextmanager
def database(path: Path) -> Iterator[Database]:
    """With a thread for each core that this process may use, as Varve has."""
    with duckdb.connect(path, config={"threads": len(os.sched_getaffinity(0))}) as connection:
        yield Database(connection)
