"""Whether memory, descriptors, threads and journals stayed flat. docs/faults.md has the rules."""

import collections
from typing import NamedTuple

MIB = 1 << 20


class Sample(NamedTuple):
    time: float
    process: str
    gauge: str
    value: int


class Rule(NamedTuple):
    ceiling: int  # for every sample
    rise: int  # from the early window's floor to the late one's
    unit: int = 1


RULES = {
    "memory": Rule(ceiling=256 * MIB, rise=16 * MIB, unit=MIB),
    "descriptors": Rule(ceiling=128, rise=12),
    "threads": Rule(ceiling=128, rise=12),
    "journal": Rule(ceiling=8 * MIB, rise=MIB // 2, unit=MIB),
}
# As shares of the time for which the survivors were spared. What comes before them is warming up.
EARLY, LATE = (0.2, 0.45), (0.75, 1)
SHORTEST_TREND = 90  # seconds of that time


def judge(samples, spared_since, say):
    """Gives the findings, and has `say` show a table."""
    series = collections.defaultdict(list)
    for sample in samples:
        series[sample.gauge, sample.process].append(sample)
    end = max(sample.time for sample in samples)
    span = end - spared_since if spared_since is not None else 0

    def floor(readings, window):
        """A leak lifts the lowest tenth, and a longer spell as leader or a burst does not."""
        first, last = (end - (1 - share) * span for share in window)
        values = sorted(one.value for one in readings if first <= one.time <= last)
        return values[len(values) // 10]

    findings, lines = [], [f"{'':26}{'peak':>8}{'early':>8}{'late':>8}  (sizes in MiB)"]
    for (gauge, process), readings in sorted(series.items()):
        rule = RULES[gauge]
        peak = max(one.value for one in readings)
        trend = [floor(readings, w) for w in (EARLY, LATE)] if span >= SHORTEST_TREND else []
        shown = [f"{round(value / rule.unit, 2):g}" for value in (peak, *trend)]
        lines.append(f"{gauge:12}{process:14}{''.join(f'{text:>8}' for text in shown)}")
        what, unit = f"{gauge} of {process}", " MiB" * (rule.unit == MIB)
        if peak > rule.ceiling:
            findings.append(f"{what} reached {shown[0]}{unit}")
        if trend and trend[1] - trend[0] > rule.rise:
            findings.append(f"{what} rose from {shown[1]} to {shown[2]}{unit}")
    if span < SHORTEST_TREND:
        lines.append("The run was too short for a trend, so only the peaks are judged.")
    say("\n".join(lines))
    return findings
