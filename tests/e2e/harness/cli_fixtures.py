"""Fixtures for the tests of the `varve` command."""

import pytest

from harness.cli import Cli, load_lakes


@pytest.fixture
def bare_cli(tmp_path):
    """Commands with no options added. They must not call the default server."""
    return Cli(tmp_path)


@pytest.fixture(params=["folder", "server"])
def cli(request, tmp_path):
    """Commands on a folder, and again on a server."""
    if request.param == "folder":
        return Cli(tmp_path, "--data", tmp_path / "data")
    return Cli(tmp_path, "--server", request.getfixturevalue("server").address)


@pytest.fixture
def lakes(cli):
    """As `cli`, with the database `lakes` at t 2."""
    return load_lakes(cli)
