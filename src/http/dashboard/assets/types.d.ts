// The parts of the API's answers that the page reads. Times are RFC 3339 in the store's zone.

export interface Coverage { seconds: number; observed_seconds: number; estimated_seconds: number; unknown_seconds?: number }

/** A figure without one is exact. */
export type Caveat = "estimated" | "partial" | "pending" | "unknown";
/** A counter has `sum` and a gauge `peak`. Null is unknown. */
export interface Figure { sum?: number | null; peak?: number | null; times: number | null; caveat?: Caveat }
export interface Day extends Coverage { date: string; start: string; put: number | null; get: number | null; put_caveat?: Caveat; get_caveat?: Caveat }
export interface Point extends Coverage, Figure { start: string }
export interface History extends Coverage { caveat?: Caveat; kind: "counter" | "gauge"; step: "minute" | "hour" | "day"; from: string; to: string; total: Figure; points: Point[] }
export interface TopKey extends Figure { key: string; before?: number | null }
export interface Top extends Coverage { from: string; to: string; caveat?: Caveat; keys: TopKey[]; compared?: Coverage & { caveat?: Caveat } }
export interface Series extends Figure { key: string; first_seen: string; last?: number | null; last_at?: string | null }
export interface Window { start: string; end: string; sum: number; times: number | null; tps: number; avgpt: number | null; caveat?: Caveat }
export interface Node { broker_id: number; address: string; role: string; version: string | null; last_poll: string | null; restarts: number; state: string; reason: string | null }
export interface Broker { name: string; cluster: string; first_seen: string | null; last_seen: string | null; reporting: boolean; poll_seconds: number | null; nodes: Node[] }
export interface Info { zone: string; now: string; simulated: boolean; series: number; keep_minutes: string; keep_hours: string; keep_days: string }
export interface BlindSource { kind: "name_server" | "broker" | "sender"; name: string; reason: string }
export interface Health {
  status: string;
  cause: string | null;
  notes: string[];
  blind: BlindSource[];
  blind_sources: number;
  folded_records: number;
  refused_records: number;
  [figure: string]: unknown;
}

export interface Answers {
  info: Info;
  brokers: { brokers: Broker[] };
  daily: { days: Day[] };
  history: History;
  top: Top;
  series: { series: Series[]; next: string | null };
  stats: { stats: { stat: string }[] };
  windows: { minute: Window | null; hour: Window | null; day: Window | null; total: Figure };
  runtime: { table: Record<string, string>; at: string | null };
}

export type Parameters = Record<string, string | number | undefined>;

/** What the URL holds. A part that it leaves out is "". */
export type State = Record<"cluster" | "broker" | "range" | "from" | "to" | "sort" | "q" | "among" | "after" | "stat" | "key" | "node", string>;

/** What one round of loading shares. */
export interface Context {
  state: State;
  info: Info;
  brokers: Broker[];
  health: Health;
  signal: AbortSignal;
  /** Asks about the chosen broker. */
  ask<Route extends keyof Answers>(route: Route, parameters?: Parameters): Promise<Answers[Route]>;
}

/** One bucket of a chart. */
export interface Sample {
  start: string;
  seconds: number;
  /** Null where nothing is known. */
  value: number | null;
  /** The value at the same wall time in the compared period. */
  before: number | null;
  quality: "observed" | "estimated" | "partial" | "unobserved";
  /** The read-out: a title, then labels with their values. */
  title: string;
  lines: [string, string][];
}

export interface Plot {
  samples: Sample[];
  /** Writes a value with its unit. */
  format(value: number): string;
  /** 1,024 for bytes, so that the axis has round figures. */
  base: number;
}
