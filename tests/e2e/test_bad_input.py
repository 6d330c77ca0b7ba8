"""Malformed, truncated, oversized and deeply nested input gets a clear error.

Each test's server must also still be running at its end, and stop cleanly.
"""

import random
import socket

import grpc
import pytest
from harness.client import Client, field, message_class, pool, refused
from harness.composite import varint
from harness.edn import Keyword
from harness.server import PATIENCE
from harness.shop import SCHEMA, SKUS, STOCKS, item, items, write

MIB = 1 << 20
DEEP = 100_000
MALFORMED = {
    "unknown tag": "ee",
    "a datom list's tag": "a101 9001",
    "trailing bytes": "a100 00",
    "cut string": "a101 710005 6162",
    "bad UTF-8": "a101 710002 c328",
    "unknown slot": "a101 7105",
    "endless varint": "a101 20" + "ff" * 11,
    "huge count": "a1 ffffffffffffffff7f",
    "huge length": "a101 7100 ffffffffffffffff7f",
    "half a map": "a101 a201 00",
}


def composite_fields(shop):
    """Each field that holds a form: its name, and a call that sends the given bytes in it."""
    return {
        "tx_data": shop.transact,
        "schema": lambda bad: shop.client.create("other", bad),
        "query": shop.query,
        "args": lambda bad: shop.query(SKUS, bad),
        "pattern": lambda bad: shop.pull(bad, "100"),
        "eid": lambda bad: shop.pull("[*]", bad),
        "components": lambda bad: shop.datoms("eavt", bad),
    }


def refusal_of_text(client, text):
    request = {"writes": [{"database": "shop", "forms": {"edn_bytes": text, "origin": "in.edn"}}]}
    (response,) = client.varve.Transact([request])
    error = response.outcomes[0].error
    return f"{error.place}: {error.cause}; {error.remedy}"


def test_a_malformed_form_is_refused_by_its_fields_name(shop):
    for name, send in composite_fields(shop).items():
        for bad in MALFORMED.values():
            with refused("INVALID_ARGUMENT", name, "byte"):
                send(bytes.fromhex(bad))
    assert shop.status().basis_t == 0


def test_every_truncation_of_a_transaction_is_refused(shop):
    forms = field(item("snö", 300, note="a note"))
    for size in range(len(forms)):
        with refused("INVALID_ARGUMENT", "tx_data"):
            shop.transact(forms[:size])
    assert shop.transact(forms).basis_t == 1


@pytest.mark.parametrize("opener", ["a101", "a001", "a301", "a20100", "a4000178"])
def test_deep_forms(shop, opener):
    for send in composite_fields(shop).values():
        with refused("INVALID_ARGUMENT", "--max-nesting"):
            send(bytes.fromhex(opener) * DEEP + b"\0")


@pytest.mark.parametrize("opener", [b"[", b"(", b"#{", b"{:a ", b"#tag "])
def test_deep_text(shop, opener):
    assert "--max-nesting" in refusal_of_text(shop.client, opener * DEEP)


def test_nesting_just_within_the_limit_is_answered(shop):
    shop.transact('[{:db/id "a" :item/sku "a" :item/part "a"}]')
    clause = "(not " * 250 + '[?e :item/sku "a"]' + ")" * 250
    query = f"[:find ?s . :where [?e :item/sku ?s] {clause}]"
    _, rows = shop.client.varve.Query(sources=[{"database": "shop"}], query={"edn": query})
    assert rows.rows.edn == '[["a"]]'
    pattern = "[{:item/part " * 120 + "[:item/sku]" + "}]" * 120
    pulled = shop.client.varve.Pull(
        view={"database": "shop"}, pattern={"edn": pattern}, entity={"edn": '[:item/sku "a"]'}
    )
    assert pulled.result.edn.count(":item/part") == 120


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (b'[{:item/sku "a"}\n {:item/sku "b', "in.edn, line 2"),
        (b'[{:item/sku "\xff"}]', "in.edn, line 1"),
        (b"[{:item/sku}]", "in.edn, line 1"),
        (b"[]\n\n[]", "in.edn, line 3"),
    ],
)
def test_bad_text_is_refused_by_its_place(shop, text, place):
    assert refusal_of_text(shop.client, text).startswith(place)


def test_a_small_message_cannot_stand_for_a_huge_one(shop):
    text = b"\x71\0" + varint(MIB) + b"x" * MIB
    with refused("INVALID_ARGUMENT", "repeat"):
        shop.transact(b"\xa1" + varint(100_001) + text + b"\x71\x01" * 100_000)


def test_default_size_limits(shop):
    def notes(count, size):
        return [{Keyword(":item/note"): str(n) * size} for n in range(count)]

    with refused("INVALID_ARGUMENT", "--max-indexed-value-bytes"):
        shop.transact(item("x" * 4097))
    with refused("INVALID_ARGUMENT", "--max-value-bytes"):
        shop.transact(notes(1, 16 * MIB + 1))
    with refused("INVALID_ARGUMENT", "--max-transaction-bytes"):
        shop.transact(notes(3, 11 * MIB))
    with refused("RESOURCE_EXHAUSTED", "larger than max"):
        shop.transact(notes(5, 13 * MIB))
    with refused("RESOURCE_EXHAUSTED", "larger than max"):
        list(shop.client.varve.Transact([{"writes": [write(" " * 65 * MIB)]}]))
    assert shop.transact(item("x" * 4096)).basis_t == 1


@pytest.mark.parametrize(
    ("flag", "value", "code"),
    [
        ("--max-query-time", "200ms", "DEADLINE_EXCEEDED"),
        ("--max-query-memory", "1MiB", "INVALID_ARGUMENT"),
    ],
)
def test_query_limits(start_server, flag, value, code):
    rules = "[[[(up ?n) [(ground 0) ?n]] [(up ?n) (up ?m) [(inc ?m) ?n]]]]"
    with Client(start_server(flag, value).address) as client:
        shop = client.create("shop", SCHEMA)
        shop.transact(item("a"))
        with refused(code, flag):
            shop.query("[:find (count ?n) . :in $ % :where (up ?n)]", rules)
        assert shop.query(SKUS) == ["a"]


def test_an_error_about_huge_input_still_arrives(shop):
    shop.name = "é" * MIB
    with refused("NOT_FOUND"):
        shop.transact("[]")
    query = {"edn": "]", "origin": "☃" * MIB}
    with refused("INVALID_ARGUMENT", "☃"):
        list(shop.client.varve.Query(query=query))


def test_bytes_that_are_no_message(shop):
    for name in ("corium.proto", "varve.proto"):
        for service in pool().FindFileByName(name).services_by_name.values():
            for method in service.methods:
                call = shop.client.channel.stream_stream(f"/{service.full_name}/{method.name}")
                with refused("INVALID_ARGUMENT", method.input_type.full_name):
                    list(call(iter([b"\x0a\x7fcut short"]), timeout=PATIENCE))


def test_a_call_without_its_request(shop):
    for path in ("/corium.v1.Transactor/Transact", "/corium.v1.PeerServer/Query"):
        with refused("INTERNAL", "request"):
            list(shop.client.channel.stream_stream(path)(iter([]), timeout=PATIENCE))


def test_damaged_requests_are_answered_or_refused(shop):
    shop.transact(items(20))
    view = {"db": "shop"}
    nested = '[{:item/sku "a" :item/part [{:item/sku "b"}]} [:db/retract 1000 :item/stock 3]]'
    samples = {
        "Transact": {"db": "shop", "tx_data": field(nested)},
        "Query": {"dbs": [view], "query": field(STOCKS), "args": field("[]")},
        "Pull": {"db": view, "pattern": field("[* {:item/part 2}]"), "eid": field("100")},
        "Datoms": {"db": view, "index": "avet", "components": field("[:item/stock 3]")},
    }
    rng = random.Random(1)
    for method, fields in samples.items():
        good = message_class(f"corium.v1.{method}Request")(**fields).SerializeToString()
        call = shop.client.channel.unary_stream(f"/corium.v1.PeerServer/{method}")
        for _ in range(500):
            damaged = bytearray(good)
            for _ in range(rng.randint(1, 3)):
                damaged[rng.randrange(len(damaged))] = rng.choice([*good, rng.randrange(256)])
            try:
                list(call(bytes(damaged), timeout=PATIENCE))
            except grpc.RpcError as error:
                assert error.code().name in ("INVALID_ARGUMENT", "NOT_FOUND"), damaged.hex()


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + random.Random(1).randbytes(2000),
    ],
    ids=["nothing", "http1", "noise"],
)
def test_a_connection_that_is_not_grpc_is_closed(server, shop, payload):
    host, port = server.address.rsplit(":", 1)
    with socket.create_connection((host, int(port)), timeout=PATIENCE) as connection:
        connection.sendall(payload)
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(4096):
            pass
    assert shop.transact(item("a")).basis_t == 1
