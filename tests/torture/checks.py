"""The final checks, on plain data. Each gives its findings, as sentences."""

import collections
import itertools

from faults.history import Outcome

EXAMPLES = 5


def _finding(what, examples):
    shown = ", ".join(f"{example!s:.400}" for example in examples[:EXAMPLES])
    return [f"{what} ({len(examples)}): {shown}"] if examples else []


def exactly_once(where, outcomes, applied):
    """`outcomes` is what each write's client was told. `applied` names one for each effect."""
    times = collections.Counter(applied)

    def told(outcome):
        return [name for name, said in outcomes.items() if said is outcome]

    cases = {
        "lacks acknowledged writes": [name for name in told(Outcome.OK) if not times[name]],
        "has writes more than once": [name for name, count in times.items() if count > 1],
        "has writes that failed": [name for name in told(Outcome.FAILED) if times[name]],
        "has writes that nobody made": [name for name in times if name not in outcomes],
    }
    return [line for what, names in cases.items() for line in _finding(f"{where} {what}", names)]


def compare_tables(where, found, expected):
    """Each maps tables to their rows by key."""
    findings = _finding(f"{where} has other tables", sorted(found.keys() ^ expected.keys()))
    for table in sorted(found.keys() & expected.keys()):
        ours, theirs = found[table], expected[table]
        wrong = [
            f"{key} is {ours.get(key)} instead of {theirs.get(key)}"
            for key in sorted(ours.keys() | theirs.keys())
            if ours.get(key) != theirs.get(key)
        ]
        findings += _finding(f"{where} has other rows in {table}", wrong)
    return findings


def compare_lines(where, found, expected):
    """Names the first difference."""
    for number, (one, other) in enumerate(itertools.zip_longest(found, expected), 1):
        if one != other:
            return [f"{where} has {one!s:.400} instead of {other!s:.400}, as item {number}"]
    return []
