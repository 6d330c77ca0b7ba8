"""varve.v1 as a client in another language sees it. tests/service covers our own client."""

import itertools
import queue
import time

from harness import edn
from harness.client import Client, Database, message_class, refused
from harness.composite import decode
from harness.server import eventually
from harness.shop import SCHEMA, SKUS, STOCKS, item, items, write

BAD = "[{:no/such 1}]"


def summary(outcome):
    """A commit's t, or a refusal's code."""
    if outcome.HasField("commit"):
        return outcome.commit.t
    codes = outcome.error.DESCRIPTOR.fields_by_name["code"].enum_type
    return codes.values_by_number[outcome.error.code].name.removeprefix("CODE_")


def transact(client, *requests):
    responses = client.varve.Transact({"writes": writes} for writes in requests)
    return [[summary(outcome) for outcome in response.outcomes] for response in responses]


def test_writes_are_independent_and_answered_in_order(shop):
    shop.client.create("other", SCHEMA)
    assert transact(
        shop.client,
        [write(item("a")), write(BAD), write(item("b"), "other"), write(item("c"))],
        [write("[unclosed")],
        [],
        [write("[]", "nowhere"), write("[]", expected_basis=1), write("[]", expected_basis=2)],
    ) == [[1, "INVALID", 1, 2], ["INVALID"], [], ["NOT_FOUND", "STALE_BASIS", 3]]
    assert shop.query(SKUS) == ["a", "c"]


def test_a_long_pipeline_keeps_its_order(shop):
    requests = [[write("]")] if n % 3 else [write(item(n))] * 20 for n in range(1500)]
    ts = itertools.count(1)
    expected = [["INVALID"] if n % 3 else [next(ts) for _ in range(20)] for n in range(1500)]
    assert transact(shop.client, *requests) == expected


def test_needs_previous_reaches_across_requests(shop):
    def chained(forms):
        return write(forms, needs_previous=True)

    assert transact(
        shop.client,
        [chained(item("a"))],
        [chained(item("b")), chained(BAD), chained(item("c"))],
        [],
        [chained(item("d")), chained(item("e")), write(item("f"))],
        [chained("]"), chained(item("g"))],
    ) == [[1], [2, "INVALID", "CANCELLED"], [], ["CANCELLED"] * 2 + [3], ["INVALID", "CANCELLED"]]
    assert shop.query(SKUS) == ["a", "b", "f"]


def test_a_key_commits_once_even_across_a_crash(server, shop):
    def send(client, forms):
        (response,) = client.varve.Transact([{"writes": [write(forms, key="order-7")]}])
        return response.outcomes[0]

    first = send(shop.client, item("a")).commit
    assert (first.t, first.repeated, first.tempids[0].name) == (1, False, "it")
    first.repeated = True
    assert send(shop.client, item("a")).commit == first
    server.kill()
    server.start()
    with Client(server.address) as client:
        assert send(client, item("a")).commit == first
        assert "order-7" in send(client, item("b")).error.cause
        db = Database(client, "shop")
        assert db.status().basis_t == 1
        assert "order-7" not in str(db.datoms("eavt")) + str(db.datoms("aevt")) + str(db.log())


def test_a_client_that_reads_no_answers_is_not_read_either(server, shop):
    total = 2000
    requests = ({"writes": [write(f'[{{:db/id "{"t" * 20_000}" :item/stock 1}}]')]},) * total
    with Client(server.address, ("grpc.http2.bdp_probe", 0)) as slow:
        responses = slow.varve.Transact(requests)

        def settled_basis():
            before = shop.status().basis_t
            time.sleep(0.3)
            return before == shop.status().basis_t and before

        assert eventually(settled_basis, "the stream to stall") < total / 2
        assert shop.transact(item("a")).basis_t > 0
        assert sum(response.outcomes[0].HasField("commit") for response in responses) == total


def test_an_open_stream_answers_each_request_at_once(shop):
    requests = queue.Queue()
    responses = shop.client.varve.Transact(iter(requests.get, None))
    for t in (1, 2, 3):
        requests.put({"writes": [write(item(t))]})
        assert next(responses).outcomes[0].commit.t == t
    requests.put(None)
    assert list(responses) == []


def test_too_many_writes_end_the_stream_after_the_earlier_answers(shop):
    responses = shop.client.varve.Transact([{"writes": [write("[]")] * n} for n in (1, 16_385)])
    assert next(responses).outcomes[0].commit.t == 1
    with refused("INVALID_ARGUMENT", "16384"):
        next(responses)
    assert shop.status().basis_t == 1


def test_rows_in_both_encodings(shop):
    shop.transact(items(1500))
    request = {"sources": [{"database": "shop"}], "query": {"edn": STOCKS}}
    for encoding, read in [(0, lambda f: edn.read(f.edn)), (1, lambda f: decode(f.composite))]:
        header, *chunks = shop.client.varve.Query(**request, encoding=encoding)
        assert list(header.header.columns) == ["?s", "?n"]
        assert len(chunks) == 2
        assert sorted(row for chunk in chunks for row in read(chunk.rows)) == shop.query(STOCKS)


def test_a_failed_call_carries_its_error_in_a_trailer(shop):
    query = {"edn": "[:find ?e\n :where [?e :item/skew]]", "origin": "q.edn", "line": 10}
    with refused("INVALID_ARGUMENT", "q.edn, line 11") as caught:
        list(shop.client.varve.Query(sources=[{"database": "shop"}], query=query))
    trailer = dict(caught.value.trailing_metadata())["varve-error-bin"]
    error = message_class("varve.v1.Error").FromString(trailer)
    assert error.place.startswith("q.edn, line 11")
    assert ":item/skew" in error.cause
    assert ":item/sku" in error.remedy
