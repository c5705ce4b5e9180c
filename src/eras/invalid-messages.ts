// Server output that is not a usable message. It fails the request that it belongs to, or else gives a warning.
import { findDamagedResponse } from "../jsonrpc/damaged-response.ts";
import { isObject } from "../jsonrpc/json.ts";
import { EDGE_BYTES } from "../jsonrpc/lines.ts";
import { extractResponseId, parseJsonWithDepthLimit } from "../jsonrpc/message-limits.ts";
import { parseClientRequestId, toMessage } from "../jsonrpc/messages.ts";
import { ErawireError, quoteTruncated } from "../protocol/errors.ts";
import { createLimitError } from "../protocol/limits.ts";
import type { ClientContext } from "./context.ts";

/** How long a request waits for a valid response after one that is not valid JSON. */
const DAMAGED_RESPONSE_DELAY_MS = 500;

/** The part of a `Connection` that these functions use. */
interface Receiver {
  context: ClientContext;
  isPending(id: number): boolean;
  rejectRequest(id: number, error: ErawireError): void;
}

/** `text` exceeds `limits.maxNesting`. */
export function handleDeepMessage(receiver: Receiver, text: string, replyTo: number | undefined): void {
  const { limits, warn } = receiver.context;
  const error = createLimitError("A message from the server is nested too deeply", "maxNesting", limits);
  const id = extractResponseId(text.slice(0, EDGE_BYTES), text.slice(-EDGE_BYTES)) ?? replyTo;
  if (id === undefined) warn("not_a_message", error.message);
  else receiver.rejectRequest(id, error);
}

/** `text` is not JSON. It may be a log message that quotes a response, so the request fails only if no valid one follows. */
export function handleDamagedResponse(receiver: Receiver, text: string): void {
  const response = findDamagedResponse(text);
  if (!response || !receiver.isPending(response.id)) return;
  const quoted = quoteOutput(text, receiver.context);
  const message = `The response to request ${response.id} is not valid JSON: ${quoted}. A stdio server must log to stderr only.`;
  const parsed = toMessage(parseJsonWithDepthLimit(response.text, receiver.context.limits.maxNesting));
  const error = new ErawireError("invalid_response", message, {
    result: parsed?.kind === "result" ? parsed.result : undefined,
  });
  setTimeout(() => receiver.rejectRequest(response.id, error), DAMAGED_RESPONSE_DELAY_MS).unref();
}

/** `value`, which was parsed from `text`, is not a JSON-RPC message. */
export function handleInvalidMessage(
  receiver: Receiver,
  value: unknown,
  text: string,
  replyTo: number | undefined,
): void {
  const { context } = receiver;
  const isResponse = isObject(value) && value.jsonrpc === "2.0" && !("method" in value);
  const id = isResponse ? parseClientRequestId(value.id) : Number.NaN;
  if (receiver.isPending(id)) {
    const message = `The response to request ${id} has neither result nor error.`;
    receiver.rejectRequest(id, new ErawireError("invalid_response", message));
  } else if (replyTo === undefined) {
    // Other data on a request's own stream needs no warning: the request gets its response or an error.
    context.warn(
      "not_a_message",
      `Skipped server output that is not a JSON-RPC message: ${quoteOutput(text, context)}`,
    );
  }
}

function quoteOutput(text: string, { redactor }: ClientContext): string {
  return quoteTruncated(redactor.redactText(text.slice(0, 10_000)));
}
