"""The PostgreSQL server that the sinks write to."""

import contextlib
import os
import signal
from unittest import mock

from sinks.destinations import Postgres

from bench.harness import HOST
from bench.peers import postgresql

SETTINGS = {"shared_buffers": "32MB", "min_wal_size": "32MB"}
BACKENDS = (
    "SELECT pid FROM pg_stat_activity"
    " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
)


class Warehouse:
    """`copy` has every table's rows, and `changes` a row for each change of a receipt."""

    def __init__(self, cluster):
        self.address = f"{HOST}:{cluster.port}"
        self.copy = Postgres(cluster)
        self.changes = Postgres(cluster)
        self.paused = []  # process ids

    def __repr__(self):
        return f"postgresql at {self.address}"

    def kill(self):
        """It recovers by itself."""
        self.copy.crash()

    def pause(self):
        """Freezes the processes that serve the sinks, with whatever locks they hold."""
        self.paused = [int(pid) for (pid,) in self.copy.run(BACKENDS)]
        self._signal(signal.SIGSTOP)

    def resume(self):
        self._signal(signal.SIGCONT)
        self.paused = []

    def _signal(self, number):
        for pid in self.paused:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


@contextlib.contextmanager
def running_warehouse(folder, env):
    with contextlib.ExitStack() as stack:
        with mock.patch.dict(os.environ, env):
            warehouse = Warehouse(stack.enter_context(postgresql.cluster(folder, SETTINGS)))
        stack.callback(warehouse.resume)
        yield warehouse
