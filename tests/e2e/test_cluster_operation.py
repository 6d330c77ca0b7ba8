"""Making a cluster, and looking after its journal nodes."""

import concurrent.futures
import queue
import time
from pathlib import Path

import pytest
from harness.cli import DEPTHS, Cli, load_lakes
from harness.cluster import Cluster
from harness.cluster_load import STEADY, Load, numbered, shop_at, skus
from harness.monitoring import Metrics
from harness.shop import SKUS, item, write

# Wrong usage is refused before anything is contacted.
WHERE = "--journal qjournal://127.0.0.1:1/j --store s"


def nodes(cluster):
    return cluster.bare_cli().json("cluster", "status", "--journal", cluster.journal)["nodes"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("serve --journal qjournal://127.0.0.1:1/j", "add --store"),
        ("serve --store s", "add --journal"),
        ("serve --journal j --store s", "qjournal://"),
        ("serve --peer", "--peer: this is only for a server in a cluster"),
        ("serve --data d --lease 2s", "--lease: this is only for a server in a cluster"),
        (f"serve {WHERE} --lease 1ms", "from 100ms"),
        (f"serve {WHERE} --disk-cache 1GiB", "add --data"),
        (f"serve {WHERE} --listen 0.0.0.0:0", "--advertise"),
        (f"serve {WHERE} --listen [::]:0", "--advertise"),
        (f"serve {WHERE} --listen 127.0.0.1:0 --advertise 0.0.0.0:1", "cannot reach"),
        ("cluster init --store s", "add --journal"),
        ("cluster status --journal qjournal://127.0.0.1:1/j --server 127.0.0.1:1", "together"),
        ("cluster rebuild-node --server 127.0.0.1:1", "ADDR"),
    ],
)
def test_wrong_usage_exits_2_and_touches_nothing(tmp_path, line, message):
    assert message in Cli(tmp_path).error(*line.split(), status=2)
    assert not list(tmp_path.iterdir())


def test_a_single_server_is_no_cluster(server, tmp_path):
    cli = Cli(tmp_path, "--server", server.address)
    for command in ("status", "failover"):
        assert "in no cluster" in cli.error("cluster", command)
    assert cli.json("db", "list", "--sync") == []


def test_init_needs_every_node_and_runs_once(tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.start_nodes()
        cluster.nodes[2].stop()
        assert cluster.nodes[2].address in cluster.init(status=1).stderr
        assert [node["state"] for node in nodes(cluster)] == [*["unformatted"] * 2, "unreachable"]
        where = ["--journal", cluster.journal, "--store", cluster.store]
        assert "cluster init" in cluster.bare_cli().error("serve", "--listen=127.0.0.1:0", *where)
        cluster.nodes[2].start()
        cluster.init()
        assert [node["state"] for node in nodes(cluster)] == ["up"] * 3
        assert "already" in cluster.init(status=1).stderr
        cluster.store = str(tmp_path / "another")
        assert "already" in cluster.init(status=1).stderr


def test_a_journal_with_the_wrong_store_is_refused(new_cluster):
    one, other = new_cluster(*STEADY, servers=1), new_cluster(*STEADY, servers=1)
    epoch = one.status(one.leader())["epoch"]
    where = ["--journal", one.journal, "--store", other.store]
    assert "store" in one.bare_cli().error("serve", "--listen", "127.0.0.1:0", *where)
    assert {node["epoch"] for node in nodes(one)} == {epoch}


def test_one_machine_becomes_a_cluster(server, tmp_path):
    single = load_lakes(Cli(tmp_path, "--server", server.address))
    single.run("db", "index", "lakes")
    single.run("db", "fork", "lakes", "early", "--as-of", "1")
    keyed = ("transact", "lakes", "-", "--key", "k")
    deeper = '[{:lake/name "Mere" :lake/depth 40}]'
    single.run(*keyed, stdin=deeper)
    reads = [("log", "lakes"), ("query", "lakes", DEPTHS), ("query", "early", DEPTHS)]
    expected = [single.out(*read) for read in reads]

    with Cluster(tmp_path / "cluster", flags=STEADY) as cluster:
        cluster.start_nodes()
        assert "in use" in cluster.init("--from", server.data, status=1).stderr
        server.stop()
        cluster.init("--from", server.data)
        for _ in range(2):
            cli = cluster.cli(cluster.add_server())
            assert [cli.out(*read) for read in reads] == expected
        assert cli.lines(*keyed, stdin=deeper)[0]["repeated"]
        assert cli.lines("transact", "lakes", "-", stdin="[]")[0]["t"] == 4
    Cli(tmp_path).run("check", "--data", server.data)


def test_a_rolling_restart_of_the_journal_fails_no_write(new_cluster):
    cluster = new_cluster(*STEADY)
    with Load(*cluster.servers) as load:
        for end in ("stop", "kill"):
            for node in cluster.nodes:
                getattr(node, end)()
                load.advance()
                node.start()
                load.advance()
    assert load.ts == list(range(1, len(skus(cluster.cli())) + 1))


def test_everything_stops_and_starts_again(new_cluster):
    cluster = new_cluster("--journal-timeout", "20s")
    cluster.cli().run("transact", "shop", "-", "--key", "k", stdin=numbered(0, 100))
    for process in cluster.servers + cluster.nodes:
        process.kill()
    for server in cluster.servers:
        server.start(wait=False)
    cluster.start_nodes()
    for server in cluster.servers:
        server.wait_until_ready()
        assert len(skus(cluster.cli(server))) == 100


def test_a_standby_paused_past_a_checkpoint_and_gc_catches_up(new_cluster):
    cluster = new_cluster(*STEADY, "--checkpoint", "16KiB", "--gc-retention", "0")
    leader, standby = cluster.cli(cluster.leader()), cluster.standby()
    leader.run("transact", "shop", "-", stdin=numbered(0, 100))
    leader.run("db", "index", "shop")
    cluster.cli(standby).run("db", "list", "--sync")
    standby.pause()
    removed = 0
    for first in range(100, 4100, 1000):
        leader.run("transact", "shop", "-", stdin=numbered(first, first + 1000))
        leader.run("db", "index", "shop")
        removed += leader.json("db", "gc")["removed"]
    assert removed > 0
    standby.resume()
    assert skus(cluster.cli(standby)) == [f"{n:06}" for n in range(4100)]
    assert cluster.cli(standby).out("log", "shop") == leader.out("log", "shop")
    leader.run("cluster", "failover")
    assert leader.lines("transact", "shop", "-", stdin="[]")[0]["t"] == 4101


def test_a_wiped_node_waits_to_be_rebuilt(new_cluster):
    cluster = new_cluster(*STEADY)
    cli = cluster.cli()
    cli.run("transact", "shop", "-", stdin=item("before"))
    wiped, *others = cluster.nodes
    assert wiped.address in cli.error("cluster", "rebuild-node", wiped.address)
    stranger = cluster.ports.address()
    assert stranger in cli.error("cluster", "rebuild-node", stranger)
    wiped.kill()
    wiped.wipe()
    wiped.start()
    cli.run("cluster", "failover")
    cli.run("transact", "shop", "-", stdin=item("meanwhile"))
    assert [node["state"] for node in nodes(cluster)] == ["unformatted", "up", "up"]

    with Load(*cluster.servers) as load:
        cluster.cli(cluster.standby()).run("cluster", "rebuild-node", wiped.address)
        assert [node["state"] for node in nodes(cluster)] == ["up"] * 3
        others[0].kill()  # so that the rebuilt node is part of every majority
        load.advance()
    for server in cluster.servers:
        server.stop()
    cluster.servers[0].start()
    assert len(skus(cli)) == 2 + len(load.ts)


def test_a_server_must_be_given_every_node(new_cluster):
    cluster = new_cluster(servers=1)
    name = cluster.journal.rsplit("/", 1)[1]
    one = f"qjournal://{cluster.nodes[0].address}/{name}"
    where = ["--journal", one, "--store", cluster.store, "--listen=127.0.0.1:0"]
    assert "has 3 journal nodes" in cluster.bare_cli().error("serve", *where)


def test_one_node_under_two_names_makes_no_cluster(tmp_path):
    with Cluster(tmp_path, nodes=2) as cluster:
        cluster.start_nodes()
        first, second = (node.address for node in cluster.nodes)
        alias = first.replace("127.0.0.1", "localhost")
        cluster.journal = f"qjournal://{first};{alias};{second}/x"
        cluster.init(status=1)
        assert "another name" in cluster.init(status=1).stderr


def test_folders_of_another_kind_are_refused_and_left_alone(new_cluster, tmp_path):
    cluster = new_cluster(servers=1)
    cli = cluster.bare_cli()
    for folder in (cluster.store, cluster.nodes[0].data):
        assert "cluster's" in cli.error("serve", "--data", folder, "--listen=127.0.0.1:0")
        assert not (Path(folder) / "format").exists()

    cli.run("db", "create", "a", "--data", tmp_path / "single")
    init = ["cluster", "init", "--journal", cluster.journal + "2", "--store"]
    assert "not empty" in cli.error(*init, tmp_path / "single")
    assert "s3://" in cli.error(*init, "s3:/bucket/x")
    typo = ["--journal", cluster.journal, "--store", tmp_path / "typo", "--listen=127.0.0.1:0"]
    assert "mount" in cli.error("serve", *typo)
    assert not (tmp_path / "typo").exists()


def test_a_backup_is_never_silently_old(new_cluster, tmp_path):
    cluster = new_cluster("--journal-timeout", "1s", servers=1)
    cli = cluster.cli()
    cli.run("db", "create", "a", "--retry-for", "25s")
    for node in cluster.nodes:
        node.kill()
    assert "majority" in cli.error("backup", "a", tmp_path / "backups", "--retry-for", "1s")
    cli.run("backup", "a", tmp_path / "backups", "--no-sync")


def test_a_lone_commit_that_is_stuck_holds_up_no_other_call(new_cluster):
    cluster = new_cluster(*STEADY, servers=1)
    with shop_at(cluster.leader()) as shop, concurrent.futures.ThreadPoolExecutor() as pool:
        for sku in "abc":  # each round finds the event loop's threads in swapped roles
            before = shop.query(SKUS)
            for node in cluster.nodes:
                node.pause()
            stuck = pool.submit(shop.transact, item(sku))
            for _ in range(50):
                assert shop.query(SKUS) == before
            assert not stuck.done()
            for node in cluster.nodes:
                node.resume()
            stuck.result()
        assert shop.query(SKUS) == ["a", "b", "c"]


def test_a_burst_on_a_stream_is_read_ahead_of_its_first_answer(new_cluster):
    cluster = new_cluster(*STEADY, servers=1)
    leader = cluster.leader()
    requests = queue.SimpleQueue()
    with shop_at(leader) as shop:
        responses = shop.client.varve.Transact(iter(requests.get, None))
        for burst in range(3):
            for node in cluster.nodes:
                node.pause()
            before = Metrics(leader)("varve_journal_sync_duration_seconds_count")
            for n in range(8):
                requests.put({"writes": [write(item(f"{burst}-{n}"))]})
            time.sleep(0.5)
            for node in cluster.nodes:
                node.resume()
            assert all(next(responses).outcomes[0].HasField("commit") for _ in range(8))
            assert Metrics(leader)("varve_journal_sync_duration_seconds_count") - before < 6
        requests.put(None)
