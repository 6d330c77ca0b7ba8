"""Either side is killed or cut off in every state, under load. The follower ends with one log."""

import time

import pytest
from duplication.load import Load
from duplication.sites import BULK_BYTES, hold_in, require_copy
from faults.network import State
from faults.rig import running_rig
from harness.cluster_load import PATIENT
from harness.server import eventually
from harness.shop import SCHEMA, item

pytest_plugins = ["duplication.fixtures"]

# Indexing, checkpoints and collection all happen during each test.
RESTLESS = ("--memtable", "256KiB", "--checkpoint", "64KiB", "--gc-retention", "0")
CUTS = {"reset": State.RESET, "silent": State.SILENT, "deaf": State.DEAF}


@pytest.mark.parametrize("fault", ["source killed", "follower killed", "both killed", *CUTS])
@pytest.mark.parametrize("state", ["DS_PREPARE", "DS_APP", "DS_LOG", "DS_PAUSE"])
def test_the_follower_ends_with_the_same_log(world, state, fault):
    east, west = world.site("east", *RESTLESS).create(), world.site("west", *RESTLESS)
    link = world.link(east, west)
    if state == "DS_APP":
        east.stock_bulk()
    with Load(east) as load:
        load.advance()
        hold_in(state, world, east, west)
        load.advance()
        before = east.entry(west)

        if fault in CUTS:
            link.set(CUTS[fault])
            load.advance()
            if fault == "deaf":  # it took what was sent, and its answers are lost for good
                link.set(State.RESET)
        else:
            victims = {"source": [east], "follower": [west], "both": [east, west]}[fault.split()[0]]
            for site in victims:
                site.server.kill()
            if east not in victims:
                load.advance()
            for site in victims:
                site.server.start()
        load.advance()
        east.collect_garbage()
        after = east.entry(west)
        assert after["dupid"] == before["dupid"]
        if state in ("DS_LOG", "DS_PAUSE"):
            assert after["status"] == state

        world.heal()
        if state == "DS_PAUSE":
            east.modify(west, status="DS_LOG")
        east.wait(west)
        load.advance()
    require_copy(east, west)
    load.require_kept_by(west)
    assert east.entry(west)["status"] == "DS_LOG"


def test_what_was_confirmed_is_on_the_followers_disk(world, east, west):
    hold_in("DS_LOG", world, east, west)
    with Load(east) as load:
        for _ in range(3):
            west.await_basis(load.advance())
            west.server.kill()
            world.sever(east, west)
            confirmed = east.entry(west)["confirmed"]
            west.server.start()
            assert west.basis() >= confirmed
            world.heal()
    require_copy(east, west)


@pytest.mark.parametrize("checkpoint", [True, False], ids=["checkpoint", "log"])
def test_a_bit_that_flips_on_the_way_is_caught(world, east, west, checkpoint):
    east.stock_bulk()
    link = world.link(east, west)
    link.flip_at = BULK_BYTES // 2
    east.add(west, checkpoint)
    east.modify(west, fail_mode="FAIL_FAST")
    require_copy(east, west)
    assert link.flip_at is None


def test_a_follower_that_lost_its_disk_is_filled_again(world, east, west):
    east.stock("a")
    hold_in("DS_LOG", world, east, west)
    west.server.kill()
    west.server.wipe()
    west.server.start()
    west.await_basis(east.basis())
    east.stock("b")
    require_copy(east, west)


@pytest.mark.parametrize("interrupted", ["link", "source", "follower"])
def test_an_interrupted_copy_sends_only_what_is_missing(world, interrupted):
    east = world.site("east", "--checkpoint", "256KiB").create()
    west, north = world.site("west"), world.site("north")
    for round_ in range(3):
        east.stock_bulk(f"round{round_}-")
    east.cli.run("db", "index", "shop")
    hold_in("DS_LOG", world, east, north)
    whole = world.link(east, north).carried

    link = world.link(east, west)
    link.choke_after(whole - BULK_BYTES // 10)
    east.add(west)
    eventually(lambda: link.choked, "most of the copy")
    assert "shop" not in west.databases()
    link.set(State.RESET)
    if interrupted != "link":
        (east if interrupted == "source" else west).crash()
    sent = link.carried
    world.heal()
    require_copy(east, west)
    assert link.carried - sent < 0.9 * whole


@pytest.mark.parametrize("state", ["DS_APP", "DS_LOG"])
def test_both_sides_fail_over(world, state):
    world.plan(east=2, west=2)
    east, west = world.site("east", *PATIENT).create(), world.site("west", *PATIENT)
    east.stock_bulk()
    with Load(east) as load:
        hold_in(state, world, east, west)
        east.modify(west, fail_mode="FAIL_FAST")
        for site in (west, east):
            load.advance()
            leader = site.leader()
            leader.kill()
            site.leader()
            leader.start()
        world.heal()
        for site in (west, east):
            east.wait(west)
            load.advance()
            site.cli.run("cluster", "failover")
        load.advance()
    require_copy(east, west)
    load.require_kept_by(west)
    assert east.entry(west)["fail_mode"] == "FAIL_FAST"
    for server in west.servers:
        refusal = west.cluster.cli(server).error("transact", "shop", "-", stdin="[]")
        assert "dup promote" in refusal


def test_a_deposed_leader_does_not_say_that_the_follower_has_diverged(start_server, tmp_path):
    """Its advice would be to delete a sound follower."""
    west = start_server("--cluster-name", "west")
    flags = ["--cluster-name", "east", "--remote", f"west={west.address}", *PATIENT]
    with running_rig(tmp_path / "east", *flags) as rig:
        deposed = rig.cluster.leader()
        heir = rig.other(deposed)
        old, new = rig.cluster.cli(deposed), rig.cluster.cli(heir)
        old.run("db", "create", "shop", "--schema", "-", stdin=SCHEMA)
        old.run("dup", "add", "shop", "west")
        old.run("dup", "wait", "shop", "west")

        rig.isolate(deposed)  # from all but the follower
        eventually(lambda: rig.cluster.status(heir)["role"] == "leader", "a takeover")
        new.run("transact", "shop", "-", stdin=item("new"))
        new.run("dup", "wait", "shop", "west")
        eventually(lambda: "expected position" in deposed.log(), "the follower's refusal")
        time.sleep(1)  # in which it dials again
        assert "diverged" not in (rig.cluster.status(deposed)["trouble"] or "")
        rig.heal()
        eventually(lambda: rig.cluster.status(deposed)["role"] == "standby", "it to step down")
        assert "diverged" not in deposed.log()
