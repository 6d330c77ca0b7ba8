"""A real `varve serve` process on a free loopback port."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

from harness.ports import Ports

ROOT = Path(__file__).resolve().parents[3]
SHARED = Path(os.environ.get("VARVE_SHARED", ROOT.parent / "shared"))
BINARY = Path(os.environ.get("VARVE_BINARY", ROOT / "build" / "varve"))
PATIENCE = 30  # seconds for anything that should take a moment


def eventually(condition, what):
    """Waits for `condition()` to give something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def announced(what, log):
    """The last address after `what`, such as "http on", in a log of either format; or None."""
    found = re.findall(rf'(?:^|"message":"){what} (\S+?:\d+)[\s"]', log, re.MULTILINE)
    return found[-1] if found else None


def run_varve(*args):
    """Runs a command to its end, whatever its exit status."""
    command = [BINARY, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)


class Server:
    """Serves `folder`/data. As a context manager it starts, and must stop cleanly at the end."""

    def __init__(self, folder, *flags):
        folder.mkdir(parents=True, exist_ok=True)
        self.data = folder / "data"
        self.flags = [str(flag) for flag in flags]
        self.address = None
        self.process = None
        self._ports = Ports()
        self._log = folder / "server.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        try:
            if self.process is not None:
                self.stop()
        finally:
            self._ports.close()

    def log(self):
        """What the latest process has written to standard error."""
        return self._log.read_text(errors="replace")

    @property
    def http(self):
        """Where it serves HTTP, as HOST:PORT. That changes with a restart."""
        return announced("http on", self.log())

    def start(self, listen=None):
        listen = listen or self._ports.address()
        command = [BINARY, "serve", "--data", self.data, "--listen", listen, *self.flags]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log)
        try:
            self.address = eventually(self._announced_address, "the server to listen")
        except AssertionError:
            self.kill()
            raise

    def stop(self):
        """Sends SIGTERM, and fails unless the server was running and exits with status 0."""
        try:
            assert self.process.poll() is None, f"the server died:\n{self.log()}"
            self.process.send_signal(signal.SIGTERM)
            assert self.process.wait(PATIENCE) == 0, self.log()
        finally:
            self.kill()

    def kill(self):
        """Sends SIGKILL."""
        self.process.kill()
        self.process.wait()
        self.process = None

    def restart(self):
        """Stops cleanly, and starts again at the same address."""
        self.stop()
        self.start(self.address)

    def _announced_address(self):
        assert self.process.poll() is None, f"the server did not start:\n{self.log()}"
        return announced("listening on", self.log())
