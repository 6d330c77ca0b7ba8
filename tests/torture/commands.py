"""The `varve` command, with the patience that faults and a long history call for."""

import subprocess

from harness.cli import Cli

PATIENCE = 150  # seconds


class Setback(Exception):
    """A command that ended with an error of its own, rather than a crash."""


class PatientCli(Cli):
    def __init__(self, cluster, *options):
        super().__init__(cluster.folder, *options)
        self.env = cluster.env

    @classmethod
    def at(cls, cluster, *servers):
        """On these servers, or on all. Its reads show every acknowledged write."""
        addresses = ",".join(server.address for server in servers or cluster.servers)
        return cls(cluster, "--server", addresses, "--sync")

    def run(self, *args, stdin="", status=0):
        with self.start(*args, text=True) as process:
            out, err = process.communicate(stdin, timeout=PATIENCE)
        if process.returncode == 1:
            raise Setback(err.strip())
        assert process.returncode == status, f"{args} ended with {process.returncode}: {err}"
        return subprocess.CompletedProcess(args, status, out, err)
