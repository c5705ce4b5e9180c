// Handles one client's messages on any transport: selects the era, responds to each request once, and cancels.
import { isObject, parseJson } from "../jsonrpc/json.ts";
import type { Message, RequestId } from "../jsonrpc/messages.ts";
import { encodeError, encodeResult, INVALID_REQUEST, PARSE_ERROR, RpcError, toMessage } from "../jsonrpc/messages.ts";
import { META_PROTOCOL_VERSION } from "../protocol/constants.ts";
import type { Result } from "../protocol/types.ts";
import { createUnknownMethodError } from "./features.ts";
import { LegacySession } from "./legacy.ts";
import { handleModernRequest } from "./modern.ts";
import { getHttpStatus } from "./modern-validation.ts";
import type { IncomingRequest, RequestTransport, ServedEra, Server } from "./server.ts";
import { toRpcError } from "./tasks.ts";

type RequestMessage = Extract<Message, { kind: "request" }>;

/** An HTTP status and a JSON-RPC response. `text` is absent for a notification, a response or a cancelled request. */
export type EncodedResponse = { status: number; text?: string };

export function createErrorResponse(status: number, message: string, id?: RequestId): EncodedResponse {
  return { status, text: encodeError(id, { code: INVALID_REQUEST, message }) };
}

export const PARSE_ERROR_RESPONSE = {
  status: 400,
  text: encodeError(undefined, { code: PARSE_ERROR, message: "This is not JSON." }),
};

/** The `_meta` of a request identifies its era (basic/versioning, "Backward Compatibility"). */
export function hasModernMeta(message: Message | undefined): boolean {
  return message?.kind === "request" && isObject(message.params._meta) && META_PROTOCOL_VERSION in message.params._meta;
}

export class Connection {
  session: LegacySession | undefined;
  readonly #server: Server;
  readonly #era: ServedEra;
  readonly #send: (text: string) => void;
  readonly #inFlight = new Map<unknown, AbortController>();

  /** `send` writes messages that belong to no request stream. A transport that has selected the era passes `era`. */
  constructor(server: Server, send: (text: string) => void, era: ServedEra = server.era) {
    this.#era = era;
    this.#server = server;
    this.#send = send;
  }

  /** For transports on which all messages share one stream. */
  async receive(text: string): Promise<void> {
    const response = await this.handleMessage(parseJson(text), { send: this.#send });
    if (response.text !== undefined) this.#send(response.text);
  }

  /** `value` is undefined if the message was not valid JSON. */
  async handleMessage(value: unknown, transport: RequestTransport): Promise<EncodedResponse> {
    if (value === undefined) return PARSE_ERROR_RESPONSE;
    if (!Array.isArray(value)) return this.#handleSingleMessage(value, transport);
    if (this.session?.revision !== "2025-03-26" || value.length === 0) {
      return createErrorResponse(400, "A batch needs a 2025-03-26 session, and at least one message.");
    }
    const responses = await Promise.all(value.map((item) => this.#handleSingleMessage(item, transport)));
    const texts = responses.flatMap(({ text }) => text ?? []);
    if (texts.length > 0) return { status: 200, text: `[${texts.join(",")}]` };
    return { status: responses.every(({ status }) => status === 202) ? 202 : 200 };
  }

  close(): void {
    this.session?.close();
    for (const controller of this.#inFlight.values()) controller.abort();
  }

  async #handleSingleMessage(value: unknown, transport: RequestTransport): Promise<EncodedResponse> {
    const message = toMessage(value);
    if (!message) return createErrorResponse(400, "This is not a JSON-RPC 2.0 message.");
    if (message.kind === "request") return this.#handleRequest(message, transport);
    if (message.kind !== "notification") this.session?.onResponse(message);
    else if (message.method === "notifications/initialized") this.session?.start();
    else if (message.method === "notifications/cancelled") this.#inFlight.get(message.params.requestId)?.abort();
    return { status: 202 };
  }

  async #handleRequest(message: RequestMessage, transport: RequestTransport): Promise<EncodedResponse> {
    const { id, method, params } = message;
    const controller = new AbortController();
    const meta = isObject(params._meta) ? params._meta : {};
    const request = { server: this.#server, id, method, params, meta, signal: controller.signal, transport };
    const isModern = this.#isModern(message);

    let response: EncodedResponse;
    this.#inFlight.set(id, controller);
    try {
      const result = await (isModern ? handleModernRequest(request) : this.#handleLegacyRequest(request));
      response = { status: 200, text: encodeResult(id, result) };
    } catch (failure) {
      const error = toRpcError(failure);
      response = { status: isModern ? getHttpStatus(error) : 200, text: encodeError(id, error) };
    }
    this.#inFlight.delete(id);
    return request.signal.aborted ? { status: 200 } : response;
  }

  #isModern(message: RequestMessage): boolean {
    if (this.#era !== "both") return this.#era === "modern";
    const isAllowedBeforeSession = message.method === "initialize" || message.method === "ping";
    return hasModernMeta(message) || !(this.session || isAllowedBeforeSession);
  }

  async #handleLegacyRequest(request: IncomingRequest): Promise<Result> {
    if (request.method === "ping") return {};
    if (request.method === "initialize") {
      if (this.session) throw new RpcError(INVALID_REQUEST, "This session is already initialized.");
      this.session = new LegacySession(request, this.#send);
      return this.session.createInitializeResult();
    }
    if (this.session) return this.session.handleRequest(request);
    if (request.method === "server/discover") throw createUnknownMethodError(request.method);
    throw new RpcError(INVALID_REQUEST, "Send initialize first.");
  }
}
