// Varve's HTTP API with fetch. It makes the database lakes-typescript, and deletes it at the end.

import { randomUUID } from "node:crypto";

interface Problem {
  code: string;
  message: string;
}

interface Commit {
  t: number;
  tempids: Record<string, number>;
  repeated: boolean;
}

interface Transaction {
  t: number;
  instant: string;
  datoms: [entity: number, attribute: string, value: unknown, added: boolean][];
}

class VarveError extends Error {
  readonly code: string;

  constructor(problem: Problem) {
    super(problem.message);
    this.code = problem.code;
  }
}

// After these, sending the same request again may end otherwise.
const PASSING = new Set(["busy", "unavailable", "no_leader", "in_doubt"]);
const ATTEMPTS = 5;

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

class Database {
  private readonly url: string;

  constructor(name: string) {
    const server = process.env.VARVE_URL ?? "http://127.0.0.1:5133";
    this.url = `${server}/v1/databases/${encodeURIComponent(name)}`;
  }

  private async open(method: string, path: string, body?: unknown, key?: string) {
    const headers = new Headers({ "Content-Type": "application/json" });
    if (process.env.VARVE_TOKEN) headers.set("Authorization", `Bearer ${process.env.VARVE_TOKEN}`);
    if (key) headers.set("Idempotency-Key", key);
    const response = await fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new VarveError(((await response.json()) as { error: Problem }).error);
    return response;
  }

  async call<Answer>(method: string, path: string, body?: unknown, key?: string): Promise<Answer> {
    return (await (await this.open(method, path, body, key)).json()) as Answer;
  }

  // Tries again after a passing failure. Its key makes it commit only once.
  async write(method: string, path: string, body?: unknown): Promise<Commit> {
    const key = randomUUID();
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.call<Commit>(method, path, body, key);
      } catch (error) {
        if (attempt === ATTEMPTS || (error instanceof VarveError && !PASSING.has(error.code))) {
          throw error;
        }
        await sleep(50 * 2 ** attempt);
      }
    }
  }

  // With values=safe, a long that a number cannot hold comes as a string.
  async query<Row>(query: string, args: unknown[], when: { as_of?: number; min_t?: number }) {
    const body = { query, args, ...when };
    return (await this.call<{ result: Row[] }>("POST", "/query?values=safe", body)).result;
  }

  // Unlike an EventSource, fetch can send a token.
  private async *events(position: string): AsyncGenerator<Record<string, string>> {
    const parameters = new URLSearchParams({ after: position, values: "safe" });
    const response = await this.open("GET", `/transactions?${parameters}`);
    let text = "";
    for await (const piece of response.body!.pipeThrough(new TextDecoderStream())) {
      const events = (text + piece).split("\n\n");
      text = events.pop()!;
      for (const event of events) {
        yield Object.fromEntries(event.split("\n").map((line) => line.split(/: (.*)/s)));
      }
    }
  }

  // Each transaction after a position. It resumes if the stream breaks, as in a restart.
  async *follow(position: string): AsyncGenerator<Transaction> {
    for (; ; await sleep(1000)) {
      try {
        for await (const { event, id, data } of this.events(position)) {
          if (event === "failure") throw new VarveError(JSON.parse(data).error);
          position = id;
          if (event === "transaction") yield JSON.parse(data);
        }
      } catch (error) {
        if (error instanceof VarveError && !PASSING.has(error.code)) throw error;
      }
    }
  }
}

const db = new Database("lakes-typescript");
await db.call("PUT", "", {
  schema: [
    {
      "db/ident": ":lake/name",
      "db/valueType": ":db.type/string",
      "db/unique": ":db.unique/identity",
    },
    { "db/ident": ":lake/depth", "db/valueType": ":db.type/bigdec" },
    { "db/ident": ":lake/surveyed", "db/valueType": ":db.type/instant" },
  ],
});
const start = await db.call<{ position: string }>("GET", "");

const first = await db.write("POST", "/transact", [
  { "lake/name": "Alder", "lake/depth": "14.50", "lake/surveyed": new Date("2026-03-01") },
  { "lake/name": "Birch", "lake/depth": "3", "lake/surveyed": new Date("2025-09-12") },
]);
const alder = `/tables/lake/rows/Alder?expected_basis=${first.t}`;
const last = await db.write("PATCH", alder, { depth: 15 });
await db.write("DELETE", alder).catch((error: VarveError) => console.log("refused:", error.code));

const query = `[:find ?name ?depth :keys name depth :in $ ?after
                :where [?l :lake/surveyed ?day] [(> ?day ?after)]
                       [?l :lake/name ?name] [?l :lake/depth ?depth]]`;
// min_t makes any server of a cluster show that write.
const moments = { now: { min_t: last.t }, then: { as_of: first.t } };
for (const [label, when] of Object.entries(moments)) {
  const lakes = await db.query<{ name: string; depth: string }>(query, ["2026-01-01"], when);
  console.log(`${label}:`, ...lakes.map((lake) => `${lake.name} ${lake.depth}`));
}

for await (const { t, datoms } of db.follow(start.position)) {
  const added = datoms.filter(([, attribute, , added]) => attribute === ":lake/depth" && added);
  console.log(`t ${t}:`, ...added.map(([, , depth]) => depth).sort());
  if (t === last.t) break;
}
await db.call("DELETE", "");
