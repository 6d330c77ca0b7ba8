"""kill -9 under load: every acknowledged transaction is there, and none is partial."""

import concurrent.futures
import itertools
import random
import time

import grpc
from harness.client import Client, Database
from harness.server import eventually, run_varve
from harness.shop import write

KILLS = 50
LEGS = 3
# A transfer is an entity for each of its legs, and names itself on its transaction.
SCHEMA = """[
  {:db/ident :transfer/id :db/valueType :db.type/long :db/unique :db.unique/value}
  {:db/ident :leg/of :db/valueType :db.type/long}
  {:db/ident :leg/memo :db/valueType :db.type/string}
  {:db/ident :last/slot :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :last/transfer :db/valueType :db.type/long}]"""
SLOTS = 5
DATABASES = ("north", "south")


def transfer(n):
    legs = f'{{:leg/of {n} :leg/memo "{str(n) * (n % 40)}"}}' * LEGS
    last = f"{{:last/slot {n % SLOTS} :last/transfer {n}}}"
    return f'[{{:db/id "datomic.tx" :transfer/id {n}}} {legs} {last}]'


class Ledger:
    """Writers for one database, and what the server has told them."""

    def __init__(self, name):
        self.name = name
        self.ids = itertools.count()
        self.known = {}  # a transfer's t, once it was acknowledged or seen after a restart
        self.acknowledged = 0

    def note(self, n, t):
        self.known[n] = t
        self.acknowledged += 1

    def write_singly(self, client):
        db = Database(client, self.name)
        for n in self.ids:
            self.note(n, db.transact(transfer(n)).basis_t)

    def write_streamed(self, client):
        sent = []

        def requests():
            while True:
                batch = [next(self.ids) for _ in range(4)]
                sent.append(batch)
                yield {"writes": [write(transfer(n), self.name, key=str(n)) for n in batch]}
                time.sleep(0.002)

        for i, response in enumerate(client.varve.Transact(requests())):
            for n, outcome in zip(sent[i], response.outcomes, strict=True):
                assert outcome.HasField("commit"), outcome.error
                self.note(n, outcome.commit.t)

    def verify(self, client):
        db = Database(client, self.name)
        present = dict(
            db.query("[:find ?n ?t :where [?tx :transfer/id ?n] [(- ?tx 4398046511104) ?t]]")
        )
        assert self.known.items() - present.items() == set()
        assert sorted(present.values()) == list(range(1, db.status().basis_t + 1))
        legs = dict(db.query("[:find ?n (count ?e) :where [?e :leg/of ?n] [?e :leg/memo]]"))
        assert legs == dict.fromkeys(present, LEGS)
        latest = {n % SLOTS: n for n in sorted(present, key=present.get)}
        slots = db.query("[:find ?s ?n :where [?e :last/slot ?s] [?e :last/transfer ?n]]")
        assert slots == sorted(map(list, latest.items()))
        self.known = present


def kill_under_load(server, client, ledgers, delay):
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        before = [ledger.acknowledged for ledger in ledgers]
        writers = [
            pool.submit(writer, client)
            for ledger in ledgers
            for writer in (ledger.write_singly, ledger.write_singly, ledger.write_streamed)
        ]
        try:
            eventually(
                lambda: all(x.acknowledged > n for x, n in zip(ledgers, before, strict=True)),
                "the writers to begin",
            )
            time.sleep(delay)
            assert not any(writer.done() for writer in writers)
        finally:
            server.kill()
    for writer in writers:
        assert isinstance(writer.exception(), grpc.RpcError), writer.exception()


def test_kill_under_load(start_server):
    # Small sizes, so that kills also land in indexing, merges and checkpoints.
    server = start_server("--memtable", "64KiB", "--checkpoint", "64KiB", "--gc-retention", "0s")
    ledgers = [Ledger(name) for name in DATABASES]
    with Client(server.address) as client:
        for name in DATABASES:
            client.create(name, SCHEMA)
    rng = random.Random(1)
    for kill in range(KILLS):
        with Client(server.address) as client:
            kill_under_load(server, client, ledgers, rng.uniform(0, 0.15))
        server.start()
        with Client(server.address) as client:
            for ledger in ledgers:
                ledger.verify(client)
            if kill % 5 == 4:
                client.catalog.GcDeletedDatabases()
                assert Database(client, DATABASES[0]).status().index_basis_t > 0
    server.stop()
    checked = run_varve("check", "--data", server.data)
    assert checked.returncode == 0, checked.stdout + checked.stderr
