"""Reads every copy of the data once all is quiet, and holds them against each other."""

import json

from duplication.sites import EVERY_FACT

from tests.interop.satellite.site import by_id
from tests.torture import checks
from tests.torture.commands import PatientCli
from tests.torture.tables import SINKS

# On the history: a row for each time that a write took effect.
CLIENTS_WRITES = "[:find ?name ?tx :where [?tx :mark/write ?name]]"
RECEIPTS = "[:find ?name ?tx :where [_ :receipt/latest ?name ?tx true]]"
DEVICES_TRANSACTIONS = "[:find ?user ?tx :where [?tx :varve/device] [?tx :varve/user ?user]]"
T_BITS = 42  # of a transaction's entity id


class Copy:
    """The database "work", through `cli`."""

    def __init__(self, cli):
        self.cli = cli

    def tables(self):
        names = [table["name"] for table in self.cli.json("table", "list", "work")]
        return {name: by_id(self.cli.json("export", "work", name)) for name in names}

    def log(self):
        return self.cli.out("log", "work", "--format", "json").splitlines()

    def history(self):
        """Every assertion and retraction, from the indexes."""
        text = self.cli.out("query", "work", EVERY_FACT, "--history", "--format", "csv")
        return sorted(text.splitlines())

    def past(self, query):
        return self.cli.json("query", "work", query, "--history")


def audit(workload):
    """Gives the findings."""
    world, site, events, writers, apps, _ = workload
    for app in apps * 2:  # the second time, each hears of the others' last writes
        app.settle()
    for sink in SINKS:
        site.cli.run("sink", "wait", "work", sink)
    site.cli.run("dup", "wait", "work", "west")

    leader = world.cluster.leader()
    source = Copy(PatientCli.at(world.cluster, leader))
    tables, log, history = source.tables(), source.log(), source.history()
    events.say(f"the source has {len(log)} transactions and {len(history)} datoms")
    findings = _earlier_backup(world, log)

    site.cli.run("backup", "work", world.backups)
    PatientCli(world.cluster).run("backups", "verify", world.backups)
    copies = {
        "the standby": Copy(PatientCli.at(world.cluster, world.other(leader))),
        "the follower": Copy(PatientCli.at(world.west)),
        "the restored backup": _restore(world, "restored"),
    }
    for where, copy in copies.items():
        findings += checks.compare_tables(where, copy.tables(), tables)
        findings += checks.compare_lines(f"the log of {where}", copy.log(), log)
        findings += checks.compare_lines(f"the history of {where}", copy.history(), history)
    findings += checks.compare_tables("the sink", _tables_in(world.warehouse.copy), tables)
    for app in apps:
        where = f"{app.user}'s device"
        findings += checks.compare_tables(where, app.holdings(), app.share_of(tables))
    return findings + _writes(world, source, writers, apps)


def _writes(world, source, writers, apps):
    by_clients = {name: told for writer in writers for name, told in writer.outcomes.items()}
    outcomes = by_clients | {name: told for app in apps for name, told in app.outcomes().items()}
    receipts = source.past(RECEIPTS)
    findings = checks.exactly_once("the source", outcomes, [name for name, _ in receipts])

    # A repeat may leave the receipt as it was, but it is still a transaction of its writer's.
    marked = [tx for _, tx in source.past(CLIENTS_WRITES)]
    with_receipt = {tx for _, tx in receipts}
    unbidden = {app.user for app in apps if app.uploads_unbidden}
    marked += [
        tx
        for user, tx in source.past(DEVICES_TRANSACTIONS)
        if tx in with_receipt or user not in unbidden
    ]
    findings += checks.compare_lines(
        "the list of writers' transactions", sorted(marked), sorted(tx for _, tx in receipts)
    )

    appended = world.warehouse.changes.rows(
        'SELECT "_meta/t" AS t, latest FROM receipt WHERE latest IS NOT NULL ORDER BY 1'
    )
    return findings + checks.compare_lines(
        "the sink of changes",
        [(row["t"], row["latest"]) for row in appended],
        sorted((tx % (1 << T_BITS), name) for name, tx in receipts),
    )


def _tables_in(postgres):
    names = postgres.rows(
        "SELECT tablename FROM pg_tables"
        " WHERE schemaname = 'public' AND tablename NOT LIKE 'varve_sink%'"
    )
    return {
        name: by_id(postgres.rows(f"SELECT * FROM {name}"))
        for name in (row["tablename"] for row in names)
    }


def _restore(world, name):
    """The newest backup, in a folder of its own."""
    cli = PatientCli(world.cluster, "--data", world.folder / name)
    cli.run("restore", world.backups, "work")
    cli.run("check")
    return Copy(cli)


def _earlier_backup(world, log):
    """The last one that was taken among the faults must be a beginning of the log."""
    found = _restore(world, "restored-earlier").log()
    basis = PatientCli(world.cluster).json("backups", "list", world.backups)[-1]["basis_t"]
    expected = [line for line in log if json.loads(line)["t"] <= basis]
    return checks.compare_lines("the log of an earlier backup", found, expected)
