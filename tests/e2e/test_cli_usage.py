"""Help, exit statuses, `serve`, `check` and the README."""

import re
import shlex
import signal
import subprocess

import pytest
from harness.cli import DEPTHS, Cli, load_lakes
from harness.server import BINARY, PATIENCE, ROOT

pytest_plugins = ["harness.cli_fixtures"]

# Commands whose examples need nothing but the tour's data.
RUN_ON_THE_DEMO = ["transact", "query", "pull", "log", "history", "console", "status", "check"]
RUN_ON_THE_DEMO += [f"db {name}" for name in ("list", "stats", "index", "delete", "fork", "gc")]


def commands(cli, *path):
    listed = cli.out(*path, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    names = re.findall(r"^  (\w[\w-]*)", listed, re.MULTILINE)
    return [full for name in names for full in commands(cli, *path, name)] if names else [path]


def test_every_command_has_an_example(tmp_path, bare_cli):
    found = commands(bare_cli)
    assert {("db", "fork"), ("serve",), ("console",), ("check",)} <= set(found)
    examples = {
        path: bare_cli.out(*path, "--help").partition("Example:\n")[2].strip() for path in found
    }
    assert all(f"varve {' '.join(path)}" in example for path, example in examples.items())

    bare_cli.run("demo", "--data", "varve-data")
    for name in RUN_ON_THE_DEMO:
        source, _, command = examples[tuple(name.split())].rpartition("| ")
        words = [*shlex.split(command)[1:], *["--data", "varve-data"] * ("--data" not in command)]
        bare_cli.run(*words, stdin=shlex.split(source)[1] if source else "")


def test_version_and_help_command(bare_cli):
    assert re.fullmatch(r"varve \d+\.\d+\.\d+\n", bare_cli.out("--version"))
    assert bare_cli.out("help", "db", "fork") == bare_cli.out("db", "fork", "-h")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name one of these commands"),
        ("db", "create"),
        ("qurey --data d", 'there is no command "qurey"'),
        ("db drop x --data d", "see `varve db --help`"),
        ("query lakes --data d", "QUERY is required"),
        ("db list extra --data d", '"extra" is one argument too many'),
        ("query lakes [] --asof 1 --data d", 'there is no option "--asof"'),
        ("query lakes [] --as-of 01/02/2026 --data d", "--as-of: "),
        ("db list --format xml --data d", "use table, json, edn or csv"),
        ("db gc --retention 72 --data d", "give it a unit"),
        ("db list --data d --server 127.0.0.1:0", "do not go together"),
        ("db list --server 127.0.0.1:0 --max-nesting 9", "a server has its own settings"),
        ("db list --server 127.0.0.1:port", "is not an address"),
        ("db list --data d --max-nesting 100000", "at most 1024"),
        ("transact lakes - --key '' --data d", "--key: the value is empty"),
        ("check", "--data DIR"),
        ("--token t serve --listen 127.0.0.1:0", "--token does not apply"),
        ("serve --listen 127.0.0.1:0 --cache lots", "is not a size"),
        # The folder cannot be made, so not even a broken guard would listen.
    ],
)
def test_wrong_usage_exits_2_and_touches_nothing(bare_cli, line, message):
    result = bare_cli.run(*shlex.split(line), status=2)
    assert message in result.stderr
    assert not result.stdout
    assert not list(bare_cli.folder.iterdir())


def test_an_open_server_needs_insecure_beyond_loopback(bare_cli):
    # The guard does not know this spelling of loopback, so nothing is exposed if it fails.
    args = ["serve", "--listen", "127.1:0"]
    assert "--insecure" in bare_cli.error(*args)
    assert "--insecure" in bare_cli.error(*args, "--insecure=false")
    with bare_cli.start(*args, "--insecure") as server:
        assert any(b"listening on" in line for line in server.stderr)


def test_options_go_before_or_after_the_command(bare_cli):
    bare_cli.run("--data", "d", "db", "create", "status")
    assert bare_cli.out("db", "--format=json", "--data", "d", "list") == '["status"]\n'
    assert bare_cli.json("db", "stats", "--data", "d", "status")["basis_t"] == 0


def test_reading_a_missing_folder_does_not_create_it(bare_cli):
    assert "typo" in bare_cli.error("db", "list", "--data", "typo")
    assert "typo" in bare_cli.error("check", "--data", "typo")
    assert not (bare_cli.folder / "typo").exists()


def test_finding_the_server(bare_cli, server, start_server):
    gone = start_server()
    gone.stop()
    assert gone.address in bare_cli.error("status", "--server", gone.address)
    both = f"{gone.address},{server.address}"
    assert bare_cli.json("status", "--server", both)["role"] == "leader"

    bare_cli.env["VARVE_SERVER"] = server.address
    bare_cli.run("db", "create", "remote")
    bare_cli.run("db", "create", "local", "--data", "d")
    assert bare_cli.json("db", "list") == ["remote"]


def test_a_folder_has_one_user(bare_cli, server):
    for command in (["db", "list"], ["check"], ["serve", "--listen", "127.0.0.1:0"]):
        assert "in use" in bare_cli.error(*command, "--data", server.data)


def test_a_port_has_one_server(bare_cli, server):
    assert server.address in bare_cli.error("serve", "--listen", server.address)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_serve_stops_cleanly_with_a_follower_attached(tmp_path, server, stop):
    remote = load_lakes(Cli(tmp_path, "--server", server.address))
    with remote.start("log", "lakes", "--follow") as follower:
        assert follower.stdout.readline()
        server.process.send_signal(stop)
        assert server.process.wait(PATIENCE) == 0
        assert follower.wait(PATIENCE) == 1
    server.kill()
    local = Cli(tmp_path, "--data", server.data)
    assert local.json("query", "lakes", DEPTHS) == [["Mere", 31], ["Tarn", 14]]


def test_config_file_sets_what_options_do_not(bare_cli):
    (bare_cli.folder / "etc").mkdir()
    (bare_cli.folder / "etc/varve.toml").write_text(
        'data = "store"\nlisten = "127.0.0.1:0"\ninsecure = false\ncache = "64 MiB"\n'
        "max_value_bytes = 80\nmax-nesting = 1\n"
    )
    with bare_cli.start("serve", "--max-nesting", 9, "--config", "etc/varve.toml") as server:
        address = next(line for line in server.stderr if b"listening on" in line).split()[-1]
        remote = load_lakes(Cli(bare_cli.folder, "--server", address.decode()))
        refusal = remote.error("transact", "lakes", "-", stdin=f'[{{:lake/note "{"x" * 81}"}}]')
    assert "max-value-bytes" in refusal
    assert (bare_cli.folder / "etc/store").is_dir()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ncahce = 1", 'c.toml, line 2, column 1: there is no setting "cahce"'),
        ('cache = "big"', 'c.toml, line 1, column 9: "big" is not a size'),
        ("cache = 1GiB", "c.toml, line 1, column 1"),
        ("max-query-time = 60", "give it a unit"),
        ("cache = [1, 2]", "cache takes one value"),
        ("max-nesting = 1\nmax_nesting = 2", "set twice"),
    ],
)
def test_a_bad_config_is_placed(bare_cli, text, message):
    (bare_cli.folder / "c.toml").write_text(text)
    args = ["serve", "--config", "c.toml", "--listen", "127.0.0.1:0"]
    assert message in bare_cli.error(*args, status=2)


def test_check_names_a_damaged_file(tmp_path):
    cli = load_lakes(Cli(tmp_path, "--data", "d"))
    before = set((tmp_path / "d").rglob("*"))
    cli.run("db", "index", "lakes")
    report = cli.json("check")
    assert (report["ok"], report["problems"]) == (True, [])

    new_files = [path for path in set((tmp_path / "d").rglob("*")) - before if path.is_file()]
    victim = max(new_files, key=lambda path: path.stat().st_size)
    data = bytearray(victim.read_bytes())
    data[len(data) // 2] ^= 1
    victim.write_bytes(data)
    assert victim.name in cli.error("check")


def test_the_readme_quick_start_prints_what_it_says(bare_cli):
    section = (ROOT / "README.md").read_text().partition("## Quick start")[2]
    script, output = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    (bare_cli.folder / "build").mkdir()
    (bare_cli.folder / "build/varve").symlink_to(BINARY.resolve())
    result = subprocess.run(
        ["bash", "-euc", script], cwd=bare_cli.folder, capture_output=True, text=True, check=True
    )
    assert result.stdout.endswith(output)
