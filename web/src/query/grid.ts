import type { Value } from "../api/types";
import { button, h, put } from "../common/dom";
import { clamp, whole } from "../common/format";
import { icon } from "../common/icons";
import { scalarOf, showValue, textOf } from "../common/values";
import { type Column, sorted } from "./sheet";

const ROW_HEIGHT = 30;
const SPARE_ROWS = 10;
const CELL_CHARACTERS = 200;
/** So many rows from the top, and as many from all over, decide a column's width and alignment. */
const SAMPLE = 200;

export type Selection = { column: Column; value: Value } | null;

/** A cell has one line, and Tab passes over its links. */
function fitInCell(shown: HTMLElement): void {
  for (const anchor of shown.querySelectorAll("a")) anchor.tabIndex = -1;
  for (const span of shown.querySelectorAll(".string"))
    put(span, span.textContent?.replace(/\r\n?|\n/g, "↵"));
}

/** Shows any number of rows, by making elements only for those in sight. */
export class Grid {
  readonly element = h("div", {
    class: "grid",
    role: "grid",
    "aria-label": "Results",
    tabindex: 0,
  });
  private readonly head = h("div", { class: "row head", role: "row", "aria-rowindex": 1 });
  private readonly body = h("div", { class: "body", role: "rowgroup" });
  private readonly drawn = new Map<number, HTMLElement>();
  private columns: Column[] = [];
  private numeric: boolean[] = [];
  private given: Value[][] = [];
  private rows: Value[][] = [];
  private sortable = true;
  private order: { index: number; direction: 1 | -1 } | null = null;
  private cursor: { row: number; column: number } | null = null;

  constructor(
    private readonly database: string,
    private readonly onSelect: (selection: Selection) => void,
  ) {
    put(this.element, this.head, this.body);
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** With the same columns as before, as when time moves, it keeps its order and its place. */
  show(columns: Column[], rows: Value[][], sortable: boolean): void {
    const titles = (list: Column[]) => list.map(({ title }) => title).join("\n");
    const same = titles(columns) === titles(this.columns);
    if (!same) this.element.scrollTo(0, 0);
    if (!same || !sortable) this.order = null;
    this.columns = columns;
    this.given = rows;
    this.sortable = sortable;
    this.measure();
    this.arrange();
  }

  deselect(): void {
    this.select(null);
  }

  private measure(): void {
    const stride = Math.ceil(this.given.length / SAMPLE);
    const sample = this.given.filter((_, index) => index < SAMPLE || index % stride === 0);
    const widths = this.columns.map(({ title, type, cell }) => {
      const lengths = sample.map((row) => textOf(cell(row) ?? null, type, 60).length);
      return `calc(${Math.max(title.length + 2, ...lengths, 6)}ch + 26px)`;
    });
    this.numeric = this.columns.map(({ type, cell }) => {
      const kinds = sample.map((row) => scalarOf(cell(row) ?? null, type)?.kind);
      return kinds.includes("number") && kinds.every((kind) => kind === "number" || kind === "nil");
    });
    const gutter = whole(this.given.length).length * 8 + 28;
    this.element.style.setProperty("--columns", `${gutter}px ${widths.join(" ")}`);
    this.element.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    this.element.ariaRowCount = String(this.given.length + 1);
    this.body.style.height = `${this.given.length * ROW_HEIGHT}px`;
  }

  private arrange(): void {
    const column = this.order && this.columns[this.order.index];
    this.rows =
      column && this.order ? sorted(this.given, column, this.order.direction) : this.given;
    const corner = h("div", { class: "gutter", role: "columnheader", "aria-label": "Row" });
    put(this.head, corner, ...this.columns.map((each, index) => this.heading(each, index)));
    this.drawn.clear();
    put(this.body);
    this.select(null);
    this.draw();
  }

  private heading({ title, type }: Column, index: number): HTMLElement {
    const direction = this.order?.index === index ? this.order.direction : 0;
    const sort = () => {
      this.order = direction === -1 ? null : { index, direction: direction ? -1 : 1 };
      this.arrange();
      this.head.querySelectorAll("button")[index]?.focus();
    };
    const tip = this.sortable
      ? (type ?? undefined)
      : "Only a whole result can be sorted here. Use :order-by.";
    return h(
      "div",
      {
        role: "columnheader",
        class: this.numeric[index] && "numeric",
        "aria-sort": direction !== 0 && (direction > 0 ? "ascending" : "descending"),
      },
      button(
        { class: false, disabled: !this.sortable, title: tip },
        sort,
        h("span", {}, title),
        direction !== 0 && icon("down"),
      ),
    );
  }

  private draw(): void {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const end = Math.min(
      Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS,
      this.rows.length,
    );
    for (const [index, element] of this.drawn) {
      if (index >= first && index < end) continue;
      element.remove();
      this.drawn.delete(index);
    }
    // From the last, so that each goes before its successor and the document stays in order.
    for (let index = end - 1; index >= first; index--) {
      if (!this.drawn.has(index))
        this.drawn.set(
          index,
          this.body.insertBefore(this.line(index), this.drawn.get(index + 1) ?? null),
        );
    }
    this.showCursor();
  }

  private line(row: number): HTMLElement {
    const cells = this.columns.map(({ cell, type }, column) => {
      const value = cell(this.rows[row] ?? []);
      const shown = value !== undefined && showValue(this.database, value, type, CELL_CHARACTERS);
      if (shown) fitInCell(shown);
      const click = (event: Event) =>
        event.target instanceof HTMLAnchorElement || this.select({ row, column });
      return h(
        "div",
        {
          role: "gridcell",
          id: `cell-${row}-${column}`,
          class: this.numeric[column] && "numeric",
          on: { click },
        },
        shown,
      );
    });
    const number = h("div", { class: "gutter", role: "rowheader" }, whole(row + 1));
    return h(
      "div",
      {
        class: "row",
        role: "row",
        "aria-rowindex": row + 2,
        style: { top: `${row * ROW_HEIGHT}px` },
      },
      number,
      ...cells,
    );
  }

  private get cursorCell(): Element | null {
    return (
      (this.cursor && this.drawn.get(this.cursor.row)?.children[this.cursor.column + 1]) ?? null
    );
  }

  private showCursor(): void {
    this.body.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    this.cursorCell?.setAttribute("aria-selected", "true");
    this.element.setAttribute("aria-activedescendant", this.cursorCell?.id ?? "");
  }

  private select(cursor: Grid["cursor"]): void {
    this.cursor = cursor;
    const column = cursor && this.columns[cursor.column];
    this.onSelect(
      column ? { column, value: column.cell(this.rows[cursor.row] ?? []) ?? null } : null,
    );
    if (cursor) {
      const top = cursor.row * ROW_HEIGHT;
      const lowest = top + ROW_HEIGHT + this.head.offsetHeight - this.element.clientHeight;
      this.element.scrollTop = clamp(this.element.scrollTop, lowest, top);
    }
    this.draw();
    this.cursorCell?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  private onKey(event: KeyboardEvent): void {
    if (event.target !== this.element || event.altKey) return;
    if (event.key === "Escape") return this.select(null);
    if (event.key === "Enter") return this.cursorCell?.querySelector("a")?.click();
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT) - 2;
    const steps: Record<string, [rows: number, columns: number]> = {
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      PageUp: [-page, 0],
      PageDown: [page, 0],
      Home: [-Infinity, 0],
      End: [Infinity, 0],
    };
    const step = steps[event.key];
    if (!step) return;
    event.preventDefault();
    const { row, column } = this.cursor ?? { row: -1, column: -1 };
    this.select({
      row: clamp(row + step[0], 0, this.rows.length - 1),
      column: clamp(column + step[1], 0, this.columns.length - 1),
    });
  }
}
