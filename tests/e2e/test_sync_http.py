"""The HTTP port of a server of devices: its routes, its handshakes, and its bounds."""

import base64
import contextlib
import io
import json
import resource
import sqlite3
import zipfile

import pytest
from harness.server import eventually
from satellite.device import sat
from satellite.fixtures import create_notes, get, http_address
from satellite.tokens import token
from satellite.websocket import CLOSE, PING, PONG, Closed, Refused, WebSocket, connect

pytest_plugins = ["satellite.fixtures"]

MIGRATIONS = "/api/migrations?dialect=sqlite"


def refusal(address, **options):
    with pytest.raises(Refused) as caught:
        WebSocket(address, **options).opened()
    return caught.value


def test_without_a_key_devices_are_refused(server):
    address = http_address(server)
    assert get(address, "/api/status")[0] == 200
    refused = refusal(address)
    assert refused.status == 503
    assert "--sync-key-file" in refused.text


def test_routes(notes):
    assert get(notes.address, "/api/status")[:2] == (200, b"ready\n")
    assert get(notes.address, "/api/status", "HEAD")[:2] == (200, b"")
    assert get(notes.address, "/api/status", "POST")[0] == 405
    assert get(notes.address, "/ws")[0] == 400
    assert get(notes.address, "/api")[0] == 404


def test_migrations_come_as_a_zip(notes):
    colour = "[{:db/ident :note/colour :db/valueType :db.type/string}]"
    notes.cli.run("transact", "notes", "-", stdin=colour)
    status, body, headers = get(notes.address, MIGRATIONS)
    assert (status, headers["Content-Type"]) == (200, "application/zip")
    archive = zipfile.ZipFile(io.BytesIO(body))
    first, last = sorted({name.split("/")[0] for name in archive.namelist()})
    assert last == notes.cli.json("sync", "codegen", "notes")["schema_version"]

    statements = []
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        for version in (first, last):
            database.executescript(archive.read(f"{version}/migration.sql").decode())
            metadata = json.loads(archive.read(f"{version}/metadata.json"))
            ops = [sat("SatOpMigrate").FromString(base64.b64decode(op)) for op in metadata["ops"]]
            assert {op.version for op in ops} == {version}
            statements += [statement.sql for op in ops for statement in op.stmts]
            fixed = {"format": "SatOpMigrate", "protocol_version": "Electric.Satellite"}
            assert metadata == fixed | {"version": version, "ops": metadata["ops"]}
        columns = [column[1] for column in database.execute("PRAGMA table_info(note)")]
    assert columns == ["id", "owner", "body", "colour"]
    assert statements == notes.device().statements

    later = zipfile.ZipFile(io.BytesIO(get(notes.address, f"{MIGRATIONS}&version={first}")[1]))
    assert sorted(later.namelist()) == [f"{last}/metadata.json", f"{last}/migration.sql"]
    assert get(notes.address, f"{MIGRATIONS}&version={last}")[:2] == (204, b"")
    assert get(notes.address, "/api/migrations?dialect=oracle")[0] == 403
    assert get(notes.address, "/api/migrations")[0] == 403

    create_notes(notes.cli, "second")
    status, body, _ = get(notes.address, MIGRATIONS)
    assert (status, b"?db=" in body) == (400, True)
    assert get(notes.address, f"{MIGRATIONS}&db=second")[0] == 200
    assert get(notes.address, f"{MIGRATIONS}&db=third")[0] == 404


def test_beyond_loopback_migrations_need_a_token_of_their_database(start_notes):
    # The resolver reads this as 127.0.0.1, but the server takes it for a name, which may be any.
    notes = start_notes("--insecure", http="127.1:0")

    def status(query, text):
        return get(notes.address, MIGRATIONS + query, Authorization=f"Bearer {text}")[0]

    code, _, headers = get(notes.address, MIGRATIONS)
    assert (code, headers["WWW-Authenticate"]) == (401, "Bearer")
    assert get(notes.address, "/api/status")[0] == 200
    assert status("", token()) == 200
    assert status("", token(exp=1)) == status("", token(alg="none")) == 401

    create_notes(notes.cli, "second")
    assert status("", token(db="second")) == status("&db=second", token(db="second")) == 200
    assert status("&db=notes", token(db="second")) == 403
    assert status("&db=absent", token(db="second")) == 403
    assert status("&db=notes", token()) == 400


def test_migrations_need_a_token_behind_a_proxy(notes):
    proxied = {"X-Forwarded-For": "192.0.2.1"}
    assert get(notes.address, MIGRATIONS)[0] == 200
    assert get(notes.address, MIGRATIONS, **proxied)[0] == 401
    assert get(notes.address, MIGRATIONS, Authorization=f"Bearer {token()}", **proxied)[0] == 200


def test_the_subprotocol_is_checked(notes):
    for offer, agreed in [
        ("electric.0.10", "electric.0.10"),
        ("electric.0.11", "electric.0.11"),
        ("chat, electric.0.10,electric.0.12, electric.0.13", "electric.0.12"),
    ]:
        with WebSocket(notes.address, headers={"Sec-WebSocket-Protocol": offer}) as socket:
            assert socket.opened().subprotocol == agreed
    for offer in [
        None,
        "",
        "chat",
        "electric.0.9",
        "electric.0.13",
        "electric.0.1",
        "electric.1.12",
    ]:
        refused = refusal(notes.address, headers={"Sec-WebSocket-Protocol": offer})
        assert (refused.status, "electric.0.10" in refused.text) == (400, True)
    assert refusal(notes.address, path="/other").status == 404
    assert refusal(notes.address, headers={"Sec-WebSocket-Key": None}).status == 400
    assert refusal(notes.address, headers={"Sec-WebSocket-Version": "8"}).status == 426


def test_pings_and_closes_are_answered(notes):
    device = notes.device()
    device.socket.send(b"there?", PING)
    assert device.socket.next_frame() == (PONG, b"there?")
    device.socket.send((1000).to_bytes(2), CLOSE)
    assert device.socket.end().code == 1000
    eventually(lambda: not notes.connected(), "the device to be gone")


def test_a_quiet_device_is_pinged_and_a_dead_one_dropped(start_notes):
    notes = start_notes("--sync-keepalive", "700ms")
    device = notes.device()
    for _ in range(4):
        opcode, payload = device.socket.next_frame()
        assert opcode == PING
        device.socket.send(payload, PONG)
    with pytest.raises(Closed):
        while True:
            assert device.socket.next_frame()[0] == PING
    eventually(lambda: not notes.connected(), "the device to be gone")


def test_devices_are_bounded_and_idle_connections_make_room(start_notes):
    notes = start_notes("--max-devices", 2)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        first = notes.device()
        idle = [stack.enter_context(connect(notes.address)) for _ in range(700)]
        for begun in [
            b"GET /ws HTTP/1.1\r\nHost",
            b"GET /ws HTTP/1.1\r\nContent-Length: 9\r\n\r\n",
        ]:
            for _ in range(200):
                stack.enter_context(connect(notes.address)).sendall(begun)
        second = notes.device()
        assert idle[0].recv(1) == b""
        assert get(notes.address, "/api/status")[0] == 200
        assert refusal(notes.address).status == 503

    second.insert("note", id="1", owner="ann", body="")
    first.until(lambda: first.rows["note"])
    second.drop()
    eventually(lambda: notes.connected() == {first.id}, "a place")
    assert list(notes.device().rows["note"]) == ["1"]


def test_a_burst_beyond_the_soft_limit_on_files_is_served(start_notes):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        notes = start_notes()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    address = notes.address
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(WebSocket(address)) for _ in range(600)]
        assert {socket.opened().subprotocol for socket in sockets} == {"electric.0.12"}
        requests = [stack.enter_context(connect(address)) for _ in range(200)]
        for connection in requests:
            connection.sendall(b"GET /api/status HTTP/1.1\r\n\r\n")
        assert {connection.recv(12) for connection in requests} == {b"HTTP/1.1 200"}
