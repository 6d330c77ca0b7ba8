"""A server gives back what a burst of work has taken."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.cli import Cli
from harness.server import eventually
from harness.shop import SCHEMA, item

BACKUPS = 6


def figure(server, name):
    """From /proc/PID/status, where sizes are in KiB."""
    lines = Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


@pytest.mark.parametrize("name", ["Threads", "RssAnon"])
def test_threads_and_memory_return_after_a_burst_of_backups(start_server, tmp_path, name):
    server = start_server("--cache", "2MiB")
    if name == "RssAnon" and "mimalloc" not in Path(f"/proc/{server.process.pid}/maps").read_text():
        pytest.skip("a sanitizer's allocator keeps freed memory on purpose")
    cli, chance = Cli(tmp_path, "--server", server.address), random.Random(1)
    cli.run("db", "create", "shop", "--schema", "-", stdin=SCHEMA)
    items = (item(n, note=chance.randbytes(8000).hex()) for n in range(500))
    cli.run("transact", "shop", "-", stdin="\n".join(items))
    cli.run("backup", "shop", "first")  # which stores what was only in memory
    server.restart()

    before = figure(server, name)
    with ThreadPoolExecutor(BACKUPS) as pool:
        list(pool.map(lambda n: cli.run("backup", "shop", f"backup{n}"), range(BACKUPS)))
    after = figure(server, name)
    assert after > before
    eventually(lambda: figure(server, name) < (before + after) / 2, f"{name} to fall from {after}")
