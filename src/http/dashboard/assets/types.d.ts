// The parts of the API's answers that the page reads, and the page's own types. Times are RFC 3339
// in the store's zone, and null is unknown.

export interface Coverage { seconds: number; observed_seconds: number; estimated_seconds: number; unknown_seconds?: number }
export interface Span { from: string; to: string }
export interface Paged { total: number; next: string | null }
type Count = number | null;
type Time = string | null;

/** A figure without one is exact. */
export type Caveat = "estimated" | "partial" | "pending" | "unknown";
type Figures<Name extends string> = Record<Name, Count> & Partial<Record<`${Name}_caveat`, Caveat>>;
export type Traffic = Figures<"put" | "put_bytes" | "get" | "get_bytes">;

/** A counter has `sum` and a gauge `peak`. A histogram has `sum` and the percentiles. */
export interface Figure extends Partial<Record<"p50" | "p90" | "p99" | "p999" | "max", Count>> { sum?: Count; peak?: Count; times: Count; caveat?: Caveat }
export interface Day extends Coverage, Figures<"put" | "get"> { date: string; start: string }
export interface Point extends Coverage, Figure { start: string }
export type Step = "minute" | "hour" | "day";
export interface History extends Coverage, Span { stat: string; caveat?: Caveat; kind: "counter" | "gauge" | "histogram"; step: Step; total: Figure; points: Point[] }
export interface Period { start: string; end: string; before: string }
export interface Calendar extends Span { zone: string; days: number; compared: Span | null; periods: Period[] }
export interface TopKey extends Figure { key: string; before?: Count }
export interface Top extends Coverage, Span { caveat?: Caveat; keys: TopKey[]; compared?: Coverage & { caveat?: Caveat } }
export interface Series extends Figure { key: string; first_seen: string; last?: Count; last_at?: Time }
export interface Window { start: string; end: string; sum: number; times: Count; tps: number; avgpt: Count; caveat?: Caveat }
export interface BrokerNode {
  cluster: string; broker: string; broker_id: Count; role: string | null; address: string | null;
  status: string; reason: string | null; version: string | null; restarts: Count; first_seen: Time; last_seen: Time;
}
export interface Broker { name: string; cluster: string }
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
  receivers?: { name: string; waiting: number; error: string | null }[];
  [figure: string]: unknown;
}

/** What a rule found, in each language. */
export interface Finding { severity: "critical" | "warning"; cluster: string | null; subject: string; message: string; message_zh: string }
export interface Problem extends Finding { kind: string; since: Time }
export interface Alert extends Finding { rule: string; topic: string | null; group: string | null; team: string | null; since: string; until: Time; silenced_until: Time }
export interface Alerts extends Coverage, Span, Paged { replay: boolean; alerts: Alert[]; silences: { match: string; until: string }[] }
export interface DaySoFar extends Figures<"today" | "yesterday_so_far" | "yesterday"> { change: Count }
export interface Status extends Coverage, Paged { at: string; put: DaySoFar; get: DaySoFar; groups: Record<string, number>; problems: Problem[] }
export interface Standing {
  cluster: string; topic: string; group: string; team: string; status: string;
  lag: Count; lag_seconds: Count; lost: Count; put_rate: Count; get_rate: Count; put_rate_caveat?: Caveat; get_rate_caveat?: Caveat;
  catch_up_seconds: Count; expires_in_seconds: Count; clients: Count;
  worst_queue: { broker: string; queue: number; lag: number } | null;
  lag_note: string | null; caveat?: Caveat;
}
export interface QueueLag { queue: number; lag: number; lag_seconds: Count; stuck: boolean }
export interface BrokerLag { broker: string; status: string; lag: number; lag_seconds: Count; queues: QueueLag[] | null }
export interface Group extends Coverage, Span, Figures<"retries" | "dead_letters"> {
  team: string; clients: Count; topics: (Standing & { brokers: BrokerLag[] })[]; resets: unknown[] | null;
}
interface TopicFigures extends Traffic, Figures<"lag"> { topic: string; team: string; last_put: Time; last_get: Time }
export interface Topic extends TopicFigures, Coverage, Span {
  brokers: (Traffic & { cluster: string; broker: string; share: Count; last_put: Time })[];
  queues: (Figures<"put"> & { cluster: string; broker: string; queue: number; min_offset: Count; max_offset: Count; last_put: Time })[] | null;
  groups: Standing[];
}
export interface Unused extends Span, Paged {
  watching_since: Time; watching_seconds: number; total_left_out: number;
  topics: { cluster: string; topic: string; team: string; reason: string; last_put: Time; last_get: Time }[];
  groups: { cluster: string; group: string; team: string; last_get: Time; clients: Count }[];
  left_out: { kind: "topic" | "group"; cluster: string; name: string; reason: string; reason_zh: string }[];
}
export interface UsageRow extends Traffic { period: string; name?: string }
export interface Entry { at: string; kind: string; cluster: string | null; broker: string | null; subject: string | null; size: Count; message: string; message_zh: string }
export interface Change extends Figures<"before" | "after"> { change: Count; share?: Count }
export interface Explanation extends Change, Figures<"usual">, Span {
  stat: string; at: string; is_over: boolean; usual_days: number; total: number;
  topics: (Change & { topic: string })[]; brokers: (Change & { cluster: string; broker: string })[]; timeline: Entry[];
}
export interface Capacity extends Figures<"bytes_per_day"> {
  peak_put_rate: Count; peak_put_at: Time; peak_put_caveat?: Caveat; peak_get_rate: Count; peak_get_at: Time; peak_get_caveat?: Caveat;
  growth: Count; retained_hours: Count; disk_ratio: Count; days_until_full: Count;
}

export interface Answers {
  info: Info;
  alerts: Alerts;
  brokers: { brokers: Broker[] };
  calendar: Calendar;
  capacity: Coverage & Span & { total: Capacity; brokers: (Capacity & { cluster: string; broker: string })[]; total_brokers: number; next: string | null };
  daily: { days: Day[] };
  explain: Explanation;
  group: Group;
  groups: Paged & { at: string; caveat?: Caveat; groups: Standing[] };
  history: History;
  nodes: Paged & { nodes: BrokerNode[] };
  runtime: { table: Record<string, string>; at: Time };
  series: { series: Series[]; next: string | null };
  stats: { stats: { stat: string }[] };
  status: Status;
  timeline: Coverage & Paged & { entries: Entry[] };
  top: Top;
  topic: Topic;
  topics: Coverage & Span & Paged & { topics: (TopicFigures & { cluster: string; groups: number })[] };
  unused: Unused;
  usage: Coverage & Span & Paged & { rows: UsageRow[]; totals: UsageRow[] };
  windows: { minute: Window | null; hour: Window | null; day: Window | null; total: Figure };
}

export type Parameters = Record<string, string | number | undefined>;
export type Child = Node | string | false | null | undefined;

/** What the URL holds. A part that it leaves out is "". */
export type State = Record<(typeof import("./state.js").NAMES)[number], string>;

/** What one round of loading shares. */
export interface Context {
  state: State;
  info: Info;
  brokers: Broker[];
  health: Health;
  /** The chosen range, as the API takes it. */
  range: Span;
  /** Asks about the chosen broker. The same question is sent only once in a round. */
  ask<Route extends keyof Answers>(route: Route, parameters?: Parameters): Promise<Answers[Route]>;
}

/** A part of a page that loads, and fails, by itself. */
export interface Section {
  id: string;
  /** What its figures depend on, besides the broker. When one of these changes, the old figures go. */
  inputs: readonly (keyof State)[];
  /** The class that lays its cards out. */
  layout?: string;
  /** Whether a new answer is brought into view, because what asks for it may be far away. */
  isScrolledTo?: boolean;
  /** Its title and controls, which need no answer from the server. */
  heading?(state: State): Child[];
  isShown?(state: State, isStoreEmpty: boolean): boolean;
  load(context: Context): Promise<Child[]>;
}

export interface Page {
  title(state: State): string;
  /** The tab to mark, if the page has none of its own. */
  tab?: string;
  /** The name of its default range. */
  range?: string;
  /** What stands beside the title. */
  heading?(state: State): Child[];
  sections: Section[];
}

export interface Column<Row> {
  title: string;
  /** Its classes: `name` wraps, `sentence` has lines of its own on a phone, `number` stands to the right, and `wide` is left out on a phone. */
  kind?: string;
  /** The `sort` that its title chooses. */
  sort?: string;
  /** Whether that order has the lowest first. By default only `name` does. */
  isAscending?: boolean;
  cell(row: Row): Child | Child[];
}

/** What a chart shows, and what explains a change in it. */
export interface Subject {
  id: string;
  title: string;
  tone: "put" | "get" | "lag";
  history: Parameters & { stat: string };
  explain: Parameters;
  /** For lag: the groups whose standing at the chosen point is shown too. */
  groups?: Parameters;
}

/** One bucket of a chart. */
export interface Sample {
  start: string;
  end: string;
  /** Null where nothing is known. */
  value: number | null;
  /** The value at the same wall time in the compared period. */
  before: number | null;
  quality: "observed" | "estimated" | "partial" | "unobserved" | "pending";
  /** The read-out: a title, labels with their values, then a remark and the timeline's sentences. */
  title: string;
  lines: [string, string][];
  remark: string;
  entries: string[];
}

export interface Plot {
  id: string;
  label: string;
  samples: Sample[];
  /** Writes a value with its unit. */
  format(value: number): string;
  /** 1,024 for bytes and 60 for seconds, so that the axis has round figures. */
  base: number;
  /** The least that the axis reaches. */
  least: number;
  /** The time that is being explained, or "". */
  chosen: string;
  choose(sample: Sample): void;
  zoom(from: string, to: string): void;
}
