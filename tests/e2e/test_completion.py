"""Pressing Tab in real shells."""

import re

import pytest
from harness.cli import Cli
from harness.server import BINARY

SHELLS = {
    "bash": ("bash --norc --noprofile", "source <(varve completion bash)"),
    "zsh": ("zsh -f", "autoload -U compinit; compinit -uD; source <(varve completion zsh)"),
    "zsh, installed": (
        "zsh -f",
        "varve completion zsh >_varve; fpath+=(~); autoload -U compinit; compinit -uD",
    ),
    "fish": ("fish --no-config", "varve completion fish | source"),
}
# What is typed, and what a Tab makes of it.
LINES = {
    "imp": "import",
    "db fo": "db fork",
    "help sink backf": "help sink backfill",
    "--server a:1 dup prom": "--server a:1 dup promote",
    "query db '[:find ?a]' --as": "query db [:find ?a] --as-of",
    "query db --history --format e": "query db --history --format edn",
    "export db t --format=c": "export db t --format=csv",
    "completion fi": "completion fish",
    "import db --key=id sur": "import db --key=id survey.csv",
    "db create db --schema=sur": "db create db --schema=survey.csv",
    "serve --data st": "serve --data store",
    "db stats sur": "db stats sur",
}
# It passes on what the shell captures, and shows other command lines instead of running them.
ECHOING_VARVE = """#!/bin/sh
[ -t 1 ] || exec "$REAL" "$@"
echo "ran<$*>"
"""


class Shell(Cli):
    def command(self, args):
        return list(args)


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes(name, tmp_path):
    (tmp_path / "survey.csv").touch()
    (tmp_path / "stray.txt").touch()
    (tmp_path / "store").mkdir()
    program = tmp_path / "bin/varve"
    program.parent.mkdir()
    program.write_text(ECHOING_VARVE)
    program.chmod(0o755)
    shell = Shell(tmp_path)
    shell.env = {key: value for key, value in shell.env.items() if not key.startswith("XDG_")}
    shell.env |= {"PATH": f"{program.parent}:{shell.env['PATH']}", "REAL": str(BINARY.resolve())}
    # Else fish reads every manual page in the background.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)

    command, setup = SHELLS[name]
    with shell.terminal(*command.split()) as terminal:
        terminal.prompt("[#$%>] ")
        terminal.type(f"{setup}; varve ready\r")
        terminal.prompt("ran<ready>")
        for typed, completed in LINES.items():
            terminal.type(f"varve {typed}\t\r")
            assert re.search("ran<(.*?)/?>", terminal.prompt("ran<.*>"))[1] == completed


def test_it_offers_what_the_help_lists(tmp_path):
    cli = Cli(tmp_path)

    def offered(*words):
        return {line.partition("\t")[0] for line in cli.out("__complete", *words).splitlines()[1:]}

    for group in ([], ["sink"]):
        listed = cli.out(*group, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
        assert offered(*group, "") == set(re.findall(r"^  (\S+)", listed, re.M))
    for command in (["serve"], ["sink", "add"]):
        listed = cli.out(*command, "--help")
        assert offered(*command, "-") == set(re.findall(r"^  (?:-h,)?(--[\w-]+)", listed, re.M))
    assert offered("status", "--format", "") == {"table", "json", "edn", "csv"}
    assert offered("no", "such", "") == set()
    assert "use bash, zsh or fish" in cli.error("completion", "csh", status=2)
