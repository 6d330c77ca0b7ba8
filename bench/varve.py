"""Varve as the workloads use it: a data folder, a server on it, and the C++ drivers."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.harness import HOST, ROOT, BenchError, Timing, free_port, output_of

BINARY = Path(os.environ.get("VARVE_BINARY", ROOT / "build/varve"))
_PATIENCE_SECONDS = 120
_LATEST = 2**62


class Edn(str):
    """Text that is EDN already."""


def to_edn(value: object) -> str:
    """Keys become keywords. Other values must be Edn, or spelt alike in JSON."""
    if isinstance(value, Mapping):
        entries = (f":{key.replace('_', '-')} {to_edn(item)}" for key, item in value.items())
        return "{" + " ".join(entries) + "}"
    if isinstance(value, list | tuple):
        return "[" + " ".join(map(to_edn, value)) + "]"
    return value if isinstance(value, Edn) else json.dumps(value)


def drive(driver: str, job: Mapping[str, object]) -> Any:
    """Runs a program of drivers/."""
    return json.loads(output_of([ROOT / "build/bench" / driver, to_edn(job)]))


@dataclass(frozen=True)
class Folder:
    path: Path

    def command(self, *arguments: str, stdin: str = "") -> str:
        return output_of([BINARY, *arguments, "--data", self.path], input=stdin)

    def time_query(
        self,
        database: str,
        query: str,
        args: Sequence[int | Edn],
        seconds: float,
        as_of: int = _LATEST,
    ) -> Timing:
        job = {"database": database, "query": query, "args": args, "seconds": float(seconds)}
        return Timing(**drive("time_query", {"folder": str(self.path), "as_of": as_of, **job}))


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def command(self, *arguments: str, stdin: str = "") -> str:
        return output_of([BINARY, *arguments, "--server", f"{HOST}:{self.port}"], input=stdin)

    def query(self, database: str, query: str, *args: str) -> Any:
        return json.loads(self.command("query", database, query, *args, "--format", "json"))

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        status = self.process.wait(_PATIENCE_SECONDS)
        if how == signal.SIGTERM and status != 0:
            raise BenchError(f"varve serve ended with status {status}")

    def peak_kib(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0])

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


@contextmanager
def serving(folder: Path, *flags: str) -> Iterator[Server]:
    """A `varve serve` with default settings but for `flags`, once it accepts connections."""
    port = free_port()
    command = [str(BINARY), "serve", "--data", str(folder), "--listen", f"{HOST}:{port}"]
    command += flags
    log = folder.with_suffix(".log")
    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            server = Server(process, port)
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not server.is_listening():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise BenchError(f"varve serve did not start: {log.read_text().strip()}")
                time.sleep(0.002)
            yield server
        finally:
            process.kill()
