import type { QueuedRequest, SocketPool } from "./socket-pool.ts";

/**
 * Bounds the number of requests in flight, and queues the rest. Tuning that a port can skip if its HTTP library can
 * remove a cancelled request from its own queue. undici cannot, so memory would grow while a server does not read.
 */
export class RequestPool {
  readonly sockets: SocketPool;
  readonly #queue = new Set<QueuedRequest>();
  readonly #maxRequests: number;
  #freeCount: number;
  /** Cancelled requests whose socket is still connecting. undici keeps each until its connect timeout. */
  stalledCount = 0;

  constructor(sockets: SocketPool, maxRequests: number) {
    this.sockets = sockets;
    this.#maxRequests = this.#freeCount = Math.max(maxRequests, 1);
  }

  /** Whether every slot belongs to a cancelled request that is still connecting. */
  get isStalled(): boolean {
    return this.stalledCount >= this.#maxRequests;
  }

  /** Starts `request` when a slot is free. The request calls `releaseSlot` once undici has finished with it. */
  acquireSlot(request: QueuedRequest): void {
    if (this.#freeCount <= 0) {
      this.#queue.add(request);
      return;
    }
    this.#freeCount--;
    this.sockets.startRequest(request);
  }

  removeFromQueue(request: QueuedRequest): void {
    this.#queue.delete(request);
  }

  releaseSlot(): void {
    const [next] = this.#queue;
    if (!next) {
      this.#freeCount++;
      return;
    }
    this.#queue.delete(next);
    // undici calls this before it has released the socket.
    queueMicrotask(() => this.sockets.startRequest(next));
  }
}
