"""Corium's unmodified Python client. Each test runs with both of its peers.

RemotePeer asks Varve to answer. LocalPeer subscribes and answers with Corium's own engine, so the
same expected values also show that the two engines agree.
"""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta

import corium
import pytest
from corium import EntityId, EntityMap, Keyword, Pull, Query, TxBuilder, lookup, tempid

SKUS = Query.find_collection("?s").where("?e", ":item/sku", "?s")
STOCKS = Query.find("?s", "?n").where("?e", ":item/sku", "?s").where("?e", ":item/stock", "?n")


@pytest.fixture
def run():
    """Runs one of the client's coroutines."""
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture(params=["RemotePeer", "LocalPeer"])
def connect(request, server, run):
    peers = []

    def open_peer(database):
        kind = getattr(corium, request.param)
        peers.append(run(kind.connect(f"http://{server.address}", database=database)))
        return peers[-1]

    yield open_peer
    for peer in peers:
        run(peer.close())


@pytest.fixture
def peer(shop, connect):
    return connect(shop.name)


def stock(**counts):
    tx = TxBuilder()
    for sku, count in counts.items():
        tx = tx.entity(EntityMap.with_id(tempid(sku)).set("item/sku", sku).set("item/stock", count))
    return tx.build()


def rows(result):
    return sorted(tuple(row) for row in result)


def test_transact_then_query_in_each_shape(peer, run):
    report = run(peer.transact(stock(a=1, b=2)))
    assert (report.basis_before, report.basis_t) == (0, 1)
    assert abs(datetime.now(UTC) - report.tx_instant) < timedelta(minutes=5)
    assert report.tempids == {"a": 8796093023208, "b": 8796093023209}
    db = report.db_after
    assert rows(run(db.query(STOCKS))) == [("a", 1), ("b", 2)]
    assert sorted(run(db.query(SKUS))) == ["a", "b"]
    of_sku = Query.find_tuple("?e", "?n").in_scalar("?s").where("?e", ":item/sku", "?s")
    of_sku = of_sku.where("?e", ":item/stock", "?n")
    assert list(run(db.query(of_sku, "b"))) == [report.tempids["b"], 2]
    assert run(db.query(of_sku, "none")) is None
    assert run(db.query(Query.find_scalar(corium.sum_("?n")).where("?e", ":item/stock", "?n"))) == 3


def test_a_result_of_many_chunks(peer, run):
    counts = {f"sku{n:05}": n for n in range(3000)}
    db = run(peer.transact(stock(**counts))).db_after
    assert rows(run(db.query(STOCKS))) == list(counts.items())
    assert [d.value for d in run(db.datoms("avet", Keyword("item/stock")))] == list(range(3000))


def test_pull_and_rules(peer, run):
    ids = run(peer.transact(stock(a=1, b=2, c=3))).tempids
    links = TxBuilder().add(EntityId(ids["a"]), "item/part", EntityId(ids["b"]))
    links = links.add(lookup("item/sku", "b"), "item/part", EntityId(ids["c"]))
    db = run(peer.transact(links.build())).db_after
    sku = Keyword("item/sku")
    pattern = Pull().attr("item/sku").nested("item/part", Pull().attr("item/sku"))
    assert run(db.pull(pattern, lookup("item/sku", "a"))) == {
        sku: "a",
        Keyword("item/part"): [{sku: "b"}],
    }

    within = corium.RuleDefinition.define("within", "?a", "?b")
    rules = corium.RuleSet().add(within.where("?a", ":item/part", "?b"))
    rules = rules.add(
        within.where("?a", ":item/part", "?m").where(corium.rule("within", "?m", "?b"))
    )
    parts = Query.find_collection("?s").in_rules().where("?a", ":item/sku", "a")
    parts = parts.where(corium.rule("within", "?a", "?b")).where("?b", ":item/sku", "?s")
    assert sorted(run(db.query(parts, rules))) == ["b", "c"]


def test_time_views(shop, connect, run):
    for second, (sku, count) in enumerate([("a", 1), ("a", 2), ("b", 3)], 1):
        when = f'{{:db/id "datomic.tx" :db/txInstant {second * 1000}}}'
        shop.transact(f'[{{:item/sku "{sku}" :item/stock {count}}} {when}]')
    db = run(connect("shop").sync())
    moment = datetime.fromtimestamp(2.5, UTC)
    assert rows(run(db.as_of(0).query(STOCKS))) == []
    assert rows(run(db.as_of(1).query(STOCKS))) == [("a", 1)]
    assert rows(run(db.as_of_instant(moment).query(STOCKS))) == [("a", 2)]
    assert run(db.since(2).query(SKUS)) == run(db.since_instant(moment).query(SKUS)) == ["b"]
    changes = run(db.history().datoms("aevt", Keyword("item/stock")))
    assert [(d.value, d.tx - 2**42, d.added) for d in changes] == [
        (1, 1, True),
        (1, 2, False),
        (2, 2, True),
        (3, 3, True),
    ]
    assert run(db.stats()) == corium.DbStats(basis_t=3, datoms=7, entities=5, attributes=3)


def test_every_type_comes_back(shop, connect, run):
    values = {
        "boolean": False,
        "long": -(2**63),
        "double": -0.5,
        "instant": datetime(1969, 7, 20, 20, 17, tzinfo=UTC),
        "uuid": uuid.UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479"),
        "keyword": Keyword("colour/ochre"),
        "string": "snö ☃",
        "bytes": b"\x00\xff",
    }
    schema = " ".join(f"{{:db/ident :v/{kind} :db/valueType :db.type/{kind}}}" for kind in values)
    shop.client.create("types", f"[{schema}]")
    tx = TxBuilder()
    for kind, value in values.items():
        tx = tx.add(tempid("x"), f"v/{kind}", value)
    report = run(connect("types").transact(tx.build()))
    db, entity = report.db_after, EntityId(report.tempids["x"])
    assert [datom.value for datom in run(db.datoms("eavt", entity))] == list(values.values())
    pulled = run(db.pull(Pull().wildcard(), entity))
    assert {kind: pulled[Keyword(f"v/{kind}")] for kind in values} == values


def test_errors_arrive_as_the_clients_own(peer, run):
    db = run(peer.transact(stock(a=1, b=2, c=3))).db_after
    with pytest.raises(corium.CoriumError, match="item/stock"):
        run(peer.transact(TxBuilder().cas(lookup("item/sku", "a"), "item/stock", 7, 8).build()))
    with pytest.raises(corium.QueryError, match="item/colour"):
        run(db.query(Query.find("?c").where("?e", ":item/colour", "?c")))
    with pytest.raises(corium.CoriumError, match="fuel"):
        run(db.query(STOCKS, fuel=1))
    assert run(run(peer.sync()).basis_t()) == 1
