"""`varve table list` and `varve export`, and constraints from a TOML schema."""

import csv
import io
import json
import math
import subprocess

import pytest
from harness.server import BINARY, PATIENCE

SCHEMA = """
[[entity]]
name = "order"
[entity.attributes]
id = { type = "long", key = true }
placed-on = { type = "instant", sql-type = "date", required = true }
note = "string"

[[entity]]
name = "line"
[entity.attributes]
order = { type = "ref", refers-to = "order/id", on-delete = "cascade" }
n = "long"
key = { type = "tuple", members = ["order", "n"], key = true }
price = "bigdec"
tags = { type = "keyword", many = true }
"""
ORDERS = """
[{:db/id "b" :order/id 7 :order/placed-on #inst "2026-03-01" :order/note "=1+1"}
 {:db/id "a" :order/id -2 :order/placed-on #inst "1969-12-31" :order/note ""}
 {:line/order "b" :line/n 1 :line/price -1.50M :line/tags [:b :a/x]}
 {:line/order "a" :line/n 1}]
"""


class Varve:
    def __init__(self, folder, where):
        self.folder = folder
        self.where = where

    def run(self, *args, stdin=""):
        command = [BINARY, *map(str, args), *map(str, self.where)]
        return subprocess.run(
            command, input=stdin.encode(), capture_output=True, timeout=PATIENCE, check=False
        )

    def __call__(self, *args, stdin=""):
        done = self.run(*args, stdin=stdin)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def refusal(self, *args, stdin="", status=1):
        done = self.run(*args, stdin=stdin)
        assert done.returncode == status
        return done.stderr.decode()

    def create(self, name, schema):
        path = self.folder / "schema.toml"
        path.write_text(schema)
        self("db", "create", name, "--schema", path)


@pytest.fixture(params=["folder", "server"])
def varve(request, tmp_path):
    if request.param == "folder":
        return Varve(tmp_path, ["--data", tmp_path / "data"])
    return Varve(tmp_path, ["--server", request.getfixturevalue("server").address])


@pytest.fixture
def orders(varve):
    varve.create("shop", SCHEMA)
    varve("transact", "shop", "-", stdin=ORDERS)
    return varve


def test_tables_are_listed_with_their_keys_and_constraints(orders):
    line, order = json.loads(orders("table", "list", "shop", "--format", "json"))
    assert (line["name"], line["key"], order["key"]) == ("line", ["order", "n"], ["id"])
    assert line["columns"][0] == {
        "name": "order",
        "attribute": ":line/order",
        "type": "long",
        "sql_type": None,
        "many": False,
        "required": False,
        "unique": False,
        "refers_to": "order",
        "on_delete": "cascade",
    }
    shown = [" ".join(row.split()) for row in orders("table", "list", "shop").splitlines()]
    assert "line order long key, refers to order, on delete cascade" in shown
    assert "order placed_on date required" in shown


def test_each_format_is_in_key_order(orders):
    assert orders("export", "shop", "order") == (
        'id,placed_on,note\n-2,1969-12-31,""\n7,2026-03-01,\'=1+1\n'
    )
    assert orders("export", "shop", "order", "--raw").endswith(",=1+1\n")
    assert list(csv.reader(io.StringIO(orders("export", "shop", "line")))) == [
        ["order", "n", "price", "tags"],
        ["-2", "1", "", ""],
        ["7", "1", "-1.50", '[":a/x",":b"]'],
    ]
    lines = [
        {"order": -2, "n": 1, "price": None, "tags": None},
        {"order": 7, "n": 1, "price": "-1.50", "tags": [":a/x", ":b"]},
    ]
    assert json.loads(orders("export", "shop", "line", "--format", "json")) == lines
    jsonl = orders("--format", "jsonl", "export", "shop", "line")
    assert [json.loads(line) for line in jsonl.splitlines()] == lines


def test_constraints_hold_and_the_past_is_exported_as_it_was(orders):
    before = orders("export", "shop", "line")
    assert ":order/placed-on is required" in orders.refusal(
        "transact", "shop", "-", stdin="[{:order/id 1}]"
    )
    orders("transact", "shop", "-", stdin="[[:db/retractEntity [:order/id 7]]]")
    orders("transact", "shop", "-", stdin="[{:db/ident :line/new :db/valueType :db.type/long}]")
    assert orders("export", "shop", "line") == "order,n,price,tags,new\n-2,1,,,\n"
    assert orders("export", "shop", "line", "--as-of", 1) == before
    assert orders("export", "shop", "line", "--as-of", 0) == "order,n,price,tags\n"
    assert json.loads(orders("export", "shop", "line", "--as-of", 0, "--format", "json")) == []


def test_mistakes_are_named(orders):
    assert "varve table list shop" in orders.refusal("export", "shop", "orders")
    assert "nowhere" in orders.refusal("export", "nowhere", "order")
    assert "jsonl" in orders.refusal("export", "shop", "order", "--format", "edn", status=2)


EVERY_TYPE = """
[[entity]]
name = "pair"
[entity.attributes]
day = { type = "instant", sql-type = "date" }
code = "string"
key = { type = "tuple", members = ["day", "code"], key = true }

[[entity]]
name = "thing"
[entity.attributes]
id = { type = "string", key = true }
is-on = "boolean"
whole = "long"
real = "double"
at = "instant"
day = { type = "instant", sql-type = "date" }
uuid = "uuid"
kind = "keyword"
text = "string"
doc = { type = "string", sql-type = "jsonb" }
blob = "bytes"
big = "bigint"
money = "bigdec"
words = { type = "string", many = true }
times = { type = "instant", many = true }
parent = { type = "ref", refers-to = "thing/id" }
pair = { type = "ref", refers-to = "pair/key" }
"""
AWKWARD_TEXTS = [
    *["", " ", " padded ", "\ttab", "a,b;c|d", 'say "hi"', "two\nlines", "cr\r\nlf", "nul\0"],
    *["=1+1", "'=1+1", "''@x", "'plain", " =1", "\uff1d1", "-5", "+", "007", "1,5", "NULL"],
    *["true", "2026-03-01", "[1]", "\\x00", ":a/b", "naïve ☃", "\u00a0", "\ufeffmark"],
]
THINGS = r"""
{:db/id "p" :pair/day #inst "2026-03-01" :pair/code "=x"}
{:db/id "a" :thing/id "a" :thing/is-on true :thing/whole -9223372036854775808 :thing/real 0.1
 :thing/at #inst "1969-12-31T23:59:59.999Z" :thing/day #inst "0001-01-01"
 :thing/uuid #uuid "01234567-89ab-cdef-0123-456789abcdef" :thing/kind :a/b
 :thing/doc "{\"k\":[1,\"x\"]}" :thing/blob #bytes "00ff" :thing/money -0.50M
 :thing/big -123456789012345678901234567890N :thing/words ["" "=a" "b,\"c\"" "1"]
 :thing/times [#inst 1 #inst "2026-03-01"] :thing/parent "b" :thing/pair "p"}
{:db/id "b" :thing/id "b" :thing/is-on false :thing/whole 9007199254740993 :thing/real ##-Inf
 :thing/day #inst "2026-03-01" :thing/kind :bare :thing/doc "\"text\""
 :thing/blob #bytes "" :thing/money 1.234M :thing/big 0N :thing/parent "b"}
{:thing/id "c" :thing/real ##NaN :thing/money 100M :thing/doc "12345678901234567890123"}
{:thing/id "d" :thing/real -0.0}
{:thing/id "e" :thing/real -1.7976931348623157e308} {:thing/id "f" :thing/real 5e-324}
"""
FACTS = """
[:find ?id ?name ?shown :where [?e :thing/id ?id] [?e ?a ?v] [?a :db/ident ?name]
 (or-join [?a ?v ?shown]
   (and (not [?a :varve/refersTo]) [(identity ?v) ?shown])
   (and [?a :varve/refersTo] (or [?v :thing/id ?shown] [?v :pair/key ?shown])))
 :order-by [?id ?name]]
"""


@pytest.fixture
def things(varve):
    texts = [
        f"{{:thing/id {json.dumps('=' + text)} :thing/text {json.dumps(text)}}}"
        for text in AWKWARD_TEXTS
    ]
    varve.create("from", EVERY_TYPE)
    varve("transact", "from", "-", stdin=f"[{THINGS} {' '.join(texts)}]")
    return varve


def test_no_csv_cell_is_a_formula_unless_raw(things):
    def cells(*flags):
        text = things("export", "from", "thing", *flags)
        return [cell for row in csv.reader(io.StringIO(text, newline="")) for cell in row]

    signed = [cell for cell in cells() if cell.lstrip().startswith(tuple("=+-@\uff1d"))]
    assert len(signed) == 5
    assert all(math.isfinite(float(cell)) for cell in signed)
    assert set(AWKWARD_TEXTS) <= set(cells("--raw"))


@pytest.mark.parametrize("form", ["csv", "json", "jsonl"])
def test_an_export_imports_back_to_equal_data(things, form):
    things.create("to", EVERY_TYPE)
    paths = [things.folder / f"{table}.{form}" for table in ("pair", "thing")]
    for path in paths:
        path.write_bytes(things("export", "from", path.stem, "--format", form).encode())
    things("import", "to", *paths)
    facts = things("query", "from", FACTS, "--format", "edn")
    assert facts.count(":thing/text") == len(AWKWARD_TEXTS)
    assert things("query", "to", FACTS, "--format", "edn") == facts

    before = things("log", "from")
    things("import", "from", *paths)
    assert things("log", "from") == before
