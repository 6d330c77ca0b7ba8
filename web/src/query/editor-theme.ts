import { EditorView } from "@codemirror/view";

/** The colours are the page's variables, so it follows light and dark. */
export const editorTheme = EditorView.theme({
  "&": { height: "100%", maxHeight: "inherit", color: "var(--ink)", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "21px", fontVariantLigatures: "none" },
  ".cm-content": {
    minHeight: "var(--editor-least)",
    padding: "var(--editor-padding) 0",
    caretColor: "var(--ink) !important",
  },
  ".cm-line": { padding: "0 10px" },
  ".cm-gutters": {
    background: "var(--surface) !important",
    color: "var(--faint) !important",
    border: "none !important",
  },
  ".cm-lineNumbers .cm-gutterElement": { minWidth: "38px", padding: "0 4px 0 12px" },
  ".cm-placeholder": { color: "var(--faint)" },
  "&.cm-focused .cm-matchingBracket": {
    background: "var(--accent-soft)",
    outline: "1px solid var(--line-strong)",
  },
  ".cm-lintRange-error": {
    backgroundImage: "none",
    backgroundColor: "var(--bad-soft)",
    textDecoration: "underline wavy var(--bad) 1px",
    textUnderlineOffset: "4px",
    textDecorationSkipInk: "none",
  },
  ".cm-tooltip": {
    background: "var(--surface)",
    border: "1px solid var(--line-strong)",
    borderRadius: "8px",
    boxShadow: "var(--shadow-high)",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": {
    fontFamily: "var(--mono)",
    fontVariantLigatures: "none",
    padding: "4px",
    minWidth: "280px",
    maxHeight: "230px",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": {
    display: "flex",
    gap: "24px",
    padding: "4px 8px",
    borderRadius: "5px",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": {
    background: "var(--accent-soft)",
    color: "var(--ink)",
  },
  ".cm-completionMatchedText": {
    textDecoration: "none",
    color: "var(--accent)",
    fontWeight: "700",
  },
  ".cm-completionDetail": {
    marginLeft: "auto",
    font: "12px/16px var(--sans)",
    color: "var(--muted)",
  },
  ".cm-tooltip.cm-completionInfo": {
    margin: "0 4px",
    padding: "8px 10px",
    overflowWrap: "anywhere",
  },
  ".cm-diagnostic": { border: "none", margin: "0", padding: "6px 10px", maxWidth: "480px" },
  ".edn-section": { color: "var(--ink)", fontWeight: "700" },
  ".edn-keyword": { color: "var(--syntax-keyword)" },
  ".edn-variable": { color: "var(--syntax-variable)" },
  ".edn-call": { color: "var(--syntax-call)" },
  ".edn-string": { color: "var(--syntax-string)" },
  ".edn-number, .edn-literal": { color: "var(--syntax-number)" },
  ".edn-open, .edn-close": { color: "var(--muted)" },
  ".edn-comment": { color: "var(--faint)" },
});
