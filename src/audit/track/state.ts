// The records that a connection keeps about past traffic. None refers to a frame's text, so each stays small.
import type { JsonObject } from "../../jsonrpc/json.ts";
import type { Party } from "../../protocol/wire-event.ts";
import type { RevisionSet } from "../revision-set.ts";

export interface RequestState {
  method: string;
  revisions: RevisionSet;
  /** Greater than 1 if the id was reused before its response arrived. */
  expectedResponseCount: number;
  /** Whether a response with this id may belong to more than one request. */
  isAmbiguous: boolean;
  /** "lost": the response stream was interrupted. "rejected": the HTTP exchange failed, so it may be sent again. */
  status: "pending" | "answered" | "cancelled" | "lost" | "rejected";
  endedAt: number;
  /** Whether the client aborted the HTTP exchange that carried the request. */
  isAborted: boolean;
  responseChannel: number | undefined;
  /** The task that the request created. */
  task: TaskState | undefined;
  progress: { value: unknown; channel: number } | undefined;
  /** Whether the progress token last belonged to an unanswered request, whose notifications may still arrive. */
  isTokenReused: boolean;
}

/** The body of one HTTP response. */
export interface StreamState {
  end: { by: Party | "network"; time: number } | undefined;
  /** The value of the last SSE `retry` field. */
  retryMs: number | undefined;
  hasEventIds: boolean;
  isResumed: boolean;
}

/** A request for roots, sampling or elicitation, in either era. */
export interface InputRequest {
  method: string;
  params: JsonObject;
  /** The client's declared capabilities, if the trace shows them. */
  capabilities: JsonObject | undefined;
}

/** One `input_required` result. */
export interface InputRound {
  /** The method of the original request, and its `name` or `uri`. */
  target: string;
  /** The id and the connection of the original request. The connection is only compared by identity. */
  id: unknown;
  connection: object;
  requestState: unknown;
  inputRequests: Map<string, InputRequest>;
  /** The number of calls that have not completed this round. Concurrent calls may receive the same `requestState`. */
  pendingCallCount: number;
  /** Whether there are several such calls, so that a retry may belong to any of them. */
  isAmbiguous: boolean;
  /** Whether the `inputResponses` of a retry have been checked. */
  wasRetried: boolean;
}

export interface TaskState {
  status: unknown;
  /** The first frame that reported a terminal status. */
  terminalFrame: { seq: number; time: number } | undefined;
  pollIntervalMs: number;
  /** When the last answered poll was sent. Undefined if the client may poll again immediately. */
  polledAt: number | undefined;
  /** The number of consecutive polls for which `isEarlyPoll` was true. */
  earlyPollCount: number;
  /** The number of consecutive reports of the status `input_required`. */
  inputRequiredCount: number;
  wasResultRequested: boolean;
  /** Undefined if the task was created before the trace started. */
  inputRequests: Map<string, InputRequest> | undefined;
  answeredKeys: Set<string>;
}

export interface CursorState {
  /** How often the server issued the cursor, minus how often it has since rejected it as invalid. */
  validIssueCount: number;
  wasUsed: boolean;
  /** The `cacheScope` of the page that contained the cursor. */
  cacheScope: unknown;
}

export interface ListState {
  /** When the first page was last requested. */
  requestedAt: number;
  /** The last result for the first page. */
  firstPage?: { time: number; ttlMs: number };
  /** The number of consecutive requests for which `isAtExpiry` was true, with no other request between them. */
  pollCount: number;
  /** Whether the server rejected a cursor that it had issued, and the client has not restarted the list since. */
  hasRejectedCursor: boolean;
}

/** The response to `server/discover`, if it showed that the server is modern. */
export interface ProbeResponse {
  requestedAt: number;
  answeredAt: number;
  /** The `clientInfo.name` of the probe. */
  clientName: unknown;
  hasLegacyVersion: boolean;
}
