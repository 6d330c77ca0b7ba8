"""Settings, logs, metrics, readiness and the overview."""

import contextlib
import itertools
import json
import re

import jsonschema
import pytest
from harness.cli import DEPTHS, Cli, load_lakes
from harness.client import Client, Database, refused
from harness.cluster_load import PATIENT, STEADY
from harness.monitoring import Metrics, fetch, overview, unready
from harness.ports import Ports
from harness.server import ROOT, eventually
from harness.shop import ALL_PAIRS, ENDLESS, SCHEMA, SKUS, item, items, write

pytest_plugins = ["duplication.fixtures", "satellite.fixtures"]

COMPONENTS = json.loads((ROOT / "proto/openapi.json").read_text())["components"]
METRIC = r"\b(?:varve|process)_[a-z_]+"


def valid_overview(server, token=None):
    answer = overview(server, token)
    jsonschema.validate(answer, {"$ref": "#/components/schemas/Overview", "components": COMPONENTS})
    return answer


def logged(server, message):
    lines = map(json.loads, server.log().splitlines())
    return [line for line in lines if line["message"] == message]


def cli_of(server):
    return Cli(server.data.parent, "--server", server.address)


@pytest.mark.parametrize("command", ["serve", "journal"])
def test_the_config_files_keys_are_the_options(tmp_path, command):
    cli = Cli(tmp_path)
    options = set(re.findall(r"^  --([a-z-]+)", cli.out(command, "--help"), re.MULTILINE))
    (tmp_path / "c.toml").write_text("unheard-of = 1")
    refusal = cli.error(command, "--config", "c.toml", status=2)
    keys = refusal.strip().partition("the settings are ")[2].split(", ")
    assert sorted(keys) == sorted(options - {"config"})
    assert {"data", "listen", "http", "log-format", "log-level"} <= set(keys)


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("log-level", "loud", "use info, warning or error"),
        ("log-format", "xml", "use text or json"),
        ("slow-query", "5", "give it a unit"),
        ("drain-timeout", "2d", "at most 24h"),
        ("max-query-threads", "0", "more than zero"),
    ],
)
def test_a_bad_setting_is_refused_either_way(tmp_path, option, value, message):
    cli = Cli(tmp_path, "--listen", "127.0.0.1:0")
    (tmp_path / "c.toml").write_text(f'{option} = "{value}"')
    assert message in cli.error("serve", f"--{option}", value, status=2)
    assert message in cli.error("serve", "--config", "c.toml", status=2)


def test_a_journal_node_takes_a_config_file(tmp_path):
    config = 'data = "node"\nlisten = "127.0.0.1:0"\nlog-format = "json"'
    (tmp_path / "c.toml").write_text(config)
    with Cli(tmp_path).start("journal", "--config", "c.toml") as node:
        assert json.loads(node.stderr.readline())["address"].startswith("127.0.0.1:")
    assert (tmp_path / "node").is_dir()


def test_a_remotes_token_is_found_beside_the_config_file(tmp_path, start_server):
    (tmp_path / "west.token").write_text("a-secret\n")
    (tmp_path / "c.toml").write_text(
        'cluster-name = "east"\nremote = ["west=127.0.0.1:1"]\n'
        'remote-token = ["west=file:west.token"]'
    )
    assert "listening on" in start_server("--config", tmp_path / "c.toml").log()


def test_json_logs_are_json_to_the_end(start_server):
    server = start_server("--log-format", "json", "--meta", "127.0.0.1:0")
    second = ["serve", "--data", server.data, "--listen", "127.0.0.1:0", "--log-format", "json"]
    failure = json.loads(Cli(server.data.parent).error(*second))
    assert (failure["level"], failure["code"]) == ("error", "busy")
    server.stop()
    assert logged(server, f"listening on {server.address}")[0]["address"] == server.address
    assert logged(server, "draining")
    assert logged(server, "stopped")


def test_a_level_drops_lines_but_not_the_addresses(start_server):
    server = start_server("--log-level", "error")
    server.stop()
    lines = [f"http on {server.http}", f"listening on {server.address}", "stopped"]
    assert server.log().splitlines() == lines


def test_slow_queries_are_logged_by_every_route(start_server):
    flags = ["--log-format", "json", "--slow-query", "50ms", "--max-query-time", "100ms"]
    server = start_server(*flags)
    cli = cli_of(server)
    cli.run("db", "create", "shop", "--schema", "-", stdin=SCHEMA)
    cli.run("transact", "shop", "-", stdin=items(1000))
    query = ENDLESS.replace(":where", ":in $ ?secret :where [(some? ?secret)]")
    with Client(server.address) as client, refused("DEADLINE_EXCEEDED"):
        Database(client, "shop").query(query, '["hunter2"]')
    token = cli.out("token", "create", "reports", "--admin", "*").strip()
    assert "max-query-time" in cli.error("query", "shop", query, '"hunter2"', "--token", token)
    body = {"query": query, "args": ["hunter2"]}
    assert "max-query-time" in fetch(server, "/v1/databases/shop/query", body, token)[1]

    lines = logged(server, "slow query")
    assert [line.get("token") for line in lines] == [None, "reports", "reports"]
    for line in lines:
        assert (line["database"], line["code"], line["rows"]) == ("shop", "timeout", 0)
        assert line["duration_ms"] >= 50
        assert line["query"].startswith("[:find (count ?a) . :in $ ?secret")
    assert "hunter2" not in server.log()


def test_a_slow_querys_text_is_one_bounded_line(start_server):
    server = start_server("--slow-query", "1ms")
    cli = cli_of(server)
    cli.run("db", "create", "shop", "--schema", "-", stdin=SCHEMA)
    cli.run("transact", "shop", "-", stdin=items(300))
    text = "\nlistening on 127.0.0.1:1\n\x1b[2J postgresql://ann:hunter2@db/x " + "é" * 5000
    pairs = f'[:find ?a ?b :where [_ :item/sku ?a] [_ :item/sku ?b] [(not= ?a "{text}")]]'
    cli.run("query", "shop", pairs, "--format", "csv")
    lines = server.log().splitlines()[2:]
    assert all(re.match(r"\d{4}-", line) for line in lines)
    (line,) = (line for line in lines if "slow query" in line)
    assert re.search(r" warning: slow query database=shop duration_ms=\d+ rows=90000 code=ok", line)
    assert line.endswith('é..."')
    assert line.isprintable()
    assert "ann:***@db" in line
    assert len(line.encode()) < 2300


def test_metrics_count_what_is_done(server, shop):
    shop.transact(item("a"))
    shop.transact(item("b"))
    with refused("INVALID_ARGUMENT"):
        shop.transact('[{:item/stock "many"}]')
    assert shop.query(SKUS) == ["a", "b"]
    assert (fetch(server, "/healthz")[0], unready(server, "/readyz?role=leader")) == (200, None)
    assert fetch(server, "/readyz?role=chief")[0] == 400

    metrics = Metrics(server)
    transact = {"method": "corium.v1.Transactor/Transact"}
    assert metrics("varve_grpc_requests_total", code="ok", **transact) == 2
    assert metrics("varve_grpc_requests_total", code="invalid", **transact) == 1
    assert metrics("varve_grpc_request_duration_seconds_count", **transact) == 3
    assert metrics("varve_http_requests_total", route="GET /readyz") == 2
    assert (metrics("varve_transactions_total"), metrics("varve_refusals_total")) == (3, 1)
    assert metrics("varve_journal_sync_duration_seconds_count") >= 3
    assert metrics("varve_queries_total", kind="query", code="ok") == 1
    assert metrics("varve_database_basis_t", database="shop") == 2
    assert metrics("varve_database_memtable_bytes") > 0
    assert 3 < metrics("process_open_fds") < metrics("process_max_fds")
    assert 0 < metrics("varve_disk_free_bytes") < metrics("varve_disk_size_bytes")

    shop.index()
    metrics = Metrics(server)
    assert metrics("varve_database_memtable_bytes") == 0
    assert metrics("varve_database_index_basis_t") == 2


def test_stalled_writes_are_counted(start_server):
    server = start_server("--memtable", "4KiB")
    numbers = itertools.count()

    def stalled():
        writes = [write(item(next(numbers), note="x" * 20_000)) for _ in range(5)]
        assert len(list(client.varve.Transact({"writes": [one]} for one in writes))) == 5
        return Metrics(server)("varve_write_stalls_total")

    with Client(server.address) as client:
        client.create("shop", SCHEMA)
        eventually(stalled, "a stall")
    assert Metrics(server)("varve_writes_stalled") == 0


def test_the_overview_shows_only_what_may_be_read(server):
    cli = load_lakes(cli_of(server))
    cli.run("db", "create", "payroll")
    cli.run("query", "lakes", DEPTHS)
    admin = cli.out("token", "create", "root", "--admin", "*").strip()
    reader = cli.out("token", "create", "ann", "--read", "lakes", "--token", admin).strip()

    everything = valid_overview(server, admin)
    assert [(db["name"], db["basis_t"]) for db in everything["databases"]] == [
        ("lakes", 2),
        ("payroll", 0),
    ]
    assert (everything["leader"], everything["cluster"]) == (server.address, None)
    assert everything["counters"]["queries"] == 1
    assert [db["name"] for db in valid_overview(server, reader)["databases"]] == ["lakes"]
    statuses = [fetch(server, "/metrics", token=token)[0] for token in (None, reader, admin)]
    assert statuses == [401, 403, 200]
    assert unready(server) is None


def test_devices_are_counted(notes):
    notes.device()

    def devices():
        return valid_overview(notes.server)["databases"][0]["devices"]

    eventually(lambda: devices() == {"tables": 1, "connected": 1}, "the device")
    assert Metrics(notes.server)("varve_devices_connected", database="notes") == 1


def test_a_duplications_lag_is_shown(world, east, west):
    def flow(site):
        return valid_overview(site.leader())["databases"][0]

    t = east.stock("a")
    east.cli.run("dup", "add", "shop", "west")
    east.cli.run("dup", "wait", "shop", "west")
    assert (flow(west)["standing"], flow(west)["source"]) == ("following", "east")
    world.sever(east, west)
    lag = east.stock("b") - t
    eventually(lambda: flow(east)["duplications"][0]["error"], "an error")
    (row,) = flow(east)["duplications"]
    assert (row["remote"], row["confirmed"], row["lag"]) == ("west", t, lag)
    metrics = Metrics(east.leader())
    assert metrics("varve_duplication_lag_transactions", database="shop", remote="west") == lag
    assert metrics("varve_duplication_failing") == 1


def test_a_cluster_is_watched_while_its_parts_hang(new_cluster):
    # Whatever waited for them would outlast the test's patience.
    cluster = new_cluster("--lease", "5m", "--journal-timeout", "5m")
    leader, standby = cluster.leader(), cluster.standby()
    cluster.cli(standby).run("sink", "add", "shop", "copy", "sqlite:copy.db")

    def members(server):
        flow = valid_overview(server)["cluster"]
        return [s["role"] for s in flow["servers"]], [n["state"] for n in flow["journal_nodes"]]

    for server in (leader, standby):
        whole = (["leader", "standby"], ["up"] * 3)
        eventually(lambda server=server, whole=whole: members(server) == whole, "every member")
    assert [unready(s, "/readyz?role=leader") for s in (leader, standby)] == [None, "not_leader"]
    assert unready(standby) is None
    (sink,) = valid_overview(standby)["databases"][0]["sinks"]
    assert (sink["name"], sink["state"], sink["lag"]) == ("copy", "unknown", None)

    for node in cluster.nodes:
        node.pause()
    eventually(lambda: valid_overview(leader)["cluster"]["age_ms"] > 1000, "an old report")
    leader.pause()
    assert valid_overview(standby)["leader"] == leader.address
    assert Metrics(standby)("varve_role", role="standby") == 1


def test_a_server_without_a_leader_is_not_ready(new_cluster):
    cluster = new_cluster(*PATIENT, servers=1)
    peer = cluster.add_server("--peer")
    eventually(lambda: unready(peer) is None, "the peer")
    cluster.servers[0].kill()
    eventually(lambda: unready(peer) == "no_leader", "the lease to lapse")
    assert (Metrics(peer)("varve_has_leader"), fetch(peer, "/healthz")[0]) == (0, 200)
    cluster.servers[0].start()
    eventually(lambda: unready(peer) is None, "a leader")


def test_the_manual_and_the_alerts_name_the_metrics_that_exist(new_cluster):
    with contextlib.closing(Ports()) as ports:
        remote = ["--cluster-name", "east", "--remote", f"west={ports.address()}"]
        cluster = new_cluster(*STEADY, *remote, "--slow-query", "1ms", servers=1)
        cli, (server,), node = cluster.cli(), cluster.servers, cluster.nodes[0]
        cli.run("transact", "shop", "-", stdin=items(300))
        cli.run("query", "shop", ALL_PAIRS, "--format", "csv")
        cli.run("sink", "add", "shop", "copy", "sqlite:copy.db")
        cli.run("dup", "add", "shop", "west")
        cli.run("sync", "enable", "shop", "item", "--columns", "sku", "--read", "true")
        manual = (ROOT / "docs/operations.md").read_text()
        rows = "".join(re.findall(r"^\| `(?:varve|process)_.*?\|", manual, re.MULTILINE))
        listed = set(re.findall(METRIC, rows))
        eventually(lambda: "varve_sink_failing" in Metrics(server).names, "the sink's report")
        eventually(lambda: "varve_server_up" in Metrics(server).names, "the cluster's report")
        absent = listed ^ (Metrics(server).names | Metrics(node).names)
        assert absent == {"varve_tls_certificate_expiry_timestamp_seconds"}

    alerts = (ROOT / "examples/prometheus/alerts.yml").read_text()
    assert {name.removesuffix("_bucket") for name in re.findall(METRIC, alerts + manual)} <= listed
    assert Metrics(node)("varve_node_calls_total", method="journal", outcome="ok") > 0
    assert (fetch(node, "/healthz")[0], unready(node)) == (200, None)
