"""The manual's examples of schemas, transactions, queries, tables and clients."""

import ast
import asyncio
import contextlib
import json
import re
import sqlite3
import subprocess

from harness.cli import load_lakes
from harness.server import ROOT
from harness.shop import SCHEMA as SHOP
from manual.pages import follows
from sinks.destinations import Postgres, postgres  # noqa: F401

pytest_plugins = ["manual.fixtures"]


def transact(cli, text, database="lakes"):
    return cli.lines("transact", database, "-", stdin=text)


@follows(
    "docs/data-model.md",
    ":db/isComponent",
    "; rename",
    ":dive/key",
    ":lake/_feeds",
    "datomic.tx",
    "is not a long value",
)
def test_data_model(served, examples):
    schema, *transactions, refusal = examples
    cli = served.cli
    cli.run("db", "create", "lakes", "--schema", "-", stdin=schema.text)
    for example in transactions:
        transact(cli, example.text)
    pattern = "[:lake/depth {:lake/bays [:lake/depth]} {:lake/_feeds [:lake/name]}]"
    assert cli.json("pull", "lakes", pattern, '[:lake/name "Alder"]') == {
        "lake/depth": 14,
        "lake/bays": [{"lake/depth": 2}, {"lake/depth": 3}],
        "lake/_feeds": [{"lake/name": "Birch"}],
    }
    assert refusal.text.strip() in cli.error(
        "transact", "lakes", "-", stdin='[{:lake/depth "deep"}]'
    )


@follows("docs/queries.md", "?least", "(drains ?a ?b)")
def test_queries(served, examples):
    query, rules = examples
    served.run("varve db create lakes --schema lakes.edn")
    cli = served.cli
    types = {"lake/outlet": "ref", "core/lake": "ref", "core/depth": "long"}
    maps = (f"{{:db/ident :{name} :db/valueType :db.type/{kind}}}" for name, kind in types.items())
    transact(cli, f"[{' '.join(maps)}]")
    transact(
        cli,
        """[{:lake/name "A" :lake/outlet {:lake/name "B" :lake/outlet {:lake/name "C"}}
             :core/_lake [{:core/depth 1} {:core/depth 5} {:core/depth 6}]}]""",
    )
    assert cli.json("query", "lakes", query.text, 5) == [["A", 2]]
    below = '[:find [?n ...] :in $ % :where (drains [:lake/name "A"] ?b) [?b :lake/name ?n]]'
    assert sorted(cli.json("query", "lakes", below, rules.text)) == ["B", "C"]


@follows("docs/cli.md", "is not a number", "--source lakes@1", "[[entity]]")
def test_command_line(served, examples):
    error, query, schema = examples
    cli = load_lakes(served.cli)
    served.write("survey.edn", "[\n {:lake/depth 1x}]")
    assert cli.error("transact", "lakes", "survey.edn").startswith(error.text.removesuffix("...\n"))
    assert served.run(query.text).splitlines()[2].split() == ["Tarn", "12", "14"]
    served.write("schema.toml", schema.text)
    cli.run("db", "create", "toml", "--schema", "schema.toml")
    transact(cli, '[{:lake/name "Tarn" :lake/depth 1.5 :lake/cores [{:audit/by "me"}]}]', "toml")


@follows("docs/tables.md", "varve table list", "[[entity]]")
def test_tables(served, examples):
    commands, schema = examples
    served.write("shop.toml", schema.text)
    served.cli.run("db", "create", "shop", "--schema", "shop.toml")
    dated = '{:db/id "datomic.tx" :db/txInstant #inst "2026-02-01"}'
    order = '{:order/id 1 :order/placed #inst "2026-02-01" :line/_order {:line/n 1}}'
    transact(served.cli, f"[{dated} {order}] [{{:order/id 2 :order/placed 0}}]", "shop")
    assert "line" in served.run(commands.text)
    assert (served.folder / "order.csv").read_text().split() == ["id,placed", "1,2026-02-01"]


@follows("docs/import.md", "$ varve import", "dangling reference", "chinook.sqlite")
def test_importing_files(served, examples):
    session, error, from_sqlite = examples
    orders = "id,customer_id,unit_price\n1,1,1.50\n2,1,2.25\n3,2,0.99\n"
    served.write("customers.csv", "customer_id,name,city\n1,Ann,Oslo\n2,Bo,Bergen\n")
    served.write("orders.csv", orders)
    command, _, shown = session.text.removeprefix("$ ").partition("\n")
    assert served.run(f"{command} 2>&1") == shown

    served.write("orders.csv", orders + "4,3,1.00\n")
    assert served.cli.error("import", "shop", "orders.csv") == error.text

    with contextlib.closing(sqlite3.connect(served.folder / "chinook.sqlite")) as source:
        source.executescript(
            "CREATE TABLE Album (Id INT PRIMARY KEY); INSERT INTO Album VALUES (7)"
        )
    served.run(from_sqlite.text)
    assert served.cli.out("export", "music", "album").split() == ["id", "7"]


@follows("docs/import.md", "PGPASSWORD")
def test_importing_postgresql(served, examples, postgres):  # noqa: F811
    source = Postgres(postgres)
    source.run("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (7)")
    url = served.own_url(source.url)
    served.run(examples[0].filled({"postgresql://reader@db.example.com/shop": url}))
    assert served.cli.out("export", "shop", "item").split() == ["id", "7"]


def without_times_and_positions(text):
    return re.sub(r'"instant": ?"[^"]*"|[0-9a-f]{16}(?=-\d)', '"":""', text)


def assert_same_json(text, example):
    assert json.loads(without_times_and_positions(text)) == json.loads(
        without_times_and_positions(example.text)
    )


@follows("docs/http.md", "curl -X PUT", '"shape": "relation"', '"#edn"', '"code": "invalid"')
def test_http_reads(served, examples):
    requests, answer, values, error = examples
    assert_same_json(served.run(requests.text).splitlines()[-1], answer)

    def query(text, *args):
        served.write("body.json", json.dumps({"query": text, "args": args}))
        return served.run("curl $db/query --json @body.json")

    echoed = query("[:find [?a ?b ?c ?d] :in [?a ?b ?c ?d]]", json.loads(values.text))
    assert json.loads(echoed)["result"] == ["2026-03-01T00:00:00.000Z", ":a", "1.50", 2**42 + 7]
    refusal = json.loads(query("[:find ?d :where [_ :lake/dept ?d]]"))["error"]
    assert refusal | {"message": "…"} == json.loads(error.text)["error"]


@follows("docs/http.md", '":db/cas"', '"tempids"', "event: transaction")
def test_http_writes(served, examples):
    forms, answer, event = examples
    schema = """{:db/ident :lake/name :db/valueType :db.type/string :db/unique :db.unique/identity}
      {:db/ident :lake/depth :db/valueType :db.type/long}
      {:db/ident :lake/fish :db/valueType :db.type/keyword :db/cardinality :db.cardinality/many}
      {:db/ident :lake/bays :db/valueType :db.type/ref :db/cardinality :db.cardinality/many}
      {:db/ident :lake/feeds :db/valueType :db.type/ref}
      {:db/ident :bay/name :db/valueType :db.type/string} {:db/ident :sea/baltic}"""
    served.cli.run("db", "create", "lakes", "--schema", "-", stdin=schema)
    birch = '{:lake/name "Birch" :lake/depth 3 :lake/fish :fish/perch}'
    transact(served.cli, f'[{{:lake/name "Alder"}} {birch}]')
    served.write("forms.json", forms.text)
    served.run("db=http://127.0.0.1:5133/v1/databases/lakes")
    assert_same_json(served.run("curl $db/transact --json @forms.json"), answer)

    feed = served.run('curl "$db/transactions?from=2&follow=false"')
    pieces = without_times_and_positions(event.text).split("…")
    assert re.search(".*".join(map(re.escape, pieces)), without_times_and_positions(feed)), feed


@follows("docs/protocol.md", "import corium")
def test_coriums_client(served, examples):
    served.cli.run("db", "create", "shop", "--schema", "-", stdin=SHOP)
    text = served.redirected(examples[0].text)
    asyncio.run(eval(compile(text, examples[0].place, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {}))
    assert served.cli.json("query", "shop", "[:find ?s . :where [_ :item/sku ?s]]") == "A1"


@follows("docs/library.md", "#include <varve/varve.h>")
def test_the_library_example_compiles(examples):
    command = ["g++", "-std=c++23", "-fsyntax-only", f"-I{ROOT / 'include'}", "-xc++", "-"]
    subprocess.run(command, input=examples[0].text, text=True, check=True)
