import { Failure } from "./failure";
import type * as Api from "./types";

const TAGGED = "values=tagged";

const WHOLE_DOUBLE = /\d(\.0|e\+?\d+)[,\]}]/i;

/** Tags a double such as 44.0, which would pass for a long, if the browser gives its source. */
function keepDouble(_key: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source ?? "";
  return Number.isInteger(value) && /[.e]/i.test(source) ? { "#double": source } : value;
}

function failureIn(text: string): Failure | null {
  try {
    const { code, cause, remedy, place } = (JSON.parse(text) as { error: Api.Problem }).error;
    return new Failure(code, cause, remedy, place);
  } catch {
    return null;
  }
}

/** As much of the body as arrived. One that is cut short may end with the reason. */
async function bodyOf(response: Response): Promise<string> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (;;) {
    const piece = await reader?.read().catch(() => undefined);
    if (piece?.value === undefined) return text;
    text += piece.value;
  }
}

/** The HTTP API of the server that served the page. Every error that it throws is a Failure. */
export class Client {
  constructor(
    private readonly token: string | null,
    private readonly onLocked: () => void = () => {},
  ) {}

  status(signal?: AbortSignal): Promise<Api.Status> {
    return this.call("status", signal);
  }

  overview(signal: AbortSignal): Promise<Api.Overview> {
    return this.call("overview", signal);
  }

  database(name: string): Database {
    return new Database(this, name);
  }

  /** With a body it is a POST. The URL is relative, so a proxy may put the server under a prefix. */
  async call<T>(path: string, signal?: AbortSignal, body?: object): Promise<T> {
    const headers: Record<string, string> = { Accept: "application/json" };
    if (body) headers["Content-Type"] = "application/json";
    if (this.token) headers["Authorization"] = `Bearer ${this.token}`;
    const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal };
    const response = await fetch(`v1/${path}`, { ...request, cache: "no-store" }).catch(() => {
      throw new Failure("offline", "the server does not answer", "check that it is running");
    });
    const text = await bodyOf(response);
    if (response.status === 401) this.onLocked();
    if (!response.ok) {
      throw (
        failureIn(text) ??
        new Failure("offline", `the server answered with status ${response.status}`)
      );
    }
    try {
      // A reviver makes parsing several times slower.
      const needed = path.endsWith(TAGGED) && WHOLE_DOUBLE.test(text);
      return JSON.parse(text, needed ? keepDouble : undefined) as T;
    } catch {
      const lastLine = text.slice(text.trimEnd().lastIndexOf("\n") + 1);
      throw (
        failureIn(lastLine) ??
        new Failure("cut_short", "the answer broke off before its end", "try again")
      );
    }
  }
}

export class Database {
  constructor(
    private readonly client: Client,
    readonly name: string,
  ) {}

  schema(signal: AbortSignal): Promise<Api.Schema> {
    return this.call("schema", signal);
  }

  query(query: Api.Query, limit: number, signal: AbortSignal): Promise<Api.QueryResult> {
    return this.call(`query?${TAGGED}`, signal, { ...query, limit, as_rows: true });
  }

  explain(query: Api.Query, signal: AbortSignal): Promise<Api.Plan> {
    return this.call("explain", signal, query);
  }

  /** The entity's attributes as of `t`. */
  async pull(entity: number, t: number, signal: AbortSignal): Promise<Api.ValueMap | null> {
    const body = { entity, as_of: t };
    return (await this.call<{ result: Api.ValueMap | null }>(`pull?${TAGGED}`, signal, body))
      .result;
  }

  /** Oldest first. `entity` is EDN. */
  history(
    entity: string,
    offset: number,
    limit: number,
    signal: AbortSignal,
  ): Promise<Api.History> {
    return this.call(`history?${TAGGED}`, signal, { entity: { "#edn": entity }, offset, limit });
  }

  /** `moment` is a t or a time. */
  transaction(
    moment: number | string,
    datoms: number,
    signal: AbortSignal,
  ): Promise<Api.Transaction> {
    return this.call(
      `transactions/${encodeURIComponent(moment)}?limit=${datoms}&${TAGGED}`,
      signal,
    );
  }

  private call<T>(path: string, signal: AbortSignal, body?: object): Promise<T> {
    return this.client.call(`databases/${encodeURIComponent(this.name)}/${path}`, signal, body);
  }
}
