// Extracts messages from frames. A trace contains raw text, so a message may be a line, an HTTP body or the data of an
// SSE event, and may span several frames.
import { createParser, type EventSourceMessage, type EventSourceParser } from "eventsource-parser";
import { isObject, parseJson } from "../jsonrpc/json.ts";
import { type Message, toMessage } from "../jsonrpc/messages.ts";
import type { HeaderMap, Party } from "../protocol/wire-event.ts";
import { BoundedMap } from "../util/bounded-map.ts";
import type { Frame, FrameOf } from "./format.ts";

/** Bounds memory for a trace that omits its `end` frames. */
export const MAX_OPEN_EXCHANGES = 20_000;

/** One HTTP request and, once it has arrived, its response. */
export interface Exchange {
  request: FrameOf<"request">;
  response?: FrameOf<"response">;
  /** The stream's latest SSE `retry` value, in milliseconds. */
  retry?: number;
}

/** One line, one HTTP body or one SSE event. */
export interface Payload {
  /** The frame that completed the payload. */
  frame: Frame;
  from: Party;
  text: string;
  /** The value of `text`, or undefined if it is not JSON. */
  json: unknown;
  /** Several for a batch. Empty if `text` is not JSON-RPC or the exchange is not MCP. */
  messages: Message[];
  exchange?: Exchange;
  /** Present for an SSE event. */
  event?: SseFields;
}

type SseFields = { name?: string; id?: string };

/** A frame with its decoding, which the auditor and the explainer can share. */
export interface DecodedFrame {
  frame: Frame;
  /** The exchange on the frame's channel. Later frames update it. */
  exchange: Exchange | undefined;
  payloads: Payload[];
}

interface ExchangeState {
  exchange: Exchange;
  /** Set if the body is SSE. The parser handles a BOM and every line terminator, even across chunks. */
  parser?: EventSourceParser;
  /** The chunks of any other body. */
  chunks: string[];
}

export function isEventStream(headers: HeaderMap | undefined): boolean {
  return /^\s*text\/event-stream/i.test(headers?.["content-type"] ?? "");
}

/** Retains only the open exchanges, so memory does not depend on the length of the trace. */
export class Decoder {
  readonly #openExchanges = new BoundedMap<number, ExchangeState>(MAX_OPEN_EXCHANGES);
  readonly #events: EventSourceMessage[] = [];

  /** Returns the open exchange on `channel`, or undefined after its `end` frame. */
  exchangeOf(channel: number): Exchange | undefined {
    return this.#openExchanges.get(channel)?.exchange;
  }

  /** Like `push`, but also returns the exchange that `frame` starts, continues or ends. */
  decodeFrame(frame: Frame): DecodedFrame {
    const previousExchange = this.exchangeOf(frame.channel);
    const payloads = this.push(frame);
    return { frame, exchange: frame.type === "request" ? this.exchangeOf(frame.channel) : previousExchange, payloads };
  }

  /** Returns the payloads that `frame` completes. Frames must be pushed in order. */
  push(frame: Frame): Payload[] {
    if (frame.type === "line") return [createPayload(frame, frame.from, frame.text)];
    if (frame.type === "request") {
      const exchange = { request: frame };
      this.#openExchanges.set(frame.channel, { exchange, chunks: [] });
      return frame.body ? [createPayload(frame, "client", frame.body, exchange)] : [];
    }

    const state = this.#openExchanges.get(frame.channel);
    if (!state) return [];
    if (frame.type === "response") this.#startResponse(state, frame);
    if (frame.type === "body") return this.#addBodyChunk(state, frame);
    if (frame.type !== "end") return [];

    this.#openExchanges.delete(frame.channel);
    const text = state.chunks.join("");
    return text.trim() === "" ? [] : [createPayload(frame, "server", text, state.exchange)];
  }

  #startResponse(state: ExchangeState, response: FrameOf<"response">): void {
    state.exchange.response = response;
    if (!isEventStream(response.headers)) return;
    state.parser = createParser({
      onEvent: (event) => this.#events.push(event),
      onRetry: (retry) => {
        state.exchange.retry = retry;
      },
    });
  }

  #addBodyChunk({ exchange, parser, chunks }: ExchangeState, frame: FrameOf<"body">): Payload[] {
    if (parser) {
      parser.feed(frame.text);
      const events = this.#events.splice(0);
      return events.map(({ data, event, id }) => createPayload(frame, "server", data, exchange, { name: event, id }));
    }
    // A first chunk that is complete JSON is a payload immediately. Any other body is complete at its `end` frame.
    const payload = chunks.length === 0 && createPayload(frame, "server", frame.text, exchange);
    if (payload && (isObject(payload.json) || Array.isArray(payload.json))) return [payload];
    chunks.push(frame.text);
    return [];
  }
}

function createPayload(frame: Frame, from: Party, text: string, exchange?: Exchange, event?: SseFields): Payload {
  const json = parseJson(text);
  const messages = exchange?.request.purpose ? [] : extractMessages(json);
  return { frame, from, text, json, messages, exchange, event };
}

/** Returns all payloads of `frames`, in order. */
export function decode(frames: Iterable<Frame>): Payload[] {
  const decoder = new Decoder();
  return [...frames].flatMap((frame) => decoder.push(frame));
}

/** Returns the valid messages in `json`, which may be a single message or a batch. */
export function extractMessages(json: unknown): Message[] {
  if (Array.isArray(json)) return json.map(toMessage).filter((message) => message !== undefined);
  const message = toMessage(json);
  return message ? [message] : [];
}
