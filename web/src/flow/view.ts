import type { Monitor } from "../api/monitor";
import type { Overview } from "../api/types";
import { h, refresh } from "../common/dom";
import { bytes, counted, duration } from "../common/format";
import { failed } from "../common/states";
import type { View } from "../common/view";
import { databasesToDraw, graphOf } from "./graph";
import { Picture } from "./picture";
import { Plot } from "./plot";
import { clusterLags, commitRates, copyLags, requestRates } from "./series";

function factsOf(overview: Overview, undrawn: number): string[] {
  const { version, time, started, cached_bytes, cache_limit_bytes } = overview;
  const uptime = Math.max(Date.parse(time) - Date.parse(started), 1000);
  const facts = [
    `Varve ${version}`,
    `Up ${duration(Math.round(uptime / 1000) * 1000)}`,
    `Cache ${bytes(cached_bytes)} of ${bytes(cache_limit_bytes)}`,
  ];
  return undrawn ? [...facts, `${counted(undrawn, "more database")} in the picker`] : facts;
}

/** Where data goes and how far behind each copy is, as the monitor hears it. */
export class FlowView implements View {
  readonly element: HTMLElement;
  private readonly facts = h("ul", { class: "facts" });
  private readonly troubles = h("div", { class: "troubles" });
  private readonly picture = new Picture();
  private readonly commits = new Plot("Throughput", "commits a second", "No database yet");
  private readonly lag = new Plot(
    "Lag of copies",
    "transactions behind",
    "No sinks or duplications",
  );
  private readonly requests = new Plot("Requests", "a second, on this server");
  private readonly clusterLag = new Plot(
    "Lag in the cluster",
    "journal records behind",
    "Asking the nodes",
  );

  constructor(
    private readonly monitor: Monitor,
    private readonly database: string,
  ) {
    const plots = [this.commits, this.lag, this.requests, this.clusterLag].map(
      ({ element }) => element,
    );
    const heading = h("header", {}, h("h1", {}, "Flow"), this.facts);
    this.element = h(
      "div",
      { class: "flow" },
      h(
        "div",
        { class: "page" },
        heading,
        this.picture.element,
        this.troubles,
        h("div", { class: "plots" }, ...plots),
      ),
    );
  }

  show(): void {
    this.tick();
  }

  tick(): void {
    const { samples, latest } = this.monitor;
    if (!latest) return;
    const databases = databasesToDraw(latest, this.database);
    const graph = graphOf(latest, this.database);
    refresh(
      this.facts,
      ...factsOf(latest, latest.databases.length - databases.length).map((fact) =>
        h("li", {}, fact),
      ),
    );
    this.picture.show(graph, graphOf(samples.at(-3) ?? latest, this.database));
    refresh(
      this.troubles,
      ...graph.parts.map(
        ({ kind, name, error }) =>
          error && failed({ code: "", cause: `${kind} ${name}`, remedy: error, place: "" }),
      ),
    );
    this.commits.show(commitRates(samples, databases));
    this.lag.show(copyLags(samples, databases));
    this.requests.show(requestRates(samples));
    this.clusterLag.element.hidden = !latest.cluster;
    this.clusterLag.show(clusterLags(samples));
  }
}
