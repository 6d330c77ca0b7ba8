import { Client } from "../api/client";
import { Monitor } from "../api/monitor";
import { link, parseAddress, type ViewName, VIEWS } from "../common/address";
import { h, put, refresh } from "../common/dom";
import { capitalized } from "../common/format";
import { icon } from "../common/icons";
import { commands, empty, loading } from "../common/states";
import { Header } from "./header";
import { Remembered } from "./storage";
import { Workspace } from "./workspace";

const lastDatabase = new Remembered("localStorage", "varve.database");

function noDatabase(name: string, hasToken: boolean): HTMLElement {
  if (name) {
    const reason = hasToken
      ? "It does not exist, or your token may not read it."
      : "It may have been deleted.";
    return empty(`There is no database “${name}”`, `${reason} Pick another above.`);
  }
  if (hasToken) return empty("No databases to show", "There are none that your token may read.");
  return empty(
    "No databases yet",
    "Import a file or create one from a schema, and it will appear here.",
    commands("varve import shop orders.csv", "varve db create lakes --schema schema.edn"),
  );
}

/** The console as one caller sees it. It shows what the URL names, until it is closed. */
export class App {
  readonly element: HTMLElement;
  private readonly client: Client;
  private readonly monitor: Monitor;
  private readonly header: Header;
  private readonly banner = h("div", { role: "status" });
  private readonly main = h("main");
  private readonly closing = new AbortController();
  private workspace: Workspace | null = null;
  /** Whether the workspace's database was there. One that comes back is another, by the same name. */
  private existed = false;

  /** `onLeave` says that the user has signed out, or else that the server wants another token. */
  constructor(
    private readonly token: string | null,
    onLeave: (refused: boolean) => void,
  ) {
    const { signal } = this.closing;
    this.client = new Client(token, () => signal.aborted || onLeave(true));
    this.monitor = new Monitor(this.client, () => this.tick());
    this.header = new Header(
      (database) => (location.hash = link(database, parseAddress(location.hash).view)),
    );
    this.element = h("div", { class: "app" }, this.header.element, this.banner, this.main);

    addEventListener("hashchange", () => this.route(), { signal });
    addEventListener("keydown", (event) => this.onKey(event), { signal });
    this.route();
    void this.monitor.run();
    if (token) {
      const showCaller = (name: string | null) =>
        this.header.showCaller(name, () => onLeave(false));
      this.client.status(signal).then(
        ({ caller }) => showCaller(caller.name),
        () => showCaller(null),
      );
    }
  }

  close(): void {
    this.closing.abort();
    this.monitor.stop();
    this.workspace?.close();
  }

  private get databases(): string[] {
    return this.monitor.latest?.databases.map(({ name }) => name) ?? [];
  }

  private route(): void {
    const address = parseAddress(location.hash);
    if (!address.database && this.databases.length) {
      address.database =
        this.databases.find((name) => name === lastDatabase.get()) ?? this.databases[0] ?? "";
      history.replaceState(null, "", link(address.database, address.view, address.parameters));
    }
    const exists = this.databases.includes(address.database);
    if (exists) lastDatabase.set(address.database);
    document.title = [address.database, capitalized(address.view), "Varve"]
      .filter(Boolean)
      .join(" · ");

    if (this.workspace?.database !== address.database || exists !== this.existed) {
      this.existed = exists;
      this.workspace?.close();
      this.workspace = new Workspace(address.database, this.client, this.monitor, () =>
        this.showLinks(),
      );
    }
    if (exists || (this.monitor.latest && address.view === "flow")) {
      if (!this.workspace.element.isConnected) put(this.main, this.workspace.element);
      this.workspace.show(address);
    } else {
      this.workspace.hide();
      refresh(
        this.main,
        this.monitor.latest ? noDatabase(address.database, this.token !== null) : loading(),
      );
    }
    this.showLinks();
    this.header.showServer(this.monitor, address);
  }

  private tick(): void {
    const address = parseAddress(location.hash);
    const { problem } = this.monitor;
    const notice =
      problem &&
      `${capitalized(problem.cause)}. Trying again every second; what you see may be out of date.`;
    refresh(this.banner, notice && h("p", { class: "banner" }, icon("alert"), notice));
    this.element.classList.toggle("offline", problem !== null);

    const shown = this.workspace?.element.isConnected;
    const settled = address.view === "flow" && !this.databases.length;
    const exists = this.databases.includes(address.database);
    if (shown && exists === this.existed && (settled || exists)) {
      this.header.showServer(this.monitor, address);
      this.workspace?.tick();
    } else {
      this.route();
    }
  }

  private linkTo(view: ViewName): string {
    return this.workspace?.linkTo(view) ?? link("", view);
  }

  private showLinks(): void {
    this.header.showLinks(parseAddress(location.hash).view, (view) => this.linkTo(view));
  }

  private onKey(event: KeyboardEvent): void {
    // By `key`, since on some keyboards Alt and a digit type a bracket.
    const view = event.altKey && !event.ctrlKey && !event.metaKey && VIEWS[Number(event.key) - 1];
    if (!view) return;
    event.preventDefault();
    location.hash = this.linkTo(view);
  }
}
