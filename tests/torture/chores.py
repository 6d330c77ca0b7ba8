"""An operator's work, through the `varve` command. A fault may fail a try, but not for ever."""

import itertools
import json
import time

from tests.interop.satellite import tracker
from tests.interop.satellite.site import by_id
from tests.torture import checks
from tests.torture.commands import PATIENCE, PatientCli, Setback
from tests.torture.tables import SINKS, SYNCED

MOST_COLUMNS = 20  # SQLite before 3.48 lets a device write only 63


class Chores:
    """Does its ROTA in random order, over and over."""

    ROTA = ()

    def __init__(self, world, site, events, rng):
        self._world = world
        self._site = site
        self._events = events
        self._rng = rng
        self._waiting = []

    def step(self):
        self._waiting = self._waiting or self._rng.sample(self.ROTA, len(self.ROTA))
        chore = self._waiting.pop()
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                getattr(self, chore.replace(" ", "_"))()
            except Setback as setback:
                self._events.log(f"{chore} failed: {setback}")
                if self._world.closed:
                    raise
                assert time.monotonic() < deadline, f"could not {chore}: {setback}"
                time.sleep(0.5)
            else:
                self._events.log(f"did: {chore}")
                self._events.count(chore)
                return self._rng.uniform(0.5, 3)

    def _varve(self, *args, stdin=""):
        """Its output, from JSON."""
        return json.loads(self._site.cli.out(*args, "--format", "json", stdin=stdin) or "null")


class SchemaChanges(Chores):
    ROTA = ("add a column", "add a table", "add or drop an index")

    def __init__(self, *args):
        super().__init__(*args)
        self._changes = 0

    def step(self):
        return 4 * super().step()

    def add_a_column(self):
        """To a synced table while that has room, and then to the newest."""
        tables = self._site.tables
        table = "item" if len(tables["item"]) < MOST_COLUMNS else list(tables)[-1]
        self._extend(table, {f"column{self._changes}": tracker.TEXT})

    def add_a_table(self):
        table = f"table{self._changes}"
        self._extend(table, {"id": tracker.KEY}, f'{{:{table}/id "first"}}')

    def add_or_drop_an_index(self):
        wanted = self._events.counts["add or drop an index"] % 2 == 0
        self._transact(f"[:db/add :item/stock :db/index {json.dumps(wanted)}]")

    def _extend(self, table, columns, *then):
        self._transact(tracker.attributes(table, columns), *then)
        tables = self._site.tables
        self._site.tables = tables | {table: tables.get(table, {}) | columns}

    def _transact(self, *transactions):
        """Every try has the same keys."""
        for number, forms in enumerate(transactions):
            key = f"schema-{self._changes}-{number}"
            self._varve("transact", "work", "-", "--key", key, stdin=f"[{forms}]")
        self._changes += 1


class Upkeep(Chores):
    ROTA = ("index", "fork", "back up", "collect garbage")

    def __init__(self, *args):
        super().__init__(*args)
        self._names = (f"fork{number}" for number in itertools.count())
        self._fork = None  # its name, and the t that it was made at

    def index(self):
        self._varve("db", "index", "work")

    def fork(self):
        """The last one is checked again first, now that garbage has been collected under it."""
        if self._fork:
            self._check_fork(*self._fork)
        self._fork = None
        for old in self._varve("db", "list"):
            if old != "work":
                self._varve("db", "delete", old)
        basis = self._varve("db", "stats", "work")["basis_t"]
        name, t = next(self._names), self._rng.randint(basis // 2, basis)
        self._varve("db", "fork", "work", name, "--as-of", t)
        self._varve("transact", name, "-", "--key", name, stdin=f'[{{:receipt/id "{name}"}}]')
        self._check_fork(name, t)
        self._fork = name, t

    def back_up(self):
        self._varve("backup", "work", self._world.backups)

    def collect_garbage(self):
        self._events.count("files collected", self._varve("db", "gc")["removed"])
        PatientCli.at(self._world.west).run("db", "gc")

    def _check_fork(self, name, t):
        def tables(database, *options):
            return {
                table: by_id(self._varve("export", database, table, *options)) for table in SYNCED
            }

        expected = tables("work", "--as-of", t)
        expected["receipt"][name] = {}
        findings = checks.compare_tables(f"{name}, of t {t},", tables(name), expected)
        assert not findings, findings


class Waits(Chores):
    """So that no follower gets by with standing still until the faults are over."""

    ROTA = ("wait for the sinks", "wait for the follower")

    def wait_for_the_sinks(self):
        for sink in SINKS:
            self._varve("sink", "wait", "work", sink)

    def wait_for_the_follower(self):
        self._varve("dup", "wait", "work", "west")


ROTAS = (SchemaChanges, Upkeep, Waits)
KINDS = [chore for rota in ROTAS for chore in rota.ROTA]
