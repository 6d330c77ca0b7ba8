import type { Plan, Problem, QueryResult, Schema } from "../api/types";
import { button, type Child, h, put } from "../common/dom";
import { capitalized, counted, duration, whole } from "../common/format";
import { Freshness } from "../common/freshness";
import { iconButton } from "../common/icons";
import { empty, failed, loading } from "../common/states";
import { showValue, textOf } from "../common/values";
import { Grid, type Selection } from "./grid";
import { showPlan } from "./plan";
import { columnsOf } from "./sheet";

const TABS = ["results", "plan"] as const;
export type Tab = (typeof TABS)[number];

const INSPECTED_CHARACTERS = 50_000;

interface OutputActions {
  onTab(tab: Tab): void;
  onRun(): void;
  onCancel(): void;
}

/** What a query gave: its rows or its plan, or why there are none. */
export class Output {
  readonly element: HTMLElement;
  readonly freshness: Freshness;
  private readonly grid: Grid;
  private readonly tabs: HTMLButtonElement[];
  private readonly summary = h("span", { class: "summary", role: "status" });
  private readonly content = h("div", { class: "content" });
  private readonly inspector = h("div", {
    class: "inspector",
    hidden: true,
    role: "region",
    "aria-label": "Selected value",
  });

  constructor(
    private readonly database: string,
    private readonly actions: OutputActions,
  ) {
    this.freshness = new Freshness(actions.onRun);
    this.grid = new Grid(database, (selection) => this.inspect(selection));
    this.tabs = TABS.map((tab) =>
      button({ class: "tab" }, () => actions.onTab(tab), capitalized(tab)),
    );
    const cancel = button({ class: "button small cancel" }, actions.onCancel, "Cancel");
    const toolbar = h(
      "div",
      { class: "toolbar" },
      ...this.tabs,
      cancel,
      this.freshness.element,
      this.summary,
    );
    this.element = h(
      "section",
      { class: "output card", "aria-label": "Output" },
      toolbar,
      this.content,
      this.inspector,
    );
  }

  showTab(current: Tab): void {
    TABS.forEach((tab, index) =>
      this.tabs[index]?.setAttribute("aria-pressed", String(tab === current)),
    );
  }

  /** What is there stays, dimmed, so that moving through time does not flicker. */
  showBusy(): void {
    this.element.ariaBusy = "true";
    if (!this.content.firstChild) put(this.content, loading());
  }

  showNotice(notice: HTMLElement): void {
    this.settle(notice);
  }

  showProblem(problem: Problem): void {
    this.settle(failed(problem, problem.code === "invalid" ? undefined : this.actions.onRun));
  }

  showPlan({ plan, t }: Plan, past: boolean): void {
    this.settle(showPlan(plan), this.asOf(t, past));
  }

  /** `more` asks for more rows, if there is room for them. */
  showResult(
    answer: QueryResult,
    schema: Schema | null,
    past: boolean,
    ms: number,
    more: (() => void) | null,
  ): void {
    const { result, truncated, t } = answer;
    const advice = past
      ? "Nothing matched then. Move the slider to see when that changed."
      : "Nothing matches the query.";
    this.settle(
      result.length ? this.grid.element : empty("No rows", advice),
      h("strong", {}, `${truncated ? "First " : ""}${counted(result.length, "row")}`),
      truncated && more && button({ class: "link" }, more, "Load more"),
      this.asOf(t, past),
      h("span", { class: "took" }, duration(ms)),
    );
    if (result.length) this.grid.show(columnsOf(answer, schema), result, !truncated);
  }

  private asOf(t: number, past: boolean): HTMLElement {
    return h("span", { class: past && "badge past" }, `as of t ${whole(t)}`);
  }

  private settle(content: HTMLElement, ...summary: Child[]): void {
    this.element.ariaBusy = "false";
    if (content.parentNode !== this.content) put(this.content, content);
    put(this.summary, ...summary);
    this.inspect(null);
  }

  private inspect(selection: Selection): void {
    this.inspector.hidden = !selection;
    if (!selection) return put(this.inspector);
    const { column, value } = selection;
    const copy = () => void navigator.clipboard.writeText(textOf(value, column.type));
    put(
      this.inspector,
      h("code", {}, column.title),
      h(
        "div",
        { class: "whole", tabindex: 0 },
        showValue(this.database, value, column.type, INSPECTED_CHARACTERS),
      ),
      isSecureContext && iconButton("copy", "Copy the value", copy),
      iconButton("close", "Close", () => this.grid.deselect()),
    );
  }
}
