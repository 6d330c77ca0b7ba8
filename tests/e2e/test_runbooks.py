"""The runbooks of docs/operations.md, step by step."""

import concurrent.futures
import contextlib
import itertools
import shutil
import sqlite3
import threading

from harness.cli import DEPTHS, Cli, load_lakes
from harness.cluster_load import PATIENT, STEADY, numbered, skus
from harness.monitoring import Metrics, overview, unready
from harness.server import eventually
from harness.shop import item


def node_report(cli, node):
    return next(n for n in cli.json("cluster", "status")["nodes"] if n["address"] == node.address)


def await_metric(server, name, value, **labels):
    eventually(lambda: Metrics(server)(name, **labels) == value, f"{name} to be {value}")


def test_a_journal_node_has_lost_its_disk(new_cluster):
    cluster = new_cluster(*STEADY, servers=1)
    cli, (server,), (lost, other, _) = cluster.cli(), cluster.servers, cluster.nodes
    cli.run("transact", "shop", "-", stdin=item("before"))
    lost.kill()
    lost.wipe()
    await_metric(server, "varve_journal_node_up", 0, node=lost.address)

    lost.start()
    assert node_report(cli, lost)["state"] == "unformatted"
    cli.run("cluster", "rebuild-node", lost.address)
    await_metric(server, "varve_journal_node_up", 3)

    other.kill()
    cli.run("transact", "shop", "-", stdin=item("after"))
    assert skus(cli) == ["after", "before"]


def test_failover(new_cluster):
    cluster = new_cluster(*PATIENT)
    cli, lost, standby = cluster.cli(), cluster.leader(), cluster.standby()
    cli.run("transact", "shop", "-", "--key", "k", stdin=item("a"))
    lost.kill()
    await_metric(standby, "varve_role", 1, role="leader")

    assert cli.json("cluster", "status")["leader"] == standby.address
    replacement = cluster.add_server()
    assert cli.lines("transact", "shop", "-", "--key", "k", stdin=item("a"))[0]["t"] == 1

    cli.run("cluster", "failover", "--to", replacement.address)
    assert unready(replacement, "/readyz?role=leader") is None


def test_restore(start_server, tmp_path):
    lost = start_server()
    cli = load_lakes(Cli(tmp_path, "--server", lost.address))
    good = cli.json("query", "lakes", DEPTHS)
    cli.run("sink", "add", "lakes", "copy", "sqlite:copy.db")
    cli.run("backup", "--all", "backups")
    cli.run("transact", "lakes", "-", stdin='[[:db/retractEntity [:lake/name "Mere"]]]')
    cli.run("sink", "wait", "lakes", "copy")

    mistake = cli.lines("log", "lakes")[-1]["t"]
    cli.run("db", "fork", "lakes", "mended", "--as-of", mistake - 1)
    assert cli.json("query", "mended", DEPTHS) == good

    lost.kill()
    shutil.rmtree(lost.data)
    cli = Cli(tmp_path, "--server", start_server().address)
    Cli(tmp_path).run("backups", "verify", "backups")
    cli.run("restore", "backups", "lakes")
    assert (cli.basis(), cli.json("query", "lakes", DEPTHS)) == (2, good)
    cli.run("sink", "add", "lakes", "copy", "sqlite:copy.db")
    assert "backfill" in cli.error("sink", "wait", "lakes", "copy")
    cli.run("sink", "backfill", "lakes", "copy")
    cli.run("sink", "wait", "lakes", "copy")
    cli.run("sink", "verify", "lakes", "copy")


def test_a_sink_is_lagging(server, shop, tmp_path):
    cli = Cli(tmp_path, "--server", server.address)
    cli.run("transact", "shop", "-", stdin=numbered(0, 1))
    cli.run("sink", "add", "shop", "copy", "sqlite:copy.db")
    cli.run("sink", "wait", "shop", "copy")

    def catches_up():
        cli.run("sink", "wait", "shop", "copy")
        cli.run("sink", "verify", "shop", "copy")
        await_metric(server, "varve_sink_lag_transactions", 0, database="shop", sink="copy")

    with contextlib.closing(sqlite3.connect(tmp_path / "copy.db")) as destination:
        destination.execute("BEGIN EXCLUSIVE")
        cli.run("transact", "shop", "-", stdin=numbered(1, 8))
        await_metric(server, "varve_sink_lag_transactions", 7)
    catches_up()

    cli.run("sink", "pause", "shop", "copy")
    cli.run("transact", "shop", "-", stdin=numbered(8, 10))
    await_metric(server, "varve_sink_paused", 1)
    paused = {"name": "copy", "state": "paused", "t": 8, "lag": 2, "error": None}
    assert overview(server)["databases"][0]["sinks"] == [paused]
    cli.run("sink", "resume", "shop", "copy")
    catches_up()

    shop.transact("[{:db/id :item/note :db/cardinality :db.cardinality/many}]")
    await_metric(server, "varve_sink_failing", 1)
    assert "backfill" in overview(server)["databases"][0]["sinks"][0]["error"]
    cli.run("sink", "backfill", "shop", "copy")
    catches_up()


def test_upgrade(new_cluster):
    """With one version, and writes that have no key: none may fail, or be left in doubt."""
    cluster = new_cluster(*STEADY)
    cli, leader, standby = cluster.cli(), cluster.leader(), cluster.standby()
    cli.run("backup", "--all", "backups")
    done = threading.Event()

    def write():
        for n in itertools.count(step=20):
            if done.is_set():
                return n
            cli.run("transact", "shop", "-", "--retry-for", "25s", stdin=numbered(n, n + 20))

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        written = pool.submit(write)
        try:
            for node in cluster.nodes:
                node.restart()
                held = node_report(cli, node)["last_index"]
                eventually(lambda n=node, h=held: node_report(cli, n)["last_index"] > h, "the node")
            for server in (standby, leader):
                server.restart()
                eventually(lambda server=server: unready(server) is None, "the server")
        finally:
            done.set()
    assert unready(standby, "/readyz?role=leader") is None
    assert len(skus(cli)) == cli.json("db", "stats", "shop")["basis_t"] == written.result() > 0
