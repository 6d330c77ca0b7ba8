"""From the start of `varve serve` to the answer of its first query, on ten million datoms.

The peer is Varve with one item. Each stop comes straight after a burst of writes, so that there
is a journal to replay and the newest datoms are not indexed.
"""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from bench import items
from bench.figures import Figure
from bench.harness import Settings, require_same_rows
from bench.varve import serving

_ITEMS = 10_000_000 // items.ATTRIBUTES
_BULK = items.Load(items_per_transaction=1000, messages_in_flight=4)
# Transactions. They differ so that stops fall at different distances from a checkpoint.
_BURSTS = [150_000, 40_000, 90_000, 260_000]
_STOPS = {"clean stop": signal.SIGTERM, "kill -9": signal.SIGKILL}

_BY_KEYS = f"[:find ?key ?name ?quantity ?price :in $ [?key ...] :where {items.PATTERNS}]"
_COUNT = "[:find (count ?e) :where [?e :item/key]]"


class _Database:
    """A server that is stopped and started again and again."""

    def __init__(self, stack: ExitStack, folder: Path, size: int) -> None:
        self._stack = stack
        self._folder = folder
        self._size = 0
        self._server = stack.enter_context(serving(folder))
        items.create(self._server)
        self.grow(size, _BULK)

    def grow(self, count: int, load: items.Load) -> None:
        items.insert(self._server, range(self._size, self._size + count), load)
        self._size += count

    def restart(self, how: signal.Signals) -> float:
        """Milliseconds until the oldest, the middle and the newest item have been read."""
        keys = {0, self._size // 2, self._size - 1}
        self._server.stop(how)
        start = time.perf_counter()
        self._server = self._stack.enter_context(serving(self._folder))
        rows = self._server.query(items.DATABASE, _BY_KEYS, str(sorted(keys)))
        elapsed = time.perf_counter() - start
        found = [(k, name, q, float(p)) for k, name, q, p in rows]
        require_same_rows("the first query", found, map(items.item, keys))
        require_same_rows("the count", self._server.query(items.DATABASE, _COUNT), [[self._size]])
        return elapsed * 1000


def run(settings: Settings) -> Iterator[Figure]:
    bursts = _BURSTS[:1] if settings.quick else _BURSTS
    with ExitStack() as stack:
        tiny = _Database(stack, settings.scratch / "tiny", 1)
        baseline = {case: max(tiny.restart(how) for _ in bursts) for case, how in _STOPS.items()}
    with ExitStack() as stack:
        large = _Database(stack, settings.scratch / "large", _ITEMS)
        for case, how in _STOPS.items():
            times = []
            for burst in bursts:
                large.grow(burst, items.PIPELINED)
                times.append(large.restart(how))
            yield Figure(case, "varve", "ms", max(times), baseline[case], at_most=1000)
