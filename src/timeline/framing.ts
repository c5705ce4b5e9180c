// Explains frames that contain no JSON-RPC message: process events, HTTP, OAuth and invalid text.
import type { Party } from "../protocol/wire-event.ts";
import { type Exchange, isEventStream, type Payload } from "../wire/decoder.ts";
import type { Frame, FrameOf } from "../wire/format.ts";
import type { Entry, EntryKind, Position } from "./entry.ts";
import { TOPICS, type Topic } from "./glossary.ts";
import { truncateSummary } from "./message-summary.ts";

/** An entry without the fields that `Explainer.push` derives from the frame and the topic. */
export interface PartialEntry
  extends Pick<Entry, "from" | "kind" | "label">,
    Partial<Pick<Entry, "detail" | "method" | "via" | "group" | "nested" | "round" | "failed" | "minor" | "text">> {
  topic: Topic;
  /** Selects the topic's `resultExplanation`. */
  isResponse?: boolean;
  /** The request that this responds to. */
  request?: Position & { time: number };
  batchElement?: string;
}

/** Tuning that a port can skip: every field is listed, because V8 reads objects faster if they have the same shape. */
export function createEntry(from: Party, kind: EntryKind, label: string, topic: Topic, detail?: string): PartialEntry {
  // biome-ignore format: too many short fields for one line each
  return {
    from, kind, label, topic, detail: detail && truncateSummary(detail), method: undefined, via: undefined,
    group: undefined, nested: false, round: 0, failed: false, minor: false, text: undefined, isResponse: false,
    request: undefined, batchElement: undefined,
  };
}

/** Explains a line, body or SSE event that contains no JSON-RPC message. */
export function explainText({ frame, from, text, event, exchange }: Payload): PartialEntry {
  const createTextEntry = (kind: EntryKind, label: string, topic: Topic): PartialEntry => ({
    ...createEntry(from, kind, label, topic, text),
    text,
  });
  if (!exchange) return createTextEntry("stray", "not a message", TOPICS.invalidLine);
  if (frame.type === "request") return { ...explainRequest(frame), text };
  if (exchange.request.purpose) return createTextEntry("http", "body", getOAuthTopic(exchange.request));
  if (event?.name === "endpoint") return createTextEntry("http", "endpoint", TOPICS.endpoint);
  if (event && text.trim() === "")
    return { ...createEntry(from, "http", "empty event", TOPICS.priming, event.id), text, minor: true };

  const status = exchange.response?.status ?? 200;
  const topic = status >= 400 ? TOPICS.httpError : TOPICS.invalidBody;
  return { ...createTextEntry("stray", event ? "event" : "body", topic), minor: status === 202 };
}

/**
 * `method` is the method of the JSON-RPC request in `exchange`, if there is one. `shutdownSignal` is the signal with
 * which the client has asked the process to exit.
 */
export function explainFraming(
  frame: Frame,
  exchange: Exchange | undefined,
  method: string | undefined,
  shutdownSignal: string | undefined,
): PartialEntry {
  switch (frame.type) {
    case "source":
    case "gap":
      return { ...createEntry("client", "note", frame.type, TOPICS[frame.type], frame.text), text: frame.text };
    case "start":
      return createEntry("client", "process", "start", TOPICS.start, [frame.command, ...frame.args].join(" "));
    case "eof":
      if (frame.from === "client") return createEntry("client", "process", "stdin closed", TOPICS.clientEof);
      return { ...createEntry("server", "process", "stdout closed", TOPICS.serverEof), minor: true };
    case "signal":
      return createEntry("client", "process", "signal", TOPICS.signal, frame.signal);
    case "exit": {
      const failed = Boolean(frame.code) || (frame.signal !== null && frame.signal !== shutdownSignal);
      const topic = failed && frame.signal ? TOPICS.killed : TOPICS.exit;
      return { ...createEntry("server", "process", "exit", topic, frame.signal ?? `status ${frame.code}`), failed };
    }
    case "stderr":
      return { ...createEntry("server", "stderr", "stderr", TOPICS.stderr, frame.text), text: frame.text };
    case "skipped":
      return { ...createEntry(frame.from, "stray", "skipped", TOPICS.skipped, `${frame.bytes} bytes`), failed: true };
    case "request":
      return explainRequest(frame);
    case "response":
      return explainResponse(frame, exchange?.request, method);
    case "end":
      return explainEnd(frame, exchange?.request);
    default: {
      const topic = exchange?.request.purpose === "claude" ? TOPICS.claudeFraming : TOPICS.bodyChunk;
      return { ...createEntry("server", "http", "chunk", topic, frame.text), text: frame.text, minor: true };
    }
  }
}

/** Such as "200 JSON" or "HTTP/2 200 SSE gzip". HTTP/1.1 and an uncompressed body are not mentioned. */
export function describeResponse({ httpVersion = "1.1", status, headers }: FrameOf<"response">): string {
  const version = httpVersion === "1.1" ? "" : `HTTP/${httpVersion} `;
  const encoding = headers["content-encoding"] ? ` ${headers["content-encoding"]}` : "";
  return truncateSummary(`${version}${status} ${isEventStream(headers) ? "SSE" : "JSON"}${encoding}`);
}

function explainEnd({ by, error }: FrameOf<"end">, request: FrameOf<"request"> | undefined): PartialEntry {
  const topic = request?.purpose
    ? TOPICS.otherEnd
    : { server: TOPICS.end, client: TOPICS.abort, network: TOPICS.networkError }[by];
  if (by === "network") return { ...createEntry("server", "http", "connection lost", topic, error), failed: true };
  const entry = createEntry(by, "http", by === "server" ? "end" : "abort", topic);
  entry.minor = by === "server" || request?.method === "GET";
  return entry;
}

function explainRequest(request: FrameOf<"request">): PartialEntry {
  let topic: Topic = TOPICS.otherRequest;
  if (request.purpose === "model") topic = TOPICS.modelFraming;
  else if (request.purpose) topic = request.purpose === "oauth" ? getOAuthTopic(request) : TOPICS.claudeRequest;
  else if (request.method === "GET") topic = request.headers["last-event-id"] ? TOPICS.resume : TOPICS.get;
  else if (request.method === "DELETE") topic = TOPICS.delete;
  return createEntry("client", "http", truncateSummary(request.method), topic, request.url);
}

function explainResponse(response: FrameOf<"response">, request?: FrameOf<"request">, method?: string): PartialEntry {
  const { status, headers } = response;
  const topic = getResponseTopic(response, request, method);
  // Most traces have no other status, so they need not load node:http.
  const reason = status === 200 ? "OK" : process.getBuiltinModule("node:http").STATUS_CODES[status];
  const detail = headers["www-authenticate"] ?? headers.location ?? headers["content-type"];
  const entry = createEntry("server", "http", reason ? `${status} ${reason}` : String(status), topic, detail);
  entry.method = method;
  entry.request = request;
  entry.failed = status >= 400 && topic !== TOPICS.noStream;
  entry.minor = status < 300;
  return entry;
}

function getResponseTopic(
  { status, headers }: FrameOf<"response">,
  request?: FrameOf<"request">,
  method?: string,
): Topic {
  if (request?.purpose === "oauth") return getOAuthTopic(request);
  if (request?.purpose === "model") return TOPICS.modelFraming;
  if (request?.purpose === "claude") return status < 400 ? TOPICS.claudeFraming : TOPICS.claudeError;
  if (status < 300) {
    if (isEventStream(headers)) return TOPICS.sseResponse;
    return status === 200 && method !== undefined ? TOPICS.jsonResponse : TOPICS.accepted;
  }
  if (status < 400) return TOPICS.redirect;
  if (status === 401 || status === 403) return TOPICS.unauthorized;
  if (status === 405 && request?.method === "GET") return TOPICS.noStream;
  if (status === 404 && request?.headers["mcp-session-id"]) return TOPICS.sessionExpired;
  return TOPICS.httpError;
}

function getOAuthTopic({ url, body = "", browser }: FrameOf<"request">): Topic {
  if (browser) return /[?&]response_type=/.test(url) ? TOPICS.authorizationRequest : TOPICS.callback;
  if (url.includes("oauth-protected-resource")) return TOPICS.resourceMetadata;
  if (url.includes("/.well-known/")) return TOPICS.serverMetadata;
  if (body.includes("grant_type=")) return TOPICS.token;
  return body.includes('"grant_types"') || body.includes('"redirect_uris"') ? TOPICS.registration : TOPICS.oauth;
}
