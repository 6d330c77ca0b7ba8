"""The deployment, with all who work on it."""

import contextlib
import random
from typing import NamedTuple

from tests.interop.satellite.site import Site
from tests.torture import chores, tables
from tests.torture.apps import App
from tests.torture.events import Events
from tests.torture.world import World
from tests.torture.writers import Writer

APPS = {"ann": "0.12", "bob": "0.12", "cy": "0.10"}  # each user's version of the client
HASTY = 0.7  # seconds; such a client leaves writes in doubt at a server that is paused or cut off


class Workload(NamedTuple):
    world: World
    site: Site
    events: Events
    writers: list
    apps: list
    rotas: list

    @property
    def workers(self):
        return [*self.writers, *self.apps, *self.rotas]


@contextlib.contextmanager
def running_workload(folder, seed):
    """Its workers are ready, and wait for a Crew."""
    seeds = random.Random(seed)

    def rng():
        return random.Random(seeds.random())

    with contextlib.ExitStack() as stack:

        def closing(thing):
            return stack.enter_context(contextlib.closing(thing))

        events = closing(Events(folder / "events.log"))
        world = closing(World(folder))
        world.start()
        site = tables.create(world)
        writers = [
            closing(Writer(world, server, site, events, rng(), **patience))
            for server in world.servers
            for patience in ({}, {"patience": HASTY})
        ]
        apps = [closing(App(world, site, events, rng(), *app)) for app in APPS.items()]
        for app in apps:
            app.install()
        rotas = [rota(world, site, events, rng()) for rota in chores.ROTAS]
        yield Workload(world, site, events, writers, apps, rotas)
