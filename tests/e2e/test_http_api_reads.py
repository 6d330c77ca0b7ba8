"""Queries, pulls and histories over HTTP."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.monitoring import Metrics
from http_api.client import Api
from http_api.lakes import ALDER, NAMES, UUID

pytest_plugins = ["http_api.fixtures"]


@pytest.fixture
def surveyed(api):
    alder = {
        "lake/depth": 14,
        "lake/surveyed": "2026-03-01",
        "lake/uuid": UUID,
        "lake/toll": "1.50",
    }
    birch = {"lake/depth": 3, "lake/surveyed": "2025-09-12", "lake/kind": ":kind/tarn"}
    api.transact(
        {"db/id": "datomic.tx", "db/txInstant": "2026-04-01"},
        {"db/id": "a", "lake/name": "Alder"} | alder,
        {"lake/name": "Birch", "lake/feeds": "a"} | birch,
    )
    api.transact(
        {"db/id": "datomic.tx", "db/doc": "sonar"}, {"lake/name": "Alder", "lake/depth": 15}
    )
    return api


RULES = "[[(since ?l ?d) (seen ?l ?s) [(>= ?s ?d)]] [(seen ?x ?y) [?x :lake/surveyed ?y]]]"
TYPED_INPUTS = [
    ("?u :where [?l :lake/uuid ?u]", [UUID], ["Alder"]),
    ("?k :where [?l :lake/kind ?k]", [":kind/tarn"], ["Birch"]),
    ("?t :where [?l :lake/toll ?t]", ["1.50"], ["Alder"]),
    ("?d :where [?l :lake/surveyed ?s] [(< ?s ?d)]", ["2026-01-01"], ["Birch"]),
    ("?d :where [?l :lake/depth ?s] [(< ?s ?d)]", [3.5], ["Birch"]),
    ("[?d ...] :where [?l :lake/surveyed ?d]", [["2026-03-01", "2000"]], ["Alder"]),
    ("[_ ?d] :where [?l :lake/surveyed ?d]", [["x", "2025-09-12"]], ["Birch"]),
    ("[[?n ?d]] :where [?l :lake/surveyed ?d]", [[["Birch", "2025-09-12"]]], ["Birch"]),
    ("?o :where [?l :lake/feeds ?o]", [[":lake/uuid", UUID]], ["Birch"]),
    ("?a :where [?l ?a]", [":lake/uuid"], ["Alder"]),
    ("?ks :where [?l :lake/kind ?k] [(contains? ?ks ?k)]", [[":kind/tarn"]], ["Birch"]),
    ("?u :where (not [?l :lake/uuid ?u])", [UUID], ["Birch"]),
    ("?d :where [(year ?d) ?y] [?l :lake/surveyed ?s] [(year ?s) ?y]", ["2025-01"], ["Birch"]),
    ("?k :where [(get-else $ ?l :lake/kind :no) ?x] [(= ?x ?k)]", [":no"], ["Alder"]),
    ("?d % :where (since ?l ?d)", ["2026-01-01", RULES], ["Alder"]),
    ("?p :where [(starts-with? ?n ?p)]", ["A"], ["Alder"]),
    ("?d :where [?l :lake/surveyed ?d]", [{"#edn": '#inst "2026-03-01"'}], ["Alder"]),
    ("?a ?v :where [?l ?a ?v]", [":lake/surveyed", "2026-03-01"], ["Alder"]),
    ("$given :where [$given ?n 1]", [[["Alder", 1], ["Birch", 2]]], ["Alder"]),
]


def test_inputs_take_the_types_of_their_uses(surveyed):
    for clauses, args, expected in TYPED_INPUTS:
        query = f"[:find [?n ...] :in $ {clauses} [?l :lake/name ?n]]"
        assert surveyed.query(query, *args) == expected, clauses
    pulled = "[:find (pull ?l p) . :in $ ?l p]"
    for pattern in ("[:lake/depth]", ["lake/depth"]):
        assert surveyed.query(pulled, ALDER, pattern) == {"lake/depth": 15}


def test_inputs_take_the_types_of_a_composites_members(surveyed):
    surveyed.transact({"dive/lake": ALDER, "dive/day": "2026-03-01", "dive/minutes": 20})
    for clause in ("[(tuple ?l ?d) ?k]", "[(untuple ?k) [_ ?d]]"):
        query = f"""[:find ?m . :in $ ?d :where
                     [?e :dive/lake ?l] [?e :dive/key ?k] {clause} [?e :dive/minutes ?m]]"""
        assert surveyed.query(query, "2026-03-01") == 20, clause


def test_shapes_columns_and_limits(surveyed):
    def ask(find, **members):
        where = ":where [?l :lake/name ?n] [?l :lake/depth ?d] [(* ?d 1.5) ?x]"
        return surveyed.call("POST", "/query", {"query": f"[:find {find} {where}]"} | members)

    whole = ask("?n ?l ?x (max ?d) (count ?d) :order-by ?n")
    assert whole["columns"] == ["?n", "?l", "?x", "(max ?d)", "(count ?d)"]
    assert whole["types"] == ["string", "ref", None, "long", "long"]
    either = '[:find ?x :where [?l :lake/name] [(get-else $ ?l :lake/depth "?") ?x]]'
    assert surveyed.call("POST", "/query", {"query": either})["types"] == [None]
    assert ask("?n .")["result"] == "Alder"
    assert ask("[?n ?d]")["result"] == ["Alder", 15]
    assert ask("?n . ", as_of=0)["result"] is None
    assert ask("?n :keys name :order-by ?n")["result"] == [{"name": "Alder"}, {"name": "Birch"}]
    flat = ask("?n .", as_rows=True)
    assert (flat["shape"], flat["result"]) == ("scalar", [["Alder"]])
    for limit, result in [(0, []), (1, ["Alder"]), (2, ["Alder", "Birch"])]:
        cut = ask("[?n ...] :order-by ?n", limit=limit)
        assert (cut["result"], cut["count"], cut["truncated"]) == (result, limit, limit < 2)
    assert ":lake/depth" in surveyed.call("POST", "/explain", {"query": DEPTHS})["plan"]


def test_a_query_that_its_limit_cuts_counts_as_done(surveyed):
    def done():
        return Metrics(surveyed.server)("varve_queries_total", kind="query", code="ok") or 0

    before = done()
    assert surveyed.query(NAMES, limit=1) == ["Alder"]
    assert done() == before + 1


DEPTHS = '[:find [?d ...] :where [[:lake/name "Alder"] :lake/depth ?d] :order-by ?d]'


def test_views_of_time(surveyed):
    for as_of, t, depths in [(1, 1, [14]), ("2026-04-02", 1, [14]), (99, 2, [15])]:
        answer = surveyed.call("POST", "/query", {"query": DEPTHS, "as_of": as_of})
        assert (answer["t"], answer["basis_t"], answer["result"]) == (t, 2, depths)
    assert surveyed.query(DEPTHS, as_of={"#inst": "2026-04-02"}) == [14]
    assert surveyed.query(DEPTHS, history=True) == [14, 15]
    assert surveyed.query(NAMES, since=1) == []
    both = (
        "[:find [?a ?b] :in $ $old :where [?l :lake/depth ?b] [$old ?l :lake/depth ?a] [(< ?a ?b)]]"
    )
    assert surveyed.query(both, sources=[{"as_of": 1}]) == [14, 15]
    pulled = surveyed.call("POST", "/pull", {"entity": ALDER, "as_of": 1})
    assert (pulled["instant"], pulled["result"]["lake/depth"]) == ("2026-04-01T00:00:00.000Z", 14)


def test_an_entitys_history_and_its_transactions(surveyed):
    surveyed.transact([":db/retractEntity", ALDER])
    changes = surveyed.call("POST", "/history", {"entity": ALDER})["changes"]
    depths = [change for change in changes if change["attribute"] == ":lake/depth"]
    assert [(c["t"], c["before"], c["after"], c["metadata"]) for c in depths] == [
        (1, None, 14, {}),
        (2, 14, 15, {"db/doc": "sonar"}),
        (3, 15, None, {}),
    ]
    page = surveyed.call("POST", "/history", {"entity": ALDER, "offset": 2, "limit": 3})
    assert (page["changes"], page["truncated"]) == (changes[2:5], True)
    assert not surveyed.call("POST", "/history", {"entity": ALDER, "limit": len(changes)})[
        "truncated"
    ]

    second = surveyed.call("GET", "/transactions/2")
    assert second["instant"] == depths[1]["instant"]
    assert [page["entity"], ":lake/depth", 14, False] in second["datoms"]
    head = surveyed.call("GET", "/transactions/2", limit=0)
    assert head == second | {"datoms": [], "truncated": True}
    assert surveyed.call("GET", "/transactions/2026-04-02T00:00:00Z", limit=1)["t"] == 1
    assert surveyed.call("GET", "/transactions/0")["instant"] is None
    assert surveyed.refusal("GET", "/transactions/4").startswith("404 not_found")


BAD_READS = [
    (
        "/query",
        {"query": "[:find ?x\n :where [?x :nope]]"},
        "400 invalid: query, line 2, column 9",
    ),
    ("/query", {"query": NAMES, "asOf": 1}, '"asOf" is not known here; use one of: query, args'),
    ("/query", {"query": NAMES, "limit": -1}, "limit must be a whole number of 0 or more"),
    ("/query", {"query": NAMES, "as_of": "noon"}, "as_of must be a t or a time"),
    ("/query", {"query": NAMES, "as_of": 1772357400000}, "too large for a t; the latest is 2"),
    ("/pull", {"entity": ALDER, "since": 1772357400}, "write a time like"),
    ("/query", {"query": NAMES, "sources": [{"as_of": 1}]}, "then 1 more for the sources"),
    (
        "/query",
        {"query": "[:find ?l :in $old $ :where [$old ?l :lake/name]]", "sources": [{"as_of": 0}]},
        ":in must have $ first",
    ),
    (
        "/query",
        {"query": "[:find ?l :in $ ?n :where [?l :lake/name ?n]]", "args": [["Alder"]]},
        '["Alder"] is not a string value',
    ),
    ("/query", {"query": NAMES, "args": [1]}, "an argument that the query does not take"),
    ("/query", {"query": [":find"]}, "query must be a string"),
    ("/query", {"query": "7", "args": [[]]}, "is not a query"),
    ("/query", {}, "query must be given"),
    ("/query", [], "expected an object"),
    (
        "/query",
        {"query": "[:find ?l :in $ ?d :where [?l :lake/surveyed ?d]]", "args": ["today"]},
        'argument 1: for :lake/surveyed, "today" is not an instant value',
    ),
    ("/query", {"query": NAMES, "sources": [{"database": "none"}]}, "404 not_found"),
    ("/pull", {"entity": [":lake/name", "None"]}, "404 not_found: entity: no entity is named by"),
    ("/pull", {"entity": "Alder"}, "does not name an entity"),
    ("/pull", {"entity": ALDER, "pattern": "[:lake/dept]"}, "pattern, line 1, column 2"),
]


def test_bad_reads_are_refused_with_their_cause(surveyed):
    for path, body, expected in BAD_READS:
        assert expected in surveyed.refusal("POST", path, body), body


def test_a_read_waits_for_its_least_t(api):
    assert api.refusal("GET", "", min_t=1, wait=0).startswith("504 timeout")
    assert "from 0 to 60000" in api.refusal("GET", "", min_t=1, wait=60_001)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Api(api.server).query, NAMES, min_t=2, wait=30_000)
        api.transact({"lake/name": "Alder"})
        api.transact({"lake/name": "Birch"})
        assert waiting.result() == ["Alder", "Birch"]


def test_a_large_result_streams_and_a_late_failure_breaks_it(api):
    pad = "x" * 50
    rows = f"""[:find ?i ?s :in $ ?bad :where [(range 40000) [?i ...]]
                [(- ?i ?bad) ?k] [(quot 1 ?k) ?q] [(str "{pad}" ?q) ?s]]"""
    with api.open("POST", "/query", json.dumps({"query": rows, "args": [-1]})) as response:
        assert response.getheader("Transfer-Encoding") == "chunked"
        answer = json.load(response)
    assert (len(answer["result"]), answer["count"], answer["truncated"]) == (40_000, 40_000, False)

    assert api.refusal("POST", "/query", {"query": rows, "args": [5]}).startswith("400 invalid")
    with api.open("POST", "/query", json.dumps({"query": rows, "args": [39_999]})) as response:
        assert response.status == 200
        with pytest.raises(http.client.IncompleteRead) as broken:
            response.read()
    with pytest.raises(json.JSONDecodeError):
        json.loads(broken.value.partial)
    assert "zero" in json.loads(broken.value.partial.splitlines()[-1])["error"]["cause"]
