import { button, svg } from "./dom";

// Strokes on a grid of 16.
const PATHS = {
  query: "M3 4.5 6.5 8 3 11.5M8.5 12H13",
  history: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12M8 4.8V8l2.2 1.4",
  schema: "M2 2.5h5v4H2zM9 9.5h5v4H9zM4.5 6.5v5H9",
  flow: "M1.5 8h3l2-4.5 3 9 2-4.5h3",
  database: "M3 4c0-2.7 10-2.7 10 0S3 6.7 3 4v8c0 2.7 10 2.7 10 0V4M3 8c0 2.7 10 2.7 10 0",
  table: "M2.5 3h11v10h-11zM2.5 6.5h11M6.5 6.5V13",
  server: "M2.5 3h11v4h-11zM2.5 9h11v4h-11zM5 5h.01M5 11h.01",
  journal: "M2.5 4h11M2.5 8h11M2.5 12h6.5",
  folder: "M2 3.5h4l1.5 2H14v7H2z",
  sink: "M8 2v7M5 6.5l3 3 3-3M2.5 10v3.5h11V10",
  copy: "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
  device: "M4.5 1.5h7v13h-7zM7.5 12h1",
  key: "M5 10.5a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5M7.5 8H14v2.5M11.5 8v2",
  run: "M5 3.2v9.6L12.5 8z",
  left: "M10 3.5 5.5 8l4.5 4.5",
  right: "m6 3.5 4.5 4.5L6 12.5",
  down: "m4 6 4 4 4-4",
  arrow: "M3 8h10M9.5 4.5 13 8l-3.5 3.5",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  close: "m4 4 8 8M12 4l-8 8",
  theme: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12V2M8 5h3M8 8h4M8 11h3",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
  alert: "M8 2.2 14.3 13.5H1.7zM8 6.5v3M8 11.5h.01",
};

export type IconName = keyof typeof PATHS;

export function icon(name: IconName): SVGSVGElement {
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}

export function iconButton(name: IconName, label: string, onClick: () => void): HTMLButtonElement {
  return button(
    { class: "button quiet square", "aria-label": label, title: label },
    onClick,
    icon(name),
  );
}
