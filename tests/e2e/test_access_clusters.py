"""Tokens in a cluster, and between clusters."""

import contextlib

import pytest
from access.locked import KEY, WRONG, Rpcs, as_holder, fetch, key_file, new_token, stamps
from harness.cli import Cli
from harness.client import refused
from harness.cluster import Cluster
from harness.cluster_load import PATIENT, STEADY, code_name
from harness.monitoring import unready
from harness.ports import Ports
from harness.server import Server, eventually
from harness.shop import SCHEMA, SKUS, item, write
from satellite.fixtures import create_notes, note_ids
from satellite.tokens import SECRET, token

pytest_plugins = ["satellite.fixtures"]


@pytest.fixture
def keyed(tmp_path):
    """A function that starts a cluster whose commands show the server key."""
    with contextlib.ExitStack() as ending:

        def start(*flags, servers=2):
            flags = ["--server-key-file", key_file(tmp_path), *flags]
            cluster = Cluster(tmp_path / "cluster", nodes=1, flags=flags, env={"VARVE_TOKEN": KEY})
            ending.enter_context(cluster).start(servers)
            cluster.cli().run("db", "create", "shop", "--schema", "-", stdin=SCHEMA)
            return cluster

        yield start


def test_tokens_hold_on_a_standby_and_through_a_failover(keyed):
    cluster = keyed(*PATIENT)
    leader, standby = cluster.leader(), cluster.standby()
    # Made on one server, each holds on the other as soon as the command returns.
    web, gone = (new_token(cluster.cli(leader), n, "--write", "shop") for n in ("web", "gone"))
    for secret in (web, gone):
        as_holder(cluster.cli(standby), secret).run("transact", "shop", "-", stdin=item("a"))
    assert "does not know" in as_holder(cluster.cli(), WRONG).error("db", "list")

    with Rpcs(standby.address) as rpcs:
        log = rpcs.stream("varve.v1.Varve/Log", gone, [{"database": "shop", "follow": True}])
        next(log)
        cluster.cli(leader).run("token", "revoke", "gone")
        assert "revoked" in as_holder(cluster.cli(standby), gone).error("query", "shop", SKUS)
        with refused("UNAUTHENTICATED", "revoked"):
            list(log)

    leader.kill()
    patiently = ["transact", "shop", "-", "--retry-for", "25s"]
    as_holder(cluster.cli(), web).run(*patiently, stdin=item("b"))
    assert "revoked" in as_holder(cluster.cli(), gone).error(*patiently, stdin=item("c"))
    leader.start()
    as_holder(cluster.cli(leader), web).run(*patiently, stdin=item("d"))
    assert stamps(cluster.cli()) == {1: "web", 2: "gone", 3: "web", 4: "web"}


def test_the_leader_checks_the_caller_that_another_server_names(keyed):
    cluster = keyed(*STEADY, servers=1)
    leader = cluster.leader()
    with Rpcs(leader.address) as rpcs:
        for name in ("web", "gone"):
            rpcs.create_token(name, write=["shop"])
        rpcs.create_token("reader", read=["shop"])
        rpcs.revoke("gone")
        request = rpcs.encode("varve.v1.Varve/Transact", {"writes": [write(item("a"))]})
        first = {"journal": "varve", "epoch": cluster.status(leader)["epoch"], "request": request}

        def forward(caller):
            named = first | {"method": "/varve.v1.Varve/Transact", "caller": caller}
            (last,) = rpcs.call("varve.v1.Cluster/Forward", KEY, named)
            return code_name(last.end.error) if last.end.HasField("error") else "OK"

        assert {forward(name) for name in ("", "nobody", "gone")} == {"UNAUTHENTICATED"}
        assert (forward("reader"), forward("web")) == ("FORBIDDEN", "OK")
    assert stamps(cluster.cli()) == {1: "web"}


def test_servers_that_could_not_talk_are_told_why(keyed, tmp_path):
    cluster = keyed("--lease", "30s", "--journal-timeout", "1s", servers=1)
    web = new_token(cluster.cli(), "web", "--write", "shop")
    where = ["--journal", cluster.journal, "--store", cluster.store, "--listen", "127.0.0.1:0"]
    assert "--server-key-file" in cluster.bare_cli().error("serve", *where)

    cluster.flags = ["--lease", "30s", "--journal-timeout", "1s", "--peer"]
    odd = cluster.add_server("--server-key-file", key_file(tmp_path, "x" * 32))
    once = ["transact", "shop", "-", "--retry-for", "0"]
    cli = as_holder(cluster.cli(odd), web)
    eventually(lambda: "--server-key-file" in cli.error(*once, stdin=item("a")), "the remedy")
    assert cluster.cli(cluster.servers[0]).json("query", "shop", SKUS) == []

    # It says so unasked, and once.
    operator = as_holder(cli, "x" * 32)
    eventually(lambda: "--server-key-file" in str(operator.json("status")), "its trouble")
    assert b"\nvarve_trouble 1\n" in fetch(odd.http, "GET", "/metrics", "x" * 32)[1]
    assert unready(odd) == "trouble"
    assert odd.log().count("warning: writes cannot be passed on") == 1


def test_a_cluster_without_a_key_takes_no_token(tmp_path):
    with Cluster(tmp_path, nodes=1) as cluster:
        cli = cluster.start(servers=1).cli()
        assert "--server-key-file" in cli.error("token", "create", "root", "--admin", "*")
        assert cli.json("token", "list") == []


def test_a_standby_passes_on_its_devices_writes(keyed, tmp_path, new_device):
    (tmp_path / "sync.key").write_bytes(SECRET)
    cluster = keyed(*STEADY, "--sync-key-file", tmp_path / "sync.key")
    standby = cluster.standby()
    create_notes(cluster.cli(standby))
    device = new_device(token()).connect(standby.http).subscribe("note")
    device.insert("note", id="n", owner="ann", body="")
    assert note_ids(cluster.cli(), "--sync") == ["n"]
    assert stamps(cluster.cli(), "notes") == {1: "server"}


def test_duplication_needs_an_admin_of_the_database_on_each_side(tmp_path):
    with contextlib.ExitStack() as ending:
        ports = ending.enter_context(contextlib.closing(Ports()))
        addresses = {name: ports.address() for name in ("east", "west")}
        servers = {name: Server(tmp_path / name) for name in addresses}
        clis, links = {}, {}
        for name, server in servers.items():
            local = Cli(tmp_path, "--data", server.data)
            root = new_token(local, "root", "--admin", "*")
            clis[name] = Cli(tmp_path, "--server", addresses[name], "--token", root)
            links[name] = new_token(local, "link", "--admin", "shop", "--write", "private")
        east, west = clis.values()

        def start(name, other, secret):
            server = servers[name]
            if server.process is not None:
                server.stop()
            server.flags = ["--cluster-name", name, "--remote", f"{other}={addresses[other]}"]
            if secret:
                (tmp_path / name / "token").write_text(secret + "\n")
                server.flags += ["--remote-token", f"{other}=file:{tmp_path / name / 'token'}"]
            server.start(addresses[name])

        def await_error(database, words):
            eventually(
                lambda: words in (east.json("dup", "list", database)[0]["error"] or ""), words
            )

        for server in servers.values():
            ending.push(server)
        start("west", "east", None)
        start("east", "west", None)
        for database in ("shop", "private"):
            east.run("db", "create", database, "--schema", "-", stdin=SCHEMA)
            east.run("dup", "add", database, "west")
        east.run("transact", "shop", "-", stdin=item("a"))
        await_error("shop", "needs a token")

        start("east", "west", links["west"])
        east.run("dup", "wait", "shop", "west")
        await_error("private", "--admin private")
        assert west.out("db", "list", "--format", "csv").split()[1:] == ["shop"]
        assert stamps(west) == {1: "root"}

        assert "needs a token" in west.error("dup", "promote", "shop")
        start("west", "east", links["east"])
        west.run("dup", "add", "shop", "east")
        west.run("dup", "promote", "shop")
        west.run("transact", "shop", "-", stdin=item("b"))
        west.run("dup", "wait", "shop", "east")

        east.run("token", "revoke", "link")
        west.run("transact", "shop", "-", stdin=item("c"))
        eventually(lambda: "revoked" in str(west.json("dup", "list", "shop")), "the refusal")
        assert sorted(east.json("query", "shop", SKUS)) == ["a", "b"]
