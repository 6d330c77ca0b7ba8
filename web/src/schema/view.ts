import { h, put } from "../common/dom";
import { Latest } from "../common/latest";
import { commands, empty, failed, loading } from "../common/states";
import { type Table, tablesOf } from "../common/tables";
import type { View, ViewContext } from "../common/view";
import { Canvas } from "./canvas";
import { tableDetails } from "./details";
import { Diagram } from "./diagram";

/** Its parameter `table` is the one whose details are open. */
export class SchemaView implements View {
  readonly element: HTMLElement;
  private readonly canvas = new Canvas();
  private readonly details = h("aside", { class: "details", "aria-label": "Table" });
  private readonly request = new Latest();
  private tables: Table[] = [];
  private diagram: Diagram | null = null;
  private selected: string | null = null;
  private readAt = 0;

  constructor(private readonly context: ViewContext) {
    const keydown = ({ key }: KeyboardEvent) => key === "Escape" && this.pick(null);
    this.element = h("div", { class: "schema", on: { keydown } }, loading());
  }

  show(parameters: URLSearchParams): void {
    this.selected = parameters.get("table");
    this.showSelected();
    this.read();
  }

  /** The first tables appear by themselves. A diagram that is being read is left alone. */
  tick(): void {
    if (!this.tables.length && this.context.basis() !== this.readAt) this.read();
  }

  close(): void {
    this.request.cancel();
  }

  private read(): void {
    this.readAt = this.context.basis();
    this.request.start(
      (signal) => this.context.database.schema(signal),
      (schema) => this.draw(tablesOf(schema)),
      (problem) =>
        put(
          this.element,
          failed(problem, () => this.read()),
        ),
    );
  }

  private draw(tables: Table[]): void {
    if (this.canvas.element.isConnected && JSON.stringify(tables) === JSON.stringify(this.tables))
      return;
    this.tables = tables;
    if (!tables.length) {
      const advice = commands(`varve import ${this.context.database.name} orders.csv`);
      return put(
        this.element,
        empty(
          "No attributes yet",
          "Import a file or transact a schema, and its tables will be drawn here.",
          advice,
        ),
      );
    }
    this.diagram = new Diagram(tables, (name) => this.pick(name === this.selected ? null : name));
    put(this.element, this.canvas.element, this.details);
    this.canvas.show(this.diagram);
    this.showSelected();
  }

  private pick(name: string | null): void {
    this.selected = name;
    this.context.publish(new URLSearchParams(name === null ? {} : { table: name }), false);
    this.showSelected();
  }

  private showSelected(): void {
    const table = this.tables.find(({ name }) => name === this.selected);
    this.details.hidden = !table;
    put(
      this.details,
      ...(table
        ? tableDetails(this.context.database.name, table, this.tables, () => this.pick(null))
        : []),
    );
    this.diagram?.select(this.selected);
  }
}
