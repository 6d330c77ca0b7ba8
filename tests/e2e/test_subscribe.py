"""Subscribe: the feed that keeps a Corium peer's copy up to date."""

import concurrent.futures
import itertools

from harness.client import Client, Database, refused
from harness.composite import Attribute, decode_datoms, decode_schema
from harness.shop import NOTE, PART, SCHEMA, SKU, STOCK, TX_INSTANT, item, write

# Without this a client's window grows to take in megabytes that it has not asked for.
SMALL_WINDOW = ("grpc.http2.bdp_probe", 0)


def reports(stream, count):
    found = (item.report for item in stream if item.HasField("report"))
    return list(itertools.islice(found, count))


def test_handshake_then_backfill_then_live(shop):
    shop.index_only_on_request()
    commits = [shop.transact(item("a", n)) for n in range(3)]
    stream = shop.subscribe(after=1)
    handshake = next(stream).handshake
    assert (handshake.basis_t, handshake.index_basis_t) == (3, 0)
    assert (
        decode_schema(handshake.schema).items()
        >= {
            ":item/sku": Attribute(SKU, "string", many=0, unique=1, flags=2),
            ":item/stock": Attribute(STOCK, "long", many=0, unique=0, flags=2),
            ":item/note": Attribute(NOTE, "string", many=0, unique=0, flags=0),
            ":item/part": Attribute(PART, "ref", many=1, unique=0, flags=0),
            ":db/txInstant": Attribute(TX_INSTANT, "instant", many=0, unique=0, flags=2),
        }.items()
    )
    commits.append(shop.transact(item("b")))
    for commit, report in zip(commits[1:], reports(stream, 3), strict=True):
        assert (report.t, report.tx_instant) == (commit.basis_t, commit.tx_instant)
        assert decode_datoms(report.datoms) == decode_datoms(commit.tx_data)
    shop.index()
    assert next(stream).index_basis.index_basis_t == 4


def test_peer_server_subscribes_too(shop):
    shop.transact(item("a"))
    assert reports(shop.client.peer.Subscribe(db="shop"), 1) == shop.log()


def test_an_idle_feed_has_heartbeats(shop):
    shop.transact(item("a"))
    shop.index()
    stream = shop.subscribe(after=1)
    assert next(stream).handshake.heartbeat_interval_ms == 10_000
    assert next(stream).heartbeat.basis_t == 1


def test_no_gap_or_repeat_while_writers_and_the_indexer_run(start_server):
    server = start_server("--memtable", "64KiB", "--checkpoint", "64KiB")
    with Client(server.address) as client, concurrent.futures.ThreadPoolExecutor(8) as pool:
        shop = client.create("shop", SCHEMA)
        commits = [pool.submit(shop.transact, item(n, note="x" * 200)) for n in range(1500)]
        streams = []
        for commit in commits[::300]:
            commit.result()
            streams.append(shop.subscribe())
        for stream in streams:
            assert [report.t for report in reports(stream, 1500)] == list(range(1, 1501))
        assert shop.status().index_basis_t > 0


def test_new_idents_end_a_live_feed_but_not_a_backfill(shop):
    stream = shop.subscribe()
    next(stream)
    shop.transact("[{:db/ident :item/price :db/valueType :db.type/bigdec}]")
    shop.transact(item("a"))
    (report,) = reports(stream, 2)
    assert ":db.type/string" in [datom.v for datom in decode_datoms(report.datoms)]

    stream = shop.subscribe()
    assert decode_schema(next(stream).handshake.schema)[":item/price"].type == "string"
    assert [report.t for report in reports(stream, 2)] == [1, 2]


def test_deleting_the_database_ends_its_feed(shop):
    stream = shop.subscribe()
    next(stream)
    shop.client.catalog.DeleteDatabase(db="shop")
    shop.client.create("shop", SCHEMA).transact(item("of another database"))
    with refused("NOT_FOUND", "shop"):
        next(stream)


def test_a_stalled_subscriber_holds_up_nothing_and_misses_nothing(start_server):
    server = start_server("--memtable", "1MiB", "--checkpoint", "1MiB")
    with Client(server.address) as client, Client(server.address, SMALL_WINDOW) as slow:
        shop = client.create("shop", SCHEMA)
        stream = Database(slow, "shop").subscribe()
        next(stream)
        requests = ({"writes": [write(item(n, note=f"{n:05}" * 4000))]} for n in range(1000))
        assert all(r.outcomes[0].HasField("commit") for r in client.varve.Transact(requests))
        shop.index()
        client.catalog.GcDeletedDatabases(retention_millis=0)
        assert [report.t for report in reports(stream, 1000)] == list(range(1, 1001))
