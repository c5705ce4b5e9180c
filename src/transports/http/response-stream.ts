import type { ErawireError } from "../../protocol/errors.ts";
import { MAX_DELAY_MS } from "../../util/timers.ts";

/** The state of one logical response, across the exchanges that redirect, authorize or resume it. */
export class ResponseStream {
  /** The id of its JSON-RPC request, if it has one. */
  readonly id: number | undefined;
  /** It stays open for notifications. */
  readonly isSubscription: boolean;
  /** When the last byte arrived, or Infinity during a pause. Used only if `isSubscription` is true. */
  lastDataAt = 0;
  /** Whether it waits for a free socket. */
  isQueued = false;
  lastEventId: string | undefined;
  retryMs: number | undefined;
  /** Whether any byte of a request may have reached the server. */
  isSent = false;
  isCancelled = false;
  /** The current exchange or pause. A port can use a context: in Node an AbortController costs 10% of a call. */
  currentOperation: { cancel(error?: ErawireError, isUnresponsive?: boolean): void; expectEnd?(): void } | undefined;

  constructor(id: number | undefined, isSubscription: boolean) {
    this.id = id;
    this.isSubscription = isSubscription;
  }

  cancel(isUnresponsive = false): void {
    this.isCancelled = true;
    this.currentOperation?.cancel(undefined, isUnresponsive);
  }

  /** Waits for `ms`, or until the stream is cancelled. */
  pause(ms: number): Promise<void> {
    // There is no connection that could be half-open, and `abortIdleSubscriptions` must not shorten a `retry` interval.
    this.lastDataAt = Infinity;
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, this.isCancelled ? 0 : Math.min(ms, MAX_DELAY_MS));
      this.currentOperation = { cancel: () => resolve(clearTimeout(timer)) };
    });
  }
}
