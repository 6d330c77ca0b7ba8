"""TPC-H's joins and aggregates on imported data, in process, beside PostgreSQL and DuckDB."""

import os
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from statistics import median

from bench import tpch
from bench.figures import Figure, mean_of
from bench.harness import Settings, Timing, require_same_rows
from bench.peers import duckdb, postgresql
from bench.tpch_queries import QUERIES
from bench.varve import Folder, drive

# Each side gets a cache that holds what it reads.
_CACHE_GIB = 2
_POSTGRESQL = {
    "shared_buffers": f"{_CACHE_GIB}GB",
    "work_mem": "256MB",
    "random_page_cost": "1.1",
    "jit": "off",
    "max_parallel_workers_per_gather": str(max(2, os.cpu_count() or 1)),
}
# Scans of a large table would otherwise pass the cache by.
_PREWARM = """CREATE EXTENSION pg_prewarm;
    SELECT pg_prewarm(oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace"""
_TARGETS = {"postgresql": 3, "duckdb": 1 / 3}

Timings = dict[str, Timing]


def _time_varve(files: Path, folder: Folder, seconds: float) -> Timings:
    folder.command("import", "tpch", *tpch.import_arguments(files))
    folder.command("db", "index", "tpch")
    os.sync()
    job = {
        "folder": str(folder.path),
        "database": "tpch",
        "as_of": 2**62,
        "args": [],
        "seconds": seconds,
        "cache_bytes": _CACHE_GIB << 30,
    }
    return {
        case: Timing(**drive("time_query", {**job, "query": query.datalog}))
        for case, query in QUERIES.items()
    }


def _time_postgresql(files: Path, folder: Path, runs: int) -> Timings:
    with postgresql.cluster(folder, _POSTGRESQL) as cluster:
        for table in tpch.TABLES:
            path = str(table.path(files)).replace("'", "''")
            cluster.sql(table.definition(files))
            cluster.sql(f"\\copy {table.name} FROM '{path}' WITH (FORMAT csv, HEADER)")
        cluster.sql("VACUUM (FREEZE, ANALYZE); CHECKPOINT")
        cluster.sql(_PREWARM)
        return {case: cluster.time_query(query.sql, runs) for case, query in QUERIES.items()}


def _time_duckdb(files: Path, path: Path, seconds: float) -> Timings:
    with duckdb.database(path) as database:
        for table in tpch.TABLES:
            database.load(table.name, table.columns(files), table.path(files))
        return {case: database.time_query(query.sql, seconds) for case, query in QUERIES.items()}


def _plain(cell: object, is_mean: bool) -> str:
    """A mean is a double, so 12 digits of it must agree. All else must agree exactly."""
    text = str(cell)
    if is_mean:
        return f"{float(text):.12g}"
    if re.fullmatch(r"-?\d+\.\d+", text):
        return f"{Decimal(text).normalize():f}"
    return text.removesuffix("T00:00:00.000Z")


def _numbered_rows(case: str, timing: Timing) -> list[list[str]]:
    means = QUERIES[case].means
    return [
        [str(place), *(_plain(cell, column in means) for column, cell in enumerate(row))]
        for place, row in enumerate(timing.rows)
    ]


def _compare(ours: Timings, theirs: Timings, peer: str, judged: bool) -> Iterator[Figure]:
    figures = []
    for case in QUERIES:
        sides = ours[case], theirs[case]
        require_same_rows(f"query {case} in {peer}", *(_numbered_rows(case, s) for s in sides))
        our_ms, their_ms = (median(side.seconds) * 1000 for side in sides)
        figures.append(Figure(f"query {case}", peer, "ms", our_ms, their_ms))
    yield from figures
    yield mean_of(figures, _TARGETS[peer] if judged else None)


def run(settings: Settings) -> Iterator[Figure]:
    scale, seconds, runs = (0.1, 0.3, 3) if settings.quick else (1, 2.0, 5)
    files = settings.scratch / "files"
    tpch.generate(scale, files)
    ours = _time_varve(files, Folder(settings.scratch / "varve"), seconds)
    judged = not settings.quick
    duck = _time_duckdb(files, settings.scratch / "tpch.duckdb", seconds)
    yield from _compare(ours, duck, "duckdb", judged)
    postgres = _time_postgresql(files, settings.scratch / "postgresql", runs)
    yield from _compare(ours, postgres, "postgresql", judged)
