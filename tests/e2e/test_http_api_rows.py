"""Rows over HTTP."""

import itertools
import json
import random
from decimal import Decimal
from urllib.parse import quote

from harness.cli import Cli
from harness.client import Client, refused
from http_api.client import Refused
from http_api.lakes import attribute

pytest_plugins = ["http_api.fixtures"]

LONG = 2  # a type, in the layout of rows
DIVERS = "/tables/diver/rows"
EMPTY = {"name": None, "born_on": None, "gear": None, "tags": None, "mentor": None}


def test_put_replaces_patch_merges_and_delete_removes(api):
    row = {"name": "Ann", "born_on": "2001-02-03", "gear": {":a": [1.50, None]}, "tags": ["a", "b"]}
    assert api.call("PUT", f"{DIVERS}/1", row)["t"] == 1
    first = EMPTY | row | {"id": 1, "gear": {":a": [Decimal("1.5"), None]}}
    assert api.row("diver", 1) == first
    unchanged = api.call("PUT", f"{DIVERS}/1", row | {"id": 1})
    assert (unchanged["t"], unchanged["datoms"]) == (1, 0)

    api.call("PATCH", f"{DIVERS}/1", {"tags": ["c"], "gear": None})
    assert api.row("diver", 1) == first | {"tags": ["c"], "gear": None}
    api.call("PUT", f"{DIVERS}/1", {"name": "Bo"})
    assert api.row("diver", 1) == EMPTY | {"id": 1, "name": "Bo"}
    assert [api.call("DELETE", f"{DIVERS}/1")["t"] for _ in range(2)] == [4, 4]
    assert api.refusal("GET", f"{DIVERS}/1").startswith("404 not_found")
    assert api.row("diver", 1, as_of=1) == first


def test_a_row_is_what_export_writes(api, tmp_path):
    name = "a/b +%?ö"
    path = f"/tables/lake/rows/{quote(name, safe='')}"
    row = {"photo": "\\x00ff", "toll": "1.50", "kind": ":tarn", "depth": 2**60, "area": "NaN"}
    api.call("PUT", path, row)
    cli = Cli(tmp_path, "--server", api.server.address)
    assert [api.call("GET", path)["row"]] == json.loads(
        cli.out("export", "lakes", "lake", "--format", "json")
    )
    assert api.call("GET", path)["row"].items() >= (row | {"name": name}).items()
    assert api.call("GET", path, values="safe")["row"]["depth"] == str(2**60)
    for values in ("plain", "safe", "tagged"):
        assert api.call("PUT", path, api.call("GET", path, values=values)["row"])["datoms"] == 0


def test_composite_and_foreign_keys(api):
    api.call("PUT", "/tables/lake/rows/Alder", {})
    key = quote('["Alder","2026-03-01"]')
    api.call("PUT", f"/tables/dive/rows/{key}", {"minutes": 20})
    assert api.row("dive", key) == {
        "lake": "Alder",
        "day": "2026-03-01T00:00:00.000Z",
        "minutes": 20,
    }
    changes = {
        "upsert": [{"lake": "Alder", "day": "2026-03-02"}],
        "delete": [["Alder", "2026-03-01"], ["Nowhere", "2026-03-01"]],
    }
    api.call("POST", "/tables/dive/rows", changes)
    days = "[:find [?d ...] :where [_ :dive/day ?d]]"
    assert api.query(days) == ["2026-03-02T00:00:00.000Z"]
    api.call("DELETE", "/tables/lake/rows/Alder")
    assert api.query(days) == []


def test_many_rows_are_one_transaction(api):
    api.call("POST", DIVERS, {"upsert": [{"id": 1, "name": "Ann"}, {"id": 2, "name": "Bo"}]})
    upserts = [{"id": 4, "mentor": 3}, {"id": 3, "name": "Cy"}, {"id": 1, "tags": ["a"]}]
    assert api.call("POST", DIVERS, {"upsert": upserts, "delete": [2, 99]})["t"] == 2
    assert api.row("diver", 1) == EMPTY | {"id": 1, "name": "Ann", "tags": ["a"]}
    assert api.row("diver", 4) == EMPTY | {"id": 4, "mentor": 3}
    assert api.call("POST", DIVERS, {})["datoms"] == 0

    for changes, expected in [
        ({"upsert": [{"id": 5}], "delete": [3]}, "409 conflict"),  # it is 4's mentor
        ({"upsert": [{"id": 5}], "delete": [5]}, "key 5: it is both written and deleted"),
        ({"upsert": [{"id": 5}, {"id": 5, "name": "a"}]}, "key 5: it is given twice"),
        ({"upsert": [{"id": 5, "mentor": 6}], "delete": [1]}, "which no row has"),
        ({"upsert": [{"id": 5}, {"name": "a"}]}, "upsert[1]: the row has no id"),
        ({"upsert": [{"id": 5, "born_on": "May"}]}, "400 invalid: upsert[0], column born_on: "),
        ({"upsert": [{"id": 5, "nme": "a"}]}, "400 invalid: upsert[0]: table diver has no column"),
        ({"upsert": [{"id": 5, "tags": "a"}]}, '"a" is not an array'),
        ({"upsert": [{"id": 5, "tags": ["a", None]}]}, "has a null among its values"),
        ({"upsert": [[5]]}, "is not a row"),
        ({"delete": ["x"]}, "delete[0]: "),
        ({"delete": [None]}, "which its key needs"),
    ]:
        assert expected in api.refusal("POST", DIVERS, changes), changes
    assert "a column twice" in api.edn("PUT", f"{DIVERS}/1", '{:name "a" "name" "b"}')[1]
    named = {"feeds": [":sea/baltic"]}
    assert "give the entity's id" in api.refusal("PUT", "/tables/lake/rows/Alder", named)
    assert "but the key says 1" in api.refusal("PUT", f"{DIVERS}/1", {"id": 2})
    assert api.refusal("GET", f"{DIVERS}/one").startswith("400 invalid: the key: ")
    assert "as a JSON array" in api.refusal("GET", "/tables/dive/rows/Alder")
    assert api.refusal("GET", "/tables/bay/rows/1").startswith("404 not_found")
    assert api.call("GET", "")["t"] == 2


def test_a_repeat_is_recognized_whatever_has_happened_since(api):
    writes = [
        ("PUT", f"{DIVERS}/1", {"name": "Ann"}),
        ("PATCH", f"{DIVERS}/1", {"name": "Ann"}),  # which changes nothing
        ("POST", DIVERS, {"upsert": [{"id": 1, "tags": ["a"]}, {"id": 2}], "delete": [3]}),
        ("DELETE", f"{DIVERS}/3", None),  # nor does this
        ("DELETE", f"{DIVERS}/2", None),
    ]

    def send_all():
        return [api.call(*write, key=str(t), expected_basis=t) for t, write in enumerate(writes)]

    firsts = send_all()
    assert [commit["t"] for commit in firsts] == [1, 2, 3, 4, 5]
    api.transact(attribute("diver/city", "string"))
    api.call("POST", DIVERS, {"upsert": [{"id": n, "name": "Later"} for n in (1, 2, 3)]})
    assert send_all() == [commit | {"repeated": True} for commit in firsts]
    assert [api.row("diver", n)["name"] for n in (1, 2, 3)] == ["Later"] * 3
    for write in writes:
        assert api.refusal(*write, expected_basis=1).startswith("412 stale_basis")
    assert api.refusal("PATCH", f"{DIVERS}/1", {"name": "Ann"}, key="0").startswith("409 conflict")


def test_random_changes_agree_with_a_dictionary(api):
    chance = random.Random(1)
    columns = {f"c{n}": n % 3 == 0 for n in range(11)}  # more than one byte's worth
    many = {"db/cardinality": ":db.cardinality/many"}
    api.transact(*(attribute(f"diver/{c}", "long", many if m else {}) for c, m in columns.items()))

    def cell(is_many):
        values = sorted(chance.sample(range(4), chance.randint(1, 3)))
        return None if chance.random() < 0.3 else values if is_many else values[0]

    model = {}
    for _ in range(20):
        keys = chance.sample(range(6), 5)
        rows = [
            {"id": key} | {c: cell(m) for c, m in columns.items() if chance.random() < 0.5}
            for key in keys[1:]
        ]
        api.call("POST", DIVERS, {"upsert": rows[1:], "delete": keys[:1]})
        api.call("PUT", f"{DIVERS}/{rows[0]['id']}", rows[0])
        for key in keys[:2]:
            model.pop(key, None)
        for row in rows:
            model[row["id"]] = model.get(row["id"], EMPTY | dict.fromkeys(columns)) | row
        for key in keys:
            try:
                assert api.row("diver", key) == model[key]
            except Refused as refusal:
                assert refusal.status == 404 and key not in model


def test_malformed_rows_of_a_forwarded_write_commit_nothing(api):
    """A standby sends the leader rows in a write of varve.v1, as any client may."""

    def field(name, *longs, kind=LONG):
        steps = [2 * (n - before) for before, n in itertools.pairwise([0, *longs])]
        return bytes([len(name), *name.encode(), len(longs), kind, *steps])

    def rows(*fields):
        return bytes([1, 0, len(fields)]) + b"".join(fields)

    def send(encoded, **more):
        write = {"database": "lakes", "rows": {"encoded": encoded}} | more
        (response,) = client.varve.Transact([{"writes": [write]}])
        return response.outcomes[0]

    ids = field("diver/id", 1, 2)
    good = rows(ids)
    with Client(api.server.address) as client:
        for encoded in [
            *(good[:size] for size in range(len(good))),
            good + b"\0",
            rows(field("diver/id", 1, kind=99)),
            rows(ids, field("varve/edit", 1)),
        ]:
            with refused("INVALID_ARGUMENT", "the rows are malformed"):
                send(encoded)
        with refused("FAILED_PRECONDITION", "have format 2"):
            send(b"\2" + good[1:])
        assert "not an edit of a row" in send(rows(ids, field("varve/edit", 1, 2))).error.cause
        assert "both forms and rows" in send(good, forms={"edn": "[]"}).error.cause
        for fields in ([ids, ids], [field("varve/edit", 1)], [ids, field("diver/name", 1, 2)]):
            assert send(rows(*fields)).HasField("error")
        assert send(good).commit.t == 1
    assert api.row("diver", 2) == EMPTY | {"id": 2}
