// Reads just enough of EDN, however unfinished, to colour it and to know where the cursor is.

export type TokenKind =
  | "comment"
  | "string"
  | "open"
  | "close"
  | "keyword"
  | "variable"
  | "number"
  | "literal"
  | "call"
  | "symbol";

export interface Token {
  kind: TokenKind;
  text: string;
  from: number;
  to: number;
  /** The opening bracket of what it is in. */
  parent: Token | null;
  /** The part of the query that it is in or begins, such as ":where". */
  section: string;
}

export const SECTIONS = [
  ":find",
  ":with",
  ":keys",
  ":strs",
  ":syms",
  ":in",
  ":where",
  ":order-by",
  ":limit",
  ":offset",
];

const TOKEN = /;.*|"(?:[^"\\]|\\[^])*"?|#\{|[()[\]{}]|\\.[^\s,;"()[\]{}]*|[^\s,;"()[\]{}]+/g;

function kindOf(text: string, previous: Token | undefined): TokenKind {
  if (text.startsWith(";")) return "comment";
  if (/^["\\]/.test(text)) return "string";
  if (/^(#\{|[([{])$/.test(text)) return "open";
  if (/^[)\]}]$/.test(text)) return "close";
  if (text.startsWith(":")) return "keyword";
  if (/^[?$%]/.test(text)) return "variable";
  if (/^([-+]?\d|##)/.test(text)) return "number";
  if (/^(#|(true|false|nil)$)/.test(text)) return "literal";
  return previous?.text === "(" ? "call" : "symbol";
}

export function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  let parent: Token | null = null;
  let section = "";
  for (const { 0: text, index: from } of source.matchAll(TOKEN)) {
    const kind = kindOf(text, tokens.at(-1));
    if (kind === "close") parent = (parent as Token | null)?.parent ?? null;
    if (!parent?.parent && SECTIONS.includes(text)) section = text;
    const token: Token = { kind, text, from, to: from + text.length, parent, section };
    if (kind === "open") parent = token;
    tokens.push(token);
  }
  return tokens;
}

/** The opening bracket of what surrounds a position. */
export function enclosing(tokens: Token[], position: number): Token | null {
  const last = tokens.findLast(({ to }) => to <= position);
  return last?.kind === "open" ? last : (last?.parent ?? null);
}

/** The bindings of `:in` that need a value from the user: all but the first database. */
export function inputsOf(query: string): string[] {
  const [keyword, ...tokens] = tokenize(query).filter(
    ({ section, kind }) => section === ":in" && kind !== "comment",
  );
  // In a query that is a map, they are in a vector of their own.
  const list = keyword?.parent?.text === "{" ? tokens[0] : keyword?.parent;
  const bindings = tokens.flatMap((token) => {
    if (token.parent !== list || token.kind === "close" || token.kind === "keyword") return [];
    const last =
      token.kind === "open"
        ? tokens.find(({ parent, from }) => parent === list && from > token.from)
        : token;
    return last ? [query.slice(token.from, last.to).replace(/\s+/g, " ")] : [];
  });
  const database = bindings.findIndex((binding) => binding.startsWith("$"));
  return bindings.filter((_, index) => index !== database);
}
