"""Real journal nodes and servers on loopback, each at an address that outlasts its restarts."""

import contextlib
import os
import shutil
import signal
import subprocess

from harness.cli import Cli
from harness.ports import Ports
from harness.server import BINARY, PATIENCE, announced, eventually


class Process:
    """One `varve` command that listens at `address`. `args` and `env` apply at each start."""

    def __init__(self, folder, address, args, env):
        folder.mkdir(parents=True, exist_ok=True)
        self.name = folder.name
        self.data = folder / "data"
        self.address = address
        self.args = [*args, "--data", self.data, "--listen", address]
        self.env = env
        self.process = None
        self.paused = False
        self._log = folder / "log"
        self._log.touch()
        self._log_start = 0

    def __repr__(self):
        return f"{self.name} at {self.address}"

    @property
    def running(self):
        """Whether it has been started, and neither ended nor paused by the test."""
        return self.process is not None and not self.paused

    @property
    def http(self):
        """Where it serves HTTP, as HOST:PORT. A server's changes with a restart."""
        return announced("http on", self.log())

    def log(self):
        """What all its processes have written to standard error."""
        return self._log.read_text(errors="replace")

    def start(self, wait=True):
        assert self.process is None, f"{self} is running"
        self._log_start = len(self.log())
        command = [BINARY, *map(str, self.args)]
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stderr=log, env=self.env
            )
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self):
        def ready():
            self.check_alive()
            return "listening on" in self.log()[self._log_start :]

        eventually(ready, f"{self} to listen")

    def check_alive(self):
        assert self.process.poll() is None, f"{self} died:\n{self.log()}"

    def stop(self):
        """Sends SIGTERM, and fails unless it was running and exits with status 0."""
        try:
            self.check_alive()
            self.resume()
            self.process.send_signal(signal.SIGTERM)
            assert self.process.wait(PATIENCE) == 0, self.log()
        finally:
            self.kill()

    def kill(self):
        """Sends SIGKILL."""
        self.process.kill()
        self.process.wait()
        self.process = None
        self.paused = False

    def pause(self):
        """Returns once all its threads have stopped."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.paused = True

    def resume(self):
        self.process.send_signal(signal.SIGCONT)
        self.paused = False

    def restart(self):
        self.stop()
        self.start()

    def wipe(self):
        """Loses its disk."""
        assert self.process is None, f"{self} is running"
        shutil.rmtree(self.data)


class Cluster:
    """Journal nodes, a store and servers, under `folder`.

    `store` is a URL, and `journal` a URI to use in place of nodes of its own. `flags` go to every
    server, and `env` is added to every process's. As a context manager it starts nothing, and at
    the end kills what is left, and fails if a process died by itself.
    """

    def __init__(self, folder, *, nodes=3, flags=(), env=None, store=None, journal=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.flags = list(flags)
        self.env = Cli(folder).env | (env or {})
        self.store = str(store or folder / "store")
        self.ports = Ports()
        self.nodes = [self._node(number) for number in range(0 if journal else nodes)]
        self.journal = journal or journal_uri(node.address for node in self.nodes)
        self.servers = []

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with contextlib.ExitStack() as ending:
            ending.callback(self.ports.close)
            for process in self.nodes + self.servers:
                if failure:
                    print(f"--- {process}\n{process.log()[-6000:]}")
                if process.process is not None:
                    ending.callback(process.kill)
                    ending.callback(process.check_alive)

    def start(self, servers=2):
        """Starts the nodes, makes the cluster, adds servers, and waits for a leader."""
        self.start_nodes()
        self.init()
        for _ in range(servers):
            self.add_server()
        if servers:
            self.leader()
        return self

    def start_nodes(self):
        for node in self.nodes:
            node.start(wait=False)
        for node in self.nodes:
            node.wait_until_ready()

    def init(self, *flags, status=0):
        where = ["--journal", self.journal, "--store", self.store]
        return self.bare_cli().run("cluster", "init", *where, *flags, status=status)

    def add_server(self, *flags, env=None, journal=None, store=None, address=None, start=True):
        """The keywords override the cluster's, for this server."""
        where = ["--journal", journal or self.journal, "--store", store or self.store]
        server = Process(
            self.folder / f"server{len(self.servers)}",
            address or self.ports.address(),
            ["serve", *where, *self.flags, *flags],
            self.env | (env or {}),
        )
        self.servers.append(server)
        if start:
            server.start()
        return server

    @property
    def addresses(self):
        """Every server's, as --server takes them."""
        return ",".join(server.address for server in self.servers)

    def bare_cli(self, *options):
        cli = Cli(self.folder, *options)
        cli.env = self.env
        return cli

    def cli(self, *servers):
        """Commands on these servers, or on all."""
        addresses = ",".join(server.address for server in servers or self.servers)
        return self.bare_cli("--server", addresses)

    def status(self, server):
        return self.cli(server).json("status")

    def leader(self):
        """Waits until exactly one running server says that it leads, and returns it."""

        def only_leader():
            leaders = [s for s in self.servers if s.running and self.status(s)["role"] == "leader"]
            return len(leaders) == 1 and leaders[0]

        return eventually(only_leader, "one leader")

    def standby(self):
        """A running server that may lead and does not."""
        self.leader()
        return next(s for s in self.servers if s.running and self.status(s)["role"] == "standby")

    def _node(self, number):
        args = ["journal", "--http", self.ports.address()]
        return Process(self.folder / f"node{number}", self.ports.address(), args, self.env)


def journal_uri(addresses, name="varve"):
    return f"qjournal://{';'.join(addresses)}/{name}"
