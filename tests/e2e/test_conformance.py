"""Corium's conformance vectors, and faults restated from other databases, over gRPC."""

import itertools
import json

import grpc
import pytest
from harness import edn
from harness.client import Client, join_rows, refused
from harness.composite import TX
from harness.edn import Keyword, Tagged, show
from harness.server import SHARED, Server

VECTORS = [
    vector
    for path in sorted((SHARED / "data" / "corium-conformance").glob("*.edn"))
    for vector in edn.read_all(path.read_text())
]
CASES = json.loads((SHARED / "cases" / "datalog.json").read_text())

placements = pytest.mark.parametrize("placement", ["memory", "indexed", "split"])
names = (f"case{n}" for n in itertools.count())


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("conformance")) as server, Client(server.address) as client:
        yield client


def substitute(form, tempids, expected=False):
    def inner(item):
        return substitute(item, tempids, expected)

    match form:
        case Tagged("tempid", name):
            return tempids[name] if expected else Tagged("eid", tempids[name])
        case Tagged("tx", t) if expected:
            return TX + t
        case dict():
            return {inner(key): inner(value) for key, value in form.items()}
        case list():
            return type(form)(map(inner, form))
    return form


def load(client, schema, transactions, placement, commit):
    """Calls `commit` for each transaction, and places their datoms.

    A split puts the first half in stored runs. A lone transaction cannot be halved, so then only
    the schema is stored, and split_lone_transaction covers the rest.
    """
    db = client.create(next(names), schema)
    db.index_only_on_request()
    count = len(transactions)
    stored = {"memory": None, "indexed": count, "split": count // 2}[placement]
    for t in range(count + 1):
        if t > 0:
            commit(db, transactions[t - 1])
        if t == stored:
            db.index()
    status = db.status()
    assert (status.basis_t, status.index_basis_t) == (count, stored or 0)
    return db


def split_lone_transaction(db, placement):
    """Stores a lone transaction's entities, then restates half of its facts in memory."""
    if placement != "split" or db.status().basis_t != 1:
        return False
    db.index()
    facts = [d for d in db.datoms("eavt") if d.e >= 2 * TX][1::2]
    for verb in (":db/retract", ":db/add"):
        db.transact([[Keyword(verb), d.e, d.a, d.v] for d in facts])
    assert db.status().index_lag == 2
    return True


def view_of(form):
    match form:
        case ":history":
            return {"history": True}
        case {":as-of": t}:
            return {"as_of": t}
        case {":since": t}:
            return {"since": t}
    assert form in (None, ":current")
    return {}


def answer(db, vector, tempids):
    """Whether the answer's order is free, and the answer."""
    views = [view_of(form) for form in [vector.get(":view"), *vector.get(":extra-dbs", [])]]
    if ":pull" in vector:
        pull = substitute(vector[":pull"], tempids)
        return False, db.pull(pull[":pattern"], pull[":eid"], **views[0])
    query, args = substitute([vector[":query"], vector.get(":args", [])], tempids)
    return join_rows(db.query_chunks(query, args, views))


def check_vector(db, vector, tempids):
    if vector.get(":expect-error"):
        with pytest.raises(grpc.RpcError) as caught:
            answer(db, vector, tempids)
        assert caught.value.code().name in ("INVALID_ARGUMENT", "NOT_FOUND")
        return
    unordered, result = answer(db, vector, tempids)
    expected = substitute(vector[":expected"], tempids, expected=True)
    if unordered:
        assert sorted(map(show, result)) == sorted(map(show, expected))
    else:
        assert show(result) == show(expected)


def test_all_the_shared_data_is_there():
    assert len(VECTORS) == 162
    assert len(CASES) >= 14


@placements
@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector[":name"])
def test_vector(client, vector, placement):
    tempids = {}

    def commit(db, forms):
        tempids.update(db.tempids(substitute(forms, tempids)))

    db = load(client, vector.get(":schema", []), vector.get(":tx", []), placement, commit)
    check_vector(db, vector, tempids)
    depends_on_time = vector[":name"].startswith("time/") or "#tx" in show(vector)
    if not depends_on_time and ":view" not in vector and split_lone_transaction(db, placement):
        check_vector(db, vector, tempids)


def commit_text(db, text):
    """Sends EDN text, since some of the cases are about reading it."""
    write = {"database": db.name, "forms": {"edn": text}}
    (response,) = db.client.varve.Transact([{"writes": [write]}])
    return response.outcomes[0]


@placements
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"].split(":")[0])
def test_case(client, case, placement):
    accepted = case["txs"][:-1] if case["expect"] == "error" else case["txs"]

    def commit(db, text):
        assert commit_text(db, text).HasField("commit")

    db = load(client, case["schema"], accepted, placement, commit)
    if case["expect"] == "error":
        assert commit_text(db, case["txs"][-1]).HasField("error")
        with refused("INVALID_ARGUMENT"):
            db.transact(case["txs"][-1])
        assert db.status().basis_t == len(accepted)
        return
    view = {"as_of": case["as_of_tx"] + 1} if "as_of_tx" in case else {}
    expected = sorted(map(show, edn.read(case["expect"])))

    def check_case():
        args = [edn.read(arg) for arg in case["args"]]
        assert sorted(map(show, db.query(case["query"], args, **view))) == expected

    check_case()
    if split_lone_transaction(db, placement):
        check_case()
