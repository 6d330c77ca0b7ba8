"""A reader's shell, in which every address and system folder of an example is the test's own."""

import collections
import os
import re
import select
import signal
import subprocess
from pathlib import Path

from buckets.minio import environment
from harness.cli import Cli
from harness.ports import Ports
from harness.server import BINARY, PATIENCE

ADDRESS = r"(?<![\w.:-])(?:[a-z][\w.-]*|\d+(?:\.\d+){3}):\d{4,5}\b"
SYSTEM_FOLDER = r"(?<![\w/.~$])/(?=(?:data|etc|mnt|opt|srv|usr|var)/)"
# What a command would call, or listen on.
PLACES = r"(?:(?<!s3)://(?:\w+@)?|(?:--server|--listen|--http|--meta) |SERVER=)([^\s/'\"]+)"


class Shell:
    """Variables and servers last from one `run` to the next. `varve serve` does not block."""

    def __init__(self, folder):
        self.folder = folder / "home"
        self.folder.mkdir()
        self._scratch = folder
        self._ports = Ports()
        # What stands in for each HOST:PORT. A test may enter its own servers.
        self.addresses = collections.defaultdict(self._ports.address)
        default = self.addresses["127.0.0.1:4334"]
        self.cli = Cli(self.folder, "--server", default)
        env = environment(f"http://{self.addresses['s3:9000']}") | {
            "HOME": str(self.folder),
            "VARVE_SERVER": default,
            "MANUAL_BINARY": str(BINARY.resolve()),
            "MANUAL_SCRATCH": str(folder),
            "MANUAL_LISTEN": default,
            "MANUAL_HTTP": self.addresses["127.0.0.1:5133"],
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._bash = subprocess.Popen(
            ["bash"], cwd=self.folder, env=env, start_new_session=True, **pipes
        )
        self._source(Path(__file__).with_name("prelude.sh"))

    def close(self):
        """Ends the shell's own process group, which its servers are in."""
        os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.communicate()
        self._ports.close()

    def redirected(self, text):
        text = re.sub(ADDRESS, lambda found: self.addresses[found[0]], text)
        text = re.sub(SYSTEM_FOLDER, f"{self.folder}/", text)
        for places in re.findall(PLACES, text):
            for place in re.split("[,;]", places):
                is_ours = place in self.addresses.values() or place == "https:"
                assert is_ours, f"{place} is not the test's own: fill in a HOST:PORT for it"
        return text

    def own_url(self, url):
        """Lets examples call a server that the test has started."""
        address = re.search(ADDRESS, url)[0]
        self.addresses[address] = address
        return url

    def run(self, script):
        """Its standard output. Every command must succeed."""
        path = self._scratch / "example.sh"
        path.write_text(self.redirected(script))
        return self._source(path)

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def stop_servers(self):
        self.run("stop_servers")

    def server_log(self):
        """That of the first server that is running."""
        return (self._scratch / "server0.log").read_text()

    def _source(self, path):
        out, err, failed = (self._scratch / name for name in ("out", "err", "failed"))
        self._bash.stdin.write(f"source '{path}' </dev/null >'{out}' 2>'{err}'; echo done\n")
        self._bash.stdin.flush()
        answered = select.select([self._bash.stdout], [], [], PATIENCE)[0]
        succeeded = answered and self._bash.stdout.readline() and not failed.exists()
        assert succeeded, f"this failed or hung:\n{path.read_text()}\n{err.read_text()}"
        return out.read_text()
