"""The console, on a terminal and from a script, each on a folder and on a server."""

import json
import re
import signal
import termios

import pytest
from harness.cli import DEPTHS, TARN
from harness.server import PATIENCE

pytest_plugins = ["harness.cli_fixtures"]

UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"
DEEPEST = "[:find (max ?d) . :where [_ :lake/depth ?d]]"


@pytest.fixture
def console(lakes):
    with lakes.terminal("console", "lakes") as terminal:
        terminal.prompt("lakes=> ")
        yield terminal


def test_a_statement_runs_once_its_brackets_close(console):
    assert console.enter("[:find ?d . :in $ ?n ; a comment ]").endswith("-> ")
    assert console.enter(":where [?l :lake/name ?n]").endswith("-> ")
    assert re.search(r"\n14\r\n\(1 row\)", console.enter('[?l :lake/depth ?d]] "Tarn"'))
    console.type(CTRL_D)
    assert console.process.wait(PATIENCE) == 0


def test_transactions_and_views(console):
    console.enter('[{:lake/name "Mývatn 湖" :lake/depth 99}]')
    assert "Mývatn 湖  99" in console.enter(DEPTHS)
    assert console.enter(":as-of 1").endswith("lakes as-of 1=> ")
    assert "Tarn  12" in console.enter(DEPTHS)
    assert ":current" in console.enter("[]")
    assert console.enter(":current").endswith("lakes=> ")


def test_an_error_is_placed_and_the_console_goes_on(console):
    console.enter(DEEPEST)
    console.enter("[:find ?d :where")
    assert "input, line 2, column 1" in console.enter("[_ :lake/dept ?d]]")
    assert "see :help" in console.enter("select 1")
    assert "31" in console.enter(DEEPEST)


def test_pasted_lines_all_arrive(console):
    lines = [f'\t{{:lake/name "pasted {i}" :lake/depth {i}}}\r' for i in range(100, 120)]
    console.type(f"[{''.join(lines)}]\r[:find (sum ?d) . :where [_ :lake/depth ?d]]\r")
    console.expect(f" {sum(range(100, 120)) + 14 + 31}\r\n")


def test_tab_completes_attributes_and_commands(console):
    assert "31" in console.enter("[:fi\t(max ?d) . :wh\t[_ :lake/d\t?d]]")
    console.enter("[{:db/ident :lake/dam :db/valueType :db.type/string}]")
    console.type(":lake/d\t")
    console.expect(":lake/dam +:lake/depth")


def test_history_outlasts_the_console(lakes):
    with lakes.terminal("console", "lakes") as first:
        first.prompt()
        first.enter("[:find (max ?d) . ; the deepest")
        first.enter(":where [_ :lake/depth ?d]]")
        first.type(CTRL_D)
        assert first.process.wait(PATIENCE) == 0
    assert (lakes.folder / ".varve_history").stat().st_mode & 0o077 == 0
    with lakes.terminal("console", "lakes") as second:
        second.prompt()
        second.type(UP + "\r")
        second.expect(r" 31\r\n\(1 row\)")


def test_ctrl_c_drops_a_statement(console):
    console.enter("[:find ?unfinished")
    console.type("more")
    console.expect("more")
    console.type(CTRL_C)
    console.prompt()
    assert "31" in console.enter(DEEPEST)


def test_ctrl_c_cancels_a_query(console):
    numbers = f"[{' '.join(map(str, range(60)))}] "
    names = ["?a", "?b", "?c", "?d", "?e"]
    inputs = " ".join(f"[{name} ...]" for name in names)
    console.type(f"[:find {' '.join(names)} :in $ {inputs}] {numbers * 5}\r")
    console.expect("--  --")
    console.type(CTRL_C)
    console.prompt()
    assert "31" in console.enter(DEEPEST)


def test_sigterm_restores_the_terminal(console):
    console.type("x")
    console.expect("x")
    console.process.send_signal(signal.SIGTERM)
    assert console.process.wait(PATIENCE) == 0
    assert termios.tcgetattr(console.screen)[3] & termios.ICANON


def test_a_script(lakes):
    script = f"""
        :format json
        [{{:lake/name "Tarn"
           :lake/depth 40}}]
        {DEEPEST}
        {{:find [(count ?l) .] :where [[?l :lake/name]]}}
        :as-of 1
        :pull [:lake/depth] {TARN}
        :current
        (pull [:lake/depth] {TARN})
        :since 3
        {DEEPEST}
        :current
        :history
        [:find (count ?d) . :where [_ :lake/depth ?d]]
        :changes {TARN}
        :log 3
        :schema
        :stats
        :explain {DEEPEST}
        :quit
        []"""
    out = lakes.out("console", "lakes", stdin=script)
    commit, *values, changes, log, schema, stats, plan = map(json.loads, out.splitlines())
    assert values == [40, 2, {"lake/depth": 12}, {"lake/depth": 40}, None, 4]
    assert commit["t"] == changes[-1]["t"] == log["t"] == stats["basis_t"] == lakes.basis() == 3
    assert {row["attribute"]: row["type"] for row in schema}[":lake/depth"] == ":db.type/long"
    assert len(schema) == 5
    assert ":lake/depth" in plan["plan"]


def test_a_script_goes_on_after_an_error_and_fails_at_the_end(lakes):
    result = lakes.run("console", "lakes", stdin=f"\n:as-of\n{DEEPEST}", status=1)
    assert "standard input, line 2, column 1: :as-of takes T|TIME" in result.stderr
    assert "31" in result.stdout
    assert "ends inside" in lakes.error("console", "lakes", stdin="[:find")
    assert "ponds" in lakes.error("console", "ponds")
