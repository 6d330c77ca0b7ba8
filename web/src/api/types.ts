// The parts of proto/openapi.json that the console reads.

/** A stored value, written with `values=tagged`, so that no number loses digits. */
export type Value = null | boolean | number | string | Value[] | ValueMap;
export interface ValueMap {
  [key: string]: Value;
}

/** Such as "long" or "ref". Null where the server cannot tell. */
export type ValueType = string | null;

export interface Problem {
  code: string;
  cause: string;
  place: string;
  remedy: string;
}

export interface Status {
  caller: { name: string | null };
}

export interface Moment {
  t: number;
  instant: string | null;
}

/** What a read was as of, and the latest t when it ran. */
export interface Reading extends Moment {
  basis_t: number;
}

export interface Attribute {
  ident: string;
  type: string;
  many: boolean;
  unique: "identity" | "value" | null;
  indexed: boolean;
  component: boolean;
  no_history: boolean;
  retired: boolean;
  builtin: boolean;
  doc: string | null;
  members: string[];
  key: boolean;
  required: boolean;
  refers_to: string | null;
  on_delete: string | null;
  targets: string[];
}

export interface Schema extends Moment {
  attributes: Attribute[];
  idents: string[];
  tables: { key_attribute: string; approximate_rows: number }[];
}

export interface Query {
  query: string;
  args: Value[];
  as_of?: number;
  history?: boolean;
}

export interface QueryResult extends Reading {
  columns: string[];
  types: ValueType[];
  result: Value[][];
  truncated: boolean;
}

export interface Plan extends Reading {
  plan: string;
}

export interface Change extends Moment {
  metadata: ValueMap;
  attribute: string;
  type: string;
  before: Value;
  after: Value;
}

export interface History extends Reading {
  entity: number;
  changes: Change[];
  truncated: boolean;
}

export interface Transaction extends Moment {
  metadata: ValueMap;
  datoms: [entity: number, attribute: string, value: Value, added: boolean][];
}

export interface DatabaseFlow {
  name: string;
  basis_t: number;
  standing: string;
  source: string | null;
  error: string | null;
  sinks: {
    name: string;
    state: string;
    t: number | null;
    lag: number | null;
    error: string | null;
  }[];
  duplications: {
    remote: string;
    status: string;
    confirmed: number | null;
    lag: number | null;
    error: string | null;
  }[];
  devices: { tables: number; connected: number } | null;
}

export interface Cluster {
  servers: {
    address: string;
    role: string;
    lag: number;
    silent: boolean;
    trouble: string | null;
  }[];
  journal_nodes: { address: string; state: string; lag: number | null; trouble: string | null }[];
}

export interface Overview {
  time: string;
  version: string;
  started: string;
  role: string;
  ready: boolean;
  address: string;
  trouble: string | null;
  counters: { queries: number; refusals: number };
  cached_bytes: number;
  cache_limit_bytes: number;
  cluster: Cluster | null;
  databases: DatabaseFlow[];
}
