import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import type { Schema } from "../api/types";
import { nameOf, typeOf } from "../common/tables";
import { enclosing, SECTIONS, type Token, tokenize } from "./edn";
import { AS_CLAUSE, AS_FUNCTION, IN_FIND } from "./vocabulary";

function keywords(schema: Schema | null, inPull: boolean): Completion[] {
  const attributes = (schema?.attributes ?? []).flatMap((attribute) => {
    const { ident, doc, builtin, retired } = attribute;
    const own = {
      label: ident,
      detail: typeOf(attribute),
      info: doc ?? undefined,
      boost: builtin || retired ? -50 : 0,
    };
    if (!inPull || attribute.type !== "ref") return [own];
    return [own, { label: ident.replace("/", "/_"), detail: "reverse ref", boost: own.boost - 10 }];
  });
  return [
    ...attributes,
    ...(schema?.idents ?? []).map((label) => ({ label, detail: "ident", boost: -60 })),
  ];
}

/** Those in use, and after an attribute, a new one of its name. */
function variables(others: Token[], previous: Token | undefined): Completion[] {
  const names = new Set(others.filter(({ kind }) => kind === "variable").map(({ text }) => text));
  const options: Completion[] = [...names].map((label) => ({ label, detail: "variable" }));
  const fresh =
    previous?.kind === "keyword" && previous.text.includes("/") && `?${nameOf(previous.text)}`;
  return fresh && !names.has(fresh)
    ? [...options, { label: fresh, detail: "new variable", boost: -1 }]
    : options;
}

function calls(list: Token): Completion[] {
  // A function's call comes first in a vector of its own, as in [(inc ?n) ?m].
  const wrapped = list.parent?.text === "[" && list.parent.parent !== null;
  const groups = [":find", ":order-by"].includes(list.section)
    ? IN_FIND
    : wrapped
      ? { ...AS_CLAUSE, ...AS_FUNCTION }
      : AS_CLAUSE;
  const options = Object.entries(groups).flatMap(([detail, names]) =>
    names.split(" ").map((label) => ({ label, detail })),
  );
  return [...new Map(options.map((option) => [option.label, option])).values()];
}

/** Offers what may stand at the cursor: a part of a query, an attribute, a variable or a function. */
export function complete(
  context: CompletionContext,
  schema: Schema | null,
): CompletionResult | null {
  const tokens = tokenize(context.state.doc.toString());
  const touched = tokens.find(({ from, to }) => from < context.pos && context.pos <= to);
  const word = touched?.kind === "open" || touched?.kind === "close" ? undefined : touched;
  if (word ? ["string", "comment", "number", "literal"].includes(word.kind) : !context.explicit)
    return null;

  const from = word?.from ?? context.pos;
  const previous = tokens.findLast(({ to }) => to <= from);
  const around = enclosing(tokens, from);
  const result = (options: Completion[]) => ({ from, to: word?.to, options });

  const others = tokens.filter((token) => token !== word);
  if (word?.kind === "variable") return result(variables(others, previous));
  if (previous?.text === "(" && word?.kind !== "keyword") return result(calls(previous));
  const named = around?.parent
    ? keywords(schema, around.section === ":find")
    : SECTIONS.map((label) => ({ label, detail: "part of a query" }));
  if (word && /^[_.*]+$/.test(word.text)) return null;
  return result(word ? named : [...variables(others, previous), ...named]);
}
