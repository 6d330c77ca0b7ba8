"""Canaries: secrets of every kind go in, rightly and wrongly, and none may come out."""

import contextlib
import json
import secrets
import sys
from pathlib import Path

import pytest
from access.locked import KEY, WRONG, as_holder, fetch, key_file, new_token
from harness.cli import Cli
from harness.ports import Ports
from harness.server import ROOT, eventually
from harness.shop import SCHEMA, item
from satellite.tokens import token
from sinks import foreign
from sinks.shared import HERE, connector_options, install

pytest_plugins = ["satellite.fixtures"]

# Someone else's connector, which repeats its config in whatever it says.
BLABBERING = """
import sys
sys.path.insert(0, sys.argv[2])
import foreign
from pathlib import Path

def apply(self, request):
    config = request.materialization.config_json.decode()
    return {"applied": {"action_description": "applied " + config}}

def refuse(self, request):
    sys.exit("cannot open " + request.materialization.config_json.decode())

foreign.Session.apply, foreign.Session.open = apply, refuse
for response in foreign.Connector(Path(sys.argv[1])).materialize(foreign.frames()):
    sys.stdout.buffer.write(len(response).to_bytes(4, "little") + response)
    sys.stdout.buffer.flush()
"""

PASSWORD, SINK_SECRET, AWS_SECRET, SYNC_KEY = (secrets.token_hex(16) for _ in range(4))
JWT = token(key=SYNC_KEY.encode())


def require_none(canaries, text, where):
    """No stretch of 12 characters, so that one that was cut short or escaped counts too."""
    for canary in canaries:
        pieces = (canary[start : start + 12] for start in range(len(canary) - 11))
        assert not any(piece in text for piece in pieces), f"{where} has a secret: {text[-2000:]}"


def payloads(journal):
    """Each record of a journal, unmasked as docs/journal.md says."""
    for path in journal.glob("edits_*"):
        rest = path.read_bytes()[8:]
        while rest[:1] in (b"\x18", b"\x7e"):
            end = 1 + int.from_bytes(rest[1:5])
            body, rest = rest[13:end], rest[end + 4 :]
            mask = split_mix(int.from_bytes(body[18:26]))
            yield bytes(byte ^ next(mask) for byte in body[26:])


def split_mix(state):
    while True:
        word = state = (state + 0x9E3779B97F4A7C15) % 2**64
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        yield from (word ^ word >> 31).to_bytes(8, "little")


@pytest.fixture
def nowhere():
    """An address of ours, at which nothing listens."""
    with contextlib.closing(Ports()) as ports:
        yield ports.address()


def test_a_server_gives_away_no_secret(start_server, tmp_path, monkeypatch, nowhere, new_device):
    monkeypatch.setenv("SINK_SECRET", f'{SINK_SECRET[:16]}"\\{SINK_SECRET[16:]}')
    monkeypatch.setenv("PASSWORD", PASSWORD)
    monkeypatch.setenv("WEST", WRONG)
    (tmp_path / "sync.key").write_text(SYNC_KEY)
    (tmp_path / "blabbering.py").write_text(BLABBERING)
    foreign.write_descriptors(ROOT / "proto", tmp_path / "descriptors")
    command = [sys.executable, tmp_path / "blabbering.py", tmp_path / "descriptors", HERE]
    install(tmp_path / "connectors", "blabbering", *command)
    server = start_server(
        *("--server-key-file", key_file(tmp_path), "--sync-key-file", tmp_path / "sync.key"),
        *("--cluster-name", "east", "--remote", f"west={nowhere}"),
        *("--remote-token", "west=env:WEST", "--connectors", tmp_path / "connectors"),
    )
    anybody = Cli(tmp_path, "--server", server.address)
    secret = new_token(as_holder(anybody, KEY), "root", "--admin", "*")
    root = as_holder(anybody, secret)
    root.run("db", "create", "shop", "--schema", "-", stdin=SCHEMA)
    root.run("transact", "shop", "-", stdin=item("a"))
    root.run("sync", "enable", "shop", "item", "--read", "true")
    new_device(JWT).connect(server.http).subscribe("item")
    root.run("dup", "add", "shop", "west")
    config = {"path": str(tmp_path / "kept"), "token": "env:SINK_SECRET"}
    root.run("sink", "add", "shop", "copy", *connector_options(tmp_path, "blabbering", config))
    eventually(lambda: "cannot open" in root.out("sink", "list", "shop"), "the sink to fail")

    url = f"postgresql://app:{PASSWORD}@{nowhere}/shop"
    plain = f"postgresql://app@{nowhere}/shop"
    said = [
        root.error(*args)
        for args in [
            ("sink", "add", "shop", "pg", url),
            ("sink", "add", "shop", "pg", f"{plain}?password={PASSWORD}"),
            ("sink", "add", "shop", "pg", plain, "--password", "env:PASSWORD"),
            ("sink", "add", "shop", url, "sqlite:copy.db"),
            ("sink", "remove", "shop", url),
            ("db", "delete", secret),
            ("db", "list", "--token", WRONG),
            ("db", "list", "--token", JWT),
            ("token", "revoke", secret),
            ("token", "create", "web", "--read", secret),
            ("sync", "revoke", "shop", JWT),
        ]
    ]
    for listing in ["status", "token list", "sink list shop", "dup list shop", "sync list shop"]:
        said.append(json.dumps(root.json(*listing.split())))
    migrations = "/api/migrations?dialect=sqlite"
    assert fetch(server.http, "GET", migrations, JWT)[0] == 200
    for target in ["/v1/overview", "/metrics", migrations, f"/v1/databases/{secret}", f"/{JWT}"]:
        for shown in (secret, WRONG, JWT + "x"):
            said.append(fetch(server.http, "GET", target, shown)[1].decode(errors="replace"))
    # The store and the backup are compressed, but have nothing that was not in the journal.
    journal = b"".join(payloads(server.data / "journal"))
    assert b"env:SINK_SECRET" in journal
    root.run("backup", "--all", tmp_path / "backup")
    server.stop()

    assert "applied {" in server.log()
    canaries = [KEY, WRONG[6:], secret[6:], PASSWORD, SINK_SECRET, SYNC_KEY, JWT.split(".")[2]]
    require_none(canaries, server.log(), "the log")
    for text in said:
        require_none(canaries, text, "an answer")
    require_none(canaries, journal.decode("latin1"), "the journal")

    restored = Cli(tmp_path, "--data", tmp_path / "restored")
    restored.run("restore", tmp_path / "backup", "shop")
    assert restored.json("token", "list") == []


def test_a_command_does_not_repeat_a_secret_in_the_wrong_place(tmp_path, nowhere):
    cli = Cli(tmp_path)
    cli.env |= {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": AWS_SECRET}
    cli.env |= {"AWS_ENDPOINT_URL": f"http://{nowhere}", "AWS_MAX_ATTEMPTS": "1"}
    cli.env |= {"AWS_ENDPOINT_URL_S3": "", "VARVE_SERVER": nowhere}
    url = f"postgresql://app:{PASSWORD}@{nowhere}/shop"
    serve = ["serve", "--data", "data", "--listen", "127.0.0.1:0"]
    remote = [*serve, "--cluster-name", "east", "--remote", f"west={nowhere}", "--remote-token"]
    (tmp_path / "varve.toml").write_text(f'remote-token = ["west={WRONG}\n')
    (tmp_path / "key.toml").write_text(f'server-key-file = "{KEY}"\n')
    for args in [
        ["status", WRONG],
        ["status", f"--tokn={WRONG}"],
        ["status", "--token", WRONG + "\n"],
        ["status", "--server", f"http://app:{PASSWORD}@{nowhere}"],
        ["sink", "add", "shop", "a", "b", url],
        ["import", "shop", url, "--data", "data"],
        ["restore", "s3://bucket/backup", "shop", "--data", "data"],
        ["restore", f"s3://id:{AWS_SECRET}@bucket/backup", "shop", "--data", "data"],
        [*remote, WRONG],
        [*remote, f"west={KEY}"],
        [*serve, "--config", "varve.toml"],
        [*serve, "--server-key-file", KEY],
        [*serve, "--config", tmp_path / "key.toml"],
    ]:
        with cli.start(*args) as process:
            out, err = process.communicate(timeout=30)
        assert process.returncode in (1, 2), args
        require_none([WRONG[6:], KEY, PASSWORD, AWS_SECRET], (out + err).decode(), args[:2])


def test_a_key_that_looks_like_a_token_is_masked_like_one(start_server, tmp_path):
    key = "varve_" + KEY
    server = start_server("--server-key-file", key_file(tmp_path, key))
    cli = as_holder(Cli(tmp_path, "--server", server.address), key)
    said = cli.error("token", "revoke", key) + cli.error("db", "delete", key)
    assert "token.revoke" in server.log()
    require_none([KEY], said + server.log(), "an error or the log")


@pytest.mark.parametrize(("mode", "warned"), [(0o644, True), (0o640, False)])
def test_a_key_that_every_user_may_read_is_warned_of(start_server, tmp_path, mode, warned):
    path = key_file(tmp_path)
    path.chmod(mode)
    assert ("chmod o-r" in start_server("--server-key-file", path).log()) == warned


@pytest.mark.parametrize("output", ["table", "json"])
def test_a_secret_that_cannot_be_printed_is_said_to_be_lost(tmp_path, output):
    cli = Cli(tmp_path, "--data", tmp_path / "data")
    create = ["token", "create", "root", "--admin", "*", "--format", output]
    with Path("/dev/full").open("wb") as full, cli.start(*create, stdout=full) as process:
        _, err = process.communicate(timeout=30)
    assert process.returncode == 1
    assert b"created the token root, but its secret is lost" in err
