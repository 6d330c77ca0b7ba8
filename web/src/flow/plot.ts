import { h, put, refresh, svg } from "../common/dom";
import { compact, duration } from "../common/format";
import { GAP_MS, type Reading, type Series } from "./series";

const HEIGHT = 150;
const MARGIN = { top: 8, right: 4, bottom: 22, left: 38 };
const SPANS_MS = [30_000, 60_000, 120_000, 240_000];
const COLOURS = 6;

/** A round number, at least `value`, whose half is round too. A lag of 1 or 2 stays small. */
function ceiling(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** The stretches of a series that have no gap. */
function runsOf(readings: Reading[]): Reading[][] {
  const runs: Reading[][] = [];
  readings.forEach((reading, index) => {
    const last = readings[index - 1];
    if (reading.value === null) return;
    if (last && last.value !== null && reading.time - last.time < GAP_MS)
      runs.at(-1)?.push(reading);
    else runs.push([reading]);
  });
  return runs;
}

/** Lines over the last minutes. The legend has the latest values, or those under the pointer. */
export class Plot {
  readonly element: HTMLElement;
  private readonly chart = svg("svg", { class: "chart", height: HEIGHT, "aria-hidden": "true" });
  private readonly legend = h("ul", { class: "legend" });
  private series: Series[] = [];
  private pointer: number | null = null;

  /** `nothing` is what it says when there is no series. */
  constructor(
    title: string,
    unit: string,
    private readonly nothing = "",
  ) {
    const heading = h("header", {}, h("h2", {}, title), h("span", {}, unit));
    this.element = h(
      "section",
      { class: "plot card", "aria-label": title },
      heading,
      this.chart,
      this.legend,
    );
    const point = (x: number | null) => {
      this.pointer = x;
      this.draw();
    };
    this.chart.addEventListener("pointermove", ({ clientX }) =>
      point(clientX - this.chart.getBoundingClientRect().left),
    );
    this.chart.addEventListener("pointerleave", () => point(null));
    new ResizeObserver(() => this.draw()).observe(this.chart);
  }

  show(series: Series[]): void {
    this.series = series;
    this.draw();
  }

  private draw(): void {
    const times = this.series[0]?.readings.map(({ time }) => time) ?? [];
    const now = times.at(-1) ?? 0;
    const span = SPANS_MS.find((each) => each >= now - (times[0] ?? 0)) ?? Math.max(...SPANS_MS);
    const visible = this.series.map(({ readings }) =>
      readings.filter(({ time }) => time >= now - span && time <= now),
    );
    const top = ceiling(Math.max(0, ...visible.flat().map(({ value }) => value ?? 0)));
    const [left, right, floor] = [
      MARGIN.left,
      Math.max(this.chart.clientWidth - MARGIN.right, MARGIN.left),
      HEIGHT - MARGIN.bottom,
    ];
    const x = (time: number) => right - ((now - time) / span) * (right - left);
    const y = (value: number) => floor - (value / top) * (floor - MARGIN.top);

    const scale = [0, top / 2, top].flatMap((value) => [
      svg("path", { class: "rule", d: `M${left} ${y(value)}H${right}` }),
      svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)),
    ]);
    const ends = [
      svg("text", { x: left, y: HEIGHT - 4 }, `${duration(span)} ago`),
      svg("text", { x: right, y: HEIGHT - 4, "text-anchor": "end" }, "now"),
    ];
    const lines = visible.flatMap((readings, index) =>
      runsOf(readings).map((run) => {
        const points = run
          .map(({ time, value }) => `${x(time).toFixed(1)} ${y(value ?? 0).toFixed(1)}`)
          .join("L");
        const area = svg("path", {
          class: "area",
          d: `M${points}V${floor}H${x(run[0]?.time ?? now)}z`,
        });
        return svg(
          "g",
          { class: `series-${index % COLOURS}` },
          area,
          svg("path", { class: "line", d: `M${points}h0` }),
        );
      }),
    );
    const { pointer } = this;
    const moment =
      pointer === null
        ? now
        : times.reduce(
            (a, b) => (Math.abs(x(a) - pointer) < Math.abs(x(b) - pointer) ? a : b),
            now,
          );
    const cursor =
      pointer !== null &&
      times.length > 0 &&
      svg("path", { class: "cursor", d: `M${x(moment)} ${MARGIN.top}V${floor}` });
    put(this.chart, ...scale, ...ends, ...lines.reverse(), cursor);
    this.drawLegend(moment);
  }

  private drawLegend(moment: number): void {
    const entries = this.series.map(({ name, readings }, index) => {
      const value = readings.find(({ time }) => time === moment)?.value ?? null;
      return h(
        "li",
        {},
        h("span", { class: `swatch series-${index % COLOURS}` }),
        h("span", { class: "name" }, name),
        h("strong", {}, value === null ? "–" : compact(value)),
      );
    });
    refresh(this.legend, ...entries, !entries.length && h("li", {}, this.nothing));
  }
}
