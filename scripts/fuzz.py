"""Fuzzes each parser for a while. `./dev fuzz` builds the fuzzer and runs this."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

BUILD = Path("build/fuzz")
FUZZER = BUILD / "fuzzer"
# A block may claim 1 GiB of contents. Inputs are short, so ten seconds is a hang.
LIMITS = ("-max_len=4096", "-timeout=10", "-rss_limit_mb=3072")
# The sanitizer looks for leaks at the end. Looking after each input would take most of the time.
FLAGS = (*LIMITS, "-detect_leaks=0", "-print_final_stats=1")


def last_number(pattern: str, log: str) -> int:
    return int([0, *re.findall(pattern, log)][-1])


def fuzz(target: str, minutes: float) -> bool:
    """Goes on from the corpus of earlier runs, and prints one line. False if an input failed."""
    corpus = BUILD / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    log_file = BUILD / f"{target}.log"
    command = [str(FUZZER), *FLAGS, f"-max_total_time={max(1, round(minutes * 60))}"]
    command += [f"-artifact_prefix={BUILD}/{target}-", str(corpus)]
    settings = {
        "ASAN_SYMBOLIZER_PATH": "/usr/lib/llvm-19/bin/llvm-symbolizer",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "VARVE_FUZZ_TARGET": target,
        "VARVE_FUZZ_CORPUS": str(corpus),
    }
    with log_file.open("wb") as out:
        ended = subprocess.run(
            command, stdout=out, stderr=out, env=settings | dict(os.environ), check=False
        )
    log = log_file.read_text(errors="replace")
    inputs = last_number(r"number_of_executed_units: (\d+)", log)
    edges = last_number(r" cov: (\d+)", log)
    verdict = "ok" if ended.returncode == 0 else f"FAILED: see {log_file}"
    print(f"{target:12} {inputs:11,} inputs {edges:7,} edges  {verdict}", flush=True)
    return ended.returncode == 0


def main() -> int:
    known = subprocess.check_output([FUZZER], text=True).split()
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(known))
    parser.add_argument("--minutes", type=float, default=5, help="for each target (default: 5)")
    parser.add_argument("--jobs", type=int, default=1, help="how many targets run at once")
    options = parser.parse_args()
    if unknown := sorted(set(options.targets).difference(known)):
        parser.error(f"there is no target {unknown[0]}; there are {', '.join(known)}")
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(partial(fuzz, minutes=options.minutes), options.targets or known))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
