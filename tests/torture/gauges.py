"""Readings of every Varve process, taken from outside it, so a paused one has them too."""

import contextlib
import http.client
import json
import os
import time
from pathlib import Path

from tests.torture.flatness import Sample

INTERVAL = 1
ROLE_PATIENCE = 0.3  # seconds


class Gauges:
    """Also writes each sample to a CSV file, and counts the journal's purges."""

    def __init__(self, world, events, path):
        self.samples = []
        self._world = world
        self._events = events
        self._purged = {}  # by node: the name of its mark
        self._start = time.monotonic()
        self._file = path.open("w", buffering=1)
        self._file.write("seconds,process,role,gauge,value\n")

    def close(self):
        self._file.close()

    def step(self):
        for process in self._world.varves:
            # It may end, and a node's files may go, while they are read.
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                self._read(process)
        return INTERVAL

    def _role(self, process):
        if process not in self._world.http:
            return ""
        line = http.client.HTTPConnection(self._world.http[process], timeout=ROLE_PATIENCE)
        with contextlib.closing(line), contextlib.suppress(OSError, http.client.HTTPException):
            line.request("GET", "/readyz")
            return json.load(line.getresponse())["role"]
        return None

    def _read(self, process):
        role = self._role(process)
        if running := process.process:
            proc = Path("/proc", str(running.pid))
            pages = int((proc / "statm").read_text().split()[1])
            if pages:
                self._note(process, role, "memory", pages * os.sysconf("SC_PAGE_SIZE"))
                self._note(process, role, "descriptors", len(os.listdir(proc / "fd")))
                self._note(process, role, "threads", len(os.listdir(proc / "task")))
        if process.args[0] == "journal":
            files = [path for path in process.data.rglob("*") if path.is_file()]
            self._note(process, role, "journal", sum(path.stat().st_size for path in files))
            mark = max((path.name for path in files if path.name.startswith("purged_")), default="")
            if process in self._world.nodes and mark != self._purged.get(process, ""):
                self._events.count("journal purges")
                self._purged[process] = mark

    def _note(self, process, role, gauge, value):
        now = time.monotonic()
        self.samples.append(Sample(now, process.name, gauge, value, role))
        self._file.write(f"{now - self._start:.1f},{process.name},{role or ''},{gauge},{value}\n")
