import type { Attribute } from "../api/types";
import { button, h, svg } from "../common/dom";
import { compact } from "../common/format";
import { icon } from "../common/icons";
import { nameOf, type Table, targetsOf, typeOf } from "../common/tables";
import { CARD_WIDTH, layOut, type Point } from "./layout";

const HEAD_HEIGHT = 36;
const ROW_HEIGHT = 22;
const PADDING = 5;
const MOST_ROWS = 16;

/** What a card lists: the key first, and every ref however long the table is. */
function rowsOf({ attributes, key }: Table): { shown: Attribute[]; hidden: number } {
  const rest = attributes.filter(
    (attribute) => !key.includes(attribute) && !(attribute.key && attribute.members.length),
  );
  const shown = [...key, ...rest].filter(
    (attribute, index) => index < MOST_ROWS || attribute.type === "ref",
  );
  return { shown, hidden: key.length + rest.length - shown.length };
}

/** A curve that is level at each point, with an arrowhead. One that returns to its column loops out. */
function pathOf(points: Point[]): string {
  let heading = 1;
  const strokes = points.map(({ x, y }, index) => {
    const from = points[index - 1];
    if (!from) return `M${x} ${y}`;
    heading = Math.sign(x - from.x) || -1;
    const bend = x === from.x ? x + 38 : (x + from.x) / 2;
    return `C${bend} ${from.y} ${bend} ${y} ${x} ${y}`;
  });
  return `${strokes.join("")}m${-6 * heading} -4l${6 * heading} 4l${-6 * heading} 4`;
}

function row(table: Table, attribute: Attribute): HTMLElement {
  const isKey = table.key.includes(attribute);
  return h(
    "span",
    {
      class: `attribute ${attribute.retired ? "retired" : ""}`,
      title: attribute.doc ?? attribute.ident,
    },
    h(
      "span",
      { class: "mark", role: isKey && "img", "aria-label": isKey && "key" },
      isKey && icon("key"),
    ),
    h("span", { class: "name" }, nameOf(attribute.ident)),
    h("span", { class: attribute.type === "ref" ? "type ref" : "type" }, typeOf(attribute)),
  );
}

/** A card for each table, and an arrow from each ref to what it refers to. */
export class Diagram {
  readonly element: HTMLElement;
  readonly width: number;
  readonly height: number;
  private readonly cards: Map<string, HTMLElement>;
  private readonly arrows: { ends: string[]; path: SVGPathElement }[];

  constructor(tables: Table[], onPick: (name: string) => void) {
    const indexes = new Map(tables.map(({ name }, index) => [name, index]));
    const listed = tables.map((table) => {
      const { shown, hidden } = rowsOf(table);
      return {
        table,
        shown,
        hidden,
        height: HEAD_HEIGHT + (shown.length + Math.sign(hidden)) * ROW_HEIGHT + 2 * PADDING,
      };
    });
    const references = listed.flatMap(({ table, shown }, from) =>
      shown.flatMap((attribute, line) =>
        targetsOf(attribute).flatMap((target) => {
          const to = indexes.get(target);
          const leaves = HEAD_HEIGHT + PADDING + (line + 0.5) * ROW_HEIGHT;
          return to === undefined
            ? []
            : [
                {
                  from,
                  to,
                  leaves,
                  arrives: HEAD_HEIGHT / 2,
                  attribute,
                  ends: [table.name, target],
                },
              ];
        }),
      ),
    );
    const { width, height, corners, routes } = layOut(
      listed.map((card) => card.height),
      references,
    );
    this.width = width;
    this.height = height;

    this.arrows = references.map(({ attribute, ends }, index) => {
      const title = svg("title", {}, `${attribute.ident} refers to ${ends[1]}`);
      return { ends, path: svg("path", { d: pathOf(routes[index] ?? []) }, title) };
    });
    this.cards = new Map(
      listed.map(({ table, shown, hidden, height }, index) => {
        const style = {
          left: `${corners[index]?.x}px`,
          top: `${corners[index]?.y}px`,
          width: `${CARD_WIDTH}px`,
          height: `${height}px`,
        };
        const rows = h(
          "span",
          { class: "count", title: table.rows !== null && "Rows, roughly" },
          table.rows === null ? "no key" : compact(table.rows),
        );
        const card = button(
          { class: "table", style, "aria-label": table.name },
          () => onPick(table.name),
          h("span", { class: "head" }, h("span", { class: "name" }, table.name), rows),
          ...shown.map((attribute) => row(table, attribute)),
          hidden > 0 && h("span", { class: "attribute more" }, `and ${hidden} more`),
        );
        return [table.name, card];
      }),
    );
    const style = {
      width: `${width}px`,
      height: `${height}px`,
      "--head": `${HEAD_HEIGHT}px`,
      "--row": `${ROW_HEIGHT}px`,
      "--padding": `${PADDING}px`,
    };
    this.element = h(
      "div",
      { class: "diagram", style },
      svg("svg", { class: "arrows", width, height }, ...this.arrows.map(({ path }) => path)),
      ...this.cards.values(),
    );
  }

  /** Brings out a table and its arrows. */
  select(name: string | null): void {
    for (const [table, card] of this.cards) card.ariaPressed = String(table === name);
    for (const { ends, path } of this.arrows)
      path.classList.toggle("selected", name !== null && ends.includes(name));
    this.cards.get(name ?? "")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}
