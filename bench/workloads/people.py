"""Small queries on 20,000 people, in process, beside DataScript."""

import re
from collections.abc import Iterator
from statistics import geometric_mean, median

from bench import people
from bench.figures import Figure
from bench.harness import Settings, require_same_rows
from bench.peers.datascript import DataScript
from bench.people import FIRST_ENTITY
from bench.varve import Folder


def _load_datascript(everyone: list[people.Person]) -> DataScript:
    schema: dict[str, dict[str, object]] = {
        f"person/{name}": {":db/index": True} for name in people.TYPES
    }
    schema["person/friend"][":db/valueType"] = ":db.type/ref"
    return DataScript(schema, everyone)


def _renumbered(cell: object) -> object:
    return cell - FIRST_ENTITY + 1 if isinstance(cell, int) and cell >= FIRST_ENTITY else cell


def run(settings: Settings) -> Iterator[Figure]:
    history = people.versions(1)
    folder = Folder(settings.scratch / "varve")
    people.load(folder, history)
    datascript = _load_datascript(history[0])
    seconds = 0.3 if settings.quick else 2.0

    figures = []
    for case, (query, args) in people.CASES.items():
        ours = folder.time_query("people", query, args, seconds)
        theirs = datascript.time_query(re.sub(r":(person/\w+)", r'"\1"', query), args, seconds)
        require_same_rows(case, ([*map(_renumbered, row)] for row in ours.rows), theirs.rows)
        medians = (median(timing.seconds) * 1000 for timing in (ours, theirs))
        figures.append(Figure(case, "datascript", "ms", *medians))
        yield figures[-1]
    yield Figure(
        "geometric mean",
        "datascript",
        "ms",
        geometric_mean(figure.varve for figure in figures),
        geometric_mean(figure.theirs for figure in figures),
        min_speedup=30,
    )
