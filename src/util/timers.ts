/** Node runs a timer with a longer delay immediately. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** The result of `work`, or undefined after `timeoutMs`. */
export async function withTimeout<T>(timeoutMs: number, work: Promise<T>): Promise<T | undefined> {
  const { promise: deadline, resolve } = Promise.withResolvers<undefined>();
  // Timers run before I/O. After a suspension of the process, input that has already arrived must be read first.
  const timer = setTimeout(() => setImmediate(resolve, undefined), Math.min(timeoutMs, MAX_DELAY_MS));
  try {
    return await Promise.race([work, deadline]);
  } finally {
    clearTimeout(timer);
  }
}

/** The delay before a retry: 250 ms, doubled for each failure, up to 30 s. */
export function computeBackoffMs(failureCount: number): number {
  return Math.min(250 * 2 ** failureCount, 30_000);
}

/** A stream that stayed open this long resets the backoff. */
export const BACKOFF_RESET_MS = 5_000;
