// Receives live client messages, identifies the sender, selects an interaction and starts its playback.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { type JsonObject, parseJson } from "../../jsonrpc/json.ts";
import { type ErrorObject, encodeError, encodeResult, INTERNAL_ERROR } from "../../jsonrpc/messages.ts";
import { joinHeaders } from "../../net/headers.ts";
import { readBody, sendText } from "../../net/loopback-server.ts";
import { DEFAULT_LIMITS } from "../../protocol/limits.ts";
import { extractMessages } from "../decoder.ts";
import type { Frame } from "../format.ts";
import { ClientRouter } from "./client-router.ts";
import { Matcher } from "./matching.ts";
import {
  type LineSink,
  LiveClient,
  type Output,
  Playback,
  type PlaybackHooks,
  type ReplayContext,
} from "./playback.ts";
import type { ClientMessage, Interaction } from "./script.ts";
import { getMethod, getRequests, getSessionId, getUrlPath, isOperation } from "./script.ts";
import { buildScript } from "./script-builder.ts";

export const INVALID_BODY_MESSAGE = "The request body is not a JSON-RPC message.";

export interface ReplayHooks extends PlaybackHooks {
  /** Replaces the matcher. It may return the same interaction any number of times. */
  selectInteraction?(incoming: ClientMessage, candidates: readonly Interaction[]): Interaction | undefined;
  /** Called for a message that matches no interaction. A returned message is sent instead of the mismatch error. */
  unmatched?(incoming: ClientMessage): JsonObject | undefined;
  /** True if each client launches its own replay, which then cannot know which recorded client it serves. */
  isSingleProcess?: boolean;
  /** The arguments of tools and prompts that may differ from the trace, such as "timestamp" or "filter.since". */
  ignoreArguments?: readonly string[];
}

/** The sender of an HTTP request. If the sender is ambiguous, `error` is the response to send. */
type Sender = { client: LiveClient; error?: ErrorObject };

export class Replay {
  readonly router = new ClientRouter(() => new LiveClient());
  readonly #context: ReplayContext;
  readonly #hooks: ReplayHooks;
  #processCount = 0;

  constructor(frames: readonly Frame[], hooks: ReplayHooks = {}) {
    const script = buildScript(frames);
    const matcher = new Matcher(script, hooks.isSingleProcess, hooks.ignoreArguments);
    const sharedClient = hooks.selectInteraction && new LiveClient();
    this.#context = { script, matcher, router: this.router, playbacks: new Map(), sharedClient, hooks };
    this.#hooks = hooks;
  }

  /** Simulates one server process. With `sender`, it serves a single HTTP request instead. */
  openLines(target: LineSink, sender?: Sender): { receive(line: string): void; close(): void } {
    const client = sender?.client ?? this.#context.sharedClient ?? this.router.connectClient();
    let isOpen = true;
    const sink: LineSink = {
      write: (line) => isOpen && target.write(line),
      stderr: (text) => isOpen && target.stderr?.(text),
      eof: () => isOpen && target.eof?.(),
      exit: (code, signal) => isOpen && target.exit?.(code, signal),
    };
    const output = { client, sink };
    const { processStarts } = this.#context.script;
    const start = sender ? undefined : (processStarts[this.#processCount++] ?? processStarts.at(-1));
    if (start) void new Playback(this.#context, start, start, output).run();
    return {
      receive: (line) => {
        const fallback = this.#receiveMessage(parseClientMessage(line), output, sender);
        if (fallback) sink.write(fallback);
      },
      close: () => {
        isOpen = false;
      },
    };
  }

  readonly handle = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const incoming = await readClientMessage(request, response);
    if (!incoming) return;
    const sender = this.findSender(incoming, request.socket);
    const fallback = this.#receiveMessage(incoming, { client: sender.client, response }, sender);
    if (fallback === undefined) return;
    if (request.method !== "POST") return sendText(response, 405, `The trace has no such ${request.method} request.`);
    if (incoming.messages.length === 0) return sendText(response, 400, INVALID_BODY_MESSAGE);
    // HTTP+SSE sends every response on the event stream.
    const isEndpoint = this.#context.script.endpoints.has(getUrlPath(request.url ?? ""));
    const stream = isEndpoint ? sender.client.eventStream?.output.response : undefined;
    if (fallback !== "" && stream?.writableEnded === false) stream.write(`event: message\ndata: ${fallback}\n\n`);
    if (fallback === "" || stream) return void response.writeHead(202).end();
    const isDiscovery = getRequests(incoming).some(({ method }) => method === "server/discover");
    response.writeHead(isDiscovery ? 400 : 200, { "content-type": "application/json" }).end(fallback);
  };

  findSender(incoming: ClientMessage, socket: Socket): Sender {
    const { script, matcher, sharedClient } = this.#context;
    if (sharedClient) return { client: sharedClient };
    const isHttpSseStream = incoming.http?.method === "GET" && script.endpoints.size > 0 && !getSessionId(incoming);
    if (isHttpSseStream) return { client: this.router.connectClient() };
    const clients = this.router.findClients(incoming, socket);
    const matches = (clients.length > 1 && isOperation(incoming) ? clients : []).flatMap((client) => {
      const { interaction } = matcher.findMatch({ incoming, position: client.position, isOverHttp: true });
      return interaction ? [{ client, interaction }] : [];
    });
    const [first] = matches;
    const client = first?.client ?? (clients[0] as LiveClient);
    this.router.addRequest(client, clients, incoming, socket);
    if (!first || matches.every((match) => matcher.hasSameResponse(match.interaction, first.interaction))) {
      return { client };
    }
    this.router.markAmbiguous(clients);
    const message =
      `This request has no session id, and ${matches.length} clients at different positions in the trace may have ` +
      "sent it. Give each client its own name in clientInfo, or its own replay.";
    return { client, error: { code: INTERNAL_ERROR, message } };
  }

  /** Starts a playback and returns undefined. If nothing matches, returns the fallback response, which may be "". */
  #receiveMessage(incoming: ClientMessage, output: Output, sender: Sender | undefined): string | undefined {
    const { script, matcher, sharedClient } = this.#context;
    const { position, responseWaiters } = output.client;
    // The new session may receive the id of the expired one.
    if (getMethod(incoming) === "initialize") output.client.expiry = undefined;
    let error = sender?.error;
    let interaction = findExpiryInteraction(incoming, output.client);
    interaction ??= this.#hooks.selectInteraction?.(incoming, script.interactions);
    if (!interaction && !sharedClient && !error) {
      ({ interaction, error } = matcher.consumeMatch({ incoming, position, isOverHttp: sender !== undefined }));
    }
    if (interaction) void new Playback(this.#context, interaction, incoming, output).run();
    for (const message of incoming.messages) {
      if (!("method" in message)) responseWaiters.get(String(message.id))?.shift()?.({ message, interaction });
    }
    if (interaction) return undefined;

    const hookResponse = this.#hooks.unmatched?.(incoming);
    if (hookResponse) return JSON.stringify(hookResponse);
    const responses = getRequests(incoming).map((request) => {
      // Clients send pings on their own timers, so a trace cannot contain all of them.
      if (request.method === "ping") return encodeResult(request.id, {});
      return encodeError(request.id, error ?? matcher.createMismatchError(request, position));
    });
    return Array.isArray(incoming.json) && responses.length > 0 ? `[${responses.join(",")}]` : (responses[0] ?? "");
  }
}

/** A client may verify an expiry with a ping that the trace does not contain. That ping receives the same rejection. */
function findExpiryInteraction(incoming: ClientMessage, { expiry }: LiveClient): Interaction | undefined {
  if (!expiry || !isPingInSession(incoming, expiry.incoming)) return undefined;
  const rejected = expiry.interaction;
  const isLaterPing = (other: Interaction) => other.frame.seq > rejected.frame.seq && isPingInSession(other, rejected);
  return rejected.client.interactions.some(isLaterPing) ? undefined : rejected;
}

function isPingInSession(incoming: ClientMessage, sessionMessage: ClientMessage): boolean {
  return getMethod(incoming) === "ping" && getSessionId(incoming) === getSessionId(sessionMessage);
}

/** Responds with 413 and returns undefined if the body exceeds `maxMessageBytes`. */
export async function readClientMessage(request: IncomingMessage, response: ServerResponse) {
  const { maxMessageBytes } = DEFAULT_LIMITS;
  const body = await readBody(request, maxMessageBytes);
  if (!body) return void sendText(response, 413, `The request body exceeds maxMessageBytes=${maxMessageBytes}.`);
  const url = `http://${request.headers.host}${request.url}`;
  const http = { method: request.method ?? "", url, headers: joinHeaders(request.headersDistinct) };
  return parseClientMessage(body.toString(), http);
}

function parseClientMessage(text: string, http?: ClientMessage["http"]): ClientMessage {
  const json = parseJson(text);
  return { text, json, messages: extractMessages(json), http };
}
