"""Runs the workloads, prints their figures, and exits with 1 if a target is missed."""

import argparse
import importlib
import json
import os
import pkgutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import workloads
from bench.figures import HEADING, Figure
from bench.harness import BenchError, Settings


def parse_arguments() -> argparse.Namespace:
    known = [module.name for module in pkgutil.iter_modules(workloads.__path__)]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}")
    parser.add_argument("--quick", action="store_true", help="under a minute a workload")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in known:
            parser.error(f"there is no workload {name}; choose from {', '.join(known)}")
    arguments.names = arguments.names or known
    return arguments


def measure(name: str, quick: bool) -> Iterator[Figure]:
    module = importlib.import_module(f"{workloads.__name__}.{name}")
    # Not /tmp, which is often in memory, where a sync costs nothing.
    parent = os.environ.get("TMPDIR", "/var/tmp")
    with tempfile.TemporaryDirectory(prefix="varve-bench-", dir=parent) as scratch:
        yield from module.run(Settings(quick, Path(scratch)))


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped
    records = []
    troubles = []
    for name in arguments.names:
        print(f"\n{name}\n{HEADING}", flush=True)
        try:
            for figure in measure(name, arguments.quick):
                print(figure.line(), flush=True)
                records.append(figure.record(name))
                if figure.missed:
                    troubles.append(f"{name}: missed the target for {figure.case}")
        except BenchError as error:
            troubles.append(f"{name}: {error}")
    if arguments.json:
        arguments.json.write_text(json.dumps(records, indent=2) + "\n")
    for trouble in troubles:
        print(trouble, file=sys.stderr)
    return 1 if troubles else 0


if __name__ == "__main__":
    sys.exit(main())
