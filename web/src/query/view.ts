import type { Problem, Query, Reading, Schema } from "../api/types";
import { parseAddress } from "../common/address";
import { button, h, refresh } from "../common/dom";
import { icon } from "../common/icons";
import { Latest } from "../common/latest";
import { commands, empty } from "../common/states";
import { sampleQuery, tablesOf } from "../common/tables";
import type { View, ViewContext } from "../common/view";
import { QueryForm } from "./form";
import { Output, type Tab } from "./output";
import { tableLinks } from "./sidebar";
import { TimeSlider } from "./slider";

/** How many rows are asked for at first, and then by each "Load more". */
const ROW_LIMITS = [10_000, 100_000, 500_000] as const;
const SCHEMA_PERIOD_MS = 5000;
const RUN_KEYS = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘ Enter" : "Ctrl Enter";

/** Its parameters: q is the query, each `in` an input, t the moment; and `history` and `plan`. */
export class QueryView implements View {
  readonly element: HTMLElement;
  private readonly form: QueryForm;
  private readonly slider: TimeSlider;
  private readonly output: Output;
  private readonly sidebar = h("nav", {
    class: "tables",
    "aria-label": "Tables",
    on: { click: (event) => this.onSidebarClick(event) },
  });
  private readonly wholeHistory = h("input", {
    type: "checkbox",
    on: { change: () => this.run(true) },
  });
  private readonly request = new Latest();
  private readonly schemaRequest = new Latest();
  private schemaAsked = { basis: -1, time: -Infinity };
  private tab: Tab = "results";
  /** The parameters that the view last agreed with. */
  private published: string | null = null;

  constructor(private readonly context: ViewContext) {
    const { database } = context;
    this.form = new QueryForm(() => this.run(true));
    this.slider = new TimeSlider(database, () => this.run(false));
    this.output = new Output(database.name, {
      onRun: () => this.run(false),
      onTab: (tab) => {
        this.tab = tab;
        this.run(false);
      },
      onCancel: () => {
        this.request.cancel();
        this.output.showNotice(empty("Cancelled", "The query was stopped before it answered."));
      },
    });
    const toolbar = h(
      "div",
      { class: "toolbar" },
      h("h1", {}, "Query"),
      h(
        "label",
        { class: "option", title: "Read every assertion and retraction, as [?e ?a ?v ?tx ?added]" },
        this.wholeHistory,
        "Whole history",
      ),
      button(
        { class: "button primary" },
        () => this.run(true),
        icon("run"),
        "Run",
        h("kbd", { "aria-hidden": "true" }, RUN_KEYS),
      ),
    );
    const source = h("section", { class: "source card" }, toolbar, this.form.element);
    this.element = h(
      "div",
      { class: "query" },
      h("div", { class: "panes" }, source, this.slider.element, this.output.element),
      this.sidebar,
    );
  }

  show(parameters: URLSearchParams): void {
    const fresh = this.published === null;
    if (parameters.toString() !== this.published) {
      this.form.fill(parameters.get("q") ?? "", parameters.getAll("in"));
      this.slider.setBasis(this.context.basis());
      this.slider.t = /^\d{1,15}$/.test(parameters.get("t") ?? "")
        ? Number(parameters.get("t"))
        : null;
      this.wholeHistory.checked = parameters.has("history");
      this.tab = parameters.has("plan") ? "plan" : "results";
      this.run(false);
    }
    if (fresh && matchMedia("(pointer: fine)").matches) this.form.focus();
    this.tick();
  }

  tick(): void {
    const basis = this.context.basis();
    this.slider.setBasis(basis);
    this.output.freshness.setBasis(basis);
    const { schemaAsked } = this;
    if (basis === schemaAsked.basis || performance.now() < schemaAsked.time + SCHEMA_PERIOD_MS)
      return;
    this.schemaAsked = { basis, time: performance.now() };
    this.schemaRequest.start(
      (signal) => this.context.database.schema(signal),
      (schema) => this.useSchema(schema),
      () => (this.schemaAsked.basis = -1),
    );
  }

  close(): void {
    this.request.cancel();
    this.schemaRequest.cancel();
    this.slider.close();
    this.form.close();
  }

  /** A blank editor begins with a query of the first table. */
  private useSchema(schema: Schema): void {
    const hadTables = this.form.schema !== null && tablesOf(this.form.schema).length > 0;
    const tables = tablesOf(schema);
    this.form.schema = schema;
    refresh(this.sidebar, ...tableLinks(this.context.database.name, tables));
    if (hadTables || this.form.query) return;
    const first = tables.find(({ rows }) => rows) ?? tables[0];
    if (first) this.form.fill(sampleQuery(first), []);
    this.run(false);
  }

  private publish(step: boolean): void {
    const parameters = new URLSearchParams(this.form.query ? { q: this.form.query } : {});
    for (const text of this.form.inputTexts) parameters.append("in", text);
    if (this.slider.t !== null) parameters.set("t", String(this.slider.t));
    if (this.wholeHistory.checked) parameters.set("history", "1");
    if (this.tab === "plan") parameters.set("plan", "1");
    this.published = parameters.toString();
    this.context.publish(parameters, step);
  }

  private run(step: boolean, limit: number = ROW_LIMITS[0]): void {
    this.publish(step);
    this.output.showTab(this.tab);
    this.output.freshness.setRead(null);
    this.form.mark(null);
    if (!this.form.query.trim()) {
      this.request.cancel();
      return this.output.showNotice(this.invitation());
    }
    const { database } = this.context;
    const text = this.form.query;
    const asked = this.slider.t;
    const query = (): Query => ({
      query: text,
      args: this.form.args(),
      as_of: asked ?? undefined,
      history: this.wholeHistory.checked,
    });
    const onProblem = (problem: Problem) => {
      if (text === this.form.query) this.form.mark(problem);
      this.output.showProblem(problem);
    };
    this.output.showBusy();
    if (this.tab === "plan") {
      return this.request.start(
        async (signal) => database.explain(query(), signal),
        (plan) => this.output.showPlan(plan, this.settleMoment(asked, plan)),
        onProblem,
      );
    }
    const started = performance.now();
    const next = ROW_LIMITS.find((each) => each > limit);
    this.request.start(
      async (signal) => database.query(query(), limit, signal),
      (answer) => {
        const past = this.settleMoment(asked, answer);
        this.output.freshness.setRead(past ? null : answer.t);
        this.output.showResult(
          answer,
          this.form.schema,
          past,
          performance.now() - started,
          next ? () => this.run(false, next) : null,
        );
      },
      onProblem,
    );
  }

  /** Whether it was of the past. The server takes a t yet to come for the latest; so must we. */
  private settleMoment(asked: number | null, { basis_t }: Reading): boolean {
    if (asked === null) return false;
    if (asked <= basis_t) return true;
    if (this.slider.t === asked) {
      this.slider.t = null;
      this.publish(false);
    }
    return false;
  }

  /** A link to the page's own URL goes nowhere, though the query may have been edited since. */
  private onSidebarClick({ target, ctrlKey, metaKey, shiftKey }: MouseEvent): void {
    const hash = (target as Element).closest("a")?.hash;
    if (hash !== location.hash || ctrlKey || metaKey || shiftKey) return;
    this.published = null;
    this.show(parseAddress(hash).parameters);
  }

  private invitation(): HTMLElement {
    const { schema } = this.form;
    if (!schema || tablesOf(schema).length)
      return empty(
        "Write a query",
        "Type a colon for attributes, or press Ctrl+Space for what fits.",
      );
    return empty(
      "This database is empty",
      "Give it some data, and query it here.",
      commands(`varve import ${this.context.database.name} orders.csv`),
    );
  }
}
