"""The manual's examples of backups, sinks, device sync and duplication."""

import contextlib
import sys

import pytest
from harness.cli import DEPTHS, load_lakes
from harness.server import ROOT
from harness.shop import SCHEMA as SHOP
from harness.shop import item
from manual.pages import follows
from satellite.device import Device
from sinks import foreign
from sinks.destinations import Postgres, postgres  # noqa: F401
from sinks.shared import HERE, install

pytest_plugins = ["manual.fixtures"]

PROJECTS = """
[[entity]]
name = "member"
attributes = { id = { type = "long", key = true }, project = "string", person = "string" }
[[entity]]
name = "issue"
[entity.attributes]
id = { type = "string", key = true }
project = "string"
title = "string"
state = "string"
owner = "string"
done = "boolean"
"""
ISSUES = """[{:member/id 1 :member/project "farm" :member/person "ann"}
  {:issue/id "1" :issue/project "farm" :issue/title "Milk" :issue/done false :issue/owner "bo"}
  {:issue/id "2" :issue/project "shop" :issue/title "Buy milk" :issue/done false :issue/owner "ann"}
  {:issue/id "3" :issue/project "farm" :issue/title "Sow" :issue/done false :issue/owner "ann"}]"""


@follows("docs/backup.md", "varve backups verify")
def test_backup(served, examples):
    cli = served.cli
    served.run("varve db create lakes --schema lakes.edn")
    dated = '{:db/id "datomic.tx" :db/txInstant #inst "2026-03-01T11:00"}'
    forms = f'[{dated} {{:lake/name "Tarn" :lake/depth 1}}] [{{:lake/name "Tarn" :lake/depth 2}}]'
    cli.run("transact", "lakes", "-", stdin=forms)
    served.run(examples[0].text)
    assert cli.json("query", "lakes-copy", DEPTHS) == [["Tarn", 2]]
    assert cli.json("query", "before-lunch", DEPTHS) == [["Tarn", 1]]


@follows("docs/sinks.md", "varve sink wait")
def test_sinks(shell, examples, postgres):  # noqa: F811
    shell.run("COPY_PASSWORD=unneeded varve serve")
    load_lakes(shell.cli)
    copy = Postgres(postgres)
    shell.run(examples[0].filled({"postgresql://app@localhost/lakes": shell.own_url(copy.url)}))
    assert copy.rows("SELECT depth FROM lake ORDER BY name") == [{"depth": 31}, {"depth": 14}]
    shell.run("varve sink wait lakes phone; varve sink verify lakes phone")


@follows("docs/sinks.md", "--connectors")
def test_other_connectors(shell, examples):
    """With the tests' own connector in place of Estuary's."""
    descriptors, folder = shell.folder / "descriptors", shell.folder / "opt/varve/connectors"
    foreign.write_descriptors(ROOT / "proto", descriptors)
    folder.parent.mkdir(parents=True)
    install(folder, "materialize-webhook", sys.executable, HERE / "foreign.py", descriptors)
    for name in ("hook", "far"):
        shell.write(f"{name}.json", f'{{"path": "{shell.folder / name}"}}')
    shell.run("varve db create lakes --schema lakes.edn --data varve-data")
    shell.run("varve transact lakes surveys.edn --data varve-data")
    with foreign.serve(descriptors) as address:
        shell.addresses["127.0.0.1:49092"] = address
        shell.run(examples[0].text)
        for name in ("hook", "far"):
            shell.cli.run("sink", "wait", "lakes", name)
            assert "Tarn" in (shell.folder / name).read_text()
        shell.stop_servers()


@follows("docs/install.md", "varve sink add")
def test_a_sink_in_the_servers_folder(served, examples):
    served.cli.run("db", "create", "shop", "--schema", "-", stdin=SHOP)
    served.cli.run("transact", "shop", "-", stdin=item("a"))
    served.run("mkdir -p /var/lib/varve")
    served.run(examples[0].text)
    served.run("varve sink wait shop copy; test -s /var/lib/varve/shop.db")


def rows_of(shell, token, table, where=""):
    """The keys that a new device gets."""
    device = Device(token.strip())
    with contextlib.ExitStack() as ending:
        ending.callback(device.drop)
        return set(
            device.connect(shell.addresses["127.0.0.1:5133"]).subscribe(table, where).rows[table]
        )


@follows("docs/sync.md", "[[entity]]", "varve sync codegen")
def test_device_sync(shell, examples):
    schema, commands = examples
    shell.write("notes.toml", schema.text)
    token = shell.run(commands.text).splitlines()[-1]
    assert "export const schema" in (shell.folder / "schema.ts").read_text()
    keys = {
        owner: f"00000000-0000-0000-0000-00000000000{n}" for n, owner in enumerate(["ann", "bo"])
    }
    for owner, key in keys.items():
        note = f'[{{:note/id #uuid "{key}" :note/owner "{owner}" :note/archived false}}]'
        shell.cli.run("transact", "notes", "-", stdin=note)
    assert rows_of(shell, token, "note") == {keys["ann"]}


@pytest.fixture
def ann(shell):
    """Her token, for a server with the database `work`."""
    shell.write("work.toml", PROJECTS)
    shell.run("openssl rand -hex 32 > sync.key; varve serve --sync-key-file sync.key")
    shell.run("varve db create work --schema work.toml")
    shell.cli.run("transact", "work", "-", stdin=ISSUES)
    return shell.run("varve sync token --sub ann --key-file sync.key")


@follows("docs/sync.md", "mine=")
def test_sync_rules(shell, ann, examples):
    shell.run(examples[0].text)
    assert rows_of(shell, ann, "issue") == {"1", "3"}


@follows("docs/sync-conditions.md", "-- a shape")
def test_sync_conditions(shell, ann, examples):
    shape, owned, member = examples[0].text.splitlines()
    for rule, expected in [(owned, {"2"}), (member, {"1"})]:
        shell.cli.run("sync", "enable", "work", "issue", "--read", rule)
        assert rows_of(shell, ann, "issue", shape) == expected


@follows("docs/duplication.md", "varve dup wait", "varve dup promote", "lakes-before")
def test_duplication(shell, examples):
    start, promote, diverged = examples
    shell.run("varve db create lakes --schema lakes.edn --data east")
    shell.run("varve transact lakes surveys.edn --data east")
    assert "DS_LOG" in shell.run(start.text)
    shell.run(promote.text)
    assert "writable" in shell.run("varve dup role lakes --server 127.0.0.1:4335")
    shell.run("varve dup wait lakes east --server 127.0.0.1:4335")
    shell.run(diverged.text)
    assert shell.cli.json("query", "lakes-before", DEPTHS) == [["Mere", 31], ["Tarn", 14]]
