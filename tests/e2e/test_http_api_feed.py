"""The transaction feed, and the HTTP API on each server of a cluster."""

import pytest
from harness.server import eventually
from http_api.client import Api, Refused
from http_api.lakes import ALDER, attribute, create

pytest_plugins = ["http_api.fixtures"]


def deepen(api, *depths):
    for depth in depths:
        api.transact({"lake/name": "Alder", "lake/depth": depth}, key=f"depth {depth}")


def transactions(events):
    return (data for name, _, data in events if name == "transaction")


def logged(api, last_id=None, **parameters):
    with api.feed(last_id, follow="false", **parameters) as stream:
        events = list(stream)
    assert events[-1][0] == "end"
    return list(transactions(events))


def test_a_feed_begins_where_it_is_asked_to(api):
    start = api.call("GET", "")["position"]
    deepen(api, 1, 2, 3)
    whole = logged(api, after=start)
    assert whole == [api.call("GET", f"/transactions/{t}") for t in (1, 2, 3)]
    # Neither the keys nor the timeline show.
    assert {datom[1] for entry in whole for datom in entry["datoms"]} == {
        ":lake/name",
        ":lake/depth",
        ":db/txInstant",
    }
    assert [entry["metadata"] for entry in whole] == [{}] * 3
    assert logged(api) == logged(api, **{"from": 4}) == []
    assert logged(api, **{"from": 0}) == whole
    assert logged(api, **{"from": 2}) == whole[1:]
    assert logged(api, whole[1]["position"], after=start, **{"from": 1}) == whole[2:]
    with pytest.raises(Refused, match="404 not_found: there is no transaction 4"):
        logged(api, **{"from": 5})
    for nonsense in ("2", "-", "x-1", whole[0]["position"] + "x"):
        with pytest.raises(Refused, match="400 invalid"):
            logged(api, nonsense)


def test_a_feed_follows_beats_and_ends_with_its_database(api):
    deepen(api, 1)
    with api.feed(heartbeat=100) as events:
        position = api.call("GET", "")["position"]
        beat = ("heartbeat", position, {"t": 1, "position": position})
        assert [next(events), next(events)] == [beat, beat]
        note = "one\n\nevent: end\rdata: x"
        api.transact({"lake/name": note})
        assert next(transactions(events))["datoms"][0][2] == note
        api.call("POST", "/tables/diver/rows", {"upsert": [{"id": n} for n in range(7000)]})
        assert len(next(transactions(events))["datoms"]) == 7001
        api.call("DELETE", "")
        *_, (name, _, data) = events
        assert (name, data["error"]["code"]) == ("failure", "not_found")


def test_a_position_of_another_history_is_refused(api):
    deepen(api, 1, 2)
    position = api.call("GET", "", as_of=1)["position"]
    api.call("DELETE", "")
    create(api)
    for _ in range(2):
        with pytest.raises(Refused, match="409 conflict"):
            logged(api, position)
        deepen(api, 1, 2)


def test_a_feed_resumes_after_a_restart(server):
    api = create(Api(server))
    with api.feed() as events:
        _, last_id, _ = next(events)
        server.restart()
        assert list(transactions(events)) == []
    deepen(api, 1, 2)
    assert [entry["t"] for entry in logged(api, last_id)] == [1, 2]


def test_any_server_of_a_cluster_takes_any_request(new_cluster):
    cluster = new_cluster()
    leader, standby = Api(cluster.leader()), Api(cluster.standby())
    create(standby)
    assert not leader.call("PUT", "")["created"]

    # The standby coerces by a schema that it may not have heard of yet.
    for number in range(5):
        leader.transact(attribute(f"lake/day{number}", "instant"))
        standby.transact({"lake/name": "Alder", f"lake/day{number}": "2026-03-01"})
    t = leader.transact({"lake/name": "Alder", "lake/depth": 7})["t"]
    for freshness in ({"as_of": t}, {"min_t": t}, {"sync": True}):
        assert standby.call("POST", "/pull", {"entity": ALDER} | freshness)["t"] == t

    write = ("POST", "/tables/diver/rows", {"upsert": [{"id": 1, "name": "Ann"}], "delete": [2]})
    with standby.feed() as events:
        first = standby.call(*write, key="k", expected_basis=t)
        assert standby.row("diver", 1)["name"] == "Ann"
        last_id = next(transactions(events))["position"]
    assert standby.refusal(*write, expected_basis=t).startswith("412 stale_basis")
    assert leader.call(*write, key="k") == first | {"repeated": True}

    leader.server.kill()
    eventually(lambda: standby.call("GET", "/v1/status")["role"] == "leader", "a failover")
    standby.call("DELETE", "/tables/diver/rows/1")
    assert standby.call(*write, key="k") == first | {"repeated": True}
    assert [entry["t"] for entry in logged(standby, last_id)] == [t + 2]

    leader.server.start()
    assert leader.call("DELETE", "")["deleted"]
    assert standby.refusal("GET", "").startswith("404 not_found")
