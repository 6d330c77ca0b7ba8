"""The manual as a whole: no example goes untried, and no link leads nowhere."""

import importlib
import re
from pathlib import Path

import pytest
from harness.server import ROOT
from manual.not_run import NOT_RUN
from manual.pages import FOLLOWED, Example, examples_in, pages

pytest_plugins = ["manual.fixtures"]


def test_every_example_is_run_or_has_a_reason():
    for path in Path(__file__).parent.glob("test_manual_*.py"):
        importlib.import_module(path.stem)
    excused = [(page, mark) for page, reasons in NOT_RUN.items() for mark in reasons]
    named = [Example(page, mark).place for page, mark in FOLLOWED + excused]
    every = [f"{p}:{line}" for p in pages() for line in examples_in((ROOT / p).read_text())]
    untried = [place for place in every if place not in named]
    assert not untried, "run each in a test_manual_*.py, or give the reason in manual/not_run.py"
    assert sorted(named) == sorted(every), "an example is named twice"


def test_the_reasons_name_tests_that_exist():
    named = re.findall(r"tests/\S+\.py", str(NOT_RUN))
    assert [path for path in named if not (ROOT / path).exists()] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    broken = []
    for page in pages():
        text = re.sub(r"```.*?```|`[^`]*`", "", (ROOT / page).read_text(), flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {file}#{anchor}")
    assert broken == []


@pytest.mark.parametrize(
    "script",
    ["varve db list --asof 1", "export A=$(varve nothing)", "false | cat", "varve serve --cache x"],
)
def test_a_failing_example_fails(shell, script):
    with pytest.raises(AssertionError, match="this failed"):
        shell.run(script)


@pytest.mark.parametrize("text", ["curl https://db.invalid/", "varve status --server a,b:4334"])
def test_an_example_that_names_another_machine_is_not_run(shell, text):
    with pytest.raises(AssertionError, match="not the test's own"):
        shell.redirected(text)
