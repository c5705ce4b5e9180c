// Reads a decoded response body as one text or as server-sent events, within `maxMessageBytes`.
import { createParser, type EventSourceMessage, type EventSourceParser } from "eventsource-parser";
import { EDGE_BYTES } from "../../jsonrpc/lines.ts";
import { exceedsBytes } from "../../jsonrpc/message-limits.ts";
import { skipOversizedMessage } from "../oversized-messages.ts";
import type { TransportListener } from "../transport.ts";
import type { ResponseStream } from "./response-stream.ts";

const LF = 0x0a;
const CR = 0x0d;
/** "data: ", which does not count towards `maxMessageBytes`. */
const DATA_PREFIX_BYTES = 6;
/** An id with a control character cannot be sent as Last-Event-ID (RFC 9110, section 5.5). */
const RESUMABLE_ID = /^[\t\x20-\x7e\x80-\uffff]+$/;

export interface BodyHandler {
  /** Receives every part of the body, for the trace. */
  handleText(text: string): void;
  handleEvent(event: EventSourceMessage): void;
  handleOversizedMessage(): void;
}

/** "session" is the only event stream of an HTTP+SSE session, so it stays open after an oversized message. */
export type BodyKind = "text" | "events" | "session";

export class BodyReader {
  readonly #handler: BodyHandler;
  readonly #listener: TransportListener;
  readonly #isSessionStream: boolean;
  readonly #parser: EventSourceParser | undefined;
  /** The body so far, or the incomplete line of an event stream. */
  #chunks: Buffer[] = [];
  #byteCount = 0;
  /** Whether the last line was a `data` field, so that its event is incomplete. */
  #isInEvent = false;
  /** The start of a line that exceeds `maxMessageBytes`, while that line is skipped. */
  #skippedHead: string | undefined;
  #hasEnded = false;

  constructor(kind: BodyKind, stream: ResponseStream, handler: BodyHandler, listener: TransportListener) {
    this.#handler = handler;
    this.#listener = listener;
    this.#isSessionStream = kind === "session";
    this.#parser = kind === "text" ? undefined : this.#createParser(stream);
  }

  get isMessageIncomplete(): boolean {
    return this.#byteCount > 0 || this.#isInEvent;
  }

  push(chunk: Buffer): void {
    this.#readChunk(this.#skippedHead === undefined ? chunk : this.#skipLine(this.#skippedHead, chunk));
  }

  /** Returns the body, or "" for an event stream. */
  end(): string {
    this.#hasEnded = true;
    const text = this.flushText();
    if (!this.#parser) return text;
    // Some servers omit the blank line after the last event.
    this.#feedParser(`${text}\n\n`);
    return "";
  }

  /** Returns the buffered bytes as text, and reports them to the handler. */
  flushText(): string {
    const [first, second] = this.#chunks;
    const text = (second ? Buffer.concat(this.#chunks) : (first ?? "")).toString();
    this.#chunks = [];
    this.#byteCount = 0;
    if (text) this.#handler.handleText(text);
    return text;
  }

  #readChunk(chunk: Buffer): void {
    // An event stream is decoded in complete lines, so that no UTF-8 sequence is split.
    const completeLength = this.#parser ? Math.max(chunk.lastIndexOf(LF), chunk.lastIndexOf(CR)) + 1 : 0;
    if (completeLength > 0) {
      this.#chunks.push(chunk.subarray(0, completeLength));
      this.#feedParser(this.flushText());
    }
    if (completeLength === chunk.length) return;
    this.#chunks.push(chunk.subarray(completeLength));
    this.#byteCount += chunk.length - completeLength;
    if (this.#byteCount <= this.#listener.context.limits.maxMessageBytes + (this.#parser ? DATA_PREFIX_BYTES : 0))
      return;
    if (!this.#isSessionStream) {
      this.#failAsTooLarge();
      return;
    }
    this.#skippedHead = Buffer.concat(this.#chunks, Math.min(this.#byteCount, EDGE_BYTES))
      .toString()
      .replace(/^data:/, "");
    this.#skipLine(this.#skippedHead, Buffer.alloc(0));
  }

  /** Discards `chunk` up to the end of the oversized line, keeping only its tail. Returns what follows the line. */
  #skipLine(head: string, chunk: Buffer): Buffer {
    const lineEnd = Math.min(...[LF, CR].map((byte) => chunk.indexOf(byte)).filter((index) => index !== -1));
    const skipped = chunk.subarray(0, lineEnd);
    const tail = Buffer.from(Buffer.concat([...this.#chunks, skipped]).subarray(-EDGE_BYTES));
    const isComplete = lineEnd !== Infinity;
    this.#chunks = [tail];
    this.#byteCount += skipped.length;
    const tailText = isComplete ? tail.toString() : undefined;
    skipOversizedMessage(this.#listener, head, tailText, this.#byteCount);
    if (isComplete) {
      this.#chunks = [];
      this.#byteCount = 0;
      this.#skippedHead = undefined;
    }
    return chunk.subarray(lineEnd);
  }

  #feedParser(text: string): void {
    this.#parser?.feed(text);
    this.#isInEvent = text.startsWith("data", text.lastIndexOf("\n", text.length - 2) + 1);
  }

  #createParser(stream: ResponseStream): EventSourceParser {
    const { maxMessageBytes } = this.#listener.context.limits;
    return createParser({
      // The parser counts UTF-16 code units, and is fed only complete lines.
      maxBufferSize: maxMessageBytes + (this.#isSessionStream ? maxMessageBytes + 2 ** 20 : DATA_PREFIX_BYTES),
      onId: (id) => {
        // An event that the end of the stream truncates must be sent again, so its id is ignored.
        if (!this.#hasEnded) stream.lastEventId = RESUMABLE_ID.test(id) ? id : undefined;
      },
      onEvent: (event) => {
        const { data } = event;
        if (!exceedsBytes(data, maxMessageBytes)) this.#handler.handleEvent(event);
        else if (!this.#isSessionStream) this.#failAsTooLarge();
        else skipOversizedMessage(this.#listener, data.slice(0, EDGE_BYTES), data.slice(-EDGE_BYTES), data.length);
      },
      onRetry: (retryMs) => {
        stream.retryMs = retryMs;
      },
      onError: ({ type }) => {
        if (type === "max-buffer-size-exceeded") this.#failAsTooLarge();
      },
    });
  }

  #failAsTooLarge(): void {
    this.#chunks = [];
    this.#hasEnded = true;
    this.#handler.handleOversizedMessage();
  }
}
