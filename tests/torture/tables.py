"""The database "work": its tables, and all that follows it.

Rows come from fixed sets of keys, so only the history grows. Each writer has a row in `receipt`,
and each of its transactions sets that to a name which is never used again.
"""

from tests.interop.satellite.site import Site
from tests.interop.satellite.tracker import INT4, KEY, TEXT, Column, ref
from tests.torture.commands import PatientCli

ITEMS = [f"i{number}" for number in range(60)]
PARTS = [f"p{number}" for number in range(120)]
MOST_STOCK = 100

SYNCED = {
    "receipt": {"id": KEY, "latest": TEXT},
    "item": {"id": KEY, "stock": INT4, "note": TEXT},
    "part": {"id": KEY, "item": ref("item", "cascade"), "label": TEXT},
}
# For a client's transaction itself, so that a repeat shows even if it changes no row.
MARK = {"write": Column("text", "string", ":db/index true")}
SINKS = ("copy", "changes")


def create(world):
    site = Site(PatientCli.at(world.cluster), http=None)
    world.cluster.leader()
    site.create({table: {"read": "true", "write": "true"} for table in SYNCED}, SYNCED)
    site.add_columns("mark", **MARK)
    del site.tables["mark"]  # it has no key, so it is no table

    def add_sink(name, database, *options):
        url = world.sink_url(database)
        site.cli.run("sink", "add", "work", name, url, "--timeout", "5s", *options)
        site.cli.run("sink", "wait", "work", name)

    add_sink("copy", world.warehouse.copy)
    add_sink("changes", world.warehouse.changes, "--table", "receipt", "--delta")
    site.cli.run("dup", "add", "work", "west")
    return site
