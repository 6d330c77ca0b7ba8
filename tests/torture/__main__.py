"""Breaks a whole deployment at random, then checks every copy of its data."""

import argparse
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from buckets import minio

from tests.torture.run import torture


def main():
    parser = argparse.ArgumentParser(prog="./dev torture", description=__doc__)
    parser.add_argument(
        "--minutes", type=float, default=30, help="how long; at least until every fault has struck"
    )
    parser.add_argument("--seed", type=int, default=1, help="decides the faults and the writes")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    options = parser.parse_args()
    if not minio.PROGRAM.exists():
        parser.error("there is no MinIO; install micromamba, or set VARVE_MINIO")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that every process is ended
    folder = Path(tempfile.mkdtemp(prefix="varve-torture-")).resolve()
    print(f"seed {options.seed}, in {folder}", flush=True)
    try:
        findings = torture(folder, options.minutes * 60, options.seed)
    except (Exception, KeyboardInterrupt):
        findings = [traceback.format_exc()]

    for finding in findings:
        print(f"FAILED: {finding}")
    if findings or options.keep:
        print(f"The logs and the data are in {folder}; begin with events.log")
    else:
        shutil.rmtree(folder)
    print(f"torture with seed {options.seed}: {'FAILED' if findings else 'passed'}")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
