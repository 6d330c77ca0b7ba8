"""Clients of the servers, which write, and read back what was acknowledged."""

from faults.history import Outcome
from faults.session import NOTHING_DONE, Session
from harness.server import PATIENCE

from tests.interop.satellite.site import deletion
from tests.torture.tables import ITEMS, MOST_STOCK, PARTS

MARKED = "[:find ?tx :in $ ?name :where [?tx :mark/write ?name]]"


class FullDiskSession(Session):
    nothing_done = NOTHING_DONE | {"no_space"}


class Writer:
    """Writes through `server`, and repeats a keyed write at the other too."""

    def __init__(self, world, server, site, events, rng, patience=PATIENCE):
        self.server = server
        self.outcomes = {}  # by the name of each write
        self._name = f"{server.name}-{'patient' if patience == PATIENCE else 'hasty'}"
        self._site = site
        self._events = events
        self._rng = rng
        self._last = None
        servers = [server, world.other(server)]
        self._session = FullDiskSession(servers, "work", patience)
        self._reader = FullDiskSession(servers[::-1], "work", patience)

    def close(self):
        self._session.__exit__()
        self._reader.__exit__()

    def served_since(self, moment):
        """The server that acknowledged its latest write, if that began after `moment`."""
        last = self._last
        return last.server if last and last.start > moment else None

    def step(self):
        name = f"{self._name}/{len(self.outcomes)}"
        repeats = self._session.repeats
        done = self._session.write(name, self._forms(name), keyed=self._rng.random() < 0.8)
        self.outcomes[name] = done.outcome
        self._events.count("keyed writes found committed", self._session.repeats - repeats)
        if done.outcome is Outcome.OK:
            self._last = done
            self._events.count("client writes")
            if self._rng.random() < 0.1:
                self._read_back(name)
        else:
            self._events.log(f"write {name}: {done.outcome.value}, {done.error} at {done.server}")
            unknown = done.outcome is Outcome.UNKNOWN
            self._events.count("writes in doubt" if unknown else "writes that failed")
        return self._rng.uniform(0, 0.2)

    def _read_back(self, name):
        if seen := self._reader.read(MARKED, name):
            assert len(seen.rows) == 1, f"after Sync, {seen.server} has {name} in {seen.rows}"
            self._events.count("reads with Sync")

    def _forms(self, name):
        rng, site = self._rng, self._site
        item, part, chance = rng.choice(ITEMS), rng.choice(PARTS), rng.random()
        if chance < 0.05:
            change = deletion("item", item)
        elif chance < 0.1:
            change = deletion("part", part)
        elif chance < 0.4:
            parent = f'{{:item/id "{item}"}}'
            change = f'{{:part/id "{part}" :part/label "{name}" :part/item {parent}}}'
        else:
            column = rng.choice([c for c in site.tables["item"] if c not in ("id", "stock")])
            text = rng.randbytes(rng.randrange(300)).hex()
            change = site.row("item", item, stock=rng.randrange(MOST_STOCK), **{column: text})
        receipt = site.row("receipt", self._name, latest=name)
        return f'[{{:db/id "datomic.tx" :mark/write "{name}"}} {receipt} {change}]'
