"""Datomic's peer library from Maven Central, with a database in memory."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.harness import ROOT, Timing, output_of
from bench.peers import clojure
from bench.varve import Edn

_HERE = Path(__file__).parent
_INSTALLED = ROOT / "build/bench/datomic"
_LIST_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"


def _classpath() -> str:
    pom = _HERE / "pom.xml"
    stamp, listing = _INSTALLED / "installed.xml", _INSTALLED / "classpath"
    if not stamp.exists() or stamp.read_text() != pom.read_text():
        _INSTALLED.mkdir(parents=True, exist_ok=True)
        output_of(["mvn", "-q", "-B", "-f", pom, _LIST_JARS, f"-Dmdep.outputFile={listing}"])
        stamp.write_text(pom.read_text())
    return listing.read_text()


def time_queries(
    scratch: Path,
    schema: Edn,
    entities: Sequence[Mapping[str, object]],
    queries: Sequence[clojure.Query],
    seconds: float,
) -> list[Timing]:
    """Entities have numbers in strings as tempids, and answers show those numbers for their ids."""
    job = {"schema": schema, "entities": entities, "queries": clojure.query_forms(queries)}
    findings = clojure.run(_HERE / "timer.clj", _classpath(), scratch, {**job, "seconds": seconds})
    return [Timing(**found) for found in findings]
