import type { Dispatcher } from "undici";
import { createDispatcher } from "../../net/dispatcher.ts";
import type { TlsOptions } from "../../net/tls.ts";
import type { HttpVersion } from "../../protocol/wire-event.ts";

export interface QueuedRequest {
  start(dispatcher: Dispatcher): void;
}

/** The sockets to one server: one for all requests on HTTP/2, and one for each concurrent request on HTTP/1.1. */
export class SocketPool {
  /** The number of responses so far, which shows whether the server is accepting requests. */
  responseCount = 0;
  /** That of the latest response. */
  httpVersion: HttpVersion | undefined;
  readonly #tls: TlsOptions | undefined;
  #dispatcher: Dispatcher;
  /** Tuning that a port can skip: HTTP/1.1 sockets that are about to become idle, and the requests that wait for them. */
  #releasingCount = 0;
  readonly #waitingRequests: QueuedRequest[] = [];

  constructor(tls: TlsOptions | undefined) {
    this.#tls = tls;
    this.#dispatcher = createDispatcher({ tls });
  }

  /** Requests start in the order of these calls. */
  startRequest(request: QueuedRequest): void {
    this.#waitingRequests.push(request);
    if (this.#waitingRequests.length > this.#releasingCount) this.#waitingRequests.shift()?.start(this.#dispatcher);
  }

  /** Makes one request wait for `releaseSocket`, instead of opening another socket. */
  expectRelease(): void {
    this.#releasingCount++;
  }

  /** After an HTTP/1.1 response, undici frees the socket in a `setImmediate` callback. This one must follow it. */
  releaseSocket(): void {
    queueMicrotask(this.#scheduleRelease);
  }

  readonly #scheduleRelease = (): void => void setImmediate(this.#finishRelease);

  readonly #finishRelease = (): void => {
    this.#releasingCount--;
    this.#waitingRequests.shift()?.start(this.#dispatcher);
  };

  /**
   * Moves later requests to a new connection, and lets the current ones finish. Aborting an HTTP/2 request leaves its
   * connection open, so a half-open connection would otherwise fail every later request too.
   */
  retireDispatcher(dispatcher: Dispatcher): void {
    if (dispatcher !== this.#dispatcher) return;
    this.#dispatcher = createDispatcher({ tls: this.#tls });
    dispatcher.close(() => {});
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
