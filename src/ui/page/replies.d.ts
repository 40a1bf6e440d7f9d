// What the calls answer, as far as the page reads it. For editors and `tsc`; it is not served.

/** `group/Kind/namespace/name`. */
export type Key = string;
/** RFC 3339. */
export type Time = string;
export type Action = "created" | "updated" | "replaced" | "deleted";

export interface Replies {
  timeline: Survey;
  "timeline/workloads": Bands;
  record: ShownRecord;
  picture: Drawn;
  problems: ProblemList;
  "gateways/trace": Trace;
  why: { lastEdit: { silence: string[] } };
}

export interface Survey {
  seq: number;
  base: number;
  recorded: [Time, Time] | null;
  recording: boolean;
  exported: boolean;
  from: Time;
  until: Time;
  lanes: Lane[];
  gaps: Gap[];
  omittedGaps: number;
  rows: Row[];
  more: boolean;
  transactions: number;
  position: number | null;
  folded: number;
  unclassified: number;
  newer: number;
  facets: { kinds: string[]; namespaces: string[]; users: string[] };
  warnings: string[];
  caveats: string[];
  pictures: string[];
}

export interface Lane {
  name: string;
  bars: Bar[];
  recorded: number;
}

export interface Bar {
  at: number;
  records: number;
  transactions: number;
  seq: number;
}

export interface Gap {
  from: Time;
  until: Time;
  kinds: string[];
  reason: string;
}

export interface Row {
  seq: number;
  time: Time;
  sender: string;
  groups: Group[];
}

export interface Group {
  lane: string;
  lines: Line[];
  omitted: number;
}

export interface Line {
  seq: number;
  text: string;
  action: Action | null;
}

export interface Bands {
  namespace: string | null;
  namespaces: Record<string, number>;
  bands: Band[];
  others: Changes[];
}

export interface Band {
  object: Key;
  health: Health;
  spans: Span[];
  changes: Changes[];
}

export interface Health {
  readiness:
    { type: "unreported" | "idle" | "running" | "completed" } | { type: "pods"; ready: number; desired: number } | null;
  problem: string | null;
}

export interface Span extends Health {
  from: Time;
  seq: number | null;
}

export interface Changes {
  at: number;
  records: number;
  transactions: number;
  line: Line;
  time: Time;
  sender: string;
}

export interface ShownRecord {
  seq: number | null;
  readBy: string[];
  decision: Decision | null;
  event: Event;
  writes: number[];
  sender: string;
  outputs: { actor: string; decisions: Numbered[]; omitted: number; warnings: string[] }[];
}

export interface Event {
  seq: number;
  time: Time;
  changes: Change[];
  omitted: number;
  notes: Note[];
}

export interface Numbered {
  seq: number;
  decision: Decision;
  own: boolean;
}

export interface Decision {
  actor: string;
  type: string;
  about: Key;
  summary: string;
  because: string[];
  [field: string]: unknown;
}

export interface Change {
  object: Key;
  action: Action;
  fields: Field[];
  managers?: string[];
  author?: { user: string | null; inferred?: boolean; candidates?: string[]; firstSeen?: boolean };
}

export interface Field {
  path: string;
  before?: unknown;
  after?: unknown;
}

export type Note =
  | {
      type: "audited";
      key: string;
      verb: string;
      subresource: string;
      user: string | null;
      failure: { code: number; message: string } | null;
    }
  | { type: "command"; actor: string; command: unknown }
  | ({ type: "gap" } & Gap)
  | { type: "upgraded"; actor: string; rules: number; release: string };

export interface ProblemList {
  problems: Problem[];
  lookedAt: Record<string, number>;
  notRecorded: string[];
  warnings: string[];
}

export interface Problem {
  actor: string;
  rule: string;
  object: Key;
  basis: "observed" | "predicted";
  message: string;
  nextStep: string;
  since: { seq: number; time: Time } | null;
  /** Best first. */
  causes: Cause[];
  /** Newest first. */
  editedAgain: Event[];
  awaitsRestart: boolean;
  remedy: string[];
  beganAt: Time | null;
  related: Key[];
  follows: Key | null;
  lastWorked: Time | null;
  /** Newest first. */
  alsoChanged: Event[];
  alsoChangedCount: number;
  unknown: string[];
}

export interface Cause {
  seq: number;
  object: Key;
  user: string | null;
  reason: string;
  certain: boolean;
  change: Event;
}

export interface Drawn {
  about: Key | null;
  /** One of the four shapes below. */
  picture: any;
  choices: Key[];
  troubled: Key[];
  showing: Key[];
  notes: string[];
  /** Only an `OperatorPlan` has `observed`. */
  status: { summary: string; observed?: string[] } | null;
  models: string;
  decisions: Numbered[];
  more: boolean;
}

export interface Shards {
  replicas: number;
  algorithm: string;
  notes: string[];
  loads: { shard: number; clusters: number; load: number; pod: string | null; vacant: boolean }[];
  clusters: Cluster[];
  unknown: { summary: string }[];
  moved: Move[];
}

export interface Cluster {
  server: string;
  name: string;
  shard: number;
  managed: boolean;
  load: number;
}

export interface Move {
  server: string;
  from: number | null;
  to: number | null;
}

export interface Gateway {
  gateway: string;
  change: "Config" | "Endpoints";
  nodes: { key: Key; depth: number; stored: boolean; changed: boolean }[];
  edges: Edge[];
}

export interface Edge {
  from: Key;
  to: Key;
  state: "linked" | "broken" | "unmodelled" | "cause" | "removed";
  labels: string[];
  changed: boolean;
}

export interface Trace {
  request: string;
  outcome: "forward" | "redirect" | "respond" | "refuse" | "unknown";
  status: number | null;
  location: string | null;
  gateway: string | null;
  filters: string[];
  backends: Backend[];
  because: string[];
  unknowns: string[];
}

export interface Backend {
  service: string | null;
  reference: string;
  port: number | null;
  weight: number;
  endpoints: string[] | null;
  request: { host: string; path: string } | null;
}

export interface Model {
  model: string;
  focus: string | null;
  units: Unit[];
  relations: { id: number; name: string; life: string; suspended: boolean }[];
  hooks: Hook[];
}

export interface Unit {
  unit: string;
  life: string;
  leader: boolean;
  phase: "idle" | "waiting" | "running" | "failed";
  summary: string;
  failure?: { cause: string };
}

export interface Hook {
  unit: string;
  hook: string;
  relationId: number | null;
  remoteUnit: string | null;
}

export interface Plan {
  namespace: string;
  install: { bundle: string }[];
  error: { kind: string; message: string } | null;
  because: string[];
  subscriptions: { name: string; package: string; channel: string | null; inConflict: boolean }[];
  bundles: Bundle[];
  edges: { from: string; to: string; kind: string }[];
  undrawn?: Bundle[];
}

export interface Bundle {
  name: string;
  package: string;
  version: string | null;
  state: "installed" | "chosen" | "candidate";
  inConflict: boolean;
}
