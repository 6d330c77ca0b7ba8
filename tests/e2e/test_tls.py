"""TLS on every port that has it, with outside clients, and what each mismatch says."""

import json
import socket
import ssl
import subprocess
import threading

import grpc
import pytest
from certificates import Authority, openssl
from harness.cli import DEPTHS, Cli, load_lakes
from harness.client import Stub
from harness.cluster import Cluster
from harness.server import PATIENCE, Server, eventually
from satellite.fixtures import add_note, create_notes, get
from satellite.tokens import token
from satellite.websocket import PING, PONG

pytest_plugins = ["harness.cli_fixtures", "satellite.fixtures"]


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("stranger"))


@pytest.fixture(scope="module")
def secure(tmp_path_factory, authority):
    """A server with TLS and the database `lakes`."""
    folder = tmp_path_factory.mktemp("secure")
    with Server(folder, *authority.issue().flags) as server:
        load_lakes(Cli(folder, "--server", server.address, "--tls-ca", authority.file))
        yield server


def curl(*args):
    command = ["curl", "--silent", "--show-error", "--noproxy", "*", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)


def test_each_way_of_asking_for_tls(secure, authority, bare_cli):
    def depths(*flags, **variables):
        cli = Cli(bare_cli.folder, *flags)
        cli.env |= {name: str(value) for name, value in variables.items()}
        return cli.json("query", "lakes", DEPTHS)

    expected = [["Mere", 31], ["Tarn", 14]]
    by_name = secure.address.replace("127.0.0.1", "localhost")
    assert depths("--server", by_name, VARVE_TLS_CA=authority.file) == expected
    assert depths("--server", secure.address, "--tls", SSL_CERT_FILE=authority.file) == expected
    assert (
        depths(VARVE_SERVER=f"https://{secure.address}", SSL_CERT_FILE=authority.file) == expected
    )
    mixed = f"https://{secure.address},http://{secure.address}"
    assert "do not go together" in bare_cli.error("status", "--server", mixed, status=2)


def test_pythons_grpc(secure, authority):
    trust = grpc.ssl_channel_credentials(authority.file.read_bytes())
    with grpc.secure_channel(secure.address, trust) as channel:
        assert Stub(channel, "varve.v1.Varve").Status().role == "leader"


def test_curl(secure, authority, server, tmp_path):
    trusting = ["--cacert", authority.file]
    assert curl(*trusting, f"https://{secure.http}/api/status").stdout == "ready\n"
    assert curl(f"https://{secure.http}/api/status").returncode == 60
    assert "use https://" in curl(f"http://{secure.http}/api/status").stdout
    assert curl(*trusting, f"https://{server.http}/api/status").returncode == 35
    assert "this port has no TLS" in server.log()

    note = "n" * 3_000_000
    (tmp_path / "large").write_text(json.dumps([{"lake/name": "L", "lake/note": note}]))
    lakes = f"https://{secure.http}/v1/databases/lakes"
    posting = [*trusting, "--fail-with-body", "--header", "Content-Type: application/json"]
    done = curl(*posting, "--data-binary", f"@{tmp_path / 'large'}", f"{lakes}/transact")
    assert done.returncode == 0, done.stdout
    query = json.dumps({"query": "[:find ?n . :where [_ :lake/note ?n]]"})
    assert note in curl(*posting, "--data", query, f"{lakes}/query").stdout


@pytest.mark.parametrize(("port", "protocol"), [("address", "h2"), ("http", "http/1.1")])
def test_the_least_version_is_1_2(secure, authority, port, protocol):
    def shake_hands(version):
        where = ["-connect", getattr(secure, port), "-CAfile", authority.file]
        offers = [version, "-alpn", "h2,http/1.1", "-cipher", "ALL:@SECLEVEL=0"]
        return openssl("s_client", *where, *offers, "-verify_return_error", check=False)

    for version in ("-tls1_2", "-tls1_3"):
        done = shake_hands(version)
        assert (done.returncode, f"ALPN protocol: {protocol}" in done.stdout) == (0, True)
    old = shake_hands("-tls1_1")
    assert (old.returncode, "Cipher is (NONE)" in old.stdout) == (1, True)
    assert "no protocols available" not in old.stderr


def test_each_mismatch_is_named(secure, server, start_server, authority, stranger, bare_cli):
    def error(address, *flags):
        alone = bare_cli.error("status", "--server", address, *flags)
        assert alone == bare_cli.error("status", "--server", f"{dead},{address}", *flags)
        assert alone == bare_cli.error("cluster", "status", "--server", address, *flags)
        return alone

    trusting = ["--tls-ca", authority.file]
    misnamed = start_server(*authority.issue("DNS:db.example").flags)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{unheard.getsockname()[1]}"
        assert "the server speaks it, and this client does not" in error(secure.address)
        assert "the server does not speak it" in error(server.address, *trusting)
        assert "is not trusted" in error(secure.address, "--tls")
        assert "is not trusted" in error(secure.address, "--tls-ca", stranger.file)
        assert "is not for 127.0.0.1" in error(misnamed.address, *trusting)
        assert "not its --http address" in error(secure.http, *trusting)
        assert "no server answers" in bare_cli.error("status", "--server", dead, *trusting)


def test_a_client_names_an_expired_certificate(authority, bare_cli):
    """Varve would not start with it, so Python stands in for a server that has outlived its own."""
    expired = authority.issue(days=-1)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(expired.certificate, expired.key)

    def serve():
        while listener.fileno() >= 0 and not done.is_set():
            try:
                context.wrap_socket(listener.accept()[0], server_side=True).close()
            except OSError:
                continue

    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(0.05)
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            where = ["--server", f"127.0.0.1:{listener.getsockname()[1]}"]
            assert "has expired" in bare_cli.error("status", *where, "--tls-ca", authority.file)
        finally:
            done.set()
            thread.join()


def test_files_that_will_not_do_are_named(authority, bare_cli, tmp_path):
    def error(certificate, key, *flags):
        files = ["--tls-cert", certificate, "--tls-key", key]
        return bare_cli.error("serve", "--data", "d", "--listen", "127.0.0.1:0", *files, *flags)

    good, other, expired = authority.issue(), authority.issue(), authority.issue(days=-1)
    weak = authority.issue(kind=["-newkey", "rsa:512"])
    openssl(
        "pkey", "-in", good.key, "-aes128", "-passout", "pass:word", "-out", tmp_path / "locked"
    )
    lines = good.certificate.read_text().splitlines(keepends=True)
    (tmp_path / "cut").write_text("".join(lines[:3] + lines[-1:]))
    (tmp_path / "empty").touch()

    assert "absent: " in error("absent", good.key)
    assert "empty: it holds no certificate" in error("empty", good.key)
    assert "cut: a certificate in it is damaged" in error("cut", good.key)
    assert "empty: it holds no private key" in error(good.certificate, "empty")
    assert "locked: the key is encrypted" in error(good.certificate, "locked")
    assert f"{other.key}: this is not the certificate's key" in error(good.certificate, other.key)
    assert "the certificate expired at 20" in error(expired.certificate, expired.key)
    assert "at least 2048 bits" in error(weak.certificate, weak.key)
    assert "empty: it holds no cert" in error(good.certificate, good.key, "--tls-ca", "empty")
    swapped = error(good.key, good.certificate)
    assert "holds no certificate" in swapped
    assert good.key.read_text().splitlines()[1] not in swapped
    alone = ["serve", "--data", "/dev/null/d", "--tls-cert", good.certificate]
    assert "go together" in bare_cli.error(*alone, status=2)
    assert not (tmp_path / "d").exists()


def test_a_chain_and_an_rsa_key_in_one_file(authority, start_server, bare_cli, tmp_path_factory):
    middle = Authority(tmp_path_factory.mktemp("middle"), authority)
    own = middle.issue(days=3, kind=["-newkey", "rsa:2048"])
    whole = bare_cli.folder / "whole.pem"
    whole.write_text("".join(path.read_text() for path in (own.key, own.certificate, middle.file)))
    server = start_server("--tls-cert", whole, "--tls-key", whole)
    assert "the certificate expires at" in server.log()
    bare_cli.run("status", "--server", server.address, "--tls-ca", authority.file)
    metrics = curl("--cacert", authority.file, f"https://{server.http}/metrics").stdout
    assert "\nvarve_tls_certificate_expiry_timestamp_seconds " in metrics


def test_devices_sync_over_wss(authority, start_server, key_file, new_device, tmp_path):
    server = start_server("--sync-key-file", key_file, *authority.issue().flags)
    cli = Cli(tmp_path, "--server", server.address, "--tls-ca", authority.file)
    create_notes(cli)
    options = {"tls": authority.context(), "receive_buffer": 4096}
    first, second = (
        new_device(token("ann")).connect(server.http, **options).subscribe("note") for _ in "ab"
    )
    first.socket.send(b"there?", PING)
    assert first.socket.next_frame() == (PONG, b"there?")
    first.insert("note", id="up", owner="ann", body="u" * 2_000_000)
    add_note(cli, "down")
    second.until(lambda: "down" in second.rows["note"])
    assert second.rows["note"]["up"] == first.rows["note"]["up"]
    assert get(server.http, "/ws")[0] == 400

    # One leaves in the middle of a message, and the other is told that the server stops.
    add_note(cli, "unread", body="d" * 2_000_000)
    first.drop()
    second.until(lambda: "unread" in second.rows["note"])
    server.stop()
    assert second.socket.end().code == 1001


class SecureCluster(Cluster):
    def __init__(self, folder, authority):
        super().__init__(folder, nodes=1, env={"VARVE_TLS_CA": str(authority.file)})
        self.flags = [*authority.issue().flags, "--tls-ca", authority.file]


def test_a_cluster_forwards_over_tls_and_rotates_its_certificates(authority, stranger, tmp_path):
    with SecureCluster(tmp_path / "cluster", authority).start() as cluster:
        load_lakes(cluster.cli(cluster.standby()))
        old = cluster.flags[1], cluster.flags[3]
        new = authority.issue()
        for path, renewed in zip(old, (new.certificate, new.key), strict=True):
            path.write_text(renewed.read_text())
        for server in (cluster.standby(), cluster.leader()):
            server.restart()
            shown = ssl.get_server_certificate(tuple(server.http.split(":")), timeout=PATIENCE)
            assert shown == new.certificate.read_text()
        cluster.cli(cluster.standby()).run("db", "create", "after", "--retry-for", "25s")

        cluster.flags[-1] = stranger.file
        doubter = cluster.add_server("--peer", "--journal-timeout", "1s")
        refusal = cluster.cli(doubter).error("db", "create", "never", "--retry-for", "0")
        assert "certificate is not trusted" in refusal


def test_a_duplication_runs_over_tls(authority, start_server, tmp_path):
    west = start_server("--cluster-name", "west", *authority.issue().flags)
    remotes = ["--remote", f"west=https://{west.address}"]

    def source(*flags):
        server = start_server("--cluster-name", "east", *flags)
        cli = load_lakes(Cli(tmp_path, "--server", server.address))
        cli.run("dup", "add", "lakes", "west")
        return cli

    untrusting, plain = source(*remotes), source("--remote", f"west={west.address}")
    eventually(lambda: "is not trusted" in untrusting.out("dup", "list", "lakes"), "the reason")
    eventually(lambda: "client does not" in plain.out("dup", "list", "lakes"), "the reason")
    east = source(*remotes, "--tls-ca", authority.file)
    east.run("dup", "wait", "lakes", "west")
    follower = Cli(tmp_path, "--server", west.address, "--tls-ca", authority.file)
    assert follower.json("query", "lakes", DEPTHS) == east.json("query", "lakes", DEPTHS)
