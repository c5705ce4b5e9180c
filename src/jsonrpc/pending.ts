import { onAbort } from "../util/abort-listeners.ts";
import { ShortLivedMap } from "../util/short-lived-map.ts";

export interface RequestTimeouts {
  /** The idle timeout: time since the request was sent or `resetIdleTimeout` was called, on the active clock. */
  readonly timeoutMs: number;
  readonly totalTimeoutMs: number;
  readonly signal: AbortSignal | undefined;
}

interface Entry<Request> {
  request: Request;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  /** Starts as `request.timeoutMs`. */
  timeoutMs: number;
  sentAt: number;
  /** On the active clock. */
  lastActivityAt: number;
  removeAbortListener: (() => void) | undefined;
}

/** Sweeps are at least this far apart, so that thousands of deadlines do not cost thousands of sweeps. */
const MIN_DELAY_MS = 10;
/** Sweeps are at most this far apart, so that a late one shows when this process was suspended or blocked. */
const MAX_SWEEP_INTERVAL_MS = 1_000;
const STALL_THRESHOLD_MS = 250;

/**
 * Owns all pending requests. A response, an abort, a timeout or `rejectAll` removes the entry before it settles the
 * request, so each settles exactly once. Tuning that a port can skip: all requests share one timer, whose sweep checks
 * every deadline.
 */
export class PendingRequests<Request extends RequestTimeouts> {
  readonly #entries = new ShortLivedMap<number, Entry<Request>>();
  readonly #createError: (request: Request, cause: keyof RequestTimeouts) => unknown;
  readonly #isQueued: (request: Request) => boolean;
  #timer: NodeJS.Timeout | undefined;
  #immediate: NodeJS.Immediate | undefined;
  #timerDueAt = Infinity;
  #suspensionCount = 0;
  #suspendedAt = 0;
  #excludedMs = 0;
  /** When the last chunk of an incomplete message arrived on a stream that all requests share. */
  #partialMessageAt: number | undefined;

  /**
   * Calls `createError` when `timeoutMs` or `totalTimeoutMs` expires or `signal` aborts. The request rejects with its
   * return value. `timeoutMs` does not expire while `isQueued` is true.
   */
  constructor(
    createError: (request: Request, cause: keyof RequestTimeouts) => unknown,
    isQueued: (request: Request) => boolean,
  ) {
    this.#createError = createError;
    this.#isQueued = isQueued;
  }

  get size(): number {
    return this.#entries.size;
  }

  get(id: number): Request | undefined {
    return this.#entries.get(id)?.request;
  }

  add(id: number, request: Request): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const now = performance.now();
      const removeAbortListener = request.signal && onAbort(request.signal, () => this.#expireRequest(id, "signal"));
      this.#entries.set(id, {
        request,
        resolve,
        reject,
        timeoutMs: request.timeoutMs,
        sentAt: now,
        lastActivityAt: this.getActiveTimeMs(now),
        removeAbortListener,
      });
      this.#scheduleSweep(Math.min(request.timeoutMs, request.totalTimeoutMs), now);
      if (this.#entries.size === 1) this.#timer?.ref();
    });
  }

  resolve(id: number, result: unknown): void {
    this.#removeEntry(id)?.resolve(result);
  }

  reject(id: number, error: unknown): void {
    this.#removeEntry(id)?.reject(error);
  }

  rejectAll(error: unknown): void {
    for (const [id] of this.#entries) this.reject(id, error);
    clearTimeout(this.#timer);
    clearImmediate(this.#immediate);
    this.#timerDueAt = Infinity;
  }

  /** Restarts the `timeoutMs` interval of request `id`. */
  resetIdleTimeout(id: number): void {
    const entry = this.#entries.get(id);
    if (entry) entry.lastActivityAt = this.getActiveTimeMs();
  }

  /** Leaves only `totalTimeoutMs` for request `id`, or for every pending request if `id` is undefined. */
  disableIdleTimeout(id: number | undefined): void {
    const entries = id === undefined ? [...this.#entries].map(([, entry]) => entry) : [this.#entries.get(id)];
    for (const entry of entries) if (entry) entry.timeoutMs = Infinity;
  }

  /**
   * Records a chunk on a stream that all requests share. No other response can pass a message that is still arriving,
   * so its transfer time does not count towards `timeoutMs`.
   */
  recordSharedChunk(isMessageIncomplete: boolean): void {
    if (this.#partialMessageAt === undefined && !isMessageIncomplete) return;
    const now = performance.now();
    if (this.#suspensionCount === 0) this.#excludedMs += now - (this.#partialMessageAt ?? now);
    this.#partialMessageAt = isMessageIncomplete ? now : undefined;
  }

  /** Stops the active clock, and so `timeoutMs` for every request, until `work` settles. */
  async suspendTimeouts<T>(work: Promise<T>): Promise<T> {
    if (this.#suspensionCount++ === 0) this.#suspendedAt = performance.now();
    try {
      return await work;
    } finally {
      if (--this.#suspensionCount === 0) this.#excludedMs += performance.now() - this.#suspendedAt;
    }
  }

  /** The active clock. It excludes suspended timeouts, the transfer of a shared message and a suspended process. */
  getActiveTimeMs(now = performance.now()): number {
    return (this.#suspensionCount > 0 ? this.#suspendedAt : now) - this.#excludedMs;
  }

  #removeEntry(id: number): Entry<Request> | undefined {
    const entry = this.#entries.get(id);
    if (!entry) return undefined;
    this.#entries.delete(id);
    entry.removeAbortListener?.();
    if (this.#entries.size === 0) this.#timer?.unref();
    return entry;
  }

  #expireRequest(id: number, cause: keyof RequestTimeouts): void {
    const entry = this.#removeEntry(id);
    entry?.reject(this.#createError(entry.request, cause));
  }

  #scheduleSweep(delayMs: number, now: number): void {
    if (now + delayMs >= this.#timerDueAt) return;
    clearTimeout(this.#timer);
    const intervalMs = Math.min(Math.max(delayMs, MIN_DELAY_MS), MAX_SWEEP_INTERVAL_MS);
    this.#timerDueAt = now + Math.min(delayMs, intervalMs);
    this.#timer = setTimeout(() => {
      const elapsedMs = performance.now() - now;
      if (elapsedMs > intervalMs + STALL_THRESHOLD_MS) this.#excludeProcessStall(elapsedMs);
      // Timers run before I/O. A response that is already in the pipe or the socket must be read first.
      this.#immediate = setImmediate(() => this.#expireDueRequests());
    }, intervalMs);
  }

  /** This process read nothing for up to `durationMs`, as after Ctrl-Z, so that time is not the server's. */
  #excludeProcessStall(durationMs: number): void {
    const now = performance.now();
    if (this.#suspensionCount === 0) this.#excludedMs += durationMs;
    if (this.#partialMessageAt !== undefined) this.#partialMessageAt = now;
    for (const [, entry] of this.#entries) entry.sentAt = Math.min(entry.sentAt + durationMs, now);
  }

  #expireDueRequests(): void {
    this.#timerDueAt = Infinity;
    const now = performance.now();
    const activeTimeMs = this.getActiveTimeMs(now);
    const sincePartialMessageMs = now - (this.#partialMessageAt ?? -Infinity);
    let nextSweepMs = Infinity;
    for (const [id, entry] of this.#entries) {
      // Excluding time moves the active clock back, possibly to before a request was sent.
      if (entry.lastActivityAt > activeTimeMs || this.#isQueued(entry.request)) entry.lastActivityAt = activeTimeMs;
      const totalRemainingMs = entry.sentAt + entry.request.totalTimeoutMs - now;
      const idleMs = activeTimeMs - entry.lastActivityAt;
      // The next chunk will exclude the time since the last one, so the times before and after that chunk count apart.
      const longestIdleMs = Math.max(idleMs - sincePartialMessageMs, Math.min(idleMs, sincePartialMessageMs));
      const idleRemainingMs = entry.timeoutMs - longestIdleMs;
      if (totalRemainingMs <= 0) this.#expireRequest(id, "totalTimeoutMs");
      else if (idleRemainingMs <= 0) this.#expireRequest(id, "timeoutMs");
      else nextSweepMs = Math.min(nextSweepMs, totalRemainingMs, idleRemainingMs);
    }
    this.#scheduleSweep(nextSweepMs, now);
  }
}
