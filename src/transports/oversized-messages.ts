// Skips a message that exceeds `maxMessageBytes` on a stream that all requests share. Only its own request fails.
import { extractResponseId } from "../jsonrpc/message-limits.ts";
import { createMessageSizeError } from "../protocol/limits.ts";
import type { TransportListener } from "./transport.ts";

/** A message that exceeds the limit by this much is treated as endless, and closes the connection. */
const ENDLESS_BYTES = 2 ** 30;

/** Called for each chunk of the message, with `tail` for the last. Returns true if it closed the connection. */
export function skipOversizedMessage(
  listener: TransportListener,
  head: string,
  tail: string | undefined,
  byteCount: number,
): boolean {
  const { limits, warn } = listener.context;
  const id = extractResponseId(head, tail);
  if (id !== undefined && listener.isPending(id)) listener.rejectRequest(id, createMessageSizeError(limits));
  if (id === undefined && tail !== undefined) warn("not_a_message", createMessageSizeError(limits).message);
  const isEndless = tail === undefined && byteCount > limits.maxMessageBytes + ENDLESS_BYTES;
  if (isEndless) listener.handleClose(createMessageSizeError(limits));
  return isEndless;
}
