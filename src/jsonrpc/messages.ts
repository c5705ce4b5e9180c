// JSON-RPC 2.0 messages: https://www.jsonrpc.org/specification

import { isEmptyArray, isNumber, isObject, type JsonObject, stringifyJson } from "./json.ts";
import type { ExactNumber } from "./numbers.ts";

export type RequestId = string | number | ExactNumber;

export interface ErrorObject {
  code: number;
  message: string;
  data?: unknown;
}

export type Message =
  | { kind: "request"; id: RequestId; method: string; params: JsonObject }
  | { kind: "notification"; method: string; params: JsonObject }
  | { kind: "result"; id: RequestId; result: unknown }
  | { kind: "error"; id: RequestId | undefined; error: ErrorObject };

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;

/** A request handler throws this to respond with that JSON-RPC error. */
export class RpcError extends Error {
  override readonly name = "RpcError";
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

export function isRequestId(value: unknown): value is RequestId {
  return isNumber(value) || typeof value === "string";
}

/** The client's ids are positive integers, but some servers return them as strings. Any other type gives NaN. */
export function parseClientRequestId(id: unknown): number {
  return typeof id === "number" || typeof id === "string" ? Number(id) : Number.NaN;
}

/** Converts a JSON value to a message, or returns undefined if it is not one. A null member counts as absent. */
export function toMessage(value: unknown): Message | undefined {
  // `jsonrpc` distinguishes a message from a JSON log line that has an `id` or a `method`.
  if (!isObject(value) || value.jsonrpc !== "2.0") return undefined;
  const id = isRequestId(value.id) ? value.id : undefined;
  const { method, result, error } = value;

  if (error != null) return { kind: "error", id, error: toErrorObject(error) };
  if (result != null && id !== undefined) return { kind: "result", id, result: isEmptyArray(result) ? {} : result };
  if (typeof method !== "string")
    return result === null && id !== undefined ? { kind: "result", id, result: {} } : undefined;
  const params = isObject(value.params) ? value.params : {};
  return id === undefined ? { kind: "notification", method, params } : { kind: "request", id, method, params };
}

/** A malformed error still means that the request failed, so missing members get defaults. */
export function toErrorObject(error: unknown): ErrorObject {
  const fields = isObject(error) ? error : { message: error };
  return {
    code: typeof fields.code === "number" ? fields.code : INTERNAL_ERROR,
    message: typeof fields.message === "string" ? fields.message : "(no message)",
    data: fields.data ?? undefined,
  };
}

/** Takes `params` as JSON text, which `encodeParams` builds. */
export function encodeRequest(id: number, method: string, paramsJson: string): string {
  return `{"jsonrpc":"2.0","id":${id},"method":${JSON.stringify(method)},"params":${paramsJson}}`;
}

export function encodeNotification(method: string, params?: object): string {
  return JSON.stringify({ jsonrpc: "2.0", method, params });
}

export function encodeResult(id: RequestId, result: object): string {
  return stringifyJson({ jsonrpc: "2.0", id, result });
}

export function encodeError(id: RequestId | undefined, { code, message, data }: ErrorObject): string {
  return JSON.stringify({ jsonrpc: "2.0", id, error: { code, message, data } });
}
