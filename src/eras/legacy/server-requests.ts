// Handles the requests that a legacy server sends. Each gets at most one response.

import { isObject, type JsonObject } from "../../jsonrpc/json.ts";
import { encodeError, encodeResult, INTERNAL_ERROR, type RequestId, RpcError } from "../../jsonrpc/messages.ts";
import { META_RELATED_TASK } from "../../protocol/constants.ts";
import { ErawireError, quoteTruncated } from "../../protocol/errors.ts";
import type { HttpOptions } from "../../transports/transport.ts";
import { getErrorMessage } from "../../util/errors.ts";
import type { Connection } from "../connection.ts";

/** Bounds memory if a server sends requests and does not read the responses. */
const MAX_OPEN_REQUESTS = 10_000;

export class ServerRequestHandler {
  readonly #connection: Connection;
  readonly #http: HttpOptions;
  readonly #pendingById = new Map<RequestId, { controller: AbortController; replyTo: number | undefined }>();
  #openCount = 0;

  constructor(connection: Connection, http: HttpOptions) {
    this.#connection = connection;
    this.#http = http;
  }

  async handleRequest(id: RequestId, method: string, params: JsonObject, replyTo: number | undefined): Promise<void> {
    if (this.#openCount >= MAX_OPEN_REQUESTS) {
      const message = `The server has ${MAX_OPEN_REQUESTS} requests pending, which is the limit. Further ones are ignored.`;
      this.#connection.context.warn("not_delivered", message);
      return;
    }
    this.#openCount++;
    const response = method === "ping" ? encodeResult(id, {}) : await this.#createResponse(id, method, params, replyTo);
    if (response) await this.#connection.sendOneWay(response, this.#http);
    this.#openCount--;
  }

  cancelRequest(id: unknown): void {
    this.#pendingById.get(id as RequestId)?.controller.abort();
  }

  /**
   * Client request `requestId` has failed. Its stream is closed, so the server cannot cancel the requests that it sent
   * there.
   */
  abortRequestsOnStream(requestId: number): void {
    for (const { controller, replyTo } of this.#pendingById.values()) {
      if (replyTo === requestId) controller.abort(new ErawireError("aborted", "The originating request has ended."));
    }
  }

  /** The response, or undefined if the server cancelled the request or the connection has ended. */
  async #createResponse(
    id: RequestId,
    method: string,
    params: JsonObject,
    replyTo: number | undefined,
  ): Promise<string | undefined> {
    const { warn } = this.#connection.context;
    const controller = new AbortController();
    this.#pendingById.set(id, { controller, replyTo });
    try {
      // On stdio nothing identifies the client request that waits for this input, so all timeouts are suspended.
      const result = await this.#connection.suspendTimeouts(
        this.#connection.requestInput(method, params, controller.signal),
      );
      // The server may send nothing until the user has completed the interaction at the URL.
      if (params.mode === "url" && result.action === "accept") this.#connection.disableIdleTimeout(replyTo);
      // 2025-11-25 basic/utilities/tasks, "Associating Task-Related Messages".
      const task = isObject(params._meta) ? params._meta[META_RELATED_TASK] : undefined;
      return encodeResult(id, task ? { ...result, _meta: { [META_RELATED_TASK]: task } } : result);
    } catch (error) {
      if (controller.signal.reason instanceof ErawireError)
        return encodeError(id, { code: INTERNAL_ERROR, message: getErrorMessage(error) });
      if (controller.signal.aborted || this.#connection.isEnded) return undefined;
      const responseError = error instanceof Error && error.cause instanceof RpcError ? error.cause : error;
      if (responseError instanceof RpcError) return encodeError(id, responseError);
      // Any other error from a handler may hold private data, so the server gets a generic one.
      warn("handler_failed", `Responded to ${quoteTruncated(method)} with an error. ${getErrorMessage(error)}`);
      return encodeError(id, { code: INTERNAL_ERROR, message: "The client could not answer" });
    } finally {
      this.#pendingById.delete(id);
    }
  }
}
