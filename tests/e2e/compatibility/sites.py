"""The processes that write a fixture, and those that open a copy of one."""

import contextlib
import http.client
import json
import lzma
import shutil
from pathlib import Path

from harness.cli import Cli
from harness.cluster import Cluster, Process
from harness.ports import Ports
from harness.server import PATIENCE
from satellite.tokens import SECRET

FIXTURES = Path(__file__).parent / "fixtures"
# The sinks' settings name their file only by this variable.
SINK_VARIABLE = "FIXTURE_SINK"


def releases():
    """The fixtures' folders, oldest first."""
    return sorted(FIXTURES.iterdir(), key=lambda path: [int(n) for n in path.name.split(".")])


def call(server, method, path, body=None, token=None, key=None):
    """The JSON answer to a request below /v1/databases/, which must succeed."""
    headers = {"Authorization": token and f"Bearer {token}", "Idempotency-Key": key}
    headers = {name: value for name, value in headers.items() if value}
    with contextlib.closing(http.client.HTTPConnection(server.http, timeout=PATIENCE)) as line:
        text = None if body is None else json.dumps(body)
        line.request(method, f"/v1/databases/{path}", text, headers)
        response = line.getresponse()
        answer = json.load(response)
    assert response.status < 300, answer
    return answer


class Site:
    """The servers east and west, and a cluster, on the folders below `folder`.

    As a context manager it starts nothing, and at the end kills what runs.
    """

    def __init__(self, folder):
        self.folder = folder
        self.sink_file = folder / "sink.db"
        self.backups = folder / "backups"
        self.cluster = Cluster(folder / "cluster")
        self._ending = contextlib.ExitStack()
        ports = self._ending.enter_context(contextlib.closing(Ports()))
        self._addresses = {"east": ports.address(), "west": ports.address()}
        (folder / "sync.key").write_bytes(SECRET)
        self.east = self._server("east", "west")
        self.west = self._server("west", "east")

    @classmethod
    def copy_of(cls, fixture, folder):
        """Also has what the fixture must hold, as `notes` and `databases`."""
        site = cls(shutil.copytree(fixture, folder))
        site.notes = json.loads((folder / "notes.json").read_text())
        site.databases = json.loads(lzma.decompress((folder / "datoms.json.xz").read_bytes()))
        return site

    def __enter__(self):
        self._ending.enter_context(self.cluster)
        return self

    def __exit__(self, *failure):
        for server in (self.east, self.west):
            if failure[0]:
                print(f"--- {server}\n{server.log()[-6000:]}")
            if server.process is not None:
                self._ending.callback(server.kill)
                self._ending.callback(server.check_alive)
        self._ending.__exit__(*failure)

    def cli(self, server, token=None):
        return Cli(self.folder, "--server", server.address, *(["--token", token] if token else []))

    def offline(self, data):
        return Cli(self.folder, "--data", data)

    def _server(self, name, remote):
        args = ["serve", "--cluster-name", name, "--remote", f"{remote}={self._addresses[remote]}"]
        args += ["--sync-key-file", self.folder / "sync.key"]
        env = Cli(self.folder).env | {SINK_VARIABLE: str(self.sink_file)}
        return Process(self.folder / name, self._addresses[name], args, env)
