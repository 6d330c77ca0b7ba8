// The schema by namespace. A namespace with a key is a table.
import type { Attribute, Schema } from "../api/types";

export interface Table {
  name: string;
  attributes: Attribute[];
  /** The attributes that identify a row: a composite's members, or one. Empty if there is no key. */
  key: Attribute[];
  /** An estimate; null if there is no key. */
  rows: number | null;
}

/** ":lake/name" gives "lake". */
export function namespaceOf(ident: string): string {
  return /^:?([^/]*)\//.exec(ident)?.[1] ?? "(no namespace)";
}

/** ":lake/name" gives "name". */
export function nameOf(ident: string): string {
  return ident.replace(/^:?([^/]*\/)?/, "");
}

export function tablesOf(schema: Schema): Table[] {
  const tables = new Map<string, Table>();
  for (const attribute of schema.attributes) {
    if (attribute.builtin) continue;
    const name = namespaceOf(attribute.ident);
    const table = tables.get(name) ?? { name, attributes: [], key: [], rows: null };
    table.attributes.push(attribute);
    tables.set(name, table);
  }
  for (const { key_attribute, approximate_rows } of schema.tables) {
    const table = tables.get(namespaceOf(key_attribute));
    const key = table?.attributes.find(({ ident }) => ident === key_attribute);
    if (!table || !key) continue;
    table.key = key.members.length
      ? table.attributes.filter(({ ident }) => key.members.includes(ident))
      : [key];
    table.rows = approximate_rows;
  }
  return [...tables.values()].sort((a, b) => a.name.localeCompare(b.name));
}

/** The names of the tables that a ref points into. */
export function targetsOf(attribute: Attribute): string[] {
  return attribute.refers_to ? [namespaceOf(attribute.refers_to)] : attribute.targets;
}

export function typeOf(attribute: Attribute): string {
  return attribute.many ? `[${attribute.type}]` : attribute.type;
}

/** A query for the table's first rows. */
export function sampleQuery(table: Table): string {
  const attribute = table.key[0] ?? table.attributes[0];
  return `[:find (pull ?e [*])\n :where [?e ${attribute?.ident}]\n :limit 100]`;
}
