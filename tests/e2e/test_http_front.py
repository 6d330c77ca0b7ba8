"""What stands before every HTTP route: the listener, Host and Origin, the gate, and bodies."""

import http.client
import json
import subprocess

import pytest
from harness.cli import Cli, load_lakes
from harness.ports import Ports
from harness.server import PATIENCE
from satellite.fixtures import create_notes, get
from satellite.tokens import token
from satellite.websocket import WebSocket

pytest_plugins = ["harness.cli_fixtures", "satellite.fixtures"]

APP = "https://app.example"
# The resolver reads this as 127.0.0.1, but the server takes it for a name, which may be any.
BEYOND_LOOPBACK = "127.1:0"


def lock(server):
    """Makes the server's first token, and returns commands that have it."""
    cli = Cli(server.data.parent, "--server", server.address)
    secret = cli.out("token", "create", "root", "--admin", "*").strip()
    return Cli(cli.folder, *cli.options, "--token", secret)


def bearer(cli, name, *grants):
    return {"Authorization": "Bearer " + cli.out("token", "create", name, *grants).strip()}


def test_http_may_be_off_unless_devices_need_it(start_server, bare_cli, key_file):
    assert "http on" not in start_server("--http", "off").log()
    flags = ["--listen", "127.0.0.1:0", "--http", "off", "--sync-key-file", key_file]
    assert "devices connect over HTTP" in bare_cli.error("serve", *flags)


def test_beyond_loopback_takes_a_token_or_consent(server, bare_cli, key_file):
    flags = ["--listen", "127.0.0.1:0", "--http", BEYOND_LOOPBACK, "--sync-key-file", key_file]
    assert "--insecure" in bare_cli.error("serve", *flags)
    root = lock(server)
    server.flags += ["--http", BEYOND_LOOPBACK]
    server.restart()
    assert "has no TLS" in server.log()
    assert get(server.http, "/v1/status", Host="db.example")[0] == 401
    headers = bearer(root, "reader", "--read", "*")
    assert get(server.http, "/v1/status", Host="db.example", **headers)[0] == 200


def test_a_name_that_was_pointed_here_is_refused(start_server):
    server = start_server("--http-host", "DB.example")
    for host in ("localhost:1", "[::1]", "db.example:443"):
        assert get(server.http, "/v1/status", Host=host)[0] == 200
    for path in ("/v1/status", "/", "/api/status", "/absent"):
        same_origin = {"Host": "other.example", "Origin": "http://other.example"}
        status, body, _ = get(server.http, path, **same_origin)
        assert (status, "--http-host" in json.loads(body)["error"]["remedy"]) == (403, True)


def test_only_listed_origins_may_call(start_server):
    server = start_server("--http-origin", APP)
    creating = (server.http, "/v1/databases/made", "PUT")
    for origin in ("https://other.example", "null", "", "http://127.0.0.1:1", APP + ":444"):
        for method in ("PUT", "OPTIONS"):
            status, _, headers = get(*creating[:2], method, Origin=origin)
            assert (status, headers["Access-Control-Allow-Origin"]) == (403, None)
    assert get(server.http, "/v1/databases/made")[0] == 404
    assert get(*creating, Origin=f"http://{server.http}")[0] == 201

    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert get(server.http, "/v1/status", **foreign, **{"Sec-Fetch-Dest": "script"})[0] == 403
    assert get(server.http, "/v1/status", **foreign, **{"Sec-Fetch-Dest": "document"})[0] == 200

    lock(server)
    asked = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "a,b"}
    status, _, headers = get(*creating[:2], "OPTIONS", Origin=APP, **asked)
    assert (status, headers["Access-Control-Allow-Headers"]) == (204, "a,b")
    assert "PUT" in headers["Access-Control-Allow-Methods"]
    status, _, headers = get(*creating, Origin=APP)
    assert (status, headers["Access-Control-Allow-Origin"], headers["Vary"]) == (401, APP, "Origin")


def test_devices_come_from_any_page_and_need_no_token_of_the_servers(notes):
    root = lock(notes.server)
    create_notes(root, "second")
    page = {"Origin": APP, "Host": "sync.example"}
    with WebSocket(notes.address, headers=page) as socket:
        socket.opened()
    assert get(notes.address, "/api/status")[0] == 200

    def migrations(database, **headers):
        return get(notes.address, f"/api/migrations?dialect=sqlite&db={database}", **headers)[0]

    reader = bearer(root, "reader", "--read", "notes")
    assert migrations("notes") == migrations("notes", Authorization="Bearer wrong") == 401
    assert migrations("notes", Authorization=f"Bearer {token(db='notes')}") == 200
    assert migrations("notes", **reader) == 200
    assert [migrations(name, **reader) for name in ("second", "absent", "")] == [403] * 3


@pytest.mark.parametrize("framing", [[], ["--header", "Transfer-Encoding: chunked"]])
def test_curl_sends_large_bodies(start_server, tmp_path, framing):
    server = start_server("--max-transaction-bytes", "4MiB")
    root = load_lakes(lock(server))

    def transact(size, *flags):
        body = json.dumps([{"lake/name": "Large", "lake/note": "n" * size}])
        command = ["curl", "--silent", "--noproxy", "*", "--json", "@-", *framing, *flags]
        command += ["--expect100-timeout", str(PATIENCE), "--output", tmp_path / "answer"]
        command += ["--write-out", "%{http_code} %{size_upload}"]
        command += [f"http://{server.http}/v1/databases/lakes/transact"]
        done = subprocess.run(
            command, input=body, capture_output=True, text=True, timeout=PATIENCE, check=False
        )
        return tuple(map(int, done.stdout.split()))

    as_root = ["--oauth2-bearer", root.options[-1]]
    assert transact(2_000_000) == (401, 0)
    assert transact(2_000_000, *as_root)[0] == 200
    assert transact(5_000_000, *as_root)[0] == 413
    assert "--max-transaction-bytes" in (tmp_path / "answer").read_text()
    assert root.basis() == 3


def test_a_client_that_sends_everything_first_still_hears_the_refusal(server):
    lock(server)
    connection = http.client.HTTPConnection(server.http, timeout=PATIENCE)
    connection.request("POST", "/v1/databases/lakes/transact", bytes(20_000_000))
    with connection.getresponse() as response:
        assert json.load(response)["error"]["code"] == "unauthenticated"


def test_a_denied_token_is_reported_whichever_server_is_down(server, bare_cli):
    weak = bearer(lock(server), "weak", "--read", "none")["Authorization"].split()[1]
    ports = Ports()
    servers = ["--server", f"{ports.address()},{server.address}", "--retry-for", "1h"]
    assert "token" in bare_cli.error("status", *servers)
    assert "token" in bare_cli.error("status", *servers, "--token", "varve_wrong")
    assert "weak" in bare_cli.error("db", "create", "lakes", *servers, "--token", weak)
    assert bare_cli.json("status", *servers, "--token", weak)["role"] == "leader"
    ports.close()
