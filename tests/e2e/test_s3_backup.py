"""`varve backup`, `restore` and `backups` on a real S3 server."""

import concurrent.futures
import threading

import pytest
from buckets import proxy as faults
from buckets.minio import environment
from harness.cli import DEPTHS, Cli, load_lakes
from harness.server import PATIENCE

pytest_plugins = ["buckets.fixtures"]

LAKES = [["Mere", 31], ["Tarn", 14]]


@pytest.fixture
def commands(tmp_path, proxy):
    """A function that gives commands with the given options, which reach S3 through the proxy."""

    def make(*options):
        cli = Cli(tmp_path, *options)
        cli.env = environment(proxy.endpoint, HOME=str(tmp_path))
        return cli

    return make


@pytest.fixture
def lakes(commands, server):
    cli = load_lakes(commands("--server", server.address))
    cli.run("db", "index", "lakes")
    return cli


@pytest.fixture
def vault(bucket):
    return f"{bucket.url}/night ly+1"


def numbers(commands, vault):
    return [entry["backup"] for entry in commands().json("backups", "list", vault)]


def test_backups_are_incremental_and_restore_through_faults(commands, lakes, vault, proxy):
    troubles = [faults.reset, faults.SLOW_DOWN, faults.answer_lost, faults.cut_short]
    proxy.rule = lambda _: len(proxy.requests) % 2 and troubles[len(proxy.requests) // 2 % 4]
    first = lakes.json("backup", "lakes", vault)
    assert first["copied_files"] == first["files"] > 0
    lakes.run("transact", "lakes", "-", stdin='[{:lake/name "Tarn" :lake/depth 15}]')
    (second,) = lakes.lines("backup", "--all", vault)
    assert 0 < second["copied_files"] < second["files"]
    assert numbers(commands, vault) == [1, 2]
    commands().run("backups", "verify", vault)

    lakes.run("restore", vault, "first", "--backup", 1)
    assert lakes.json("query", "first", DEPTHS) == LAKES
    elsewhere = commands("--data", "elsewhere")
    elsewhere.run("restore", vault, "lakes")
    assert elsewhere.json("query", "lakes", DEPTHS) == [["Mere", 31], ["Tarn", 15]]
    assert "DELETE" not in dict(proxy.requests)


def test_an_interrupted_backup_is_absent_and_its_files_are_used(commands, lakes, vault, proxy):
    proxy.rule = lambda exchange: exchange.path.endswith(".backup") and faults.INTERNAL_ERROR
    lakes.env["AWS_MAX_ATTEMPTS"] = "2"
    assert "InternalError" in lakes.error("backup", "lakes", vault)
    assert "there is no backup here" in commands().error("backups", "list", vault)
    proxy.rule = lambda _: None
    assert lakes.json("backup", "lakes", vault)["copied_files"] == 0
    assert numbers(commands, vault) == [2]


def test_backups_that_finish_together_get_their_own_numbers(commands, lakes, vault, proxy):
    everyone = threading.Barrier(3)

    def together(exchange):
        everyone.wait(PATIENCE)
        faults.passed_on(exchange)

    proxy.rule = lambda e: e.command == "PUT" and e.path.endswith("01.claim") and together
    with concurrent.futures.ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda _: lakes.json("backup", "lakes", vault), range(3)))
    assert sorted(report["backup"] for report in reports) == numbers(commands, vault) == [1, 2, 3]
    commands().run("backups", "verify", vault)


def test_damage_is_named_and_repaired_and_an_outage_is_not_damage(commands, lakes, bucket, proxy):
    lakes.run("backup", "lakes", bucket.url)
    key = next(key for key in bucket.objects() if key.endswith(".log"))
    bucket.put(key, faults.flipped(bucket.get(key)))
    assert f"{bucket.url}/{key}" in commands().error("backups", "verify", bucket.url)
    assert key in lakes.error("restore", bucket.url, "copy")
    assert lakes.json("backup", "lakes", bucket.url, "--quick")["copied_files"] == 0
    assert lakes.json("backup", "lakes", bucket.url)["replaced_files"] == 1
    bucket.delete(key)
    assert "missing" in commands().error("backups", "verify", bucket.url)
    assert lakes.json("backup", "lakes", bucket.url, "--quick")["copied_files"] == 1
    commands().run("backups", "verify", bucket.url)

    bare = commands()
    bare.env["AWS_MAX_ATTEMPTS"] = "1"
    for command, kind in [("verify", ".log"), ("verify", ".backup"), ("list", ".backup")]:
        proxy.rule = lambda exchange, kind=kind: exchange.path.endswith(kind) and faults.page(404)
        error = bare.error("backups", command, bucket.url)
        assert "HTTP 404" in error and "damaged" not in error and "missing" not in error


def test_a_folder_of_backups_can_be_copied_into_a_bucket(lakes, bucket, tmp_path):
    lakes.run("backup", "lakes", "vault")
    for file in (tmp_path / "vault" / "blobs").iterdir():
        bucket.put(f"moved/blobs/{file.name}", file.read_bytes())
    lakes.run("restore", f"{bucket.url}/moved/", "copy")
    assert lakes.json("query", "copy", DEPTHS) == LAKES
    report = lakes.json("backup", "lakes", f"{bucket.url}/moved")
    assert (report["backup"], report["copied_files"]) == (2, 0)


def test_mistakes_are_explained(lakes, vault):
    assert "there is no such bucket" in lakes.error("backup", "lakes", "s3://absent")
    assert "there is no such bucket" in lakes.error("restore", "s3://absent", "copy")
    assert "s3://bucket/prefix" in lakes.error("backup", "lakes", "gs://bucket")
    assert "s3://bucket/prefix" in lakes.error("backup", "lakes", "s3:/bucket")
    del lakes.env["AWS_SECRET_ACCESS_KEY"]
    assert "AWS_SECRET_ACCESS_KEY is not set" in lakes.error("backup", "lakes", vault)
