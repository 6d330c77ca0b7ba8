import {
  acceptCompletion,
  autocompletion,
  closeBracketsKeymap,
  closeCompletion,
  type CompletionSource,
  insertBracket,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { indentOnInput } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { h } from "../common/dom";
import { clamp } from "../common/format";
import { tokenize } from "./edn";
import { editorTheme } from "./editor-theme";
import { edn } from "./language";

interface EditorOptions {
  label: string;
  placeholder: string;
  numbered: boolean;
  complete: CompletionSource;
  onRun(): void;
  onEdit?(): void;
}

/** Left to replace coloured text itself, Chromium tries inline styles, which the policy refuses. */
const typingOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { state } = view;
    if (inputType !== "insertText" || !data || state.selection.main.empty) return false;
    const typed = { userEvent: "input.type", scrollIntoView: true };
    view.dispatch(insertBracket(state, data) ?? state.update(state.replaceSelection(data), typed));
    return true;
  },
});

/** A field for EDN. Tab leaves it, unless there is a completion to accept. */
export class Editor {
  readonly element = h("div", { class: "editor" });
  private readonly view: EditorView;

  constructor(options: EditorOptions) {
    const run = (view: EditorView) => {
      closeCompletion(view);
      options.onRun();
      return true;
    };
    // In a shadow root CodeMirror's styles need no <style>, which the page's policy forbids.
    const root = this.element.attachShadow({ mode: "open" });
    this.view = new EditorView({
      root,
      parent: root,
      extensions: [
        keymap.of([
          { key: "Mod-Enter", run },
          { key: "Tab", run: acceptCompletion },
        ]),
        keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap]),
        edn,
        editorTheme,
        typingOverSelection,
        history(),
        indentOnInput(),
        autocompletion({ override: [options.complete], icons: false }),
        placeholder(options.placeholder),
        options.numbered ? lineNumbers() : [],
        EditorView.contentAttributes.of({ "aria-label": options.label }),
        EditorView.updateListener.of((update) => update.docChanged && options.onEdit?.()),
      ],
    });
  }

  get text(): string {
    return this.view.state.doc.toString();
  }

  /** It can be undone. */
  set text(insert: string) {
    if (insert !== this.text)
      this.view.dispatch({ changes: { from: 0, to: this.view.state.doc.length, insert } });
  }

  focus(): void {
    this.view.focus();
  }

  /** Underlines the form at a place. As the server counts, both start at 1 and columns are code points. */
  mark(line: number, column: number, message: string): void {
    const { doc } = this.view.state;
    const row = doc.line(clamp(line, 1, doc.lines));
    const start = row.from + [...row.text].slice(0, column - 1).join("").length;
    const tokens = tokenize(this.text);
    const first = tokens.find(({ to }) => to > start) ?? tokens.at(-1);
    if (!first) return;
    const close =
      first.kind === "open" &&
      tokens.find(({ parent, from }) => from > first.from && parent === first.parent);
    const diagnostic = {
      from: first.from,
      to: (close || first).to,
      severity: "error" as const,
      message,
    };
    this.view.dispatch(setDiagnostics(this.view.state, [diagnostic]), {
      effects: EditorView.scrollIntoView(first.from),
    });
  }

  unmark(): void {
    this.view.dispatch(setDiagnostics(this.view.state, []));
  }

  close(): void {
    this.view.destroy();
  }
}
