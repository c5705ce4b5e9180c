// The events that rules check. An event is emitted before it updates the connection, so a rule reads the prior state.
import type { JsonObject } from "../../jsonrpc/json.ts";
import type { HeaderMap, Party } from "../../protocol/wire-event.ts";
import type { Payload } from "../../wire/decoder.ts";
import type { AuditEvent, Exchange, Message, MethodCall, ObligationOutcome, Request } from "./connection.ts";
import type { InputRequest, ProbeResponse, TaskState } from "./state.ts";

/**
 * The recorder may run at either end or in between, so a party may have sent a frame before it received the previous
 * one. The auditor assumes that a frame was received only after this interval.
 */
export const RACE_WINDOW_MS = 2_000;
/** The time allowed for a response that needs no user interaction. */
export const RESPONSE_TIMEOUT_MS = 5_000;

export interface Events {
  /** A line, an HTTP body or the data of an SSE event that is required to be JSON-RPC. */
  payload: AuditEvent & { payload: Payload };
  /** Every message. It precedes the `request`, `notification` or `response` event for the same message. */
  message: Message;
  request: Request;
  /** A request that has `inputResponses` or `requestState`. It follows the `request` event. */
  retry: Request;
  notification: MethodCall;
  response: Response;
  /** A response whose `error` is an object. Like the next two, it follows the `response` event. */
  error: Response & { error: JsonObject };
  /** A response whose `resultType` is "input_required". */
  inputRequired: Response & { result: JsonObject };
  /** A response to a known request with the method's final result, and not a task or `input_required`. */
  result: Response & { request: Request; result: JsonObject };
  /** A request was answered or cancelled, or was pending when its connection closed. `from` is its receiver. */
  requestOutcome: RequestOutcome;
  /** The same, if the HTTP response stream of the request ended first. `from` is its sender. */
  streamOutcome: RequestOutcome;
  /** The client's first request after a modern response to `server/discover`. */
  requestAfterProbe: AuditEvent & { request: Request; probeResponse: ProbeResponse };
  /** A server's request for input (legacy), or an entry of `inputRequests` (modern). */
  inputRequest: AuditEvent & InputRequest;
  /** The client's response to that request (legacy), or an entry of `inputResponses` (modern). */
  inputResponse: AuditEvent & { inputRequest: InputRequest; result?: unknown; error?: JsonObject };
  /** The party that runs a task reports its state. */
  taskStatus: AuditEvent & { task: JsonObject; isCreation: boolean; previous?: TaskState; request?: Request };
  /** An obligation of the client, identified by `method`, was resolved. `frame` is the frame that created it. */
  obligation: ObligationOutcome;
  /** The server's process exited, or the trace ended. */
  shutdown: AuditEvent;
  httpRequest: Exchange;
  httpResponse: AuditEvent & { exchange: Exchange; status: number; headers: HeaderMap };
  /** Any SSE event, whether or not it contains a message. */
  sseEvent: AuditEvent & { id: string | undefined };
  oauthRequest: AuditEvent & OAuthRequest;
}

export type Emit = <Name extends keyof Events>(name: Name, event: Events[Name]) => void;

export interface Response extends Message {
  request: Request | undefined;
  /** Whether a request with this id was pending. Undefined if the trace does not show it. */
  isExpected: boolean | undefined;
  result: JsonObject | undefined;
  error: JsonObject | undefined;
}

export interface RequestOutcome extends AuditEvent {
  request: Request;
  /** How long the connection is known to have stayed open after the request. */
  waitedMs: number;
}

/** The facts taken from an authorization server's metadata document. */
export interface AuthorizationServer {
  /** The issuer from which the document's URL was derived, if the trace shows it. */
  expectedIssuer: string | undefined;
  issuer: unknown;
  hasPkce: boolean;
  /** The value of `client_id_metadata_document_supported`. */
  supportsClientIdUrls: boolean;
}

export interface OAuthRequest {
  method: "resource-metadata" | "server-metadata" | "registration" | "token";
  url: string;
  /** The form of a token request, or the JSON of a registration request. */
  body: JsonObject;
  /** In discovery, a URL of higher priority that was not requested. Null if there is none, undefined if unknown. */
  skippedUrl?: string | null;
  /** The server whose metadata lists `url` as an endpoint. */
  server?: AuthorizationServer;
  /** The issuers that registered the `client_id` of a token request. */
  registeredWith?: Set<unknown>;
}

export function copyBaseEvent({ frame, from, revisions, connection, method }: AuditEvent): AuditEvent {
  return { frame, from, revisions, connection, method };
}

export function getOtherParty(party: Party): Party {
  return party === "client" ? "server" : "client";
}
