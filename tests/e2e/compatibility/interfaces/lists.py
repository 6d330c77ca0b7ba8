"""The recorded lists, and today's. As a program, it adds today's new lines to the recorded."""

import tempfile
from pathlib import Path

from harness.server import ROOT

from compatibility.interfaces import commands, messages, routes, running, sources
from compatibility.sites import Site, releases

RECORDED = Path(__file__).parent / "recorded"
HOW_TO_RECORD = "PYTHONPATH=tests/e2e ./dev python -m compatibility.interfaces.lists"
OF_THE_SOURCE = {
    "protobuf": messages.protobuf,
    "thrift": messages.thrift,
    "http": routes.http,
    "environment": sources.environment,
    "error_codes": sources.error_codes,
    "library": sources.library,
}
NAMES = [*OF_THE_SOURCE, "command_line", "settings", "json_output", "metrics"]


def todays(folder):
    """Each list's lines, by its name."""
    lists = {name: set(read(ROOT)) for name, read in OF_THE_SOURCE.items()}
    lists["command_line"] = set(commands.command_line())
    lists["settings"] = set(commands.settings(folder))
    with Site.copy_of(releases()[-1], folder / "site") as site:
        running.start(site)
        lists["metrics"] = running.metrics(site)
        lists["json_output"] = set(running.json_output(site))
    return lists


def recorded(name):
    return set((RECORDED / f"{name}.txt").read_text().splitlines())


def complaint(name, lines):
    """What is wrong if a list has these lines today; empty if nothing is."""
    gone, new = sorted(recorded(name) - set(lines)), sorted(set(lines) - recorded(name))
    parts = []
    if gone:
        parts += [f"Programs may rely on these, of {name}. Put them back:", *gone]
    if new:
        parts += [f"These are new in {name}. To promise them, run `{HOW_TO_RECORD}`:", *new]
    return "\n".join(parts)


def record():
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in todays(Path(folder)).items():
            path = RECORDED / f"{name}.txt"
            path.touch()
            path.write_text("".join(f"{line}\n" for line in sorted(recorded(name) | lines)))


if __name__ == "__main__":
    record()
