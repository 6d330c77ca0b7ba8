"""Every CSV and TSV file of npm's csv-spectrum and vega-datasets imports. None is refused.

What is exported again must be what Python's csv module reads, typed by the few rules below.
"""

import csv
import json
import re
import shutil
import subprocess
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from harness.server import ROOT, run_varve

pytestmark = pytest.mark.timeout(300, func_only=True)

NUMBER = re.compile(r"-?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][-+]?\d+)?")
DATE_FORMATS = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M:%S", "%b %d %Y"]


@pytest.fixture(scope="session")
def packages():
    folder = ROOT / "build" / "sample-files"
    shutil.copytree(Path(__file__).parent / "sample_files", folder, dirs_exist_ok=True)
    flags = ["--include", "dev", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "ci", *flags], cwd=folder, check=True)
    return folder / "node_modules"


def varve(data, *args):
    done = run_varve(*args, "--data", data, "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def as_dates(cells):
    for pattern in DATE_FORMATS:
        try:
            return {cell: datetime.strptime(cell, pattern).replace(tzinfo=UTC) for cell in cells}
        except ValueError:
            continue
    return None


def expected_column(cells):
    """The types that the column may have, and its values. An empty cell stays ""."""
    cells = [cell.strip(" \t") for cell in cells]
    filled = set(cells) - {""}
    if all(NUMBER.fullmatch(cell) for cell in filled):
        whole = all(cell.lstrip("-").isdigit() for cell in filled)
        types, values = {"long"} if whole else {"bigdec", "double"}, {c: Decimal(c) for c in filled}
    elif values := as_dates(filled):
        types = {"instant"}
    else:
        types, values = {"string"}, {}
    return types, [values.get(cell, cell) for cell in cells]


def stored_value(value, kind):
    if value is None:
        return ""
    if kind == "instant":
        return datetime.fromisoformat(value).replace(tzinfo=UTC)
    if isinstance(value, dict):
        return json.dumps(value)
    return value if kind == "string" else Decimal(str(value))


def check_import(path, data):
    with path.open(newline="", encoding="utf-8") as file:
        headings, *rows = csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",")
    varve(data, "import", "samples", path, "--table", "t")
    (table,) = varve(data, "table", "list", "samples")
    exported = varve(data, "export", "samples", "t")
    columns = {c["name"].replace("_", ""): c for c in table["columns"] if c["name"] != "row_number"}
    assert len(columns) == len(headings), path.name

    expected, stored = [], []
    for heading, cells in zip(headings, zip(*rows, strict=True), strict=True):
        column = columns[re.sub("[^a-z0-9]", "", heading.lower())]
        types, values = expected_column(cells)
        assert column["type"] in types, f"{path.name}: {heading}"
        expected.append(values)
        stored.append([stored_value(row.get(column["name"]), column["type"]) for row in exported])
    assert Counter(zip(*stored, strict=True)) == Counter(zip(*expected, strict=True)), path.name


@pytest.mark.parametrize(
    ("folder", "count"), [("csv-spectrum/csvs", 12), ("vega-datasets/data", 25)]
)
def test_every_file_imports_with_its_values(packages, tmp_path, folder, count):
    paths = sorted((packages / folder).glob("*.[ct]sv"))
    assert len(paths) == count
    for path in paths:
        check_import(path, tmp_path / path.stem)
