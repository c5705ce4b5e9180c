// Decides when a request that the server provably did not process is sent again.
import { parseJson } from "../../jsonrpc/json.ts";
import { toMessage } from "../../jsonrpc/messages.ts";
import { getRetryAfterMs } from "../../net/headers.ts";
import { isRefusedStream } from "../../net/http2.ts";
import { hasCode } from "../../protocol/errors.ts";
import type { HttpRequest, HttpResponse } from "./exchange.ts";

/** Consecutive retries during which the server accepts no other request. */
const MAX_REFUSED_STREAM_RETRIES = 3;
/** Prevents a busy loop after `Retry-After: 0`. */
const MIN_RATE_LIMIT_DELAY_MS = 250;

/** The retries of one request. Each method returns the delay before the next one, or undefined if there is none. */
export class RetryState {
  #refusedStreamCount = 0;
  #responseCountAtRefusal = 0;
  #totalRateLimitDelayMs = 0;

  /** `responseCount` covers all requests. A server that limits the requests per connection refuses some many times. */
  getRefusedStreamDelayMs(error: unknown, responseCount: number): number | undefined {
    if (!hasCode(error, "connect_failed") || !isRefusedStream(error.cause)) return undefined;
    if (responseCount !== this.#responseCountAtRefusal) this.#refusedStreamCount = 0;
    this.#responseCountAtRefusal = responseCount;
    return this.#refusedStreamCount < MAX_REFUSED_STREAM_RETRIES ? 50 * this.#refusedStreamCount++ : undefined;
  }

  /** For a 429 response with Retry-After (RFC 6585, section 4). The delays add up to less than `timeoutMs`. */
  getRateLimitDelayMs(request: HttpRequest, response: HttpResponse, timeoutMs: number): number | undefined {
    if (response.status !== 429 || request.method === "DELETE" || isToolError(request, response)) return undefined;
    const delayMs = Math.max(getRetryAfterMs(response.headers) ?? Infinity, MIN_RATE_LIMIT_DELAY_MS);
    this.#totalRateLimitDelayMs += delayMs;
    return this.#totalRateLimitDelayMs < timeoutMs ? delayMs : undefined;
  }
}

/** An error with the id of a tool call can come from a tool that has run, and was itself rate-limited. */
function isToolError(request: HttpRequest, response: HttpResponse): boolean {
  const sent = toMessage(parseJson(request.body ?? ""));
  const received = toMessage(parseJson(response.body));
  if (sent?.kind !== "request" || sent.method !== "tools/call") return false;
  return received !== undefined && "id" in received && String(received.id) === String(sent.id);
}
