// JSON-RPC over one transport. A connection is opened before the era is known, and both eras use it.
//
// State      New requests   Pending requests     Incoming messages
// open       are sent       wait                 are dispatched
// draining   are rejected   wait                 are dispatched
// closed     are rejected   have been rejected   are ignored
//
// From             Event                                                 To
// open             drainAndClose: the session has expired                draining
// draining         the last pending request settles                      closed
// open, draining   handleClose: the transport has ended                  closed
// open, draining   close: flush notifications, then run `beforeClose`    closed
//
// Draining lets each pending request get its own response, which shows whether that request ran. `signal` aborts on
// leaving "open". `transportClosed` resolves after "closed", once the transport is closed. A connection is never reopened.
import { isNumber, isObject, type JsonObject } from "../jsonrpc/json.ts";
import { parseJsonWithDepthLimit, TOO_DEEP } from "../jsonrpc/message-limits.ts";
import {
  encodeNotification,
  encodeRequest,
  type Message,
  parseClientRequestId,
  type RequestId,
  toMessage,
} from "../jsonrpc/messages.ts";
import { PendingRequests, type RequestTimeouts } from "../jsonrpc/pending.ts";
import { runWithSignals } from "../protocol/cancellation.ts";
import { META_SUBSCRIPTION_ID } from "../protocol/constants.ts";
import { createRpcError, ErawireError, quoteTruncated, redactRpcError, toAbortError } from "../protocol/errors.ts";
import { callHandler } from "../protocol/handlers.ts";
import { checkLimit } from "../protocol/limits.ts";
import type { HttpOptions, Transport, TransportListener } from "../transports/transport.ts";
import { getErrorMessage } from "../util/errors.ts";
import { withTimeout } from "../util/timers.ts";
import type { ClientContext, RequestOptions, StreamOptions } from "./context.ts";
import { handleDamagedResponse, handleDeepMessage, handleInvalidMessage } from "./invalid-messages.ts";

/** How long `close` waits for notifications that are still being sent, such as a cancellation. */
const FLUSH_TIMEOUT_MS = 1_000;

/** How an era sends one request. */
export interface SendOptions {
  http?: HttpOptions;
  /** Whether a timeout or an abort sends `notifications/cancelled`. */
  sendsCancelNotification: boolean;
}

interface OutgoingRequest extends RequestTimeouts, SendOptions {
  id: number;
  method: string;
  onProgress: RequestOptions["onProgress"];
  onNotification: StreamOptions["onNotification"];
}

/** Handles the server's requests and notifications. */
export interface IncomingMessageHandler {
  /** `replyTo` is the id of the client request on whose HTTP response stream the message arrived, if there is one. */
  onRequest(id: RequestId, method: string, params: JsonObject, replyTo: number | undefined): void;
  onNotification(method: string, params: JsonObject): void;
}

export class Connection implements TransportListener {
  readonly context: ClientContext;
  handler: IncomingMessageHandler | undefined;
  /** Runs in `close`, just before the transport is closed. */
  beforeClose: (() => Promise<void>) | undefined;
  /** Set by `open`. */
  transport!: Transport;

  readonly #pending = new PendingRequests<OutgoingRequest>(
    (request, cause) => this.#handleTimeoutOrAbort(request, cause),
    ({ id, timeoutMs }) => this.transport.isQueued?.(id, timeoutMs) ?? false,
  );
  readonly #lifetimeController = new AbortController();
  readonly #oneWaySends = new Set<Promise<void>>();
  readonly #transportClose = Promise.withResolvers<void>();
  /** Resolves once the transport is closed. */
  readonly transportClosed = this.#transportClose.promise;
  #state: "open" | "draining" | "closed" = "open";
  #pendingTransport: Transport | Promise<Transport> | undefined;
  #sentMessageCount = 0;
  #lastRequestId = 0;

  constructor(context: ClientContext) {
    this.context = context;
  }

  async open(openTransport: (listener: TransportListener) => Transport | Promise<Transport>): Promise<void> {
    this.#pendingTransport = openTransport(this);
    this.transport = await this.#pendingTransport;
  }

  /** Whether new requests need a new connection. */
  get isEnded(): boolean {
    return this.#state !== "open";
  }

  /** Aborts when the connection ends. Its reason is an ErawireError. */
  get signal(): AbortSignal {
    return this.#lifetimeController.signal;
  }

  /** A clock that stops while timeouts are suspended. */
  getActiveTimeMs(): number {
    return this.#pending.getActiveTimeMs();
  }

  // Sending

  allocateRequestId(): number {
    return ++this.context.lastRequestId;
  }

  sendRequest(
    id: number,
    method: string,
    paramsJson: string,
    options: StreamOptions,
    { http, sendsCancelNotification }: SendOptions,
  ): Promise<JsonObject> {
    const { limits } = this.context;
    const { signal, onProgress, onNotification } = options;
    const timeoutMs = checkLimit("timeoutMs", options.timeoutMs ?? limits.timeoutMs);
    const totalTimeoutMs = checkLimit("totalTimeoutMs", options.totalTimeoutMs ?? limits.totalTimeoutMs);
    if (signal?.aborted) return Promise.reject(toAbortError(signal));
    if (this.isEnded) return Promise.reject(this.signal.reason);

    const request = {
      id,
      method,
      timeoutMs,
      totalTimeoutMs,
      signal,
      onProgress,
      onNotification,
      http,
      sendsCancelNotification,
    };
    const response = this.#pending.add(id, request) as Promise<JsonObject>;
    this.#sentMessageCount++;
    this.#lastRequestId = id;
    try {
      const sending = this.transport.send({ text: encodeRequest(id, method, paramsJson), id, http });
      if (sending instanceof Promise) sending.catch((error) => this.rejectRequest(id, toConnectionError(error)));
    } catch (error) {
      this.rejectRequest(id, toConnectionError(error));
    }
    return response;
  }

  /** Sends a notification or a response. No caller waits for either, so a failure is a warning. */
  async sendOneWay(text: string, http: HttpOptions | undefined): Promise<void> {
    if (this.#state === "closed") return;
    this.#sentMessageCount++;
    const sending = Promise.try(() => this.transport.send({ text, http })).catch((error) => {
      if (this.isEnded) return;
      this.context.warn("not_delivered", `Could not send a notification or response: ${getErrorMessage(error)}`);
    });
    this.#oneWaySends.add(sending);
    await sending;
    this.#oneWaySends.delete(sending);
  }

  #handleTimeoutOrAbort(request: OutgoingRequest, cause: keyof RequestTimeouts): ErawireError {
    const { id, method, signal, http } = request;
    const wasUnsent = this.transport.abandon?.(id, cause !== "signal");
    if (request.sendsCancelNotification && !wasUnsent) {
      const reason = cause === "signal" ? "Cancelled by the caller" : "Timed out";
      void this.sendOneWay(encodeNotification("notifications/cancelled", { requestId: id, reason }), http);
    }
    this.#closeIfDrained();
    const details = wasUnsent ? { mayHaveRun: false } : undefined;
    if (cause === "signal") {
      const error = toAbortError(signal as AbortSignal);
      return details ? new ErawireError(error.code, error.message, { ...error, ...details }) : error;
    }
    if (cause === "timeoutMs") this.context.onRequestTimeout(request.timeoutMs);
    const expected = cause === "timeoutMs" ? "response or progress" : "response";
    const message = `Request ${method} (id ${id}) timed out: no ${expected} within limits.${cause}=${request[cause]}.`;
    return new ErawireError("timeout", message, { limit: cause, ...details });
  }

  // Receiving

  receiveMessage(text: string, replyTo?: number): void {
    if (this.#state === "closed") return;
    // Trimming also removes the byte order mark that some Windows programs write first.
    const trimmed = text.trim();
    if (trimmed === "") return;
    const value = parseJsonWithDepthLimit(trimmed, this.context.limits.maxNesting);
    if (value === TOO_DEEP) {
      handleDeepMessage(this, text, replyTo);
      return;
    }
    if (value === undefined) handleDamagedResponse(this, trimmed);
    // 2025-03-26 allows batches.
    for (const member of Array.isArray(value) ? value : [value]) {
      const message = toMessage(member);
      if (message) this.#dispatchMessage(message, replyTo);
      else handleInvalidMessage(this, member, trimmed, replyTo);
    }
    this.#closeIfDrained();
  }

  #dispatchMessage(message: Message, replyTo: number | undefined): void {
    const { warn, redactor } = this.context;
    if (message.kind === "result") {
      const { result } = message;
      const id = parseClientRequestId(message.id);
      if (isObject(result)) this.#pending.resolve(id, result);
      else
        this.rejectRequest(
          id,
          new ErawireError("invalid_response", `The result of request ${id} is not an object.`, { result }),
        );
    } else if (message.kind === "error") {
      // An error with no id belongs to the request on whose stream it arrived, or to the only message sent so far.
      const impliedId = replyTo ?? (this.#sentMessageCount === 1 ? this.#lastRequestId : undefined);
      const id = parseClientRequestId(message.id) || impliedId;
      const error = createRpcError(redactRpcError(message.error, redactor));
      if (id !== undefined) this.rejectRequest(id, error);
      else
        warn("unmatched_error", `The server sent an error that matches no request: ${quoteTruncated(error.message)}`);
    } else if (message.kind === "request") {
      this.handler?.onRequest(message.id, message.method, message.params, replyTo);
    } else {
      this.#dispatchNotification(message.method, message.params);
    }
  }

  #dispatchNotification(method: string, params: JsonObject): void {
    // A request's progress token is its id.
    const request =
      method === "notifications/progress" ? this.#pending.get(parseClientRequestId(params.progressToken)) : undefined;
    const stream = this.#findStream(method, params);
    if (request) {
      this.#pending.resetIdleTimeout(request.id);
      reportProgress(params, request.onProgress, this.context);
    } else if (stream?.onNotification) {
      this.#pending.disableIdleTimeout(stream.id);
      stream.onNotification(method, params);
    } else {
      this.handler?.onNotification(method, params);
    }
  }

  /** The pending request that a notification belongs to (basic/patterns/subscriptions). */
  #findStream(method: string, { _meta, requestId }: JsonObject): OutgoingRequest | undefined {
    const id = method === "notifications/cancelled" ? requestId : isObject(_meta) && _meta[META_SUBSCRIPTION_ID];
    return this.#pending.get(parseClientRequestId(id));
  }

  isPending(id: number): boolean {
    return this.#pending.get(id) !== undefined;
  }

  rejectRequest(id: number, error: ErawireError): void {
    this.#pending.reject(id, error);
    this.#closeIfDrained();
  }

  resetIdleTimeout(id: number): void {
    this.#pending.resetIdleTimeout(id);
  }

  disableIdleTimeout(id: number | undefined): void {
    this.#pending.disableIdleTimeout(id);
  }

  recordSharedChunk(isMessageIncomplete: boolean): void {
    this.#pending.recordSharedChunk(isMessageIncomplete);
  }

  suspendTimeouts<T>(work: Promise<T>): Promise<T> {
    return this.#pending.suspendTimeouts(work);
  }

  /** Calls the user's input handler. It is aborted when `signal` aborts or the connection ends. */
  requestInput(method: string, params: JsonObject, signal: AbortSignal | undefined): Promise<JsonObject> {
    return runWithSignals(
      (anySignal) => this.context.handleInputRequest(method, params, anySignal),
      signal,
      this.signal,
    );
  }

  // Closing

  drainAndClose(reason: ErawireError): void {
    if (this.#state === "open") this.#state = "draining";
    this.#lifetimeController.abort(reason);
    this.#closeIfDrained();
  }

  #closeIfDrained(): void {
    if (this.#state === "draining" && this.#pending.size === 0) this.handleClose();
  }

  handleClose(error = new ErawireError("connection_lost", "The connection was closed.")): void {
    void this.#enterClosedState(error);
  }

  close(): Promise<void> {
    void this.#enterClosedState(new ErawireError("closed", "The client was closed."), async () => {
      if (this.#oneWaySends.size > 0) await withTimeout(FLUSH_TIMEOUT_MS, Promise.all(this.#oneWaySends));
      await this.beforeClose?.();
    });
    return this.transportClosed;
  }

  async #enterClosedState(reason: ErawireError, cleanup?: () => Promise<void>): Promise<void> {
    if (this.#state === "closed") return;
    this.#state = "closed";
    this.#pending.rejectAll(reason);
    this.#lifetimeController.abort(reason);
    // Ignore errors from `cleanup` and `transport.close()`: all pending requests are already rejected.
    await cleanup?.().catch(() => {});
    await (async () => (await this.#pendingTransport)?.close())().catch(() => {});
    this.#transportClose.resolve();
  }
}

export function reportProgress(
  { progress, total, message }: JsonObject,
  onProgress: RequestOptions["onProgress"],
  { warn, redactor }: ClientContext,
): void {
  if (!isNumber(progress) || !onProgress) return;
  const update = {
    progress: Number(progress),
    ...(isNumber(total) && { total: Number(total) }),
    ...(typeof message === "string" && { message: redactor.redactText(message) }),
  };
  callHandler("onProgress", () => onProgress(update), warn);
}

function toConnectionError(cause: unknown): ErawireError {
  if (cause instanceof ErawireError) return cause;
  return new ErawireError("connection_lost", `The transport failed to send: ${getErrorMessage(cause)}`, { cause });
}
