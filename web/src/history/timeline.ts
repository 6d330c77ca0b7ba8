import type { Change, Value, ValueType } from "../api/types";
import { button, h } from "../common/dom";
import { counted, moment, whole } from "../common/format";
import { icon } from "../common/icons";
import { namespaceOf } from "../common/tables";
import { showValue, textOf } from "../common/values";
import type { ViewContext } from "../common/view";
import { layersOf, type Story } from "./story";

const VALUE_CHARACTERS = 2000;
const PRESENT_VALUES = 20;

/** Draws an entity's story: what each transaction changed, and what it is now. */
export class Timeline {
  constructor(
    private readonly context: ViewContext,
    private readonly story: Story,
  ) {}

  /** `more` asks for earlier changes, if there is room for them. `notice` goes in the heading. */
  render(more: (() => void) | null, notice: HTMLElement): HTMLElement {
    const { entity, changes, truncated, labels, present } = this.story;
    const layers = layersOf(this.story);
    const tables = new Set(changes.map(({ attribute }) => namespaceOf(attribute)));
    const extent = `${truncated ? "The latest " : ""}${counted(changes.length, "change")} in ${counted(layers.length, "transaction")}`;
    const heading = h(
      "header",
      {},
      h("h1", {}, labels.get(entity) ?? `Entity ${entity}`),
      ...[...tables].map((table) => h("span", { class: "badge" }, table)),
      !present.length && h("span", { class: "badge bad" }, "retracted"),
      h("p", {}, labels.has(entity) && h("code", {}, String(entity)), extent, " ", notice),
    );
    const list = h(
      "ol",
      { class: "timeline", "aria-label": "Changes" },
      ...layers.map((layer) => this.layer(layer)),
    );
    const rest =
      truncated &&
      (more
        ? button({}, more, "Show earlier changes")
        : h("p", {}, "For the earlier changes, use varve history."));
    return h("div", { class: "story" }, heading, h("div", {}, list, rest), this.present());
  }

  private layer(changes: [Change, ...Change[]]): HTMLElement {
    const { t, instant, metadata } = changes[0];
    const { "varve/token": token, ...others } = metadata;
    const notes = Object.entries(others).map(([key, value]) =>
      h("li", {}, h("code", {}, `:${key}`), this.value(value, this.typeOf(`:${key}`))),
    );
    const heading = h(
      "header",
      {},
      h("strong", {}, `t ${whole(t)}`),
      h("time", { datetime: instant ?? undefined }, moment(instant)),
      token !== undefined &&
        h(
          "span",
          { class: "author", title: "The token that wrote it" },
          icon("key"),
          textOf(token),
        ),
      h("a", { href: this.context.queryLink({ t: String(t) }) }, "Query as of then"),
    );
    const table = h("table", {}, h("tbody", {}, ...changes.map((change) => this.change(change))));
    return h(
      "li",
      {},
      h(
        "article",
        { class: "card" },
        heading,
        notes.length > 0 && h("ul", { class: "notes" }, ...notes),
        table,
      ),
    );
  }

  private change({ attribute, type, before, after }: Change): HTMLElement {
    const kind = before === null ? "added" : after === null ? "removed" : "changed";
    const sign = h(
      "span",
      { role: "img", "aria-label": kind, title: kind },
      icon(({ added: "plus", removed: "minus", changed: "arrow" } as const)[kind]),
    );
    return h(
      "tr",
      { class: kind },
      h("td", { class: "sign" }, sign),
      h("th", { scope: "row" }, attribute),
      h(
        "td",
        {},
        before !== null && h("del", {}, this.value(before, type)),
        kind === "changed" && icon("arrow"),
        after !== null && h("ins", {}, this.value(after, type)),
      ),
    );
  }

  private present(): HTMLElement {
    const entries = this.story.present.flatMap(([attribute, values]) => [
      h("dt", {}, attribute),
      ...values
        .slice(0, PRESENT_VALUES)
        .map((value) => h("dd", {}, this.value(value, this.typeOf(attribute)))),
      values.length > PRESENT_VALUES && h("dd", { class: "label" }, "and more"),
    ]);
    const content = entries.length
      ? h("dl", {}, ...entries)
      : h("p", {}, "Every value has been retracted.");
    return h(
      "aside",
      { class: "present card", "aria-label": "Now" },
      h("h2", { class: "eyebrow" }, "Now"),
      content,
    );
  }

  private typeOf(attribute: string): ValueType {
    return this.story.schema.attributes.find(({ ident }) => ident === attribute)?.type ?? null;
  }

  private value(value: Value, type: ValueType): HTMLElement {
    const shown = showValue(this.context.database.name, value, type, VALUE_CHARACTERS);
    const label = type === "ref" && this.story.labels.get(Number(value));
    if (label) shown.append(" ", h("span", { class: "label" }, label));
    return shown;
  }
}
