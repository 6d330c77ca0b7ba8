"""Corium's Rust peer keeps its own copy of a database through Subscribe, and queries that."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import edn
from harness.client import Client, Database
from harness.server import ROOT, eventually
from harness.shop import SKUS, STOCKS, item, write

pytestmark = pytest.mark.timeout(120, func_only=True)


@pytest.fixture(scope="session")
def program():
    """Builds rust_peer/. Its Cargo.pins is a Cargo.lock that leaves the registry unnamed."""
    source, folder = Path(__file__).parent / "rust_peer", ROOT / "build" / "rust-peer"
    shutil.copytree(source, folder, dirs_exist_ok=True)

    def cargo(*args):
        environment = os.environ | {"CARGO_TARGET_DIR": str(folder / "target")}
        subprocess.run(["cargo", *args, "--quiet"], cwd=folder, env=environment, check=True)

    lock = folder / "Cargo.lock"
    if not lock.exists():
        cargo("generate-lockfile")
    registry = re.search(r'^source = "(.+)"', lock.read_text(), re.MULTILINE)[1]
    lock.write_text((source / "Cargo.pins").read_text().replace("REGISTRY", registry))
    cargo("build", "--locked")
    return folder / "target" / "debug" / "rust-peer"


class Peer:
    def __init__(self, process):
        self._process = process

    def answer(self, line):
        print(line, file=self._process.stdin, flush=True)
        return self._process.stdout.readline().strip()

    def ask(self, line):
        verdict, _, rest = self.answer(line).partition(" ")
        assert verdict == "ok", rest
        return edn.read(rest)

    def query(self, query):
        return sorted(self.ask(f"query {query}"))


@pytest.fixture
def connect(program, server):
    with contextlib.ExitStack() as stack:

        def start():
            command = [program, f"http://{server.address}", "shop"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            stack.callback(process.kill)
            return Peer(process)

        yield start


def test_backfill_from_the_store_and_from_memory(shop, connect):
    for first in (0, 1500):
        writes = [write(item(n % 700, n)) for n in range(first, first + 1500)]
        list(shop.client.varve.Transact([{"writes": writes}]))
        if first == 0:
            shop.index()
    shop.transact('[[:db/retractEntity [:item/sku "7"]]]')
    peer = connect()
    assert peer.ask("basis") == 3001
    assert len(peer.query(STOCKS)) == 699
    assert peer.query(STOCKS) == shop.query(STOCKS)


def test_live_reports_and_index_basis(shop, connect):
    peer = connect()
    for t in (1, 2, 3):
        shop.transact(item("a", t))
        assert peer.ask(f"await {t}") == t
        assert peer.query(STOCKS) == [["a", t]]
    shop.index()
    eventually(lambda: peer.ask("index-basis") == 3, "the peer to hear of the index")


def test_the_peer_writes(shop, connect):
    peer = connect()
    assert peer.ask(f"transact {item('a', 1)}") == 1
    assert peer.ask(f"transact-at 1 {item('b', 2)}") == 2
    assert peer.answer(f"transact-at 1 {item('c', 3)}").startswith("error")
    assert ":item/colour" in peer.answer("transact [{:item/colour 1}]")
    assert peer.query(STOCKS) == shop.query(STOCKS) == [["a", 1], ["b", 2]]
    assert (peer.ask("sync"), peer.ask("datom-count")) == (2, 6)


def test_new_attributes_reach_a_running_peer_and_a_new_one(shop, connect):
    running = connect()
    shop.transact("""[{:db/ident :item/colour :db/valueType :db.type/keyword}
                      {:db/ident :item/price :db/valueType :db.type/bigdec}]""")
    # A keyword that the peer has not seen makes it fall back on its last handshake's idents.
    shop.transact('[{:item/sku "a" :item/colour :colour/ochre :item/price #bigdec "1.25"}]')
    for peer in (running, connect()):
        assert peer.ask("await 2") == 2
        query = "[:find ?c ?p :where [?e :item/colour ?c] [?e :item/price ?p]]"
        assert peer.query(query) == [[":colour/ochre", "1.25"]]


def test_the_peer_carries_on_after_a_crash(server, shop, connect):
    peer = connect()
    assert peer.ask(f"transact {item('before')}") == 1
    server.kill()
    server.start(server.address)
    with Client(server.address) as client:
        Database(client, "shop").transact(item("after"))
    assert peer.ask("await 2") == 2
    assert peer.query(SKUS) == ["after", "before"]
