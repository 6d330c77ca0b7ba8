"""Runs the timer of a peer that is written in Clojure, so that it is timed inside its JVM."""

import functools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.harness import ROOT, BenchError, output_of
from bench.varve import Edn, to_edn

_OLDEST_JAVA = 21
_OPENJDK = "25.0.2"
_JVM_FLAGS = [
    "-Xms2g",
    "-Xmx8g",
    "-XX:+UseParallelGC",
    f"-Dorg.bytedeco.javacpp.cachedir={ROOT / 'build/bench/javacpp'}",
    "--enable-native-access=ALL-UNNAMED",
    *(
        f"--add-opens=java.base/{package}=ALL-UNNAMED"
        for package in ("java.lang", "java.util", "java.nio", "sun.nio.ch")
    ),
]

Query = tuple[str, Sequence[int | Edn]]  # with its arguments


@functools.cache
def _java() -> Path:
    """Debian 12's Java is too old, so this looks for another, or installs conda-forge's."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    own = cache / f"varve/openjdk-{_OPENJDK}"
    on_path = [Path(found)] if (found := shutil.which("java")) else []
    for java in [*on_path, *sorted(Path("/usr/lib/jvm").glob("*/bin/java")), *own.glob("bin/java")]:
        if int(re.findall(r"\d+", output_of([java, "--version"]))[0]) >= _OLDEST_JAVA:
            return java
    if not shutil.which("micromamba"):
        raise BenchError(f"the peers need Java {_OLDEST_JAVA}; install that, or micromamba")
    channel = ["--override-channels", "-c", "conda-forge"]
    output_of(["micromamba", "create", "-q", "-y", "-p", own, *channel, f"openjdk={_OPENJDK}"])
    return own / "bin/java"


def _main(classpath: str, *arguments: str | Path) -> None:
    output_of([_java(), *_JVM_FLAGS, "-cp", classpath, "clojure.main", *arguments])


def compiled(jar: Path, namespace: str) -> str:
    """The classpath of a jar of sources, which would take most of a minute to load each time."""
    classes = ROOT / "build/bench" / jar.stem
    classpath = f"{classes}:{jar}"
    if not (classes / "complete").exists():
        classes.mkdir(parents=True, exist_ok=True)
        form = f"(binding [*compile-path* {to_edn(str(classes))}] (compile '{namespace}))"
        _main(classpath, "-e", f"{form} (System/exit 0)")
        (classes / "complete").touch()
    return classpath


def query_forms(queries: Sequence[Query]) -> list[object]:
    return [{"query": Edn(query), "args": args} for query, args in queries]


def run(timer: Path, classpath: str, scratch: Path, job: Mapping[str, object]) -> Any:
    """The job gains a :folder for data, which is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="jvm-", dir=scratch) as name:
        folder = Path(name)
        job_file, findings = folder / "job.edn", folder / "findings.json"
        job_file.write_text(to_edn({"folder": str(folder / "data"), **job}))
        _main(f"{classpath}:{Path(__file__).parent}", timer, job_file, findings)
        return json.loads(findings.read_text())
