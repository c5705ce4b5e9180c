// Performs the steps of one interaction for one live client, with that client's ids, session and secrets.
import type { ServerResponse } from "node:http";
import { isNumber, parseJson } from "../../jsonrpc/json.ts";
import { encodeError, INTERNAL_ERROR, type Message } from "../../jsonrpc/messages.ts";
import { sendText } from "../../net/loopback-server.ts";
import { getErrorMessage } from "../../util/errors.ts";
import type { Frame, FrameOf } from "../format.ts";
import { getMeta } from "../request-index.ts";
import type { ClientRouter } from "./client-router.ts";
import { type Edit, editJson } from "./json-edit.ts";
import { type Matcher, Position } from "./matching.ts";
import type { Chunk, ClientMessage, Interaction, Reference, Script, Step, TextStep } from "./script.ts";
import { getMethod, getRequests, getSessionId, isDisconnection, isOperation } from "./script.ts";

/** These describe the recorded encoding and connection, which are not replayed. Recorded cookies are placeholders. */
const STALE_HEADER =
  /^(?:content-(?:length|encoding)|transfer-encoding|connection|keep-alive|alt-svc|date|set-cookie)$/;
/** A `skipped` frame is replayed as filler text of at most this size, which exceeds every client's limit. */
const MAX_SKIPPED_BYTES = 256 * 1024 * 1024;

/** The output of one simulated server process. */
export interface LineSink {
  write(line: string): void;
  stderr?(text: string): void;
  eof?(): void;
  exit?(code: number | null, signal: string | null): void;
}

/** The destination of a playback: `sink` on stdio, and `response` over HTTP. */
export type Output = { client: LiveClient; sink?: LineSink; response?: ServerResponse };
/** A client's response to a server request, and the interaction that it matched. */
type ClientResponse = { message: Message; interaction: Interaction | undefined };

export interface PlaybackHooks {
  /** Awaited before each server frame is sent. Other playbacks continue in the meantime. */
  beforeFrame?(frame: Frame): Promise<void> | void;
  /** Returns the text to send in place of `text`, which is part of the response to `incoming`. */
  transformText?(text: string, incoming: ClientMessage): string;
  /** The response headers to send as recorded, although they describe the recorded encoding or connection. */
  literalHeaders?: readonly string[];
}

/** The state that all playbacks of one replay share. */
export interface ReplayContext {
  script: Script;
  matcher: Matcher;
  router: ClientRouter<LiveClient>;
  /** The latest playback of each interaction, for any client. */
  playbacks: Map<Interaction, Playback>;
  /** Set if a hook selects the interactions. All traffic then counts as this client's, and only ids are substituted. */
  sharedClient?: LiveClient;
  hooks: PlaybackHooks;
}

export class LiveClient {
  readonly position = new Position();
  readonly playbacks = new Map<Interaction, Playback>();
  /** The writes that are deferred until the client opens each stream. */
  readonly backlogs = new Map<Interaction, (() => void)[]>();
  /** By the id of a server request. */
  readonly responseWaiters = new Map<string, ((clientResponse: ClientResponse) => void)[]>();
  /** The playback of the latest GET. */
  eventStream: Playback | undefined;
  /** The latest playback that rejected a request because its session had expired. */
  expiry: Playback | undefined;
}

export class Playback {
  readonly interaction: Interaction;
  readonly incoming: ClientMessage;
  readonly output: Output;
  readonly #context: ReplayContext;
  /** By the id of a server request. Most playbacks have none, so the map is allocated on first use. */
  #clientResponses: Map<string, Promise<ClientResponse>> | undefined;

  constructor(context: ReplayContext, interaction: Interaction, incoming: ClientMessage, output: Output) {
    this.#context = context;
    this.interaction = interaction;
    this.incoming = incoming;
    this.output = output;
  }

  /** Never rejects: a failure is reported to the client, and other playbacks continue. */
  async run(): Promise<void> {
    const { playbacks, matcher, sharedClient, hooks } = this.#context;
    const { http, steps } = this.interaction;
    playbacks.set(this.interaction, this);
    this.output.client.playbacks.set(this.interaction, this);
    if (http?.method === "GET") this.output.client.eventStream = this;
    try {
      for (const [index, step] of steps.entries()) {
        if (step.type === "wait") {
          const { message, interaction } = (await this.#clientResponses?.get(step.id)) ?? {};
          // Another recorded client may have sent a different response to a request with the same id.
          const isRecorded = interaction && (sharedClient || matcher.hasSameMatchKey(interaction, step.response));
          if (message && !isRecorded && this.#rejectRequest(steps.slice(index), message)) return;
        } else if (step.type === "frame") {
          if (hooks.beforeFrame) await hooks.beforeFrame(step.frame);
          this.#playFrame(step.frame, step.stream);
        } else {
          for (const { id } of step.payload ? getRequests(step.payload) : []) this.#expectResponse(String(id));
          for (const { frame, text } of this.#getLiveChunks(step)) {
            if (hooks.beforeFrame) await hooks.beforeFrame(frame);
            this.#writeText(step, hooks.transformText?.(text, this.incoming) ?? text);
          }
        }
      }
    } catch (error) {
      // A handwritten trace can contain data that HTTP cannot send, such as a line break in a header.
      this.#abort(`Frame ${this.interaction.frame.seq} cannot be replayed: ${getErrorMessage(error)}`);
    }
  }

  #playFrame(frame: Frame, stream: Interaction | undefined): void {
    const { client, sink, response } = this.output;
    if (frame.type === "exit" || (stream && isDisconnection(frame, stream, this.#context.script))) {
      // The next connection belongs to this client only if the recorded client sent more requests.
      const lastSeq = this.interaction.client.interactions.findLast(isOperation)?.frame.seq ?? 0;
      if (lastSeq > frame.seq) this.#context.router.markDisconnected(client, this.incoming);
      if (frame.type === "response") client.expiry = this;
    }

    if (frame.type === "response") this.#sendResponseHead(frame);
    else if (frame.type === "stderr") sink?.stderr?.(frame.text);
    else if (frame.type === "eof") sink?.eof?.();
    else if (frame.type === "exit") sink?.exit?.(frame.code, frame.signal);
    else if (frame.type === "skipped") sink?.write("x".repeat(Math.max(0, Math.min(frame.bytes, MAX_SKIPPED_BYTES))));
    else if (frame.type === "end" && stream) {
      // `response.write` buffers chunks until the next tick, and closing the socket sooner would discard them.
      const endResponse = (target: ServerResponse): unknown =>
        frame.by === "server" ? target.end() : setImmediate(() => target.socket?.destroySoon());
      if (stream === this.interaction && response) endResponse(response);
      else this.#runWhenOpen(stream, endResponse);
    }
  }

  #sendResponseHead(frame: FrameOf<"response">): void {
    const headers = Object.entries(frame.headers)
      .filter(([name]) => !STALE_HEADER.test(name) || this.#context.hooks.literalHeaders?.includes(name))
      .map(([name, value]) => [name, name === "location" ? this.#toLiveOrigin(value) : value]);
    const sessionId = this.#context.sharedClient ? undefined : this.#getLiveSessionId(frame);
    if (sessionId !== undefined) headers.push(["mcp-session-id", sessionId]);
    this.output.response?.writeHead(frame.status, Object.fromEntries(headers)).flushHeaders();
    for (const action of this.output.client.backlogs.get(this.interaction)?.splice(0) ?? []) action();
  }

  /** A legacy client receives a session id even if the trace has none, because nothing else identifies that client. */
  #getLiveSessionId({ status, headers }: FrameOf<"response">): string | undefined {
    const recordedId = headers["mcp-session-id"];
    if (getMethod(this.incoming) !== "initialize" || status !== 200) return recordedId && getSessionId(this.incoming);
    return this.#context.router.createSession(this.output.client, recordedId);
  }

  #writeText({ stream, references }: TextStep, text: string): void {
    if (stream) this.#runWhenOpen(stream, (response) => response.write(text));
    else (this.#findPlayback(references[0]?.request.interaction) ?? this).output.sink?.write(text);
  }

  #runWhenOpen(stream: Interaction, action: (response: ServerResponse) => void): void {
    const { response, client = this.output.client } = this.#findPlayback(stream)?.output ?? {};
    if (response?.headersSent && !response.writableEnded && !response.destroyed) action(response);
    else if (stream !== this.interaction) {
      client.backlogs.getOrInsert(stream, []).push(() => this.#runWhenOpen(stream, action));
    }
  }

  /** The step's chunks with live values substituted. Empty if its only reference has no live counterpart. */
  #getLiveChunks({ chunks, payload, references }: TextStep): Chunk[] {
    const edits: Edit[] = [];
    for (const reference of references) {
      const { interaction } = reference.request;
      const recordedId = getReferencedId(reference, interaction);
      const liveId = getReferencedId(reference, this.#findPlayback(interaction)?.incoming);
      if (liveId === undefined && references.length === 1) return [];
      if (liveId === undefined || liveId === recordedId) continue;
      edits.push({ path: reference.path, getLiveValue: (id) => (id === recordedId ? liveId : convertIdType(liveId)) });
    }

    const { matcher, router, sharedClient } = this.#context;
    let text = chunks.map((chunk) => chunk.text).join("");
    if (edits.length > 0) text = editJson(text, edits, payload?.event !== undefined);
    if (payload?.event?.name === "endpoint") {
      const url = router.createEndpoint(this.output.client, payload.text, this.incoming, !sharedClient);
      text = this.#toLiveOrigin(text.replace(/^(data: ?).*/m, (_, field) => field + url));
    } else if (payload?.json && !sharedClient) text = matcher.substituteSecrets(text, this.output.client.position);
    let end = 0;
    return chunks.map(({ frame, text: { length } }, index) => {
      const start = end;
      end += length;
      // A substitution may have moved a surrogate pair onto the chunk boundary.
      if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
      return { frame, text: text.slice(start, index === chunks.length - 1 ? undefined : end) };
    });
  }

  #expectResponse(id: string): void {
    const { promise, resolve } = Promise.withResolvers<ClientResponse>();
    this.#clientResponses = (this.#clientResponses ?? new Map()).set(id, promise);
    // The newest waiter is first, because an older one may belong to a client that has disconnected.
    this.output.client.responseWaiters.getOrInsert(id, []).unshift(resolve);
  }

  /** Sends a mismatch error for `clientResponse` instead of the result. False if `remainingSteps` has no result. */
  #rejectRequest(remainingSteps: Step[], clientResponse: Message): boolean {
    const isOwnId = ({ path, request }: Reference) => request.interaction === this.interaction && path[0] === "id";
    const result = remainingSteps.filter((step) => step.type === "text").find((step) => step.references.some(isOwnId));
    const [request] = this.incoming.messages;
    if (!result || request?.kind !== "request") return false;

    const { client, response } = this.output;
    const error = encodeError(request.id, this.#context.matcher.createMismatchError(clientResponse, client.position));
    this.#writeText(result, result.payload?.event ? `data: ${error}\n\n` : error);
    response?.end();
    return true;
  }

  #findPlayback(interaction: Interaction | undefined): Playback | undefined {
    if (!interaction || interaction === this.interaction) return interaction && this;
    const { playbacks, eventStream } = this.output.client;
    const playback = playbacks.get(interaction);
    // One client's call may have triggered a notification on another client's stream.
    if (interaction.client !== this.interaction.client) return playback ?? this.#context.playbacks.get(interaction);
    // A client that receives another recorded client's response receives it on its own GET stream.
    const isOtherStream = interaction.http?.method === "GET" && eventStream?.interaction.client !== interaction.client;
    return playback ?? (isOtherStream && !this.#context.sharedClient ? eventStream : undefined);
  }

  #toLiveOrigin(text: string): string {
    const getOrigin = ({ http }: ClientMessage) => /^\w+:\/\/[^/]*/.exec(http?.url ?? "")?.[0];
    const [recordedOrigin, liveOrigin] = [this.interaction, this.incoming].map(getOrigin);
    return recordedOrigin && liveOrigin ? text.replace(recordedOrigin, liveOrigin) : text;
  }

  #abort(message: string): void {
    const { sink, response } = this.output;
    if (response && !response.headersSent) sendText(response, 500, message);
    else response?.destroy();
    sink?.stderr?.(`${message}\n`);
    for (const { id } of getRequests(this.incoming)) sink?.write(encodeError(id, { code: INTERNAL_ERROR, message }));
  }
}

/** If the recorded server answered the id 1 with "1", the type of the live id is converted in the same way. */
function convertIdType(id: unknown): unknown {
  const parsed = typeof id === "string" ? parseJson(id) : undefined;
  return isNumber(parsed) ? parsed : String(id);
}

/** The id or the progress token in `incoming` that the reference refers to. */
function getReferencedId({ request, keyType }: Reference, incoming: ClientMessage | undefined): unknown {
  const message = incoming?.messages[request.index];
  if (message?.kind !== "request") return undefined;
  return keyType === "id" ? message.id : getMeta(message.params).progressToken;
}
