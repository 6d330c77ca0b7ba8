"""Devices: ElectricSQL's own client, each in a Node process of its own."""

import time

from faults.history import Outcome

from tests.interop.satellite import install
from tests.interop.satellite.device import ClientError, Device, Driver, delete, insert, update
from tests.interop.satellite.site import Site
from tests.torture.tables import ITEMS, MOST_STOCK, PARTS, SYNCED

# One user holds only these items, and no parts, so rows move in and out of that device.
CHOOSY_USER = "bob"
LEAST_STOCK = MOST_STOCK // 2


class App:
    """Writes whether it is connected or not. Now and then it goes offline, or is killed."""

    MISHAPS = ("cut off a device", "kill a device")

    def __init__(self, world, site, events, rng, user, version):
        self.user = user
        # On receiving a part, this client touches its item, as if the app had written the part.
        self.uploads_unbidden = version == "0.10"
        self._world = world
        self._site = site
        self._events = events
        self._rng = rng
        self._written = []
        self._acknowledged = 0
        self._folder = world.folder / f"device-{user}"
        self._folder.mkdir()
        install.lay_out_driver(self._folder, install.node_modules())
        self._driver = Driver(self._folder)
        self.device = Device(self, self._folder, site, user, version, db="work")  # forks sync too
        self._connect_at = 0
        self._mishap_at = time.monotonic() + rng.uniform(5, 20)
        self._mishaps = rng.randrange(len(self.MISHAPS))

    def call(self, command, **options):
        """For its Device, which outlasts the drivers."""
        return self._driver.call(command, **options)

    def close(self):
        self._driver.close()

    def install(self):
        self._site.put("receipt", self.user)
        self._open()
        self.device.connect()
        self.device.subscribe("receipt")
        if self.user == CHOOSY_USER:
            self.device.subscribe("item", where=f"this.stock >= {LEAST_STOCK}")
        else:
            self.device.subscribe("item")
            self.device.subscribe("part")
        self.settle()
        self.device.traffic()

    def step(self):
        self._write()
        if time.monotonic() > self._mishap_at:
            self._suffer()
        elif time.monotonic() > self._connect_at:
            self._connect()
        return self._rng.uniform(0.1, 0.6)

    def settle(self):
        """Waits until the server has all its writes, and it has all that the server has."""
        self.device.connect()
        self.device.site = self._site
        try:
            self.device.settle()
        except AssertionError as failure:
            failure.add_note(f"{self.user} is stuck, with {self.device.pending()} changes unsent")
            raise

    def outcomes(self):
        """Once it has settled: each write was either acknowledged or reported as refused."""
        self._check_client()
        refused = " ".join(refusal["writes"] for refusal in self.device.refusals())
        return {
            name: Outcome.FAILED if f'"{name}"' in refused else Outcome.OK for name in self._written
        }

    def holdings(self):
        return {table: self.device.rows(table) for table in SYNCED}

    def share_of(self, tables):
        """What it must hold of the source's tables."""
        share = {table: tables[table] for table in SYNCED}
        if self.user != CHOOSY_USER:
            return share
        items = {k: row for k, row in tables["item"].items() if row.get("stock", 0) >= LEAST_STOCK}
        return share | {"item": items, "part": {}}

    def _open(self):
        """At either server, so it may meet one that is behind the last."""
        server = self._rng.choice(self._world.servers)
        self._events.log(f"{self.user} opens at {server}")
        self.device.site = Site(self._site.cli, self._world.http[server])
        self.device.site.tables = self._site.tables
        self.device.open()

    def _write(self):
        rng, name = self._rng, f"{self.user}/{len(self._written)}"
        item, part, stock = rng.choice(ITEMS), rng.choice(PARTS), rng.randrange(MOST_STOCK)
        sql, values = insert("item", item, stock=stock)
        changes = [
            update("item", item, stock=stock),
            update("item", item, note=name),
            (f"{sql} ON CONFLICT DO NOTHING", values),
            update("part", part, label=name),
            delete("part", part),
        ]
        self.device.write(update("receipt", self.user, latest=name), rng.choice(changes))
        self._written.append(name)

    def _connect(self):
        """As docs/sync.md advises, since the client does not always retry by itself."""
        self._check_client()
        self._count_acknowledged()
        try:
            if not self.device.connected():
                self.device.connect()
        except ClientError as error:
            self._events.log(f"{self.user} could not connect: {error}")
        self._connect_at = time.monotonic() + self._rng.uniform(2, 6)

    def _count_acknowledged(self):
        unsent = self.device.count("_electric_oplog WHERE tablename = 'receipt'")
        before, self._acknowledged = self._acknowledged, len(self._written) - unsent
        self._events.count(f"writes by {self.user}'s device", self._acknowledged - before)

    def _suffer(self):
        self._mishaps += 1
        mishap = self.MISHAPS[self._mishaps % len(self.MISHAPS)]
        self._events.log(f"{mishap}: {self.user}")
        self._check_client()
        if mishap == "kill a device":
            self._driver.close()
            self._driver = Driver(self._folder)
            self._open()
        else:
            self.device.offline()
        self._events.count(mishap)
        self._connect_at = time.monotonic() + self._rng.uniform(0, 6)
        self._mishap_at = self._connect_at + self._rng.uniform(10, 30)

    def _check_client(self):
        crashes = self.call("crashes")
        assert not crashes, f"{self.user}'s client threw what would end an app: {crashes[0]}"
        kinds = {message["kind"] for message in self.device.traffic()["received"]}
        assert "SatSubsDataBegin" not in kinds, f"{self.user} was reset, though nothing was lost"
