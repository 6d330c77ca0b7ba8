"""CozoDB from PyPI, in this process and in memory, which is its fastest store."""

import importlib
import time
from collections.abc import Iterable, Mapping

from bench.harness import BenchError, Timing


class CozoDb:
    """Holds relations of pairs, each indexed both ways: `name`, and `name:back`."""

    def __init__(self, relations: Mapping[str, Iterable[tuple[int, int]]]) -> None:
        try:
            library = importlib.import_module("cozo_embedded")
        except ImportError:
            raise BenchError("CozoDB is not installed; run ./dev bench") from None
        self._db = library.CozoDbPy("mem", "", "{}")
        for name, pairs in relations.items():
            script = f"?[a, b] <- $pairs :create {name} {{a: Int, b: Int}}"
            self._db.run_script(script, {"pairs": [list(pair) for pair in pairs]}, False)
            self._db.run_script(f"::index create {name}:back {{b, a}}", {}, False)

    def time_query(self, script: str, seconds: float) -> Timing:
        """Repeats it for `seconds`. There is nothing to warm up, and one run may take a minute."""
        samples: list[float] = []
        while True:
            start = time.perf_counter()
            answer = self._db.run_script(script, {}, True)
            samples.append(time.perf_counter() - start)
            if sum(samples) >= seconds:
                return Timing(samples, answer["rows"])
