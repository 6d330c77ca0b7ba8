"""The commands, options and settings that the program admits to."""

import re

from harness.server import run_varve


def _section(usage, title):
    return usage.partition(f"\n{title}:\n")[2].partition("\n\n")[0]


def _arguments(command, usage):
    """How many it takes, so that one more that is required removes a line."""
    words = re.search(rf"^Usage: {command}(.*)", usage, re.M)[1].replace("[OPTIONS]", "").split()
    least = sum(not word.startswith("[") for word in words)
    for count in range(least, len(words) + 1):
        yield f"{command} takes {count}"
    for place, word in enumerate(words, 1):
        yield f"{command} argument {place} {word.strip('[].')}"
        if "..." in word:
            yield f"{command} argument {place} repeats"


def _options(command, usage):
    entries = re.findall(r"^  (?:-\w,)?(--[\w-]+)( \S+)?((?:.|\n {8})*)", usage, re.M)
    for name, value, text in entries:
        yield f"{command} {name}{' VALUE' * bool(value)}"
        for variable in re.findall(r"\[env: (\w+)\]", text):
            yield f"{command} {name} ${variable}"
        if value and " or " in text:
            offered = run_varve("__complete", *command.split()[1:], name, "").stdout
            for choice in offered.splitlines()[1:]:
                yield f"{command} {name}={choice.strip()}"


def command_line(*path):
    command, usage = " ".join(["varve", *path]), run_varve(*path, "--help").stdout
    yield command
    yield from _options(command, usage)
    names = re.findall(r"^  (\w[\w-]*)", _section(usage, "Commands"), re.M)
    for name in names:
        yield from command_line(*path, name)
    if not names:
        yield from _arguments(command, usage)


def settings(folder):
    """The keys of --config, which the refusal of an unknown one lists."""
    (folder / "unknown.toml").write_text("no-such-setting = 1\n")
    for command in ("serve", "journal"):
        options = ["--config", folder / "unknown.toml", "--data", folder / "unused"]
        refusal = run_varve(command, *options, "--listen", "127.0.0.1:0").stderr
        for key in re.search("the settings are (.*)", refusal)[1].split(", "):
            yield f"{command} {key}"
