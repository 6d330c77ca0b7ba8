"""One server for a module's tests, and a new database for each."""

import pytest
from harness.server import Server

from http_api.client import Api
from http_api.lakes import create


@pytest.fixture(scope="module")
def http_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("http")) as server:
        yield server


@pytest.fixture
def api(http_server):
    """An empty database "lakes" with that schema."""
    client = create(Api(http_server))
    yield client
    client.call("DELETE", "")
