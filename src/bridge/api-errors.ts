// Classifies errors from the Messages API. They are recognized by their fields, so that the SDK need not be loaded.
import type { APIError } from "@anthropic-ai/sdk";
import { ErawireError, type ErrorCode, toAbortError } from "../protocol/errors.ts";
import { getErrorMessage } from "../util/errors.ts";

export const NO_CREDENTIALS_MESSAGE = "There are no credentials for Claude.";
export const API_KEY_HINT =
  "Set ANTHROPIC_API_KEY in the environment or in a .env file. Keys are at https://platform.claude.com/settings/keys";

/** The part of a request that the API rejected, with the API's error `message`. */
export type ApiRejection = { message: string } & (
  | { kind: "media"; paths: string[] }
  | { kind: "tool"; index: number }
  /** `blockIndex` is set if the error concerns the tool definition in that block of message `index`. */
  | { kind: "message"; index: number; blockIndex: number | undefined }
  | { kind: "size" | "history" | "other" }
);

const SIZE_CODES: unknown[] = ["document_text_limit_exceeded", "request_json_values_limit_exceeded"];
/** These concern tools that were added or found during the conversation. Sending the current list resolves them. */
const HISTORY_CODES: unknown[] = ["tool_reference_unresolved", "tool_name_conflict", "available_tools_limit_exceeded"];

const ADVICE_BY_STATUS: Record<number, string> = {
  401: `The API key was rejected. ${API_KEY_HINT}`,
  402: "Check the account's billing in the Claude Console.",
  403: "Check that this key has access to this model.",
  404: "Check the model's name, and ANTHROPIC_BASE_URL if it is set.",
  429: "A rate or spend limit was exceeded. Wait and try again, or raise the limit in the Claude Console.",
  529: "Claude is overloaded. Try again in a minute, or choose another model.",
};

/** Returns undefined unless the request's content caused `error`. `errorCode` has precedence, as wording changes. */
export function parseRejection(error: unknown): ApiRejection | undefined {
  const { status, errorCode, details, apiMessage } = Object(error) as Partial<APIError>;
  if (status !== 400 && status !== 413) return undefined;
  const message = apiMessage ?? "(no message)";
  const { paths } = Object(details);
  if (Array.isArray(paths)) return { message, kind: "media", paths };
  if (status === 413 || SIZE_CODES.includes(errorCode)) return { message, kind: "size" };
  if (HISTORY_CODES.includes(errorCode)) return { message, kind: "history" };

  const [, toolIndex] = /^tools\.(\d+)/.exec(message) ?? [];
  if (toolIndex) return { message, kind: "tool", index: Number(toolIndex) };
  if (/bound to a different|signature/i.test(message)) return { message, kind: "history" };
  if (/prompt is too long|PDF pages|\d+ images/i.test(message)) return { message, kind: "size" };
  const [, index, blockIndex] = /^messages\.(\d+)(?:\.content\.(\d+)\S*\.definition)?/.exec(message) ?? [];
  // The remaining codes do not concern a server's content. For example, a spend limit also has status 400.
  if (!index) return errorCode ? undefined : { message, kind: "other" };
  return { message, kind: "message", index: Number(index), blockIndex: blockIndex ? Number(blockIndex) : undefined };
}

/** Converts an SDK error to an `ErawireError`, and returns any other error unchanged. `advice` replaces the default. */
export function convertApiError(error: unknown, signal?: AbortSignal, advice?: string): unknown {
  if (signal?.aborted) return toAbortError(signal);
  const { name, status, type, apiMessage, requestID, headers } = Object(error) as Partial<APIError>;
  const createError = (code: ErrorCode, message: string) => new ErawireError(code, message, { cause: error, status });

  if (name === "CredentialsError") return createError("unauthorized", `${NO_CREDENTIALS_MESSAGE} ${API_KEY_HINT}`);
  if (name?.startsWith("APIConnection")) {
    const hint = "Check the network, HTTPS_PROXY and ANTHROPIC_BASE_URL.";
    return createError("connect_failed", `Cannot connect to Claude's API (${getRootCauseMessage(error)}). ${hint}`);
  }
  if (status === undefined) {
    if (name !== "AnthropicError" && !type) return error;
    const cause = apiMessage ?? getRootCauseMessage(error);
    return createError("connection_lost", `Claude's reply is incomplete (${cause}), so no call in it ran. Try again.`);
  }

  const detail = `${apiMessage ?? "(no message)"}${requestID ? ` (${requestID})` : ""}`;
  const kind = parseRejection(error)?.kind;
  const hint = advice ?? getAdvice(status, kind, headers?.get("retry-after"));
  const message = `Claude's API returned HTTP ${status}: ${detail}${hint ? `\n${hint}` : ""}`;
  if (status === 401 || status === 403) return createError("unauthorized", message);
  return createError(kind === "size" ? "limit_exceeded" : "http_error", message);
}

function getAdvice(status: number, kind?: ApiRejection["kind"], retryAfter?: string | null): string | undefined {
  if (kind === "size") return "The conversation is too long. Start a new one, shorten the input, or use fewer servers.";
  if (kind === "tool") return "If this model does not support tool search, disable it or choose another model.";
  if (status === 429 && retryAfter) return `A rate limit was exceeded. Wait ${retryAfter} seconds and try again.`;
  return ADVICE_BY_STATUS[status] ?? (status >= 500 ? "This is a server error. Try again in a minute." : undefined);
}

function getRootCauseMessage(error: unknown): string {
  return error instanceof Error && error.cause ? getRootCauseMessage(error.cause) : getErrorMessage(error);
}
