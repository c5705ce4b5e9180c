// Each message is a POST. The response to a request is JSON or an event stream (basic/transports/streamable-http).
import type { EventSourceMessage } from "eventsource-parser";
import { parseJson } from "../../jsonrpc/json.ts";
import { ErawireError, hasCode, isTransientError } from "../../protocol/errors.ts";
import type { HeaderMap } from "../../protocol/wire-event.ts";
import { getErrorMessage } from "../../util/errors.ts";
import { BACKOFF_RESET_MS, computeBackoffMs, withTimeout } from "../../util/timers.ts";
import type { HttpOptions, HttpStreams, OutgoingMessage, Transport } from "../transport.ts";
import type { HttpRequest, HttpResponse } from "./exchange.ts";
import { HttpTransport } from "./http-transport.ts";
import { createResponseError } from "./response-errors.ts";
import type { ResponseStream } from "./response-stream.ts";

/** How long DELETE may wait for a connection. */
const TERMINATE_SEND_TIMEOUT_MS = 1_000;
/** The limit on consecutive resume attempts that deliver no new event. */
const MAX_EMPTY_RESUMES = 3;
/** Prevents a busy loop after `retry: 0`. */
const MIN_RETRY_MS = 50;

export class StreamableHttpTransport extends HttpTransport implements Transport, HttpStreams {
  readonly http: HttpStreams = this;

  get prefersSequentialRequests(): boolean {
    return this.target.url.protocol === "https:" && this.target.requestPool.sockets.httpVersion === "1.1";
  }

  send({ text, id, http = { headers: {} } }: OutgoingMessage): Promise<void> {
    const headers = {
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      ...http.headers,
    };
    const post: HttpRequest = {
      method: "POST",
      url: this.target.url,
      headers,
      body: text,
      isPipelined: http.isPipelined,
      isExact: http.isExact,
    };
    if (id === undefined) return this.sendOneWay(post);
    return this.runWithStream(id, (stream) => this.#postRequest(id, stream, post, http), http.isSubscription);
  }

  keepGetStreamOpen(
    headers: HeaderMap,
    onOpen: (hadGap: boolean) => void,
    onRejected: (error: unknown) => void,
  ): Promise<void> {
    const maintainStream = (stream: ResponseStream) => this.#maintainEventStream(stream, headers, onOpen, onRejected);
    return this.runWithStream(undefined, maintainStream, true);
  }

  async #maintainEventStream(
    stream: ResponseStream,
    headers: HeaderMap,
    onOpen: (hadGap: boolean) => void,
    onRejected: (error: unknown) => void,
  ): Promise<void> {
    let hasEverOpened = false;
    let hadGap = false;
    for (let failureCount = 0; !stream.isCancelled; failureCount++) {
      const startedAt = performance.now();
      let hasOpened = false;
      const handleOpen = (): void => {
        hasEverOpened = hasOpened = true;
        onOpen(hadGap);
      };
      const error = await this.#openEventStream(stream, headers, handleOpen).catch((error: ErawireError) => error);
      if (stream.isCancelled) return;
      if (stream.lastEventId !== undefined && (error?.status === 400 || error?.code === "limit_exceeded")) {
        // The server does not know the Last-Event-ID, or would send the same oversized event again.
        stream.lastEventId = undefined;
      } else if (error && !isTransientError(error)) {
        // A server with no GET stream may respond with any status, including 404.
        if (!hasEverOpened) throw error;
        onRejected(error);
        // A retry after `unauthorized` would start another login.
        if (error.status === 405 || error.code === "unauthorized") return;
      } else if (hasEverOpened && !hasOpened) {
        onRejected(error);
      }
      hadGap = true;
      if (performance.now() - startedAt > BACKOFF_RESET_MS) failureCount = 0;
      await stream.pause(Math.max(stream.retryMs ?? 0, computeBackoffMs(failureCount)));
    }
  }

  async terminateSession(headers: HeaderMap): Promise<void> {
    const { terminateTimeoutMs } = this.listener.context.limits;
    const { promise: sent, resolve: onSend } = Promise.withResolvers<void>();
    const response = this.sendOneWay({ method: "DELETE", url: this.target.url, headers, onSend }, Infinity);
    const isSent = await withTimeout(
      TERMINATE_SEND_TIMEOUT_MS,
      Promise.race([sent, response]).then(() => true),
    );
    if (isSent) await withTimeout(terminateTimeoutMs, response);
  }

  async #postRequest(id: number, stream: ResponseStream, post: HttpRequest, http: HttpOptions): Promise<void> {
    const { listener } = this;
    // V8 treats a closure that is assigned to a property as long-lived, which would retain the response.
    const onOpen = (response: HttpResponse): void => http.onHeaders?.(response.headers);
    const onEvent = (event: EventSourceMessage): void => this.#handleEvent(stream, event);
    try {
      const response = await this.sendRequest(stream, { onOpen, onEvent, ...post });
      if (response.body) listener.receiveMessage(response.body, id);
      if (!listener.isPending(id)) return;
      if (isTruncatedResponse(response))
        throw new ErawireError("connection_lost", `The HTTP response ended without a response to request ${id}.`);
      // Some servers return 202 and send the response on the GET stream.
      if (response.status !== 202 || !http.isResumable) throw createResponseError(response, listener.context);
    } catch (error) {
      if (!hasCode(error, "connection_lost") || !http.isResumable) throw error;
      await this.#resumeResponse(id, stream, http.headers, error);
    }
  }

  /** Resumes an interrupted response stream (2025-11-25 basic/transports, "Resumability and Redelivery"). */
  async #resumeResponse(
    id: number,
    stream: ResponseStream,
    headers: HeaderMap,
    lostError: ErawireError,
  ): Promise<void> {
    for (let emptyResumeCount = 0; this.listener.isPending(id);) {
      const resumeFrom = stream.lastEventId;
      if (resumeFrom === undefined || emptyResumeCount >= MAX_EMPTY_RESUMES) throw lostError;
      await stream.pause(Math.max(stream.retryMs ?? computeBackoffMs(emptyResumeCount), MIN_RETRY_MS));
      try {
        await this.#openEventStream(stream, headers);
        // After a `retry` field the server expects polling, which only the request's timeouts bound.
        if (stream.retryMs === undefined) emptyResumeCount++;
      } catch (cause) {
        if (hasCode(cause, "limit_exceeded")) throw cause;
        // Regardless of this status, the original request was accepted and may have run.
        const message = `${lostError.message} Resuming failed: ${getErrorMessage(cause)}`;
        if (!isTransientError(cause)) throw new ErawireError("connection_lost", message, { cause });
        emptyResumeCount++;
      }
      if (stream.lastEventId !== resumeFrom) emptyResumeCount = 0;
    }
  }

  async #openEventStream(stream: ResponseStream, sessionHeaders: HeaderMap, onOpen?: () => void): Promise<undefined> {
    const headers: HeaderMap = { accept: "text/event-stream", ...sessionHeaders };
    // Node writes a header as Latin-1, and an event id is UTF-8.
    if (stream.lastEventId !== undefined) headers["last-event-id"] = Buffer.from(stream.lastEventId).toString("latin1");
    const get: HttpRequest = { method: "GET", url: this.target.url, headers };
    get.onOpen = (response) => response.isEventStream && onOpen?.();
    get.onEvent = (event) => this.#handleEvent(stream, event);
    const response = await this.sendRequest(stream, get);
    if (!response.isEventStream) throw createResponseError(response, this.listener.context);
  }

  #handleEvent(stream: ResponseStream, { event = "message", data }: EventSourceMessage): void {
    const { id } = stream;
    if (event === "message") this.listener.receiveMessage(data, id);
    if (id === undefined) return;
    if (event === "endpoint") {
      const message = "The server responded to a POST with an HTTP+SSE endpoint event.";
      this.listener.rejectRequest(id, new ErawireError("http_error", message, { status: 200 }));
    }
    if (!this.listener.isPending(id)) stream.currentOperation?.expectEnd?.();
  }
}

/** Whether an HTTP response without a JSON-RPC response was cut short. */
function isTruncatedResponse({ status, headers, isEventStream, body }: HttpResponse): boolean {
  return (
    isEventStream || (status === 200 && /json/i.test(headers["content-type"] ?? "") && parseJson(body) === undefined)
  );
}
