// Shows stored values: exactly, as text, and with each entity id a link to its history.
import type { Value, ValueMap, ValueType } from "../api/types";
import { link } from "./address";
import { h } from "./dom";

type Kind = "nil" | "boolean" | "number" | "entity" | "string" | "keyword" | "literal" | "mark";

interface Piece {
  kind: Kind;
  text: string;
}

const TAGS = new Map<string, Kind>([
  ["#long", "number"],
  ["#double", "number"],
  ["#bigint", "number"],
  ["#bigdec", "number"],
  ["#keyword", "keyword"],
  ["#inst", "literal"],
  ["#uuid", "literal"],
  ["#bytes", "literal"],
]);

/** Null for a collection. A ref in a pull is a map of only its id, and counts as that id. */
export function scalarOf(value: Value, type: ValueType = null): Piece | null {
  if (value === null) return { kind: "nil", text: "nil" };
  if (typeof value === "string") return { kind: "string", text: value };
  if (typeof value === "boolean") return { kind: "boolean", text: String(value) };
  if (typeof value === "number") {
    const text = Object.is(value, -0) ? "-0" : String(value);
    if (type === "ref") return { kind: "entity", text };
    return { kind: "number", text: type === "double" && /^-?\d+$/.test(text) ? `${text}.0` : text };
  }
  if (Array.isArray(value)) return null;
  const [first, second] = Object.entries(value);
  if (!first || second) return null;
  const [key, inner] = first;
  if (key === "db/id") return scalarOf(inner, "ref");
  const kind = TAGS.get(key);
  if (!kind || typeof inner !== "string") return null;
  return { kind, text: kind === "keyword" ? inner.replace(/^:?/, ":") : inner };
}

export function isMap(value: Value): value is ValueMap {
  return scalarOf(value) === null && !Array.isArray(value);
}

/** Undefined if it lacks the key, even one that every object inherits, such as "constructor". */
export function valueAt(map: ValueMap | null, key: string): Value | undefined {
  return map && Object.hasOwn(map, key) ? map[key] : undefined;
}

function* piecesOf(value: Value, type: ValueType, nested: boolean): Generator<Piece> {
  const scalar = scalarOf(value, type);
  if (scalar) {
    const quoted = scalar.kind === "string" && (nested || !scalar.text);
    yield quoted ? { kind: nested ? "string" : "nil", text: JSON.stringify(scalar.text) } : scalar;
    return;
  }
  const list = Array.isArray(value);
  yield { kind: "mark", text: list ? "[" : "{" };
  for (const [index, [key, item]] of Object.entries(value as ValueMap).entries()) {
    if (index > 0) yield { kind: "mark", text: list ? " " : ", " };
    if (!list) yield { kind: "keyword", text: `:${key} ` };
    yield* piecesOf(item, list ? type : key === "db/id" ? "ref" : null, true);
  }
  yield { kind: "mark", text: list ? "]" : "}" };
}

/** The pieces that fit in `room` characters. An id is never cut, since it would name another. */
function* fitted(value: Value, type: ValueType, room: number): Generator<Piece> {
  for (const piece of piecesOf(value, type, false)) {
    if (piece.text.length > room) {
      if (piece.kind !== "entity") yield { ...piece, text: piece.text.slice(0, room) };
      yield { kind: "mark", text: "…" };
      return;
    }
    room -= piece.text.length;
    yield piece;
  }
}

export function textOf(value: Value, type: ValueType = null, room = Infinity): string {
  return Array.from(fitted(value, type, room), (piece) => piece.text).join("");
}

export function entityLink(database: string, id: number | string): HTMLAnchorElement {
  return h(
    "a",
    { class: "entity", href: link(database, "history", { e: String(id) }) },
    String(id),
  );
}

export function showValue(
  database: string,
  value: Value,
  type: ValueType,
  room: number,
): HTMLElement {
  const shown = h("span", { class: "value" });
  for (const { kind, text } of fitted(value, type, room)) {
    shown.append(kind === "entity" ? entityLink(database, text) : h("span", { class: kind }, text));
  }
  return shown;
}
