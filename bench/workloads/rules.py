"""Recursive rules on OpenRuleBench's random graphs, in process, beside Datalevin and CozoDB."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from bench.figures import Figure
from bench.harness import Settings, Timing, require_same_rows
from bench.peers import datalevin
from bench.peers.cozodb import CozoDb
from bench.people import FIRST_ENTITY
from bench.varve import Edn, Folder

_TARGET = 2.0
_SOURCE = 1

Relations = dict[str, list[tuple[int, int]]]


@dataclass(frozen=True)
class Task:
    rules: Edn
    cozo: str
    from_source: bool = False

    def datalog(self, first_entity: int) -> tuple[str, list[int | Edn]]:
        if self.from_source:
            source = first_entity + _SOURCE - 1
            return "[:find ?b :in $ % ?a :where (linked ?a ?b)]", [self.rules, source]
        return "[:find ?a ?b :in $ % :where (linked ?a ?b)]", [self.rules]


def _closure(edge: str, from_source: bool = False) -> Task:
    rules = f"""[[(linked ?a ?b) [?a :node/{edge} ?b]]
                 [(linked ?a ?b) [?a :node/{edge} ?m] (linked ?m ?b)]]"""
    # CozoDB gets it left-recursive, since otherwise it derives every node's answers to give one's.
    cozo = f"""linked[a, b] := *{edge}[a, b]
               linked[a, b] := linked[a, m], *{edge}[m, b]"""
    goal = f"?[b] := linked[{_SOURCE}, b]" if from_source else "?[a, b] := linked[a, b]"
    return Task(Edn(rules), f"{cozo}\n{goal}", from_source)


_TASKS = {
    "cyclic": _closure("cyclic"),
    "acyclic": _closure("acyclic"),
    "cyclic, one source": _closure("cyclic", from_source=True),
    "acyclic, one source": _closure("acyclic", from_source=True),
    "same generation": Task(
        Edn("""[[(linked ?a ?b) [?a :node/sibling ?b]]
                [(linked ?a ?b) [?a :node/parent ?m] (linked ?m ?n) [?b :node/parent ?n]]]"""),
        """linked[a, b] := *sibling[a, b]
           linked[a, b] := linked[m, n], *parent:back[m, a], *parent:back[n, b]
           ?[a, b] := linked[a, b]""",
    ),
}


def _relations(nodes: int, edges: int) -> Relations:
    """Nodes count from 1."""
    dice = random.Random(1)

    def pairs(count: int, ascending: bool = False) -> list[tuple[int, int]]:
        chosen: set[tuple[int, int]] = set()
        while len(chosen) < count:
            a, b = dice.sample(range(1, nodes + 1), 2)
            chosen.add((b, a) if ascending and a > b else (a, b))
        return sorted(chosen)

    return {
        "cyclic": pairs(edges),
        "acyclic": pairs(edges, ascending=True),
        "parent": pairs(3 * nodes),
        "sibling": pairs(3 * nodes),
    }


_REFS = ":db/valueType :db.type/ref :db/cardinality :db.cardinality/many"


def _load(folder: Folder, nodes: int, relations: Relations) -> None:
    schema = "".join(f"{{:db/ident :node/{name} {_REFS}}}" for name in relations)
    schema += "{:db/ident :node/number :db/valueType :db.type/long}"
    folder.command("db", "create", "graph", "--schema", "-", stdin=f"[{schema}]")
    forms = [f'[:db/add "{n}" :node/number {n}]' for n in range(1, nodes + 1)]
    for name, pairs in relations.items():
        forms += (f'[:db/add "{a}" :node/{name} "{b}"]' for a, b in pairs)
    folder.command("transact", "graph", "-", stdin=f"[{''.join(forms)}]")
    folder.command("db", "index", "graph")


def _in_datalevin(settings: Settings, relations: Relations, seconds: float) -> list[Timing]:
    schema = {f"node/{name}": Edn(f"{{{_REFS}}}") for name in relations}
    facts = [
        {"db/id": a, f"node/{name}": [b]} for name, pairs in relations.items() for a, b in pairs
    ]
    queries = [task.datalog(first_entity=1) for task in _TASKS.values()]
    return datalevin.time_queries(settings.scratch, schema, facts, queries, seconds)


def run(settings: Settings) -> Iterator[Figure]:
    nodes, edges, seconds = (250, 4_000, 0.5) if settings.quick else (1_000, 50_000, 2.0)
    relations = _relations(nodes, edges)
    folder = Folder(settings.scratch / "varve")
    _load(folder, nodes, relations)
    cozo = CozoDb(relations)
    in_datalevin = _in_datalevin(settings, relations, seconds)

    for (case, task), theirs in zip(_TASKS.items(), in_datalevin, strict=True):
        ours = folder.time_query("graph", *task.datalog(FIRST_ENTITY), seconds)
        rows = [[e - FIRST_ENTITY + 1 for e in row] for row in ours.rows]
        peers = {"datalevin": theirs, "cozodb": cozo.time_query(task.cozo, seconds)}
        for peer, timing in peers.items():
            require_same_rows(case, rows, timing.rows)
            medians = median(ours.seconds) * 1000, median(timing.seconds) * 1000
            yield Figure(case, peer, "ms", *medians, _TARGET)
