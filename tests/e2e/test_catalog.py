"""Corium's Catalog: create, delete, fork, indexing and garbage collection."""

import pytest
from harness.client import Client, Database, field, refused
from harness.server import PATIENCE, eventually
from harness.shop import SCHEMA, SKUS, STOCKS, item, items


def stored_bytes(server):
    """The size of the folder, without the journal's segments."""
    files = [path for path in server.data.rglob("*") if path.is_file()]
    return sum(p.stat().st_size for p in files if "journal" not in p.relative_to(server.data).parts)


def test_create_list_delete(client):
    catalog = client.catalog
    assert list(catalog.ListDatabases().dbs) == []
    for name in ("b", "A_1-z", "a"):
        client.create(name, SCHEMA)
    assert not catalog.CreateDatabase(db="a").created
    assert list(catalog.ListDatabases().dbs) == ["A_1-z", "a", "b"]
    assert catalog.DeleteDatabase(db="b").deleted
    assert not catalog.DeleteDatabase(db="b").deleted
    assert list(catalog.ListDatabases().dbs) == ["A_1-z", "a"]


@pytest.mark.parametrize("name", ["", "a b", "../up", "é", "x" * 129, "a\0b"])
def test_bad_names(shop, name):
    with refused("INVALID_ARGUMENT"):
        shop.client.create(name)
    with refused("INVALID_ARGUMENT"):
        shop.client.catalog.ForkDatabase(db="shop", target=name)
    assert list(shop.client.catalog.ListDatabases().dbs) == ["shop"]


def test_a_bad_schema_or_a_storage_key_creates_nothing(client):
    with refused("INVALID_ARGUMENT", "db.type/text"):
        client.create("a", "[{:db/ident :a/b :db/valueType :db.type/text}]")
    with refused("FAILED_PRECONDITION", "encrypt"):
        client.catalog.CreateDatabase(db="a", schema=field("[]"), storage_key="env:KEY")
    assert list(client.catalog.ListDatabases().dbs) == []


@pytest.mark.parametrize(
    "method", ["GetStorageInfo", "KeyStatus", "RotateStorageKey", "RewrapKeys", "AlterSchema"]
)
def test_newer_methods_are_unimplemented(client, method):
    with refused("UNIMPLEMENTED", method):
        client.channel.unary_unary(f"/corium.v1.Catalog/{method}")(b"", timeout=PATIENCE)


def test_a_name_used_again_is_a_new_database(server, shop):
    shop.transact(item("old"))
    shop.index()
    shop.client.catalog.DeleteDatabase(db="shop")
    shop.client.create("shop", SCHEMA).transact(item("new"))
    server.restart()
    with Client(server.address) as client:
        assert Database(client, "shop").query(SKUS, history=True) == ["new"]


@pytest.mark.parametrize("indexed", [0, 1, 2, 3])
def test_a_fork_shares_the_past_and_not_the_future(server, shop, indexed):
    shop.index_only_on_request()
    for t in (1, 2, 3):
        shop.transact(item("a", t))
        if t == indexed:
            shop.index()
    forked = shop.client.catalog.ForkDatabase(db="shop", target="copy", as_of_t=2)
    assert (forked.created, forked.basis_t) == (True, 2)
    copy = Database(shop.client, "copy")
    assert copy.log() == shop.log(1, 3)
    assert copy.transact(item("b", 9)).basis_t == 3
    assert shop.query(STOCKS) == [["a", 3]]

    shop.client.catalog.DeleteDatabase(db="shop")
    shop.client.catalog.GcDeletedDatabases(retention_millis=0)
    server.restart()
    with Client(server.address) as client:
        copy = Database(client, "copy")
        assert copy.query(STOCKS) == [["a", 2], ["b", 9]]
        assert copy.query(STOCKS, as_of=1) == [["a", 1]]
        assert [report.t for report in copy.log()] == [1, 2, 3]


def test_forks_that_cannot_be(shop):
    fork = shop.client.catalog.ForkDatabase
    shop.transact(item("a"))
    assert fork(db="shop", target="copy").basis_t == 1
    taken = fork(db="shop", target="copy")
    assert (taken.created, taken.basis_t) == (False, 0)
    for fields in ({"target": "shop"}, {"target": "ahead", "as_of_t": 2}):
        with refused("INVALID_ARGUMENT"):
            fork(db="shop", **fields)
    with refused("NOT_FOUND"):
        fork(db="nowhere", target="other")


def test_a_fork_copies_no_index(server, shop):
    shop.transact(items(20_000))
    shop.index()
    shop.client.catalog.ForkDatabase(db="shop", target="first")
    before = stored_bytes(server)
    for n in range(5):
        shop.client.catalog.ForkDatabase(db="shop", target=f"copy{n}")
    assert stored_bytes(server) < 1.5 * before
    assert Database(shop.client, "copy4").status().datom_count == 40_001


def test_garbage_is_kept_for_its_retention(server, shop):
    collect = shop.client.catalog.GcDeletedDatabases
    kept = shop.client.create("kept", SCHEMA)
    kept.transact(item("a"))
    kept.index()
    shop.transact(items(20_000))
    shop.index()
    shop.client.catalog.DeleteDatabase(db="shop")
    assert collect().swept_blobs == 0
    assert collect(retention_millis=2**64 - 1).swept_blobs == 0
    before = stored_bytes(server)
    swept = collect(retention_millis=0).swept_blobs
    assert swept > 0
    assert stored_bytes(server) < before / 2
    assert kept.status().gc_swept_blobs == swept
    assert kept.query(SKUS) == ["a"]


def test_the_index_policy_changes_in_part_and_outlasts_a_restart(server, shop):
    def policy(client, **change):
        p = client.catalog.SetIndexPolicy(db="shop", **change)
        return p.interval_ms, p.backoff, p.tail_threshold, p.tail_deadline_ms

    assert policy(shop.client) == (5000, 4, 0, 60_000)
    assert policy(shop.client, backoff=0, tail_threshold=7) == (5000, 0, 7, 60_000)
    server.restart()
    with Client(server.address) as client:
        assert policy(client, interval_ms=1) == (1, 0, 7, 60_000)


def test_indexing_follows_the_policy(shop):
    set_policy = shop.client.catalog.SetIndexPolicy
    set_policy(
        db="shop", interval_ms=10, backoff=0, tail_threshold=1000, tail_deadline_ms=2**64 - 1
    )
    control = shop.client.create("control", SCHEMA)
    set_policy(db="control", interval_ms=200)
    shop.transact(item("a"))
    control.transact(item("a"))
    eventually(lambda: control.status().index_basis_t == 1, "the other database to be indexed")
    assert shop.status().index_basis_t == 0

    shop.transact(items(1000))
    eventually(lambda: shop.status().index_basis_t == 2, "a tail past the threshold")
    set_policy(db="shop", tail_deadline_ms=50)
    shop.transact(item("b"))
    eventually(lambda: shop.status().index_basis_t == 3, "a tail past its deadline")
    assert shop.status().indexing_runs >= 3
