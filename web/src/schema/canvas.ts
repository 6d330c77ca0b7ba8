import { h, put } from "../common/dom";
import { clamp } from "../common/format";
import { iconButton } from "../common/icons";
import type { Diagram } from "./diagram";

/** Fitting shrinks no further than this unless asked to, so that the text can be read. */
const LEGIBLE = 0.7;
const SMALLEST = 0.1;
const LARGEST = 2;

/** A window onto a diagram, which scrolls, drags and zooms. */
export class Canvas {
  readonly element: HTMLElement;
  private readonly sheet = h("div", { class: "sheet" });
  private readonly window = h(
    "div",
    { class: "window", tabindex: 0, role: "group", "aria-label": "Diagram" },
    this.sheet,
  );
  private diagram: Diagram | null = null;
  private scale = 1;
  /** How small it may become to fit, or null once the user has chosen a zoom. */
  private least: number | null = LEGIBLE;

  constructor() {
    const fit = () => {
      this.least = SMALLEST;
      this.fit();
    };
    const controls = [
      iconButton("minus", "Zoom out", () => this.zoom(0.8)),
      iconButton("plus", "Zoom in", () => this.zoom(1.25)),
      iconButton("fit", "Fit", fit),
    ];
    this.element = h(
      "div",
      { class: "canvas" },
      this.window,
      h("div", { class: "zoom card" }, ...controls),
    );
    new ResizeObserver(() => this.fit()).observe(this.element);
    this.window.addEventListener("pointerdown", ({ target, pointerId, pointerType, button }) => {
      if (pointerType === "mouse" && button === 0 && !(target as Element).closest("button"))
        this.window.setPointerCapture(pointerId);
    });
    this.window.addEventListener("pointermove", ({ pointerId, movementX, movementY }) => {
      if (this.window.hasPointerCapture(pointerId)) this.window.scrollBy(-movementX, -movementY);
    });
    const wheel = (event: WheelEvent) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(Math.exp(clamp(-event.deltaY / 100, -0.2, 0.2)));
    };
    this.window.addEventListener("wheel", wheel, { passive: false });
  }

  show(diagram: Diagram): void {
    this.diagram = diagram;
    put(this.sheet, diagram.element);
    this.resize(this.scale);
    this.fit();
  }

  private fit(): void {
    if (!this.diagram || this.least === null) return;
    const { clientWidth, clientHeight } = this.element;
    this.resize(
      clamp(
        Math.min(clientWidth / this.diagram.width, clientHeight / this.diagram.height),
        this.least,
        1,
      ),
    );
  }

  /** What is in the middle stays there. */
  private zoom(factor: number): void {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.window;
    const scale = clamp(this.scale * factor, SMALLEST, LARGEST);
    const follow = (scroll: number, size: number) =>
      ((scroll + size / 2) * scale) / this.scale - size / 2;
    const [left, top] = [follow(scrollLeft, clientWidth), follow(scrollTop, clientHeight)];
    this.least = null;
    this.resize(scale);
    this.window.scrollTo(left, top);
  }

  private resize(scale: number): void {
    if (!this.diagram) return;
    this.scale = scale;
    this.diagram.element.style.scale = String(scale);
    this.sheet.style.width = `${Math.floor(this.diagram.width * scale)}px`;
    this.sheet.style.height = `${Math.floor(this.diagram.height * scale)}px`;
  }
}
