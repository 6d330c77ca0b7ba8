"""Datalevin, from the jar in its Python package."""

import importlib.metadata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench import items
from bench.harness import BenchError, Timing
from bench.peers import clojure
from bench.varve import Edn

_ITEM_SCHEMA = Edn("""{
  :item/key {:db/valueType :db.type/long :db/unique :db.unique/identity}
  :item/name {:db/valueType :db.type/string}
  :item/quantity {:db/valueType :db.type/long}
  :item/price {:db/valueType :db.type/double}}""")


def _run(scratch: Path, job: Mapping[str, object]) -> Any:
    try:
        files = importlib.metadata.files("datalevin") or []
    except importlib.metadata.PackageNotFoundError:
        raise BenchError("Datalevin is not installed; run ./dev bench") from None
    jar = next(Path(str(file.locate())) for file in files if file.suffix == ".jar")
    classpath = clojure.compiled(jar, "datalevin.core")
    return clojure.run(Path(__file__).with_name("timer.clj"), classpath, scratch, job)


def time_queries(
    scratch: Path,
    schema: Mapping[str, Edn],
    entities: Sequence[Mapping[str, object]],
    queries: Sequence[clojure.Query],
    seconds: float,
) -> list[Timing]:
    """Entities keep the ids that they are given."""
    job = {"schema": schema, "entities": entities, "queries": clojure.query_forms(queries)}
    return [Timing(**found) for found in _run(scratch, {**job, "seconds": seconds})]


def commit_items(
    scratch: Path, count: int, in_flight: int, wal: bool
) -> tuple[float, list[tuple[int, str, int, float]]]:
    """Commits the first `count` items, a transaction each, and returns commits/s and the rows.

    With more than one in flight it uses the asynchronous mode. Either way a commit counts once it
    is synced. The first half only warms the JVM up.
    """
    names = [f"item/{name}" for name in ("key", "name", "quantity", "price")]
    warm_up = count // 2
    job = {
        "schema": _ITEM_SCHEMA,
        "options": Edn("{:wal? true :wal-durability-profile :strict}" if wal else "{}"),
        "entities": [dict(zip(names, items.item(key), strict=True)) for key in range(count)],
        "warm_up": warm_up,
        "in_flight": in_flight,
        "query": Edn(f"[:find ?key ?name ?quantity ?price :where {items.PATTERNS}]"),
    }
    timing = Timing(**_run(scratch, job))
    return (count - warm_up) / timing.seconds[0], [tuple(row) for row in timing.rows]
