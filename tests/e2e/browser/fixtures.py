"""Debian's Chromium, and a server with something to show."""

import shutil

import pytest
from harness.cli import Cli, load_lakes
from harness.server import PATIENCE, Server
from playwright.sync_api import expect, sync_playwright

from browser.console import Console

# They follow the two of load_lakes, so Tarn's depth is 12, 14 and 15 at t 1, 2 and 3.
LATER = """
[{:lake/name "Tarn" :lake/depth 15} [:db/retract [:lake/name "Tarn"] :lake/outflow]]
[{:db/id :lake/depth :db/doc "In metres"}]
"""


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium")
    assert program, "these tests need Chromium: apt-get install chromium"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as it:
        yield it


@pytest.fixture
def console(chromium):
    """A test fails if the page throws, breaks its policy, or asks anything of another origin."""
    # Drawing animations without a GPU would take most of the tests' time.
    with chromium.new_context(
        viewport={"width": 1280, "height": 800}, reduced_motion="reduce"
    ) as context:
        tab = Console(context.new_page())
        yield tab
    assert tab.offences == []


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    """A server with the database "lakes", which tests leave as it is, and its `cli`."""
    folder = tmp_path_factory.mktemp("lakes")
    with Server(folder) as server:
        server.cli = load_lakes(Cli(folder, "--server", server.address))
        server.cli.run("transact", "lakes", "-", stdin=LATER)
        yield server
