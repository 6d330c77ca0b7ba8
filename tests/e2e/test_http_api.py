"""Databases and transactions over HTTP."""

from decimal import Decimal

import openapi_spec_validator
import pytest
from harness.cli import Cli
from http_api.client import SPEC, SPEC_FILE, Api
from http_api.lakes import ALDER, NAMES, UUID, attribute, create

pytest_plugins = ["http_api.fixtures"]

EVERY_TYPE = {
    "lake/name": 'Ål"der\n🦆',
    "lake/depth": 2**63 - 1,
    "lake/area": "-Inf",
    "lake/frozen": False,
    "lake/surveyed": "2026-03-01T09:30:00.120Z",
    "lake/uuid": UUID,
    "lake/kind": ":kind/tarn",
    "lake/photo": "00ff",
    "lake/litres": "123456789012345678901234567890",
    "lake/toll": "0.10",
    "lake/place": [61, ":not-a-keyword", None],
    "lake/fish": [":fish/pike"],
}


def without_id(entity):
    return {key: value for key, value in entity.items() if key != "db/id"}


def test_the_file_is_valid_openapi_and_is_served(api):
    openapi_spec_validator.validate(SPEC)
    with api.open("GET", "/v1/openapi.json") as response:
        assert response.read() == SPEC_FILE.read_bytes()


def test_each_path_of_the_file_is_served_with_just_its_methods(api):
    for template, item in SPEC["paths"].items():
        path = template.format(db="lakes", table="lake", key="Alder", t=0)
        with api.open("TRACE", path if path in SPEC["paths"] else path[len(api.root) :]) as answer:
            assert answer.status == 405, template
            served = set(answer.getheader("Allow").split(", ")) - {"HEAD", "OPTIONS"}
        assert served == {method.upper() for method in item if method != "parameters"}, template


def test_the_server_and_its_databases(api):
    status = api.call("GET", "/v1/status")
    assert (status["role"], status["databases"], status["locked"]) == ("leader", 1, False)
    assert api.call("GET", "/healthz") == {"status": "ok"}
    assert api.call("GET", "/readyz")["ready"]
    assert [db["name"] for db in api.call("GET", "/v1/overview")["databases"]] == ["lakes"]

    commit = api.transact({"lake/name": "Alder", "lake/depth": 3})
    listed = api.call("GET", "/v1/databases")["databases"]
    assert listed == [{"name": "lakes", "basis_t": 1, "instant": commit["instant"]}]
    now, before = api.call("GET", ""), api.call("GET", "", as_of=0)
    assert (now["t"], now["instant"], now["datoms"]) == (1, commit["instant"], 3)
    assert (before["t"], before["basis_t"], before["instant"], before["datoms"]) == (0, 1, None, 0)

    other = Api(api.server, "other")
    assert (other.call("PUT", "")["created"], other.status) == (True, 201)
    assert (other.call("PUT", "")["created"], other.status) == (False, 200)
    assert [other.call("DELETE", "")["deleted"] for _ in range(2)] == [True, False]
    assert other.refusal("GET", "/schema").startswith("404 not_found")
    assert Api(api.server, "a%20b%FF").refusal("PUT", "").startswith("400 invalid")


def test_the_schema(api):
    api.transact(
        {"lake/name": "Alder", "lake/feeds": ":sea/baltic", "lake/bays": {"bay/name": "N"}}
    )
    api.transact(attribute("lake/note", "string"))
    schema = api.call("GET", "/schema")
    attributes = {entry["ident"]: entry for entry in schema["attributes"]}
    assert attributes[":lake/name"]["doc"] == "As on the map"
    targets = [attributes[a]["targets"] for a in (":lake/feeds", ":lake/bays", ":dive/lake")]
    assert targets == [["sea"], ["bay"], ["lake"]]
    assert attributes[":dive/key"]["members"] == [":dive/lake", ":dive/day"]
    assert not [entry for entry in attributes.values() if 20 <= entry["id"] < 40]
    assert schema["idents"] == [":sea/baltic"]
    dive, _, lake = schema["tables"]
    assert (dive["key"], lake["approximate_rows"]) == (["lake", "day"], 1)
    foreign = dive["columns"][0]
    assert [foreign[k] for k in ("type", "refers_to", "on_delete")] == ["string", "lake", "cascade"]
    earlier = api.call("GET", "/schema", as_of=1)["attributes"]
    assert set(attributes) - {entry["ident"] for entry in earlier} == {":lake/note"}


@pytest.mark.parametrize("values", ["plain", "safe", "tagged"])
def test_what_is_read_can_be_written_back_unchanged(api, values):
    entity = api.transact({"db/id": "it"} | EVERY_TYPE)["tempids"]["it"]
    assert without_id(api.pull(entity)) == EVERY_TYPE
    assert api.transact(api.pull(entity, values=values))["datoms"] == 1  # only its instant


def test_the_command_line_sees_the_same_values(api, tmp_path):
    entity = api.transact({"db/id": "it"} | EVERY_TYPE)["tempids"]["it"]
    cli = Cli(tmp_path, "--server", api.server.address)
    assert cli.json("pull", "lakes", "[*]", entity) == api.pull(entity)
    text = cli.out("pull", "lakes", "[*]", entity, "--format", "edn")
    for typed in ('#inst "2026', "#uuid", ":kind/tarn", '#bytes "00ff"', "890N", "0.10M", "##-Inf"):
        assert typed in text


def test_longs_beyond_a_double_and_tagged_values(api):
    for depth, safe in [(2**53 - 1, 2**53 - 1), (2**53, str(2**53)), (-(2**63), str(-(2**63)))]:
        api.transact({"lake/name": "Alder", "lake/depth": str(depth)})
        assert api.pull(ALDER, ["lake/depth"]) == {"lake/depth": depth}
        assert api.pull(ALDER, ["lake/depth"], "safe") == {"lake/depth": safe}
    place = [{"#inst": "2026-03-01T00:00:00.000Z"}, {"#keyword": ":a"}, {"#bigdec": "1.0"}, ":a"]
    api.transact({"lake/name": "Alder", "lake/place": place})
    assert api.pull(ALDER, "[:lake/depth :lake/place]", "tagged") == {
        "lake/depth": {"#long": str(-(2**63))},
        "lake/place": place,
    }


def test_numbers_keep_their_digits(api):
    body = b"""[{"lake/name": "Alder", "lake/toll": 12345678901234567890.123456789012345678900,
                 "lake/litres": 18446744073709551617, "lake/depth": 1.2e3, "lake/area": 0.1}]"""
    api.call("POST", "/transact", body)
    assert without_id(api.pull(ALDER)) == {
        "lake/name": "Alder",
        "lake/toll": "12345678901234567890.123456789012345678900",
        "lake/litres": "18446744073709551617",
        "lake/depth": 1200,
        "lake/area": Decimal("0.1"),
    }


def test_refs_nested_maps_and_list_forms(api):
    api.transact({"lake/name": "Birch", "lake/uuid": UUID})
    commit = api.transact(
        {"db/id": "datomic.tx", "db/doc": "survey"},
        {"db/id": "c", ":lake/name": "Cedar", "lake/feeds": [":lake/uuid", UUID]},
        {
            "lake/name": "Alder",
            "lake/depth": 3,
            "lake/fish": ["fish/pike", ":fish/eel"],
            "lake/feeds": ["c", ":sea/baltic"],
            "lake/bays": [{"bay/name": "North"}, {"bay/name": "South"}],
            "lake/_feeds": {"lake/name": "Dell"},
        },
        {"dive/lake": "c", "dive/day": "2026-03-01", "dive/minutes": 20},
    )
    api.transact(
        [":db/cas", ALDER, ":lake/depth", "3", 4],
        [":db/cas", ALDER, ":lake/surveyed", None, "2026-03-01T10:00:00+01:00"],
        [":db/retract", ALDER, ":lake/fish", ":fish/eel"],
        [":db/retract", ALDER, ":lake/bays"],
        [":db/add", [":dive/key", [[":lake/name", "Cedar"], "2026-03-01"]], "dive/minutes", 25],
        [":db/retractEntity", [":lake/uuid", UUID]],
    )
    linked = [":lake/name", ":db/ident"]
    pattern = [
        "*",
        {"lake/feeds": linked},
        {":lake/_feeds": linked},
        ["lake/kind", ":default", "a/b"],
    ]
    assert without_id(api.pull(ALDER, pattern)) == {
        "lake/name": "Alder",
        "lake/depth": 4,
        "lake/surveyed": "2026-03-01T09:00:00.000Z",
        "lake/fish": [":fish/pike"],
        "lake/feeds": [{"db/ident": ":sea/baltic"}, {"lake/name": "Cedar"}],
        "lake/_feeds": [{"lake/name": "Dell"}],
        "lake/kind": "a/b",
    }
    assert api.query(NAMES) == ["Alder", "Cedar", "Dell"]
    assert api.query("[:find ?m . :where [_ :dive/minutes ?m]]") == 25
    assert api.pull(commit["tempids"]["c"], "[:lake/name]") == {"lake/name": "Cedar"}
    assert api.call("GET", "/transactions/2")["metadata"] == {"db/doc": "survey"}


BAD_TRANSACTIONS = [
    (b'[{"lake/depth": 1.5}]', "400 invalid: for :lake/depth, 1.5 is not a long value, in form 1"),
    (b'[{}, {"lake/depth": 9223372036854775808}]', "not a long value, in form 2"),
    (b'[{"lake/depth": true}]', "true is not a long value"),
    (b'[{"lake/_name": 1}]', "reverses what is not a ref"),
    (b'[{"lake/litres": 0.5}]', "0.5 is not a bigint value"),
    (b'[{"lake/toll": "1,50"}]', '"1,50" is not a bigdec value'),
    (b'[{"lake/toll": "1e999999999"}]', "is not a bigdec value"),
    (b'[{"lake/area": 1e999}]', "a number is too large"),
    (b'[{"lake/area": NaN}]', 'write it as "NaN"'),
    (b'[{"lake/area": -Infinity}]', 'write it as "NaN"'),
    (b'[{"lake/name": 7}]', "7 is not a string value"),
    (b'[{"lake/name": ["a", "b"]}]', "is not a string value"),
    (b'[{"lake/frozen": "no"}]', "write true or false"),
    (b'[{"lake/surveyed": "01/02/2026"}]', "write an RFC 3339 time"),
    (b'[{"lake/surveyed": 1772357400000000}]', "milliseconds, in the years 0 to 9999"),
    (b'[{"lake/litres": 1e400}]', "of that size in quotes"),
    (b'[{"db/id": "8796093023208", "lake/depth": 1}]', "give an entity's id as a number"),
    (b'[[":db/add", "8796093023208", ":lake/depth", 1]]', "give an entity's id as a number"),
    (b'[{"lake/photo": "AP8="}]', "write hex digits"),
    (b'[{"lake/kind": "a b"}]', "is not a keyword value"),
    (b'[{"lake/name": "a", "lake/depth": null}]', "remove a value with [:db/retract e a]"),
    (b'[{"lake/dept": 1}]', "did you mean :lake/depth?"),
    (b'[{"": 1}]', "unknown attribute"),
    (b'[{"lake/depth": 1, "lake/depth": 2}]', 'has the key "lake/depth" twice'),
    (b'[{"lake/depth": 1, ":lake/depth": 2}]', "has the key :lake/depth twice"),
    (b'[{"lake/depth": {"#nope": "1"}}]', "is not a tagged value"),
    (b'[{"lake/depth": {"#edn": "("}}]', "is not EDN"),
    (b'[{"lake/name": "a", "lake/feeds": "typo"}]', "has no facts of its own"),
    (b'[[":db/put", 1, ":lake/depth", 1]]', "is not an operation"),
    (b"[[]]", "is not a transaction form"),
    (b'{"lake/name": "a"}', "put it inside [ and ]"),
    (b'[{"lake/name": "a"},\n ]', "body, line 2, column 2: this is not JSON"),
    (b'[{"lake/name": "a"}] []', "this is not JSON"),
    (b'[{"lake/name": "a"}]\0]', "not JSON in UTF-8"),
    (b'[{"lake/name": "\xe5"}]', "not JSON in UTF-8"),
    (b'[{"lake/name": "\\ud800"}]', "this is not JSON"),
    (b'[{:lake/name "a"}]', "send Content-Type: application/edn"),
    (b"", "the request has no body"),
    (b"[" * 100_000, "413 limit"),
]


def test_bad_transactions_are_refused_with_their_cause(api):
    for body, expected in BAD_TRANSACTIONS:
        assert expected in api.refusal("POST", "/transact", body), body[:80]
    assert api.call("GET", "")["t"] == 0


def test_keys_and_expected_bases(api):
    forms = [{"db/id": "a", "lake/name": "Alder", "lake/depth": 1}]
    first = api.call("POST", "/transact", forms, key="k", expected_basis=0)
    api.transact({"lake/name": "Alder", "lake/depth": 2})
    again = api.call("POST", "/transact", forms, key="k", expected_basis=0)
    assert again == first | {"repeated": True}
    assert api.pull(ALDER)["lake/depth"] == 2
    assert api.refusal("POST", "/transact", [], key="k").startswith("409 conflict")
    assert api.refusal("POST", "/transact", forms, expected_basis=1).startswith("412 stale_basis")
    assert "is empty" in api.refusal("POST", "/transact", forms, key="")
    assert "use one of: expected_basis" in api.refusal("POST", "/transact", forms, expected=1)
    with api.open("POST", "/transact", b"[]", {"If-Match": '"1"'}) as response:
        assert response.status == 400
    cas = [[":db/cas", ALDER, ":lake/depth", 1, 3]]
    assert api.refusal("POST", "/transact", cas).startswith("409 conflict")
    assert api.call("GET", "")["t"] == 2


def test_a_repeat_may_order_its_maps_and_sets_otherwise(api):
    def send(text):
        headers = {"Content-Type": "application/edn", "Idempotency-Key": "edn"}
        with api.open("POST", "/transact", text.encode(), headers) as response:
            return response.status, b":repeated true" in response.read()

    first = api.transact({"db/id": "1", "db/doc": "a", "bay/name": "b"}, key="json")
    again = api.transact({"bay/name": "b", "db/doc": "a", "db/id": "1"}, key="json")
    assert again == first | {"repeated": True}
    swapped = [{"db/id": "1", "db/doc": "b", "bay/name": "a"}]
    assert api.refusal("POST", "/transact", swapped, key="json").startswith("409 conflict")
    assert send("[{:lake/fish #{:a :b} :lake/place [1 2]}]") == (200, False)
    assert send("[{:lake/place [1 2] :lake/fish #{:b :a}}]") == (200, True)
    assert send("[{:lake/place [2 1] :lake/fish #{:a :b}}]") == (409, False)
    assert send("[{:lake/place [1 2] :lake/fish #{:a :c}}]") == (409, False)


def test_instants_at_the_calendars_ends_can_be_written_back(api):
    first, last = -62167219200000, 253402300799999
    for millis in (-(2**63), first - 1, first, last, last + 1, 2**63 - 1):
        given = millis if first <= millis <= last else {"#edn": f"#inst {millis}"}
        api.transact({"lake/name": "Alder", "lake/surveyed": given})
        assert api.transact(api.pull(ALDER, values="tagged"))["datoms"] == 1


def test_what_says_nothing_is_taken_but_a_stray_body_is_not(api):
    with api.open(
        "POST", "/transact?expected_basis=0&", b"[]", {"Content-Encoding": "identity"}
    ) as r:
        assert r.status == 200
    for method, path in [("DELETE", "/tables/diver/rows/1"), ("DELETE", ""), ("GET", "")]:
        assert "takes no body" in api.refusal(method, path, {"expected_basis": 0})
    assert "with %2B for a +" in api.refusal("GET", "", as_of="2026-03-01T09:30:00 01:00")


def test_edn(api):
    status, text = api.edn(
        "POST", "/transact", '[{:db/id "a" :lake/name "Alder" :lake/toll 1.50M}]'
    )
    assert status == 200 and text.startswith('{:t 1 :instant #inst "') and ':tempids {"a" ' in text
    query = """{:query [:find ?n ?t :in $ ?t :where [?l :lake/toll ?t] [?l :lake/name ?n]]
                :args [1.50M] :as-of 1}"""
    assert api.edn("POST", "/query", query)[1].endswith(
        ':result [["Alder" 1.50M]] :count 1 :truncated false}'
    )
    pull = '{:entity [:lake/name "Alder"] :pattern [:lake/toll]}'
    assert api.edn("POST", "/pull", pull)[1].endswith(":result {:lake/toll 1.50M}}")
    assert api.edn("PUT", "/tables/diver/rows/7", '{:born_on #inst "2001-02-03"}')[0] == 200
    assert ':born_on #inst "2001-02-03T' in api.edn("GET", "/tables/diver/rows/7")[1]
    status, text = api.edn("POST", "/transact", '[\n {:lake/depth "deep"}]')
    assert status == 400 and "body, line 2, column 15" in text


def test_tokens_decide_what_is_seen_and_stamp_what_is_written(server, tmp_path):
    lakes, _ = create(Api(server)), create(Api(server, "secret"))
    cli = Cli(tmp_path, "--server", server.address)
    root = cli.out("token", "create", "root", "--admin", "*").strip()
    lakes.token = cli.out("token", "create", "sonar", "--write", "lakes", "--token", root).strip()

    status = lakes.call("GET", "/v1/status")
    assert status["caller"] == {"name": "sonar", "grants": {"lakes": "write"}}
    assert (status["locked"], status["databases"]) == (True, 1)
    assert [db["name"] for db in lakes.call("GET", "/v1/databases")["databases"]] == ["lakes"]
    for path in ("/query", "/explain"):
        body = {"query": NAMES, "sources": [{"database": "secret"}]}
        assert lakes.refusal("POST", path, body).startswith("403 forbidden")

    with lakes.feed() as events:
        assert next(events)[0] == "heartbeat"
        lakes.transact({"lake/name": "Alder"})
        lakes.call("PUT", "/tables/diver/rows/1", {})
        stamps = (data["metadata"] for name, _, data in events if name == "transaction")
        assert [next(stamps), next(stamps)] == [{"varve/token": "sonar"}] * 2
        cli.run("token", "revoke", "sonar", "--token", root)
        *_, (name, _, data) = events
        assert (name, data["error"]["code"]) == ("failure", "unauthenticated")
