// The server's overview as a graph of the places that data passes through.
import type { Cluster, DatabaseFlow, Overview } from "../api/types";
import { capitalized, counted, whole } from "../common/format";
import type { IconName } from "../common/icons";

export const STAGES = ["Journal", "Servers", "Databases", "Copies"] as const;
export type Tone = "good" | "warn" | "bad" | "idle";

export interface Part {
  id: string;
  stage: (typeof STAGES)[number];
  icon: IconName;
  name: string;
  kind: string;
  state: string;
  tone: Tone;
  measure: string;
  error: string | null;
  /** It rises while data reaches the part. */
  progress: number | null;
}

/** Data goes from one part to the other. */
export interface Link {
  from: Part;
  to: Part;
}

export interface Graph {
  parts: Part[];
  links: Link[];
}

const MOST_DATABASES = 6;

const SINK_TONES: Record<string, Tone> = {
  running: "good",
  starting: "warn",
  backfilling: "warn",
  retrying: "bad",
  stopped: "bad",
};
const DUPLICATION_STATES: Record<string, [string, Tone]> = {
  DS_INIT: ["starting", "warn"],
  DS_PREPARE: ["preparing", "warn"],
  DS_APP: ["copying", "warn"],
  DS_LOG: ["streaming", "good"],
  DS_PAUSE: ["paused", "idle"],
};

function behind(lag: number | null): string {
  return lag === null ? "" : lag === 0 ? "up to date" : `${whole(lag)} behind`;
}

/** The chosen database, and then others that have something to show. */
export function databasesToDraw({ databases }: Overview, chosen: string): DatabaseFlow[] {
  const flows = ({ sinks, duplications, devices, source, error }: DatabaseFlow) =>
    sinks.length || duplications.length || devices || source || error;
  const others = databases.filter((database) => database.name !== chosen && flows(database));
  return [...databases.filter(({ name }) => name === chosen), ...others].slice(0, MOST_DATABASES);
}

function serversOf({ cluster, address, role, ready, trouble }: Overview, commits: number): Part[] {
  const own = { address, role, lag: 0, silent: false, trouble };
  const listed: Cluster["servers"] = cluster?.servers ?? [];
  return (listed.some((server) => server.address === address) ? listed : [own, ...listed]).map(
    (server) => {
      const here = server.address === address;
      const error = here ? trouble : server.trouble;
      return {
        id: `server ${server.address}`,
        stage: "Servers",
        icon: "server",
        name: server.address,
        kind: here ? "This server" : "Server",
        state: server.silent ? "silent" : cluster ? server.role : "serving",
        tone: server.silent || error ? "bad" : here && !ready ? "warn" : "good",
        measure: server.silent || server.role === "leader" ? "" : behind(server.lag),
        error,
        progress: commits,
      };
    },
  );
}

function journalOf({ cluster }: Overview, commits: number): Part[] {
  const common = { stage: "Journal", progress: commits } as const;
  if (!cluster) {
    return [
      {
        ...common,
        id: "folder",
        icon: "folder",
        name: "Data folder",
        kind: "Local journal",
        state: "one copy",
        tone: "good",
        measure: "",
        error: null,
      },
    ];
  }
  return cluster.journal_nodes.map(({ address, state, lag, trouble }) => ({
    ...common,
    id: `node ${address}`,
    icon: "journal",
    name: address,
    kind: "Journal node",
    state,
    tone: state === "up" ? "good" : "bad",
    measure: behind(lag),
    error: trouble,
  }));
}

function copiesOf({ name: database, basis_t, sinks, duplications, devices }: DatabaseFlow): Part[] {
  const stage = "Copies";
  const parts = sinks.map(({ name, state, t, lag, error }): Part => {
    const tone = error ? "bad" : (SINK_TONES[state] ?? "idle");
    const measure = state === "unknown" ? "ask the leader" : behind(lag);
    return {
      id: `sink ${database} ${name}`,
      stage,
      icon: "sink",
      name,
      kind: "Sink",
      state,
      tone,
      measure,
      error,
      progress: t,
    };
  });
  for (const { remote, status, confirmed, lag, error } of duplications) {
    const [state, tone] = DUPLICATION_STATES[status] ?? [status, "idle"];
    const id = `duplication ${database} ${remote}`;
    parts.push({
      id,
      stage,
      icon: "copy",
      name: remote,
      kind: "Duplication",
      state,
      tone: error ? "bad" : tone,
      measure: behind(lag),
      error,
      progress: confirmed,
    });
  }
  if (devices) {
    const { connected, tables } = devices;
    const [state, measure] = [`${whole(connected)} connected`, counted(tables, "table")];
    const tone = connected ? "good" : "idle";
    parts.push({
      id: `devices ${database}`,
      stage,
      icon: "device",
      name: "Devices",
      kind: "Sync",
      state,
      tone,
      measure,
      error: null,
      progress: connected ? basis_t : null,
    });
  }
  return parts;
}

function addDatabase({ parts, links }: Graph, flow: DatabaseFlow, writer: Part | undefined): void {
  const { name, standing, source, basis_t, error } = flow;
  const tone = error ? "bad" : standing === "retired" ? "idle" : "good";
  const state = error ? "unreadable" : standing;
  const database: Part = {
    id: `database ${name}`,
    stage: "Databases",
    icon: "database",
    name,
    kind: "Database",
    state,
    tone,
    measure: `t ${whole(basis_t)}`,
    error,
    progress: basis_t,
  };
  const copies = copiesOf(flow);
  parts.push(database, ...copies);
  links.push(...copies.map((to) => ({ from: database, to })));
  if (writer) links.push({ from: writer, to: database });
  if (source === null || standing !== "following") return;
  const id = `source ${source}`;
  const origin = parts.find((part) => part.id === id) ?? {
    ...database,
    id,
    stage: "Servers",
    icon: "copy",
    name: source,
    kind: "Another cluster",
    state: "source",
    tone: "idle",
    measure: "",
    error: null,
  };
  if (!parts.includes(origin)) parts.push(origin);
  links.push({ from: origin, to: database });
}

export function graphOf(overview: Overview, chosen: string): Graph {
  const commits = overview.databases.reduce((sum, { basis_t }) => sum + basis_t, 0);
  const [journal, servers] = [journalOf(overview, commits), serversOf(overview, commits)];
  const writer = overview.cluster ? servers.find(({ state }) => state === "leader") : servers[0];
  // The leader writes to the journal, and the others read from it.
  const links = servers.flatMap((server) =>
    journal.map((node) =>
      server === writer ? { from: server, to: node } : { from: node, to: server },
    ),
  );
  const graph = { parts: [...journal, ...servers], links };
  for (const database of databasesToDraw(overview, chosen))
    addDatabase(graph, database, writer ?? servers[0]);
  for (const part of graph.parts) part.state = capitalized(part.state);
  return graph;
}
