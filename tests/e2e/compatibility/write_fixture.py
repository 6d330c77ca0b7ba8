"""Writes a new fixture with $VARVE_BINARY. See docs/compatibility.md.

east/data      a server that was killed: a checkpoint and a journal tail, tokens, sinks, devices
west/data      its follower, stopped cleanly and a chapter behind, which also leads one database
cluster/       three journal nodes and their store, all killed
backups/       two backups of one database, which share files, and one of a fork
sink.db        the sinks' destination
datoms.json.xz what each database holds, by story.py
notes.json     what clients kept: secrets, positions and the answers to keyed writes
"""

import contextlib
import json
import lzma
import re
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from harness.client import Client, Database
from harness.monitoring import Metrics
from harness.server import eventually
from satellite.device import Device
from satellite.fixtures import add_note, create_notes
from satellite.tokens import token

from compatibility import stored
from compatibility.sites import FIXTURES, SINK_VARIABLE, Site, call
from compatibility.story import CHAPTERS, SCHEMA, Model, attribute, scan

KEPT = ["east/data", "west/data", "cluster/store", "backups"]
KEPT += [f"cluster/node{n}/data" for n in range(3)]
FORKED_AT = 6  # within a run and a chunk
OFTEN = ["--checkpoint", "4KiB"]
PONDS = "[{:db/ident :pond/name :db/valueType :db.type/string :db/unique :db.unique/identity}]"


def index_only_on_request(server, database):
    with Client(server.address) as client:
        Database(client, database).index_only_on_request()


class Narrator:
    """Tells the story to one server."""

    def __init__(self, server, cli):
        self.server, self.cli, self.model = server, cli, Model()
        self.secret = None
        self.keyed = []
        call(server, "PUT", "lakes", {"schema": SCHEMA})
        index_only_on_request(server, "lakes")

    def tell(self, chapter):
        for changes in chapter:
            forms = self.model.forms(changes)
            key = f"key {self.model.t}" if len(forms) < 100 else None
            answer = call(self.server, "POST", "lakes/transact", forms, self.secret, key)
            self.model.commit(changes, answer["tempids"])
            if self.secret:
                self.model.stamp("root")
            if key:
                self.keyed.append({"key": key, "forms": forms, "answer": answer})

    def store(self):
        """Makes a run of what has been told, and a checkpoint."""
        self.cli.run("db", "index", "lakes")
        with restarted(self.server, *OFTEN):
            self.cli.run("db", "create", "scratch")
            self.cli.run("transact", "scratch", "-", stdin=f'[{{:db/doc "{"x" * 4096}"}}]')
            self.cli.run("db", "delete", "scratch")
            eventually(lambda: Metrics(self.server)("varve_checkpoints_total"), "a checkpoint")


@contextlib.contextmanager
def restarted(server, *flags):
    usual = server.args
    server.args = [*usual, *flags]
    server.restart()
    yield
    server.args = usual
    server.restart()


def archive(server, page):
    """A log chunk grows until it has 256 KiB. This database has two, and to stay small no runs."""
    if page == 0:
        call(server, "PUT", "archive", {"schema": [attribute(":page/scan", "bytes")]})
        index_only_on_request(server, "archive")
    call(server, "POST", "archive/transact", [{"page/scan": scan(page)}])


def add_sinks(cli):
    # The secret replaces the path, at which no file can be.
    destination = ["sqlite:/dev/null/sink.db", "--secret", f"/path=env:{SINK_VARIABLE}"]
    cli.run("sink", "add", "lakes", "copy", *destination, "--table=lake", "--exclude=lake.outflow")
    cli.run("sink", "wait", "lakes", "copy")
    table = 'lake={"table":"changes"}'
    cli.run("sink", "add", "lakes", "changes", *destination, "--table", table, "--delta")
    cli.run("sink", "wait", "lakes", "changes")


def hand_over_ponds(site):
    east, west = site.cli(site.east), site.cli(site.west)
    east.run("db", "create", "ponds", "--schema", "-", stdin=PONDS)
    east.run("transact", "ponds", "-", stdin='[{:pond/name "Dew"}]')
    east.run("dup", "add", "ponds", "west", "--no-checkpoint")
    east.run("dup", "wait", "ponds", "west")
    west.run("dup", "promote", "ponds")
    east.run("dup", "remove", "ponds", "west")
    west.run("transact", "ponds", "-", stdin='[{:pond/name "Mill"}]')


def write_keyed_ponds(site):
    """A key is stored with a hash of the write, which differs for EDN and for rows."""
    text = '[{:db/id "p" :pond/name "Kettle"} {:db/id "datomic.tx" :db/doc "By hand"}]'
    (answer,) = site.cli(site.west).lines("transact", "ponds", "-", "--key", "edn", stdin=text)
    rows = {"upsert": [{"name": "Vernal"}], "delete": ["Dew"]}
    written = call(site.west, "POST", "ponds/tables/pond/rows", rows, key="rows")
    return {"edn": {"text": text, "answer": answer}, "rows": {"rows": rows, "answer": written}}


def use_devices(site, cli):
    create_notes(cli)
    add_note(cli, "first")
    add_note(cli, "private", "bo")
    with contextlib.ExitStack() as devices:
        kept, revoked = Device(token("ann")), Device(token("bo"))
        for device in (kept, revoked):
            devices.callback(device.drop)
            device.connect(site.east.http).subscribe("note", "this.id <> 'unwanted'")
        kept.insert("note", id="uploaded", owner="ann", body="from a device")
        kept.insert("note", id="refused", owner="bo", body="")
    cli.run("sync", "revoke", "notes", revoked.id)
    add_note(cli, "missed")
    state = {"id": kept.id, "lsn": kept.lsn.hex(), "subscriptions": kept.subscriptions}
    return {"device": state, "revoked_device": revoked.id}


def write_servers(site):
    site.east.start()
    site.west.start()
    cli = site.cli(site.east)
    east = Narrator(site.east, cli)
    hand_over_ponds(site)
    notes = {"ponds": write_keyed_ponds(site)}

    east.tell(CHAPTERS[0])
    archive(site.east, 0)
    east.store()
    add_sinks(cli)
    cli.run("dup", "add", "lakes", "west")
    cli.run("dup", "wait", "lakes", "west")
    east.tell(CHAPTERS[1])
    east.store()
    cli.run("backup", "lakes", site.backups)
    databases = {"first backup": east.model.expected()}
    east.tell(CHAPTERS[2])
    archive(site.east, 1)
    east.store()
    second = cli.json("backup", "lakes", site.backups)
    assert 0 < second["copied_files"] < second["files"]
    databases["second backup"] = east.model.expected()
    cli.run("db", "fork", "lakes", "fork", "--as-of", FORKED_AT)
    databases["fork"] = east.model.expected(FORKED_AT)
    cli.run("backup", "fork", site.backups)

    # A backup makes a checkpoint. From here on, everything is only in the journal.
    cli.run("db", "create", "dropped")
    cli.run("db", "index", "ponds")
    cli.run("db", "delete", "dropped")
    cli.run("db", "gc", "--retention", "0s")
    cli.run("sink", "wait", "lakes", "changes")
    cli.run("sink", "pause", "lakes", "changes")
    cli.run("dup", "wait", "lakes", "west")
    cli.run("dup", "fail-mode", "lakes", "west", "fast")
    eventually(lambda: cli.json("dup", "list", "lakes")[0]["confirmed"] == east.model.t, "a report")
    site.west.stop()
    databases["follower"] = east.model.expected()
    notes |= use_devices(site, cli)
    cli.run("db", "fork", "lakes", "late-fork", "--as-of", FORKED_AT)
    archive(site.east, 2)
    assert Metrics(site.east)("varve_database_runs", database="lakes") == 3

    east.secret = cli.out("token", "create", "root", "--admin", "*").strip()
    cli = site.cli(site.east, east.secret)
    notes["tokens"] = {"root": east.secret} | {
        name: cli.out("token", "create", name, "--read", "lakes", "--write", "notes").strip()
        for name in ("reader", "revoked")
    }
    cli.run("token", "revoke", "revoked")
    east.tell(CHAPTERS[3])
    cli.run("sink", "wait", "lakes", "copy")
    site.east.kill()
    assert any(b"Pool" in frame for frame in stored.frames(site.east.data))
    return notes | {"keyed": east.keyed}, databases | {"lakes": east.model.expected()}


def write_cluster(cluster):
    server = cluster.start(servers=1).servers[0]
    narrator = Narrator(server, cluster.bare_cli("--server", server.address, "--retry-for", "25s"))
    for chapter in CHAPTERS[:-1]:
        narrator.tell(chapter)
        narrator.store()
        cluster.leader()
    narrator.cli.run("db", "gc", "--retention", "0s")
    cluster.nodes[2].kill()  # so that it lags
    narrator.tell(CHAPTERS[-1])
    for process in [server, *cluster.nodes[:2]]:
        process.kill()

    # A later server would call the leader that a lease names. Nothing can listen on port 0.
    def forget_port(frame):
        frame[:] = frame.replace(server.address.encode(), b"127.0.0.1:00000")

    stored.edit_frames(cluster.folder, forget_port)
    return narrator.model.expected()


def write_fixture(target):
    assert not target.exists(), "a fixture never changes"
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch)) as site:
        notes, databases = write_servers(site)
        databases["cluster"] = write_cluster(site.cluster)
        names_the_host = shutil.ignore_patterns("in_use.lock")
        for name in KEPT:
            shutil.copytree(site.folder / name, target / name, ignore=names_the_host)
        with contextlib.closing(sqlite3.connect(site.sink_file)) as destination:
            destination.execute("VACUUM INTO ?", [str(target / "sink.db")])
    (target / "notes.json").write_text(json.dumps(notes) + "\n")
    (target / "datoms.json.xz").write_bytes(lzma.compress(json.dumps(databases).encode()))


if __name__ == "__main__":
    if len(sys.argv) != 2 or not re.fullmatch(r"\d+(\.\d+)*", sys.argv[1]):
        sys.exit("usage: write_fixture VERSION")
    write_fixture(FIXTURES / sys.argv[1])
