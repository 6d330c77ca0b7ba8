"""What a workload reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

_COLUMNS = "  {:<24} {:>10} {:>10}  {:<10} {:<11} {:>8}  {}"
HEADING = _COLUMNS.format("case", "varve", "theirs", "unit", "peer", "speed-up", "target")


def _shown(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


@dataclass(frozen=True)
class Figure:
    """One case, measured on both sides. More is better in a unit that ends in "/s", else less."""

    case: str
    peer: str
    unit: str
    varve: float
    theirs: float
    min_speedup: float | None = None
    at_most: float | None = None  # a target for Varve's own figure

    @property
    def speedup(self) -> float:
        return self.varve / self.theirs if self.unit.endswith("/s") else self.theirs / self.varve

    @property
    def missed(self) -> bool:
        if self.min_speedup is not None:
            return self.speedup < self.min_speedup
        return self.at_most is not None and self.varve > self.at_most

    def line(self) -> str:
        verdict = "MISSED" if self.missed else "met"
        target = ""
        if self.min_speedup is not None:
            target = f"at least {self.min_speedup:.2g}x: {verdict}"
        elif self.at_most is not None:
            target = f"at most {self.at_most:g} {self.unit}: {verdict}"
        figures = _shown(self.varve), _shown(self.theirs)
        speedup = _shown(self.speedup) + "x"
        return _COLUMNS.format(self.case, *figures, self.unit, self.peer, speedup, target).rstrip()

    def record(self, workload: str) -> dict[str, str | float | None]:
        return {
            "workload": workload,
            "case": self.case,
            "peer": self.peer,
            "unit": self.unit,
            "varve": self.varve,
            "theirs": self.theirs,
            "speedup": self.speedup,
            "target": self.min_speedup,
            "missed": self.missed,
        }


def mean_of(
    figures: Sequence[Figure], min_speedup: float | None, case: str = "geometric mean"
) -> Figure:
    """Each side's geometric mean over figures that share a peer and a unit."""
    varve = geometric_mean(figure.varve for figure in figures)
    theirs = geometric_mean(figure.theirs for figure in figures)
    return Figure(case, figures[0].peer, figures[0].unit, varve, theirs, min_speedup)
