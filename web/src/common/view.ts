import type { Database } from "../api/client";

/** What the shell gives a view of one database. */
export interface ViewContext {
  database: Database;
  /** The database's latest t, as last heard. */
  basis(): number;
  /** Puts the view's state in the URL. A `step` is one that the Back button undoes. */
  publish(parameters: URLSearchParams, step: boolean): void;
  /** A link to the query view as it was left, but for `changes`. */
  queryLink(changes: Record<string, string>): string;
}

/** It lasts while its database is chosen, and is hidden while another view shows. */
export interface View {
  readonly element: HTMLElement;
  /** It has come into sight, or the URL has changed. */
  show(parameters: URLSearchParams): void;
  /** The server has been heard from, or has failed to answer. */
  tick?(): void;
  /** Ends its requests. */
  close?(): void;
}
