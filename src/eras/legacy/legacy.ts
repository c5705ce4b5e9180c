// The legacy era: `initialize` opens a session, and the server may send requests of its own.

import { isObject, type JsonObject, toArray, toObject } from "../../jsonrpc/json.ts";
import { encodeNotification, type RequestId } from "../../jsonrpc/messages.ts";
import { URL_ELICITATION_REQUIRED } from "../../protocol/constants.ts";
import { ErawireError, getRpcError, hasCode, isTransientError, quoteTruncated } from "../../protocol/errors.ts";
import { type ServerDescription, toServerDescription, toTask } from "../../protocol/normalize.ts";
import { getAllowedRevisions, LEGACY_REVISIONS, type Revision } from "../../protocol/revisions.ts";
import type { ClientCapabilities, Task, Tool } from "../../protocol/types.ts";
import type { HeaderMap } from "../../protocol/wire-event.ts";
import type { HttpOptions } from "../../transports/transport.ts";
import { getErrorMessage } from "../../util/errors.ts";
import { withTimeout } from "../../util/timers.ts";
import { type Connection, type IncomingMessageHandler, reportProgress } from "../connection.ts";
import type { RequestOptions } from "../context.ts";
import type { Era, Subscriber, Subscription, ToolCallOutcome, ToolCallSettings } from "../era.ts";
import { InputRounds } from "../input-rounds.ts";
import { encodeParams, getProgressToken } from "../params.ts";
import { parseChangeNotification } from "../subscription-filter.ts";
import { ServerRequestHandler } from "./server-requests.ts";
import { checkSession, SESSION_ID } from "./session.ts";
import { LegacySubscriptions } from "./subscriptions.ts";

/** How long to wait for the GET stream to open. Some servers send no headers until they have an event. */
const STREAM_OPEN_TIMEOUT_MS = 500;

type TaskProgress = { taskId?: unknown; onProgress: RequestOptions["onProgress"] };

export class LegacyEra implements Era, IncomingMessageHandler {
  readonly name = "legacy";
  readonly connection: Connection;
  readonly server: ServerDescription = { protocolVersion: LEGACY_REVISIONS[0], capabilities: {} };
  /** `initialize` adds the session id and the protocol version to `headers`. */
  readonly #http: HttpOptions = { headers: {}, isResumable: true };
  readonly #serverRequests: ServerRequestHandler;
  readonly #subscriptions = new LegacySubscriptions(this);
  /** By progress token. A task's progress continues after the response to its tools/call. */
  readonly #taskProgress = new Map<unknown, TaskProgress>();
  #streamReady: Promise<unknown> | undefined;
  /** Resolves with the next `notifications/elicitation/complete`. */
  #elicitationCompleted = Promise.withResolvers<void>();

  constructor(connection: Connection) {
    this.connection = connection;
    this.#serverRequests = new ServerRequestHandler(connection, this.#http);
  }

  /** The handshake (basic/lifecycle). */
  async initialize(requestedRevision: Revision, signal: AbortSignal): Promise<void> {
    const { mode, clientInfo, capabilities, warn } = this.connection.context;
    const { headers } = this.#http;
    const onHeaders = (responseHeaders: HeaderMap): void => {
      if (!responseHeaders[SESSION_ID]) return;
      headers[SESSION_ID] = responseHeaders[SESSION_ID];
      this.connection.beforeClose = async () => this.connection.transport.http?.terminateSession(headers);
    };
    delete headers[SESSION_ID];
    this.connection.beforeClose = undefined;
    const params = {
      protocolVersion: requestedRevision,
      capabilities: getCapabilitiesForRevision(requestedRevision, capabilities),
      clientInfo,
    };
    const id = this.connection.allocateRequestId();
    // `initialize` must not be cancelled (basic/utilities/cancellation).
    const sendOptions = { http: { ...this.#http, onHeaders }, sendsCancelNotification: false };
    const result = await this.connection.sendRequest(id, "initialize", JSON.stringify(params), { signal }, sendOptions);

    const revision = getAllowedRevisions(mode, "legacy").find((allowed) => allowed === result.protocolVersion);
    if (!revision) {
      const message = `initialize returned protocolVersion ${quoteTruncated(result.protocolVersion)}, which mode "${mode}" does not allow.`;
      throw new ErawireError("version_mismatch", message);
    }
    Object.assign(this.server, toServerDescription(revision, result, result.serverInfo));
    headers["mcp-protocol-version"] = revision;
    const initialized = this.connection.sendOneWay(encodeNotification("notifications/initialized"), this.#http);
    this.#openStream(initialized);
    // On HTTP a later request can arrive first, and some servers then reject it or end the session.
    await initialized;
    // The server may send its requests on the GET stream, and drops them if the stream is not open.
    if (Object.keys(capabilities).length > 0) await this.#streamReady;
    await this.applyLogLevel().catch((error) => {
      if (!hasCode(error, "rpc_error", "http_error")) throw error;
      warn("not_delivered", `The server rejected logging/setLevel: ${getErrorMessage(error)}`);
    });
  }

  /**
   * The optional GET stream (basic/transports, "Listening for Messages from the Server"). It is requested beside
   * `notifications/initialized`. A rejection other than 405 may mean that it arrived first, so it is requested again.
   */
  #openStream(initialized: Promise<void>): void {
    const { http } = this.connection.transport;
    if (!http || this.connection.isEnded) return;
    const onRejected = async (error: unknown): Promise<void> => {
      await checkSession(this.connection, this.#http, error);
      if (this.connection.isEnded) return;
      this.connection.context.warn("watch_interrupted", `Cannot reopen the GET stream. ${getErrorMessage(error)}`);
    };
    const settled = new Promise<void>((resolve) => {
      const onOpen = (hadGap: boolean): void => {
        resolve();
        if (!hadGap) return;
        this.connection.context.invalidateCaches();
        this.#subscriptions.reportGap();
      };
      const keepOpen = (): Promise<void> => http.keepGetStreamOpen(this.#http.headers, onOpen, onRejected);
      const retryOnce = async (error: ErawireError): Promise<void> => {
        await initialized;
        if (error.code !== "unauthorized" && error.status !== 405 && !this.connection.isEnded) await keepOpen();
      };
      keepOpen().catch(retryOnce).then(resolve, resolve);
    });
    this.#streamReady = initialized.then(() => withTimeout(STREAM_OPEN_TIMEOUT_MS, settled));
  }

  request(method: string, params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    return this.#send(method, params, options);
  }

  /** The server may reject a request with -32042 until the user has visited a URL (client/elicitation). */
  async #send(method: string, params: JsonObject, options: RequestOptions, taskToken?: string): Promise<JsonObject> {
    // A task is cancelled with tasks/cancel only.
    const sendOptions = { http: this.#http, sendsCancelNotification: params.task === undefined };
    let rounds: InputRounds | undefined;
    for (let roundOptions = options; ;) {
      const id = this.connection.allocateRequestId();
      const paramsJson = encodeParams(params, "", taskToken ?? getProgressToken(id, method, options));
      try {
        return await this.connection.sendRequest(id, method, paramsJson, roundOptions, sendOptions);
      } catch (error) {
        this.#serverRequests.abortRequestsOnStream(id);
        if (getRpcError(error)?.code !== URL_ELICITATION_REQUIRED)
          throw await checkSession(this.connection, this.#http, error, id, options.signal);
        const completed = this.#elicitationCompleted.promise;
        rounds ??= new InputRounds(this.connection, options);
        if (!(await requestUrlConsent(getRpcError(error)?.data, rounds))) throw error;
        roundOptions = await rounds.waitForRetry(completed);
      }
    }
  }

  // Tools and tasks. In 2025-11-25 the client requests a task.

  /** A tool may require a task, if the server has tasks (basic/utilities/tasks, "Tool-Level Negotiation"). */
  needsToolDefinition(): boolean {
    return Boolean(this.server.capabilities.tasks?.requests?.tools?.call);
  }

  getToolCallSettings(tool: Tool): ToolCallSettings {
    return { taskSupport: this.server.capabilities.tasks?.requests?.tools?.call && tool.execution?.taskSupport };
  }

  async callTool(
    params: JsonObject,
    settings: ToolCallSettings,
    options: RequestOptions,
    preferTask: boolean,
  ): Promise<ToolCallOutcome> {
    const asTask = settings.taskSupport === "required" || (settings.taskSupport === "optional" && preferTask);
    const result = await (asTask ? this.#callAsTask(params, options) : this.request("tools/call", params, options));
    // Some servers add `content` to a task, and some create a task that was not requested.
    return isObject(result.task) && (asTask || !result.content) ? { task: convertLegacyTask(result.task) } : { result };
  }

  async #callAsTask(params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    const token = `task-${this.connection.context.lastRequestId + 1}`;
    const entry: TaskProgress = { onProgress: options.onProgress };
    this.#taskProgress.set(token, entry);
    try {
      const result = await this.#send("tools/call", { ...params, task: {} }, options, token);
      if (isObject(result.task)) entry.taskId = result.task.taskId;
      return result;
    } finally {
      if (!entry.onProgress || entry.taskId === undefined) this.#taskProgress.delete(token);
    }
  }

  async getTask(taskId: string, options: RequestOptions): Promise<Task> {
    if (!this.server.capabilities.tasks)
      throw new ErawireError("unsupported", "The server does not declare the tasks capability.");
    const task = convertLegacyTask(await this.request("tasks/get", { taskId }, options));
    if (task.status === "cancelled") this.#removeTaskProgress(taskId);
    return task;
  }

  /** `tasks/result` blocks until the task ends. The server sends its input requests in the meantime. */
  async advanceTask({ taskId, status }: Task, _: unknown, options: RequestOptions): Promise<JsonObject | undefined> {
    if (status === "working") return undefined;
    try {
      const result = await this.request("tasks/result", { taskId }, { ...options, totalTimeoutMs: Infinity });
      this.#removeTaskProgress(taskId);
      return result;
    } catch (error) {
      // The task may be working again, or the input response may have been lost with the session. Poll again.
      if (status === "input_required" && hasCode(error, "timeout")) return undefined;
      if (!isTransientError(error)) this.#removeTaskProgress(taskId);
      throw error;
    }
  }

  async cancelTask(taskId: string, options: RequestOptions): Promise<void> {
    this.#removeTaskProgress(taskId);
    if (!this.server.capabilities.tasks?.cancel)
      throw new ErawireError("unsupported", "The server does not declare the tasks.cancel capability.");
    await this.request("tasks/cancel", { taskId }, options);
  }

  #removeTaskProgress(taskId: string): void {
    for (const [token, entry] of this.#taskProgress) if (entry.taskId === taskId) this.#taskProgress.delete(token);
  }

  // Subscriptions, utilities and incoming messages

  async subscribe(subscriber: Subscriber, signal: AbortSignal): Promise<Subscription> {
    await this.#streamReady;
    return this.#subscriptions.open(subscriber, signal);
  }

  async ping(options: RequestOptions): Promise<void> {
    await this.request("ping", {}, options);
  }

  async applyLogLevel(): Promise<void> {
    const level = this.connection.context.logLevel;
    if (level && this.server.capabilities.logging) await this.request("logging/setLevel", { level }, {});
  }

  notifyRootsChanged(): Promise<void> {
    return this.connection.sendOneWay(encodeNotification("notifications/roots/list_changed"), this.#http);
  }

  onRequest(id: RequestId, method: string, params: JsonObject, replyTo: number | undefined): void {
    void this.#serverRequests.handleRequest(id, method, params, replyTo);
  }

  onNotification(method: string, params: JsonObject): void {
    if (method === "notifications/elicitation/complete") {
      this.#elicitationCompleted.resolve();
      this.#elicitationCompleted = Promise.withResolvers();
    }
    const change = parseChangeNotification(method, params);
    const { context } = this.connection;
    if (change) {
      context.onChange(change);
      this.#subscriptions.dispatchChange(change);
    } else if (method === "notifications/cancelled") {
      this.#serverRequests.cancelRequest(params.requestId);
    } else if (method === "notifications/progress") {
      reportProgress(params, this.#taskProgress.get(params.progressToken)?.onProgress, context);
    } else {
      context.onNotification(method, params);
    }
  }
}

/** Whether the user accepts every URL in the `data` of a -32042 error. */
async function requestUrlConsent(data: unknown, rounds: InputRounds): Promise<boolean> {
  const elicitations = toArray(toObject(data).elicitations).filter(isObject);
  if (elicitations.length === 0) return false;
  rounds.beginRound(elicitations);
  for (const params of elicitations) {
    try {
      if ((await rounds.requestInput("elicitation/create", params)).action !== "accept") return false;
    } catch (error) {
      // An RpcError means that the client has no handler for this elicitation.
      if (error instanceof ErawireError) throw error;
      return false;
    }
  }
  return true;
}

/** The client's capabilities, without those that `revision` does not define. */
function getCapabilitiesForRevision(revision: Revision, capabilities: ClientCapabilities): ClientCapabilities {
  const supported = { ...capabilities, roots: capabilities.roots && { listChanged: true } };
  if (revision >= "2025-11-25") return supported;
  const elicitation =
    revision >= "2025-06-18" &&
    capabilities.elicitation &&
    (capabilities.elicitation.form || !capabilities.elicitation.url)
      ? {}
      : undefined;
  return { ...supported, sampling: capabilities.sampling && {}, elicitation };
}

/** Converts a 2025-11-25 task to the member names of the tasks extension. */
function convertLegacyTask({ ttl, pollInterval, ...task }: JsonObject): Task {
  return toTask({ ...task, ttlMs: ttl, pollIntervalMs: pollInterval });
}
