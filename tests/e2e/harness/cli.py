"""The `varve` command as a user runs it: through pipes, or on a terminal."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios

from harness.server import BINARY, PATIENCE, eventually

SCHEMA = """
[{:db/ident :lake/name :db/valueType :db.type/string :db/unique :db.unique/identity}
 {:db/ident :lake/depth :db/valueType :db.type/long}
 {:db/ident :lake/note :db/valueType :db.type/string}
 {:db/ident :lake/outflow :db/valueType :db.type/ref}
 {:db/ident :audit/by :db/valueType :db.type/string}]
"""
SURVEYS = """
[{:db/id "tarn" :lake/name "Tarn" :lake/depth 12 :lake/outflow "mere"}
 {:db/id "mere" :lake/name "Mere" :lake/depth 31}]
[{:db/id "datomic.tx" :audit/by "sonar"} {:lake/name "Tarn" :lake/depth 14}]
"""
DEPTHS = "[:find ?n ?d :where [?l :lake/name ?n] [?l :lake/depth ?d] :order-by ?n ?d]"
TARN = '[:lake/name "Tarn"]'


class Cli:
    """Runs commands in `folder`, each with `options` after its own arguments."""

    def __init__(self, folder, *options):
        self.folder = folder
        self.options = options
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("VARVE_")}
        self.env |= {"HOME": str(folder), "TERM": "xterm"}

    def command(self, args):
        return [BINARY, *map(str, [*args, *self.options])]

    def run(self, *args, stdin="", status=0):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        with self.start(*args) as process:
            out, err = process.communicate(data, timeout=PATIENCE)
        assert process.returncode == status, err.decode()
        return subprocess.CompletedProcess(args, status, out.decode(), err.decode())

    def out(self, *args, stdin=""):
        return self.run(*args, stdin=stdin).stdout

    def json(self, *args, stdin=""):
        return json.loads(self.out(*args, "--format", "json", stdin=stdin))

    def lines(self, *args, stdin="", status=0):
        out = self.run(*args, "--format", "json", stdin=stdin, status=status).stdout
        return [json.loads(line) for line in out.splitlines()]

    def error(self, *args, stdin="", status=1):
        return self.run(*args, stdin=stdin, status=status).stderr

    def basis(self):
        return self.json("db", "stats", "lakes")["basis_t"]

    @contextlib.contextmanager
    def start(self, *args, **overrides):
        options = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | overrides
        command = self.command(args)
        with subprocess.Popen(command, cwd=self.folder, env=self.env, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextlib.contextmanager
    def terminal(self, *args, **overrides):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        options = dict.fromkeys(["stdin", "stdout", "stderr"], theirs) | overrides
        options["start_new_session"] = True
        options["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        with open(ours, "r+b", buffering=0) as screen, self.start(*args, **options) as process:
            os.close(theirs)
            yield Terminal(screen, process)


class Terminal:
    def __init__(self, screen, process):
        self.screen = screen
        self.process = process
        self.unseen = b""

    def type(self, keys):
        self.screen.write(keys.encode())

    def expect(self, pattern):
        """Waits for the pattern, and returns what was shown up to its end."""
        found = eventually(lambda: re.search(pattern.encode(), self._read()), repr(pattern))
        shown, self.unseen = self.unseen[: found.end()], self.unseen[found.end() :]
        return shown.decode()

    def prompt(self, pattern="=> $"):
        """As expect, and also until the line editor takes keys."""
        shown = self.expect(pattern)
        eventually(lambda: not termios.tcgetattr(self.screen)[3] & termios.ICANON, "raw mode")
        return shown

    def enter(self, line):
        """Types a line at the console, and returns what follows it, up to the next prompt."""
        self.type(line + "\r")
        self.expect("\n")
        return self.prompt("[=-]> $")

    def _read(self):
        with contextlib.suppress(OSError):  # once the process has ended
            while select.select([self.screen], [], [], 0)[0]:
                self.unseen += self.screen.read(65536)
        return self.unseen


def load_lakes(cli):
    cli.run("db", "create", "lakes", "--schema", "-", stdin=SCHEMA)
    cli.run("transact", "lakes", "-", stdin=SURVEYS)
    return cli
