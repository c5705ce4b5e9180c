// Reports traffic to an observer from the server's side of a connection, for the built-in server, tap and conformance.
import { type LineHandlers, LineSplitter } from "../jsonrpc/lines.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import {
  allocateChannel,
  type HeaderMap,
  type HttpVersion,
  type Observer,
  type Party,
  type WireEvent,
} from "../protocol/wire-event.ts";

type RequestFields = Omit<Extract<WireEvent, { type: "request" }>, "type" | "channel">;

/** Records one HTTP exchange on a new channel, starting with its request. Calls after `recordEnd` are ignored. */
export class ExchangeRecorder {
  isEnded = false;
  readonly #channel = allocateChannel();
  readonly #observer: Observer | undefined;

  constructor(observer: Observer | undefined, request: RequestFields) {
    this.#observer = observer;
    observer?.({ type: "request", channel: this.#channel, ...request, body: request.body || undefined });
  }

  recordResponse(status: number, headers: HeaderMap, httpVersion: HttpVersion = "1.1"): void {
    if (!this.isEnded) this.#observer?.({ type: "response", channel: this.#channel, status, headers, httpVersion });
  }

  recordBody(text: string): void {
    if (!this.isEnded) this.#observer?.({ type: "body", channel: this.#channel, text });
  }

  recordEnd(by: Party | "network", error?: string): void {
    if (!this.isEnded) this.#observer?.({ type: "end", channel: this.#channel, by, error });
    this.isEnded = true;
  }
}

/** Splits the bytes that `from` writes into lines, and records each line before it calls `handlers`. */
export function createLineRecorder(
  observer: Observer | undefined,
  { channel, from }: { channel: number; from: Party },
  handlers?: LineHandlers,
): Pick<LineSplitter, "push" | "end"> {
  const lines = new LineSplitter(DEFAULT_LIMITS.maxMessageBytes, {
    onLine(text) {
      observer?.({ type: "line", channel, from, text });
      handlers?.onLine(text);
    },
    onOverflow(head, tail, bytes) {
      if (tail !== undefined) observer?.({ type: "skipped", channel, from, bytes });
      handlers?.onOverflow(head, tail, bytes);
    },
  });
  const end = (): void => {
    lines.end();
    observer?.({ type: "eof", channel, from });
  };
  return { push: (chunk) => lines.push(chunk), end };
}
