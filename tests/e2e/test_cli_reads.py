"""`query`, `pull`, `log` and `history` in every format, each on a folder and on a server."""

import csv
import io
import json
import signal
from pathlib import Path

import pytest
from harness.cli import DEPTHS, TARN, Cli, load_lakes
from harness.server import PATIENCE

pytest_plugins = ["harness.cli_fixtures"]

WHERE = ":in $ ?n :where [?l :lake/name ?n] [?l :lake/depth ?d]]"
ECHO = "[:find ?x :in $ [?x ...]]"
NUMBERS = f"[{' '.join(map(str, range(2000)))}]"
CUBE = "[:find ?a ?b ?c :in $ [?a ...] [?b ...] [?c ...]]"


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("table", "?n    ?d\n----  --\nMere  31\nTarn  14\n"),
        ("json", '[["Mere",31],["Tarn",14]]\n'),
        ("edn", '[["Mere" 31]\n ["Tarn" 14]]\n'),
        ("csv", "?n,?d\nMere,31\nTarn,14\n"),
    ],
)
def test_formats(lakes, form, expected):
    result = lakes.run("query", "lakes", DEPTHS, "--format", form)
    assert (result.stdout, result.stderr) == (expected, "")


def test_results_have_the_shape_of_the_find(lakes):
    for find, some, none in [
        ("?n ?d", [["Tarn", 14]], []),
        ("[?d ...]", [14], []),
        ("[?n ?d]", ["Tarn", 14], None),
        ("?d .", 14, None),
        ("?d :keys depth", [{"depth": 14}], []),
        ("(pull ?l [:lake/depth]) .", {"lake/depth": 14}, None),
    ]:
        assert lakes.json("query", "lakes", f"[:find {find} {WHERE}", '"Tarn"') == some
        assert lakes.json("query", "lakes", f"[:find {find} {WHERE}", '"None"') == none
    keyed = f"[:find ?d :keys depth {WHERE}"
    assert lakes.out("query", "lakes", keyed, '"None"', "--format", "csv") == "depth\n"


def test_types_in_json_and_csv(lakes):
    uuid = "0e5c1a52-7a4b-4c0e-9f3d-2b6f8c1d9a70"
    query = "[:find [?a ?b ?c ?d ?e] :in $ ?a ?b ?c ?d ?e]"
    args = ["query", "lakes", query, ":a/b", '#inst "2026-03-01"', f'#uuid "{uuid}"', "-1.50M", -2]
    expected = [":a/b", "2026-03-01T00:00:00.000Z", uuid, "-1.50", -2]
    assert lakes.json(*args) == expected
    assert lakes.out(*args, "--format", "csv").splitlines()[1] == ",".join(map(str, expected))


def test_arguments_arrive_as_typed(lakes):
    assert sorted(lakes.json("query", "lakes", ECHO, '["a,b", "c "]')) == [["a,b"], ["c "]]
    assert lakes.json("query", "lakes", ECHO, "[]") == []
    assert lakes.json("query", "lakes", "-", "[1]", stdin=ECHO) == [[1]]
    rules = "[[(deep ?l) [?l :lake/depth ?d] [(> ?d 20)]]]"
    query = "[:find ?n . :in $ % :where (deep ?l) [?l :lake/name ?n]]"
    assert lakes.json("query", "lakes", query, rules) == "Mere"


def test_views(lakes):
    def tarn(*view):
        return [d for name, d in lakes.json("query", "lakes", DEPTHS, *view) if name == "Tarn"]

    latest = lakes.lines("log", "lakes")[-1]["instant"]
    assert tarn("--as-of", 1) == [12]
    assert tarn("--as-of", "2001-01-01") == []
    assert tarn("--as-of", latest) == [14]
    assert tarn("--history") == [12, 14]
    changed = "[:find [?d ...] :where [_ :lake/depth ?d]]"
    assert lakes.json("query", "lakes", changed, "--since", 1) == [14]
    both = "[:find ?a ?b :in $ $o :where [$o ?l :lake/depth ?a] [?l :lake/depth ?b] [(< ?a ?b)]]"
    assert lakes.json("query", "lakes", both, "--source", "lakes@1") == [[12, 14]]


def test_explain(lakes):
    plan = lakes.out("query", "lakes", DEPTHS, "--explain")
    assert ":lake/depth" in plan
    assert "Tarn" not in plan
    assert lakes.json("query", "lakes", DEPTHS, "--explain") == {"plan": plan}


def test_errors_are_placed(lakes):
    for args, message in [
        (["query", "lakes", "[:find ?d\n :where [_ :lake/dept ?d]]"], "query, line 2, column 9"),
        (["query", "lakes", ECHO, "[1x]"], "argument 1, line 1, column 2"),
        (["query", "lakes", f"[:find ?d {WHERE}", "Tarn"], """'"Tarn"'"""),
        (["query", "lakes", DEPTHS, "--fuel", 1], "fuel"),
        (["query", "ponds", DEPTHS], "ponds"),
        (["pull", "lakes", "[:lake/dept]", TARN], "pattern, line 1, column 2"),
        (["pull", "lakes", "[*]", '[:lake/name "None"]'], "entity, line 1, column 1"),
        (["history", "lakes", '[:lake/name "None"]'], "no entity"),
        (["log", "ponds"], "ponds"),
    ]:
        result = lakes.run(*args, status=1)
        assert message in result.stderr
        assert not result.stdout


def test_pull(lakes):
    args = ["pull", "lakes", "[:lake/depth {:lake/outflow [:lake/name]}]", TARN]
    assert lakes.json(*args) == {"lake/depth": 14, "lake/outflow": {"lake/name": "Mere"}}
    assert lakes.json(*args, "--as-of", 1)["lake/depth"] == 12
    assert 'lake/outflow  {:lake/name "Mere"}\n' in lakes.out(*args)
    assert list(csv.DictReader(io.StringIO(lakes.out(*args, "--format", "csv")))) == [
        {"lake/depth": "14", "lake/outflow": '{:lake/name "Mere"}'}
    ]
    assert lakes.json("pull", "lakes", "[:lake/note]", TARN) is None


def test_log(lakes):
    assert [entry["t"] for entry in lakes.lines("log", "lakes")] == [1, 2]
    (entry,) = lakes.lines("log", "lakes", "--from", 2)
    depths = [datom[2:] for datom in entry["datoms"] if datom[1] == ":lake/depth"]
    assert sorted(depths) == [[12, False], [14, True]]
    rows = list(csv.DictReader(io.StringIO(lakes.out("log", "lakes", "--from=2", "--format=csv"))))
    assert [row["attribute"] for row in rows] == [datom[1] for datom in entry["datoms"]]


def test_following_ends_well_at_ctrl_c(lakes):
    with lakes.start("log", "lakes", "--from", 2, "--follow", "--format", "json") as follower:
        assert json.loads(follower.stdout.readline())["t"] == 2
        if "--server" in lakes.options:
            lakes.run("transact", "lakes", "-", stdin="[]")
            assert json.loads(follower.stdout.readline())["t"] == 3
        follower.send_signal(signal.SIGINT)
        assert follower.wait(PATIENCE) == 0


def test_history(lakes):
    changes = [c for c in lakes.json("history", "lakes", TARN) if c["attribute"] == ":lake/depth"]
    assert [(c["t"], c["old"], c["new"], c["by"]) for c in changes] == [
        (1, None, 12, {}),
        (2, 12, 14, {"audit/by": "sonar"}),
    ]
    last = lakes.out("history", "lakes", TARN).splitlines()[-1].split(maxsplit=5)
    assert last == ["2", changes[1]["instant"], ":lake/depth", "12", "14", '{:audit/by "sonar"}']


def test_csv_cells_never_run_as_formulas(lakes):
    cells = ["=1+1", "+1", "-1", "@A1", 'a,"b"\nc', ""]
    out = lakes.out("query", "lakes", ECHO, json.dumps(cells), "--format", "csv")
    assert sorted(row[0] for row in csv.reader(io.StringIO(out))) == sorted(
        ["?x", "'=1+1", "'+1", "'-1", "'@A1", 'a,"b"\nc', ""]
    )


@pytest.mark.parametrize("form", ["table", "json", "edn", "csv"])
def test_control_characters_never_reach_a_terminal(lakes, form):
    text = r'["a\u001b[2J\u009b\u202ez"]'
    with lakes.terminal("query", "lakes", ECHO, text, "--format", form) as terminal:
        terminal.expect(r"a\\u001b\[2J\\u009b\\u202ez")
    assert "a\\u001b" in lakes.error("transact", "lakes", "a\x1b")


def test_ctrl_c_cancels_a_query(lakes):
    with lakes.start("query", "lakes", CUBE, *[NUMBERS] * 3, "--format", "json") as query:
        assert query.stdout.read(2) == b"[["
        query.send_signal(signal.SIGINT)
        out, _ = query.communicate(timeout=PATIENCE)
    assert query.returncode == 1
    assert not out.endswith(b"]]\n")
    assert lakes.basis() == 2


def test_a_reader_that_leaves_ends_the_query_quietly(lakes):
    with lakes.start("query", "lakes", CUBE, *[NUMBERS] * 3) as query:
        query.stdout.readline()
        query.stdout.close()
        assert query.wait(PATIENCE) == 1
        assert query.stderr.read() == b""


def test_output_that_cannot_be_written_is_a_failure(tmp_path):
    cli = load_lakes(Cli(tmp_path, "--data", "d"))
    for args in (["status"], ["query", "lakes", DEPTHS], ["pull", "lakes", "[*]", TARN]):
        with Path("/dev/full").open("wb") as full, cli.start(*args, stdout=full) as process:
            assert process.wait(PATIENCE) == 1
            assert b"standard output: No space left" in process.stderr.read()
