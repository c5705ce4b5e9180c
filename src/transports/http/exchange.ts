// One HTTP request and its response, on undici's dispatcher interface.
import type { Duplex } from "node:stream";
import type { EventSourceMessage } from "eventsource-parser";
import type { Dispatcher } from "undici";
import { createContentDecoder } from "../../net/content-encoding.ts";
import type { CookieJar } from "../../net/cookie-jar.ts";
import { joinHeaders } from "../../net/headers.ts";
import { createRequestBody, getHttpVersion, isRefusedStream } from "../../net/http2.ts";
import { getTlsAdvice } from "../../net/tls.ts";
import { ErawireError, quoteTruncated } from "../../protocol/errors.ts";
import { createMessageSizeError } from "../../protocol/limits.ts";
import { allocateChannel, type HeaderMap, type HttpVersion } from "../../protocol/wire-event.ts";
import type { TransportListener } from "../transport.ts";
import { type BodyHandler, BodyReader } from "./body-reader.ts";
import type { RequestPool } from "./request-pool.ts";
import type { ResponseStream } from "./response-stream.ts";

/** How long a stream may stay open after its JSON-RPC response, before the client closes it to free the socket. */
const LINGER_MS = 250;
/** How long the next request waits for the end of an event stream, which servers write just after the last event. */
const STREAM_END_WAIT_MS = 10;

export interface HttpRequest {
  method: "GET" | "POST" | "DELETE";
  url: URL;
  headers: HeaderMap;
  body?: string;
  /** The response is the only stream of an HTTP+SSE session, so it stays open after an oversized message. */
  isSessionStream?: boolean;
  /** See `PipelinedDispatchOptions`. */
  isPipelined?: boolean;
  isExact?: boolean;
  /** Called when the request is written to a socket. */
  onSend?(): void;
  /** Called when the headers of a 2xx response arrive. */
  onOpen?(response: HttpResponse): void;
  onEvent?(event: EventSourceMessage): void;
}

export interface HttpResponse {
  status: number;
  headers: HeaderMap;
  /** Whether the body is a stream of server-sent events, which go to `onEvent` and not into `body`. */
  isEventStream: boolean;
  body: string;
}

export class Exchange implements Dispatcher.DispatchHandler, BodyHandler {
  readonly #pool: RequestPool;
  readonly #cookies: CookieJar;
  readonly #stream: ResponseStream;
  readonly #request: HttpRequest;
  readonly #listener: TransportListener;
  readonly #context: TransportListener["context"];
  readonly #channel = allocateChannel();
  readonly #response: HttpResponse = { status: 0, headers: {}, isEventStream: false, body: "" };
  #resolve!: (response: HttpResponse) => void;
  #reject!: (error: ErawireError) => void;
  /** Set when the request is dispatched. */
  #dispatcher: Dispatcher | undefined;
  /** Set when the request is written to a socket. */
  #controller: Dispatcher.DispatchController | undefined;
  /** These are set when the response headers arrive. */
  #httpVersion: HttpVersion | undefined;
  #decoder: Duplex | undefined;
  #reader: BodyReader | undefined;
  /** Why the response was cut short. It is reported after `#decoder` has delivered the bytes that arrived. */
  #networkError: ErawireError | undefined;
  #isEndExpected = false;
  #lingerTimer: NodeJS.Timeout | undefined;
  #streamEndTimer: NodeJS.Timeout | undefined;
  #hasBodyEnded = false;
  #isDone = false;
  #isStalled = false;

  constructor(
    pool: RequestPool,
    cookies: CookieJar,
    stream: ResponseStream,
    request: HttpRequest,
    listener: TransportListener,
  ) {
    this.#pool = pool;
    this.#cookies = cookies;
    this.#stream = stream;
    this.#request = request;
    this.#listener = listener;
    this.#context = listener.context;
  }

  /** Resolves when the response ends, with any status. */
  send(): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      if (this.#stream.isCancelled) throw createAbortError();
      this.#resolve = resolve;
      this.#reject = reject;
      this.#stream.currentOperation = this;
      this.#pool.acquireSlot(this);
      this.#stream.isQueued = !this.#dispatcher;
    });
  }

  start(dispatcher: Dispatcher): void {
    if (this.#isDone) {
      this.#pool.releaseSlot();
      return;
    }
    const { method, url, headers, body } = this.#request;
    this.#context.observer?.({ type: "request", channel: this.#channel, method, url: url.href, headers, body });
    this.#dispatcher = dispatcher;
    if (this.#stream.isQueued) this.#resetIdleTimeout();
    if (this.#stream.isSubscription) this.#stream.lastDataAt = performance.now();
    this.#stream.isQueued = false;
    const path = url.pathname + url.search;
    const { isPipelined } = this.#request;
    const content = isPipelined
      ? { headers, body }
      : createRequestBody(url, headers, body, () => this.#resetIdleTimeout());
    // The client decides on every retry, so `idempotent` is always false for undici.
    const options = {
      origin: url.origin,
      path,
      method,
      headers: content.headers,
      body: content.body,
      idempotent: false,
      isPipelined,
    };
    dispatcher.dispatch(options, this);
  }

  /** With `isUnresponsive`, later requests do not use this one's connection, which may be half-open. */
  cancel(error = createAbortError(), isUnresponsive?: boolean): void {
    if (!this.#dispatcher) {
      this.#isDone = true;
      this.#pool.removeFromQueue(this);
      this.#reject(error);
      return;
    }
    this.#failExchange(error, "client");
    // Only https has HTTP/2. On HTTP/1.1, aborting a request closes its socket.
    const mayShareConnection =
      this.#controller && this.#request.url.protocol === "https:" && this.#httpVersion !== "1.1";
    if (isUnresponsive && mayShareConnection) this.#pool.sockets.retireDispatcher(this.#dispatcher);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    // Unlike `controller.abort`, an exception drops the request and keeps the socket.
    if (this.#isDone) throw createAbortError();
    this.#stream.isSent = true;
    this.#request.onSend?.();
  }

  onResponseStart(
    controller: Dispatcher.DispatchController,
    status: number,
    headers: Record<string, string | string[] | undefined>,
  ): void {
    if (status < 200) return;
    this.#pool.sockets.responseCount++;
    const request = this.#request;
    if (headers["set-cookie"]) this.#cookies.storeCookies(request.url, [headers["set-cookie"]].flat(), this.#channel);
    const response = this.#response;
    response.status = status;
    response.headers = joinHeaders(headers);
    response.isEventStream = status < 300 && /^text\/event-stream/i.test(response.headers["content-type"] ?? "");
    const httpVersion = getHttpVersion(controller);
    this.#httpVersion = this.#pool.sockets.httpVersion = httpVersion;
    this.#context.observer?.({
      type: "response",
      channel: this.#channel,
      status,
      headers: response.headers,
      httpVersion,
    });

    const eventKind = request.isSessionStream ? "session" : "events";
    this.#reader = new BodyReader(response.isEventStream ? eventKind : "text", this.#stream, this, this.#listener);
    if (response.headers["content-encoding"]) this.#openDecoder(response.headers["content-encoding"]);
    if (status < 300) request.onOpen?.(response);
  }

  #openDecoder(contentEncoding: string): void {
    this.#decoder = createContentDecoder(contentEncoding)
      ?.on("data", (chunk) => this.#readChunk(chunk))
      .on("drain", () => this.#controller?.resume())
      .on("end", () => this.#finishResponse())
      .on("error", (cause) => {
        const message = `The response body is not valid ${quoteTruncated(contentEncoding)}: ${cause.message}.`;
        this.#failExchange(new ErawireError("invalid_response", message, { cause }), "client");
      });
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (this.#isDone) return;
    if (!this.#decoder) this.#readChunk(chunk);
    else if (!this.#decoder.write(chunk)) controller.pause();
  }

  #readChunk(chunk: Buffer): void {
    if (this.#isDone || !this.#reader) return;
    if (this.#stream.isSubscription) this.#stream.lastDataAt = performance.now();
    this.#reader.push(chunk);
    // Bytes of a message are progress. A complete heartbeat is not, nor is the body of an error that is retried.
    if (this.#response.status >= 300) return;
    const { isMessageIncomplete } = this.#reader;
    if (isMessageIncomplete) this.#resetIdleTimeout();
    if (this.#response.isEventStream && this.#stream.id === undefined)
      this.#listener.recordSharedChunk(isMessageIncomplete);
  }

  #resetIdleTimeout(): void {
    if (this.#stream.id !== undefined) this.#listener.resetIdleTimeout(this.#stream.id);
  }

  /** The JSON-RPC response has arrived, so the server should end the stream. */
  expectEnd(): void {
    if (this.#isEndExpected) return;
    this.#isEndExpected = true;
    // The end is usually in the same chunk, and then no timer is needed.
    queueMicrotask(() => this.#waitForEnd());
  }

  #waitForEnd(): void {
    if (this.#hasBodyEnded || this.#isDone) return;
    this.#lingerTimer = setTimeout(() => this.#stream.cancel(), LINGER_MS);
    // A new TLS socket costs two round trips, so the next request waits for this one.
    if (this.#httpVersion !== "1.1" || this.#request.url.protocol !== "https:") return;
    this.#pool.sockets.expectRelease();
    this.#streamEndTimer = setTimeout(() => {
      this.#streamEndTimer = undefined;
      this.#pool.sockets.releaseSocket();
    }, STREAM_END_WAIT_MS);
  }

  onResponseEnd(): void {
    if (this.#httpVersion === "1.1") {
      if (this.#streamEndTimer) clearTimeout(this.#streamEndTimer);
      else this.#pool.sockets.expectRelease();
      this.#pool.sockets.releaseSocket();
    }
    this.#endBody();
  }

  onResponseError(_: unknown, cause: NodeJS.ErrnoException): void {
    this.#setStalled(false);
    this.#networkError = createNetworkError(
      this.#request.url,
      cause,
      this.#controller !== undefined,
      this.#response.status,
    );
    this.#endBody();
  }

  #endBody(): void {
    this.#hasBodyEnded = true;
    clearTimeout(this.#lingerTimer);
    this.#pool.releaseSlot();
    if (this.#isDone) return;
    if (this.#decoder) this.#decoder.end();
    else this.#finishResponse();
  }

  #finishResponse(): void {
    if (this.#networkError) this.#failExchange(this.#networkError, "network");
    if (this.#isDone) return;
    this.#isDone = true;
    this.#response.body = (this.#reader as BodyReader).end();
    this.#context.observer?.({ type: "end", channel: this.#channel, by: "server" });
    this.#resolve(this.#response);
  }

  handleText(text: string): void {
    this.#context.observer?.({ type: "body", channel: this.#channel, text });
  }

  handleEvent(event: EventSourceMessage): void {
    this.#request.onEvent?.(event);
  }

  handleOversizedMessage(): void {
    this.#failExchange(createMessageSizeError(this.#context.limits), "client");
  }

  #failExchange(error: ErawireError, by: "client" | "network"): void {
    if (this.#isDone) return;
    this.#isDone = true;
    this.#decoder?.destroy();
    if (this.#context.observer) this.#reader?.flushText();
    this.#context.observer?.({ type: "end", channel: this.#channel, by, error: error.message });
    this.#reject(error);
    if (by === "client") this.#controller?.abort(error);
    if (by === "client" && !this.#controller) this.#setStalled(true);
  }

  #setStalled(isStalled: boolean): void {
    if (isStalled !== this.#isStalled) this.#pool.stalledCount += isStalled ? 1 : -1;
    this.#isStalled = isStalled;
  }
}

function createNetworkError(
  { origin }: URL,
  cause: NodeJS.ErrnoException,
  isSent: boolean,
  status: number,
): ErawireError {
  // A host with several addresses fails with an AggregateError that has a code and no message.
  const reason = (cause as { reason?: string }).reason ?? (cause.message || cause.code);
  if (status === 0 && isRefusedStream(cause))
    return new ErawireError("connect_failed", `${origin} did not process the request: ${reason}.`, { cause });
  // In TLS 1.3, the server rejects a client certificate after the client has written its request.
  const tlsAdvice = status === 0 ? getTlsAdvice(cause.code) : undefined;
  if (isSent && !tlsAdvice)
    return new ErawireError("connection_lost", `The connection to ${origin} was lost: ${reason}.`, { cause });
  const message = `Could not connect to ${origin}: ${reason}. ${tlsAdvice ?? "Check that the server is running."}`;
  return new ErawireError("connect_failed", message, { cause });
}

function createAbortError(): ErawireError {
  return new ErawireError("aborted", "The client aborted the HTTP request.");
}
