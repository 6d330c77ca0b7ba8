"""A PostgreSQL cluster of our own, in a scratch folder and on a free port."""

import os
import pwd
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.harness import HOST, BenchError, Timing, free_port, output_of

# Durability is as by default. It gets as much cache as Varve, and no checkpoint during a run.
_SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "fsync": "on",
    "synchronous_commit": "on",
    "shared_buffers": "1GB",
    "min_wal_size": "1GB",
    "max_wal_size": "4GB",
    "checkpoint_timeout": "1h",
}
_USER = "bench"


def _program(name: str) -> Path:
    found = list(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not found:
        raise BenchError(f"{name} is missing; install Debian's postgresql package")
    return max(found, key=lambda path: float(path.parts[-3]))


@dataclass(frozen=True)
class Cluster:
    port: int

    @property
    def url(self) -> str:
        return f"postgresql://{_USER}@{HOST}:{self.port}/postgres"

    def _client(self, name: str, *arguments: str, stdin: str) -> str:
        address = ["-h", HOST, "-p", str(self.port), "-U", _USER, "postgres"]
        return output_of([_program(name), *arguments, *address], input=stdin)

    def sql(self, statements: str) -> list[list[str]]:
        text = self._client("psql", "-XqAt", "-F", "\t", "-v", "ON_ERROR_STOP=1", stdin=statements)
        return [line.split("\t") for line in text.splitlines()]

    def time_query(self, query: str, runs: int) -> Timing:
        """Prepared, as psql times it, after the run that gives its rows has warmed the cache."""
        prepare = f"PREPARE timed AS {query}; EXECUTE timed;\n\\o /dev/null\n\\timing on\n"
        lines = self.sql(prepare + "EXECUTE timed;\n" * runs)
        return Timing([float(line[0].split()[1]) / 1000 for line in lines[-runs:]], lines[:-runs])

    def pgbench(self, script: str, clients: int, count: int) -> float:
        """Transactions a second, over `count` in all. Each client's `n` starts at zero."""
        report = self._client(
            "pgbench",
            *("--no-vacuum", "--protocol=prepared", "--file=-", "--define=n=0"),
            f"--define=clients={clients}",
            f"--client={clients}",
            f"--jobs={min(clients, os.cpu_count() or 1)}",
            f"--transactions={count // clients}",
            stdin=script,
        )
        rate = re.search(r"^tps = ([\d.]+)", report, re.MULTILINE)
        if rate is None:
            raise BenchError(f"pgbench reported no rate: {report}")
        return float(rate[1])


def _hand_over(folder: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root. Returns the options that run a program as its owner."""
    if os.geteuid() != 0:
        return {"cwd": folder}
    nobody = pwd.getpwnam("nobody")
    folder.parent.chmod(0o711)
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"cwd": folder, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextmanager
def cluster(folder: Path, settings: Mapping[str, str] | None = None) -> Iterator[Cluster]:
    folder.mkdir()
    owner = _hand_over(folder)
    port = free_port()
    options = ["--auth=trust", "--no-sync", "--locale=C", "--encoding=UTF8", f"--username={_USER}"]
    output_of([_program("initdb"), *options, folder], **owner)
    with (folder / "postgresql.conf").open("a") as configuration:
        for name, value in {**_SETTINGS, **(settings or {}), "port": str(port)}.items():
            configuration.write(f"{name} = '{value}'\n")
    control: list[str | Path] = [_program("pg_ctl"), "--wait", "--pgdata", folder]
    output_of([*control, "--log", folder / "server.log", "start"], **owner)
    try:
        yield Cluster(port)
    finally:
        output_of([*control, "--mode=immediate", "stop"], **owner)
