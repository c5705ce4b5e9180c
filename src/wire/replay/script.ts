// The data model of replay. A script is a trace regrouped into interactions: each one is a client message together with
// the steps that the server performed because of it. script-builder.ts builds it, and playback.ts performs the steps.
import type { Message } from "../../jsonrpc/messages.ts";
import { META_PROTOCOL_VERSION } from "../../protocol/constants.ts";
import type { HeaderMap } from "../../protocol/wire-event.ts";
import type { Payload } from "../decoder.ts";
import type { Frame } from "../format.ts";
import { getMeta } from "../request-index.ts";

/** One line or one HTTP request from a client, recorded or live. */
export interface ClientMessage {
  text: string;
  json: unknown;
  messages: Message[];
  http?: { method: string; url: string; headers: HeaderMap };
}

export interface Interaction extends ClientMessage {
  frame: Frame;
  steps: Step[];
  client: RecordedClient;
  /** The `seq` of the frame that answered or cancelled the request, or `frame.seq` if there is none. */
  endSeq: number;
}

/** One client of the trace, including the processes or sessions that it opened after a disconnection. */
export interface RecordedClient {
  index: number;
  interactions: Interaction[];
}

export type Step =
  | TextStep
  | { type: "frame"; frame: Frame; stream?: Interaction }
  /** The remaining steps were recorded after the client's `response` to the server request with this `id`. */
  | { type: "wait"; id: string; response: Interaction };

/** A line, a body or an SSE event. `stream` is the HTTP request whose response contains it. */
export interface TextStep {
  type: "text";
  chunks: Chunk[];
  payload?: Payload;
  references: Reference[];
  stream?: Interaction;
}

export type Chunk = { frame: Frame; text: string };

/** A JSON path in a server message whose value is the id or the progress token of a client request. */
export interface Reference {
  path: (string | number)[];
  keyType: "id" | "token";
  request: RecordedRequest;
}

export interface RecordedRequest {
  interaction: Interaction;
  /** The index in `interaction.messages`, which has several elements for a batch. */
  index: number;
  method: string;
  /** While this is true, a server message that references no request may be attributed to this request. */
  isPending: boolean;
}

export interface Script {
  interactions: Interaction[];
  /** The clients that sent more than a handshake, in the order of their first such message. */
  clients: RecordedClient[];
  /** The clients that sent an `isModernOperation` message, in the order of their first one. */
  modernClients: RecordedClient[];
  /** For each process, the steps that precede the first client message. */
  processStarts: Interaction[];
  /** The paths of the HTTP+SSE `endpoint` events. */
  endpoints: Set<string>;
  /** The placeholders in a server's command line, environment, URL and request headers. */
  configuredPlaceholders: Set<string>;
  /** The channels of the requests that were rejected because their session had expired. */
  expiredChannels: Set<number>;
}

export function getMethod({ messages: [message] }: Pick<ClientMessage, "messages">): string | undefined {
  return message && "method" in message ? message.method : undefined;
}

export function getRequests({ messages }: Pick<ClientMessage, "messages">): Extract<Message, { kind: "request" }>[] {
  return messages.filter((message) => message.kind === "request");
}

export function getSessionId({ http }: Pick<ClientMessage, "http">): string | undefined {
  return http?.headers["mcp-session-id"];
}

export function getUrlPath(url: string): string {
  return URL.parse(url, "http://localhost")?.pathname ?? url;
}

export function isHandshake(incoming: ClientMessage): boolean {
  return getMethod(incoming) === "initialize" || getMethod(incoming) === "server/discover";
}

/** Whether `incoming` contains a request and is not a handshake. */
export function isOperation(incoming: ClientMessage): boolean {
  return !isHandshake(incoming) && getRequests(incoming).length > 0;
}

/** A client may send a modern tools/list beside its probe, before it knows the era or has a use for the list. */
export function mayBePrefetch(incoming: Pick<ClientMessage, "messages">): boolean {
  return getMethod(incoming) === "tools/list" && isModern(incoming);
}

/** Whether `incoming` is a modern request that a client does not send merely because it connects. */
export function isModernOperation(incoming: ClientMessage): boolean {
  return isModern(incoming) && !isHandshake(incoming) && !mayBePrefetch(incoming);
}

function isModern({ messages: [message] }: Pick<ClientMessage, "messages">): boolean {
  return message?.kind === "request" && META_PROTOCOL_VERSION in getMeta(message.params);
}

/** Whether `incoming` only opens a connection. In a trace of HTTP+SSE, a prefetch has no session, and so no client. */
export function isOpening(incoming: ClientMessage, { endpoints }: Script): boolean {
  return isHandshake(incoming) || (endpoints.size > 0 && mayBePrefetch(incoming));
}

/** Whether `frame`, which is part of the response to the interaction, ends the client's session. */
export function isDisconnection(frame: Frame, { http }: Interaction, { endpoints, expiredChannels }: Script): boolean {
  if (frame.type === "end") return frame.by !== "client" && http?.method === "GET" && endpoints.size > 0;
  return frame.type === "response" && expiredChannels.has(frame.channel);
}
