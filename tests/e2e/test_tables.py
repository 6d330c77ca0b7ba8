"""`varve table list` and `varve export`, and constraints from a TOML schema."""

import csv
import io
import json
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
