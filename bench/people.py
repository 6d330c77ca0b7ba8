"""20,000 people, and the queries that are asked of them."""

import json
import random
from collections.abc import Sequence

from bench.varve import Folder

_PEOPLE = 20_000
_NAMES = ["Ada", "Bao", "Cem", "Dana", "Emil", "Femi", "Gita", "Hugo"]
_SURNAMES = ["Alder", "Birch", "Cedar", "Hazel", "Larch", "Rowan"]
TYPES = {
    "name": "string",
    "surname": "string",
    "sex": "string",
    "age": "long",
    "salary": "long",
    "friend": "ref",
}
SCHEMA = "[{}]".format(
    "".join(
        f"{{:db/ident :person/{name} :db/valueType :db.type/{kind} :db/index true"
        " :db/cardinality :db.cardinality/one}"
        for name, kind in TYPES.items()
    )
)
# Varve numbers entities from here, in order of appearance. People's ids count from 1.
FIRST_ENTITY = (2 << 42) + 1000

_NAMED = '[?e :person/name "Emil"]'
_AGE = "[?e :person/age ?age]"
_MALE = '[?e :person/sex "male"]'
_SALARY = "[?e :person/salary ?salary]"
_FRIENDS = "[:person/name {:person/friend [:person/age {:person/friend [:person/surname]}]}]"
CASES: dict[str, tuple[str, list[int]]] = {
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


_CHOICES: dict[str, Sequence[str | int]] = {
    "person/name": _NAMES,
    "person/surname": _SURNAMES,
    "person/sex": ["female", "male"],
    "person/age": range(100),
    "person/salary": range(100_000),
    "person/friend": range(1, _PEOPLE + 1),
}


def versions(count: int) -> list[list[Person]]:
    """The same people again and again, with every fact changed each time."""
    dice = random.Random(1)

    def changed(person: Person) -> Person:
        after = dict(person)
        for attribute, choices in _CHOICES.items():
            while after.get(attribute) == person.get(attribute):
                after[attribute] = dice.choice(choices)
        return after

    made: list[list[Person]] = [[{":db/id": number} for number in range(1, _PEOPLE + 1)]]
    for _ in range(count):
        made.append([changed(person) for person in made[-1]])
    return made[1:]


def _as_edn(person: Person, is_new: bool) -> str:
    numbers = {key: int(person[key]) for key in (":db/id", "person/friend")}
    ids = {key: str(n) if is_new else FIRST_ENTITY + n - 1 for key, n in numbers.items()}
    entries = (f":{key.lstrip(':')} {json.dumps(v)}" for key, v in (person | ids).items())
    return "{" + " ".join(entries) + "}"


def load(folder: Folder, history: list[list[Person]]) -> None:
    """Makes the database `people`, with a transaction for each version, and indexes it."""
    folder.command("db", "create", "people", "--schema", "-", stdin=SCHEMA)
    for number, people in enumerate(history):
        forms = "".join(_as_edn(person, is_new=number == 0) for person in people)
        folder.command("transact", "people", "-", stdin=f"[{forms}]")
    folder.command("db", "index", "people")
