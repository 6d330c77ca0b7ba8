"""Durable transactions of one item each, through gRPC, beside PostgreSQL and Datalevin."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench import items
from bench.figures import Figure
from bench.harness import Settings, require_same_rows
from bench.items import Load
from bench.peers import datalevin, postgresql
from bench.varve import serving

_TABLE = """
CREATE TABLE item (key bigint PRIMARY KEY, name text, quantity bigint, price float8);
CHECKPOINT;
"""
_INSERT = r"""
\set key :n * :clients + :client_id
\set n :n + 1
\set name :key * 7919
\set quantity :key * 31 % 1000
\set price :quantity / 4.0
INSERT INTO item VALUES (:key, :name, :quantity, :price);
"""
_EVERYTHING = f"[:find ?key ?name ?quantity ?price :where {items.PATTERNS}]"

# By the number of PostgreSQL's clients. One connection of its commits no faster for pipelining,
# so Varve's pipeline is set against 64.
_CASES = {
    1: {"1": Load()},
    64: {
        "64": Load(clients=64),
        "64 unary": Load(clients=64, unary=True),
        "pipelined": items.PIPELINED,
    },
}
_TRANSACTIONS = {1: 8_000, 64: 256_000}
_TARGETS = {"1": 0.9, "64": 1.0, "64 unary": 2.0, "pipelined": 10.0}
# By case: Datalevin's commits in flight and whether it has a write-ahead log, as it is fastest; and
# the speed-up to reach.
_DATALEVIN = {"1": (1, False, None), "pipelined": (16_384, True, 1.0)}

Rows = list[tuple[int, str, int, float]]


def _in_postgresql(cluster: postgresql.Cluster, clients: int, count: int) -> tuple[float, Rows]:
    cluster.sql(_TABLE)
    os.sync()
    rate = cluster.pgbench(_INSERT, clients, count)
    rows = cluster.sql("SELECT * FROM item; DROP TABLE item; CHECKPOINT;")
    return rate, [(int(k), name, int(q), float(p)) for k, name, q, p in rows]


def _in_varve(folder: Path, load: Load, count: int) -> tuple[float, Rows]:
    with serving(folder) as server:
        items.create(server)
        os.sync()
        rate = count / items.insert(server, range(count), load)
        rows = server.query(items.DATABASE, _EVERYTHING)
    shutil.rmtree(folder)
    return rate, [(k, name, q, float(p)) for k, name, q, p in rows]


def run(settings: Settings) -> Iterator[Figure]:
    with postgresql.cluster(settings.scratch / "postgresql") as cluster:
        for clients, cases in _CASES.items():
            count = _TRANSACTIONS[clients] // (8 if settings.quick else 1)
            theirs = []
            ours: dict[str, list[float]] = {case: [] for case in cases}
            for _ in range(3):
                rate, expected = _in_postgresql(cluster, clients, count)
                theirs.append(rate)
                for case, load in cases.items():
                    rate, rows = _in_varve(settings.scratch / "varve", load, count)
                    require_same_rows(case, rows, expected)
                    ours[case].append(rate)
            for case, rates in ours.items():
                medians = median(rates), median(theirs)
                yield Figure(case, "postgresql", "commits/s", *medians, _TARGETS[case])
            for case in cases.keys() & _DATALEVIN.keys():
                in_flight, wal, target = _DATALEVIN[case]
                rate, rows = datalevin.commit_items(settings.scratch, count, in_flight, wal)
                require_same_rows(f"{case} in Datalevin", rows, expected)
                yield Figure(case, "datalevin", "commits/s", median(ours[case]), rate, target)
