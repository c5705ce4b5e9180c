// Explains JSON-RPC messages, and links each to its request, its input rounds and its task.
import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import { type Message, toMessage } from "../jsonrpc/messages.ts";
import * as names from "../protocol/constants.ts";
import { METHODS } from "../protocol/methods.ts";
import { BoundedMap } from "../util/bounded-map.ts";
import { type Exchange, MAX_OPEN_EXCHANGES, type Payload } from "../wire/decoder.ts";
import type { Frame } from "../wire/format.ts";
import { getMeta, getOtherParty, RequestIndex } from "../wire/request-index.ts";
import { type CallTracker, isFailedTask } from "./calls.ts";
import { createEntry, describeResponse, type PartialEntry } from "./framing.ts";
import { METHOD_TOPICS, TOPICS, type Topic } from "./glossary.ts";
import { summarizeParams, summarizeResult, summarizeValue, truncateSummary } from "./message-summary.ts";
import { type ConnectionState, getStateSuffix, getTaskKey, type PendingRequest } from "./pending-request.ts";

const ERROR_TOPICS = new Map<number, Topic>([
  [names.UNSUPPORTED_PROTOCOL_VERSION, TOPICS.unsupportedVersion],
  [names.HEADER_MISMATCH, TOPICS.headerMismatch],
  [names.MISSING_REQUIRED_CLIENT_CAPABILITY, TOPICS.missingCapability],
]);
/** The `_meta` key in which the bridge sends the id of the `tool_use` that caused a request. */
const META_TOOL_USE_ID = "erawire/toolUseId";

/** The context of one message. */
interface MessageContext {
  payload: Payload;
  connection: ConnectionState;
  /** `Position.index` of its entry. */
  index: number | undefined;
  /** The JSON of the message alone, even in a batch. */
  text: string;
}

type Request = Extract<Message, { kind: "request" }>;
type Response = Extract<Message, { kind: "result" | "error" }>;
/** Returns the `seq` of the model's tool call that caused a request. */
type ModelCallFinder = (method: string, toolUseId: unknown) => number | undefined;

export class MessageExplainer {
  readonly #requests = new RequestIndex<PendingRequest>();
  /** The requests in the body of each open exchange, by the `seq` of its request frame. */
  readonly #requestsByPost = new BoundedMap<number, PendingRequest[]>(MAX_OPEN_EXCHANGES);
  /** Requests that returned `input_required` or a task, by the key that a later request to continue them has. */
  readonly #suspendedRequests = new BoundedMap<string, PendingRequest>();
  readonly #calls: CallTracker;
  readonly #findModelCall: ModelCallFinder;

  constructor(calls: CallTracker, findModelCall: ModelCallFinder) {
    this.#calls = calls;
    this.#findModelCall = findModelCall;
  }

  /** `entries` are those of the payload's frame. */
  appendEntries(entries: PartialEntry[], payload: Payload, connection: ConnectionState): void {
    const batch = Array.isArray(payload.json) && payload.json.filter(toMessage);
    for (const [messageIndex, message] of payload.messages.entries()) {
      const batchElement = batch ? JSON.stringify(batch[messageIndex]) : undefined;
      const context = { payload, connection, index: entries.length || undefined, text: batchElement ?? payload.text };
      const entry = this.#explainMessage(message, context);
      entry.batchElement = batchElement;
      entries.push(entry);
    }
  }

  /** Returns the requests in the body of `exchange`. */
  getPostedRequests(exchange: Exchange | undefined): PendingRequest[] | undefined {
    return exchange && this.#requestsByPost.get(exchange.request.seq);
  }

  /** Returns the requests in the body of `exchange`, which has ended, and forgets them. */
  removePostedRequests(exchange: Exchange): PendingRequest[] {
    const requests = this.getPostedRequests(exchange) ?? [];
    this.#requestsByPost.delete(exchange.request.seq);
    return requests;
  }

  #explainMessage(message: Message, context: MessageContext): PartialEntry {
    const { payload } = context;
    let entry: PartialEntry;
    if (message.kind === "request") entry = this.#explainRequest(message, context);
    else if (message.kind === "notification") entry = this.#explainNotification(message, context);
    else entry = this.#explainResponse(message, context);

    // Only the first message of a batch gets `text`, which contains the whole batch.
    if (message === payload.messages[0]) entry.text = payload.text;
    const { request, response } = payload.exchange ?? {};
    if (payload.from === "client") entry.via = request?.method;
    else if (response) entry.via = describeResponse(response);
    return entry;
  }

  #explainRequest(request: Request, { payload, connection, index, text }: MessageContext): PartialEntry {
    const { params } = request;
    const { frame, from, exchange } = payload;
    const method = truncateSummary(request.method);
    const version = method === "initialize" ? params.protocolVersion : getMeta(params)[names.META_PROTOCOL_VERSION];
    if (typeof version === "string") connection.revision = version;

    const name = summarizeValue(params.name ?? params.uri);
    const retryKey = `${connection.key} ${method} ${name}`;
    const isRetry = params.taskId === undefined && (params.inputResponses != null || params.requestState != null);
    let parent: PendingRequest | undefined;
    if (from === "server")
      parent =
        this.getPostedRequests(exchange)?.at(-1) ??
        (connection.lastInputRequest?.isAnswered ? undefined : connection.lastInputRequest);
    else if (isRetry) parent = this.#suspendedRequests.get(`${retryKey} ${getStateSuffix(params.requestState)}`);
    else if (params.taskId !== undefined) parent = this.#suspendedRequests.get(getTaskKey(connection, params.taskId));
    const group = parent?.group ?? this.#findModelCall(method, getMeta(params)[META_TOOL_USE_ID]) ?? frame.seq;
    const round = isRetry ? (parent?.round ?? 1) : 0;

    const nested = parent !== undefined;
    const { seq, time, server, channel } = frame;
    const label = `${method} #${summarizeValue(request.id)}`;
    const tool = method === "tools/call" ? name : undefined;
    const call = (isRetry && parent?.call) || { seq, index, time, server, from, method, tool, isEnded: false };
    const taskRequest = from === "client" && !isRetry ? parent : undefined;
    const duplicate = this.#findDuplicate(request, payload);
    // biome-ignore format: too many short fields for one line each
    const pending: PendingRequest = {
      seq, index, time, channel, label, call, method, retryKey, group, nested, round, taskRequest,
      duplicate, isAnswered: false, unregister: undefined,
    };
    this.#calls.addRequest(pending, text);
    pending.unregister = this.#requests.add(payload, request, pending);
    if (from === "client" && exchange) {
      const postedRequests = this.getPostedRequests(exchange);
      if (postedRequests) postedRequests.push(pending);
      else this.#requestsByPost.set(exchange.request.seq, [pending]);
    }
    const mayRequireInput = METHODS.get(method)?.mayRequireInput || method === "tasks/result";
    if (from === "client" && mayRequireInput) connection.lastInputRequest = pending;

    // The cursor of a named subscription is a position among its events, not a page.
    const isNextPage = params.cursor != null && !METHODS.get(method)?.nameParam;
    const methodTopic = isNextPage ? TOPICS.nextPage : (METHOD_TOPICS.get(method) ?? TOPICS.unknownMethod);
    const topic = isRetry ? TOPICS.retry : methodTopic;
    const entry = createEntry(from, "request", label, topic, summarizeParams(method, params));
    entry.method = method;
    entry.group = group;
    entry.nested = nested;
    entry.round = round;
    return entry;
  }

  #findDuplicate({ id }: Request, payload: Payload): PendingRequest | undefined {
    if (payload.exchange || this.#calls.pendingCount === 0) return undefined;
    const request = this.#requests.find(payload, payload.from, "id", id);
    return request?.call.isEnded ? undefined : request;
  }

  #explainNotification(
    { method, params }: { method: string; params: JsonObject },
    { payload, connection }: MessageContext,
  ): PartialEntry {
    const { frame, from, exchange } = payload;
    const taskRequest =
      params.taskId === undefined ? undefined : this.#suspendedRequests.get(getTaskKey(connection, params.taskId));
    const cancelledRequest = this.#requests.find(payload, from, "id", params.requestId);
    if (taskRequest) this.#calls.updateTask(taskRequest.call, params, frame);
    if (cancelledRequest && method === "notifications/cancelled") this.#calls.cancelRequest(cancelledRequest, frame);

    const failed = isFailedTask(params);
    const request =
      taskRequest ??
      this.#requests.find(payload, getOtherParty(from), "token", params.progressToken) ??
      cancelledRequest ??
      this.#requests.find(payload, "client", "id", getMeta(params)[names.META_SUBSCRIPTION_ID]) ??
      this.getPostedRequests(exchange)?.at(-1);
    const topic = failed ? TOPICS.taskFailed : (METHOD_TOPICS.get(method) ?? TOPICS.unknownMethod);
    const entry = createEntry(from, "notification", truncateSummary(method), topic, summarizeParams(method, params));
    entry.method = entry.label;
    entry.group = request?.group ?? frame.seq;
    entry.nested = request !== undefined;
    entry.failed = failed;
    return entry;
  }

  #explainResponse(response: Response, { payload, connection, text }: MessageContext): PartialEntry {
    const { frame, from, exchange } = payload;
    const { kind } = response;
    // An error with no matching id is the response to the request in its POST.
    const post = from === "server" && kind === "error" ? this.getPostedRequests(exchange)?.at(-1) : undefined;
    let request = this.#requests.find(payload, getOtherParty(from), "id", response.id) ?? post;
    if (request?.duplicate) {
      const { duplicate } = request;
      request.duplicate = duplicate.duplicate;
      request = duplicate;
    }
    if (request) {
      request.unregister?.();
      request.isAnswered = true;
      this.#calls.addResponse(request, text);
    }

    const method = request?.method;
    const id = response.id === undefined ? "" : ` #${summarizeValue(response.id)}`;
    const topic = method === undefined ? TOPICS.unmatchedResponse : (METHOD_TOPICS.get(method) ?? TOPICS.unknownMethod);
    const entry = createEntry(from, kind, kind + id, topic);
    entry.isResponse = true;
    entry.method = method;
    entry.request = request;
    entry.group = request?.group;
    // The response to a retry completes the group, so it has the same nesting as the group's first request.
    entry.nested = request?.nested && request.round === 0;

    if (kind === "error") {
      entry.detail = truncateSummary(`${response.error.code} ${response.error.message}`);
      entry.failed = true;
      entry.topic =
        ERROR_TOPICS.get(response.error.code) ?? (method === "server/discover" ? TOPICS.probeRejected : TOPICS.error);
      if (request) this.#endCall(request, true, frame);
      return entry;
    }

    entry.detail = summarizeResult(response.result);
    const result = isObject(response.result) ? response.result : {};
    const task = isObject(result.task) ? result.task : result;
    const isTaskCreated = task.taskId !== undefined && (task !== result || result.resultType === "task");
    if (method === "initialize" && typeof result.protocolVersion === "string")
      connection.revision = result.protocolVersion;
    if (result.isError === true) Object.assign(entry, { topic: TOPICS.toolError, failed: true });
    if (request && result.resultType === "input_required") {
      const round = request.round + 1;
      this.#suspendedRequests.set(`${request.retryKey} ${getStateSuffix(result.requestState)}`, { ...request, round });
      Object.assign(entry, { label: `input_required${id}`, topic: TOPICS.inputRequired, nested: true, round });
    } else if (request && isTaskCreated) {
      this.#suspendedRequests.set(getTaskKey(connection, task.taskId), request);
      this.#calls.updateTask(request.call, task, frame);
      Object.assign(entry, { label: `task${id}`, topic: TOPICS.taskCreated });
    } else if (request) {
      if (request.taskRequest) this.#calls.updateTask(request.taskRequest.call, task, frame);
      this.#endCall(request, result.isError === true, frame);
    }
    if (isFailedTask(task)) Object.assign(entry, { topic: TOPICS.taskFailed, failed: true });
    return entry;
  }

  #endCall({ call, method, taskRequest }: PendingRequest, isFailure: boolean, frame: Frame): void {
    this.#calls.endCall(call, isFailure, frame);
    // The response to tasks/result is also the outcome of the call that created the task.
    if (taskRequest && method === "tasks/result") this.#calls.endCall(taskRequest.call, isFailure, frame);
  }
}
