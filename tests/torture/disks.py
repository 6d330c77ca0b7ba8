"""Disks that fill on demand, for the processes that load full_disk.c. No real disk is filled."""

import subprocess
from pathlib import Path


def build_shim(folder):
    shim = folder / "full_disk.so"
    source = Path(__file__).with_name("full_disk.c")
    subprocess.run(["cc", "-O2", "-Wall", "-shared", "-fPIC", "-o", shim, source], check=True)
    return shim


class Disk:
    """`folder`, as a process that has `env` sees it."""

    def __init__(self, shim, name, folder):
        self._flag = shim.with_name(f"{name}.full")
        self.env = {
            "LD_PRELOAD": str(shim),
            "FULL_DISK_FOLDER": str(folder),
            "FULL_DISK_FLAG": str(self._flag),
        }

    def fill(self):
        self._flag.touch()
        self._flag.chmod(0o666)  # PostgreSQL may run as another user

    def refusals(self):
        """How many writes it has refused since it was filled."""
        return self._flag.stat().st_size

    def free(self):
        self._flag.unlink(missing_ok=True)
