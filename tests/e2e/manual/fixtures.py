import contextlib

import pytest
from harness.cli import SCHEMA, SURVEYS

from manual.pages import Example
from manual.shell import Shell


@pytest.fixture
def examples(request):
    """Those that `follows` names. A test that passes must have used each."""
    page, marks = request.param
    found = [Example(page, mark) for mark in marks]
    failures = request.session.testsfailed
    yield found
    if request.session.testsfailed == failures:
        assert [example.place for example in found if not example.was_read] == []


@pytest.fixture
def shell(tmp_path):
    with contextlib.closing(Shell(tmp_path)) as opened:
        opened.write("lakes.edn", SCHEMA)
        opened.write("surveys.edn", SURVEYS)
        yield opened


@pytest.fixture
def served(shell):
    """A shell whose default server runs."""
    shell.run("varve serve")
    return shell
