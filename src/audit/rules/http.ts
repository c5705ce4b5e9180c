// Rules for Streamable HTTP, "Sending Messages" and "Receiving Messages", and the older HTTP+SSE.
import { METHOD_NOT_FOUND } from "../../jsonrpc/messages.ts";
import { isEventStream } from "../../wire/decoder.ts";
import { MODERN_ERROR_CODES } from "../methods.ts";
import { ALL, LEGACY, LEGACY_HTTP, MODERN, STREAMABLE, toRevisionSet } from "../revision-set.ts";
import { applyDefaults, INTERNAL } from "../rule.ts";
import { RESPONSE_TIMEOUT_MS } from "../track/events.ts";
import { formatValue, isRedacted, parseUrl } from "../values.ts";
import { checkPayload } from "./stdio.ts";

const SENDING = "basic/transports/streamable-http#sending-messages";
const EARLIER_REVISIONS = "basic/transports/streamable-http#earlier-streamable-http-revisions";

/** These match an item of an Accept or Content-Type header. Each type must be listed, so a wildcard does not match. */
const JSON_TYPE = /(?:^|,)\s*application\/json\s*(?:[;,]|$)/i;
const EVENT_STREAM_TYPE = /(?:^|,)\s*text\/event-stream\s*(?:[;,]|$)/i;

function hasMediaType(header: string | undefined, type: RegExp): boolean {
  return header !== undefined && type.test(header);
}

export const HTTP = applyDefaults({ transports: ["http"], revisions: STREAMABLE }, [
  {
    name: "http-post",
    level: "must",
    section: SENDING,
    text: "Every message is sent by POST.",
    on: "httpRequest",
    check: ({ method, hasMessages }) =>
      hasMessages ? method === "POST" || `the HTTP method is ${formatValue(method)}` : undefined,
  },
  {
    name: "http-accept",
    level: "must",
    section: SENDING,
    text: "The `Accept` header of a POST lists both `application/json` and `text/event-stream`.",
    on: "httpRequest",
    methods: ["POST"],
    check({ headers: { accept }, connection }) {
      if (hasMediaType(accept, JSON_TYPE) && hasMediaType(accept, EVENT_STREAM_TYPE)) return true;
      // The POST may belong to an HTTP+SSE stream that was opened before the trace.
      if (!connection.isTraceComplete && connection.sessionId === undefined) return undefined;
      return `Accept is ${formatValue(accept)}`;
    },
  },
  {
    name: "http-body",
    party: "both",
    level: "must",
    revisions: ALL,
    transports: ["http", "sse"],
    section: "basic/index#messages",
    text: "The body of a POST, a successful JSON response and the data of a message event are JSON-RPC.",
    on: "payload",
    check: checkPayload,
  },
  {
    name: "http-response-type",
    party: "server",
    level: "must",
    section: SENDING,
    text: "A request is answered with `application/json` or `text/event-stream`.",
    on: "httpResponse",
    check({ exchange, status, headers }) {
      if (exchange.requests.length === 0 || status >= 300) return undefined;
      const type = headers["content-type"];
      if (isEventStream(headers) || hasMediaType(type, JSON_TYPE)) return true;
      return `the status is ${status}, and Content-Type is ${formatValue(type)}`;
    },
  },
  {
    name: "http-accepted",
    party: "server",
    level: "must",
    section: SENDING,
    text: "The status for a notification or a response that the server accepts is 202.",
    on: "httpResponse",
    check({ exchange, status }) {
      if (!exchange.hasMessages || exchange.requests.length > 0 || status >= 300) return undefined;
      if (exchange.connection.client.hasSentMalformedMessage) return undefined;
      return status === 202 || `the status is ${status}`;
    },
  },
  {
    name: "http-error-status",
    party: "server",
    level: "must",
    revisions: MODERN,
    section: "basic/transports/streamable-http#protocol-version-header",
    text: "Error -32601 is sent with status 404, and errors -32020, -32021 and -32022 with status 400.",
    on: "response",
    check({ error, exchange }) {
      if (!error || !exchange) return undefined;
      const expected = error.code === METHOD_NOT_FOUND ? 404 : MODERN_ERROR_CODES.includes(error.code) && 400;
      // The status of a stream cannot change after the stream has started.
      if (!expected || exchange.isStreaming) return undefined;
      return exchange.status === expected || `error ${formatValue(error.code)} was sent with status ${exchange.status}`;
    },
  },
  {
    name: "reissue-new-id",
    level: "must",
    revisions: MODERN,
    section: "basic/index#requests",
    text: "If a request is sent again because its response stream was interrupted, it has a new id.",
    on: "request",
    check({ connection, id, method, frame }) {
      if (connection.lostMethod !== method || !connection.isUnambiguous) return undefined;
      const previous = connection.getRequestState("client", id);
      if (previous?.status !== "lost" || previous.method !== method) return true;
      // A restarted client resets its id counter, and need not send a probe.
      const mayBeNewClient = connection.probe === "none" && frame.time - previous.endedAt > RESPONSE_TIMEOUT_MS;
      return mayBeNewClient ? undefined : `the request reuses the id ${formatValue(id)}`;
    },
  },
  {
    name: "no-session-headers",
    level: "should",
    revisions: MODERN,
    section: EARLIER_REVISIONS,
    text: "A modern request has no `Mcp-Session-Id` and no `Last-Event-ID`, which are not part of the revision.",
    on: "httpRequest",
    check({ headers, requests }) {
      if (requests.length === 0) return undefined;
      const header = ["Mcp-Session-Id", "Last-Event-ID"].find((name) => headers[name.toLowerCase()] !== undefined);
      return header === undefined || `the request has the header ${header}`;
    },
  },
  {
    name: "no-get-or-delete",
    level: "should",
    revisions: MODERN,
    section: EARLIER_REVISIONS,
    text: "A modern client sends no GET and no DELETE to the endpoint.",
    on: "httpRequest",
    check({ method, headers }) {
      // Without a modern version header, the request may be another client's attempt at HTTP+SSE.
      if (!(toRevisionSet(headers["mcp-protocol-version"]) & MODERN)) return undefined;
      return (method !== "GET" && method !== "DELETE") || `the HTTP method is ${method}`;
    },
  },
  {
    name: "get-accept",
    level: "must",
    revisions: LEGACY_HTTP,
    section: "basic/transports#listening-for-messages-from-the-server",
    text: "The `Accept` header of a GET lists `text/event-stream`.",
    on: "httpRequest",
    methods: ["GET"],
    check: ({ headers: { accept }, isAnonymous }) =>
      isAnonymous ? undefined : hasMediaType(accept, EVENT_STREAM_TYPE) || `Accept is ${formatValue(accept)}`,
  },
  {
    name: "get-response",
    party: "server",
    level: "must",
    revisions: LEGACY_HTTP,
    section: "basic/transports#listening-for-messages-from-the-server",
    text: "A GET is answered with `text/event-stream`, or with 405.",
    on: "httpResponse",
    methods: ["GET"],
    check({ status, headers, exchange }) {
      if (status === 405) return true;
      // Other error statuses may have other causes, such as authorization or an expired session.
      if (status >= 300 || exchange.isAnonymous) return undefined;
      if (isEventStream(headers)) return true;
      return `the status is ${status}, and Content-Type is ${formatValue(headers["content-type"])}`;
    },
  },
  {
    name: "get-no-responses",
    party: "server",
    level: "must",
    revisions: LEGACY_HTTP,
    section: "basic/transports#listening-for-messages-from-the-server",
    text: "A GET stream carries no responses, unless it resumes another stream.",
    on: "message",
    check({ exchange, json }) {
      if (exchange?.method !== "GET" || !exchange.isStreaming || exchange.headers["last-event-id"] !== undefined)
        return undefined;
      return json.method !== undefined || `the stream contains the response to the id ${formatValue(json.id)}`;
    },
  },
  {
    name: "sse-endpoint-used",
    level: "must",
    revisions: LEGACY,
    transports: ["sse"],
    section: "basic/transports#backwards-compatibility",
    text: "Every message is sent by POST to the URL in the `endpoint` event.",
    on: "httpRequest",
    check({ connection: { sseEndpoint }, frame, method, hasMessages }) {
      const url = parseUrl(frame.url);
      if (!hasMessages || !url || sseEndpoint === undefined) return undefined;
      const target = url.pathname + url.search;
      if (method === "POST" && target === sseEndpoint) return true;
      if (isRedacted(target) || isRedacted(sseEndpoint)) return undefined;
      return `${formatValue(method)} was sent to ${formatValue(target)}, but the endpoint is ${formatValue(sseEndpoint)}`;
    },
  },
  {
    name: "json-and-sse-accepted",
    level: "must",
    section: SENDING,
    text: "The client accepts a response both as JSON and as an event stream.",
    hidden: INTERNAL,
  },
  {
    name: "sse-comments-ignored",
    level: "must",
    revisions: MODERN,
    section: "basic/transports/streamable-http#receiving-messages",
    text: "Comment lines in an event stream are ignored.",
    hidden: INTERNAL,
  },
]);
