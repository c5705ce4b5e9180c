import { type ErrorObject, encodeError, INTERNAL_ERROR } from "../../jsonrpc/messages.ts";
import { decode, type Exchange } from "../decoder.ts";
import type { Frame, FrameOf } from "../format.ts";
import { mayBePrefetch } from "./script.ts";
import { buildScript } from "./script-builder.ts";

/** Converts an HTTP trace to the equivalent stdio trace. An HTTP error status becomes a JSON-RPC error. */
export function convertHttpToLines(frames: Frame[]): Frame[] {
  const payloads = decode(frames);
  const hasEndpoint = payloads.some(({ event }) => event?.name === "endpoint");
  const errors = new Map<Exchange | undefined, ErrorObject>();
  for (const { exchange, messages } of payloads) {
    if (messages[0]?.kind === "error") errors.set(exchange, messages[0].error);
  }
  // Clients that share a tap use the same ids concurrently, so each client is assigned its own channel.
  const { interactions, expiredChannels } = buildScript(frames);
  const channels = new Map(interactions.map(({ frame, client }) => [frame.channel, client.index]));

  return payloads.flatMap(({ frame, from, text, messages: [message], exchange }): Frame[] => {
    const { seq, time } = frame;
    const channel = channels.get(frame.channel) ?? 0;
    const line: FrameOf<"line"> = { seq, time, channel, type: "line", from, text: text.replace(/[\r\n]/g, " ") };
    const status = exchange?.response?.status ?? 200;
    // A client on stdio sends no prefetch, so one that failed must not answer its tools/list.
    if ((hasEndpoint || status > 404) && message && mayBePrefetch({ messages: [message] })) return [];
    if (status < 400) return message ? [line] : [];
    if (from === "server" || message?.kind !== "request") return [];

    // Session expiry and the fallback to HTTP+SSE exist only in HTTP, and the request is resent after each.
    if (expiredChannels.has(frame.channel) || (hasEndpoint && message.method === "initialize")) return [];
    // So is the probe after a gateway's error.
    if (message.method === "server/discover" && [429, 502, 503, 504].includes(status)) return [];
    const error = errors.get(exchange) ?? { code: INTERNAL_ERROR, message: `HTTP ${status}` };
    return [line, { ...line, from: "server", text: encodeError(message.id, error) }];
  });
}
