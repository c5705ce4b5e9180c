// A watch is a subscription that is restored on each new connection.
import type { Subscription } from "../eras/era.ts";
import { sleep } from "../protocol/cancellation.ts";
import { ErawireError, hasCode } from "../protocol/errors.ts";
import { callHandler } from "../protocol/handlers.ts";
import { createLimitError } from "../protocol/limits.ts";
import type { Change, SubscriptionFilter } from "../protocol/types.ts";
import { onAbort } from "../util/abort-listeners.ts";
import { getErrorMessage } from "../util/errors.ts";
import { BACKOFF_RESET_MS, computeBackoffMs, MAX_DELAY_MS } from "../util/timers.ts";
import type { ConnectionManager } from "./connection-manager.ts";

export interface Watch {
  /** The part of the filter that the server accepted. */
  readonly accepted: SubscriptionFilter;
  close(): void;
}

const MIN_CHECK_INTERVAL_MS = 50;

export class WatchManager {
  readonly #connections: ConnectionManager;
  #watchCount = 0;
  #checkTimer: NodeJS.Timeout | undefined;
  #isChecking = false;

  constructor(connections: ConnectionManager) {
    this.#connections = connections;
  }

  /** Resolves once the server has accepted the subscription. After that, every gap ends with a "restored" change. */
  async open(
    filter: SubscriptionFilter,
    onChange: (change: Change) => void,
    callerSignal: AbortSignal | undefined,
  ): Promise<Watch> {
    const connections = this.#connections;
    const { limits, warn, closeSignal } = connections.context;
    if (this.#watchCount >= limits.maxWatches) {
      throw createLimitError("Too many watches are open. One watch can list many resources", "maxWatches", limits);
    }
    const controller = new AbortController();
    const { signal } = controller;
    const close = (): void => controller.abort();
    const removeListeners = [callerSignal, closeSignal].map((source) => source && onAbort(source, close));
    this.#updateWatchCount(1);
    signal.addEventListener("abort", () => {
      for (const removeListener of removeListeners) removeListener?.();
      this.#updateWatchCount(-1);
    });
    if (callerSignal?.aborted) close();

    const dispatchChange = (change: Change): void =>
      callHandler("onChange", () => signal.aborted || onChange(change), warn);
    const subscribe = (): Promise<Subscription> =>
      connections.runWithRetry((era) => era.subscribe({ filter, onChange: dispatchChange }, signal), true, signal);
    try {
      const subscription = await subscribe();
      void this.#resubscribeOnEnd(subscription, subscribe, dispatchChange, signal).catch(close);
      return { accepted: subscription.accepted, close };
    } catch (error) {
      close();
      throw error;
    }
  }

  /** Runs until `signal` aborts, and then rejects. */
  async #resubscribeOnEnd(
    { ended }: Subscription,
    subscribe: () => Promise<Subscription>,
    dispatchChange: (change: Change) => void,
    signal: AbortSignal,
  ): Promise<never> {
    const { context } = this.#connections;
    for (let failureCount = 0; ; failureCount++) {
      const startedAt = performance.now();
      await ended;
      if (performance.now() - startedAt > BACKOFF_RESET_MS) failureCount = 0;
      await sleep(computeBackoffMs(failureCount), signal, context.closeSignal);
      try {
        ({ ended } = await subscribe());
        context.invalidateCaches();
        dispatchChange({ type: "restored" });
      } catch (error) {
        signal.throwIfAborted();
        context.warn(
          "watch_interrupted",
          `Cannot restore a subscription, so changes are missed. Retrying. ${getErrorMessage(error)}`,
        );
      }
    }
  }

  /** A request that times out is evidence that the connection is half-open. */
  onRequestTimeout(timeoutMs: number): void {
    if (this.#watchCount > 0) void this.#checkConnection(timeoutMs, true);
  }

  #updateWatchCount(delta: number): void {
    this.#watchCount += delta;
    if (this.#watchCount === 0) {
      clearInterval(this.#checkTimer);
      this.#checkTimer = undefined;
      return;
    }
    const { watchIdleTimeoutMs } = this.#connections.context.limits;
    const intervalMs = Math.min(Math.max(watchIdleTimeoutMs / 2, MIN_CHECK_INTERVAL_MS), MAX_DELAY_MS);
    this.#checkTimer ??= setInterval(() => this.#checkConnection(watchIdleTimeoutMs, false), intervalMs).unref();
  }

  /**
   * A half-open connection cannot be distinguished from a server with no changes. On Streamable HTTP a ping would use
   * another socket, so a stream that was idle for `idleMs` is reopened instead. A pipe cannot be half-open.
   */
  async #checkConnection(idleMs: number, hasTimedOut: boolean): Promise<void> {
    const { era, transportFactory, context } = this.#connections;
    const { connection } = era;
    if (transportFactory.kind === "stdio" || connection.isEnded || this.#isChecking) return;
    const message = "A request timed out, so the connection may be half-open and changes may be missed. Reconnecting.";
    if (connection.transport.http) {
      if (connection.transport.http.abortIdleSubscriptions(idleMs) && hasTimedOut)
        context.warn("watch_interrupted", message);
      return;
    }
    this.#isChecking = true;
    const pingError = await era.ping({}).catch((error) => error);
    this.#isChecking = false;
    if (!hasCode(pingError, "timeout")) return;
    context.warn("watch_interrupted", message);
    connection.handleClose(new ErawireError("connection_lost", pingError.message, { cause: pingError }));
  }
}
