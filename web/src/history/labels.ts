// Names for entities, so that a ref reads as more than a number.
import type { Database } from "../api/client";
import type { Schema, ValueMap } from "../api/types";
import { nameOf } from "../common/tables";
import { textOf, valueAt } from "../common/values";

export type Labels = Map<number, string>;

/** The string attributes that say what an entity is called, the best first. */
const NAMING = [/^(name|title|label)$/i, /name$/i];
const MOST = 500;

/** The present names of those that have one. They are only an aid, so a failure gives none. */
export async function labelsOf(
  database: Database,
  schema: Schema,
  entities: number[],
  signal: AbortSignal,
): Promise<Labels> {
  const strings = schema.attributes.filter(
    ({ type, many, builtin }) => type === "string" && !many && !builtin,
  );
  const idents = new Set(
    NAMING.flatMap((pattern) => strings.filter(({ ident }) => pattern.test(nameOf(ident)))).map(
      ({ ident }) => ident,
    ),
  );
  const query = `[:find ?e (pull ?e [:db/ident ${[...idents].join(" ")}]) :in $ [?e ...]]`;
  const ids = [...new Set(entities)].slice(0, MOST);
  const answer = await database
    .query({ query, args: [{ "#edn": `[${ids.join(" ")}]` }] }, MOST, signal)
    .catch(() => null);
  const labels: Labels = new Map();
  for (const [entity, pulled] of answer?.result ?? []) {
    const names = [":db/ident", ...idents].map((ident) =>
      valueAt(pulled as ValueMap | null, ident.slice(1)),
    );
    const name = names.find(Boolean);
    if (name) labels.set(Number(entity), textOf(name, null, 80));
  }
  return labels;
}
