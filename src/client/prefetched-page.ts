// The first page of tools/list, which was requested beside the probe, before any caller needed it.
import type { JsonObject } from "../jsonrpc/json.ts";
import { runWithSignals } from "../protocol/cancellation.ts";
import { ErawireError, hasCode } from "../protocol/errors.ts";
import { checkLimit } from "../protocol/limits.ts";
import { withTimeout } from "../util/timers.ts";
import type { RequestOptions } from "./options.ts";

export class PrefetchedPage {
  /**
   * True until the event loop continues after `connect`. A caller that lists the tools by then cannot have caused or
   * observed a change, so the page is valid for it with any `ttlMs`.
   */
  isFresh = true;
  readonly #response: Promise<JsonObject>;
  #hasFailed = false;

  constructor(response: Promise<JsonObject>) {
    this.#response = response;
    response.catch(() => {
      this.#hasFailed = true;
    });
    setImmediate(() => {
      this.isFresh = false;
    });
  }

  /** Resolves with undefined if the request must be sent again. */
  async waitForResult(options: RequestOptions): Promise<JsonObject | undefined> {
    if (this.#hasFailed) return undefined;
    // The request has the client's default timeouts, so the caller's are applied here.
    const { timeoutMs = Infinity, totalTimeoutMs = Infinity, signal } = options;
    const limit = totalTimeoutMs < timeoutMs ? "totalTimeoutMs" : "timeoutMs";
    const limitMs = Math.min(checkLimit("timeoutMs", timeoutMs), checkLimit("totalTimeoutMs", totalTimeoutMs));
    try {
      const page = await withTimeout(
        limitMs,
        runWithSignals(() => this.#response, signal),
      );
      if (page) return page;
    } catch (error) {
      if (hasCode(error, "rpc_error", "http_error", "connection_lost", "connect_failed")) return undefined;
      throw error;
    }
    const message = `Request tools/list timed out: no response within limits.${limit}=${limitMs}.`;
    throw new ErawireError("timeout", message, { limit });
  }
}
