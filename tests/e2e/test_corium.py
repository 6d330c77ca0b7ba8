"""Corium's Transactor and PeerServer: what the conformance vectors leave out."""

import concurrent.futures
import uuid

import pytest
from harness import edn
from harness.client import compile_proto, field, refused, whole
from harness.composite import TX, Datom, decode, decode_datoms, encode
from harness.edn import Tagged
from harness.server import ROOT, SHARED
from harness.shop import NOTE, PART, SKU, SKUS, STOCK, STOCKS, TX_INSTANT, item, items

FIRST = 2 * TX + 1000


def test_our_definitions_hold_all_of_the_contract(tmp_path):
    seed = (SHARED / "seeds" / "001_04b17ff5a30798a5.txt").read_text()
    (tmp_path / "contract.proto").write_text(seed.split("\n", 1)[1])

    def facts(file):
        return {
            *((m.name, str(f)) for m in file.message_type for f in m.field),
            *((e.name, v.name, v.number) for e in file.enum_type for v in e.value),
            *((s.name, str(m)) for s in file.service for m in s.method),
        }

    contract = facts(compile_proto(tmp_path / "contract.proto"))
    assert len(contract) > 100
    assert contract - facts(compile_proto(ROOT / "proto" / "corium.proto")) == set()


def test_a_commit_has_the_bytes_that_corium_sends(client):
    db = client.create(
        "bytes", "[{:db/ident :p/n :db/valueType :db.type/string :db/unique :db.unique/identity}]"
    )
    forms = '[[:db/add "a" :p/n "a"] [:db/add "datomic.tx" :db/txInstant #inst 1700000000000]]'
    response = db.transact(forms)
    assert (response.basis_before, response.basis_t) == (0, 1)
    assert response.tx_instant == 1700000000000
    assert decode(response.tempids) == {"a": FIRST, "datomic.tx": TX + 1}
    assert response.tx_data == bytes.fromhex(
        "02 e8878080808002 64 81808080808001 01 71000161"
        "   81808080808001 32 81808080808001 01 4080a0abfef962"
    )


@pytest.mark.parametrize(
    ("kind", "text", "in_datoms", "in_results"),
    [
        ("boolean", "false", False, "false"),
        ("long", "-9223372036854775808", -(2**63), "-9223372036854775808"),
        ("double", "-0.5", -0.5, "-0.5"),
        ("double", "1.5", 1.5, "1.5"),
        ("instant", "#inst -5", Tagged("inst", -5), "#inst -5"),
        ("uuid", f'#uuid "{"ab" * 16}"', uuid.UUID("ab" * 16), f'#uuid "{"ab" * 16}"'),
        ("keyword", ":a/b", ":a/b", ":a/b"),
        ("string", '"snö ☃"', "snö ☃", '"snö ☃"'),
        ("bytes", '#bytes "00ff"', b"\0\xff", '#bytes "00ff"'),
        ("ref", ":db/doc", Tagged("eid", 62), "62"),
        ("bigint", f'#bigint "{10**30}"', str(10**30), f'#bigint "{10**30}"'),
        ("bigdec", '#bigdec "-1.25"', "-1.25", '#bigdec "-1.25"'),
    ],
)
def test_each_type_in_datom_lists_and_results(client, kind, text, in_datoms, in_results):
    db = client.create("types", f"[{{:db/ident :x/v :db/valueType :db.type/{kind}}}]")
    response = db.transact(f"[{{:x/v {text}}}]")
    assert decode_datoms(response.tx_data)[0] == Datom(FIRST, 100, in_datoms, 1, True)
    assert db.datoms("aevt", "[:x/v]") == [Datom(FIRST, 100, in_datoms, 1, True)]
    assert edn.show(db.query("[:find ?v . :where [_ :x/v ?v]]")) == edn.show(edn.read(in_results))


def test_versions(shop):
    for version in (1, 2, 3):
        assert shop.transact("[]", protocol_version=version).basis_t == version
    for version in (0, 4):
        with refused("FAILED_PRECONDITION", f"version {version}"):
            shop.transact("[]", protocol_version=version)
        with refused("FAILED_PRECONDITION", f"version {version}"):
            next(shop.client.transactor.Subscribe(db="shop", protocol_version=version))
    assert shop.client.peer.Transact(db="shop", tx_data=field("[]")).basis_t == 4


def test_expected_basis(shop):
    assert shop.transact(item("a"), expected_basis_t=0).basis_t == 1
    for stale in (0, 2):
        with refused("ABORTED"):
            shop.transact(item("b"), expected_basis_t=stale)
    assert shop.query(SKUS) == ["a"]


@pytest.mark.parametrize(
    ("forms", "named"),
    [
        ('[[:db/cas [:item/sku "a"] :item/stock 7 8]]', ":item/stock"),
        ('[[:db/add [:item/sku "none"] :item/stock 1]]', "none"),
        ("[{:item/colour 1}]", ":item/colour"),
        ('[{:item/stock "many"}]', "many"),
    ],
)
def test_every_refusal_is_an_invalid_argument(shop, forms, named):
    shop.transact(item("a", 1))
    with refused("INVALID_ARGUMENT", named):
        shop.transact(forms)
    assert shop.status().basis_t == 1


def test_an_unknown_database_is_not_found(shop):
    shop.name = "nowhere"
    for call in (
        lambda: shop.transact("[]"),
        lambda: shop.query(SKUS),
        lambda: shop.pull("[*]", "1"),
        lambda: shop.datoms("eavt"),
        lambda: next(shop.subscribe()),
        lambda: shop.client.transactor.Sync(db="nowhere"),
        shop.log,
        shop.status,
        shop.index,
    ):
        with refused("NOT_FOUND", "nowhere"):
            call()


def test_an_unknown_entity_is_not_found(shop):
    with refused("NOT_FOUND", "none"):
        shop.pull("[*]", '[:item/sku "none"]')
    with refused("NOT_FOUND", "none"):
        shop.datoms("eavt", '[[:item/sku "none"]]')


def test_views_by_t_and_by_instant(shop):
    for t, sku in enumerate("abc", 1):
        shop.transact(f'[{{:item/sku "{sku}"}} {{:db/id "datomic.tx" :db/txInstant {t * 1000}}}]')
    assert shop.query(SKUS, as_of=0) == []
    assert shop.query(SKUS, as_of=2**64 - 1) == ["a", "b", "c"]
    assert shop.query(SKUS, since=2**64 - 1) == []
    assert shop.query(SKUS, history=False) == ["a", "b", "c"]
    for instant, t in [(-1, 0), (0, 0), (999, 0), (1000, 1), (2999, 2), (2**62, 3)]:
        assert shop.query(SKUS, as_of_instant=instant) == ["a", "b", "c"][:t]
        assert shop.query(SKUS, since_instant=instant) == ["a", "b", "c"][t:]


def test_empty_results(shop):
    for find, rows in [("?s", "a100"), ("[?s ...]", "a100"), ("[?e ?s]", "00"), ("?s .", "00")]:
        (chunk,) = whole(shop.query_chunks(f"[:find {find} :where [?e :item/sku ?s]]"))
        assert chunk.rows.hex() == rows
    (chunk,) = whole(shop.client.peer.Datoms(db={"db": "shop"}, index="eavt"))
    assert chunk.datoms == b"\0"
    assert shop.log() == []


def test_chunks_are_cut_by_count(shop):
    shop.transact(items(2500))
    assert [len(decode(c.rows)) for c in whole(shop.query_chunks(STOCKS))] == [1024, 1024, 452]
    assert [d.v for d in shop.datoms("avet", "[:item/stock]")] == list(range(2500))


def test_chunks_are_cut_by_size(shop):
    notes = [f"{n:02}" * 150_000 for n in range(20)]
    for n, note in enumerate(notes):
        shop.transact(item(n, note=note))
    assert shop.query("[:find [?n ...] :where [_ :item/note ?n]]") == notes
    assert [d.v for d in shop.datoms("aevt", "[:item/note]")] == notes
    assert [report.t for report in shop.log()] == list(range(1, 21))


def test_fuel(shop):
    shop.transact(items(100))
    with refused("INVALID_ARGUMENT", "fuel"):
        list(shop.query_chunks(STOCKS, fuel=10))
    assert len(decode(whole(shop.query_chunks(STOCKS, fuel=10_000))[0].rows)) == 100


def test_datoms_in_each_index(shop):
    shop.transact('[{:db/id "a" :item/sku "z" :item/part "b"} {:db/id "b" :item/sku "y"}]')
    shop.transact('[[:db/add [:item/sku "z"] :item/note "new"]]')
    a, b = FIRST, FIRST + 1

    def facts(*args, **view):
        return [(d.e, d.a, d.v) for d in shop.datoms(*args, **view) if d.a != TX_INSTANT]

    z, y, note, part = (a, SKU, "z"), (b, SKU, "y"), (a, NOTE, "new"), (a, PART, Tagged("eid", b))
    assert facts("eavt") == [z, note, part, y]
    assert facts("aevt") == [z, y, note, part]
    assert facts("avet") == [y, z]
    assert facts("vaet") == [part]
    assert facts("eavt", f"[{a} :item/sku]") == facts("eavt", f'[{a} {SKU} "z"]') == [z]
    assert facts("aevt", '[:item/sku [:item/sku "y"]]') == facts("avet", '[:item/sku "y"]') == [y]
    assert facts("vaet", f"[{b} :item/part {a}]") == [part]
    assert facts("vaet", f"[{a}]") == facts("avet", "[:item/note]") == []
    assert facts("eavt", '[[:item/sku "z"]]', limit=2) == [z, note]
    assert facts("eavt", as_of=1) == [z, part, y]
    assert facts("eavt", since=1) == [note]
    for index, components in [("EAVT", "[]"), ("eavt", "[1 2 3 4]"), ("eavt", "7")]:
        with refused("INVALID_ARGUMENT"):
            shop.datoms(index, components)


def test_history_datoms(shop):
    shop.transact(item("a", 1))
    shop.transact(item("a", 2))
    assert shop.datoms("aevt", "[:item/stock]", history=True) == [
        Datom(FIRST, STOCK, 1, 1, True),
        Datom(FIRST, STOCK, 1, 2, False),
        Datom(FIRST, STOCK, 2, 2, True),
    ]


def test_tx_range_repeats_what_each_commit_said(shop):
    commits = [shop.transact(item("a", n)) for n in range(5)]
    said = [(c.basis_t, c.tx_instant, decode_datoms(c.tx_data)) for c in commits]
    for start, end, expected in [(0, 0, said), (2, 4, said[1:3]), (4, 4, []), (9, 0, [])]:
        reports = shop.log(start, end)
        assert [(r.t, r.tx_instant, decode_datoms(r.datoms)) for r in reports] == expected


def test_counts(shop):
    def stats(**view):
        s = shop.client.peer.DbStats(db={"db": "shop", **view})
        return s.basis_t, s.datom_count, s.entity_count, s.attribute_count

    assert stats() == (0, 0, 0, 0)
    shop.index_only_on_request()
    shop.transact(item("a", 1))
    shop.transact(item("a", 2))
    with refused("INVALID_ARGUMENT"):
        shop.transact("[{:no/such 1}]")
    assert stats() == (2, 4, 3, 3)
    assert stats(as_of=1) == (2, 3, 2, 3)
    assert stats(history=True) == (2, 6, 3, 3)
    status = shop.status()
    assert (status.datom_count, status.index_lag) == (4, 2)
    assert (status.transaction_count, status.transaction_failure_count) == (3, 1)


def test_sync_waits_for_its_t(shop):
    sync = shop.client.transactor.Sync
    assert sync(db="shop").basis_t == 0
    with refused("DEADLINE_EXCEEDED"):
        sync(db="shop", t=1, timeout=0.2)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(sync, db="shop", t=2)
        shop.transact("[]")
        shop.transact("[]")
        assert waiting.result().basis_t == 2


def test_concurrent_increments_are_serial(shop):
    shop.transact(item("a", 0))

    def increment(_):
        while True:
            n = shop.pull("[:item/stock]", '[:item/sku "a"]')[":item/stock"]
            forms = edn.read(f'[[:db/cas [:item/sku "a"] :item/stock {n} {n + 1}]]')
            write = {"database": "shop", "forms": {"composite": encode(forms)}}
            (response,) = shop.client.varve.Transact([{"writes": [write]}])
            if response.outcomes[0].HasField("commit"):
                return response.outcomes[0].commit.t

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(increment, range(100))) == list(range(2, 102))
    assert shop.query(STOCKS) == [["a", 100]]
