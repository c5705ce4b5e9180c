import { setTimeout as delay } from "node:timers/promises";
import { onAbort } from "../util/abort-listeners.ts";
import { MAX_DELAY_MS } from "../util/timers.ts";
import { toAbortError } from "./errors.ts";

/** Rejects as soon as one of `signals` aborts. `work` gets a signal that aborts at the same time. */
export async function runWithSignals<T>(
  work: (signal: AbortSignal) => Promise<T>,
  ...signals: (AbortSignal | undefined)[]
): Promise<T> {
  const sources = signals.filter((signal) => signal !== undefined);
  const abortedSignal = sources.find((signal) => signal.aborted);
  if (abortedSignal) throw toAbortError(abortedSignal);

  const controller = new AbortController();
  const removeListeners = sources.map((signal) => onAbort(signal, () => controller.abort(toAbortError(signal))));
  try {
    return await new Promise((resolve, reject) => {
      controller.signal.addEventListener("abort", () => reject(controller.signal.reason));
      work(controller.signal).then(resolve, reject);
    });
  } finally {
    for (const removeListener of removeListeners) removeListener();
  }
}

export async function sleep(ms: number, ...signals: (AbortSignal | undefined)[]): Promise<void> {
  const delayMs = Math.min(ms, MAX_DELAY_MS);
  await runWithSignals((signal) => delay(delayMs, undefined, { signal }), ...signals);
}
