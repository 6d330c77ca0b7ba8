"""The manual's examples of running, securing and clustering servers."""

import json
import re
import socket

import pytest
from buckets.minio import KEY_ID, REGION, SECRET
from harness.cli import load_lakes
from harness.server import eventually
from harness.shop import SCHEMA as SHOP
from harness.shop import item
from manual.pages import Example, follows

pytest_plugins = ["buckets.fixtures", "manual.fixtures"]

ALLOWED = {"10.0.0.0/24": "127.0.0.0/24"}
NEW_KEY = "(umask 077; echo varve_$(openssl rand -hex 32) > server.key)"


@pytest.fixture
def s3(shell, minio):
    """The shell's S3 is MinIO."""
    shell.run(f"export AWS_ENDPOINT_URL={shell.own_url(minio.endpoint)}")
    return minio


def on_machine(command, name):
    """The command for machine a, as it is given on another."""
    command = re.sub(r"(--listen|--http) a:", rf"\1 {name}:", command)
    return re.sub(r"(--data \S+)", rf"\1-{name}", command)


@follows("docs/cluster.md", "varve cluster init", "varve cluster failover")
def test_cluster(shell, s3, examples):
    setting_up, failover = examples
    s3.call("PUT", "/bucket")
    text = setting_up.filled(ALLOWED | {"=a,b": "=a:4334,b:4334"})
    for command in text.replace("\\\n", "").splitlines():
        shell.run(command)
        for others in re.findall("# and on (.*)", command):
            for name in others.split(", "):
                shell.run(on_machine(command, name))

    def status():
        return json.loads(shell.run("varve cluster status --format json"))

    eventually(lambda: [s["state"] for s in status()["servers"]] == ["up"] * 2, "both servers")
    leader = status()["leader"]
    shell.run(failover.text)
    assert status()["leader"] not in (leader, None)


@follows("docs/s3.md", "AWS_ACCESS_KEY_ID")
def test_s3(served, s3, examples):
    s3.call("PUT", "/acme")
    load_lakes(served.cli)
    served.run("varve journal --data node --listen a:8485\nJOURNAL=qjournal://a:8485/lakes")
    served.run('varve cluster init --journal "$JOURNAL" --store s3://acme/varve')
    keys = {"KEY_ID=…": f"KEY_ID={KEY_ID}", "KEY=…": f"KEY={SECRET}", "eu-west-1": REGION}
    served.run(examples[0].filled(keys | {"varve serve": "varve serve --listen a:4334"}))
    assert "lakes" in served.run("varve backups list s3://acme/backups")


@follows("docs/hadoop.md", "/var/lib/varve-journal", "--peers")
def test_journal_nodes(shell, examples):
    for example in examples:
        shell.run(example.filled(ALLOWED))
        shell.stop_servers()


@follows("docs/pegasus.md", "--cluster-name east", "--meta-allow")
def test_the_meta_port(shell, examples):
    first, second = examples
    for text, meta in [
        (first.text, "127.0.0.1:34601"),
        (second.filled({" ...": ""}), "10.0.0.1:34601"),
    ]:
        shell.run(text)
        socket.create_connection(shell.addresses[meta].split(":")).close()
        shell.stop_servers()


@follows("docs/operations.md", "log-format", "slow query")
def test_settings_and_logs(shell, examples):
    settings, log = examples
    shell.write("varve.toml", shell.redirected(settings.text))
    shell.run("varve token create root --admin '*' --data /var/lib/varve > token")
    shell.run("export VARVE_TOKEN=$(cat token)")

    def slow_query(*options):
        shell.run(f"varve serve --config varve.toml --slow-query 1ms {' '.join(options)}")
        shell.run(f"varve db create lakes{len(options)}")
        query = "[:find (count ?n) :where [(range 300000) [?n ...]]]"
        shell.run(f"varve query lakes{len(options)} '{query}'")
        shell.stop_servers()
        return next(line for line in shell.server_log().splitlines() if "slow query" in line)

    as_text, as_json = log.text.splitlines()
    assert re.findall(r" (\w+)=", slow_query("--log-format=text")) == re.findall(
        r" (\w+)=", as_text
    )
    keys = re.findall(r'"(\w+)":', as_json)
    assert list(json.loads(slow_query()))[: len(keys)] == keys


@follows("docs/security.md", "varve token revoke", ":varve/token")
def test_tokens(served, examples):
    commands, query = examples
    served.cli.run("db", "create", "shop", "--schema", "-", stdin=SHOP)
    assert re.search(r"^web .*shop", served.run(commands.text), re.MULTILINE)
    served.write("item.edn", item("a"))
    served.write("query.edn", query.text)
    served.run("varve transact shop item.edn")
    assert json.loads(served.run("varve query shop - --format json <query.edn")) == [["a", "root"]]


@follows("docs/security.md", "--server-key-file")
def test_the_server_key(shell, examples):
    secret = shell.run(examples[0].filled({" ...": ""})).strip()
    assert shell.cli.json("db", "list", "--token", secret) == []


@follows("docs/security.md", "--remote-token")
def test_a_token_between_clusters(shell, examples):
    """West is one server here, with the certificate of docs/tls.md."""
    shell.run(Example("docs/tls.md", "openssl req").text)
    shell.run(f"export SSL_CERT_FILE=$PWD/ca.pem; {NEW_KEY}")
    west = "--data west --listen w1:4334 --cluster-name west --remote east=127.0.0.1:4334"
    shell.run(f"varve serve {west} --tls-cert db.pem --tls-key db.key --server-key-file server.key")
    on_west = "--server https://w1:4334 --token $(cat server.key) >"
    shell.run(examples[0].filled({">": on_west}))
    load_lakes(shell.cli)
    shell.run("varve dup add lakes west; varve dup wait lakes west")


@follows("docs/tls.md", "openssl req", "--tls-cert")
def test_tls(shell, examples):
    authority, serving = examples
    shell.run(authority.text)
    shell.run("export SSL_CERT_FILE=$PWD/ca.pem")
    assert "leader" in shell.run(serving.filled({"//db.example.com": "//db.example.com:4334"}))
