// Builds elements. A string is always a text node: nothing in the console parses markup.

export type Child = Node | string | null | undefined | false;

type Listeners = {
  [Name in keyof HTMLElementEventMap]?: (event: HTMLElementEventMap[Name]) => void;
};
type Style = Record<string, string>;

interface Properties {
  on?: Listeners;
  style?: Style;
  /** An attribute. True is present, and false or undefined is absent. */
  [name: string]: string | number | boolean | undefined | Listeners | Style;
}

function fill<E extends HTMLElement | SVGElement>(
  element: E,
  properties: Properties,
  children: Child[],
): E {
  const { on = {}, style = {}, ...attributes } = properties;
  for (const [name, listener] of Object.entries(on))
    element.addEventListener(name, listener as EventListener);
  // The Content-Security-Policy forbids the style attribute, but not this.
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  put(element, ...children);
  return element;
}

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Properties = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(document.createElement(tag), properties, children);
}

export function svg<Tag extends keyof SVGElementTagNameMap>(
  tag: Tag,
  properties: Properties = {},
  ...children: Child[]
): SVGElementTagNameMap[Tag] {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

/** Makes these the element's only children. */
export function put(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

/** As put, but leaves what looks the same in place, so that a live view keeps focus and selection. */
export function refresh(parent: Element, ...children: Child[]): void {
  const wanted = h("div", {}, ...children);
  const old = [...parent.childNodes];
  [...wanted.childNodes].forEach((child, index) => {
    const present = old[index];
    if (!present) parent.append(child);
    else if (!present.isEqualNode(child)) present.replaceWith(child);
  });
  for (const extra of old.slice(children.filter(Boolean).length)) extra.remove();
}

export function button(
  properties: Properties,
  onClick: () => void,
  ...children: Child[]
): HTMLButtonElement {
  return h(
    "button",
    { type: "button", class: "button", ...properties, on: { click: onClick } },
    ...children,
  );
}
