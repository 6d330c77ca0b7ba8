"""TPC-H from CSV files into a server, beside PostgreSQL's COPY."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import tpch
from bench.figures import Figure
from bench.harness import HOST, BenchError, Settings, require_same_rows
from bench.peers import postgresql
from bench.varve import BINARY, Server, serving

# Both must agree on this, which crosses three references.
_DATALOG = """[:find ?name (count ?line) (sum ?price)
               :where [?line :lineitem/l_extendedprice ?price] [?line :lineitem/l_orderkey ?order]
                      [?order :orders/o_custkey ?customer] [?customer :customer/c_nationkey ?nation]
                      [?nation :nation/n_name ?name]]"""
_SQL = """SELECT n_name, count(*), sum(l_extendedprice) FROM lineitem
          JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
          JOIN nation ON c_nationkey = n_nationkey GROUP BY n_name"""


@dataclass(frozen=True)
class Load:
    seconds: float
    stored_bytes: int
    answer: list[list[str]]
    datoms: int = 0
    peak_mib: float = 0


def _import(server: Server, files: Path) -> int:
    """Returns the client's peak memory, in KiB."""
    command = [str(BINARY), "import", "tpch", "--server", f"{HOST}:{server.port}"]
    command += tpch.import_arguments(files)
    log = files / "import.log"
    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as client:
        _, status, usage = os.wait4(client.pid, 0)
    if status != 0:
        raise BenchError(f"varve import failed: {log.read_text().strip()}")
    return usage.ru_maxrss


def _load_varve(files: Path, folder: Path) -> Load:
    with serving(folder) as server:
        start = time.monotonic()
        peak_kib = _import(server, files)
        seconds = time.monotonic() - start
        server.command("db", "index", "tpch")
        peak_kib += server.peak_kib()
        answer = [[str(cell) for cell in row] for row in server.query("tpch", _DATALOG)]
        datoms = json.loads(server.command("db", "stats", "tpch", "--format", "json"))["datoms"]
        server.command("db", "gc", "--retention", "0s")
        server.stop()
    stored = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    shutil.rmtree(folder)
    return Load(seconds, stored, answer, datoms, peak_kib / 1024)


def _load_postgresql(files: Path, folder: Path) -> Load:
    with postgresql.cluster(folder) as cluster:
        cluster.sql("".join(table.definition(files) for table in tpch.TABLES))
        start = time.monotonic()
        for table in tpch.TABLES:
            path = str(table.path(files)).replace("'", "''")
            cluster.sql(f"\\copy {table.name} FROM '{path}' WITH (FORMAT csv, HEADER)")
        seconds = time.monotonic() - start
        stored = int(cluster.sql("ANALYZE; SELECT pg_database_size('postgres')")[0][0])
        answer = cluster.sql(_SQL)
    shutil.rmtree(folder)
    return Load(seconds, stored, answer)


def run(settings: Settings) -> Iterator[Figure]:
    scales = (0.01, 0.1) if settings.quick else (0.1, 1)
    loads = []
    for scale in scales:
        files = settings.scratch / f"tpch-{scale}"
        tpch.generate(scale, files)
        os.sync()
        ours = _load_varve(files, settings.scratch / "varve")
        theirs = _load_postgresql(files, settings.scratch / "postgresql")
        require_same_rows(f"scale {scale}", ours.answer, theirs.answer)
        target = 2 if scale == scales[-1] else None
        yield Figure(f"scale {scale}", "postgresql", "s", ours.seconds, theirs.seconds, target)
        loads.append(ours)

    sizes = (load.stored_bytes / ours.datoms for load in (ours, theirs))
    yield Figure("size on disk", "postgresql", "B/datom", next(sizes), next(sizes), at_most=25)
    small = loads[0]
    rates = (load.datoms / load.seconds for load in (ours, small))
    yield Figure("rate, beside a tenth", "varve", "datoms/s", next(rates), next(rates), 0.5)
    yield Figure(
        "memory, beside a tenth", "varve", "MiB", ours.peak_mib, small.peak_mib, at_most=2048
    )
