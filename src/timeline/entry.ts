// The rows and the summary of a timeline, as `show --json` prints them.
// The web page bundles this file, so it must have no imports.

export type EntryKind =
  | "request"
  | "result"
  | "error"
  | "notification"
  /** An HTTP request, status or end of response that is not a JSON-RPC message. */
  | "http"
  /** A process start, signal, EOF or exit. */
  | "process"
  | "stderr"
  /** Text that is not a JSON-RPC message, on a stream that allows only messages. */
  | "stray"
  /** The origin of an imported trace, or a gap in it. */
  | "note";

/** Identifies an entry. One frame has several entries if it completes several messages. */
export interface Position {
  /** The frame's sequence number. */
  seq: number;
  /** The 0-based index among the frame's entries. It is omitted if it is 0. */
  index?: number;
}

export interface Entry extends Position {
  time: number;
  server?: string;
  peer: "mcp" | "claude" | "oauth" | "model";
  from: "client" | "server";
  kind: EntryKind;
  label: string;
  /** A summary of the content. Like `label`, it contains unescaped text from the trace. */
  detail: string;
  /** The explanation from the glossary. */
  why: string;
  /** The URL of the specification section. */
  spec?: string;
  /** The connection's revision, once a message has declared one. */
  revision?: string;
  /** For a response, the method of its request. */
  method?: string;
  /** The HTTP method, or a summary of the response, such as "POST", "200 SSE" or "HTTP/2 200 JSON gzip". */
  via?: string;
  /** The `seq` of the frame with the HTTP response's status and headers. */
  head?: number;
  /** The `seq` and `index` of the matching request, and the milliseconds since that request. */
  replyTo?: number;
  replyToIndex?: number;
  latency?: number;
  /** The first `seq` of the operation that this belongs to: a call with all of its input rounds, or a `tool_use`. */
  group: number;
  /** Set on the entries between the first request of a `group` and its final response. */
  nested?: boolean;
  /** The 1-based number of the `input_required` round. */
  round?: number;
  /** Set on an error response, a tool error, a failed task, a lost connection or an abnormal exit. */
  failed?: boolean;
  /** Set on routine framing, which is hidden by default. */
  minor?: boolean;
  /** Set if an imported capture has only part of the "content", or if the "direction" is inferred. */
  omitted?: "content" | "direction";
  /** The message, or other text, exactly as sent. */
  text?: string;
  /** For a message in a batch, the JSON of that message alone. */
  batchElement?: string;
}

/** The fields of an audit finding that a timeline displays. */
export interface FindingSummary {
  seq: number;
  server?: string;
  rule: string;
  level: "must" | "should";
  party: "client" | "server";
  expected: string;
  message: string;
  spec: string;
}

export interface UnansweredRequest extends Position {
  server?: string;
  from: "client" | "server";
  label: string;
  /** Such as "the server exited in frame 9". */
  reason: string;
}

/** The calls of one method or tool. Latencies are in milliseconds, and are absent if no call has an outcome. */
export interface SummaryRow {
  server?: string;
  name: string;
  calls: number;
  errors: number;
  p50?: number;
  p95?: number;
  max?: number;
  /** The UTF-8 size of the requests and their responses. */
  bytes: number;
  /** The request of the call whose latency is `max`. */
  slowest?: Position;
}

/** Each list is sorted by `max`, descending. */
export interface Summary {
  methods: SummaryRow[];
  tools: SummaryRow[];
}

export const SUMMARY_COLUMNS = ["calls", "errors", "p50", "p95", "max", "bytes"];

/** Returns the name of `row`, followed by a cell for each of `SUMMARY_COLUMNS`. */
export function formatSummaryRow({ server, name, calls, errors, p50, p95, max, bytes }: SummaryRow): string[] {
  return [
    server === undefined ? name : `[${server}] ${name}`,
    ...[calls, errors].map(formatCount),
    ...[p50, p95, max].map((latency) => (latency === undefined ? "-" : formatLatency(latency))),
    formatCount(bytes),
  ];
}

/** Returns the row that contains the slowest call: its tool's row if it is a tool call. */
export function findSlowestRow({ methods: [method], tools: [tool] }: Summary): SummaryRow | undefined {
  if (!method?.slowest) return undefined;
  return tool?.max === method.max ? tool : method;
}

export function formatCount(count: number): string {
  return count.toLocaleString("en");
}

/** Tuning that a port can skip: `toFixed` in integer arithmetic, which is several times faster. */
export function formatDecimal(value: number, digitCount: 1 | 2 | 3): string {
  const scale = ([1, 10, 100, 1000] as const)[digitCount];
  const scaled = Math.round(Math.abs(value) * scale);
  return `${value < 0 ? "-" : ""}${Math.floor(scaled / scale)}.${String(scale + (scaled % scale)).slice(1)}`;
}

export function formatLatency(ms: number): string {
  if (ms >= 1000) return `${formatDecimal(ms / 1000, 2)} s`;
  return `${ms < 100 ? formatDecimal(ms, 1) : Math.round(ms)} ms`;
}

/** Shortens a specification URL to a name such as "2026-07-28/server/tools#calling-tools". */
export function getSectionName(url: string): string {
  return url.replace(/^https:\/\/[^/]+\/(?:specification\/)?/, "");
}
