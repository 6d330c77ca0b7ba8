import { link } from "../common/address";
import { h, put } from "../common/dom";
import { whole } from "../common/format";
import { Freshness } from "../common/freshness";
import { Latest } from "../common/latest";
import { empty, failed, loading } from "../common/states";
import type { View, ViewContext } from "../common/view";
import { readStory, readSuggestions, type Story, type Suggestions } from "./story";
import { Timeline } from "./timeline";

/** How many changes are asked for at first, and then by each "Show earlier changes". */
const CHANGE_LIMITS = [300, 1500, 6000] as const;

/** Its parameter e is an entity in EDN: an id, an ident or a lookup ref. */
export class HistoryView implements View {
  readonly element: HTMLElement;
  private readonly field = h("input", {
    type: "text",
    "aria-label": "Entity",
    spellcheck: "false",
    placeholder: 'An id, an ident, or [:lake/name "Tarn"]',
  });
  private readonly content = h("div", { class: "content" });
  private readonly request = new Latest();
  private readonly freshness = new Freshness(() => this.read(this.entity, CHANGE_LIMITS[0]));
  private entity = "";

  constructor(private readonly context: ViewContext) {
    const submit = (event: Event) => {
      event.preventDefault();
      const entity = this.field.value.trim();
      const parameters = new URLSearchParams(entity ? { e: entity } : {});
      context.publish(parameters, true);
      this.show(parameters);
    };
    const form = h(
      "form",
      { role: "search", on: { submit } },
      this.field,
      h("button", { class: "button primary" }, "Show history"),
    );
    this.element = h("div", { class: "history" }, h("div", { class: "page" }, form, this.content));
  }

  show(parameters: URLSearchParams): void {
    const entity = (this.entity = this.field.value = parameters.get("e") ?? "");
    put(this.content, loading());
    if (entity) return this.read(entity, CHANGE_LIMITS[0]);
    this.field.focus();
    this.request.start(
      (signal) => readSuggestions(this.context.database, this.context.basis(), signal),
      (suggestions) => this.invite(suggestions),
      () => this.invite(null),
    );
  }

  tick(): void {
    this.freshness.setBasis(this.context.basis());
  }

  close(): void {
    this.request.cancel();
  }

  private read(entity: string, limit: number): void {
    const next = CHANGE_LIMITS.find((each) => each > limit);
    this.request.start(
      (signal) => readStory(this.context.database, entity, limit, signal),
      (story) => this.tell(story, next ? () => this.read(entity, next) : null),
      (problem) =>
        put(
          this.content,
          failed(problem, () => this.read(entity, limit)),
        ),
    );
  }

  private tell(story: Story, more: (() => void) | null): void {
    this.tick();
    this.freshness.setRead(story.t);
    const offer = this.freshness.element;
    put(
      this.content,
      story.changes.length
        ? new Timeline(this.context, story).render(more, offer)
        : empty("No history", `Nothing has been said of entity ${story.entity}.`, offer),
    );
  }

  private invite(suggestions: Suggestions | null): void {
    const links = suggestions?.entities.map(({ id, table }) => {
      const href = link(this.context.database.name, "history", { e: String(id) });
      return h(
        "li",
        {},
        h(
          "a",
          { href },
          h("span", { class: "badge" }, table),
          h("span", { class: "name" }, suggestions.labels.get(id)),
          h("code", {}, String(id)),
        ),
      );
    });
    const list =
      suggestions &&
      Boolean(links?.length) &&
      h(
        "section",
        { class: "suggestions card" },
        h(
          "h3",
          { class: "eyebrow" },
          `Changed by the latest transaction, t ${whole(suggestions.t)}`,
        ),
        h("ul", {}, ...(links ?? [])),
      );
    put(
      this.content,
      empty(
        "Every change is kept",
        "Name an entity above, or follow an id from a query, to see what changed, when, and by whom.",
        list,
      ),
    );
  }
}
