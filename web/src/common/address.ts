// What the page shows is in its URL's fragment: #/DATABASE/VIEW?PARAMETERS.

export const VIEWS = ["query", "history", "schema", "flow"] as const;
export type ViewName = (typeof VIEWS)[number];

export interface Address {
  /** Empty if none is chosen. */
  database: string;
  view: ViewName;
  parameters: URLSearchParams;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function parseAddress(fragment: string): Address {
  const [, database = "", view, parameters] =
    /^#\/([^/?]*)\/?([^?]*)\??(.*)$/s.exec(fragment) ?? [];
  return {
    database: decoded(database),
    view: VIEWS.find((name) => name === view) ?? "query",
    parameters: new URLSearchParams(parameters),
  };
}

export function link(
  database: string,
  view: ViewName,
  parameters: URLSearchParams | Record<string, string> = {},
): string {
  const search = new URLSearchParams(parameters).toString();
  return `#/${encodeURIComponent(database)}/${view}${search && `?${search}`}`;
}
