import { ErawireError } from "./errors.ts";

export const DEFAULT_LIMITS = {
  /** The idle timeout of a request. Progress resets it, and waiting for user input suspends it. */
  timeoutMs: 60_000,
  /** The total duration of one request. A task may run longer. */
  totalTimeoutMs: 30 * 60_000,
  /** How long to wait for `server/discover` before sending `initialize`. */
  probeTimeoutMs: 5_000,
  /** How long `close` waits for the response to a session's DELETE, once that request has been sent. */
  terminateTimeoutMs: 1_000,
  /** Time without a byte after which a watch's stream is reopened or pinged, in case its connection is half-open. */
  watchIdleTimeoutMs: 5 * 60_000,
  maxMessageBytes: 64 * 1024 * 1024,
  /** The nesting depth of arrays and objects in a message. */
  maxNesting: 1_000,
  /** Rounds of `input_required` in one call. */
  maxInputRounds: 10,
  /** Pages in one list. */
  maxPages: 1_000,
  /** All pages of one list, measured as JSON text. */
  maxListBytes: 64 * 1024 * 1024,
  /** Watches that are open at once. */
  maxWatches: 1_000,
  maxSchemaDepth: 64,
  maxSubschemas: 10_000,
  /** One validation against a schema that may take unbounded time, per 4 MiB of the value. */
  schemaTimeoutMs: 1_000,
  /** Restarts of the server's process within a minute. */
  maxRestarts: 5,
  /** Requests in flight to one server, each a socket on HTTP/1.1. Others are queued. Notifications have 16 more. */
  maxSockets: 256,
  /** Cached results, measured as JSON text. 0 disables the cache. */
  maxCacheBytes: 32 * 1024 * 1024,
};

export type Limits = typeof DEFAULT_LIMITS;

export function createLimitError(description: string, limit: keyof Limits, limits: Limits): ErawireError {
  return new ErawireError("limit_exceeded", `${description} (limits.${limit} is ${limits[limit]}).`, { limit });
}

export function createMessageSizeError(limits: Limits): ErawireError {
  return createLimitError("A message from the server is too large", "maxMessageBytes", limits);
}

export function checkLimit(name: string, value: unknown): number {
  if (typeof value === "number" && value >= 0) return value;
  throw new ErawireError("invalid_argument", `${name} must be a number that is 0 or more.`);
}

/** Validates `overrides` and merges them into `defaults`. */
export function resolveLimits<T extends Record<string, number>>(defaults: T, overrides: Partial<T> = {}): T {
  const limits: Record<string, number> = { ...defaults };
  for (const [name, value] of Object.entries(overrides)) {
    if (!(name in limits)) {
      throw new ErawireError("invalid_argument", `Unknown limit "${name}". Use ${Object.keys(limits).join(", ")}.`);
    }
    if (value !== undefined) limits[name] = checkLimit(`limits.${name}`, value);
  }
  return limits as T;
}
