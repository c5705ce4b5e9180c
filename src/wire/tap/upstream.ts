// Sends one request to the tapped server, and streams its decoded response.
import type { IncomingHttpHeaders } from "node:http";
import type { Duplex, Readable } from "node:stream";
import type { Dispatcher } from "undici";
import { createContentDecoder } from "../../net/content-encoding.ts";
import { getHttpVersion } from "../../net/http2.ts";
import { getTlsAdvice } from "../../net/tls.ts";
import { ErawireError } from "../../protocol/errors.ts";
import type { HeaderMap, HttpVersion } from "../../protocol/wire-event.ts";
import type { SocketPool } from "../../transports/http/socket-pool.ts";
import { isStreamReset } from "./stream-reset.ts";

export interface UpstreamRequest {
  method: string;
  origin: string;
  path: string;
  headers: HeaderMap;
  body: Buffer;
}

export interface UpstreamResponse {
  status: number;
  /** As received, including Content-Encoding. */
  headers: IncomingHttpHeaders;
  httpVersion: HttpVersion;
  /** Whether the body is decoded from the Content-Encoding. */
  isDecoded: boolean;
}

/** Receives a chunk of the body. If it returns false, the body is paused until `UpstreamExchange.resume` is called. */
export type ChunkHandler = (chunk: Buffer) => boolean;

export class UpstreamExchange implements Dispatcher.DispatchHandler {
  readonly #sockets: SocketPool;
  readonly #onResponse: (response: UpstreamResponse) => ChunkHandler;
  readonly #completion = Promise.withResolvers<void>();
  #onChunk: ChunkHandler | undefined;
  #controller: Dispatcher.DispatchController | undefined;
  #decoder: Duplex | undefined;
  /** Why the exchange failed. A network error is reported after `#decoder` has delivered the bytes that arrived. */
  #error: Error | undefined;
  /** Present if the request may share its connection, which only https does. */
  #connection: { dispatcher: Dispatcher; responseCount: number } | undefined;

  constructor(sockets: SocketPool, onResponse: (response: UpstreamResponse) => ChunkHandler) {
    this.#sockets = sockets;
    this.#onResponse = onResponse;
  }

  /** Resolves when the whole body has been delivered. An exception from a callback aborts the exchange. */
  send({ method, origin, path, headers, body: bytes }: UpstreamRequest): Promise<void> {
    // On HTTP/2, undici resends a Buffer after REFUSED_STREAM or GOAWAY, but never an iterable, which its types omit.
    // Only https has HTTP/2, and a Buffer is faster.
    const isHttps = origin.startsWith("https:");
    const content = isHttps ? ([bytes] as unknown as Readable) : bytes;
    const body = bytes.length > 0 || method === "POST" ? content : null;
    const sentHeaders = body ? { ...headers, "content-length": String(bytes.length) } : headers;
    this.#sockets.startRequest({
      start: (dispatcher) => {
        if (isHttps) this.#connection = { dispatcher, responseCount: this.#sockets.responseCount };
        dispatcher.dispatch({ method, origin, path, headers: sentHeaders, body, idempotent: false }, this);
      },
    });
    return this.#completion.promise;
  }

  resume(): void {
    (this.#decoder ?? this.#controller)?.resume();
  }

  abort(error: Error): void {
    // No request has had a response since this one was sent, so the connection may be half-open.
    const connection = this.#connection;
    if (connection?.responseCount === this.#sockets.responseCount)
      this.#sockets.retireDispatcher(connection.dispatcher);
    this.#error ??= error;
    this.#completion.reject(this.#error);
    this.#decoder?.destroy();
    this.#controller?.abort(error);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#error) controller.abort(this.#error);
  }

  onResponseStart(controller: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.#sockets.responseCount++;
    const decoder = createContentDecoder(headers["content-encoding"]?.toString());
    this.#onChunk = this.#onResponse({
      status,
      headers,
      httpVersion: getHttpVersion(controller),
      isDecoded: Boolean(decoder),
    });
    this.#decoder = decoder
      ?.on("data", (chunk) => this.#deliverChunk(chunk, decoder))
      .on("drain", () => controller.resume())
      .on("end", () => this.#settle())
      .on("error", ({ message }) => this.abort(new Error(`The body is invalid in its Content-Encoding: ${message}`)));
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (!this.#decoder) this.#deliverChunk(chunk, controller);
    else if (!this.#decoder.write(chunk)) controller.pause();
  }

  onResponseEnd({ rawHeaders }: Dispatcher.DispatchController): void {
    if (isStreamReset(rawHeaders)) this.#error ??= new Error("The server reset the HTTP/2 stream.");
    this.#endBody();
  }

  onResponseError(_: unknown, cause: NodeJS.ErrnoException): void {
    // A host with several addresses fails with an AggregateError that has a code and no message.
    const message = [cause.message.trim() || cause.code, getTlsAdvice(cause.code)].filter(Boolean).join(". ");
    this.#error ??= new ErawireError(this.#onChunk ? "connection_lost" : "connect_failed", message, { cause });
    this.#endBody();
  }

  #deliverChunk(chunk: Buffer, source: { pause(): void }): void {
    try {
      if (!this.#onChunk?.(chunk)) source.pause();
    } catch (error) {
      this.abort(error as Error);
    }
  }

  #endBody(): void {
    if (this.#decoder) this.#decoder.end();
    else this.#settle();
  }

  #settle(): void {
    if (this.#error) this.#completion.reject(this.#error);
    else this.#completion.resolve();
  }
}
