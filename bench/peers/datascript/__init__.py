"""DataScript from npm, in Node."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.harness import ROOT, Timing, output_of

_HERE = Path(__file__).parent
_INSTALLED = ROOT / "build/bench/datascript"


def _library() -> Path:
    lock = (_HERE / "package-lock.json").read_text()
    stamp = _INSTALLED / "installed.json"
    if not stamp.exists() or stamp.read_text() != lock:
        _INSTALLED.mkdir(parents=True, exist_ok=True)
        for manifest in _HERE.glob("package*.json"):
            shutil.copy(manifest, _INSTALLED)
        output_of(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=_INSTALLED)
        stamp.write_text(lock)
    return _INSTALLED / "node_modules/datascript/datascript.js"


@dataclass(frozen=True)
class DataScript:
    """In its JavaScript binding, attributes are strings."""

    schema: Mapping[str, Mapping[str, object]]
    entities: Sequence[Mapping[str, object]]

    def time_query(self, query: str, args: Sequence[int], seconds: float) -> Timing:
        job = {"library": str(_library()), "query": query, "args": args, "seconds": seconds}
        stdin = json.dumps(job | vars(self))
        return Timing(**json.loads(output_of(["node", _HERE / "time_query.mjs"], input=stdin)))
