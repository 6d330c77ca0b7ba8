"""`varve token`, and what tokens do on one server."""

import contextlib
import http.client
import re
import socket
from queue import Queue

import pytest
from access.locked import (
    KEY,
    WRONG,
    Rpcs,
    as_holder,
    bearer,
    encoded_row,
    key_file,
    new_token,
    stamps,
)
from certificates import Authority
from harness.cli import Cli
from harness.client import field, refused
from harness.server import PATIENCE, Server, eventually
from harness.shop import SCHEMA, SKUS, item, write

TRANSACT = "varve.v1.Varve/Transact"
FIRST_TX = (1 << 42) + 1


@pytest.fixture
def anybody(server, tmp_path):
    cli = Cli(tmp_path, "--server", server.address)
    cli.run("db", "create", "shop", "--schema", "-", stdin=SCHEMA)
    return cli


@pytest.fixture
def root(anybody):
    return as_holder(anybody, new_token(anybody, "root", "--admin", "*"))


@pytest.fixture
def rpcs(server, root):
    with Rpcs(server.address, root.env["VARVE_TOKEN"]) as connection:
        yield connection


def test_a_tokens_life(server, anybody):
    assert "--admin '*'" in anybody.error("token", "create", "web", "--write", "shop")
    assert anybody.json("token", "list") == []
    secret = new_token(anybody, "root", "--admin", "*")
    assert re.fullmatch("varve_[0-9a-f]{64}", secret)
    assert "needs a token" in anybody.error("db", "list")
    assert "does not know" in anybody.error("db", "list", "--token", WRONG)

    root = as_holder(anybody, secret)
    root.run("db", "create", "private")
    grants = ["--read", "shop", "--write", "shop", "--read", "later"]
    web = as_holder(anybody, root.json("token", "create", "web", *grants)["secret"])
    assert web.out("db", "list", "--format", "csv").split()[1:] == ["shop"]
    assert (web.json("status")["databases"], root.json("status")["databases"]) == (1, 2)
    # A database that exists is refused in the same words as one that does not.
    refusal = web.error("db", "stats", "private")
    assert "--read private" in refusal
    assert web.error("db", "stats", "missing") == refusal.replace("private", "missing")

    assert "last token" in root.error("token", "revoke", "root")
    assert root.json("token", "revoke", "web")["revoked"]
    assert not root.json("token", "revoke", "web")["revoked"]
    assert "there is or was" in root.error("token", "create", "web", "--read", "shop")

    server.kill()
    server.start(server.address)
    assert "web has been revoked" in web.error("db", "list")
    first, second = root.json("token", "list")
    assert (first["admin"], first["creator"], first["revoked"]) == (["*"], None, None)
    assert (second["read"], second["write"], second["creator"]) == (["later"], ["shop"], "root")
    assert second["revoked"] >= second["created"]


def test_mistakes_are_named_and_make_no_token(root):
    for args, status, words in [
        (["create", "web"], 2, "no rights"),
        (["create", "Server", "--read", "shop"], 1, "server key"),
        (["create", "a b", "--read", "shop"], 1, "not a valid name"),
        (["create", "a" * 65, "--read", "shop"], 1, "1 to 64"),
        (["create", "web", "--read", "sh*"], 1, "not a valid database name"),
        (["revoke", "nobody"], 1, "no token nobody"),
        (["revoke", WRONG], 1, "looks like a token's secret"),
    ]:
        assert words in root.error("token", *args, status=status)
    assert [token["name"] for token in root.json("token", "list")] == ["root"]


def test_the_folder_needs_no_token_and_is_the_way_back_in(tmp_path):
    server = Server(tmp_path)
    local = Cli(tmp_path, "--data", server.data)
    lost = new_token(local, "lost", "--admin", "*")
    local.run("db", "create", "shop", "--schema", "-", stdin=SCHEMA)
    local.run("transact", "shop", "-", stdin=item("a"))
    assert stamps(local) == {}
    local.run("token", "revoke", "lost")
    found = new_token(local, "found", "--admin", "*")
    with server:
        remote = Cli(tmp_path, "--server", server.address)
        assert "revoked" in remote.error("query", "shop", SKUS, "--token", lost)
        assert remote.json("query", "shop", SKUS, "--token", found) == ["a"]
    local.run("check")


def test_a_server_key_locks_the_server_and_makes_its_first_token(start_server, tmp_path):
    former = "x" * 32
    server = start_server("--server-key-file", key_file(tmp_path, KEY, former))
    anybody = Cli(tmp_path, "--server", server.address)
    assert "needs a token" in anybody.error("token", "create", "root", "--admin", "*")
    new_token(as_holder(anybody, KEY), "web", "--read", "shop")
    assert as_holder(anybody, former).json("token", "list")[0]["creator"] == "server"

    serve = ["serve", "--data", "unused", "--listen", "127.0.0.1:0", "--server-key-file"]
    for keys, words in [([KEY, "too-short"], "line 2"), ([""], "no key")]:
        error = Cli(tmp_path).error(*serve, key_file(tmp_path, *keys), status=2)
        assert words in error
        assert "too-short" not in error


def test_each_write_is_stamped_and_history_shows_it(anybody, tmp_path):
    anybody.run("transact", "shop", "-", stdin=item("a", 1))
    root = as_holder(anybody, new_token(anybody, "root", "--admin", "*"))
    web = as_holder(anybody, new_token(root, "web", "--write", "shop"))
    web.run("transact", "shop", "-", "--key", "k", stdin=item("a", 2))
    # A repeat commits nothing, so it leaves the stamp alone.
    assert root.lines("transact", "shop", "-", "--key", "k", stdin=item("a", 2))[0]["t"] == 2
    (tmp_path / "item.csv").write_text("sku,stock\n" + "".join(f"n{n},{n}\n" for n in range(9000)))
    for _ in range(2):
        web.run("import", "shop", "item.csv")
    root.run("sync", "enable", "shop", "item", "--read", "true")
    stamped = stamps(root)
    assert list(dict.fromkeys(name for _, name in sorted(stamped.items()))) == ["web", "root"]
    assert sorted(stamped) == list(range(2, root.json("db", "stats", "shop")["basis_t"] + 1))
    by = {row["t"]: row["by"] for row in web.json("history", "shop", '[:item/sku "a"]')}
    assert by[2] == {"varve/token": "web"}
    assert not by[1]

    root.run("backup", "shop", tmp_path / "backup")
    root.run("restore", tmp_path / "backup", "again")
    assert stamps(root, "again") == stamped


FORGERIES = [
    '[[:db/add "datomic.tx" :varve/token "root"]]',
    '[[:db/add "datomic.tx" 58 "root"]]',
    '[{:db/id "datomic.tx" :varve/token "root"}]',
    '[{:db/id "datomic.tx" 58 "root"}]',
    '[{:item/sku "b" :item/part [{:db/id "datomic.tx" :varve/token "root"}]}]',
    '[{:item/sku "b" :varve/token "root"}]',
    f'[[:db/add {FIRST_TX} :varve/token "root"]]',
    f'[[:db/cas {FIRST_TX} :varve/token "web" "root"]]',
    f'[[:db/retract {FIRST_TX} :varve/token "web"]]',
    f"[[:db/retract {FIRST_TX} :varve/token]]",
    f"[[:db/retractEntity {FIRST_TX}]]",
    # The transaction is a component of this one.
    '[[:db/retractEntity [:item/sku "a"]]]',
    "[[:db/add :varve/token :db/ident :was/token]]",
    "[[:db/add :varve/token :db/noHistory true]]",
    "[[:db/retractEntity :varve/token]]",
    "[[:db/add :item/note :db/ident :varve/token]]",
    "[{:db/ident :varve/id :db/valueType :db.type/string :db/unique :db.unique/identity}]",
    "[{:db/ident :x/y :db/valueType :db.type/tuple :db/tupleAttrs [:item/sku :varve/token]}]",
]


def test_no_write_can_forge_or_remove_a_stamp(root, rpcs, tmp_path):
    web = new_token(root, "web", "--write", "shop")
    own = "[{:db/ident :item/tx :db/valueType :db.type/ref :db/isComponent true}]"
    setup = [write(own), write(f'[{{:item/sku "a" :item/tx {FIRST_TX}}}]')]
    rpcs.call(TRANSACT, web, {"writes": setup})

    rows = [encoded_row(varve__token="root"), encoded_row(item__sku="b", varve__token="root")]
    writes = [*map(write, FORGERIES), *({"database": "shop", "rows": {"encoded": r}} for r in rows)]
    (response,) = rpcs.call(TRANSACT, web, {"writes": writes})
    errors = [outcome.error.cause for outcome in response.outcomes]
    assert all(errors), list(zip(writes, errors, strict=True))
    assert "only the server says who made a transaction" in errors[0]
    for encoded in rows:
        request = {"database": "shop", "rows": {"encoded": encoded}}
        assert rpcs.call("varve.v1.Varve/WriteRows", web, request)[0].error.cause
    with refused("INVALID_ARGUMENT", "only the server"):
        request = {"db": "shop", "tx_data": field(FORGERIES[0])}
        rpcs.call("corium.v1.PeerServer/Transact", web, request)
    (tmp_path / "varve.csv").write_text("id,token\n1,root\n")
    root.error("import", "shop", "varve.csv", "--key", "id")
    schema = '[{:db/ident :a/b :db/valueType :db.type/long :varve/token "root"}]'
    root.error("db", "create", "forged", "--schema", "-", stdin=schema)

    assert stamps(root) == {1: "web", 2: "web"}
    assert root.json("db", "stats", "shop")["basis_t"] == 2


@contextlib.contextmanager
def writing(rpcs, token):
    """Gives a function that sends one write on an open stream, and returns its t."""
    requests = Queue()
    stream = rpcs.stream(TRANSACT, token, iter(requests.get, None))

    def send(*args):
        requests.put({"writes": [write(*args)]})
        return next(stream).outcomes[0].commit.t

    try:
        yield send, stream
    finally:
        requests.put(None)


def test_each_message_of_a_stream_is_checked(root, rpcs):
    root.run("db", "create", "other", "--schema", "-", stdin=SCHEMA)
    with writing(rpcs, new_token(root, "web", "--write", "shop")) as (send, _):
        assert send(item("a")) == 1
        with refused("PERMISSION_DENIED", "--write other"):
            send(item("a"), "other")
    assert root.json("db", "stats", "other")["basis_t"] == 0


def test_revoking_ends_idle_streams_of_that_token_alone(server, root, rpcs):
    web, kept = (new_token(root, name, "--admin", "shop") for name in ("web", "kept"))
    root.run("transact", "shop", "-", stdin=item("a"))
    follow = {"database": "shop", "from_t": 1, "follow": True}
    held = Queue()
    held.put({"database": "shop"})
    streams = [
        rpcs.stream("varve.v1.Varve/Log", web, [follow]),
        rpcs.stream("corium.v1.PeerServer/Subscribe", web, [{"db": "shop"}]),
        rpcs.stream("varve.v1.Varve/Backup", web, iter(held.get, None)),
    ]
    bystander = rpcs.stream("varve.v1.Varve/Log", kept, [follow])
    events = http.client.HTTPConnection(server.http, timeout=PATIENCE)
    with (
        contextlib.closing(events),
        writing(rpcs, web) as (send, writes),
        contextlib.ExitStack() as end,
    ):
        end.callback(held.put, None)
        events.request("GET", "/v1/databases/shop/transactions", headers=dict(bearer(web)))
        feed = events.getresponse()
        assert feed.status == 200
        for stream in [*streams, bystander]:
            next(stream)
        assert send(item("b")) == 2
        root.run("token", "revoke", "web")
        root.run("transact", "shop", "-", stdin=item("after"))
        for stream in [*streams, writes]:
            with refused("UNAUTHENTICATED", "web has been revoked"):
                for response in stream:
                    assert b"after" not in response.SerializeToString()
        assert b'"after"' not in feed.read()
    assert [next(bystander).t for _ in range(2)] == [2, 3]


def test_locking_ends_the_streams_that_needed_no_token(server, anybody):
    anybody.run("transact", "shop", "-", stdin=item("a"))
    with Rpcs(server.address, None) as rpcs:
        log = rpcs.stream("varve.v1.Varve/Log", None, [{"database": "shop", "follow": True}])
        next(log)
        new_token(anybody, "root", "--admin", "*")
        with refused("UNAUTHENTICATED", "needs a token"):
            next(log)


def test_the_log_says_who_did_what_and_how_it_ended(server, root):
    web = as_holder(root, new_token(root, "web", "--write", "shop"))
    web.error("db", "delete", "shop")
    root.error("db", "create", "shop")
    root.run("db", "fork", "shop", "trial")
    root.error("backup", "missing", "vault")
    root.run("backup", "shop", "vault")
    eventually(lambda: server.log().count("db.backup") == 2, "the backup's call to end")
    lines = [line for line in server.log().splitlines() if "admin action" in line]
    logged = [dict(re.findall(r"(\w+)=(\S+)", line)) for line in lines]
    keys = ("action", "token", "database", "subject", "outcome")
    assert [[line.get(key) for key in keys] for line in logged[-6:]] == [
        ["token.create", "root", None, "web", "done"],
        ["db.delete", "web", "shop", None, "denied"],
        ["db.create", "root", "shop", None, "failed"],
        ["db.fork", "root", "shop", "trial", "done"],
        ["db.backup", "root", "missing", None, "failed"],
        ["db.backup", "root", "shop", None, "done"],
    ]


def test_only_a_locked_server_may_leave_loopback(tmp_path):
    cli = Cli(tmp_path, "--data", "data")
    # We hold the port, so that the server cannot really listen, whatever it decides.
    with socket.create_server(("127.0.0.1", 0)) as held:
        serve = ["serve", "--listen", f"0.0.0.0:{held.getsockname()[1]}"]
        assert "anyone who can reach" in cli.error(*serve)
        assert "in use" in cli.error(*serve, "--server-key-file", key_file(tmp_path))
        new_token(cli, "root", "--admin", "*")
        said = cli.error(*serve)
        assert "in use" in said
        assert f"--listen {serve[-1]} has no TLS" in said
        assert "no TLS" not in cli.error(*serve, *Authority(tmp_path).issue().flags)


def test_strangers_failed_handshakes_do_not_fill_the_log(start_server, tmp_path):
    server = start_server(*Authority(tmp_path).issue().flags)
    host, port = server.address.rsplit(":", 1)
    for _ in range(100):
        with socket.create_connection((host, int(port)), PATIENCE) as plain:
            plain.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
            with contextlib.suppress(ConnectionError):
                while plain.recv(4096):
                    pass
    assert 0 < server.log().count("Handshake failed") <= 30
    assert "further remarks are left out" in server.log()
