"""Every RPC and HTTP route, with no token, a wrong, a revoked, too weak and just enough a one."""

import contextlib
import json
import re

import grpc
import pytest
from access import cases
from access.locked import KEY, WRONG, Rpcs, fetch, key_file, listening_follower, stamps
from harness.cli import Cli
from harness.cluster import Cluster
from harness.cluster_load import STEADY
from harness.server import PATIENCE, ROOT, Server
from harness.shop import SCHEMA, item, write
from satellite.tokens import SECRET


@pytest.fixture(scope="module")
def follower():
    with listening_follower() as listening:
        yield listening


@pytest.fixture(scope="module")
def hello(tmp_path_factory, follower):
    """What a real source says first."""
    address, frames = follower
    folder = tmp_path_factory.mktemp("source")
    with Server(folder, "--cluster-name", "north", "--remote", f"east={address}") as source:
        cli = Cli(folder, "--server", source.address)
        cli.run("db", "create", "fed")
        cli.run("dup", "add", "fed", "east")
        return frames.get(timeout=PATIENCE)


class Site:
    """`server` is the one to call: a lone server, or a standby."""

    def __init__(self, folder, leader, add_standby, ending):
        self.folder = folder
        self.leader = leader
        self.own = own = ending.enter_context(Rpcs(leader.address))
        self.tokens = {name: own.create_token(name, **of) for name, of in cases.TOKENS.items()}
        self.tokens |= {"server": KEY, None: None}
        own.create_token("doomed", read=["*"])
        self.unknown = {"none": None, "wrong": WRONG}
        self.unknown["revoked"] = own.create_token("former", admin_of=["*"])
        own.revoke("former")

        for name in ("shop", "other"):
            self.ask("Varve/CreateDatabase", database=name, schema={"edn": SCHEMA})
        quiet = {"db": "shop", "interval_ms": 10**9, "tail_threshold": 10**9}
        own.call("corium.v1.Catalog/SetIndexPolicy", KEY, quiet | {"tail_deadline_ms": 10**9})
        self.ask("Varve/Transact", writes=[write(item("first"))])
        self.ask("DeviceSync/ChangeSync", database="shop", enable={"name": "item", "read": "true"})
        settings = {"own": "sqlite", "config_json": json.dumps({"path": str(folder / "copy.db")})}
        self.ask("Sinks/AddSink", sink={"database": "shop", "name": "copy"}, settings=settings)
        self.ask("Sinks/WaitForSink", database="shop", name="copy")

        self.server = add_standby() if add_standby else leader
        self.rpcs = ending.enter_context(Rpcs(self.server.address))
        self.rpcs.call("varve.v1.Varve/Sync", KEY)
        self.cli = Cli(folder, "--server", self.server.address, "--token", KEY)

    def ask(self, method, **request):
        return self.own.call(f"varve.v1.{method}", KEY, request)

    def state(self):
        """All that a request could change."""
        (listed,) = self.ask("Varve/ListDatabases")
        (sinks,) = self.ask("Sinks/ListSinks", database="shop")
        (status,) = self.ask("Varve/Status")
        (counters,) = self.own.call("corium.v1.Transactor/Status", KEY, {"db": "shop"})
        return [
            [
                self.ask("Varve/DatabaseStats", view={"database": db})[0].basis
                for db in listed.databases
            ],
            listed,
            [(sink.name, sink.state) for sink in sinks.sinks],
            (status.epoch, status.transactions, counters.index_basis_t, counters.gc_runs),
            self.ask("Tokens/ListTokens"),
            self.ask("Duplications/QueryDuplication", database="shop"),
            self.own.call("corium.v1.Catalog/SetIndexPolicy", KEY, {"db": "shop"}),
        ]

    def refusals(self, need, unknown, weak):
        """The name of each token that must be refused, the token, and how."""
        if need.enough is not None:
            yield from ((name, token, unknown) for name, token in self.unknown.items())
            yield from ((name, self.tokens[name], weak) for name in need.too_weak)

    def audited(self):
        lines = map(json.loads, self.server.log().splitlines())
        actions = (line for line in lines if line["message"] == "admin action")
        return {(line["action"], line["token"], line["outcome"]) for line in actions}

    def require_audit(self, case, outcome="done"):
        if case.audit:
            logged = self.audited()
            assert (case.audit, case.need.enough, outcome) in logged
            assert {(case.audit, name, "denied") for name in case.need.too_weak} <= logged


@pytest.fixture(params=["alone", "standby"])
def site(request, tmp_path, follower):
    (tmp_path / "sync.key").write_bytes(SECRET)
    flags = ["--server-key-file", key_file(tmp_path), "--sync-key-file", tmp_path / "sync.key"]
    flags += ["--cluster-name", "east", "--remote", f"west={follower[0]}", "--log-format", "json"]
    with contextlib.ExitStack() as ending:
        if request.param == "alone":
            yield Site(tmp_path, ending.enter_context(Server(tmp_path, *flags)), None, ending)
            return
        cluster = Cluster(tmp_path, nodes=1, flags=[*flags, *STEADY], env={"VARVE_TOKEN": KEY})
        ending.enter_context(cluster).start(servers=1)
        yield Site(tmp_path, cluster.leader(), cluster.add_server, ending)


def try_rpc(site, case, token):
    """Its status, its responses, and the status's words."""
    responses = []
    stream = site.rpcs.stream(case.path, token, [case.request])
    try:
        for response in stream:
            responses.append(response)
            if case.endless:
                stream.cancel()
                break
    except grpc.RpcError as failure:
        return failure.code().name, responses, failure.details()
    return "OK", responses, ""


def declared_rpcs():
    for path in (ROOT / "proto").glob("*.proto"):
        text = path.read_text()
        package = re.search(r"^package (\S+);", text, re.MULTILINE)
        if package and package[1] in ("varve.v1", "corium.v1"):
            for service, body in re.findall(r"^service (\w+) {(.*?)^}", text, re.M | re.S):
                yield from (f"{package[1]}.{service}/{n}" for n in re.findall(r"rpc (\w+)\(", body))


def test_every_rpc(site, hello):
    walk = cases.rpcs(site.folder, site.leader.address, hello)
    assert {case.path for case in walk} == set(site.rpcs.methods) >= set(declared_rpcs())

    before = site.state()
    for case in walk:
        for name, token, refusal in site.refusals(
            case.need, "UNAUTHENTICATED", "PERMISSION_DENIED"
        ):
            status, responses, words = try_rpc(site, case, token)
            assert status == refusal, (case.path, name, words)
            # A follower also says so in a receipt.
            assert all(case.path.endswith("/Ship") and r.refusal.cause for r in responses)
    assert site.state() == before

    for case in walk:
        expected = case.alone if site.server is site.leader else case.clustered
        status, responses, words = try_rpc(site, case, site.tokens[case.need.enough])
        assert status == expected, (case.path, words)
        if case.path.endswith("/Ship") and site.server is site.leader:
            assert [receipt.HasField("refusal") for receipt in responses] == [False]
        site.require_audit(case, "done" if status == "OK" else "failed")
    assert site.state() != before

    # Four ways to write and one to write to two; then sync's changes, around the device's own.
    writers = ["writer", "writer", "writer", "all-writer", "writer", "owner", "owner", "owner"]
    assert [name for t, name in sorted(stamps(site.cli).items()) if t > 2] == writers


def test_every_route(site):
    described = json.loads((ROOT / "proto" / "openapi.json").read_text())["paths"]
    routes = {(m.upper(), path) for path, of in described.items() for m in of if m != "parameters"}
    assert {(case.method, case.path) for case in cases.ROUTES} == routes
    walk = cases.ROUTES + cases.OTHER_ROUTES

    before = site.state()
    for case in walk:
        for name, token, refusal in site.refusals(case.need, 401, 403):
            status, body, headers = fetch(
                site.server.http, case.method, case.target, token, case.body
            )
            assert status == refusal, (case, name, body)
            assert status != 401 or headers["www-authenticate"].startswith("Bearer")
            if case in cases.ROUTES:
                code = {401: "unauthenticated", 403: "forbidden"}[status]
                assert json.loads(body)["error"]["code"] == code
    assert site.state() == before

    for case in walk:
        token = site.tokens[case.need.enough]
        status, body, _ = fetch(site.server.http, case.method, case.target, token, case.body)
        assert status == case.status if case.status else 200 <= status < 300, (case, body)
        site.require_audit(case)
    writes = sum(case.need is cases.WRITE for case in walk)
    assert [name for t, name in stamps(site.cli).items() if t > 2] == ["writer"] * writes

    # Nothing that a token may not read shows in what it may look at.
    for case in walk:
        if case.need is cases.ANY:
            assert (
                b"shop"
                not in fetch(site.server.http, "GET", case.target, site.tokens["stranger"])[1]
            )
    assert b"shop" in fetch(site.server.http, "GET", "/v1/overview", site.tokens["reader"])[1]
