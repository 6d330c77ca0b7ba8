"""The transactions that a fixture holds, and the datoms that they must leave.

The datoms come from the model here, which takes nothing from a server but the ids of new entities.
Values are written as the HTTP API's JSON.
"""

import hashlib
import json
from typing import NamedTuple

TRANSACTIONS = 2**42  # the partition of their entities
READINGS = 9000  # enough for trees with branches, and for a log chunk of two pages


class Tagged(NamedTuple):
    """A value that is given in one way, and shown in another."""

    given: object
    shown: object


class Ref(NamedTuple):
    name: str


def _every_type_in_a_tuple():
    uuid, instant = "01234567-89ab-cdef-0123-456789abcdef", "2001-02-03T04:05:06.007Z"
    tagged = {"#inst": instant, "#uuid": uuid, "#keyword": ":a/b", "#bytes": "00ff"}
    tagged |= {"#bigint": "-" + "7" * 30, "#bigdec": "0.10"}
    plain = [None, True, -1, 2.5, "a\0b"]
    return Tagged([*plain, *({k: v} for k, v in tagged.items())], [*plain, *tagged.values()])


VALUES = {
    "boolean": [False, True],
    "long": [-(2**63), -1, 0, 2**63 - 1],
    "double": ["-Inf", -2.5, -0.0, 0.0, 5e-324, 1.7976931348623157e308, "Inf", "NaN"],
    "instant": ["0001-01-01T00:00:00.000Z", "1969-12-31T23:59:59.999Z", "9999-12-31T23:59:59.999Z"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "ffffffff-89ab-cdef-0123-456789abcdef"],
    "keyword": [":bare", ":fish/pike"],
    "string": ["", "Alder", "Ωμέγα 湖 🌊", 'a "quote",\n and a \0', "long " * 400],
    "bytes": ["", "00ff00", "ab" * 300],
    "ref": [Ref("tarn"), Ref("mere")],
    "bigint": ["-" + "9" * 40, "0", "18446744073709551616"],
    "bigdec": ["-0.001", "1.5", "1.50", "123456789012345678901234567890.123456789"],
    "tuple": [[], [1, "a"], _every_type_in_a_tuple()],
}
MANY = {"db/cardinality": ":db.cardinality/many"}
IDENTITY = {"db/unique": ":db.unique/identity"}


def attribute(name, kind, more=None):
    one = {"db/cardinality": ":db.cardinality/one"}
    return {"db/ident": name, "db/valueType": f":db.type/{kind}", **one, **(more or {})}


SCHEMA = [
    attribute(":lake/name", "string", IDENTITY),
    attribute(":lake/depth", "long"),
    attribute(":lake/outflow", "ref", {"varve/refersTo": ":lake/name"}),
    attribute(":survey/note", "string", {"db/doc": "Why it was made"}),
    attribute(":shore/bays", "ref", MANY | {"db/isComponent": True}),
    attribute(":bay/width", "double"),
    attribute(":gauge/readings", "long", MANY),
    *(attribute(f":sample/{kind}", kind, MANY | {"db/index": True}) for kind in VALUES),
]


def scan(page):
    """Bytes in hex that do not compress. A fixture holds these, so they never change."""
    return hashlib.shake_128(bytes([page])).hexdigest(9 if page else 2**18)


def add(entity, name, value):
    return ":db/add", entity, name, value


def retract(entity, name, value):
    return ":db/retract", entity, name, value


def define(name, kind, more=None):
    return [add(name, f":{key}", value) for key, value in attribute(name, kind, more).items()]


def samples(change, entity, part=slice(None)):
    return [change(entity, f":sample/{kind}", v) for kind, of in VALUES.items() for v in of[part]]


def readings(change, numbers):
    return [change("gauge", ":gauge/readings", 3 * n) for n in numbers]


# The writer stores each chapter but the last as a run and in the log. Each is small beside the one
# before, so that the runs are not merged.
CHAPTERS = [
    [
        [
            add("tarn", ":lake/name", "Tarn"),
            add("tarn", ":lake/depth", 12),
            add("tarn", ":lake/outflow", Ref("mere")),
            add("mere", ":lake/name", "Mere"),
            add("mere", ":lake/depth", 31),
            add("mere", ":shore/bays", Ref("bay")),
            add("bay", ":bay/width", 40.5),
        ],
        readings(add, range(READINGS)),
        samples(add, "stored") + samples(add, "ended"),
        samples(retract, "ended"),
    ],
    [
        [add("tarn", ":lake/depth", 14), add("datomic.tx", ":survey/note", "sonar")],
        define(":lake/area", "bigdec") + [add(":lake/depth", ":db/index", True)],
        [add("tarn", ":lake/area", "0.50"), *samples(retract, "stored", slice(1))],
        readings(add, range(READINGS, READINGS + 600)) + readings(retract, range(0, 40, 4)),
        [],
    ],
    [
        define(":dive/lake", "ref") + define(":dive/day", "long"),
        define(":dive/key", "tuple", IDENTITY | {"db/tupleAttrs": [":dive/lake", ":dive/day"]}),
        [add(":survey/note", ":db/ident", ":survey/method"), add("tarn", ":lake/depth", 12)],
    ],
    [
        samples(add, "tail") + samples(retract, "stored", slice(-1, None)),
        [add(":bay/width", ":db/retired", True), add("datomic.tx", ":survey/method", "rope")],
        [add("pool", ":lake/name", "Pool"), retract("mere", ":lake/depth", 31)],
    ],
]


class Model:
    """One database. `datoms` has each as [t, entity, attribute's name, value, added]."""

    def __init__(self):
        self.t = 0
        self.datoms = []
        self.ids = {each["db/ident"]: 100 + place for place, each in enumerate(SCHEMA)}
        self._many = {each["db/ident"] for each in SCHEMA if MANY.items() <= each.items()}
        self._single = {(id_, ":db/ident"): name for name, id_ in self.ids.items()}
        self._renamed = {}

    def forms(self, changes):
        """The next transaction, as the HTTP API takes it."""

        def given(value):
            if isinstance(value, Ref):
                return self.ids.get(value.name, value.name)
            return value.given if isinstance(value, Tagged) else value

        def entity(name):
            return self.ids.get(name, name.removeprefix(":"))

        return [[op, entity(e), a, given(v)] for op, e, a, v in self._dated(changes)]

    def commit(self, changes, tempids):
        changes = self._dated(changes)
        self.t += 1
        self.ids |= {f":{k}" if "/" in k else k: id_ for k, id_ in tempids.items()}
        self.ids.pop("datomic.tx")
        for op, name, a, value in changes:
            e = TRANSACTIONS + self.t if name == "datomic.tx" else self.ids[name]
            if isinstance(value, Ref):
                value = self.ids[value.name]
            self._state(e, a, value.shown if isinstance(value, Tagged) else value, op == ":db/add")

    def stamp(self, token):
        """The last transaction came with this token."""
        self._state(TRANSACTIONS + self.t, ":varve/token", token, True)

    def expected(self, through=None):
        """With the attributes' names as of `through`."""
        through = self.t if through is None else through
        names = {old: new for old, (t, new) in self._renamed.items() if t <= through}
        kept = [d for d in self.datoms if d[0] <= through]
        datoms = [[t, e, names.get(a, a), v, added] for t, e, a, v, added in kept]
        return json.loads(json.dumps({"basis_t": through, "schema": SCHEMA, "datoms": datoms}))

    def _dated(self, changes):
        instant = f"2020-01-{self.t + 1:02}T12:00:00.250Z"
        return [*changes, add("datomic.tx", ":db/txInstant", instant)]

    def _state(self, e, a, value, added):
        if a not in self._many:
            old = self._single.pop((e, a), None)
            if added:
                self._single[e, a] = value
            if added and old is not None:
                self.datoms.append([self.t, e, a, old, False])
                if a == ":db/ident":
                    self._renamed[old] = self.t, value
        self.datoms.append([self.t, e, a, value, added])
