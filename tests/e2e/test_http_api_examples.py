"""examples/http, each run as its README says, against a server that needs a token."""

import json
import os
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading

import pytest
from harness.cli import Cli
from harness.server import ROOT, Server

EXAMPLES = ROOT / "examples" / "http"


class Relay(socketserver.ThreadingTCPServer):
    """Passes requests on. It breaks the first feed within transaction 2, and the next at once."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target = target
        self.feeds = 0

    def finish_request(self, client, _address):
        host, port = self.target.rsplit(":", 1)
        with socket.create_connection((host, int(port))) as server:
            while True:
                for source in select.select([client, server], [], [])[0]:
                    data = source.recv(1 << 16)
                    is_feed = b"/transactions?after=" in data
                    self.feeds += is_feed
                    if not data or (is_feed and self.feeds == 2):
                        return
                    if self.feeds == 1 and (cut := data.find(b'data: {"t":2')) >= 0:
                        client.sendall(data[: cut + 10])
                        return
                    (server if source is client else client).sendall(data)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with Server(folder) as server:
        cli = Cli(folder, "--server", server.address)
        token = cli.out("token", "create", "root", "--admin", "*").strip()
        env = os.environ | {
            "VARVE_TOKEN": token,
            "no_proxy": "127.0.0.1," + os.environ.get("no_proxy", ""),
        }

        def run_there(*command, cwd=EXAMPLES, feeds=0):
            with Relay(server.http) as relay:
                threading.Thread(target=relay.serve_forever, args=[0.05]).start()
                url = {"VARVE_URL": f"http://127.0.0.1:{relay.server_address[1]}"}
                try:
                    done = subprocess.run(
                        command,
                        cwd=cwd,
                        env=env | url,
                        capture_output=True,
                        text=True,
                        timeout=300,
                        check=False,
                    )
                finally:
                    relay.shutdown()
            assert done.returncode == 0, done.stdout + done.stderr
            assert relay.feeds == feeds
            return done.stdout.splitlines()

        yield run_there
        assert cli.json("db", "list", "--token", token) == []


def test_curl(run):
    lines = run("./lakes.sh")
    _, first, again, patched, query, _ = (json.loads(line) for line in lines if line[:2] == '{"')
    assert (first["t"], again["t"], again["repeated"], patched["t"]) == (1, 1, True, 2)
    assert query["result"] == [["Alder", "14.50"]]
    pulled = ':result {:lake/depth 15.25M :lake/feeds {:lake/name "Birch"}}}'
    assert any(line.endswith(pulled) for line in lines)
    events = [line for line in lines if line.startswith("event: ")]
    assert events == ["event: heartbeat", "event: transaction", "event: end"]


def test_python(run):
    """`./dev lint` checks its types."""
    assert run(sys.executable, "-S", "lakes.py", feeds=3) == [
        "refused: stale_basis",
        "now: [['Alder', '15']]",
        "then: [['Alder', '14.50']]",
        "t 1: 14.50 3",
        "t 2: 15",
    ]


def test_typescript(run, tmp_path):
    """`npm start` checks its types."""
    app = tmp_path / "http"
    shutil.copytree(EXAMPLES, app, ignore=shutil.ignore_patterns("node_modules"))
    run("npm", "ci", "--include=dev", "--prefer-offline", "--no-audit", "--no-fund", cwd=app)
    assert run("npm", "start", "--silent", cwd=app, feeds=3) == [
        "refused: stale_basis",
        "now: Alder 15",
        "then: Alder 14.50",
        "t 1: 14.50 3",
        "t 2: 15",
    ]
