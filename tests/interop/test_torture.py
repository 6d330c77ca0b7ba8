"""The shortest torture run, and proof that its checks can fail. See docs/faults.md."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from buckets.minio import skip_without_minio
from faults.history import Outcome
from harness.server import ROOT

from tests.interop.satellite.device import delete
from tests.torture import checks, flatness
from tests.torture.audit import audit
from tests.torture.disks import Disk, build_shim
from tests.torture.events import Events
from tests.torture.flatness import MIB, Sample
from tests.torture.run import required
from tests.torture.tables import SINKS
from tests.torture.workload import running_workload

OUTCOMES = {"acknowledged": Outcome.OK, "failed": Outcome.FAILED, "doubted": Outcome.UNKNOWN}
TABLES = {"item": {"a": {"stock": 1}, "b": {}}, "part": {}}
OVERWRITE = """import sys
with open(sys.argv[1], "r+b") as file:
    file.write(bytes(int(sys.argv[2])))"""


def test_every_copy_agrees_after_one_round_of_every_fault():
    skip_without_minio()
    command = [sys.executable, "-m", "tests.torture", "--minutes", "1"]
    with subprocess.Popen(command, cwd=ROOT) as run:
        try:
            assert run.wait() == 0
        finally:
            run.terminate()  # rather than kill, so that it ends its own processes


def test_the_audit_finds_real_copies_that_were_tampered_with():
    skip_without_minio()
    # Not under pytest's own folder, which PostgreSQL's user may not enter.
    with tempfile.TemporaryDirectory() as folder, running_workload(Path(folder), 1) as workload:
        world, site, _, (writer, *_), (ann, *_), _ = workload
        for worker in [writer, writer, ann]:
            worker.step()
        ann.settle()
        site.cli.run("backup", "work", world.backups)
        for sink in SINKS:
            site.cli.run("sink", "wait", "work", sink)

        first, second = writer.outcomes
        writer.outcomes["lost"] = Outcome.OK
        site.transact(f'{{:db/id "datomic.tx" :mark/write "{second}"}}')  # a repeat, of no effect
        world.warehouse.copy.run("DELETE FROM receipt WHERE id = 'bob'")
        world.warehouse.changes.run(f"DELETE FROM receipt WHERE latest = '{first}'")
        ann.device.write("UPDATE _electric_trigger_settings SET flag = 0", delete("receipt", "cy"))
        findings = audit(workload)
    beginnings = [
        "the sink has other rows in receipt (1): bob is None",
        "ann's device has other rows in receipt (1): cy is None",
        "the source lacks acknowledged writes (1): lost",
        "the list of writers' transactions has",
        "the sink of changes has",
    ]
    assert len(findings) == len(beginnings), findings
    assert all(map(str.startswith, findings, beginnings)), findings


@pytest.mark.parametrize(
    ("applied", "finding"),
    [
        ("acknowledged", None),
        ("acknowledged doubted", None),
        ("doubted", "lacks acknowledged writes (1): acknowledged"),
        ("acknowledged acknowledged", "has writes more than once (1): acknowledged"),
        ("acknowledged doubted doubted", "has writes more than once (1): doubted"),
        ("acknowledged failed", "has writes that failed (1): failed"),
        ("acknowledged stray", "has writes that nobody made (1): stray"),
    ],
)
def test_each_write_must_be_there_as_often_as_its_client_was_told(applied, finding):
    expected = [f"it {finding}"] if finding else []
    assert checks.exactly_once("it", OUTCOMES, applied.split()) == expected


@pytest.mark.parametrize(
    ("change", "evidence"),
    [
        ({"item": {"a": {"stock": 2}, "b": {}}}, "a is {'stock': 2} instead of {'stock': 1}"),
        ({"item": {"a": {"stock": 1}}}, "b is None instead of {}"),
        ({"part": {"p": {}}}, "p is {} instead of None"),
        ({"extra": {}}, "other tables (1): extra"),
    ],
)
def test_a_copy_with_other_rows_is_found(change, evidence):
    assert checks.compare_tables("it", TABLES, TABLES) == []
    (finding,) = checks.compare_tables("it", TABLES | change, TABLES)
    assert evidence in finding


@pytest.mark.parametrize("log", ["ab", "abcd", "acb", "abbc"])
def test_another_log_is_found(log):
    assert checks.compare_lines("it", "abc", "abc") == []
    assert checks.compare_lines("it", log, "abc")


@pytest.mark.parametrize(
    ("gauge", "at", "finding"),
    [
        ("memory", lambda t: (30 + min(t, 500) // 10) * MIB, None),  # it only warms up
        ("memory", lambda t: (30 + t % 60) * MIB, None),
        ("memory", lambda t: (30 + t // 30) * MIB, "rose"),
        ("memory", lambda t: (300 if t == 7 else 30) * MIB, "reached 300"),
        ("descriptors", lambda t: 30 + t // 50, "rose"),
        ("threads", lambda t: 30 + t // 50, "rose"),
        ("journal", lambda t: t * 1000, "rose"),
    ],
)
def test_growth_over_half_an_hour_is_found(gauge, at, finding):
    samples = [Sample(t, "node", gauge, at(t)) for t in range(1800)]
    found = flatness.judge(samples, ["node"], 360, print)
    assert [finding in line for line in found] == ([True] if finding else [])


def test_a_server_is_compared_with_itself_in_the_same_role():
    def judged(leads, leak):
        roles = ["leader" if leads(t) else "standby" for t in range(1800)]
        samples = [
            Sample(t, "server", "threads", 60 + leak * t // 50 if role == "leader" else 30, role)
            for t, role in enumerate(roles)
        ]
        return " ".join(flatness.judge(samples, ["server"], 360, print))

    assert judged(lambda t: t > 950, leak=0) == ""
    assert "as leader" in judged(lambda t: t % 200 < 50, leak=1)
    assert "too few samples" in judged(lambda t: t > 1200, leak=0)


def test_a_run_that_lacks_any_one_thing_is_too_idle(tmp_path):
    events, least = Events(tmp_path / "log"), required(60)
    events.close()
    events.counts.update(least)
    assert events.shortfalls(least) == []
    for name in least:
        events.count(name, -1)
        (finding,) = events.shortfalls(least)
        assert name in finding
        events.count(name)


def test_a_full_disk_refuses_only_growth_and_only_in_its_folder(tmp_path):
    inside, outside = tmp_path / "disk" / "file", tmp_path / "disk-beside"
    inside.parent.mkdir()
    for path in (inside, outside):
        path.write_bytes(b"x" * 5000)
    disk = Disk(build_shim(tmp_path), "disk", inside.parent)

    def write(path, size):
        command = [sys.executable, "-c", OVERWRITE, path, str(size)]
        env = os.environ | disk.env
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        return "No space left on device" in done.stderr, path.stat().st_size

    disk.fill()
    assert write(inside, 5000) == (False, 5000)
    assert write(outside, 20_000) == (False, 20_000)
    assert disk.refusals() == 0
    assert write(inside, 20_000) == (True, 8192)
    assert disk.refusals() > 0
    disk.free()
    assert write(inside, 20_000) == (False, 20_000)
