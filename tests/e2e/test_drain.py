"""What a signal does to a server's work."""

import concurrent.futures
import contextlib
import http.client
import itertools
import json
import signal

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from harness.cli import Cli
from harness.client import Client, Database, refused, whole
from harness.cluster_load import STEADY, shop_at, skus
from harness.composite import decode
from harness.monitoring import Metrics, fetch, unready
from harness.server import PATIENCE, eventually
from harness.shop import ALL_PAIRS, SCHEMA, SKUS, item, items

NO_HURRY = ("--drain-timeout", "10m")
SMALL_WINDOW = ("grpc.http2.bdp_probe", 0)
ANY_SIZE = ("grpc.max_receive_message_length", -1)
QUERY = "/v1/databases/shop/query"


def stock(server, forms):
    with Client(server.address, ANY_SIZE) as client:
        client.create("shop", SCHEMA).transact(forms)


@contextlib.contextmanager
def unread_query(server):
    """A query in hand, which stays so until its answer is read. Gives the chunks."""
    with Client(server.address, SMALL_WINDOW) as client:
        chunks = Database(client, "shop").query_chunks(ALL_PAIRS)
        yield itertools.chain([next(chunks)], chunks)


def begin_drain(server):
    """Returns once it refuses requests."""
    server.process.send_signal(signal.SIGTERM)
    eventually(lambda: fetch(server, QUERY, {"query": SKUS})[0] == 503, "refusals")


def ends_cleanly(server):
    assert server.process.wait(PATIENCE) == 0, server.log()
    server.kill()


def test_a_hangup_is_answered_and_stops_nothing(start_server):
    server = start_server()
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: "SIGHUP does nothing" in server.log(), "the warning")
    assert unready(server) is None


def test_work_in_hand_finishes_while_new_work_is_refused(start_server):
    server = start_server(*NO_HURRY)
    stock(server, items(400))
    with unread_query(server) as chunks, shop_at(server) as shop:
        subscription = shop.subscribe(after=1)
        next(subscription)
        begin_drain(server)
        assert (unready(server), fetch(server, "/healthz")[0]) == ("draining", 200)
        assert Metrics(server)("varve_ready") == 0
        with refused("UNAVAILABLE", "shutting down"):
            shop.transact(item("late"))
        with refused("UNAVAILABLE", "shutting down"):
            list(subscription)
        assert sum(len(decode(chunk.rows)) for chunk in whole(chunks)) == 400 * 400
    ends_cleanly(server)
    assert "cancelling" not in server.log()


def test_an_export_in_hand_finishes(start_server):
    server = start_server(*NO_HURRY)
    maps = (f'{{:item/sku "{n}" :item/note "{"x" * 1000}{n}"}}' for n in range(10_000))
    stock(server, f"[{' '.join(maps)}]")
    with Client(server.address, SMALL_WINDOW, ANY_SIZE) as client:
        batches = client.varve.ReadRows(view={"database": "shop"}, table="item")
        size = next(batches).ByteSize()
        begin_drain(server)
        assert size + sum(batch.ByteSize() for batch in batches) > 10_000 * 1000
    ends_cleanly(server)


def test_an_event_stream_does_not_hold_up_the_drain(start_server):
    server = start_server(*NO_HURRY)
    stock(server, item("a"))
    with contextlib.closing(http.client.HTTPConnection(server.http, timeout=PATIENCE)) as line:
        line.request("GET", "/v1/databases/shop/transactions?from=1")
        events = line.getresponse()
        assert (events.status, bool(events.readline())) == (200, True)
        server.stop()


@pytest.mark.parametrize("hurried", [False, True], ids=["timeout", "second signal"])
def test_work_that_takes_too_long_is_cancelled(start_server, hurried):
    server = start_server(*(NO_HURRY if hurried else ("--drain-timeout", "100ms")))
    stock(server, items(400))
    with unread_query(server) as chunks:
        if hurried:
            begin_drain(server)
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: "cancelling" in server.log(), "the drain to give up")
        with refused("UNAVAILABLE"):
            list(chunks)
    ends_cleanly(server)


def test_readiness_fails_before_anything_is_refused(start_server):
    server = start_server("--drain-delay", "10m")
    stock(server, item("a"))
    server.process.send_signal(signal.SIGINT)
    eventually(lambda: unready(server) == "draining", "readiness to fail")
    with grpc.insecure_channel(server.address) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health.NOT_SERVING
    with shop_at(server) as shop:
        assert shop.transact(item("b")).basis_t == 2
    assert sorted(json.loads(fetch(server, QUERY, {"query": SKUS})[1])["result"]) == ["a", "b"]
    server.stop()


@pytest.mark.parametrize("flags", [(), ("--memtable", "4KiB", "--drain-timeout", "0")])
def test_every_write_is_answered_truly(start_server, flags):
    server = start_server(*flags)
    stock(server, item("first"))

    def over_grpc(sku):
        try:
            return bool(shop.transact(item(sku)))
        except grpc.RpcError:
            return False

    def over_http(sku):
        try:
            body = [{"item/sku": sku}]
            return fetch(server, "/v1/databases/shop/transact", body)[0] == 200
        except OSError:
            return False

    def until_refused(writer):
        send = over_http if writer % 2 else over_grpc
        return list(itertools.takewhile(send, (f"{writer}-{n}" for n in itertools.count())))

    with shop_at(server) as shop, concurrent.futures.ThreadPoolExecutor(6) as pool:
        results = pool.map(until_refused, range(6))
        shop.client.transactor.Sync(db="shop", t=60)
        server.stop()
        acknowledged = list(results)
    assert any(acknowledged[1::2])
    expected = sorted(["first", *itertools.chain(*acknowledged)])
    local = Cli(server.data.parent, "--data", server.data)
    assert sorted(local.json("query", "shop", SKUS)) == expected


def test_a_leader_hands_over_before_it_waits(new_cluster):
    cluster = new_cluster(*STEADY, *NO_HURRY)
    leader, standby = cluster.leader(), cluster.standby()
    cli = cluster.cli(leader, standby)
    cli.run("transact", "shop", "-", stdin=items(400))
    with unread_query(leader) as chunks:
        begin_drain(leader)
        cli.run("transact", "shop", "-", stdin=item("meanwhile"))
        assert unready(standby, "/readyz?role=leader") is None
        assert whole(chunks)
    ends_cleanly(leader)
    assert "meanwhile" in skus(cli)
