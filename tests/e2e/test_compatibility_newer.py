"""What a later version might store is refused as such, and is left as it was."""

import contextlib
import re
import sqlite3

import pytest
from compatibility import stored
from compatibility.sites import Site, releases
from harness.cli import Cli

NEWER = 9
SAYS_SO = "newer"


@pytest.fixture
def site(tmp_path):
    """East has been stopped cleanly, since recovery from a crash finalizes a segment."""
    with Site.copy_of(releases()[-1], tmp_path / "copy") as copy:
        copy.offline(copy.east.data).run("db", "list")
        yield copy


@contextlib.contextmanager
def untouched(folder):
    before = stored.files(folder)
    yield
    after = stored.files(folder)
    assert [name for name in before | after if before.get(name) != after.get(name)] == []


def raise_frames(folder):
    def edit(frame):
        frame[stored.FRAME_VERSION] = NEWER

    stored.edit_frames(folder, edit)


def raise_records(folder):
    def edit(frame):
        if frame[stored.FRAME_KIND] == stored.DATA:
            frame[stored.FRAME_PAYLOAD] = NEWER

    stored.edit_frames(folder, edit)


def raise_last_record(folder):
    last = [frame for frame in stored.frames(folder) if frame[stored.FRAME_KIND] == stored.DATA][-1]

    def edit(frame):
        if frame == last:
            frame[stored.FRAME_PAYLOAD] = NEWER

    stored.edit_frames(folder, edit)


def raise_block(block):
    block[stored.BLOCK_VERSION] = NEWER


def raise_contents(block):
    block[:] = stored.uncompressed(block)
    block[stored.BLOCK_CONTENTS] = NEWER


def raise_blocks(suffix, change=raise_block):
    def edit(folder):
        for path in folder.rglob(f"*{suffix}"):
            stored.edit_blocks(path, change)

    return edit


def raise_in_records(pattern, version=b"%d" % NEWER):
    """The pattern matches one byte: the version of something that a record holds."""

    def edit(frame):
        frame[:] = re.sub(pattern, version, frame, flags=re.DOTALL)

    return lambda folder: stored.edit_frames(folder, edit)


def raise_in_file(name, old, new):
    def edit(folder):
        for path in folder.rglob(name):
            path.write_text(re.sub(old, new, path.read_text(), count=1))

    return edit


IN_A_DATA_FOLDER = {
    "format": raise_in_file("format", r"\d+", str(NEWER)),
    "frame": raise_frames,
    "last record": raise_last_record,
    "every record": raise_records,
    "checkpoint": raise_blocks(".checkpoint"),
    "log": raise_blocks(".log"),
    "run": raise_blocks(".run"),
}


@pytest.mark.parametrize("kind", IN_A_DATA_FOLDER)
def test_in_a_data_folder(site, kind):
    IN_A_DATA_FOLDER[kind](site.east.data)
    cli = site.offline(site.east.data)
    with untouched(site.east.data):
        for command in (["log", "lakes"], ["check"], ["check", "--repair"]):
            assert SAYS_SO in cli.error(*command), command


def test_a_server_does_not_start_on_a_newer_folder(site):
    IN_A_DATA_FOLDER["format"](site.east.data)
    with untouched(site.east.data):
        error = site.offline(site.east.data).error("serve", "--listen", site.east.address)
    assert re.search(f"format: .*{SAYS_SO}", error)


def test_a_standing(site):
    raise_in_records(rb"1(?= following )")(site.west.data)
    with untouched(site.west.data):
        assert SAYS_SO in site.offline(site.west.data).error("db", "list")


DEFINITIONS = {
    "token": (raise_in_records(rb'(?<="format":)1(?=,"token")'), "token list"),
    "sink": (raise_in_records(rb'(?<="format":)1(?=,"id")'), "sink resume lakes changes"),
    "duplication": (raise_in_records(rb"1(?= \d+ \d+ DS_)"), "dup list lakes"),
    # Its format, an empty name, and then the first table or the user.
    "sync's tables": (
        raise_in_records(rb"\x01(?=\x00\x0a.{1,2}\x0a\x0evarve_refusals)", bytes([NEWER])),
        "sync list notes",
    ),
    "device": (raise_in_records(rb"\x01(?=\x00\x0a\x02bo)", bytes([NEWER])), "sync clients notes"),
}


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_a_definition(site, kind):
    edit, command = DEFINITIONS[kind]
    edit(site.east.data)
    with untouched(site.east.data):
        assert SAYS_SO in site.offline(site.east.data).error(*command.split())


def test_a_newer_token_admits_nobody_and_keeps_the_server_locked(site):
    DEFINITIONS["token"][0](site.east.data)
    site.east.start()
    assert "token" in site.cli(site.east).error("db", "list")
    assert "token" in site.cli(site.east, site.notes["tokens"]["root"]).error("db", "list")


def test_in_a_sinks_destination(site):
    cli = site.cli(site.east, site.notes["tokens"]["root"])
    with contextlib.closing(sqlite3.connect(site.sink_file)) as destination:
        destination.executescript(f"UPDATE varve_sinks SET format = {NEWER}")
        before = list(destination.iterdump())
        site.east.start()
        cli.run("transact", "lakes", "-", stdin='[{:lake/name "New"}]')
        assert SAYS_SO in cli.error("sink", "wait", "lakes", "copy")
        assert list(destination.iterdump()) == before


IN_A_BACKUP = {
    "manifest": raise_blocks(".backup", raise_contents),
    "manifest's block": raise_blocks(".backup"),
    "log": raise_blocks(".log"),
    "run": raise_blocks(".run"),
}


@pytest.mark.parametrize("kind", IN_A_BACKUP)
def test_in_a_backup(site, kind):
    IN_A_BACKUP[kind](site.backups)
    cli = site.offline(site.east.data)
    with untouched(site.backups):
        verified = Cli(site.folder).run("backups", "verify", site.backups, status=1)
        assert SAYS_SO in verified.stdout + verified.stderr
        assert "damaged" not in verified.stderr
        assert SAYS_SO in cli.error("restore", site.backups, "restored", "--from", "lakes")
    assert "restored" not in cli.json("db", "list")


IN_A_CLUSTER = {
    "cluster": raise_in_file("cluster", r"\d+", str(NEWER)),
    "checkpoint": raise_blocks(".checkpoint"),
    "frame": raise_frames,
    "record": raise_records,
}


@pytest.mark.parametrize("kind", IN_A_CLUSTER)
def test_in_a_cluster(site, kind):
    cluster = site.cluster
    IN_A_CLUSTER[kind](cluster.folder)
    cluster.start_nodes()
    where = ["--journal", cluster.journal, "--store", cluster.store]
    with untouched(cluster.folder / "store"):
        error = cluster.bare_cli().error("serve", *where, "--listen", cluster.ports.address())
    assert SAYS_SO in error


def test_a_journal_nodes_layout(site):
    cluster, node = site.cluster, site.cluster.nodes[0]
    raise_in_file("VERSION", "layoutVersion=.*", "layoutVersion=-256")(node.data)
    with untouched(node.data / "varve/current"):
        cluster.start_nodes()
        status = cluster.bare_cli().json("cluster", "status", "--journal", cluster.journal)
        node.stop()
    assert [each["state"] for each in status["nodes"]] == ["failing", "up", "up"]
    assert SAYS_SO in status["nodes"][0]["trouble"]
