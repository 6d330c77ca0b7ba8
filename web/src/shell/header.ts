import type { Monitor } from "../api/monitor";
import { type Address, link, type ViewName, VIEWS } from "../common/address";
import { h, put, refresh } from "../common/dom";
import { capitalized } from "../common/format";
import { icon, iconButton } from "../common/icons";
import { switchTheme } from "./theme";

/** The bar at the top: the database picker, the views, and the connection. */
export class Header {
  readonly element: HTMLElement;
  private readonly picker = h("select", { "aria-label": "Database" });
  private readonly tabs = VIEWS.map((view, index) => {
    const shortcut = `Alt+${index + 1}`;
    const properties = { title: shortcut, "aria-keyshortcuts": shortcut };
    return { view, anchor: h("a", properties, icon(view), capitalized(view)) };
  });
  private readonly connection = h("span", { class: "connection" });
  private readonly caller = h("span", { class: "caller" });

  constructor(onPick: (database: string) => void) {
    this.picker.addEventListener("change", () => onPick(this.picker.value));
    this.element = h(
      "header",
      { class: "bar" },
      h(
        "a",
        { class: "brand", href: link("", "query"), "aria-label": "Varve" },
        h("img", { src: "console/icon.svg", alt: "" }),
        h("span", {}, "Varve"),
      ),
      h("span", { class: "picker" }, icon("database"), this.picker, icon("down")),
      h("nav", { "aria-label": "Views" }, ...this.tabs.map(({ anchor }) => anchor)),
      h(
        "span",
        { class: "tools" },
        this.connection,
        this.caller,
        iconButton("theme", "Switch between light and dark", switchTheme),
      ),
    );
  }

  showLinks(current: ViewName, linkTo: (view: ViewName) => string): void {
    for (const { view, anchor } of this.tabs) {
      anchor.href = linkTo(view);
      anchor.ariaCurrent = view === current ? "page" : null;
    }
  }

  showServer({ latest, problem }: Monitor, { database }: Address): void {
    const names = latest?.databases.map(({ name }) => name) ?? [];
    const missing =
      !names.includes(database) &&
      h("option", { value: database, disabled: true }, database || "No database");
    refresh(this.picker, missing, ...names.map((name) => h("option", { value: name }, name)));
    if (this.picker.selectedOptions[0]?.value !== database) this.picker.value = database;
    this.picker.disabled = names.length === 0;

    const role = latest?.cluster ? capitalized(latest.role) : "Connected";
    const [tone, text] = problem
      ? ["bad", "Offline"]
      : !latest
        ? ["idle", "Connecting"]
        : latest.ready
          ? ["good", role]
          : ["warn", "Not ready"];
    refresh(
      this.connection,
      h("span", { class: `dot ${tone}` }),
      h("span", { class: "words" }, text),
    );
    this.connection.title = latest ? `Varve ${latest.version} at ${latest.address}` : "";
  }

  showCaller(name: string | null, signOut: () => void): void {
    put(
      this.caller,
      name && icon("key"),
      name && h("span", { class: "words" }, name),
      iconButton("leave", "Sign out", signOut),
    );
  }
}
