"""examples/http, each run as its README says, against a server that needs a token."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from harness.cli import Cli
from harness.server import ROOT, Server

EXAMPLES = ROOT / "examples" / "http"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with Server(folder) as server:
        cli = Cli(folder, "--server", server.address)
        token = cli.out("token", "create", "root", "--admin", "*").strip()
        env = os.environ | {
            "VARVE_URL": f"http://{server.http}",
            "VARVE_TOKEN": token,
            "no_proxy": "127.0.0.1," + os.environ.get("no_proxy", ""),
        }

        def run_there(*command, cwd=EXAMPLES):
            done = subprocess.run(
                command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300, check=False
            )
            assert done.returncode == 0, done.stdout + done.stderr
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
    assert run(sys.executable, "-S", "lakes.py") == [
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
    assert run("npm", "start", "--silent", cwd=app) == [
        "refused: stale_basis",
        "now: Alder 15",
        "then: Alder 14.50",
        "t 1: 14.50 3",
        "t 2: 15",
    ]
