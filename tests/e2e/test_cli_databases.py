"""`db ...`, `transact` and `status`, each on a folder and on a server."""

import json
import signal
import subprocess

import pytest
from harness.cli import DEPTHS, SCHEMA, Cli, load_lakes
from harness.server import PATIENCE

pytest_plugins = ["harness.cli_fixtures"]

TYPES = "[:find ?t . :where [?a :db/ident :lake/name] [?a :db/valueType ?t]]"
NOTES = "[:find [?n ...] :where [_ :lake/note ?n]]"
TOML = '# Lakes\n[[entity]]\nname = "lake"\n[entity.attributes]\nname = "string"\n'


def test_create_list_and_delete(cli):
    assert cli.json("db", "create", "b") == {"database": "b"}
    assert cli.out("db", "create", "a") == ""
    assert "already exists" in cli.error("db", "create", "a")
    assert "a/b" in cli.error("db", "create", "a/b")
    assert cli.json("db", "list") == ["a", "b"]
    cli.run("db", "delete", "a")
    assert "no database" in cli.error("db", "delete", "a")
    assert cli.out("db", "list") == "name\n----\nb\n"
    assert cli.json("status").items() >= {"role": "leader", "databases": 1}.items()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("vector.edn", SCHEMA.encode()),
        ("maps.edn", SCHEMA.strip()[1:-1].encode()),
        ("windows.edn", SCHEMA.replace("\n", "\r\n").encode("utf-8-sig")),
        ("s.TOML", TOML.encode("utf-16")),
        ("-", TOML.encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_schema_files(cli, name, data):
    (cli.folder / name).write_bytes(data)
    cli.run("db", "create", "lakes", "--schema", name, stdin=data)
    assert cli.json("query", "lakes", TYPES) == ":db.type/string"


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("s.edn", "[\n{:db/ident :a/b :db/valueType :db.type/text}]", "s.edn, line 2, column"),
        ("s.edn", "[\n {:db/ident :a/b", "s.edn, line 2, column"),
        ("s.edn", "", "s.edn: it declares no attributes"),
        ("s.toml", TOML + 'n = { type = "long", component = true }', "s.toml, line 6, column"),
    ],
)
def test_a_bad_schema_is_placed_and_creates_nothing(cli, name, text, place):
    (cli.folder / name).write_text(text)
    assert place in cli.error("db", "create", "lakes", "--schema", name)
    cli.run("db", "create", "lakes")


def test_stats_index_fork_and_gc(lakes):
    before = lakes.json("db", "stats", "lakes")
    assert before["basis_t"] == 2
    assert lakes.json("db", "stats", "lakes", "--as-of", 1)["datoms"] == before["datoms"] - 2
    assert lakes.json("db", "index", "lakes")["index_basis_t"] == 2
    assert lakes.json("db", "stats", "lakes") == before | {"index_basis_t": 2}

    assert lakes.json("db", "fork", "lakes", "trial", "--as-of", 1)["basis_t"] == 1
    assert "already exists" in lakes.error("db", "fork", "lakes", "trial")
    lakes.run("db", "delete", "lakes")
    lakes.run("db", "gc", "--retention", "0s")
    assert lakes.json("query", "trial", DEPTHS) == [["Mere", 31], ["Tarn", 12]]
    lakes.run("db", "delete", "trial")
    assert lakes.json("db", "gc") == {"removed": 0}
    assert lakes.json("db", "gc", "--retention", "0s")["removed"] > 0


def test_each_transaction_gets_a_line(lakes):
    text = '; two\n[{:db/id "p" :lake/name "Pool"}] #_[skipped] []'
    first, second = lakes.lines("transact", "lakes", "-", stdin=text)
    assert (first["t"], second["t"], second["tempids"]) == (3, 4, {})
    assert lakes.json("pull", "lakes", "[:lake/name]", first["tempids"]["p"]) == {
        "lake/name": "Pool"
    }


@pytest.mark.parametrize(
    ("bad", "place"),
    [
        ('[{:lake/depth "deep"}]', "line 3, column 15"),
        ("[{:lake/depth 1x}]", "line 3, column 15"),
        ("[{:lake/depth 1", "line "),
        ("{:lake/depth 1}", "line 3, column 1"),
        ("[" * 300 + "]" * 300, "line 3, column 257"),
        ('[{:lake/note "caf\udce9"}]', "line 3, column 18"),
    ],
    ids=["type", "syntax", "unclosed", "map", "deep", "latin-1"],
)
def test_a_refusal_is_placed_and_stops_the_file(lakes, bad, place):
    (lakes.folder / "t.edn").write_text(f"[]\n[]\n{bad}\n[]\n", errors="surrogateescape")
    result = lakes.run("transact", "lakes", "t.edn", "--format", "json", status=1)
    assert f"t.edn, {place}" in result.stderr
    assert "2 committed transactions" in result.stderr
    assert len(result.stdout.splitlines()) == 2
    assert lakes.basis() == 4


def test_files_that_hold_no_transactions(lakes):
    assert "nope.edn: cannot read it" in lakes.error("transact", "lakes", "nope.edn")
    assert "directory" in lakes.error("transact", "lakes", ".")
    assert "UTF-8" in lakes.error("transact", "lakes", "-", stdin="[]".encode("utf-32"))
    assert "no transactions" in lakes.error("transact", "lakes", "-", stdin="; none", status=0)
    assert lakes.basis() == 2


def test_a_key_makes_a_file_safe_to_send_again(lakes):
    forms = ['[{:lake/note "same"}]'] * 3
    send = ["transact", "lakes", "-", "--key", "k"]
    lakes.run(*send, stdin=" ".join(forms[:2]))
    again = lakes.lines(*send, stdin="\n".join(forms))
    assert [(line["t"], line["repeated"]) for line in again] == [(3, True), (4, True), (5, False)]
    assert "key" in lakes.error(*send, stdin='[{:lake/note "other"}]')
    assert lakes.basis() == 5


def test_expected_basis(lakes):
    assert "basis" in lakes.error("transact", "lakes", "-", "--expect-basis", 1, stdin="[]")
    lakes.run("transact", "lakes", "-", "--expect-basis", 2, stdin="[] []")
    assert lakes.basis() == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_of_many_reads_and_batches(lakes, encoding):
    notes = [f"{i} {'🌊é' * 60}" for i in range(5000)]
    text = "".join(f'[{{:lake/note "{note}"}}]\n' for note in notes)
    (lakes.folder / "t.edn").write_text(text + "[oops]\n[]", encoding=encoding)
    result = lakes.run("transact", "lakes", "t.edn", "--format", "json", status=1)
    assert [json.loads(line)["t"] for line in result.stdout.splitlines()] == [*range(3, 5003)]
    assert "t.edn, line 5001" in result.stderr
    assert sorted(lakes.json("query", "lakes", NOTES)) == sorted(notes)
    assert lakes.basis() == 5002


def test_a_pipe_commits_as_it_goes_until_interrupted(lakes):
    with lakes.start("transact", "lakes", "-", "--format", "json", bufsize=0) as process:
        for t, text in [(3, b"[] [{:lake/note "), (4, b'"x"}] [')]:
            process.stdin.write(text)
            assert json.loads(process.stdout.readline())["t"] == t
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 1
        assert b"interrupted" in process.stderr.read()
    assert lakes.basis() == 4


def test_an_endless_form_is_refused_early(lakes):
    args = ["transact", "lakes", "-", "--max-transaction-bytes", "4KiB"]
    with lakes.start(*args, bufsize=0) as process:
        process.stdin.write(b'[]\n[{:lake/note "' + b"x" * 5000)
        assert process.wait(PATIENCE) == 1
        message = process.stderr.read().decode()
    assert "line 2, column 1" in message
    assert "--max-transaction-bytes" in message
    assert lakes.basis() == 3


def test_limits_are_options_on_a_folder(tmp_path):
    cli = load_lakes(Cli(tmp_path, "--data", "d"))
    args, text = ["transact", "lakes", "-"], f'[{{:lake/name "{"x" * 5000}"}}]'
    assert "max-indexed-value-bytes" in cli.error(*args, stdin=text)
    cli.run(*args, "--max-indexed-value-bytes", "8KiB", stdin=text)


def test_progress_shows_only_on_a_terminal(lakes):
    (lakes.folder / "t.edn").write_text(f"[] ;{'.' * 100_000}\n" * 30)
    assert lakes.run("transact", "lakes", "t.edn").stderr == ""
    with lakes.terminal("transact", "lakes", "t.edn", stdout=subprocess.DEVNULL) as terminal:
        terminal.expect(r"\[#+ +\] 34%")
        assert terminal.process.wait(PATIENCE) == 0
