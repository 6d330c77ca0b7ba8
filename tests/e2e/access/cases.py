"""What each RPC and route needs, as docs/security.md gives it, and a request that tries it.

The cases run in order with the least token that should do, so later ones rely on earlier ones.
"""

from dataclasses import dataclass

from harness.client import field
from harness.shop import SKUS, item, write

from access.locked import encoded_row

NAMED = ["shop", "spare", "fed"]
TOKENS = {
    "reader": {"read": ["shop"]},
    "writer": {"write": ["shop"]},
    "owner": {"admin_of": NAMED},
    "shop-owner": {"admin_of": ["shop"], "write": ["*"]},
    "spare-owner": {"admin_of": ["spare"], "write": ["*"]},
    "stranger": {"admin_of": ["other"]},
    "all-reader": {"read": ["*"]},
    "all-writer": {"write": ["*"]},
    "root": {"admin_of": ["*"]},
}


@dataclass(frozen=True)
class Need:
    enough: str | None  # the least token that will do; None if none is needed
    too_weak: tuple[str, ...] = ()  # a lower right everywhere, and a high one elsewhere


PUBLIC = Need(None)
ANY = Need("stranger")
READ = Need("reader", ("stranger",))
READ_BOTH = Need("all-reader", ("reader", "stranger"))
WRITE = Need("writer", ("reader", "all-reader", "stranger"))
WRITE_BOTH = Need("all-writer", ("writer", "all-reader", "stranger"))
ADMIN = Need("owner", ("all-writer", "stranger"))
ADMIN_BOTH = Need("owner", ("shop-owner", "spare-owner", "stranger"))
MONITOR = Need("all-reader", ("owner", "stranger"))
ROOT = Need("root", ("all-writer", "owner", "stranger"))
SERVER = Need("server", ("root", "owner"))


@dataclass(frozen=True)
class Rpc:
    path: str
    need: Need
    request: dict | bytes
    audit: str | None = None
    # What the handler says once it is reached, on a lone server and in a cluster.
    alone: str = "OK"
    clustered: str = "OK"
    endless: bool = False


def _corium():
    shop = {"db": "shop"}
    view = {"db": shop}
    transact = shop | {"protocol_version": 3, "tx_data": field(item("corium"))}
    subscribe = shop | {"protocol_version": 3}
    query = {"query": field(SKUS), "args": field("[]")}
    two = field("[:find ?s :in $ $other :where [$other _ :item/sku ?s]]")
    pull = view | {"pattern": field("[*]"), "eid": field(":item/sku")}
    spare = {"db": "spare"}
    cases = [
        ("Transactor/Transact", WRITE, transact),
        ("Transactor/Sync", READ, shop),
        ("Transactor/Status", READ, shop),
        ("Catalog/CreateDatabase", ADMIN, spare | {"schema": field("[]")}, "db.create"),
        ("Catalog/DeleteDatabase", ADMIN, spare, "db.delete"),
        ("Catalog/ForkDatabase", ADMIN_BOTH, shop | {"target": "spare"}, "db.fork"),
        ("Catalog/DeleteDatabase", ADMIN, spare, "db.delete"),
        ("Catalog/ListDatabases", ANY, {}),
        ("Catalog/GcDeletedDatabases", ROOT, {}, "db.gc"),
        ("Catalog/RequestIndex", ADMIN, shop, "db.index"),
        ("Catalog/SetIndexPolicy", ADMIN, shop | {"backoff": 9}, "db.index-policy"),
        ("PeerServer/Query", READ, query | {"dbs": [shop]}),
        ("PeerServer/Query", READ_BOTH, query | {"dbs": [shop, {"db": "other"}], "query": two}),
        ("PeerServer/Pull", READ, pull),
        ("PeerServer/Transact", WRITE, transact),
        ("PeerServer/Datoms", READ, view | {"index": "eavt", "components": field("[]")}),
        ("PeerServer/TxRange", READ, shop),
        ("PeerServer/DbStats", READ, view),
    ]
    for path, *rest in cases:
        yield Rpc(f"corium.v1.{path}", *rest)
    for service in ("Transactor", "PeerServer"):
        yield Rpc(f"corium.v1.{service}/Subscribe", READ, subscribe, endless=True)


def _databases():
    shop = {"database": "shop"}
    spare = {"database": "spare"}
    view = {"view": shop}
    query = {"sources": [shop], "query": {"edn": SKUS}}
    two = {
        "sources": [shop, {"database": "other"}],
        "query": {"edn": "[:find ?s :in $ $other :where [$other _ :item/sku ?s]]"},
    }
    entity = {"entity": {"edn": '[:item/sku "first"]'}}
    cases = [
        ("Transact", WRITE, {"writes": [write(item("own"))]}),
        ("Transact", WRITE_BOTH, {"writes": [write(item("own")), write(item("own"), "other")]}),
        ("Sync", ANY, {}),
        ("Query", READ, query),
        ("Query", READ_BOTH, two),
        ("Explain", READ, query),
        ("Explain", READ_BOTH, two),
        ("Pull", READ, view | entity | {"pattern": {"edn": "[*]"}}),
        ("Log", READ, shop),
        ("History", READ, shop | entity),
        ("Tables", READ, view),
        ("ReadRows", READ, view | {"table": "item"}),
        ("WriteRows", WRITE, shop | {"rows": {"encoded": encoded_row(item__sku="row")}}),
        ("CreateDatabase", ADMIN, spare, "db.create"),
        ("DeleteDatabase", ADMIN, spare, "db.delete"),
        ("ForkDatabase", ADMIN_BOTH, shop | {"target": "spare"}, "db.fork"),
        ("DeleteDatabase", ADMIN, spare, "db.delete"),
        ("ListDatabases", ANY, {}),
        ("DatabaseStats", READ, view),
        ("IndexNow", ADMIN, shop, "db.index"),
        ("CollectGarbage", ROOT, {}, "db.gc"),
        ("Status", ANY, {}),
        ("Backup", ADMIN, shop, "db.backup"),
        # No manifest follows.
        ("Restore", ADMIN, spare, "db.restore", "INVALID_ARGUMENT", "INVALID_ARGUMENT"),
    ]
    for name, *rest in cases:
        yield Rpc(f"varve.v1.Varve/{name}", *rest)


def _server(leader):
    for version in ("v1", "v1alpha"):
        path = f"grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
        yield Rpc(path, ANY, {"list_services": ""})
    yield Rpc("grpc.health.v1.Health/Check", PUBLIC, {})
    yield Rpc("grpc.health.v1.Health/Watch", PUBLIC, {}, endless=True)
    grants = [{"database": "shop", "right": "RIGHT_READ"}]
    yield Rpc("varve.v1.Tokens/CreateToken", ROOT, {"name": "n", "grants": grants}, "token.create")
    yield Rpc("varve.v1.Tokens/ListTokens", ROOT, {})
    yield Rpc("varve.v1.Tokens/RevokeToken", ROOT, {"name": "doomed"}, "token.revoke")
    forward = {"method": "/varve.v1.Varve/DeleteDatabase", "caller": "root"}
    for name, need, request, audit, clustered in [
        ("Status", ANY, {}, None, "OK"),
        ("Failover", ROOT, {"to": leader}, "cluster.failover", "OK"),
        ("RebuildNode", ROOT, {"address": "none"}, "cluster.rebuild-node", "NOT_FOUND"),
        ("Forward", SERVER, forward, None, "OK"),
        ("Confirm", SERVER, {}, None, "OK"),
        ("Announce", SERVER, {"address": "none", "role": "ROLE_PEER"}, None, "OK"),
    ]:
        path = f"varve.v1.Cluster/{name}"
        yield Rpc(path, need, request, audit, "FAILED_PRECONDITION", clustered)


def _followers(folder, hello):
    shop = {"database": "shop"}
    west = shop | {"remote": "west"}
    copy = shop | {"name": "copy"}
    settings = {"own": "sqlite", "config_json": f'{{"path": "{folder / "new.db"}"}}'}
    added = {"sink": shop | {"name": "new"}, "settings": settings}
    greeting = {"device": "phone", "user": "ann", "secret": bytes(32)}
    retire = shop | {"source": "east", "successor": "nowhere"}
    unknown = ("NOT_FOUND", "NOT_FOUND")
    diverged = ("INVALID_ARGUMENT", "INVALID_ARGUMENT")
    cases = [
        ("Sinks/AddSink", ROOT, added, "sink.add"),
        ("Sinks/ListSinks", READ, shop),
        ("Sinks/WaitForSink", READ, copy),
        ("Sinks/VerifySink", ADMIN, copy, "sink.verify"),
        *(
            ("Sinks/ChangeSink", ADMIN, {"sink": copy, "change": verb.upper()}, f"sink.{verb}")
            for verb in ("pause", "resume", "backfill", "remove")
        ),
        ("DeviceSync/ChangeSync", ADMIN, shop | {"enable": {"name": "item"}}, "sync.enable"),
        ("DeviceSync/ChangeSync", SERVER, shop | {"greeting": greeting}),
        ("DeviceSync/ChangeSync", SERVER, shop | {"subscriptions": {"device": "phone"}}),
        ("DeviceSync/ChangeSync", SERVER, shop | {"upload": {"device": "phone", "lsn": 1}}),
        ("DeviceSync/DescribeSync", READ, shop),
        ("DeviceSync/ListDevices", ADMIN, shop),
        ("DeviceSync/ChangeSync", ADMIN, shop | {"revoke": "phone"}, "sync.revoke"),
        ("DeviceSync/ChangeSync", ADMIN, shop | {"disable": "item"}, "sync.disable"),
        ("Duplications/WaitForDuplication", READ, west, None, *unknown),
        ("Shipping/Retire", ADMIN, retire, "dup.retire", *diverged),
        ("Duplications/AddDuplication", ADMIN, west, "dup.add"),
        ("Duplications/QueryDuplication", READ, shop),
        ("Duplications/ModifyDuplication", ADMIN, west | {"status": "DS_REMOVED"}, "dup.modify"),
        ("Duplications/PromoteDatabase", ADMIN, shop, "dup.promote"),
        ("Shipping/Ship", ADMIN, hello, "dup.feed"),
    ]
    for path, *rest in cases:
        yield Rpc(f"varve.v1.{path}", *rest)


def rpcs(folder, leader, hello):
    """`hello` is the frame with which a source offers the database "fed"."""
    return [*_corium(), *_databases(), *_server(leader), *_followers(folder, hello)]


@dataclass(frozen=True)
class Route:
    method: str
    path: str  # as in the OpenAPI file
    need: Need
    body: dict | list | None = None
    db: str = "shop"
    query: str = ""
    audit: str | None = None
    status: int | None = None  # with enough rights; None for any success

    @property
    def target(self):
        return self.path.format(db=self.db, t=1, table="item", key="web") + self.query


_DB = "/v1/databases/{db}"
_ROWS = _DB + "/tables/{table}/rows"
_TWO = {
    "query": "[:find ?s :in $ $other :where [$other _ :item/sku ?s]]",
    "sources": [{"database": "other"}],
}
_FIRST = {"entity": [":item/sku", "first"]}

ROUTES = [
    Route("GET", "/healthz", PUBLIC),
    Route("GET", "/readyz", PUBLIC),
    Route("GET", "/v1/openapi.json", PUBLIC),
    Route("GET", "/metrics", MONITOR),
    Route("GET", "/v1/overview", ANY),
    Route("GET", "/v1/status", ANY),
    Route("GET", "/v1/databases", ANY),
    Route("PUT", _DB, ADMIN, db="spare", audit="db.create"),
    Route("DELETE", _DB, ADMIN, db="spare", audit="db.delete"),
    Route("GET", _DB, READ),
    Route("GET", _DB + "/schema", READ),
    Route("POST", _DB + "/query", READ, {"query": SKUS}),
    Route("POST", _DB + "/query", READ_BOTH, _TWO),
    Route("POST", _DB + "/explain", READ, {"query": SKUS}),
    Route("POST", _DB + "/explain", READ_BOTH, _TWO),
    Route("POST", _DB + "/pull", READ, _FIRST),
    Route("POST", _DB + "/history", READ, _FIRST),
    Route("POST", _DB + "/transact", WRITE, [{"item/sku": "posted"}]),
    Route("GET", _DB + "/transactions", READ),
    Route("GET", _DB + "/transactions/{t}", READ),
    Route("POST", _ROWS, WRITE, {"upsert": [{"sku": "many"}]}),
    Route("PUT", _ROWS + "/{key}", WRITE, {"stock": 1}),
    Route("PATCH", _ROWS + "/{key}", WRITE, {"stock": 2}),
    Route("GET", _ROWS + "/{key}", READ),
    Route("DELETE", _ROWS + "/{key}", WRITE),
]

# Those that the OpenAPI file leaves out. A device shows its own token on the WebSocket.
OTHER_ROUTES = [
    Route("GET", "/", PUBLIC),
    Route("GET", "/api/status", PUBLIC),
    Route("GET", "/ws", PUBLIC, status=400),
    Route("GET", "/api/migrations", READ, query="?dialect=sqlite&db=shop"),
]
