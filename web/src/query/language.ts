// Teaches the editor EDN: colours, brackets, comments and indentation.
import { closeBrackets } from "@codemirror/autocomplete";
import { bracketMatching, indentService } from "@codemirror/language";
import { EditorState, type Extension } from "@codemirror/state";
import { Decoration, EditorView } from "@codemirror/view";
import { enclosing, type Token, tokenize } from "./edn";

function classOf({ kind, text, section, parent }: Token): string {
  return text === section && !parent?.parent ? "edn-section" : `edn-${kind}`;
}

const colours = EditorView.decorations.compute(["doc"], (state) =>
  Decoration.set(
    tokenize(state.doc.toString()).map((token) =>
      Decoration.mark({ class: classOf(token) }).range(token.from, token.to),
    ),
  ),
);

/** Lines up a clause with the one before it, and anything else with its bracket. */
const indentation = indentService.of(({ state }, position) => {
  const tokens = tokenize(state.sliceDoc(0, position));
  const open = enclosing(tokens, position);
  if (!open) return 0;
  const column = ({ from }: Token) => from - state.doc.lineAt(from).from;
  const sibling = tokens.findLast(({ parent, kind }) => parent === open && kind === "open");
  const inWhere = tokens.at(-1)?.section === ":where" && sibling?.section === ":where";
  const beforeSection = /^\s*:/.test(state.sliceDoc(position, state.doc.lineAt(position).to));
  return inWhere && !beforeSection && (!open.parent || open.text === "(")
    ? column(sibling)
    : column(open) + 1;
});

/** A part's keyword that is typed under the clauses goes back to the margin. */
const data = {
  closeBrackets: { brackets: ["(", "[", "{", '"'] },
  commentTokens: { line: ";;" },
  indentOnInput: /^\s*:$/,
};

export const edn: Extension = [
  colours,
  indentation,
  bracketMatching(),
  closeBrackets(),
  EditorState.languageData.of(() => [data]),
];
