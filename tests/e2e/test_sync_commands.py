"""`varve sync`, and the options of `varve serve` that go with it."""

import csv
import io
import json
import shlex

import pytest
from harness import edn
from harness.cli import Cli
from harness.server import eventually
from satellite.device import CallFailed
from satellite.fixtures import NOTES, OWN, add_note, create_notes
from satellite.tokens import SECRET, claims_of, encoded, signature, token

pytest_plugins = ["harness.cli_fixtures", "satellite.fixtures"]

STRING = ":db/valueType :db.type/string"
KEY = f"{STRING} :db/unique :db.unique/identity"


def test_enable_list_and_disable(cli):
    cli.run("db", "create", "notes", "--schema", "-", stdin=NOTES)
    assert cli.json("sync", "list", "notes") == []
    assert "varve sync enable" in cli.error("sync", "codegen", "notes")

    enable = ["sync", "enable", "notes", "note", "--read", OWN, "--columns", "id, owner"]
    done = {"database": "notes", "table": "note", "t": 1}
    assert cli.json(*enable) == done | {"changed": True}
    assert cli.json(*enable) == done | {"changed": False}
    assert "note is enabled already" in cli.run(*enable).stderr

    listed = {"table": "note", "read": OWN, "write": None, "columns": ["id", "owner"]}
    assert cli.json("sync", "list", "notes") == [listed]
    assert len(edn.read(cli.out("sync", "list", "notes", "--format", "edn"))) == 1
    rows = csv.DictReader(io.StringIO(cli.out("sync", "list", "notes", "--format", "csv")))
    assert list(rows) == [listed | {"write": "", "columns": "id,owner"}]
    assert OWN in cli.out("sync", "list", "notes")

    assert "no --read rule" in cli.run("sync", "enable", "notes", "note", "--write", "true").stderr
    replaced = {"table": "note", "read": None, "write": "true", "columns": None}
    assert cli.json("sync", "list", "notes") == [replaced]

    assert cli.json("sync", "disable", "notes", "note")["changed"]
    assert not cli.json("sync", "disable", "notes", "note")["changed"]
    assert cli.json("sync", "list", "notes") == []


def test_enable_says_what_it_widens_or_leaves_open(cli):
    pins = f"""[{{:db/ident :pin/id {KEY}}} {{:db/ident :pin/label {STRING} :varve/required true}}
        {{:db/ident :pin/note :db/valueType :db.type/ref :varve/refersTo :note/id}}]"""
    cli.run("db", "create", "notes", "--schema", "-", stdin=NOTES)
    cli.run("transact", "notes", "-", stdin=pins)

    def enable(line):
        return cli.run("sync", "enable", "notes", *shlex.split(line)).stderr

    assert "readable even if" in cli.error("sync", "enable", "notes", "pin")
    enable(f"note --read '{OWN}'")
    assert len(enable("pin --read true --write true").splitlines()) == 1
    assert "readable even if" in cli.error("sync", "disable", "notes", "note")

    narrowed = enable("pin --read true --write true --columns id")
    assert "foreign key note is left out" in narrowed
    assert "required column label is left out" in narrowed

    widened = enable("pin --read true")
    assert "also get these columns: label, note" in widened
    assert "--columns list is dropped" in widened
    assert "--write rule is dropped" in widened
    assert "--read rule is dropped; it was: true" in enable("pin")


def test_codegen_writes_the_module(cli):
    create_notes(cli)
    module = cli.out("sync", "codegen", "notes")
    assert "export const schema" in module
    assert "owner" in module
    assert cli.json("sync", "codegen", "notes")["module"] == module


def test_what_is_refused_names_its_cause_and_changes_nothing(cli):
    others = f"""[{{:db/ident :loose/text {STRING}}}
        {{:db/ident :sale/id {KEY}}} {{:db/ident :sale/order {STRING}}}
        {{:db/ident :pin/id {KEY}}}
        {{:db/ident :pin/note :db/valueType :db.type/ref :varve/refersTo :note/id}}]"""
    cli.run("db", "create", "notes", "--schema", "-", stdin=NOTES)
    cli.run("transact", "notes", "-", stdin=others)
    for line, cause in [
        ("enable nowhere note", "nowhere"),
        ("list nowhere", "nowhere"),
        ("clients nowhere", "nowhere"),
        ("enable notes nothing", "nothing"),
        ("enable notes loose", "loose"),
        ("enable notes sale", "order"),
        ("enable notes pin", "note"),
        ("enable notes note --columns id,colour", "colour"),
        ("enable notes note --read 'colour = 1'", "colour"),
        ("enable notes note --write 'owner = = 1'", "syntax"),
        ("disable notes nothing", "nothing"),
        ("revoke notes stranger", "stranger"),
    ]:
        assert cause in cli.error("sync", *shlex.split(line)), line
    assert cli.json("db", "stats", "notes")["basis_t"] == 1
    cli.run("sync", "enable", "notes", "sale", "--columns", "id")


def test_a_schema_change_that_devices_could_not_apply_is_refused(notes):
    device = notes.device()
    basis = notes.cli.json("db", "stats", "notes")["basis_t"]
    for change, cause in [
        (f"[{{:db/ident :note/order {STRING}}}]", "order"),
        ("[[:db/add :note/body :db/cardinality :db.cardinality/many]]", "body"),
    ]:
        refusal = notes.cli.error("transact", "notes", "-", stdin=change)
        assert cause in refusal
        assert "device" in refusal
    assert notes.cli.json("db", "stats", "notes")["basis_t"] == basis

    notes.cli.run("transact", "notes", "-", stdin=f"[{{:db/ident :note/colour {STRING}}}]")
    device.until(lambda: "colour" in device.statements[-1])


def test_clients_and_revoke(notes):
    ann, bo = notes.device("ann"), notes.device("bo")
    ann.insert("note", id="1", owner="ann", body="")
    ann.insert("note", id="2", owner="bo", body="")

    def clients():
        return {d.pop("user"): d for d in notes.cli.json("sync", "clients", "notes")}

    quiet = {"connected": True, "revoked": False, "subscriptions": 1, "refusals": 0}
    assert clients()["bo"] == quiet | {"device": bo.id, "last_write": None, "last_refusal": None}
    writer = clients()["ann"]
    assert writer["refusals"] == 1
    assert "rule" in writer["last_refusal"]
    assert writer["last_write"].endswith("Z")

    assert notes.cli.json("sync", "revoke", "notes", ann.id)["changed"]
    assert ann.socket.end().code == 1008
    with pytest.raises(CallFailed, match="revoked"):
        ann.connect(notes.address)
    eventually(lambda: notes.connected() == {bo.id}, "the revoked device to be gone")

    notes.server.stop()
    folder = Cli(notes.cli.folder, "--data", notes.server.data)
    assert not folder.json("sync", "revoke", "notes", ann.id)["changed"]
    states = {(d["revoked"], d["connected"]) for d in folder.json("sync", "clients", "notes")}
    assert states == {(True, False), (False, False)}


@pytest.mark.parametrize(("ending", "warns"), [("\r\n", False), (" \n", True), ("\n\n", True)])
def test_white_space_after_a_secret_is_pointed_out(bare_cli, ending, warns):
    args = ["sync", "token", "--sub", "ann", "--key-file", "-"]
    assert ("white space" in bare_cli.run(*args, stdin="k" * 32 + ending).stderr) == warns


def test_token_is_signed_as_other_libraries_do(bare_cli, key_file):
    args = ["sync", "token", "--sub", 'a"n', "--key-file", key_file, "--alg", "hs512", "--db", "7"]
    args += ["--expires-in", "2m", "--issuer", "us", "--audience", "app"]
    for claim in ["team=7", 'code="7"', "zip=007", 'roles=["a"]', "sum=a=b", "empty="]:
        args += ["--claim", claim]
    text = bare_cli.out(*args).removesuffix("\n")
    data, _, signed = text.rpartition(".")
    assert signed == encoded(signature(data.encode(), "HS512", SECRET))
    claims = claims_of(text)
    assert claims.pop("exp") - claims.pop("iat") == 120
    own = {"team": 7, "code": "7", "zip": "007", "roles": ["a"], "sum": "a=b", "empty": ""}
    assert claims == {"sub": 'a"n', "db": "7", "iss": "us", "aud": "app"} | own


def test_a_secret_is_bytes(bare_cli):
    secret = b"\xff\xfe\x00" + SECRET + b"\n"
    args = ["sync", "token", "--sub", "ann", "--key-file", "-"]
    data, _, signed = bare_cli.json(*args, stdin=secret + b"\n")["token"].rpartition(".")
    assert signed == encoded(signature(data.encode(), "HS256", secret))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sync enable notes --data d", "TABLE is required"),
        ("sync enable notes note --read '' --data d", "--read: the value is empty"),
        ("sync enable notes note --columns a,,b --data d", "has an empty name"),
        ("sync enable notes \udcff --data d", "TABLE: it is not UTF-8"),
        ("sync token --key-file k", "--sub is required"),
        ("sync token --sub a --key-file k --alg none", "use HS, RS or ES"),
        ("sync token --sub a --key-file k --claim team", "is not NAME=VALUE"),
        ("sync token --sub a --key-file k --claim exp=1", "--expires-in"),
        ("sync token --sub a --key-file k --claim a=1 --claim a=2", "set twice"),
        ("sync token --sub a --key-file k --expires-in 0", "from 1s"),
        # The folder cannot be made, so not even a broken guard would listen.
        ("serve --data /dev/null/d --sync-issuer us", "add --sync-key-file"),
        ("serve --data /dev/null/d --sync-key-file k --sync-alg none", "use HS, RS or ES"),
        ("serve --data /dev/null/d --sync-key-file k --max-snapshot-rows 0", "from 1"),
    ],
)
def test_wrong_sync_usage_exits_2(bare_cli, line, message):
    assert message in bare_cli.error(*shlex.split(line), status=2)
    assert not list(bare_cli.folder.iterdir())


def test_a_key_that_will_not_do_is_named(bare_cli, key_file):
    (bare_cli.folder / "short").write_text("secret\n")
    (bare_cli.folder / "huge").write_bytes(bytes(100_000))
    serve = ["serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--sync-key-file"]
    for command in (serve, ["sync", "token", "--sub", "ann", "--key-file"]):
        assert "missing: cannot read the key" in bare_cli.error(*command, "missing")
        assert "huge: it is too large" in bare_cli.error(*command, "huge")
        weak = bare_cli.error(*command, "short")
        assert "short: " in weak
        assert "32" in weak
    assert "PEM" in bare_cli.error(*serve, key_file, "--sync-alg", "RS256")


def test_a_taken_http_port_is_named(bare_cli, notes):
    refusal = bare_cli.error("serve", "--listen", "127.0.0.1:0", "--http", notes.address)
    assert f"--http: cannot listen on {notes.address}" in refusal


def test_the_config_file_has_the_options(tmp_path, start_server, key_file, new_device):
    settings = {"http": "127.0.0.1:0", "sync-key-file": key_file.name, "sync_alg": "HS384"}
    settings |= {"max-snapshot-rows": 1}
    config = tmp_path / "varve.toml"
    config.write_text("".join(f"{name} = {json.dumps(v)}\n" for name, v in settings.items()))
    server = start_server("--config", config)
    first, second = server.log().splitlines()[-2:]
    assert (first[:8], second[:13]) == ("http on ", "listening on ")

    cli = Cli(tmp_path, "--server", server.address)
    create_notes(cli)
    add_note(cli, "1")
    add_note(cli, "2")
    device = new_device(token(alg="HS384")).connect(first[8:]).subscribe("note", "this.id = '1'")
    assert list(device.rows["note"]) == ["1"]
    with pytest.raises(CallFailed, match="max-snapshot-rows"):
        new_device(token(alg="HS384")).connect(first[8:]).subscribe("note")
