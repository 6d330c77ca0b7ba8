"""The server as a process: its folder and port, health, reflection, load and shutdown."""

import concurrent.futures
import os
import time
from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pool, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from harness.client import Client, Database, refused
from harness.server import PATIENCE, eventually, run_varve
from harness.shop import ALL_PAIRS, ENDLESS, SCHEMA, SKUS, item, items

Health = health_pb2.HealthCheckResponse
SERVICES = [
    "corium.v1.Catalog",
    "corium.v1.PeerServer",
    "corium.v1.Transactor",
    "grpc.health.v1.Health",
    "grpc.reflection.v1.ServerReflection",
    "varve.v1.Cluster",
    "varve.v1.DeviceSync",
    "varve.v1.Duplications",
    "varve.v1.Shipping",
    "varve.v1.Sinks",
    "varve.v1.Tokens",
    "varve.v1.Varve",
]


def is_busy(server):
    """Whether the process uses a processor for a good part of the next moment."""

    def ticks():
        fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) + int(fields[12])

    before = ticks()
    time.sleep(0.3)
    return (ticks() - before) / os.sysconf("SC_CLK_TCK") > 0.03


def test_a_second_process_on_the_folder_is_refused(server, shop):
    second = run_varve("serve", "--data", server.data, "--listen", "127.0.0.1:0")
    assert second.returncode == 1
    assert str(server.data) in second.stderr
    assert shop.transact(item("a")).basis_t == 1


def test_a_second_process_on_the_port_is_refused(server, tmp_path):
    second = run_varve("serve", "--data", tmp_path / "other", "--listen", server.address)
    assert second.returncode == 1
    assert "in use" in second.stderr


def test_health(client):
    health = health_pb2_grpc.HealthStub(client.channel)
    for service in ["", *SERVICES]:
        assert health.Check(health_pb2.HealthCheckRequest(service=service)).status == Health.SERVING
    unknown = health_pb2.HealthCheckRequest(service="no.Such")
    with refused("NOT_FOUND"):
        health.Check(unknown)
    assert next(health.Watch(unknown)).status == Health.SERVICE_UNKNOWN


def test_reflection_is_enough_to_make_a_call(shop):
    channel = shop.client.channel
    database = ProtoReflectionDescriptorDatabase(channel)
    assert sorted(database.get_services()) == SERVICES
    pool = descriptor_pool.DescriptorPool(database)
    method = pool.FindServiceByName("corium.v1.Catalog").methods_by_name["ListDatabases"]
    response = message_factory.GetMessageClass(method.output_type)
    answer = channel.unary_unary("/corium.v1.Catalog/ListDatabases")(b"")
    assert list(response.FromString(answer).dbs) == ["shop"]


def test_reflection_v1(client):
    Request = reflection_pb2.ServerReflectionRequest
    reflect = client.channel.stream_stream(
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        Request.SerializeToString,
        reflection_pb2.ServerReflectionResponse.FromString,
    )
    requests = [
        Request(file_containing_symbol="varve.v1.Varve.Transact"),
        Request(file_by_filename="corium.proto"),
        Request(file_containing_symbol="no.Such"),
    ]
    kinds = [response.WhichOneof("message_response") for response in reflect(iter(requests))]
    assert kinds == ["file_descriptor_response"] * 2 + ["error_response"]


def test_every_method_that_reflection_lists_is_served(client):
    pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(client.channel))
    for service in SERVICES:
        for method in pool.FindServiceByName(service).methods:
            call = client.channel.stream_stream(f"/{service}/{method.name}")
            try:
                next(call(iter([b""]), timeout=PATIENCE))
            except grpc.RpcError as error:
                assert error.code().name in ("INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION")


def test_cancelling_a_query_stops_its_work(server, shop):
    shop.transact(items(2000))
    running = shop.query_chunks(ENDLESS)
    eventually(lambda: is_busy(server), "the query to start")
    assert shop.transact(item("meanwhile")).basis_t == 2
    assert not running.done()
    running.cancel()
    eventually(lambda: not is_busy(server), "the query to stop")


def test_commits_pass_more_stalled_queries_than_there_are_threads(server, shop):
    shop.transact(items(300))
    with Client(server.address, ("grpc.http2.bdp_probe", 0)) as slow:
        stalled = [Database(slow, "shop").query_chunks(ALL_PAIRS) for _ in range(70)]
        eventually(lambda: not is_busy(server), "the queries to stall")
        with refused("DEADLINE_EXCEEDED"):
            shop.client.catalog.ListDatabases(timeout=0.2)
        assert shop.transact(item("meanwhile")).basis_t == 2
        assert shop.client.varve.Status().transactions == 2
        assert not any(query.done() for query in stalled)
    assert len(shop.query(SKUS)) == 301


def test_a_query_that_nobody_reads_gives_up_its_thread(start_server):
    server = start_server("--max-query-time", "1s")
    with Client(server.address, ("grpc.http2.bdp_probe", 0)) as slow:
        shop = slow.create("shop", SCHEMA)
        shop.transact(items(300))
        stalled = []
        for _ in range(2 * 64):  # the second half can only begin on the threads of the first
            stalled.append(shop.query_chunks(ALL_PAIRS))
            next(stalled[-1])
        with refused("DEADLINE_EXCEEDED", "--max-query-time"):
            list(stalled[0])


def test_subscriptions_are_bounded_and_their_places_return(shop):
    streams = [shop.subscribe() for _ in range(1024)]
    assert all(next(stream).HasField("handshake") for stream in streams)
    with refused("RESOURCE_EXHAUSTED", "1024"):
        next(shop.subscribe())
    assert shop.transact(item("a")).basis_t == 1
    assert shop.query(SKUS) == ["a"]
    for stream in streams:
        stream.cancel()

    def can_subscribe():
        try:
            return next(shop.subscribe())
        except grpc.RpcError:
            return False

    eventually(can_subscribe, "a free place")


def test_shutdown_ends_every_kind_of_call(server, shop):
    server.flags += ["--drain-timeout", "100ms"]
    server.restart()
    grpc.channel_ready_future(shop.client.channel).result(PATIENCE)
    shop.transact(items(2000))
    watch = health_pb2_grpc.HealthStub(shop.client.channel).Watch(health_pb2.HealthCheckRequest())
    assert next(watch).status == Health.SERVING
    streams = [
        shop.subscribe(after=1),
        shop.client.varve.Log(database="shop", follow=True),
        shop.query_chunks(ENDLESS),
    ]
    with Client(server.address, ("grpc.http2.bdp_probe", 0)) as slow:
        unread = Database(slow, "shop").query_chunks(ALL_PAIRS)
        next(unread)
        eventually(lambda: is_busy(server), "the query to start")
        server.stop()
        with pytest.raises(grpc.RpcError):
            list(unread)
    assert next(watch).status == Health.NOT_SERVING
    for stream in streams:
        with refused("UNAVAILABLE", "shutting down"):
            list(stream)


def test_shutdown_answers_every_write_that_it_commits(server, shop):
    def write_until_refused(writer):
        for n in range(10**9):
            try:
                shop.transact(item(f"{writer}-{n}"))
            except grpc.RpcError:
                return [f"{writer}-{done}" for done in range(n)]

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = pool.map(write_until_refused, range(8))
        shop.client.transactor.Sync(db="shop", t=200)
        server.stop()
        acknowledged = sorted(sku for skus in results for sku in skus)
    server.start()
    with Client(server.address) as client:
        assert Database(client, "shop").query(SKUS) == acknowledged
