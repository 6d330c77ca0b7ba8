"""Compares all that a database holds with what a fixture says that it must."""

import json

from compatibility.story import TRANSACTIONS

EVERY_DATOM = """[:find ?tx ?e ?name ?v ?added
                  :in $ $now :where [?e ?a ?v ?tx ?added] [$now ?a :db/ident ?name]]"""
BY_ATTRIBUTE = """[:find ?tx ?e ?name ?v :in $ $now [?name ...]
                   :where [$now ?a :db/ident ?name] [?e ?a ?v ?tx]]"""


def assert_same(found, expected, what):
    """As text, which tells 0.0 from -0.0 and 1 from true."""
    found, expected = (sorted(map(json.dumps, rows)) for rows in (found, expected))
    lacking, extra = sorted({*expected} - {*found}), sorted({*found} - {*expected})
    same = found == expected
    assert same, f"{what} lacks {len(lacking)}: {lacking[:5]}, and adds {len(extra)}: {extra[:5]}"


def standing(datoms, t):
    """Those that hold as of t, without `added`."""
    held = {}
    for datom in sorted((d for d in datoms if d[0] <= t), key=lambda d: d[0]):
        fact = json.dumps(datom[1:4])
        if datom[4]:
            held[fact] = datom[:4]
        else:
            held.pop(fact, None)
    return list(held.values())


def assert_holds(cli, database, expected, moments=()):
    """Reads the log, the history, the present, the past at `moments`, and the first schema."""
    datoms, basis = expected["datoms"], expected["basis_t"]

    def query(text, *args):
        rows = cli.json("query", database, text, *args, "--source", database)
        # Transaction 0 also has the built-in attributes, which may grow in number.
        return [[tx - TRANSACTIONS, *rest] for tx, *rest in rows if tx > TRANSACTIONS]

    log = cli.lines("log", database)
    assert [entry["t"] for entry in log] == list(range(1, basis + 1))
    logged = [[entry["t"], *datom] for entry in log for datom in entry["datoms"]]
    assert_same(logged, datoms, "the log")
    assert_same(query(EVERY_DATOM, "--history"), datoms, "the history")

    names = f"[{' '.join({datom[2] for datom in datoms})}]"
    assert_same(query(BY_ATTRIBUTE, names), standing(datoms, basis), "the present")
    for t in moments:
        assert_same(query(BY_ATTRIBUTE, names, "--as-of", t), standing(datoms, t), f"t {t}")

    ids = [100 + place for place in range(len(expected["schema"]))]
    pull = "[:find ?a (pull ?a [*]) :in $ [?a ...] :order-by ?a]"
    created = cli.json("query", database, pull, str(ids), "--as-of", 0)
    for (_, found), given in zip(created, expected["schema"], strict=True):
        assert given.items() <= found.items()
