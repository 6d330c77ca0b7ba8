// Rates and lags over time, from successive overviews.
import type { DatabaseFlow, Overview } from "../api/types";

export interface Reading {
  time: number;
  /** Null leaves a gap. */
  value: number | null;
}

export interface Series {
  name: string;
  readings: Reading[];
}

type Measure = (overview: Overview) => number | null | undefined;

/** Overviews further apart than this are not joined: the page was hidden, or the server away. */
export const GAP_MS = 15_000;

function level(name: string, samples: Overview[], measure: Measure): Series {
  return {
    name,
    readings: samples.map((sample) => ({
      time: Date.parse(sample.time),
      value: measure(sample) ?? null,
    })),
  };
}

/** A counter's rise in a second. One that has started again gives a gap. */
function rate(name: string, samples: Overview[], counter: Measure): Series {
  const counts = level(name, samples, counter).readings;
  const readings = counts.map(({ time, value }, index) => {
    const last = counts[index - 1];
    const known =
      last &&
      last.value !== null &&
      value !== null &&
      value >= last.value &&
      time > last.time &&
      time - last.time < GAP_MS;
    return {
      time,
      value: known ? (1000 * (value - (last.value ?? 0))) / (time - last.time) : null,
    };
  });
  return { name, readings };
}

function within(
  database: string,
  measure: (flow: DatabaseFlow) => number | null | undefined,
): Measure {
  return ({ databases }) => {
    const flow = databases.find(({ name }) => name === database);
    return flow && measure(flow);
  };
}

export function commitRates(samples: Overview[], databases: DatabaseFlow[]): Series[] {
  return databases.map(({ name }) =>
    rate(
      name,
      samples,
      within(name, ({ basis_t }) => basis_t),
    ),
  );
}

export function requestRates(samples: Overview[]): Series[] {
  return [
    rate("queries", samples, ({ counters }) => counters.queries),
    rate("refused writes", samples, ({ counters }) => counters.refusals),
  ];
}

export function copyLags(samples: Overview[], databases: DatabaseFlow[]): Series[] {
  return databases.flatMap(({ name: database, sinks, duplications }) => {
    const title = (name: string) => (databases.length > 1 ? `${database}/${name}` : name);
    return [
      ...sinks.map(({ name }) =>
        level(
          title(name),
          samples,
          within(database, (flow) => flow.sinks.find((sink) => sink.name === name)?.lag),
        ),
      ),
      ...duplications.map(({ remote }) =>
        level(
          title(remote),
          samples,
          within(database, (flow) => flow.duplications.find((each) => each.remote === remote)?.lag),
        ),
      ),
    ];
  });
}

export function clusterLags(samples: Overview[]): Series[] {
  const members = ({ cluster }: Overview) => [
    ...(cluster?.journal_nodes ?? []),
    ...(cluster?.servers.filter(({ role, silent }) => role !== "leader" && !silent) ?? []),
  ];
  const lagOf = (address: string) => (sample: Overview) =>
    members(sample).find((member) => member.address === address)?.lag;
  return samples
    .slice(-1)
    .flatMap(members)
    .map(({ address }) => level(address, samples, lagOf(address)));
}
