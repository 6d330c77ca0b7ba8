"""Three journal nodes, each Varve's or stock."""

import contextlib
import re

from harness.cluster import Process, journal_uri
from harness.ports import Ports

from hadoop.stock import StockNode

VARVE, STOCK = "varve", "stock"
IN_PROGRESS = "dfs.ha.tail-edits.in-progress"


class Quorum:
    """As a context manager it starts them, and stops what is left.

    With `repair`, the nodes are told of one another. `conf` goes to the stock ones.
    """

    def __init__(self, jvm, folder, kinds, *, repair=False, conf=None):
        self.name = "journal"
        self.ports = Ports()
        self._jvm = jvm
        self._folder = folder
        self._places = [(self.ports.address(), self.ports.address()) for _ in kinds]
        self.uri = journal_uri((address for address, _ in self._places), self.name)
        self._flags = ["--peers", self.uri] if repair else []
        self._conf = {
            IN_PROGRESS: "true",
            "dfs.journalnode.enable.sync": str(repair).lower(),
            "dfs.journalnode.sync.interval": 200,
            "dfs.namenode.shared.edits.dir": self.uri,
            **(conf or {}),
        }
        self.nodes = [self._node(number, kind) for number, kind in enumerate(kinds)]

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            for node in self.nodes:
                node.start()
            undo.pop_all()
        return self

    def __exit__(self, failure, *_):
        with contextlib.ExitStack() as ending:
            ending.callback(self.ports.close)
            for node in self.nodes:
                if failure and isinstance(node, Process):
                    print(f"--- {node}\n{node.log()[-4000:]}")
                if node.running:
                    ending.callback(node.stop)

    def replace(self, number, kind):
        """Stops a node, and starts one of this kind at its address and on its folder."""
        self.nodes[number].stop()
        self.nodes[number] = self._node(number, kind)
        self.nodes[number].start()

    def current(self, node):
        return node.data / self.name / "current"

    def finalized(self, node):
        """The node's finalized segments, as {(first, last): path}."""
        return {
            (int(found[1]), int(found[2])): path
            for path in self.current(node).iterdir()
            if (found := re.fullmatch(r"edits_(\d+)-(\d+)", path.name))
        }

    def edits(self, node, span):
        """A finalized segment's bytes, without its fill."""
        return self.finalized(node)[span].read_bytes().rstrip(b"\xff")

    def _node(self, number, kind):
        address, http = self._places[number]
        folder = self._folder / f"node{number}"
        if kind == STOCK:
            return StockNode(self._jvm, folder / "data", address, http, self._conf)
        return Process(folder, address, ["journal", "--http", http, *self._flags], None)
