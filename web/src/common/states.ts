// What stands in for content that is missing, on its way, or refused.
import type { Problem } from "../api/types";
import { button, type Child, h, svg } from "./dom";
import { capitalized } from "./format";
import { icon } from "./icons";

function strata(): SVGSVGElement {
  const layers = [0, 1, 2, 3].map((layer) => {
    const [y, dip] = [4 + layer * 10, 14 - layer * 3];
    return svg("path", { d: `M4 ${y}c20 0 24 ${dip} 44 ${dip}s24 ${-dip} 44 ${-dip}` });
  });
  return svg("svg", { class: "strata", viewBox: "0 0 96 44", "aria-hidden": "true" }, ...layers);
}

export function empty(title: string, text: Child, ...more: Child[]): HTMLElement {
  return h("div", { class: "state" }, strata(), h("h2", {}, title), h("p", {}, text), ...more);
}

export function loading(): HTMLElement {
  return h("div", { class: "state loading", role: "status", "aria-label": "Loading" }, strata());
}

export function commands(...lines: string[]): HTMLElement {
  return h("pre", { class: "commands" }, lines.join("\n"));
}

export function failed({ cause, place, remedy }: Problem, retry?: () => void): HTMLElement {
  const words = h(
    "div",
    {},
    h("p", { class: "cause" }, capitalized(cause)),
    remedy && h("p", {}, capitalized(remedy)),
    place && h("p", { class: "place" }, place),
  );
  return h(
    "div",
    { class: "problem", role: "alert" },
    icon("alert"),
    words,
    retry && button({}, retry, "Try again"),
  );
}
