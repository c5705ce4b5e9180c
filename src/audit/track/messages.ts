// Classifies JSON values as requests, notifications and responses, and matches responses to requests.
// The events list their fields explicitly, because object spread is slow on this path.
import { isNumber, isObject, type JsonObject, toArray, toObject } from "../../jsonrpc/json.ts";
import type { RequestId } from "../../jsonrpc/messages.ts";
import { META_LOG_LEVEL, META_SUBSCRIPTION_ID } from "../../protocol/constants.ts";
import type { Payload } from "../../wire/decoder.ts";
import { EVENT_SUBSCRIPTION_METHODS } from "../methods.ts";
import { ALL, isSubset, LEGACY, MODERN, type RevisionSet } from "../revision-set.ts";
import { isIdentifier } from "../values.ts";
import { type Connection, type Exchange, MAX_IN_FLIGHT, type Message, type Request } from "./connection.ts";
import {
  detectSecondClient,
  getConnectionRevisions,
  getRequestRevisions,
  getResponseRevisions,
  trackHandshakeRequest,
  trackInitialized,
  trackServerEra,
} from "./era.ts";
import { copyBaseEvent, type Emit, type Events, getOtherParty, RACE_WINDOW_MS, type Response } from "./events.ts";
import { trackInputRequest, trackInputResponse } from "./input.ts";
import { trackListRequest, trackListResponse } from "./lists.ts";
import { findRound, isRetry } from "./rounds.ts";
import type { RequestState } from "./state.ts";
import { trackTaskNotification, trackTaskRequest, trackTaskResult } from "./tasks.ts";

/** Whether `value` is intended as a message. Without `jsonrpc` it needs other members, to exclude JSON log lines. */
export function isMessage(value: unknown): value is JsonObject {
  if (!isObject(value)) return false;
  const { jsonrpc, method, id, params, result, error } = value;
  if (jsonrpc !== undefined) return true;
  if (typeof method !== "string") return id !== undefined && (result !== undefined || error !== undefined);
  return id !== undefined || params !== undefined || method.startsWith("notifications/");
}

export function extractMessages(json: unknown): JsonObject[] {
  if (Array.isArray(json)) return json.filter(isMessage);
  return isMessage(json) ? [json] : [];
}

export class MessageTracker {
  readonly #emit: Emit;
  messageCount = 0;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  /** Emits the events for one line, HTTP body or SSE event, and updates `connection`. */
  add(connection: Connection, payload: Payload, exchange?: Exchange): void {
    const { frame, from } = payload;
    const isBatched = Array.isArray(payload.json);
    let revisions = getConnectionRevisions(connection);
    const sender = connection[from];
    sender.lastMessageAt = frame.time;
    if (!connection.client.closeFrame && !connection.server.closeFrame) connection.lastOpenAt = frame.time;

    const messages = extractMessages(payload.json);
    if (from === "client" || payload.json !== undefined)
      sender.hasSentMalformedMessage ||= messages.length < (isBatched ? toArray(payload.json).length : 1);
    for (const json of messages) {
      this.messageCount++;
      const meta = toObject(toObject(json.params ?? json.result)._meta);
      const message = { frame, from, revisions, connection, json, meta, isBatched, exchange };
      const { method, id, result, error } = json;
      if (typeof method !== "string" || result !== undefined || error !== undefined) this.#addResponse(message);
      else if (id === undefined || method.startsWith("notifications/")) this.#addNotification(message, method);
      else this.#addRequest(message, method);
      revisions = message.revisions;
    }
    this.#emit("payload", { frame, from, revisions, connection, payload });
  }

  /** Ends a pending request. For the status "rejected", see `rejectExchange` in http.ts. */
  endRequest(request: Request, status: RequestState["status"], time: number): void {
    const { connection, from, state, id } = request;
    const sender = connection[from];
    if (sender.pending.get(id as RequestId) === request) sender.pending.delete(id as RequestId);
    state.status = status;
    state.endedAt = time;
    if (isIdentifier(id) && sender.sentRequests.get(id) === undefined) sender.sentRequests.set(id, state);
    this.emitOutcome(request);
  }

  emitOutcome(request: Request): void {
    const { frame, from, revisions, connection, method } = request;
    const waitedMs = connection.lastOpenAt - frame.time;
    this.#emit("requestOutcome", {
      frame,
      from: getOtherParty(from),
      revisions,
      connection,
      method,
      request,
      waitedMs,
    });
    if (from === "client" && request.exchange?.stream.end)
      this.#emit("streamOutcome", { ...copyBaseEvent(request), request, waitedMs });
  }

  #addRequest(message: Message, method: string): void {
    const { connection, from, json, exchange, meta, frame, isBatched } = message;
    const { id } = json;
    const params = toObject(json.params);
    if (from === "client") message.revisions = getRequestRevisions(message, method, params);
    const { revisions } = message;
    const state: RequestState = {
      method,
      revisions,
      expectedResponseCount: 1,
      isAmbiguous: false,
      status: "pending",
      endedAt: 0,
      isAborted: false,
      responseChannel: undefined,
      task: undefined,
      progress: undefined,
      isTokenReused: false,
    };
    const request: Request = {
      frame,
      from,
      revisions,
      connection,
      method,
      json,
      meta,
      isBatched,
      exchange,
      params,
      id,
      state,
      round: from === "client" ? findRound(message, method, params) : undefined,
      tool: connection.hasGap ? undefined : getDefinitions(connection, method)?.get(params.name, frame.time),
      isAcknowledged: false,
    };
    if (from === "client") detectSecondClient(request);
    this.#emit("message", request);
    this.#emit("request", request);
    if (isRetry(params)) this.#emit("retry", request);

    const sender = connection[from];
    if (isIdentifier(id)) {
      state.expectedResponseCount += connection.getRequestState(from, id)?.expectedResponseCount ?? 0;
      state.isAmbiguous = state.expectedResponseCount > 1;
      if (sender.pending.size >= MAX_IN_FLIGHT) connection.isTraceComplete = false;
      sender.pending.set(id, request);
      sender.sentRequests.set(id, state);
    }
    if (isIdentifier(meta.progressToken)) {
      const owner = sender.progressTokens.get(meta.progressToken);
      state.isTokenReused = owner !== undefined && (owner.expectedResponseCount > 0 || owner.isTokenReused);
      sender.progressTokens.set(meta.progressToken, state);
    }
    if (from === "client") {
      exchange?.requests.push(request);
      trackHandshakeRequest(request, this.#emit);
      trackListRequest(request);
      if (method === "tools/call") connection.lateCancellations.addCall(state, frame.time);
      connection.hasRequestedLogs ||= meta[META_LOG_LEVEL] !== undefined;
    }
    trackInputRequest(request, this.#emit);
    trackTaskRequest(request);
  }

  #addNotification(message: Message, method: string): void {
    const { connection, from, json, meta, frame, isBatched, exchange } = message;
    const params = toObject(json.params);
    const revisions = getNotificationRevisions(message, method, params);
    message.revisions = revisions;
    const notification = { frame, from, revisions, connection, method, json, meta, isBatched, exchange, params };
    if (from === "client" && method === "notifications/cancelled")
      connection.lateCancellations.addCancellation(connection.getRequestState(from, params.requestId), frame.time);
    this.#emit("message", notification);
    this.#emit("notification", notification);
    connection[from].hasSentMalformedMessage ||= json.id !== undefined;

    if (method === "notifications/progress") {
      const state = connection[getOtherParty(from)].progressTokens.get(params.progressToken as RequestId);
      if (state && isNumber(params.progress)) state.progress = { value: params.progress, channel: frame.channel };
    } else if (method === "notifications/cancelled") {
      // A modern server cancels only subscriptions, which are requests of the client.
      const requester = connection[revisions === MODERN ? "client" : from];
      const request = requester.pending.get(params.requestId as RequestId);
      if (request) this.endRequest(request, "cancelled", frame.time);
      else if (exchange && isIdentifier(params.requestId)) requester.earlyCancellations.set(params.requestId, true);
    } else if (method === "notifications/initialized" && from === "client") {
      trackInitialized(notification);
    } else if (method === "notifications/subscriptions/acknowledged" || method === "notifications/events/active") {
      const subscription = connection.client.pending.get(meta[META_SUBSCRIPTION_ID] as RequestId);
      if (subscription) subscription.isAcknowledged = true;
    } else if (method === "notifications/roots/list_changed") {
      connection.rootUris = undefined;
      connection.addObligation("announce-roots", notification);
      connection.resolveObligation("announce-roots", true);
    } else if (method === "notifications/tools/list_changed") {
      connection.tools.invalidate();
    } else if (method === "notifications/events/list_changed") {
      connection.eventTypes.invalidate();
    }
    trackTaskNotification(notification, this.#emit);
  }

  #addResponse(message: Message): void {
    const { connection, from, json, exchange, frame, meta, isBatched } = message;
    const { state, request, isExpected } = matchResponse(message);
    if (json.method !== undefined || (json.result === undefined && json.error === undefined))
      connection[from].hasSentMalformedMessage = true;
    if (state && from === "server") trackServerEra(message, state, request);
    if (state) message.revisions = from === "server" ? getResponseRevisions(connection, state) : state.revisions;
    const response: Response = {
      frame,
      from,
      revisions: message.revisions,
      connection,
      method: request?.method,
      json,
      meta,
      isBatched,
      exchange,
      request,
      isExpected,
      result: isObject(json.result) ? json.result : undefined,
      error: isObject(json.error) ? json.error : undefined,
    };
    this.#emit("message", response);
    this.#emit("response", response);
    const { result, error } = response;
    if (error) this.#emit("error", { ...response, error });
    if (result?.resultType === "input_required") this.#emit("inputRequired", { ...response, result });
    if (hasFinalResult(response)) this.#emit("result", response);

    if (!state) return;
    state.expectedResponseCount = Math.max(0, state.expectedResponseCount - 1);
    state.responseChannel = frame.channel;
    if (from === "client") exchange?.answeredRequests.push(state);
    const { pending } = connection[getOtherParty(from)];
    const answered = request ?? (state.expectedResponseCount === 0 ? pending.get(json.id as RequestId) : undefined);
    if (answered?.state.status === "pending") this.endRequest(answered, "answered", frame.time);
    if (!request) return;
    if (from === "server") trackListResponse(request, response);
    if (request.method === "tools/list")
      for (const tool of toArray(result?.tools)) connection.tools.add(tool, frame.time, RACE_WINDOW_MS);
    if (request.method === "events/list")
      for (const type of toArray(result?.events)) connection.eventTypes.add(type, frame.time, RACE_WINDOW_MS);
    if (result) connection.skillFiles.addResult(request.method, request.params, result, frame.seq);
    trackInputResponse(request, response, this.#emit);
    trackTaskResult(request, response, this.#emit);
  }
}

function getDefinitions(connection: Connection, method: string): Connection["tools"] | undefined {
  if (method === "tools/call") return connection.tools;
  return EVENT_SUBSCRIPTION_METHODS.includes(method) ? connection.eventTypes : undefined;
}

/** Finds the request that a response belongs to. `request` is set only if the match is unambiguous. */
function matchResponse(response: Message): { state?: RequestState; request?: Request; isExpected?: boolean } {
  const { connection, from, json, exchange } = response;
  const { id } = json;
  if (from === "server" && exchange) {
    const [request] = exchange.requests;
    // The error in the body of a failed exchange belongs to the rejected request, and may have no id.
    if ((exchange.status ?? 0) >= 300) return exchange.requests.length === 1 ? { state: request?.state, request } : {};
    if (request?.state.status === "pending" && request.id === id)
      return { state: request.state, request, isExpected: true };
  }
  // An error may lack an id if the id of the request could not be parsed.
  if (!isIdentifier(id)) return { isExpected: json.result !== undefined && id === undefined ? false : undefined };

  const { pending, sentRequests, hasSentMalformedMessage } = connection[getOtherParty(from)];
  const state = connection.getRequestState(getOtherParty(from), id);
  if (!state?.expectedResponseCount) {
    const isUnsolicited = connection.isUnambiguous && !hasSentMalformedMessage && (state || sentRequests.isComplete);
    return { isExpected: isUnsolicited ? false : undefined };
  }
  return { state, request: state.isAmbiguous || connection.isShared ? undefined : pending.get(id), isExpected: true };
}

function hasFinalResult(response: Response): response is Events["result"] {
  const { request, result } = response;
  if (!request || !result) return false;
  // If the trace lacks the handshake, the result may belong to either era.
  if (request.revisions & LEGACY && request.params.task !== undefined && result.task !== undefined) return false;
  if (isSubset(request.revisions, LEGACY)) return true;
  return result.resultType === undefined || result.resultType === "complete";
}

/** A notification belongs to the era of the request that it refers to. */
function getNotificationRevisions(message: Message, method: string, params: JsonObject): RevisionSet {
  const { connection, from, meta, revisions } = message;
  if (from === "client") {
    if (method === "notifications/initialized" && revisions === ALL) return LEGACY;
    const state = method === "notifications/cancelled" ? connection.getRequestState(from, params.requestId) : undefined;
    return state?.revisions ?? revisions;
  }
  const subscription = connection.getRequestState("client", meta[META_SUBSCRIPTION_ID]);
  if (subscription?.method === "subscriptions/listen" || subscription?.method === "events/stream")
    return subscription.revisions;
  const state = connection.client.progressTokens.get(params.progressToken as RequestId);
  if (state) return getResponseRevisions(connection, state);
  // If a process serves both eras, the notification may belong to either.
  return connection.isServerModern && revisions !== MODERN ? ALL : revisions;
}
