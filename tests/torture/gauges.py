"""Readings of every Varve process, taken from outside it, so a paused one has them too."""

import contextlib
import os
import time
from pathlib import Path

from tests.torture.flatness import Sample

INTERVAL = 1


class Gauges:
    """Also writes each sample to a CSV file, and counts the journal's purges."""

    def __init__(self, world, events, path):
        self.samples = []
        self._world = world
        self._events = events
        self._purged = {}  # by node: the name of its mark
        self._start = time.monotonic()
        self._file = path.open("w", buffering=1)
        self._file.write("seconds,process,gauge,value\n")

    def close(self):
        self._file.close()

    def step(self):
        for process in self._world.varves:
            # It may end, and a node's files may go, while they are read.
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                self._read(process)
        return INTERVAL

    def _read(self, process):
        if running := process.process:
            proc = Path("/proc", str(running.pid))
            pages = int((proc / "statm").read_text().split()[1])
            if pages:
                self._note(process, "memory", pages * os.sysconf("SC_PAGE_SIZE"))
                self._note(process, "descriptors", len(os.listdir(proc / "fd")))
                self._note(process, "threads", len(os.listdir(proc / "task")))
        if process.args[0] == "journal":
            files = [path for path in process.data.rglob("*") if path.is_file()]
            self._note(process, "journal", sum(path.stat().st_size for path in files))
            mark = max((path.name for path in files if path.name.startswith("purged_")), default="")
            if process in self._world.nodes and mark != self._purged.get(process, ""):
                self._events.count("journal purges")
                self._purged[process] = mark

    def _note(self, process, gauge, value):
        now = time.monotonic()
        self.samples.append(Sample(now, process.name, gauge, value))
        self._file.write(f"{now - self._start:.1f},{process.name},{gauge},{value}\n")
