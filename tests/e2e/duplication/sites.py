"""Sites, each a server or a cluster, that reach each other only through links that can be cut."""

import contextlib
import random
import time

import grpc
import pytest
from faults.network import State
from google.protobuf.json_format import MessageToDict
from harness.cli import Cli
from harness.client import Client, Stub, compile_proto, pool
from harness.cluster import Cluster, Process
from harness.ports import Ports
from harness.server import ROOT, eventually
from harness.shop import SCHEMA, item, write

from duplication.links import MeteredNetwork
from duplication.meta import Meta

# Where each site's links listen.
HOSTS = {"east": "127.0.0.2", "west": "127.0.0.3", "north": "127.0.0.4"}
EVERY_FACT = "[:find ?e ?a ?v ?tx ?added :where [?e ?a ?v ?tx ?added]]"
BULK_BYTES = 400_000

pool().Add(compile_proto(ROOT / "proto" / "varve_duplication.proto"))


def patiently(condition, what):
    """As `eventually`, for a condition that costs a connection."""
    return eventually(lambda: condition() or time.sleep(0.01), what)


class Site:
    """Its methods are about the database "shop", unless told another.

    Most are gRPC calls, because starting a command takes longer than most of what is tested.
    """

    def __init__(self, name, folder, servers, cluster=None):
        self.name = name
        self.servers = servers
        self.server = servers[0]
        self.cluster = cluster
        addresses = ",".join(server.address for server in servers)
        self.cli = Cli(folder, "--server", addresses, "--retry-for", "25s")

    def leader(self):
        def leads(server):
            with Client(server.address) as client:
                return client.varve.Status().role == "leader"

        def find():
            return next((each for each in self.servers if each.running and leads(each)), None)

        return patiently(find, "a leader") if self.cluster else self.server

    def call(self, work):
        """Gives `work` a client of the leader, and again if that turns out to lead no longer."""

        def attempt():
            with Client(self.leader().address, ("grpc.max_receive_message_length", -1)) as client:
                client.dup = Stub(client.channel, "varve.v1.Duplications")
                try:
                    return [work(client)]
                except grpc.RpcError as failure:
                    if not self.cluster or failure.code() != grpc.StatusCode.UNAVAILABLE:
                        raise

        return patiently(attempt, "an answer")[0]

    def meta(self):
        return Meta(self.leader().meta)

    def create(self, db="shop"):
        self.call(lambda client: client.create(db, SCHEMA))
        return self

    def _outcomes(self, transactions, db):
        request = {"writes": [write(forms, db) for forms in transactions]}
        (response,) = self.call(lambda client: list(client.varve.Transact([request])))
        return response.outcomes

    def transact(self, *transactions, db="shop"):
        """Returns the last one's t."""
        outcomes = self._outcomes(transactions, db)
        assert not [outcome.error for outcome in outcomes if outcome.HasField("error")]
        return outcomes[-1].commit.t

    def stock(self, prefix, count=5, db="shop"):
        """Adds items and then changes them, so that the history has more than the present."""
        forms = [item(f"{prefix}{n}", stock) for stock in (1, 2) for n in range(count)]
        return self.transact(*forms, db=db)

    def stock_bulk(self, prefix="bulk"):
        """Adds notes that no compression brings below BULK_BYTES."""
        chance = random.Random(prefix)
        notes = [chance.randbytes(BULK_BYTES // 50).hex() for _ in range(50)]
        return self.transact(*(item(f"{prefix}{n}", n, note) for n, note in enumerate(notes)))

    def refusal(self, db="shop"):
        """What it says to a write, which it must refuse."""
        (outcome,) = self._outcomes([item("refused")], db)
        assert outcome.HasField("error")
        return f"{outcome.error.cause}; {outcome.error.remedy}"

    def _manage(self, method, **request):
        response = self.call(lambda client: getattr(client.dup, method)(**request))
        assert not response.verdict.err, response.verdict
        return response

    def add(self, remote, checkpoint=True, db="shop"):
        self._manage(
            "AddDuplication", database=db, remote=remote.name, no_checkpoint=not checkpoint
        )

    def modify(self, remote, **changes):
        self._manage("ModifyDuplication", database="shop", remote=remote.name, **changes)

    def wait(self, remote, db="shop"):
        self.call(lambda client: client.dup.WaitForDuplication(database=db, remote=remote.name))

    def entry(self, remote):
        """As `varve dup list` has it in JSON."""
        entries = self._manage("QueryDuplication", database="shop").entries
        (entry,) = (entry for entry in entries if entry.remote == remote.name)
        names = MessageToDict(entry, always_print_fields_with_no_presence=True)
        return {key: getattr(entry, key) for key in ("dupid", "confirmed", "lag", "error")} | {
            "status": names["status"],
            "fail_mode": names["failMode"],
            "skipped": [[gap.first, gap.last] for gap in entry.skipped],
        }

    def await_entry(self, remote, condition, what):
        return patiently(lambda: condition(row := self.entry(remote)) and row, what)

    def await_error(self, remote, text=""):
        def shown(row):
            return row["error"] and text in row["error"]

        return self.await_entry(remote, shown, f"an error with {text!r}")

    def basis(self, db="shop"):
        return self.call(lambda client: client.varve.DatabaseStats(view={"database": db}).basis)

    def await_basis(self, t):
        def reached():
            return "shop" in self.databases() and self.basis() >= t

        patiently(reached, f"{self.name} to reach t {t}")

    def databases(self):
        return self.call(lambda client: list(client.varve.ListDatabases().databases))

    def log(self, db="shop", first=1):
        entries = self.call(lambda client: list(client.varve.Log(database=db, from_t=first)))
        return [(entry.t, entry.instant, entry.changes.edn) for entry in entries]

    def history(self, db="shop"):
        """Every assertion and retraction, from the indexes."""
        request = {"sources": [{"database": db, "history": True}], "query": {"edn": EVERY_FACT}}
        _, *parts = self.call(lambda client: list(client.varve.Query(**request)))
        facts = sorted(fact for part in parts for fact in part.rows.edn[2:-2].split("] ["))
        assert len(facts) > self.basis(db)
        return facts

    def blobs(self, kind="*"):
        return sorted((self.server.data / "store").rglob(f"*-*.{kind}"))

    def collect_garbage(self):
        self.call(lambda client: client.varve.CollectGarbage(retention_ms=0))

    def crash(self):
        self.server.kill()
        self.server.start()


def require_equal(what, ours, theirs):
    """Names the first difference: pytest would take minutes to show them all."""
    for number, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        if one != other:
            pytest.fail(f"{what} differ at item {number}: {one!s:.300} and {other!s:.300}")
    if len(ours) != len(theirs):
        pytest.fail(f"{what} have {len(ours)} and {len(theirs)} items")


def require_copy(source, follower, db="shop"):
    """Waits for the follower, whose log and indexes must then be the source's, datom for datom."""
    source.wait(follower, db=db)
    log = source.log(db)
    assert len(log) == source.basis(db)
    require_equal("the logs", log, follower.log(db))
    require_equal("the histories", source.history(db), follower.history(db))


class World:
    """At its end every server must stop cleanly, and its folder pass `varve check`."""

    def __init__(self, folder):
        self.folder = folder
        self._ending = contextlib.ExitStack()
        self._ports = self._ending.enter_context(contextlib.closing(Ports()))
        self._network = self._ending.enter_context(MeteredNetwork())
        self._addresses = {}
        self._links = {}
        self.plan()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        return self._ending.__exit__(*failure)

    def plan(self, **sizes):
        """Says which sites will be clusters, and of how many servers. It comes before any site."""
        for name in HOSTS:
            self._addresses[name] = [self._ports.address() for _ in range(sizes.get(name, 1))]
        for origin, host in HOSTS.items():
            for target in HOSTS.keys() - {origin}:
                self._links[origin, target] = self._network.link(host, *self._addresses[target])

    def link(self, origin, target):
        return self._links[origin.name, target.name]

    def sever(self, one, other):
        self.link(one, other).set(State.RESET)
        self.link(other, one).set(State.RESET)

    def heal(self):
        self._network.heal()

    def site(self, name, *flags):
        folder = self.folder / name
        flags = ["--cluster-name", name, *flags]
        for other in HOSTS.keys() - {name}:
            ports = (address.split(":")[1] for address in self._addresses[other])
            flags += ["--remote", f"{other}={','.join(f'{HOSTS[name]}:{port}' for port in ports)}"]
        if len(self._addresses[name]) > 1:
            return self._cluster(name, folder, flags)
        meta = self._ports.address()
        args = ["serve", *flags, "--meta", meta]
        server = Process(folder, self._addresses[name][0], args, Cli(folder).env)
        server.meta = meta
        server.damaged = False
        self._ending.callback(self._finish, server)
        server.start()
        return Site(name, folder, [server])

    def _cluster(self, name, folder, flags):
        cluster = self._ending.enter_context(Cluster(folder, nodes=1, flags=flags))
        cluster.start(servers=0)
        for address in self._addresses[name]:
            meta = self._ports.address()
            server = cluster.add_server("--meta", meta, address=address)
            server.meta = meta
            self._ending.callback(lambda server=server: print(f"--- {name}\n{server.log()}"))
        site = Site(name, folder, cluster.servers, cluster)
        site.leader()
        return site

    def _finish(self, server):
        print(f"--- {server}\n{server.log()[-6000:]}")
        if server.process is not None:
            server.stop()
        if not server.damaged:
            Cli(self.folder).run("check", "--data", server.data)


def hold_in(state, world, source, follower):
    """Adds a duplication that gets as far as `state`, and stays there until the world is healed.

    For DS_APP the source must have its bulk.
    """
    link = world.link(source, follower)
    if state == "DS_PREPARE":
        link.set(State.RESET)
    elif state == "DS_APP":
        link.choke_after(BULK_BYTES // 2)
    source.add(follower)
    if state == "DS_PREPARE":
        source.await_error(follower)
    elif state == "DS_APP":
        eventually(lambda: link.choked, "half of the copy")
    else:
        source.wait(follower)
    if state == "DS_PAUSE":
        source.modify(follower, status="DS_PAUSE")
    source.await_entry(follower, lambda row: row["status"] == state, state)
