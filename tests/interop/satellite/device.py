"""Real electric-sql clients, all in one Node process. Tests read their SQLite files directly."""

import contextlib
import itertools
import json
import queue
import sqlite3
import subprocess
import threading
import time
import uuid

from harness.server import PATIENCE

from tests.interop.satellite import tracker
from tests.interop.satellite.site import by_id, token


class ClientError(Exception):
    """What a call of the client rejected with."""


def becomes(look, expected):
    """Waits until `look()` gives what is expected, and else fails with the difference."""
    deadline = time.monotonic() + PATIENCE
    while (found := look()) != expected and time.monotonic() < deadline:
        time.sleep(0.01)
    assert found == expected


def insert(table, key, **cells):
    marks = ", ".join("?" * (len(cells) + 1))
    sql = f"INSERT INTO {table} ({', '.join(['id', *cells])}) VALUES ({marks})"
    return sql, [key, *cells.values()]


def update(table, key, **cells):
    settings = ", ".join(f"{name} = ?" for name in cells)
    return f"UPDATE {table} SET {settings} WHERE id = ?", [*cells.values(), key]


def delete(table, key):
    return f"DELETE FROM {table} WHERE id = ?", [key]


class Driver:
    """The process that runs driver.mjs, from a folder that has the packages."""

    def __init__(self, folder):
        self._log = folder / "driver.log"
        self._numbers = itertools.count()
        self._answers = queue.SimpleQueue()
        with self._log.open("ab") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self._process = subprocess.Popen(["node", folder / "driver.mjs"], text=True, **pipes)
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def close(self):
        self._process.kill()
        self._reader.join()
        self._process.communicate()

    def log(self):
        return self._log.read_text(errors="replace")

    def call(self, command, **options):
        number = next(self._numbers)
        request = {"number": number, "command": command, **options}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        answer = {"number": None}
        while answer["number"] != number:  # others are of calls that were given up
            try:
                answer = self._answers.get(timeout=2 * PATIENCE)
            except queue.Empty:
                raise AssertionError(f"the client never finished {request}") from None
            assert answer is not None, f"the driver died:\n{self.log()[-6000:]}"
        if "error" in answer:
            raise ClientError(answer["error"])
        return answer["result"]

    def _read(self):
        for line in self._process.stdout:
            self._answers.put(json.loads(line))
        self._answers.put(None)


class Device:
    """An app's database and its client. `claims` go into its tokens."""

    def __init__(self, driver, folder, site, user, version, *, migrations=(), **claims):
        self.id = str(uuid.uuid4())
        self.site = site
        self.user = user
        self.version = version
        self.claims = claims
        self.is_open = False
        self._driver = driver
        self._path = folder / f"{self.id}.db"
        self._migrations = migrations
        self._watches_beacon = False

    def call(self, command, **options):
        return self._driver.call(command, device=str(self._path), **options)

    def open(self):
        self.call(
            "open",
            id=self.id,
            path=str(self._path),
            url=f"ws://{self.site.http}",
            version=self.version,
            tables=tracker.description(self.site.tables),
            migrations=self._migrations,
        )
        self.is_open = True

    def close(self):
        self.is_open = False
        self.call("close")

    def restart(self):
        """Ends the app and starts it again, not yet connected."""
        self.close()
        self.open()

    def connect(self, jwt=None):
        """Returns when replication has started. Migrations may still be on their way."""
        self.call("connect", token=jwt or token(self.user, **self.claims))

    def offline(self):
        """The network fails, until `connect`. The client keeps trying meanwhile."""
        self.call("offline")

    def connected(self):
        return self.call("status")["connected"]

    def subscribe(self, table, *, wait=True, **shape):
        """Takes the options of the client's sync(), and gives the key, on 0.12."""
        return self.call("subscribe", table=table, shape=shape, wait=wait)

    def unsubscribe(self, key):
        self.call("unsubscribe", key=key)

    def write(self, *statements, wait=True, skew=0):
        """One transaction. `skew` is how many seconds its clock is ahead."""
        statements = [(one, []) if isinstance(one, str) else one for one in statements]
        self.call("write", statements=statements, wait=wait, skew=skew * 1000)

    def flush(self):
        """Waits until the server has answered every write."""
        becomes(self.pending, 0)

    def settle(self):
        """Waits until it has all that the server has now, so that what is missing never comes."""
        if not self._watches_beacon:
            self.subscribe("beacon")
            self._watches_beacon = True
        self.flush()
        self.expect("beacon", {"b": {"n": self.site.light_beacon()}})

    def select(self, sql):
        with contextlib.closing(sqlite3.connect(self._path, timeout=PATIENCE)) as db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(sql)]

    def tables(self):
        found = self.select("SELECT name FROM sqlite_schema WHERE type = 'table'")
        return {row["name"] for row in found if not row["name"].startswith(("_el", "sqlite_"))}

    def columns(self, table):
        return [row["name"] for row in self.select(f"PRAGMA table_info({table})")]

    def rows(self, table):
        return by_id(self.select(f"SELECT * FROM {table}"))

    def count(self, table):
        return self.select(f"SELECT count(*) AS n FROM {table}")[0]["n"]

    def pending(self):
        return self.count("_electric_oplog")

    def refusals(self):
        return self.select("SELECT * FROM varve_refusals ORDER BY refused_at, id")

    def expect(self, table, rows):
        becomes(lambda: self.rows(table), rows)

    def expect_keys(self, **tables):
        """Each table's keys, separated by spaces."""
        expected = {table: sorted(keys.split()) for table, keys in tables.items()}
        becomes(lambda: {table: sorted(self.rows(table)) for table in tables}, expected)

    def traffic(self):
        """Summaries of the messages since the last call: `received` and `sent`."""
        return self.call("traffic")

    def heard(self):
        """Every byte that the server has sent since the app started."""
        return self.call("heard")


def ops_in(messages, *kinds):
    """The operations of these kinds, in order."""
    return [op for message in messages for op in message.get("ops", []) if op in kinds]
