"""Every release's folders and backups open whole, and go on working. See docs/compatibility.md."""

import contextlib
import re
import sqlite3

import pytest
from compatibility import stored
from compatibility.contents import assert_holds
from compatibility.kinds import versions_in
from compatibility.sites import Site, call, releases
from compatibility.story import scan
from compatibility.write_fixture import write_fixture
from harness.cli import Cli
from satellite.device import CallFailed, Device
from satellite.fixtures import note_ids
from satellite.tokens import token

DEEPEN = '[{:lake/name "Tarn" :lake/depth 99}]'
DEPTH = '[:find ?d . :where [?l :lake/name "Tarn"] [?l :lake/depth ?d]]'
POND_NAMES = "[:find [?n ...] :where [_ :pond/name ?n] :order-by ?n]"
# Within each run, and at the ends of two.
MOMENTS = (3, 4, 7, 12)

every_release = pytest.mark.parametrize("release", releases(), ids=lambda path: path.name)


@pytest.fixture(params=releases(), ids=lambda path: path.name)
def site(request, tmp_path):
    with Site.copy_of(request.param, tmp_path / "copy") as copy:
        yield copy


@pytest.fixture
def east(site):
    """An admin's commands on the running server east."""
    site.east.start()
    return site.cli(site.east, site.notes["tokens"]["root"])


def test_the_data_folder_has_every_datom(site):
    cli = site.offline(site.east.data)
    assert cli.json("db", "list") == ["archive", "fork", "lakes", "late-fork", "notes", "ponds"]
    assert_holds(cli, "lakes", site.databases["lakes"], MOMENTS)
    for fork in ("fork", "late-fork"):
        assert_holds(cli, fork, site.databases["fork"])
    scans = "[:find ?tx ?scan :where [_ :page/scan ?scan ?tx] :order-by ?tx]"
    assert [row[1] for row in cli.json("query", "archive", scans)] == [scan(n) for n in range(3)]
    assert cli.json("check")["ok"]


def test_the_comparison_notices_one_wrong_bit(site):
    expected = site.databases["lakes"]
    next(datom for datom in expected["datoms"] if repr(datom[3]) == "-0.0")[3] = 0.0
    with pytest.raises(AssertionError, match="the log lacks"):
        assert_holds(site.offline(site.east.data), "lakes", expected)


def test_old_files_mix_with_new_ones(site):
    cli = site.offline(site.east.data)
    cli.run("db", "index", "lakes")
    assert cli.json("check", "--repair")["ok"]
    assert_holds(cli, "lakes", site.databases["lakes"])

    (commit,) = cli.lines("transact", "lakes", "-", stdin='[{:db/id "n" :lake/name "New"}]')
    assert commit["tempids"]["n"] > max(datom[1] for datom in site.databases["lakes"]["datoms"])
    assert cli.json("query", "lakes", DEPTH) == 12


def test_the_schema_still_binds(site):
    cli = site.offline(site.east.data)
    for forms, refusal in {
        "[{:bay/width 1.0}]": "retired",
        '[[:db/retractEntity [:lake/name "Mere"]]]': ":lake/outflow",
    }.items():
        assert refusal in cli.error("transact", "lakes", "-", stdin=forms)

    dive = '[{:db/id "d" :dive/lake [:lake/name "Tarn"] :dive/day 1 :survey/note "an alias"}]'
    first, second = cli.lines("transact", "lakes", "-", stdin=dive * 2)
    assert first["tempids"] == second["tempids"]


def test_keyed_writes_are_repeats(site, east):
    secret = site.notes["tokens"]["root"]
    for write in site.notes["keyed"]:
        answer = call(site.east, "POST", "lakes/transact", write["forms"], secret, write["key"])
        assert (write["answer"] | {"repeated": True}).items() <= answer.items()

    site.west.start()
    edn, rows = site.notes["ponds"]["edn"], site.notes["ponds"]["rows"]
    transact = ["transact", "ponds", "-", "--key", "edn"]
    (answer,) = site.cli(site.west).lines(*transact, stdin=edn["text"])
    assert (edn["answer"] | {"repeated": True}).items() <= answer.items()
    answer = call(site.west, "POST", "ponds/tables/pond/rows", rows["rows"], key="rows")
    assert (rows["answer"] | {"repeated": True}).items() <= answer.items()


def test_tokens_keep_their_rights(site, east):
    secrets = site.notes["tokens"]
    assert [each["name"] for each in east.json("token", "list")] == ["reader", "revoked", "root"]
    assert "needs a token" in site.cli(site.east).error("db", "list")
    assert "been revoked" in site.cli(site.east, secrets["revoked"]).error("db", "list")
    reader = site.cli(site.east, secrets["reader"])
    assert reader.json("db", "list") == ["lakes", "notes"]
    assert "lacks the right" in reader.error("transact", "lakes", "-", stdin=DEEPEN)
    reader.run("transact", "notes", "-", stdin="[]")


def test_sinks_go_on_without_a_backfill(site):
    with contextlib.closing(sqlite3.connect(site.sink_file)) as destination:
        # A backfill would lose these values.
        destination.executescript("ALTER TABLE lake ADD mine; UPDATE lake SET mine = 1")
        site.east.start()
        east = site.cli(site.east, site.notes["tokens"]["root"])
        east.run("transact", "lakes", "-", stdin=DEEPEN)
        assert "paused" in east.error("sink", "wait", "lakes", "changes")
        east.run("sink", "resume", "lakes", "changes")
        for sink in ("copy", "changes"):
            east.run("sink", "wait", "lakes", sink)
        east.run("sink", "verify", "lakes", "copy")
        assert destination.execute("SELECT * FROM lake ORDER BY name").fetchall() == [
            ("Mere", None, None, 1),
            ("Pool", None, None, 1),
            ("Tarn", 99, "0.50", 1),
        ]
        changes = (
            """SELECT "_meta/op", depth FROM changes WHERE name = 'Tarn' ORDER BY "_meta/t\""""
        )
        expected = [("c", 12), ("u", 14), ("u", 14), ("u", 12), ("u", 99)]
        assert destination.execute(changes).fetchall() == expected


def test_the_follower_goes_on_from_where_it_was(site, east):
    behind = site.databases["follower"]
    (listed,) = east.json("dup", "list", "lakes")
    known = {"remote": "west", "status": "DS_LOG", "fail_mode": "FAIL_FAST"}
    assert (known | {"confirmed": behind["basis_t"]}).items() <= listed.items()
    assert_holds(site.offline(site.west.data), "lakes", behind)

    site.west.start()
    west = site.cli(site.west)
    east.run("dup", "wait", "lakes", "west")
    assert_holds(west, "lakes", site.databases["lakes"])
    assert "follows" in west.error("transact", "lakes", "-", stdin=DEEPEN)
    assert "handed over" in east.error("transact", "ponds", "-", stdin="[]")
    west.run("transact", "ponds", "-", stdin="[]")
    assert west.json("query", "ponds", POND_NAMES) == ["Kettle", "Mill", "Vernal"]


def test_a_device_resumes_at_its_position(site, east):
    kept = site.notes["device"]
    device, revoked = Device(token("ann")), Device(token("bo"))
    device.id, device.subscriptions = kept["id"], kept["subscriptions"]
    device.lsn = bytes.fromhex(kept["lsn"])
    revoked.id = site.notes["revoked_device"]
    try:
        device.connect(site.east.http).until(lambda: device.rows["note"])
        # Neither rows nor migrations that it has come again.
        assert (set(device.rows["note"]), device.statements) == ({"missed"}, [])
        with pytest.raises(CallFailed):
            revoked.connect(site.east.http)
    finally:
        device.drop()
        revoked.drop()

    assert note_ids(east) == ["first", "missed", "private", "uploaded"]
    clients = {c["user"]: c for c in east.json("sync", "clients", "notes")}
    assert (clients["ann"]["refusals"], clients["bo"]["revoked"]) == (1, True)
    (table,) = east.json("sync", "list", "notes")
    assert table["read"] == table["write"] == "owner = auth.sub"


def test_the_cluster_has_every_datom_and_takes_writes(site):
    cluster = site.cluster
    cluster.start_nodes()
    server = cluster.add_server()
    cluster.leader()
    assert_holds(cluster.cli(), "lakes", site.databases["cluster"], MOMENTS)
    cluster.cli().run("transact", "lakes", "-", stdin=DEEPEN)
    server.restart()
    assert cluster.cli().json("query", "lakes", DEPTH, "--sync", "--retry-for", "25s") == 99


def test_each_backup_restores(site):
    Cli(site.folder).run("backups", "verify", site.backups)
    cli = site.offline(site.folder / "restored")
    cli.run("db", "create", "other")
    for number, name in enumerate(["first backup", "second backup", "fork"], 1):
        cli.run("restore", site.backups, f"number{number}", "--backup", number)
        assert_holds(cli, f"number{number}", site.databases[name])


def test_a_new_backup_shares_the_old_files(site):
    report = site.offline(site.east.data).json("backup", "lakes", site.backups)
    assert (report["backup"], report["replaced_files"]) == (4, 0)
    assert report["copied_files"] < report["files"]
    Cli(site.folder).run("backups", "verify", site.backups)


@every_release
def test_a_fixture_is_small_and_names_no_place(release):
    contents = list(stored.files(release).values())
    assert sum(map(len, contents)) < 700_000
    for data in contents + stored.frames(release):
        assert not re.search(rb"/(tmp|home|var|root)/|127\.0\.0\.1:[1-9]|localhost", data)


def test_what_this_version_writes_has_a_fixture(tmp_path):
    write_fixture(tmp_path / "new")
    unfrozen = versions_in(tmp_path / "new") - versions_in(releases()[-1])
    assert not unfrozen, f"add a fixture for {unfrozen}, as docs/compatibility.md says"
