"""The people queries with ten versions of each fact, beside a database of just one of them."""

from collections.abc import Iterator
from statistics import geometric_mean, median

from bench import people
from bench.figures import Figure, mean_of
from bench.harness import Settings, require_same_rows
from bench.varve import Folder

_VERSIONS = 10
# The transaction that is read, and how many times as slow it may be.
_MOMENTS = {"present": (_VERSIONS, 1.2), "past": (_VERSIONS // 2, 3.0)}


def run(settings: Settings) -> Iterator[Figure]:
    history = people.versions(_VERSIONS)
    whole = Folder(settings.scratch / "whole")
    people.load(whole, history)
    seconds = 0.1 if settings.quick else 1.0

    for moment, (t, slowdown) in _MOMENTS.items():
        single = Folder(settings.scratch / moment)
        people.load(single, [history[t - 1]])
        figures = []
        firsts = []
        for case, (query, args) in people.CASES.items():
            ours = whole.time_query("people", query, args, seconds, as_of=t)
            theirs = single.time_query("people", query, args, seconds)
            require_same_rows(case, ours.rows, theirs.rows)
            medians = median(ours.seconds) * 1000, median(theirs.seconds) * 1000
            figures.append(Figure(f"{moment}: {case}", "varve", "ms", *medians))
            firsts.append(ours.first * 1000)
            yield figures[-1]
        mean = mean_of(figures, 1 / slowdown, f"{moment}: geometric mean")
        yield mean
        if t < _VERSIONS:
            yield Figure(
                f"{moment}: a t's first query", "varve", "ms", geometric_mean(firsts), mean.theirs
            )
