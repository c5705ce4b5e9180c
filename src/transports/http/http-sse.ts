// The deprecated HTTP+SSE transport. One GET stream carries every message from the server, and its first event gives
// the endpoint for POST requests (2024-11-05 basic/transports, "HTTP with SSE").
import type { EventSourceMessage } from "eventsource-parser";
import { ErawireError, hasCode, quoteTruncated } from "../../protocol/errors.ts";
import type { OutgoingMessage, Transport } from "../transport.ts";
import type { HttpRequest } from "./exchange.ts";
import { HttpTransport, resolveSameOriginUrl } from "./http-transport.ts";
import { createResponseError } from "./response-errors.ts";
import type { ResponseStream } from "./response-stream.ts";

export class HttpSseTransport extends HttpTransport implements Transport {
  /** The data of the `endpoint` event. */
  readonly #endpoint = new Promise<string>((resolve) => {
    // The session ends with its stream, so the end of the stream closes the connection.
    this.runWithStream(undefined, (stream) => this.#readEventStream(stream, resolve)).catch((error) =>
      this.listener.handleClose(error),
    );
  });

  async send({ text, id, http }: OutgoingMessage): Promise<void> {
    const headers = { "content-type": "application/json", ...http?.headers };
    await this.runWithStream(id, async (stream) => {
      const url = resolveSameOriginUrl(await this.#endpoint, this.target.url);
      const post: HttpRequest = { method: "POST", url, headers, body: text, isExact: http?.isExact };
      try {
        await (id === undefined ? this.sendOneWay(post) : this.sendRequest(stream, post));
      } catch (error) {
        if (!hasCode(error, "http_error")) throw error;
        // The query is omitted, because it holds the session id.
        const endpoint = quoteTruncated(this.listener.context.redactor.redactText(url.pathname));
        const message = `The POST to the endpoint that the server announced, ${endpoint}, failed. ${error.message}`;
        throw new ErawireError("http_error", message, { ...error });
      }
    });
  }

  async #readEventStream(stream: ResponseStream, onEndpoint: (endpoint: string) => void): Promise<never> {
    const onEvent = ({ event = "message", data }: EventSourceMessage): void => {
      if (event === "endpoint") onEndpoint(data);
      if (event === "message") this.listener.receiveMessage(data);
    };
    const headers = { accept: "text/event-stream" };
    const request: HttpRequest = { method: "GET", url: this.target.url, headers, onEvent, isSessionStream: true };
    const response = await this.sendRequest(stream, request);
    if (!response.isEventStream) throw createResponseError(response, this.listener.context);
    throw new ErawireError("connection_lost", "The server closed the HTTP+SSE stream.");
  }
}
