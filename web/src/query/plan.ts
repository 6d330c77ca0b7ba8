import { h } from "../common/dom";
import { whole } from "../common/format";
import { tokenize } from "./edn";

interface Step {
  depth: number;
  action: string;
  detail: string;
  rows: number | null;
}

/** A line is such as "  merge with AEVT: [?l :lake/depth ?d]  ~2 rows". */
function stepOf(line: string): Step {
  const [, indent = "", text = "", rows] = /^( *)(.*?)(?: {2}~(\d+) rows?)?$/s.exec(line) ?? [];
  const [, action = text, detail = ""] =
    /^([^:[("]+): (.*)$/s.exec(text) ?? /^(\S+) (.*)$/s.exec(text) ?? [];
  return { depth: indent.length / 2, action, detail, rows: rows ? Number(rows) : null };
}

function coloured(text: string): HTMLElement {
  let end = 0;
  const parts = tokenize(text).flatMap((token) => {
    const gap = text.slice(end, token.from);
    end = token.to;
    return [gap, h("span", { class: `edn-${token.kind}` }, token.text)];
  });
  return h("code", {}, ...parts);
}

/** The steps in order, each with a bar for the rows expected to leave it. */
export function showPlan(plan: string): HTMLElement {
  const steps = plan.split("\n").filter(Boolean).map(stepOf);
  const most = Math.max(1, ...steps.map(({ rows }) => rows ?? 0));
  const lines = steps.map(({ depth, action, detail, rows }) =>
    h(
      "tr",
      { class: /^rule \d/.test(action) && "rule" },
      h("th", { scope: "row", style: { "--depth": String(depth) } }, action),
      h("td", {}, coloured(detail)),
      h("td", { class: "estimate" }, rows !== null && whole(rows)),
      h(
        "td",
        { class: "share" },
        rows !== null && h("span", { style: { width: `${(100 * rows) / most}%` } }),
      ),
    ),
  );
  const head = h(
    "tr",
    {},
    h("th", {}, "Step"),
    h("th", {}, "On"),
    h("th", { class: "estimate" }, "Rows expected"),
    h("td", { class: "share" }),
  );
  return h(
    "div",
    { class: "plan", tabindex: 0 },
    h("table", { "aria-label": "Plan" }, h("thead", {}, head), h("tbody", {}, ...lines)),
  );
}
