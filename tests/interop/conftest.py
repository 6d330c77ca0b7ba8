"""A real server with one database, for outside clients to drive."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from harness.client import Client
from harness.server import Server
from harness.shop import SCHEMA


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as running:
        yield running


@pytest.fixture
def shop(server):
    """Our own way into the database "shop". Corium's Python client cannot create one."""
    with Client(server.address) as client:
        yield client.create("shop", SCHEMA)
