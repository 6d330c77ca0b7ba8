"""Whether memory, descriptors, threads and journals stayed flat. docs/faults.md has the rules."""

import collections
from typing import NamedTuple

MIB = 1 << 20


class Sample(NamedTuple):
    time: float
    process: str
    gauge: str
    value: int
    role: str | None = ""  # a server's, or None if it did not answer


class Rule(NamedTuple):
    ceiling: int  # for every sample
    rise: int  # from the early window's floor to the late one's
    unit: int = 1

    def show(self, value):
        return f"{round(value / self.unit, 2):g}"


RULES = {
    "memory": Rule(ceiling=256 * MIB, rise=16 * MIB, unit=MIB),
    "descriptors": Rule(ceiling=128, rise=12),
    "threads": Rule(ceiling=128, rise=12),
    "journal": Rule(ceiling=8 * MIB, rise=MIB // 2, unit=MIB),
}
# As shares of the time for which the survivors were spared. What comes before them is warming up.
EARLY, LATE = (0.2, 0.45), (0.75, 1)
SHORTEST_TREND = 450  # seconds of that time
FEWEST_SAMPLES = 30  # of one role, in each window


def spans_a_trend(samples, spared_since):
    end = max(sample.time for sample in samples)
    return spared_since is not None and end - spared_since >= SHORTEST_TREND


def judge(samples, survivors, spared_since, say):
    """Gives the findings, and has `say` show a table.

    Only the `survivors` have a trend, since a restart hides a leak, and journals, which outlast
    one. A leader needs more of everything than a standby, so each role has its own.
    """
    end = max(sample.time for sample in samples)
    span = end - spared_since if spared_since is not None else 0
    has_trend = spans_a_trend(samples, spared_since)
    windows = [[end - (1 - share) * span for share in window] for window in (EARLY, LATE)]
    series = collections.defaultdict(list)
    for sample in samples:
        series[sample.gauge, sample.process].append(sample)

    findings, lines = [], ["peaks, and floors from early to late; sizes are in MiB"]
    for (gauge, process), readings in sorted(series.items()):
        rule, what = RULES[gauge], f"{gauge} of {process}"
        peak = max(one.value for one in readings)
        line = f"{what:28}{rule.show(peak):>7}"
        if peak > rule.ceiling:
            findings.append(f"{what} reached {rule.show(peak)}")
        if has_trend and (process in survivors or gauge == "journal"):
            trends = _trends(readings, windows)
            if not trends:
                findings.append(f"{what} has too few samples for a trend")
            for role, (early, late) in trends.items():
                trend = f"from {rule.show(early)} to {rule.show(late)}{role and f' as {role}'}"
                line += f"   {trend}"
                if late - early > rule.rise:
                    findings.append(f"{what} rose {trend}")
        lines.append(line)
    if not has_trend:
        lines.append("The run was too short for a trend, so only the peaks are judged.")
    say("\n".join(lines))
    return findings


def _trends(readings, windows):
    """By role, each window's lower quartile, which a leak lifts and a burst of work does not."""
    trends = {}
    for role in sorted({one.role for one in readings} - {None}):
        values = [
            sorted(one.value for one in readings if one.role == role and first <= one.time <= last)
            for first, last in windows
        ]
        if min(map(len, values)) >= FEWEST_SAMPLES:
            trends[role] = [window[len(window) // 4] for window in values]
    return trends
