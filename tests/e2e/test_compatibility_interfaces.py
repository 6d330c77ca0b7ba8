"""No public name goes away, and none is added unrecorded. See docs/compatibility.md."""

import re
import shutil
import subprocess

import pytest
from compatibility.interfaces import commands, lists
from harness.server import ROOT

FROZEN_CALLS = ROOT / "tests/api/frozen_calls.cc"


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return lists.todays(tmp_path_factory.mktemp("interfaces"))


@pytest.mark.parametrize("name", lists.NAMES)
def test_the_list_is_as_recorded(today, name):
    if complaint := lists.complaint(name, today[name]):
        pytest.fail(complaint, pytrace=False)


def compile_frozen_calls(root):
    command = ["g++", "-std=c++23", "-fsyntax-only", f"-I{root / 'include'}", FROZEN_CALLS]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_program_of_the_first_release_compiles():
    compiled = compile_frozen_calls(ROOT)
    assert compiled.returncode == 0, compiled.stderr


def test_that_program_uses_every_public_name():
    code = re.sub("//.*", "", FROZEN_CALLS.read_text())
    names = {line.rpartition("::")[2] for line in lists.recorded("library")}
    unused = {n for n in names if not re.search(rf"(?<!\w){re.escape(n)}(?!\w)", code)}
    assert not unused, f"add a use of each to {FROZEN_CALLS}"


def edited(tmp_path, file, old, new):
    """A root with a copy of the file's top folder, in which the first `old` has become `new`."""
    top = file.partition("/")[0]
    shutil.copytree(ROOT / top, tmp_path / top)
    for other in {"proto", "include", "src", "connectors"} - {top}:
        (tmp_path / other).symlink_to(ROOT / other)
    text = (tmp_path / file).read_text()
    assert old in text
    (tmp_path / file).write_text(text.replace(old, new, 1))
    return tmp_path


TOKENS, OPENAPI = "proto/varve_tokens.proto", "proto/openapi.json"
HEADER = "include/varve/varve.h"


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "gone"),
    [
        ("protobuf", TOKENS, "string creator = 4;", "", "Token.creator = 4"),
        ("protobuf", TOKENS, "creator = 4", "creator = 6", "Token.creator = 4"),
        ("protobuf", TOKENS, "int64 created", "sint64 created", "created = 3: int64"),
        ("protobuf", TOKENS, "RIGHT_ADMIN = 3", "RIGHT_ADMIN = 4", "RIGHT_ADMIN = 3"),
        ("protobuf", TOKENS, "rpc ListTokens", "rpc Tokens", "Tokens/ListTokens"),
        ("thrift", "proto/pegasus_meta.thrift", "3: string remote;", "", "3: string remote"),
        ("http", OPENAPI, '{db}/explain"', '{db}/plan"', "POST /v1/databases/{db}/explain"),
        ("http", OPENAPI, '"as_rows":', '"rows":', "takes $.as_rows"),
        ("http", OPENAPI, '"cached_bytes":', '"cache":', "$.cached_bytes: integer"),
        ("environment", "src/net/s3/config.cc", '"AWS_CA_BUNDLE"', '"CA"', "AWS_CA_BUNDLE"),
        ("error_codes", "include/varve/error.h", "kBusy = 8", "kBusy = 18", "busy = 8"),
        ("error_codes", "src/base/error.cc", '"no_space"', '"full"', "no_space = 9"),
        ("library", HEADER, "history() const", "past() const", "Database::history"),
    ],
)
def test_a_removal_is_noticed(tmp_path, name, file, old, new, gone):
    lines = set(lists.OF_THE_SOURCE[name](edited(tmp_path, file, old, new)))
    assert gone in lists.complaint(name, lines).partition("These are new")[0]


def test_an_addition_says_how_to_record_it(tmp_path):
    root = edited(
        tmp_path, HEADER, "  bool create = true;\n", "  bool create = true;\n  int more;\n"
    )
    complaint = lists.complaint("library", set(lists.OF_THE_SOURCE["library"](root)))
    assert complaint.endswith(f"run `{lists.HOW_TO_RECORD}`:\nStoreOptions::more")


def test_a_changed_signature_is_noticed(tmp_path):
    root = edited(tmp_path, HEADER, 'std::string_view schema = "[]"', "std::string_view schema")
    assert "create_database" in compile_frozen_calls(root).stderr


@pytest.mark.parametrize(
    ("old", "new", "gone"),
    [
        ("--as-of", "--at", "varve db fork --as-of VALUE"),
        ("NAME TARGET", "NAME TARGET MORE", "varve db fork takes 2"),
    ],
)
def test_a_change_to_a_command_is_noticed(today, monkeypatch, old, new, gone):
    real = commands.run_varve

    def changed(*args):
        done = real(*args)
        done.stdout = done.stdout.replace(old, new)
        return done

    monkeypatch.setattr(commands, "run_varve", changed)
    lines = {line for line in today["command_line"] if not line.startswith("varve db fork")}
    complaint = lists.complaint("command_line", lines | set(commands.command_line("db", "fork")))
    assert gone in complaint.partition("These are new")[0]
