// Writes HTTP responses: a single response, and the legacy event stream that can span several responses.
import type { ServerResponse } from "node:http";
import type { HeaderMap } from "../protocol/wire-event.ts";
import type { ExchangeRecorder } from "../wire/server-recording.ts";
import type { EncodedResponse } from "./connection.ts";

const RETRY_MS = 100;
const MAX_REPLAYED_EVENTS = 1_000;
const SSE_HEADERS = { "content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no" };

export class ResponseWriter {
  readonly headers: HeaderMap = {};
  /** Called if the client closes the connection before the response has ended. */
  onClientAbort = (): void => {};
  readonly #response: ServerResponse;
  readonly #recorder: ExchangeRecorder;

  constructor(response: ServerResponse, recorder: ExchangeRecorder) {
    this.#response = response;
    this.#recorder = recorder;
    response.on("close", () => {
      if (response.writableEnded) return;
      recorder.recordEnd("client");
      this.onClientAbort();
    });
  }

  get isOpen(): boolean {
    return !this.#response.writableEnded && !this.#response.destroyed;
  }

  startEventStream(): void {
    if (this.#response.headersSent || !this.isOpen) return;
    this.#writeHead(200, SSE_HEADERS);
    this.#response.flushHeaders();
  }

  /** `fields` are the lines of one event. */
  writeEvent(...fields: string[]): void {
    this.startEventStream();
    if (!this.isOpen) return;
    const text = `${fields.join("\n")}\n\n`;
    this.#recorder.recordBody(text);
    this.#response.write(text);
  }

  /** Ends the response. `text` is sent as a JSON body, or as the last event if the event stream has started. */
  end({ status, text }: EncodedResponse = { status: 200 }): void {
    if (!this.isOpen) return;
    if (this.#response.headersSent || (status === 200 && text === undefined)) {
      // A cancelled request must also get one of the two content types, and only an event stream can be empty.
      if (text === undefined) this.startEventStream();
      else this.writeEvent(`data: ${text}`);
      this.#response.end();
    } else {
      const jsonHeaders = { "content-type": "application/json", "content-length": `${Buffer.byteLength(text ?? "")}` };
      this.#writeHead(status, text ? jsonHeaders : {});
      if (text) this.#recorder.recordBody(text);
      this.#response.end(text);
    }
    this.#recorder.recordEnd("server");
  }

  #writeHead(status: number, contentHeaders: HeaderMap): void {
    const headers = { ...contentHeaders, ...this.headers };
    this.#recorder.recordResponse(status, headers);
    this.#response.writeHead(status, headers);
  }
}

/** An event id has the form "STREAM-NUMBER" (2025-11-25 basic/transports, "Resumability and Redelivery"). */
export class ResumableStream {
  writer: ResponseWriter;
  readonly #id: string;
  readonly #events: { number: number; text: string }[] = [];
  #lastEventNumber = 0;
  #isEnded = false;

  /** Sends no priming event before 2025-11-25, because those clients would parse it as a malformed message. */
  constructor(id: string, writer: ResponseWriter, revision: string) {
    this.#id = id;
    this.writer = writer;
    if (revision >= "2025-11-25") writer.writeEvent(`id: ${id}-0`, `retry: ${RETRY_MS}`, "data: ");
    else writer.startEventStream();
  }

  send(text: string): void {
    const event = { number: ++this.#lastEventNumber, text };
    if (this.#events.push(event) > MAX_REPLAYED_EVENTS) this.#events.shift();
    this.#writeEvent(event);
  }

  end(): void {
    this.#isEnded = true;
    this.writer.end();
  }

  resume(writer: ResponseWriter, lastEventNumber: number): void {
    this.writer.end();
    this.writer = writer;
    writer.startEventStream();
    for (const event of this.#events) if (event.number > lastEventNumber) this.#writeEvent(event);
    if (this.#isEnded) writer.end();
  }

  #writeEvent({ number, text }: { number: number; text: string }): void {
    this.writer.writeEvent(`id: ${this.#id}-${number}`, `data: ${text}`);
  }
}
