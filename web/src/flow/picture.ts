import { h, refresh, svg } from "../common/dom";
import { icon } from "../common/icons";
import { type Graph, type Link, type Part, STAGES } from "./graph";

const NOTHING: Record<Part["stage"], string> = {
  Journal: "Asking the nodes",
  Servers: "No servers",
  Databases: "No database yet",
  Copies: "No sinks, duplications or devices",
};

function card({ id, icon: symbol, name, kind, state, tone, measure }: Part): HTMLElement {
  return h(
    "li",
    { class: `part ${tone}`, "data-part": id, "aria-label": `${kind} ${name}` },
    h("span", { class: "symbol" }, icon(symbol)),
    h(
      "span",
      { class: "line" },
      h("strong", { title: name }, name),
      h("span", { class: "kind" }, kind),
    ),
    h(
      "span",
      { class: "line" },
      h("span", { class: "condition" }, h("span", { class: `dot ${tone}` }), state),
      h("span", { class: "measure" }, measure),
    ),
  );
}

/** The graph in columns. A line moves while data passes along it. */
export class Picture {
  readonly element: HTMLElement;
  private readonly lists = STAGES.map((stage) => ({
    stage,
    list: h("ul", { "aria-label": stage }),
  }));
  private readonly lines = svg("svg", { class: "lines", "aria-hidden": "true" });
  private links: (Link & { moving: boolean })[] = [];

  constructor() {
    const columns = this.lists.map(({ stage, list }) =>
      h("div", { class: "stage" }, h("h2", { class: "eyebrow" }, stage), list),
    );
    this.element = h(
      "section",
      { class: "picture card", "aria-label": "Flow of data" },
      this.lines,
      ...columns,
    );
    new ResizeObserver(() => this.drawLines()).observe(this.element);
  }

  /** `earlier` is the graph a moment ago, which tells what is moving. */
  show({ parts, links }: Graph, earlier: Graph): void {
    for (const { stage, list } of this.lists) {
      const cards = parts.filter((part) => part.stage === stage).map(card);
      refresh(list, ...cards, !cards.length && h("li", { class: "nothing" }, NOTHING[stage]));
    }
    const before = new Map(earlier.parts.map(({ id, progress }) => [id, progress]));
    this.links = links.map((link) => ({
      ...link,
      moving: (link.to.progress ?? 0) > (before.get(link.to.id) ?? Infinity),
    }));
    this.drawLines();
  }

  private drawLines(): void {
    const frame = this.lines.getBoundingClientRect();
    const cards = [...this.element.querySelectorAll<HTMLElement>("[data-part]")];
    const boxes = new Map(
      cards.map((element) => [element.dataset["part"], element.getBoundingClientRect()]),
    );
    const paths = this.links.map(({ from, to, moving }) => {
      const [a, b] = [boxes.get(from.id), boxes.get(to.id)];
      if (!a || !b) return null;
      const [x1, x2] = (a.left < b.left ? [a.right, b.left] : [a.left, b.right]).map((x) =>
        Math.round(x - frame.left),
      ) as [number, number];
      const [y1, y2] = [a, b].map(({ top, height }) => Math.round(top + height / 2 - frame.top));
      const middle = (x1 + x2) / 2;
      const look = from.tone === "bad" || to.tone === "bad" ? "broken" : moving ? "moving" : "";
      return svg("path", {
        class: look,
        d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`,
      });
    });
    refresh(this.lines, ...paths);
  }
}
