"""Fixtures that run real servers. The binary is $VARVE_BINARY, by default build/varve."""

import contextlib
import itertools

import pytest
from harness.server import Server


@pytest.fixture
def start_server(tmp_path):
    """A function that starts a server on a new folder, with the given flags."""
    numbers = itertools.count()
    with contextlib.ExitStack() as servers:
        yield lambda *flags: servers.enter_context(
            Server(tmp_path / f"server{next(numbers)}", *flags)
        )


@pytest.fixture
def server(start_server):
    """A server with default settings and no databases."""
    return start_server()
