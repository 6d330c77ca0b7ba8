// Gathers what the history view shows.
import type { Database } from "../api/client";
import type { Change, History, Schema, Value, ValueMap } from "../api/types";
import { namespaceOf } from "../common/tables";
import { isMap, scalarOf, valueAt } from "../common/values";
import { type Labels, labelsOf } from "./labels";

export interface Story extends History {
  schema: Schema;
  /** Each value that it has as of `t`, by attribute. A ref is an id. */
  present: [attribute: string, values: Value[]][];
  labels: Labels;
}

export interface Suggestions {
  t: number;
  entities: { id: number; table: string }[];
  labels: Labels;
}

const SUGGESTED = 8;

/** An id is its partition times 2^42, plus a sequence. Attributes and transactions come first. */
const FIRST_ORDINARY_ID = 2 * 2 ** 42;

function presentOf(pulled: ValueMap | null, schema: Schema): Story["present"] {
  return schema.attributes.flatMap(({ ident, many, type }): Story["present"] => {
    const value = valueAt(pulled, ident.slice(1));
    if (value === undefined) return [];
    const values = many && Array.isArray(value) ? value : [value];
    const idOf = (ref: Value) =>
      isMap(ref) ? (ref["db/id"] ?? null) : Number(scalarOf(ref)?.text);
    return [[ident, type === "ref" ? values.map(idOf) : values]];
  });
}

function refsIn(changes: Change[]): number[] {
  const values = changes.flatMap(({ type, before, after }) =>
    type === "ref" ? [before, after] : [],
  );
  return values.filter((value) => typeof value === "number");
}

/** Newest first, and `truncated` if there are earlier ones. The server pages from the oldest. */
async function latestChanges(
  database: Database,
  entity: string,
  limit: number,
  signal: AbortSignal,
): Promise<History> {
  const first = await database.history(entity, 0, limit, signal);
  if (!first.truncated) return { ...first, changes: first.changes.reverse() };
  // There are more than `low` changes and at most `high`. Double, and then bisect, to the end.
  const id = String(first.entity);
  let [low, high] = [limit, Infinity];
  while (high - low > limit) {
    const guess = Math.min(2 * low, Math.floor((low + high) / 2));
    if ((await database.history(id, guess, 0, signal)).truncated) low = guess;
    else high = guess;
  }
  const last = await database.history(id, low - limit, 3 * limit, signal);
  return { ...last, changes: last.changes.reverse().slice(0, limit), truncated: true };
}

export async function readStory(
  database: Database,
  entity: string,
  limit: number,
  signal: AbortSignal,
): Promise<Story> {
  const [history, schema] = await Promise.all([
    latestChanges(database, entity, limit, signal),
    database.schema(signal),
  ]);
  const [pulled, labels] = await Promise.all([
    database.pull(history.entity, history.t, signal),
    labelsOf(database, schema, [history.entity, ...refsIn(history.changes)], signal),
  ]);
  return { ...history, schema, present: presentOf(pulled, schema), labels };
}

/** Some of the entities that transaction `t` changed. */
export async function readSuggestions(
  database: Database,
  t: number,
  signal: AbortSignal,
): Promise<Suggestions> {
  const [{ datoms }, schema] = await Promise.all([
    database.transaction(t, 200, signal),
    database.schema(signal),
  ]);
  const tables = new Map(
    datoms
      .filter(([id]) => id >= FIRST_ORDINARY_ID)
      .map(([id, attribute]) => [id, namespaceOf(attribute)]),
  );
  const entities = [...tables].slice(0, SUGGESTED).map(([id, table]) => ({ id, table }));
  return {
    t,
    entities,
    labels: await labelsOf(
      database,
      schema,
      entities.map(({ id }) => id),
      signal,
    ),
  };
}

/** The changes of each transaction, the newest first, and each in the schema's order. */
export function layersOf({ changes, schema }: Story): [Change, ...Change[]][] {
  const layers: [Change, ...Change[]][] = [];
  for (const change of changes) {
    const layer = layers.at(-1);
    if (layer?.[0].t === change.t) layer.push(change);
    else layers.push([change]);
  }
  const places = new Map(schema.attributes.map(({ ident }, index) => [ident, index]));
  const place = ({ attribute }: Change) => places.get(attribute) ?? 0;
  return layers.map((layer) => layer.sort((a, b) => place(a) - place(b)));
}
