"""The tour: what it shows, and that nothing of it is left however it ends."""

import contextlib
import re
import signal
import urllib.request
from pathlib import Path

import pytest
from harness.cli import Cli
from harness.server import PATIENCE, eventually


@pytest.fixture
def cli(tmp_path):
    """Commands with a temporary folder of their own, in which nothing may be left."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    commands = Cli(tmp_path)
    commands.env |= {"TMPDIR": str(scratch), "BROWSER": "", "DISPLAY": "", "WAYLAND_DISPLAY": ""}
    yield commands
    assert not list(scratch.iterdir())
    assert not working_in(scratch)


def working_in(folder):
    """The processes whose working folder is, or was, in that one."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            found += [link.parent.name] * link.readlink().is_relative_to(folder)
    return found


def test_it_shows_the_past_and_both_followers(cli):
    # The user's own server and token have no part in it.
    cli.env |= {"VARVE_SERVER": "not an address", "VARVE_TOKEN": "wrong"}
    steps = cli.out("demo").split("\n$ ")

    def shown(command):
        return [step for step in steps if re.match(command, step, re.S)]

    assert re.search(r"^reading +2190 ", *shown("varve import"), re.M)
    assert re.search(r"^Tarn +12\.5$", *shown("varve query.*--as-of"), re.M)
    assert re.search(r"12\.5 +14\.1 .*sonar survey", *shown("varve history"))
    before, after = shown("sqlite3")
    assert "Tarn|14.1\n" in before
    assert "Mill Pool" not in before
    assert "Mill Pool|10.5\n" in after
    west = re.search(r"west=(\S+)", *shown("varve serve.*--remote"))[1]
    assert re.search(r"^Mill Pool +10\.5$", *shown(f"varve query.*--server {west}"), re.M)
    assert re.search(r"^http://127\.0\.0\.1:\d+/$", steps[-1], re.M)


def test_on_a_terminal_it_opens_the_console_and_writes_until_enter(cli):
    browser = cli.folder / "browser"
    browser.write_text('#!/bin/sh\necho "$1" >"$0.part" && mv "$0.part" "$0.url"\n')
    browser.chmod(0o755)
    cli.env["BROWSER"] = str(browser)
    with cli.terminal("demo", "--data", "kept") as terminal:
        terminal.expect("# Follow")
        url = re.search(r"http://\S+", terminal.expect(r"\[Y/n\] "))[0]
        terminal.type("\n")
        eventually((cli.folder / "browser.url").exists, "the browser")
        assert (cli.folder / "browser.url").read_text() == url + "\n"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, timeout=PATIENCE) as page:
            assert b"<title>Varve" in page.read()

        def counts():
            line = terminal.expect(r"\d+ on west").rpartition("readings:")[2]
            return [int(count) for count in re.findall(r"\d+", line)]

        written = counts()[0]
        eventually(lambda: min(counts()) > written, "later readings to reach both followers")
        terminal.type("\n")
        terminal.expect("To go on")
        assert terminal.process.wait(PATIENCE) == 0

    kept = Cli(cli.folder, "--data", "kept")
    assert kept.json("query", "lakes", "[:find (count ?r) . :where [?r :reading/id]]") > written
    assert kept.json("sink", "list", "lakes") == []
    assert "not empty" in cli.error("demo", "--data", "kept")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_ends_it_cleanly(cli, number):
    with cli.start("demo") as process:
        assert any(b"varve import" in line for line in process.stdout)
        process.send_signal(number)
        assert b"interrupted" in process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == 1


def test_a_reader_that_has_had_enough_ends_it_cleanly(cli):
    with cli.start("demo") as process:
        assert any(b"listening on" in line for line in process.stdout)
        process.stdout.close()
        assert process.wait(PATIENCE) == 1
