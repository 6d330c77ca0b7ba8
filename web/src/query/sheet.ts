// A query's result as columns and rows, ready for the grid.
import type { QueryResult, Schema, Value, ValueMap, ValueType } from "../api/types";
import { isMap, scalarOf, textOf, valueAt } from "../common/values";

export interface Column {
  title: string;
  type: ValueType;
  /** Undefined where a pull lacks the attribute. */
  cell(row: Value[]): Value | undefined;
}

const MOST_SPREAD = 64;

/** The keys of a column of pulls, the id first. Empty if it has anything else, or too many keys. */
function keysOf(rows: Value[][], index: number): string[] {
  const keys = new Set<string>();
  for (const row of rows) {
    const cell = row[index] ?? null;
    if (cell === null) continue;
    if (!isMap(cell) || keys.size > MOST_SPREAD) return [];
    for (const key in cell) keys.add(key);
  }
  return keys.size > MOST_SPREAD
    ? []
    : [...keys].sort((a, b) => Number(b === "db/id") - Number(a === "db/id"));
}

/** A pull is spread out, with a column for each attribute. */
export function columnsOf(
  { columns, types, result }: QueryResult,
  schema: Schema | null,
): Column[] {
  return columns.flatMap((title, index): Column[] => {
    const keys = keysOf(result, index);
    if (!keys.length) return [{ title, type: types[index] ?? null, cell: (row) => row[index] }];
    return keys.map((key) => ({
      title: `:${key}`,
      type:
        key === "db/id"
          ? "ref"
          : (schema?.attributes.find(({ ident }) => ident === `:${key}`)?.type ?? null),
      cell: (row) => valueAt(row[index] as ValueMap | null, key),
    }));
  });
}

/** Compares numbers that one double stands for, by their digits. */
function compareDecimals(a: string, b: string): number {
  const [x, y] = [a, b].map((text) => /^(-?\d+)\.?(\d*)$/.exec(text));
  if (!x || !y) return 0;
  const scale = Math.max(x[2]?.length ?? 0, y[2]?.length ?? 0);
  const scaled = ([, units = "", fraction = ""]: RegExpExecArray) =>
    BigInt(units + fraction.padEnd(scale, "0"));
  return Math.sign(Number(scaled(x) - scaled(y)));
}

/** Missing values come first, then numbers, then the rest by their text. */
export function sorted(rows: Value[][], column: Column, direction: 1 | -1): Value[][] {
  const keyed = rows.map((row) => {
    const value = column.cell(row) ?? null;
    const { kind, text } = scalarOf(value) ?? { kind: null, text: textOf(value, null, 4096) };
    const number =
      kind === "number" || kind === "entity" ? Number(text.replace(/Inf$/, "Infinity")) : NaN;
    return { row, text, number, rank: value === null ? 0 : Number.isNaN(number) ? 2 : 1 };
  });
  type Keyed = (typeof keyed)[number];
  const compare = (a: Keyed, b: Keyed): number => {
    if (a.rank !== b.rank) return a.rank - b.rank;
    if (a.text === b.text) return 0;
    if (a.rank === 1) return a.number - b.number || compareDecimals(a.text, b.text);
    return a.text < b.text ? -1 : 1;
  };
  return keyed.sort((a, b) => direction * compare(a, b)).map(({ row }) => row);
}
