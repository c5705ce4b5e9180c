// The modern era has no session. Each request carries the protocol version and the client's capabilities, and a server
// that needs input returns an `input_required` result.

import { isObject, type JsonObject, toObject } from "../../jsonrpc/json.ts";
import { parseClientRequestId, type RequestId, RpcError, toErrorObject } from "../../jsonrpc/messages.ts";
import * as names from "../../protocol/constants.ts";
import { createRpcError, ErawireError, getRpcError, quoteTruncated, redactRpcError } from "../../protocol/errors.ts";
import { METHODS } from "../../protocol/methods.ts";
import { type ServerDescription, toServerDescription, toTask } from "../../protocol/normalize.ts";
import { getAllowedRevisions, type Revision } from "../../protocol/revisions.ts";
import type { Task, Tool } from "../../protocol/types.ts";
import type { Connection, IncomingMessageHandler } from "../connection.ts";
import type { RequestOptions } from "../context.ts";
import type { Era, Subscriber, Subscription, TaskAnswers, ToolCallOutcome, ToolCallSettings } from "../era.ts";
import { InputRounds } from "../input-rounds.ts";
import { getSupportedVersions } from "../negotiation-steps.ts";
import { encodeParams, getProgressToken } from "../params.ts";
import { parseChangeNotification } from "../subscription-filter.ts";
import { buildRequestHeaders, findHeaderParams } from "./headers.ts";
import { ModernSubscriptions } from "./subscriptions.ts";

interface ModernSendOptions extends ToolCallSettings {
  /** The era is not known yet, so the server may be a legacy one that must get no notification before `initialize`. */
  isProbe?: boolean;
  isPipelined?: boolean;
}

export class ModernEra implements Era, IncomingMessageHandler {
  readonly name = "modern";
  readonly connection: Connection;
  readonly server: ServerDescription;
  readonly #subscriptions = new ModernSubscriptions();
  /** The members that every request's `_meta` has, as JSON text. */
  #metaMembers = "";
  #prefetchedTools: Promise<JsonObject> | undefined;

  constructor(connection: Connection, revision: Revision) {
    this.connection = connection;
    this.server = { protocolVersion: revision, capabilities: {} };
    this.#setRevision(revision);
  }

  /** Sends the probe (server/discover). Rejects unless the server supports a modern revision that the mode allows. */
  async discover(signal: AbortSignal): Promise<void> {
    const result = await this.#sendWithVersionRetry("server/discover", {}, { signal }, { isProbe: true });
    const { supportedVersions, _meta } = result;
    if (!Array.isArray(supportedVersions)) {
      throw new ErawireError("invalid_response", "Invalid server/discover result: no supportedVersions.", { result });
    }
    const revision = this.#findSharedRevision(supportedVersions);
    if (!revision)
      throw new ErawireError("version_mismatch", "supportedVersions has no allowed modern revision.", { result });
    this.#setRevision(revision);
    this.#checkCompleteResult("server/discover", result);
    const serverInfo = (isObject(_meta) && _meta[names.META_SERVER_INFO]) || result.serverInfo;
    Object.assign(this.server, toServerDescription(revision, result, serverInfo));
  }

  /** After `input_required`, collects the input and sends the request again with a new id (basic/patterns/mrtr). */
  async request(
    method: string,
    params: JsonObject,
    options: RequestOptions,
    settings?: ToolCallSettings,
  ): Promise<JsonObject> {
    let result = await this.#sendWithVersionRetry(method, params, options, settings);
    let rounds: InputRounds | undefined;
    while (result.resultType === "input_required" && METHODS.get(method)?.mayRequireInput) {
      const inputRequests = isObject(result.inputRequests) ? result.inputRequests : undefined;
      const requestState = result.requestState ?? undefined;
      if (!inputRequests && requestState === undefined) {
        const message = `Invalid ${method} result: resultType is "input_required", but inputRequests and requestState are both missing.`;
        throw new ErawireError("invalid_response", message, { result });
      }
      rounds ??= new InputRounds(this.connection, options);
      rounds.beginRound(Object.values(inputRequests ?? {}).map((request) => isObject(request) && request.params));
      const responses: [string, JsonObject][] = [];
      // Sequential, because a person may provide the input.
      for (const [key, request] of Object.entries(inputRequests ?? {})) {
        responses.push([key, await answerInputRequest(request, rounds)]);
      }
      const inputResponses = inputRequests && Object.fromEntries(responses);
      const retryParams = { ...params, inputResponses, requestState };
      result = await this.#sendWithVersionRetry(method, retryParams, await rounds.waitForRetry(), settings);
    }
    if (result.resultType === "task" && method === "tools/call") return result;
    this.#checkCompleteResult(method, result);
    // A result that depends on input must not be cached (server/utilities/caching, "Cache Key").
    if (rounds && "ttlMs" in result) result.ttlMs = 0;
    return result;
  }

  /** Retries once if the server rejects the protocol version and lists a shared one (basic/versioning). */
  async #sendWithVersionRetry(
    method: string,
    params: JsonObject,
    options: RequestOptions,
    settings?: ModernSendOptions,
  ): Promise<JsonObject> {
    try {
      return await this.#send(this.connection.allocateRequestId(), method, params, options, settings);
    } catch (error) {
      if (getRpcError(error)?.code !== names.UNSUPPORTED_PROTOCOL_VERSION) throw error;
      const revision = this.#findSharedRevision(getSupportedVersions(error) ?? []);
      if (!revision) throw error;
      this.#setRevision(revision);
      return this.#send(this.connection.allocateRequestId(), method, params, options, settings);
    }
  }

  #send(
    id: number,
    method: string,
    params: JsonObject,
    options: RequestOptions,
    settings?: ModernSendOptions,
  ): Promise<JsonObject> {
    const paramsJson = encodeParams(params, this.#metaMembers, getProgressToken(id, method, options));
    const http = this.connection.transport.http && {
      headers: buildRequestHeaders(this.server.protocolVersion, method, params, settings?.headerParams ?? []),
      isSubscription: METHODS.get(method)?.isStream,
      isPipelined: settings?.isPipelined,
    };
    // On HTTP, closing the response stream is the cancellation.
    const sendsCancelNotification = !http && !settings?.isProbe;
    return this.connection.sendRequest(id, method, paramsJson, options, { http, sendsCancelNotification });
  }

  #checkCompleteResult(method: string, result: JsonObject): void {
    const { warn } = this.connection.context;
    const { resultType } = result;
    if (resultType == null) {
      warn("missing_field", "A result has no resultType. Assuming complete.");
    } else if (resultType !== "complete") {
      const message = `Invalid ${method} result: resultType ${quoteTruncated(resultType)} is not allowed for this method.`;
      throw new ErawireError("invalid_response", message, { result });
    }
    if (METHODS.get(method)?.isCacheable && (result.ttlMs == null || result.cacheScope == null)) {
      warn("missing_field", "A cacheable result lacks ttlMs or cacheScope. Assuming 0 and private.");
      result.ttlMs ??= 0;
      result.cacheScope ??= "private";
    }
  }

  #findSharedRevision(versions: unknown[]): Revision | undefined {
    return getAllowedRevisions(this.connection.context.mode, "modern").find((revision) => versions.includes(revision));
  }

  #setRevision(revision: Revision): void {
    const { clientInfo, capabilities, logLevel } = this.connection.context;
    const extensions = { [names.TASKS_EXTENSION]: {}, ...capabilities.extensions };
    this.server.protocolVersion = revision;
    this.#metaMembers = JSON.stringify({
      [names.META_PROTOCOL_VERSION]: revision,
      [names.META_CLIENT_INFO]: clientInfo,
      [names.META_CLIENT_CAPABILITIES]: { ...capabilities, extensions },
      [names.META_LOG_LEVEL]: logLevel,
    }).slice(1, -1);
  }

  // Tools and tasks. With the tasks extension, the server decides which calls become tasks.

  /** Sends tools/list before the era is known. No modern request depends on the probe (server/discover). */
  prefetchTools(signal: AbortSignal): void {
    this.#prefetchedTools = this.#send(
      this.connection.allocateRequestId(),
      "tools/list",
      {},
      { signal },
      { isPipelined: true },
    );
    // A legacy server rejects it. A modern one gets the request again when the list is needed.
    this.#prefetchedTools.catch(() => {
      this.#prefetchedTools = undefined;
    });
  }

  takePrefetchedTools(): Promise<JsonObject> | undefined {
    const response = this.#prefetchedTools;
    this.#prefetchedTools = undefined;
    return response?.then((result) => {
      this.#checkCompleteResult("tools/list", result);
      return result;
    });
  }

  /** Any argument may need an Mcp-Param header (basic/transports/streamable-http, "Client Behavior"). */
  needsToolDefinition(): boolean {
    return this.connection.transport.http !== undefined;
  }

  getToolCallSettings(tool: Tool): ToolCallSettings {
    return this.connection.transport.http ? { headerParams: findHeaderParams(tool.inputSchema) } : {};
  }

  async callTool(params: JsonObject, settings: ToolCallSettings, options: RequestOptions): Promise<ToolCallOutcome> {
    const result = await this.request("tools/call", params, options, settings);
    return result.resultType === "task" ? { task: toTask(result) } : { result };
  }

  async getTask(taskId: string, options: RequestOptions): Promise<Task> {
    // The extension's examples use both resultType values, so resultType is not checked.
    return toTask(await this.#sendWithVersionRetry("tasks/get", { taskId }, options));
  }

  async advanceTask(task: Task, answers: TaskAnswers, options: RequestOptions): Promise<JsonObject | undefined> {
    const { taskId, status, statusMessage, result, error, inputRequests } = task as Task & JsonObject;
    const { redactor } = this.connection.context;
    if (status === "failed") throw createRpcError(redactRpcError(toErrorObject(error ?? statusMessage), redactor));
    if (status === "completed") {
      if (isObject(result)) return result;
      throw new ErawireError("invalid_response", "The completed task has no result object.", { result: task });
    }
    // An input request stays listed until the server has processed its response.
    const rounds = new InputRounds(this.connection, options);
    for (const [key, request] of Object.entries(toObject(inputRequests))) {
      if (!answers.has(key)) answers.set(key, { response: await answerInputRequest(request, rounds), isSent: false });
    }
    const unsent = [...answers].filter(([, { isSent }]) => !isSent);
    if (unsent.length === 0) return undefined;
    const inputResponses = Object.fromEntries(unsent.map(([key, { response }]) => [key, response]));
    await this.request("tasks/update", { taskId, inputResponses }, options);
    for (const [, answer] of unsent) answer.isSent = true;
    return undefined;
  }

  async cancelTask(taskId: string, options: RequestOptions): Promise<void> {
    await this.request("tasks/cancel", { taskId }, options);
  }

  // Subscriptions, utilities and incoming messages

  async subscribe(subscriber: Subscriber, signal: AbortSignal): Promise<Subscription> {
    const id = this.connection.allocateRequestId();
    const params = { notifications: subscriber.filter };
    const send = () => this.#send(id, "subscriptions/listen", params, { signal, totalTimeoutMs: Infinity });
    const subscription = await this.#subscriptions.open(id, subscriber, send);
    this.connection.disableIdleTimeout(id);
    return subscription;
  }

  /** The modern era has no `ping`. Every server must implement `server/discover`, which replaces it. */
  async ping(options: RequestOptions): Promise<void> {
    await this.request("server/discover", {}, options);
  }

  async applyLogLevel(): Promise<void> {
    this.#setRevision(this.server.protocolVersion);
  }

  /** There is no such notification: the server requests the roots whenever it needs them. */
  async notifyRootsChanged(): Promise<void> {}

  /** A modern client must not send responses (basic/transports/stdio, "Sending Messages"). */
  onRequest(_id: RequestId, method: string): void {
    const message = `Ignored the request ${quoteTruncated(method)}: a modern server must not send requests.`;
    this.connection.context.warn("not_a_message", message);
  }

  onNotification(method: string, params: JsonObject): void {
    const change = parseChangeNotification(method, params);
    if (change) {
      this.connection.context.onChange(change);
      this.#subscriptions.dispatchChange(change, params);
    } else if (method === "notifications/subscriptions/acknowledged") {
      this.#subscriptions.handleAcknowledgment(params);
    } else if (method === "notifications/cancelled") {
      const id = parseClientRequestId(params.requestId);
      if (!this.#subscriptions.has(id)) return;
      this.connection.rejectRequest(id, new ErawireError("connection_lost", "The server cancelled the subscription."));
    } else if (method !== "notifications/progress") {
      this.connection.context.onNotification(method, params);
    }
  }
}

async function answerInputRequest(request: unknown, rounds: InputRounds): Promise<JsonObject> {
  const { method, params } = toObject(request);
  try {
    if (typeof method !== "string") throw new RpcError(0, "It has no method.");
    return await rounds.requestInput(method, isObject(params) ? params : {});
  } catch (cause) {
    if (!(cause instanceof RpcError)) throw cause;
    const message = `Invalid input request from the server. ${cause.message}`;
    throw new ErawireError("invalid_response", message, { cause });
  }
}
