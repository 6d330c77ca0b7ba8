"""One run, from the first process to the verdict."""

import contextlib
import random
import time

from harness.server import eventually

from tests.torture import chores, flatness
from tests.torture.apps import App
from tests.torture.audit import audit
from tests.torture.crew import Crew
from tests.torture.gauges import Gauges
from tests.torture.nemesis import FAULTS, Nemesis
from tests.torture.workload import APPS, running_workload

# The share of a run in which any process may be killed. After it some live on, so that leaks show.
MORTAL_SHARE = 0.2
TREND_DUE = 900  # seconds of a run, from which it fails without a trend
OVERTIME = 180  # seconds past its end in which a run may still do what it must


def required(seconds):
    """The least count of each event, without which a run has shown too little to pass."""
    once = [*map(str, FAULTS), *chores.KINDS, *App.MISHAPS]
    once += ["writes in doubt", "keyed writes found committed", "files collected"]
    return dict.fromkeys(once, 1) | {
        "client writes": max(200, 2 * seconds),
        **{f"writes by {user}'s device": max(10, seconds / 5) for user in APPS},
        "reads with Sync": max(20, seconds / 5),
        "changes of leader": max(2, seconds / 60),
        "journal purges": max(6, seconds / 30),
    }


def torture(folder, seconds, seed):
    """Gives what is wrong at the end. What is wrong on the way is raised."""
    with running_workload(folder, seed) as workload:
        world, events = workload.world, workload.events
        gauges = Gauges(world, events, folder / "gauges.csv")
        with contextlib.closing(gauges), Crew([gauges, *workload.workers]) as crew:
            nemesis = Nemesis(world, events, random.Random(f"faults {seed}"))
            spared_since = _torment(nemesis, crew, workload.writers, events, seconds)
        events.say("\n".join(f"{count:8} {name}" for name, count in sorted(events.counts.items())))
        survivors = [process.name for process in world.survivors]
        findings = flatness.judge(gauges.samples, survivors, spared_since, events.say)
        if seconds >= TREND_DUE and not flatness.spans_a_trend(gauges.samples, spared_since):
            findings.append("the survivors were spared too briefly for a trend")
        findings += events.shortfalls(required(seconds)) + audit(workload)
        world.stop()
        return findings


def _torment(nemesis, crew, writers, events, seconds):
    """Gives the time from which the survivors were spared, or None."""
    start, spared_since = time.monotonic(), None
    while (elapsed := time.monotonic() - start) < seconds + OVERTIME:
        if elapsed >= seconds and not events.shortfalls(required(seconds)):
            break
        if not spared_since and elapsed >= MORTAL_SHARE * seconds and nemesis.has_done_everything():
            nemesis.spare_survivors()
            spared_since = time.monotonic()
        nemesis.play_episode()
        _await_commits(crew, writers)
    return spared_since


def _await_commits(crew, writers):
    """Through each server, of a write that began after the healing."""
    healed = time.monotonic()

    def committed():
        crew.raise_failures()
        time.sleep(0.05)
        served = {writer.served_since(healed) for writer in writers}
        return served >= {writer.server.name for writer in writers}

    eventually(committed, "commits through both servers, with everything healed")
