"""Sinks stay exact while the server, the connector and the destination are killed."""

import os
import random
import shutil
import signal

import pytest
from harness.cli import Cli
from harness.client import Client, Database
from harness.cluster import Cluster
from harness.ports import Ports
from harness.server import Server, eventually
from sinks import bank
from sinks.relay import REQUESTS, RESPONSES
from sinks.shared import Relay, error_in_state, is_alive, status

pytest_plugins = ["sinks.destinations"]

HANDSHAKE = REQUESTS[:4] + RESPONSES[:4]
# Our connectors get Loads only if they ask.
STEPS = sorted(REQUESTS + RESPONSES, key=lambda step: step.startswith("load"))


@pytest.fixture
def relay(tmp_path, destination):
    return Relay(tmp_path / "connectors", destination)


@pytest.fixture
def server(tmp_path, relay):
    """At an address that outlasts its restarts."""
    ports = Ports()
    running = Server(tmp_path / "server", "--connectors", relay.folder)
    running.start(ports.address())
    yield running
    running.__exit__()
    ports.close()


@pytest.fixture
def cli(tmp_path, server):
    commands = Cli(tmp_path, "--server", server.address)
    bank.create(commands)
    return commands


def add_sink(cli, *options):
    cli.run("sink", "add", "bank", "copy", *options, *bank.TABLES)
    cli.run("sink", "wait", "bank", "copy")


def test_survives_kills_at_every_step(cli, server, relay, destination):
    def kill_server(_):
        server.kill()
        (relay.folder / "caught").unlink()
        server.start(server.address)

    def reopen():
        cli.run("sink", "resume", "bank", "copy")

    killers = [kill_server, lambda connector: os.kill(connector, signal.SIGKILL)]
    # SQLite is part of its connector.
    if destination.kind == "postgresql":
        killers.append(lambda _: destination.crash())
    add_sink(cli, *relay.options)
    with bank.busy([server.address], destination):
        for step in STEPS:
            if step == "load":
                (relay.folder / "loads").touch()
                reopen()
            for kill in killers:
                with relay.caught_at(step, reopen if step in HANDSHAKE else None) as connector:
                    kill(connector)
                cli.run("sink", "wait", "bank", "copy")
    bank.assert_equal(cli, destination)


def test_resumes_a_large_snapshot(cli, server, relay, destination, tmp_path):
    count = 3000
    rows = "".join(f"{i},{i}{'x' * 12_000}\n" for i in range(count))
    (tmp_path / "page.csv").write_text("id,text\n" + rows)
    cli.run("import", "bank", "page.csv")
    add = ["sink", "add", "bank", "copy", *relay.options]
    with relay.caught_at("started_commit", lambda: cli.run(*add)):
        (relay.folder / "acknowledged").touch()
    with relay.caught_at("acknowledged"):
        assert status(cli, "bank")["state"] == "backfilling"
        cli.run("transact", "bank", "-", stdin=f'[{{:page/id {count - 1} :page/text "later"}}]')
        server.kill()
    (part,) = destination.rows("SELECT count(*) AS n FROM page")
    assert 0 < part["n"] < count
    # If the snapshot began again, this would be undone.
    destination.run("UPDATE page SET text = 'marked' WHERE id = 0")
    server.start(server.address)
    cli.run("sink", "wait", "bank", "copy")
    assert "in 1 row" in cli.error("sink", "verify", "bank", "copy")


def test_restarts_a_hung_connector_and_never_slows_commits(cli, server, relay, destination):
    add_sink(cli, *relay.options, "--timeout", "3s")
    with bank.busy([server.address], destination):
        with relay.caught_at("start_commit") as connector:
            stuck = status(cli, "bank")
            eventually(lambda: status(cli, "bank")["lag"] > stuck["lag"] + 5, "more commits")
            eventually(lambda: "the connector hung" in server.log(), "the hang to be noticed")
            eventually(lambda: not is_alive(connector), "the connector to be ended")
        cli.run("sink", "wait", "bank", "copy")
    bank.assert_equal(cli, destination)
    assert status(cli, "bank")["error"] is None


def test_fences_a_stale_second_writer(cli, server, destination, tmp_path):
    add_sink(cli, destination.url)
    server.stop()
    shutil.copytree(server.data, tmp_path / "twin" / "data")
    server.start(server.address)
    cli.run("sink", "wait", "bank", "copy")
    with Server(tmp_path / "twin") as twin, Client(twin.address) as client:
        successor = Cli(tmp_path, "--server", twin.address)
        bank.transfer(Database(client, "bank"), random.Random(0))
        successor.run("sink", "wait", "bank", "copy")

        cli.run("transact", "bank", "-", stdin="[{:saving/id 99 :saving/amount 1}]")
        assert "another timeline" in error_in_state(cli, "bank", "stopped")
        assert "fenced" in server.log()
        assert "varve sink backfill bank copy" in cli.error("sink", "wait", "bank", "copy")

        bank.transfer(Database(client, "bank"), random.Random(1))
        bank.assert_equal(successor, destination)


def test_follows_the_leader_of_a_cluster(tmp_path, destination):
    with Cluster(tmp_path, nodes=3) as cluster:
        cluster.start(servers=2)
        cli = cluster.cli()
        bank.create(cli)
        add_sink(cluster.cli(cluster.standby()), destination.url)

        def advances(leader):
            commands = cluster.cli(leader)
            commands.run("sink", "wait", "bank", "copy")
            t = status(commands, "bank")["t"]
            eventually(lambda: status(commands, "bank")["t"] > t + 3, "the sink to advance")

        with bank.busy([server.address for server in cluster.servers], destination):
            first = cluster.leader()
            advances(first)
            first.kill()
            second = cluster.leader()
            advances(second)
            first.start()
            cluster.standby()
            # Its connector lives on, and it wakes up believing that it leads.
            second.pause()
            third = cluster.leader()
            # Nothing can take SQLite's lock from a writer that froze within a transaction.
            if destination.kind == "postgresql":
                advances(third)
            second.resume()
            cluster.standby()
            advances(cluster.leader())
        bank.assert_equal(cli, destination)
