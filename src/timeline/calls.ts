// Tracks each call from its first request to its outcome, across input rounds and tasks.
//
//   Event                                                   The call
//   A final result, an error, or a task's terminal status   ends, with a latency
//   input_required, or a task that is still running         continues
//   An HTTP status of 400 or more, without a response       fails. The row of the status shows the failure.
//   An HTTP redirect                                        is not counted, because the client sends it again
//   Cancellation, exit, or the end of the stream or trace   fails as unanswered
import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import type { Party } from "../protocol/wire-event.ts";
import { BoundedMap } from "../util/bounded-map.ts";
import { type Exchange, isEventStream } from "../wire/decoder.ts";
import type { Frame, FrameOf } from "../wire/format.ts";
import type { Position, UnansweredRequest } from "./entry.ts";

/** These requests stay pending for as long as the client listens. */
const STREAM_METHODS = ["subscriptions/listen", "events/stream"];
const TERMINAL_TASK_STATUSES: unknown[] = ["completed", "failed", "cancelled"];

/** The position is that of the first request. */
export interface Call extends Position {
  time: number;
  server: string | undefined;
  from: Party;
  method: string;
  tool: string | undefined;
  isEnded: boolean;
}

/** One request of a call. A call with input rounds has several. */
export interface CallRequest extends Position {
  label: string;
  channel: number;
  call: Call;
}

export interface CallListener {
  onCallStart(call: Call): void;
  onCallRedirect(call: Call): void;
  /** Called with the text of each request and response of `call`. */
  onCallMessage(call: Call, text: string): void;
  /** `latency` is undefined for a call that has no outcome, and for a stream. */
  onCallEnd(call: Call, isFailure: boolean, latency: number | undefined): void;
}

export interface CallTrackerOptions {
  listener?: CallListener;
  onUnanswered?(request: UnansweredRequest): void;
}

/** Whether `task`, a task object of either era, has failed or has a result that is a tool error. */
export function isFailedTask({ taskId, status, result }: JsonObject): boolean {
  return taskId !== undefined && (status === "failed" || (isObject(result) && result.isError === true));
}

export class CallTracker {
  /** The first frame of an imported trace. */
  source: FrameOf<"source"> | undefined;
  readonly #options: CallTrackerOptions;
  readonly #pending = new BoundedMap<CallRequest, true>();

  constructor(options: CallTrackerOptions) {
    this.#options = options;
  }

  get pendingCount(): number {
    return this.#pending.size;
  }

  getLatency(start: { time: number }, end: { time: number }): number | undefined {
    return this.source?.omits.includes("time") ? undefined : Math.round((end.time - start.time) * 1000) / 1000;
  }

  addRequest(request: CallRequest, text: string): void {
    this.#pending.set(request, true);

    const { call } = request;
    if (call.seq === request.seq && call.index === request.index) this.#options.listener?.onCallStart(call);
    this.#options.listener?.onCallMessage(call, text);
  }

  addResponse(request: CallRequest, text: string): void {
    this.#pending.delete(request);
    this.#options.listener?.onCallMessage(request.call, text);
  }

  /** Ends `call` if its `task` has a terminal status. */
  updateTask(call: Call, task: JsonObject, frame: Frame): void {
    if (TERMINAL_TASK_STATUSES.includes(task.status))
      this.endCall(call, task.status === "cancelled" || isFailedTask(task), frame);
  }

  /** `outcomeFrame` is the frame with the call's outcome, if it has one. */
  endCall(call: Call, isFailure: boolean, outcomeFrame?: Frame): void {
    if (call.isEnded) return;
    call.isEnded = true;
    const isTimed = outcomeFrame && !STREAM_METHODS.includes(call.method);
    this.#options.listener?.onCallEnd(call, isFailure, isTimed ? this.getLatency(call, outcomeFrame) : undefined);
  }

  cancelRequest(request: CallRequest, frame: Frame): void {
    this.#reportUnanswered(request, `it was cancelled in frame ${frame.seq}`);
  }

  endProcess(exit: FrameOf<"exit">): void {
    for (const [request] of this.#pending)
      if (request.channel === exit.channel) this.#endUnanswered(request, `the server exited in frame ${exit.seq}`);
  }

  /** `requests` are those in the body of `exchange`. */
  endExchange(end: FrameOf<"end">, exchange: Exchange, requests: CallRequest[], isModern: boolean): void {
    const { status = 0, headers } = exchange.response ?? {};
    // In the legacy era, the response may arrive on the HTTP+SSE stream, or on a resumed stream.
    if (!isModern && (status === 202 || isEventStream(headers))) return;
    const cause = { client: "the client aborted it", server: "its stream ended", network: "the connection was lost" };
    for (const request of requests) {
      if (!this.#pending.has(request)) continue;
      if (status < 300) this.#endUnanswered(request, `${cause[end.by]} in frame ${end.seq}`);
      else if (status < 400) this.#options.listener?.onCallRedirect(request.call);
      else this.endCall(request.call, true, end);
      this.#pending.delete(request);
    }
  }

  finish(): void {
    for (const [request] of this.#pending) this.#endUnanswered(request, "the trace ends first");
  }

  /** A capture that erawire did not record may lack any response, so a missing one proves nothing. */
  #endUnanswered(request: CallRequest, reason: string): void {
    if (this.source) this.#pending.delete(request);
    else this.#reportUnanswered(request, reason);
  }

  #reportUnanswered(request: CallRequest, reason: string): void {
    const { seq, index, label, call } = request;
    if (!this.#pending.delete(request) || STREAM_METHODS.includes(call.method)) return;
    this.endCall(call, true);
    this.#options.onUnanswered?.({ seq, index, server: call.server, from: call.from, label, reason });
  }
}
