import type { Database } from "../api/client";
import type { Transaction } from "../api/types";
import { button, h, put } from "../common/dom";
import { capitalized, clamp, moment, whole } from "../common/format";
import { iconButton } from "../common/icons";
import { Latest } from "../common/latest";
import { textOf } from "../common/values";

/** While the thumb is dragged, the query runs at most this often. */
const PAUSE_MS = 120;
/** With more transactions than this, a band of the track stands for several. */
const BANDS = 96;

/** Picks the t that a query is as of. At its right end it follows the latest, and `t` is null. */
export class TimeSlider {
  readonly element: HTMLElement;
  private chosen: number | null = null;
  private basis = 0;
  private described: number | null = null;
  private timer: number | undefined;
  private readonly description = new Latest();
  private readonly lookup = new Latest();
  private readonly range = h("input", { type: "range", min: 0, "aria-label": "As of transaction" });
  private readonly field = h("input", {
    type: "text",
    "aria-label": "Transaction or time",
    title: "A t, or a time such as 2026-03-01T09:30:00Z",
    spellcheck: "false",
  });
  private readonly total = h("span", { class: "total" });
  private readonly instant = h("output", { class: "instant", "aria-label": "Instant" });
  private readonly earlier = iconButton("left", "Earlier transaction", () =>
    this.move(this.position - 1),
  );
  private readonly later = iconButton("right", "Later transaction", () =>
    this.move(this.position + 1),
  );
  private readonly now = button({ class: "button now" }, () => this.move(Infinity), "Latest");

  constructor(
    private readonly database: Database,
    private readonly onMove: () => void,
  ) {
    this.range.addEventListener("input", () => this.move(this.range.valueAsNumber));
    this.field.addEventListener("change", () => this.enter(this.field.value.trim()));
    this.element = h(
      "section",
      { class: "time card", "aria-label": "Time" },
      h(
        "div",
        { class: "readout" },
        h("label", {}, "As of t", this.field),
        this.total,
        this.instant,
      ),
      h(
        "div",
        { class: "scale" },
        this.earlier,
        h("div", { class: "track" }, this.range),
        this.later,
        this.now,
      ),
    );
  }

  get t(): number | null {
    return this.chosen;
  }

  set t(t: number | null) {
    this.lookup.cancel();
    this.chosen = t;
    this.render(true);
  }

  setBasis(basis: number): void {
    this.basis = basis;
    this.render(false);
  }

  close(): void {
    clearTimeout(this.timer);
    this.description.cancel();
    this.lookup.cancel();
  }

  private get position(): number {
    return Math.min(this.chosen ?? this.basis, this.basis);
  }

  private move(t: number): void {
    this.t = t >= this.basis ? null : Math.max(t, 0);
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.onMove();
    }, PAUSE_MS);
  }

  private enter(text: string): void {
    if (/^[\d,]*$/.test(text)) return this.move(text ? Number(text.replaceAll(",", "")) : Infinity);
    const time = text.replace(/ UTC$/, "Z").replace(" ", "T"); // as the readout writes it
    this.lookup.start(
      (signal) => this.database.transaction(time, 0, signal),
      ({ t }) => this.move(t),
      ({ cause }) => put(this.instant, h("span", { class: "objection" }, capitalized(cause))),
    );
  }

  /** Unless it has `moved`, it leaves alone what is being typed. */
  private render(moved: boolean): void {
    const t = this.position;
    this.range.max = String(this.basis);
    this.range.value = String(t);
    this.range.disabled = this.basis === 0;
    if (moved || document.activeElement !== this.field) this.field.value = String(t);
    this.total.textContent = `of ${whole(this.basis)}`;
    this.earlier.disabled = t === 0;
    this.later.disabled = this.now.disabled = this.chosen === null;
    this.element.classList.toggle("past", this.chosen !== null);
    this.element.style.setProperty("--reached", String(this.basis ? t / this.basis : 1));
    this.element.style.setProperty("--bands", String(clamp(this.basis, 1, BANDS)));
    if (t !== this.described || moved) this.describe(t);
  }

  private describe(t: number): void {
    this.described = t;
    this.instant.ariaBusy = "true";
    const show = (transaction?: Transaction) => {
      const author = transaction?.metadata["varve/token"];
      this.instant.ariaBusy = "false";
      put(
        this.instant,
        transaction && moment(transaction.instant),
        Boolean(author) && h("span", {}, ` by ${textOf(author ?? null)}`),
      );
      this.range.ariaValueText = `t ${t}, ${this.instant.textContent}`;
      if (!transaction) this.described = null;
    };
    this.description.start(
      (signal) => this.database.transaction(t, 0, signal),
      show,
      () => show(),
    );
  }
}
