"""`varve backup` and `varve restore`, against real servers and on folders."""

import base64
import concurrent.futures
import datetime
import itertools
import json
import queue
import random
import threading
import time

import pytest
from harness.client import Client, Database, refused
from harness.server import eventually, run_varve
from harness.shop import SCHEMA, SKUS, STOCKS, item, items


def varve(*args):
    """What a command that must succeed prints, a JSON value on each line."""
    done = run_varve(*args, "--format", "json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def refusal(*args, status=1):
    done = run_varve(*args)
    assert done.returncode == status, done.stderr
    return done.stderr


def listing(*args):
    return json.loads(run_varve(*args, "--format", "json").stdout)


def at(server):
    return "--server", server.address


@pytest.fixture
def vault(tmp_path):
    return tmp_path / "vault"


def test_backups_under_load_match_at_sampled_t_and_pass_a_check(start_server, vault):
    busy = start_server("--memtable", "32KiB", "--checkpoint", "32KiB")
    spare = start_server()
    stop = threading.Event()

    def write(db, seed):
        for n in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            db.transact(item(f"{seed}-{n % 50}", n, "x" * (n % 200)))

    def collect(client):
        while not stop.wait(0.01):
            client.varve.CollectGarbage(retention_ms=0)

    with Client(busy.address) as client, Client(spare.address) as other:
        shop = client.create("shop", SCHEMA)
        taken = []
        with concurrent.futures.ThreadPoolExecutor() as pool:
            load = [pool.submit(write, shop, 0), pool.submit(write, shop, 1)]
            load.append(pool.submit(collect, client))
            try:
                for least in (200, 500, 800):
                    eventually(lambda least=least: shop.status().basis_t >= least, "writes")
                    (report,) = varve("backup", "shop", vault, *at(busy))
                    assert report["basis_t"] >= least
                    taken.append(report)
                varve("restore", vault, "beside", *at(busy))
            finally:
                stop.set()
            for job in load:
                job.result()

        for report in taken:
            name, basis = f"copy{report['backup']}", report["basis_t"]
            varve("restore", vault, name, "--backup", report["backup"], *at(spare))
            copy = Database(other, name)
            assert copy.status().basis_t == basis
            assert copy.log() == shop.log(end=basis + 1)
            for t in [basis, *random.Random(basis).sample(range(basis), 5)]:
                assert copy.datoms("eavt", as_of=t) == shop.datoms("eavt", as_of=t)
        assert Database(client, "beside").query(STOCKS) == shop.query(STOCKS, as_of=basis)
    for server in (busy, spare):
        server.stop()
        assert listing("check", "--data", server.data)["ok"]


def test_large_files_travel_in_pieces_and_only_once(server, shop, vault):
    noise = random.Random(1)
    for n in range(3):
        shop.transact(item(n, n, base64.b64encode(noise.randbytes(2 << 20)).decode()))
    shop.index()
    (first,) = varve("backup", "shop", vault, *at(server))
    assert first["copied_files"] == first["files"]
    assert max(path.stat().st_size for path in (vault / "blobs").iterdir()) > 4 << 20
    assert varve("backup", "shop", vault, *at(server))[0]["copied_files"] == 0
    shop.transact(item("new"))
    (third,) = varve("backup", "shop", vault, *at(server))
    assert 0 < third["copied_bytes"] < first["bytes"] / 100
    varve("restore", vault, "copy", *at(server))
    assert Database(shop.client, "copy").datoms("eavt") == shop.datoms("eavt")


def test_a_damaged_backup_is_refused_by_name_and_then_repaired(server, shop, vault, tmp_path):
    shop.transact(items(100))
    varve("backup", "shop", vault, *at(server))
    folder = ("--data", tmp_path / "folder")
    for path in sorted((vault / "blobs").iterdir()):
        whole = path.read_bytes()
        for damaged in (whole[:-1], whole[:20] + bytes([whole[20] ^ 4]) + whole[21:]):
            path.write_bytes(damaged)
            for place in (at(server), folder):
                assert str(path) in refusal("restore", vault, "copy", *place)
                assert "copy" not in listing("db", "list", *place)
            assert str(path) in refusal("backups", "verify", vault)
        path.write_bytes(whole)

    next(vault.glob("blobs/*.run")).write_bytes(b"junk")
    assert varve("backup", "shop", vault, *at(server))[0]["replaced_files"] == 1
    assert [entry["ok"] for entry in listing("backups", "verify", vault)] == [True, True]


def test_all_databases_go_from_a_folder_to_a_server_by_name(start_server, vault):
    first, second = start_server(), start_server()
    with Client(first.address) as client:
        for name in ("north", "south"):
            client.create(name, SCHEMA).transact(item(name))
    first.stop()
    reports = varve("backup", "--all", vault, "--data", first.data)
    assert [report["database"] for report in reports] == ["north", "south"]
    north, south = listing("backups", "list", vault)
    assert (north["database"], north["basis_t"]) == ("north", 1)
    assert north["id"] != south["id"]

    assert "north, south" in refusal("restore", vault, "west", *at(second))
    varve("restore", vault, "north", *at(second))
    varve("restore", vault, "west", "--from", "south", *at(second))
    assert "already exists" in refusal("restore", vault, "north", *at(second))
    with Client(second.address) as client:
        assert Database(client, "north").query(SKUS) == ["north"]
        assert Database(client, "west").query(SKUS) == ["south"]


def test_a_restore_stops_at_a_t_or_a_time(server, shop, vault, tmp_path):
    shop.transact(item("early"))
    time.sleep(0.01)
    between = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
    time.sleep(0.01)
    shop.transact(item("late"))
    varve("backup", "shop", vault, *at(server))
    for place in (at(server), ("--data", tmp_path / "folder")):
        for name, moment in (("by-t", 1), ("by-time", between)):
            assert varve("restore", vault, name, "--as-of", moment, *place)[0]["basis_t"] == 1
            assert listing("query", name, SKUS, *place) == ["early"]
        assert "0 to 2" in refusal("restore", vault, "no", "--as-of", 3, *place)
        assert "later than" in refusal("restore", vault, "no", "--as-of", "2001-01-01", *place)


def test_mistakes_are_named_and_create_nothing(server, vault, tmp_path):
    assert "nowhere" in refusal("backup", "nowhere", vault, *at(server))
    assert "no backup" in refusal("restore", vault, "shop", "--data", tmp_path / "folder")
    refusal("backup", vault, *at(server), status=2)
    refusal("backup", "--all", "shop", vault, *at(server), status=2)
    assert not vault.exists()
    assert not (tmp_path / "folder").exists()


def open_stream(method, *requests):
    """A call that has sent `requests`, and stays open until it is cancelled."""
    pending = queue.Queue()
    for request in requests:
        pending.put(request)
    call = method(iter(pending.get, None))
    call.add_done_callback(lambda _: pending.put(None))
    return call, pending


def test_a_client_that_goes_away_leaves_no_pins_and_no_files(server, shop):
    client, store = shop.client, server.data / "store"
    shop.transact(items(100))
    backup, wanted = open_stream(client.varve.Backup, {"database": "shop"})
    manifest = next(backup)
    client.varve.DeleteDatabase(database="shop")
    client.varve.CollectGarbage(retention_ms=0)
    pinned = set(store.glob("*.run"))
    assert pinned

    before = set(store.iterdir())
    restore, sent = open_stream(client.varve.Restore, {"database": "copy"}, {"piece": manifest})
    wanted.put({"file": next(restore).wanted_file})
    sent.put({"piece": next(backup)})
    assert next(restore).wanted_file
    assert set(store.iterdir()) > before
    restore.cancel()
    eventually(lambda: set(store.iterdir()) == before, "the partial restore to be removed")

    backup.cancel()
    eventually(
        lambda: client.varve.CollectGarbage(retention_ms=0) and not pinned & set(store.iterdir()),
        "the pins to be released",
    )
    assert not client.varve.ListDatabases().databases


def test_calls_that_break_the_protocol_are_refused(shop):
    stub = shop.client.varve
    with refused("INVALID_ARGUMENT", "no file of that name"):
        list(stub.Backup([{"database": "shop"}, {"file": "../format"}]))
    (manifest,) = stub.Backup([{"database": "shop"}])
    begun = [{"database": "copy"}, {"piece": manifest}]
    with refused("INVALID_ARGUMENT", "ended before"):
        list(stub.Restore(begun))
    with refused("INVALID_ARGUMENT", "longer than"):
        list(stub.Restore([*begun, {"piece": {"data": bytes(1 << 20)}}]))
    with refused("DATA_LOSS", ".log"):
        list(stub.Restore([*begun, {"piece": {"data": b"junk", "last": True}}]))
    assert list(stub.ListDatabases().databases) == ["shop"]
