"""Small queries on 20,000 people, in process, beside Datalevin, Datomic and DataScript."""

import re
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench import people
from bench.figures import Figure, mean_of
from bench.harness import Settings, Timing, require_same_rows
from bench.peers import datalevin, datomic
from bench.peers.datascript import DataScript
from bench.people import FIRST_ENTITY
from bench.varve import Edn, Folder


def _in_datascript(everyone: list[people.Person], seconds: float) -> list[Timing]:
    schema: dict[str, dict[str, object]] = {
        f"person/{name}": {":db/index": True} for name in people.TYPES
    }
    schema["person/friend"][":db/valueType"] = ":db.type/ref"
    datascript = DataScript(schema, everyone)
    return [
        datascript.time_query(re.sub(r":(person/\w+)", r'"\1"', query), args, seconds)
        for query, args in people.CASES.values()
    ]


def _in_datalevin(scratch: Path, everyone: list[people.Person], seconds: float) -> list[Timing]:
    schema = {
        f"person/{name}": Edn(f"{{:db/valueType :db.type/{kind}}}")
        for name, kind in people.TYPES.items()
    }
    entities = [{key.lstrip(":"): value for key, value in person.items()} for person in everyone]
    return datalevin.time_queries(scratch, schema, entities, list(people.CASES.values()), seconds)


def _in_datomic(scratch: Path, everyone: list[people.Person], seconds: float) -> list[Timing]:
    ids = ":db/id", "person/friend"
    entities = [
        {key.lstrip(":"): str(value) if key in ids else value for key, value in person.items()}
        for person in everyone
    ]
    queries = list(people.CASES.values())
    return datomic.time_queries(scratch, Edn(people.SCHEMA), entities, queries, seconds)


def _renumbered(cell: object) -> object:
    return cell - FIRST_ENTITY + 1 if isinstance(cell, int) and cell >= FIRST_ENTITY else cell


def _compared(
    peer: str,
    ours: list[Timing],
    theirs: list[Timing],
    each: float | None = None,
    mean: float | None = None,
) -> Iterator[Figure]:
    """`each` and `mean` are the speed-ups to reach."""
    figures = []
    for case, our, their in zip(people.CASES, ours, theirs, strict=True):
        require_same_rows(case, ([*map(_renumbered, row)] for row in our.rows), their.rows)
        medians = median(our.seconds) * 1000, median(their.seconds) * 1000
        figures.append(Figure(case, peer, "ms", *medians, each))
    yield from figures
    yield mean_of(figures, mean)


def run(settings: Settings) -> Iterator[Figure]:
    history = people.versions(1)
    folder = Folder(settings.scratch / "varve")
    people.load(folder, history)
    seconds = 0.3 if settings.quick else 2.0

    ours = [folder.time_query("people", *case, seconds) for case in people.CASES.values()]
    yield from _compared("datascript", ours, _in_datascript(history[0], seconds), mean=30)
    theirs = _in_datalevin(settings.scratch, history[0], seconds)
    yield from _compared("datalevin", ours, theirs, each=1, mean=3)
    if not settings.quick:
        yield from _compared("datomic", ours, _in_datomic(settings.scratch, history[0], seconds))
