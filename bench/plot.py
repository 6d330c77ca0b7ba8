"""Draws the speed-ups that have targets, from the files of `./dev bench --json`, as SVG."""

import argparse
import json
import math
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

_ROW = 18
_TOP = 44
_LABELS = 350
_DECADE = 95
_POWERS = range(-1, 5)
_MET, _MISSED, _INK, _GRID = "#2a7ab9", "#d9730d", "#222", "#ddd"

Record = dict[str, Any]


def _x(speedup: float) -> int:
    power = min(max(math.log10(speedup), _POWERS[0]), _POWERS[-1])
    return round(_LABELS + (power - _POWERS[0]) * _DECADE)


def _add(svg: Element, tag: str, text: str | None = None, **attributes: object) -> None:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    SubElement(svg, tag, named).text = text


def draw(records: list[Record]) -> str:
    shown = [record for record in records if record["target"] is not None]
    width, height = _x(10 ** _POWERS[-1]) + 35, _TOP + _ROW * len(shown) + 8
    size = {"viewBox": f"0 0 {width} {height}", "width": str(width)}
    svg = Element("svg", size, xmlns="http://www.w3.org/2000/svg", style="font: 12px sans-serif")
    _add(svg, "rect", width=width, height=height, fill="white")
    legend = "Speed-up over the peer. A tick is the target; an orange bar misses it."
    _add(svg, "text", legend, x=_LABELS, y=16, fill=_INK)
    for power in _POWERS:
        x = _x(10**power)
        _add(svg, "path", d=f"M{x} {_TOP - 4}V{height}", stroke=_GRID if power else _INK)
        _add(svg, "text", f"{10**power:,g}x", x=x, y=_TOP - 8, text_anchor="middle", fill=_INK)
    for row, record in enumerate(shown):
        y = _TOP + _ROW * row + _ROW // 2
        label = "{workload}: {case} ({peer})".format(**record)
        _add(svg, "text", label, x=_LABELS - 8, y=y + 4, text_anchor="end", fill=_INK)
        colour = _MET if record["speedup"] >= record["target"] else _MISSED
        bar = f"M{_x(10 ** _POWERS[0])} {y}H{_x(record['speedup'])}"
        _add(svg, "path", d=bar, stroke=colour, stroke_width=10)
        _add(svg, "path", d=f"M{_x(record['target'])} {y - 8}v16", stroke=_INK, stroke_width=2)
    indent(svg, "")
    return tostring(svg, "unicode")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev python -m bench.plot", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    files = parser.parse_args().files
    print(draw([record for file in files for record in json.loads(file.read_text())]))


if __name__ == "__main__":
    main()
