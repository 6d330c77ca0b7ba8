import type { Client } from "../api/client";
import type { Monitor } from "../api/monitor";
import { type Address, link, type ViewName } from "../common/address";
import { h } from "../common/dom";
import type { View, ViewContext } from "../common/view";
import { FlowView } from "../flow/view";
import { HistoryView } from "../history/view";
import { QueryView } from "../query/view";
import { SchemaView } from "../schema/view";

/** The views of one database. Each is made when it is first shown, and keeps its state after. */
export class Workspace {
  readonly element = h("div", { class: "workspace" });
  private readonly views = new Map<ViewName, View>();
  private readonly states = new Map<ViewName, URLSearchParams>();
  private current: ViewName | null = null;

  constructor(
    readonly database: string,
    private readonly client: Client,
    private readonly monitor: Monitor,
    private readonly onPublish: () => void,
  ) {}

  show({ view: name, parameters }: Address): void {
    this.current = name;
    this.states.set(name, parameters);
    const view = this.views.get(name) ?? this.open(name);
    for (const other of this.views.values()) other.element.hidden = other !== view;
    view.show(parameters);
  }

  hide(): void {
    this.current = null;
  }

  /** To the view as it was left. */
  linkTo(name: ViewName, changes: Record<string, string> = {}): string {
    const parameters = new URLSearchParams(this.states.get(name));
    for (const [key, value] of Object.entries(changes)) parameters.set(key, value);
    return link(this.database, name, parameters);
  }

  tick(): void {
    if (this.current) this.views.get(this.current)?.tick?.();
  }

  close(): void {
    this.hide();
    for (const view of this.views.values()) view.close?.();
  }

  private open(name: ViewName): View {
    const context: ViewContext = {
      database: this.client.database(this.database),
      basis: () =>
        this.monitor.latest?.databases.find((each) => each.name === this.database)?.basis_t ?? 0,
      publish: (parameters, step) => this.publish(name, parameters, step),
      queryLink: (changes) => this.linkTo("query", changes),
    };
    const view = {
      query: () => new QueryView(context),
      history: () => new HistoryView(context),
      schema: () => new SchemaView(context),
      flow: () => new FlowView(this.monitor, this.database),
    }[name]();
    this.views.set(name, view);
    this.element.append(view.element);
    return view;
  }

  private publish(name: ViewName, parameters: URLSearchParams, step: boolean): void {
    this.states.set(name, parameters);
    const target = this.linkTo(name);
    if (name === this.current && target !== location.hash) {
      history[step ? "pushState" : "replaceState"](null, "", target);
    }
    this.onPublish();
  }
}
