"""Installs the pinned npm packages once, in a cache that every checkout shares."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
MANIFESTS = ("package.json", "package-lock.json")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "varve")


def ask_node(expression):
    return subprocess.check_output(["node", "-p", expression], text=True).strip()


def node_modules():
    """The folder of packages. better-sqlite3 is compiled, so it is one for each ABI of Node."""
    abi = ask_node("process.arch + process.versions.modules")
    pins = b"".join((HERE / name).read_bytes() for name in MANIFESTS)
    folder = CACHE / f"satellite-{abi}-{hashlib.sha256(pins).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            fetch(folder)
            compile_sqlite(folder)
            (folder / "installed").touch()
    return folder / "node_modules"


def lay_out_driver(folder, packages):
    """Makes `folder` one that a Driver can run from."""
    (folder / "node_modules").symlink_to(packages)
    for script in HERE.glob("*.mjs"):
        shutil.copy(script, folder)


def fetch(folder):
    for name in MANIFESTS:
        shutil.copy(HERE / name, folder)
    # Prisma's install script would download engines, which nothing here needs.
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel", "error"]
    subprocess.run(["npm", "ci", *flags], cwd=folder, check=True)


def compile_sqlite(folder):
    """With the headers that came with Node. Optimizing would take minutes, and save seconds."""
    prefix = Path(ask_node("process.execPath")).parents[1]
    settings = {"npm_config_nodedir": str(prefix), "CFLAGS": "-O0", "CXXFLAGS": "-O0"}
    package = folder / "node_modules" / "better-sqlite3"
    subprocess.run(
        ["npm", "run", "build-release"], cwd=package, env=os.environ | settings, check=True
    )
