// Tracks HTTP exchanges: the messages that they carry, their status, and how they end.
import type { RequestId } from "../../jsonrpc/messages.ts";
import { BoundedMap } from "../../util/bounded-map.ts";
import { isEventStream, type Payload } from "../../wire/decoder.ts";
import type { FrameOf } from "../../wire/format.ts";
import { isHandshakeMethod } from "../methods.ts";
import { isSubset, LEGACY, toHttpRevisions } from "../revision-set.ts";
import { type Exchange, MAX_IN_FLIGHT } from "./connection.ts";
import { getConnectionRevisions, getResponseRevisions } from "./era.ts";
import { type Emit, RACE_WINDOW_MS } from "./events.ts";
import type { MemoryBudget } from "./generational-map.ts";
import { extractMessages, isMessage, type MessageTracker } from "./messages.ts";
import { isOAuthRequest, type OAuthTracker } from "./oauth.ts";
import { type ConnectionPool, Router } from "./routes.ts";

export class HttpTracker {
  readonly #messages: MessageTracker;
  readonly #oauth: OAuthTracker;
  readonly #emit: Emit;
  readonly #pool: ConnectionPool;
  readonly #router: Router;
  readonly #openExchanges = new BoundedMap<number, Exchange>(MAX_IN_FLIGHT);

  constructor(memory: MemoryBudget, messages: MessageTracker, oauth: OAuthTracker, emit: Emit, pool: ConnectionPool) {
    this.#messages = messages;
    this.#oauth = oauth;
    this.#emit = emit;
    this.#pool = pool;
    this.#router = new Router(memory, pool);
  }

  /** `retryMs` is the value of the last SSE `retry` field on the frame's channel. */
  add(frame: FrameOf<"request" | "response" | "body" | "end">, payloads: Payload[], retryMs: number | undefined): void {
    if (frame.type === "request") {
      this.#addRequest(frame, payloads[0]);
      return;
    }
    const exchange = this.#openExchanges.get(frame.channel);
    if (!exchange) {
      for (const payload of payloads) this.#oauth.addResponse(payload);
      return;
    }
    if (frame.type === "response") this.#addResponse(exchange, frame);
    // Invalid JSON in a truncated body is not a violation by the server.
    const isTruncated = frame.type === "end" && frame.by !== "server";
    for (const payload of payloads) if (!isTruncated || payload.json !== undefined) this.#addPayload(exchange, payload);
    // An event without data also sets the last event id, but the decoder returns no payload for it.
    if (frame.type === "body" && exchange.isStreaming && frame.text.includes("id:"))
      for (const [, id] of frame.text.matchAll(/^id: ?(.+)$/gm)) recordEventId(exchange, id as string);
    if (frame.type === "end") this.#endExchange(exchange, frame, retryMs);
  }

  /** Records a gap in an imported capture. Returns false if `frame` does not belong to an MCP exchange. */
  addGap({ channel }: FrameOf<"gap">): boolean {
    const exchange = this.#openExchanges.get(channel);
    exchange?.connection.markGap();
    // An incomplete body is invalid JSON, whereas a stream yields only its complete events.
    if (!exchange?.isStreaming) this.#openExchanges.delete(channel);
    return exchange !== undefined;
  }

  #addRequest(frame: FrameOf<"request">, body: Payload | undefined): void {
    const { method, headers } = frame;
    const [message] = extractMessages(body?.json);
    this.#openExchanges.delete(frame.channel);
    if (frame.purpose === "claude" || frame.purpose === "model" || frame.browser) return;
    if (frame.omitted) {
      if (!frame.purpose) this.#router.getConnection(frame, undefined).markGap();
      return;
    }
    if (frame.purpose === "oauth" || (!message && isOAuthRequest(frame, body?.json))) {
      this.#oauth.addRequest(frame, body?.json);
      return;
    }
    // Other requests, such as a CORS preflight, are not MCP traffic.
    if (!message && method !== "POST" && method !== "GET" && method !== "DELETE") return;

    const connection = this.#router.getConnection(frame, message);
    const sessionId = headers["mcp-session-id"];
    const exchange: Exchange = {
      frame,
      from: "client",
      revisions: getConnectionRevisions(connection),
      connection,
      method,
      headers,
      requests: [],
      answeredRequests: [],
      hasMessages: message !== undefined,
      session: sessionId === undefined ? undefined : this.#router.getEndpoint(frame).sessions.get(sessionId),
      tokenLocation: this.#oauth.findTokenLocation(frame),
      isAnonymous: method === "GET" && sessionId === undefined && headers["mcp-protocol-version"] === undefined,
      status: undefined,
      isStreaming: false,
      stream: { end: undefined, retryMs: undefined, hasEventIds: false, isResumed: false },
    };
    if (this.#openExchanges.size >= MAX_IN_FLIGHT)
      for (const openExchange of this.#openExchanges.values()) openExchange.connection.isTraceComplete = false;
    this.#openExchanges.set(frame.channel, exchange);
    if (body) this.#messages.add(connection, body, exchange);
    exchange.revisions = toHttpRevisions(exchange.requests[0]?.revisions ?? exchange.revisions);
    this.#emit("httpRequest", exchange);

    if (isHandshakeMethod(message?.method)) connection.hasBearerToken = /^bearer /i.test(headers.authorization ?? "");
    if (method === "DELETE") connection.client.closeFrame ??= frame;
    const stream = method === "GET" ? connection.findResumedStream(headers) : undefined;
    if (stream) stream.isResumed = true;
  }

  #addResponse(exchange: Exchange, frame: FrameOf<"response">): void {
    const { connection, requests, method } = exchange;
    const { status, headers } = frame;
    const [request] = requests;
    exchange.status = status;
    exchange.isStreaming = isEventStream(headers);
    const revisions = toHttpRevisions(
      request ? getResponseRevisions(connection, request.state) : getConnectionRevisions(connection),
    );
    this.#emit("httpResponse", { frame, from: "server", revisions, connection, method, exchange, status, headers });

    const sessionId = headers["mcp-session-id"];
    if (request?.method === "initialize" && sessionId && status < 300 && connection.transport === "http") {
      connection.sessionId = sessionId;
      const { sessions } = this.#router.getEndpoint(exchange.frame);
      // Some servers assign the same session id to every client.
      const previous = sessions.get(sessionId);
      const isInUse = previous !== undefined && !previous.expiryFrame && !previous.client.closeFrame;
      connection.isShared = connection.hasGap || isInUse || previous?.isShared === true;
      sessions.set(sessionId, connection);
    }
    if (method === "DELETE" && (status === 200 || status === 204)) connection.terminationFrame ??= frame;
    if (status >= 300) rejectExchange(exchange);
    if (status >= 300 && status < 400 && headers.location) this.#router.addRedirect(exchange.frame, headers.location);
    if (status === 401 || status === 403) this.#oauth.addChallenge(exchange, headers["www-authenticate"]);
    if (status === 401) connection.hasBearerToken = false;
    // A 404 for a GET or a DELETE often means only that the server has no such route.
    if (method === "POST" && exchange.session === connection) this.#trackSessionExpiry(exchange, frame);
  }

  #trackSessionExpiry(exchange: Exchange, response: FrameOf<"response">): void {
    const { connection, frame } = exchange;
    const { expiryFrame } = connection;
    const isAfterExpiry = expiryFrame !== undefined && frame.seq > expiryFrame.seq;
    if (response.status === 404 && !expiryFrame) {
      connection.expiryFrame = response;
      connection.wasPingRejected = exchange.requests[0]?.method === "ping";
      connection.addObligation("new-session", exchange);
      this.#router.getEndpoint(frame).expiredSessions.push(connection);
    } else if (response.status === 404 && isAfterExpiry) {
      // A response or a cancellation can only be sent in the session that it belongs to.
      if (exchange.requests.length === 0 || connection.afterExpiry === "replaced") return;
      // A 404 may also be a tool's own error, so an immediate ping only verifies that the session has expired.
      const isVerification = exchange.requests[0]?.method === "ping" && !connection.wasPingRejected;
      connection.wasPingRejected ||= isVerification;
      if (isVerification && frame.time - expiryFrame.time <= RACE_WINDOW_MS) return;
      if (connection.afterExpiry === "none") connection.cancelObligation("new-session");
      connection.afterExpiry = "reused";
      connection.addObligation("new-session", exchange);
      // Within RACE_WINDOW_MS, the request may have been sent before the first 404 was received.
      if (frame.time - expiryFrame.time > RACE_WINDOW_MS) connection.resolveObligation("new-session", false);
    } else if (response.status < 300 && isAfterExpiry) {
      // The session is still valid, so the earlier 404 had another cause.
      connection.expiryFrame = undefined;
      connection.afterExpiry = "none";
      connection.cancelObligation("new-session");
    }
  }

  #addPayload(exchange: Exchange, payload: Payload): void {
    const { event, text, json } = payload;
    if (event?.name === "endpoint" && exchange.method === "GET") {
      const { hasGap } = exchange.connection;
      exchange.connection = this.#router.openSseConnection(exchange.frame, text);
      if (hasGap) exchange.connection.markGap();
      return;
    }
    const { connection, headers, status = 0 } = exchange;
    // A resumed stream may repeat events that the recorder received and the client did not.
    if (event?.id && headers["last-event-id"] !== undefined && connection.deliveredEventIds.get(event.id)) return;

    if (event) {
      const revisions = toHttpRevisions(getConnectionRevisions(connection));
      this.#emit("sseEvent", { frame: payload.frame, from: "server", revisions, connection, id: event.id });
      const isMessageEvent = (event.name || "message") === "message" && text.trim() !== "";
      if (isMessageEvent) this.#messages.add(connection, payload, exchange);
      if (event.id) {
        connection.deliveredEventIds.set(event.id, true);
        recordEventId(exchange, event.id);
      }
    } else if (status >= 300) {
      // The body of a failed exchange may come from a gateway, in any format.
      if (isMessage(json) && json.jsonrpc === "2.0") this.#messages.add(connection, payload, exchange);
    } else if (exchange.requests.length > 0 && connection.transport === "http") {
      this.#messages.add(connection, payload, exchange);
    }
  }

  #endExchange(exchange: Exchange, { channel, by, time }: FrameOf<"end">, retryMs: number | undefined): void {
    const { connection, stream } = exchange;
    this.#openExchanges.delete(channel);
    if (exchange.status === undefined && by !== "client") rejectExchange(exchange);
    if (connection.transport === "sse") {
      if (exchange.method === "GET") this.#pool.close(connection);
      return;
    }
    stream.end = { by, time };
    stream.retryMs = retryMs;
    // A legacy request stays pending, because its stream can be resumed. A modern request ends with its stream.
    for (const request of exchange.requests) {
      const { status, revisions } = request.state;
      request.state.isAborted = by === "client";
      if (status === "cancelled") this.#messages.emitOutcome(request);
      if (status !== "pending" || isSubset(revisions, LEGACY)) continue;
      if (by !== "client") connection.lostMethod = request.method;
      this.#messages.endRequest(request, by === "client" ? "cancelled" : "lost", time);
    }
  }
}

function recordEventId({ connection, stream }: Exchange, id: string): void {
  connection.streamsByEventId.set(id, stream);
  stream.hasEventIds = true;
}

/** The messages of a failed exchange may be sent again unchanged: after a login, a redirect or a connection error. */
function rejectExchange({ connection, requests, answeredRequests }: Exchange): void {
  for (const state of answeredRequests) {
    state.expectedResponseCount++;
    state.isAmbiguous = true;
  }
  for (const request of requests) {
    const id = request.id as RequestId;
    request.state.status = "rejected";
    request.state.expectedResponseCount = 0;
    if (connection.client.pending.get(id) === request) connection.client.pending.delete(id);
    if (request.method === "initialize") connection.handshake = "rejected";
    if (request.method === "server/discover") connection.probe = "rejected";
  }
}
