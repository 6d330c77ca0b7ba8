"""Small queries on 20,000 people, in process, beside DataScript."""

import json
import random
import re
from collections.abc import Iterator
from statistics import geometric_mean, median

from bench.figures import Figure
from bench.harness import Settings, require_same_rows
from bench.peers.datascript import DataScript
from bench.varve import Folder

_PEOPLE = 20_000
_NAMES = ["Ada", "Bao", "Cem", "Dana", "Emil", "Femi", "Gita", "Hugo"]
_SURNAMES = ["Alder", "Birch", "Cedar", "Hazel", "Larch", "Rowan"]
_TYPES = {
    "name": "string",
    "surname": "string",
    "sex": "string",
    "age": "long",
    "salary": "long",
    "friend": "ref",
}
# Varve numbers entities from here, in order of appearance. DataScript's count from 1.
_FIRST_ENTITY = (2 << 42) + 1000

_NAMED = '[?e :person/name "Emil"]'
_AGE = "[?e :person/age ?age]"
_MALE = '[?e :person/sex "male"]'
_SALARY = "[?e :person/salary ?salary]"
_FRIENDS = "[:person/name {:person/friend [:person/age {:person/friend [:person/surname]}]}]"
_CASES: dict[str, tuple[str, list[int]]] = {
    "name": (f"[:find ?e :where {_NAMED}]", []),
    "age": (f"[:find ?e ?age :where {_NAMED} {_AGE}]", []),
    "age reversed": (f"[:find ?e ?age :where {_AGE} {_NAMED}]", []),
    "men": (f"[:find ?e ?age :where {_NAMED} {_AGE} {_MALE}]", []),
    "surname": (f"[:find ?e ?s ?age :where {_NAMED} [?e :person/surname ?s] {_AGE} {_MALE}]", []),
    "salary": (f"[:find ?e ?salary :where {_SALARY} [(> ?salary 50000)]]", []),
    "salary input": (f"[:find ?e ?salary :in $ ?min :where {_SALARY} [(> ?salary ?min)]]", [50000]),
    "same age": (
        f"[:find ?other ?s ?age :where {_NAMED} {_AGE}"
        " [?other :person/age ?age] [?other :person/surname ?s]]",
        [],
    ),
    "nested pull": (f"[:find (pull ?e {_FRIENDS}) :where {_NAMED}]", []),
}

Person = dict[str, str | int]


def _people() -> list[Person]:
    dice = random.Random(1)
    return [
        {
            ":db/id": number,
            "person/name": dice.choice(_NAMES),
            "person/surname": dice.choice(_SURNAMES),
            "person/sex": dice.choice(["female", "male"]),
            "person/age": dice.randrange(100),
            "person/salary": dice.randrange(100_000),
            "person/friend": dice.randint(1, _PEOPLE),
        }
        for number in range(1, _PEOPLE + 1)
    ]


def _as_edn(person: Person) -> str:
    tempids = {key: str(person[key]) for key in (":db/id", "person/friend")}
    entries = (f":{key.lstrip(':')} {json.dumps(v)}" for key, v in (person | tempids).items())
    return "{" + " ".join(entries) + "}"


def _load_varve(folder: Folder, people: list[Person]) -> None:
    schema = "".join(
        f"{{:db/ident :person/{name} :db/valueType :db.type/{kind} :db/index true}}"
        for name, kind in _TYPES.items()
    )
    folder.command("db", "create", "people", "--schema", "-", stdin=f"[{schema}]")
    folder.command("transact", "people", "-", stdin=f"[{''.join(map(_as_edn, people))}]")
    folder.command("db", "index", "people")


def _load_datascript(people: list[Person]) -> DataScript:
    schema: dict[str, dict[str, object]] = {
        f"person/{name}": {":db/index": True} for name in _TYPES
    }
    schema["person/friend"][":db/valueType"] = ":db.type/ref"
    return DataScript(schema, people)


def _renumbered(cell: object) -> object:
    return cell - _FIRST_ENTITY + 1 if isinstance(cell, int) and cell >= _FIRST_ENTITY else cell


def run(settings: Settings) -> Iterator[Figure]:
    people = _people()
    folder = Folder(settings.scratch / "varve")
    _load_varve(folder, people)
    datascript = _load_datascript(people)
    seconds = 0.3 if settings.quick else 2.0

    figures = []
    for case, (query, args) in _CASES.items():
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
