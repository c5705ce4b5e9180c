// The events extension: one subscription, by poll or by push, as an async iterator. Comments cite ext-events.
//
// An attempt lists the event types, and then polls or streams from the cursor until an error ends it.
//
// Error                                   Action
// the Mcp-Param headers do not match      one more attempt
// the event type's schema has changed     one more attempt from the cursor, and then one from now, with a gap
// a restarted server lacks the extension  up to MAX_RENEGOTIATIONS attempts, each on a new connection
// any other, before the first update      throw it
// a transient one, or the stream ended    more attempts, with backoff
// any other JSON-RPC error                throw `subscription_terminated`
import type { Era, ToolCallSettings } from "../../eras/era.ts";
import { cloneJson, isObject, type JsonObject, toObject } from "../../jsonrpc/json.ts";
import { INTERNAL_ERROR, toErrorObject } from "../../jsonrpc/messages.ts";
import { runWithSignals, sleep } from "../../protocol/cancellation.ts";
import { HEADER_MISMATCH, UNSUPPORTED } from "../../protocol/constants.ts";
import {
  createRpcError,
  ErawireError,
  getRpcError,
  isTransientError,
  quoteTruncated,
  redactRpcError,
} from "../../protocol/errors.ts";
import { checkLimit } from "../../protocol/limits.ts";
import type { EventOccurrence, EventType, ListEventsResult, Params } from "../../protocol/types.ts";
import { BoundedMap } from "../../util/bounded-map.ts";
import { getErrorMessage } from "../../util/errors.ts";
import { BACKOFF_RESET_MS, computeBackoffMs } from "../../util/timers.ts";
import type { ConnectionManager } from "../connection-manager.ts";
import { NotificationStream } from "./notification-stream.ts";

export type EventParams = Params & {
  name: string;
  arguments?: JsonObject;
  /** The `cursor` of the last update that was processed. Without one, the subscription starts from now. */
  cursor?: string | null;
  /** Events older than this are not replayed. */
  maxAgeMs?: number;
};

export interface EventOptions {
  /** Aborting it ends the subscription, and the iterator rejects with `aborted`. */
  signal?: AbortSignal;
  /** By default "push" if the event type has it. */
  delivery?: "push" | "poll";
  /** The timeout of each poll, and of a stream's confirmation. */
  timeoutMs?: number;
  /** Poll: the most events in one result. */
  maxEvents?: number;
  /** Poll: the lower bound of `nextPollMs`. 1,000 by default. */
  minPollMs?: number;
  /** Push: the heartbeat interval to suggest. */
  heartbeatMs?: number;
  /** Push: the unread notifications, as JSON text, at which the stream is closed until they are read. 16 MiB by default. */
  maxBufferedBytes?: number;
}

/**
 * Resuming from `cursor` loses nothing after this update. It is null if the event type has no replay. A "checkpoint"
 * confirms the subscription or moves the cursor without an event. A "gap" means that events may have been skipped.
 */
export type EventUpdate = { cursor: string | null } & (
  | { type: "event"; event: EventOccurrence }
  | { type: "checkpoint" | "gap" }
);

type Updates = AsyncGenerator<EventUpdate, void>;

const DEFAULT_MIN_POLL_MS = 1_000;
const DEFAULT_MAX_BUFFERED_BYTES = 16 * 1024 * 1024;
const DEFAULT_HEARTBEAT_MS = 30_000;
/** A stream is dead after this many heartbeat intervals without a message ("Lifecycle"). */
const MISSED_HEARTBEAT_COUNT = 3;
const MAX_RENEGOTIATIONS = 3;
/** At least the newer half of these ids is kept. */
const MAX_EVENT_IDS = 100_000;

/** Throws if an item of events/list must be dropped. The error's message is the reason. */
export function checkEventType(era: Era, item: JsonObject): void {
  if (!Array.isArray(item.delivery)) throw new Error("its delivery is not an array");
  item.inputSchema ??= { type: "object" };
  if (!isObject(item.inputSchema)) throw new Error("its inputSchema is not an object");
  // An event type has a tool's x-mcp-header rules ("Custom headers from subscription arguments").
  era.getToolCallSettings(item as EventType);
}

export class EventSubscription {
  readonly #connections: ConnectionManager;
  readonly #listEvents: () => Promise<ListEventsResult>;
  readonly #params: EventParams;
  readonly #options: EventOptions;
  readonly #deliveredIds = new BoundedMap<string, true>(MAX_EVENT_IDS);
  #cursor: string | null;
  #updateCount = 0;
  /** Whether an attempt has ended with no cursor to resume from. */
  #hasGap = false;
  /** Consecutive attempts that the server rejected because the event type's definition was outdated. */
  #outdatedCount = 0;
  #renegotiationCount = 0;

  constructor(
    connections: ConnectionManager,
    listEvents: () => Promise<ListEventsResult>,
    params: EventParams,
    options: EventOptions,
  ) {
    if (typeof params?.name !== "string") throw new ErawireError("invalid_argument", "params.name must be a string.");
    for (const name of ["maxEvents", "minPollMs", "heartbeatMs", "maxBufferedBytes"] as const)
      checkLimit(name, options[name] ?? 0);
    this.#connections = connections;
    this.#listEvents = listEvents;
    this.#params = { ...cloneJson(params), arguments: cloneJson(params.arguments ?? {}) };
    this.#options = options;
    this.#cursor = params.cursor ?? null;
  }

  async *readUpdates(): Updates {
    const { signal } = this.#options;
    const { warn, closeSignal } = this.#connections.context;
    for (let failureCount = 0; ;) {
      const [startedAt, initialCursor] = [performance.now(), this.#cursor];
      try {
        for await (const update of this.#runAttempt()) {
          // Updates that are already buffered must not outlast an abort.
          await runWithSignals(async () => {}, signal, closeSignal);
          this.#updateCount++;
          yield update;
        }
      } catch (error) {
        if (!this.#recoverFromOutdatedType(error) && !this.#recoverFromFallback()) {
          this.#checkRecoverable(error);
          warn(
            "watch_interrupted",
            `${this.#describeSubscription()} was interrupted. Resuming. ${getErrorMessage(error)}`,
          );
        }
        if (this.#cursor !== initialCursor || performance.now() - startedAt > BACKOFF_RESET_MS) failureCount = 0;
        // The jitter spreads the clients of a restarted server over time ("Reconnection after failure").
        await sleep(computeBackoffMs(failureCount++) * (0.5 + Math.random() / 2), signal, closeSignal);
      }
      this.#hasGap ||= this.#cursor === null && this.#updateCount > 0;
    }
  }

  /** "Event type removal and breaking changes". A cursor may belong to the old schema. */
  #recoverFromOutdatedType(error: unknown): boolean {
    const { code, data } = getRpcError(error) ?? {};
    if (code === HEADER_MISMATCH) return ++this.#outdatedCount === 1;
    if (code !== UNSUPPORTED || !isObject(data) || data.reason !== "schema_changed") return false;
    if (++this.#outdatedCount === 2) [this.#cursor, this.#hasGap] = [null, true];
    return this.#outdatedCount <= 2;
  }

  /** A process that is killed or slow during the probe is mistaken for a legacy server, which has no events. */
  #recoverFromFallback(): boolean {
    if (this.#updateCount === 0 || this.#connections.supportsMethod("events/list")) return false;
    if (++this.#renegotiationCount > MAX_RENEGOTIATIONS) return false;
    this.#connections.renegotiateEra();
    return true;
  }

  #checkRecoverable(error: unknown): void {
    if (this.#updateCount === 0 || !(error instanceof ErawireError)) throw error;
    const isRestartFailure =
      error.limit === "maxRestarts" || ["handshake_failed", "session_expired"].includes(error.code);
    if (isRestartFailure || isTransientError(error) || error.rpc?.code === INTERNAL_ERROR) return;
    throw error.code === "rpc_error" ? this.#createTerminationError(error) : error;
  }

  #createTerminationError(cause: ErawireError): ErawireError {
    const message = `${this.#describeSubscription()} was terminated: ${cause.message}`;
    return new ErawireError("subscription_terminated", message, { rpc: cause.rpc, cause });
  }

  #describeSubscription(): string {
    return `The subscription to ${quoteTruncated(this.#params.name)}`;
  }

  /** Ends without an error only after backpressure has closed a stream. */
  async *#runAttempt(): Updates {
    const { name } = this.#params;
    // Reconnecting comes first, because the new connection's capabilities decide whether events/list may be sent.
    const { events } = await this.#connections.runWithRetry(this.#listEvents, true, this.#options.signal);
    const eventType = events.find((candidate) => candidate.name === name);
    if (!eventType) {
      const error = new ErawireError("invalid_argument", `The server lists no event type ${quoteTruncated(name)}.`);
      throw this.#updateCount === 0 ? error : this.#createTerminationError(error);
    }
    const modes = this.#options.delivery ? [this.#options.delivery] : ["push", "poll"];
    const mode = modes.find((candidate) => eventType.delivery.includes(candidate));
    const settings = this.#connections.era.getToolCallSettings(eventType);
    if (mode === "push") return yield* this.#readStream(settings);
    if (mode === "poll") return yield* this.#pollEvents(settings);
    const offeredModes = quoteTruncated(eventType.delivery.join(", "));
    const message = `The event type ${quoteTruncated(name)} has no ${modes.join(" or ")} delivery, only ${offeredModes}.`;
    throw new ErawireError("unsupported", message);
  }

  /** The next poll is sent only when the consumer has read every event of the last one. */
  async *#pollEvents(settings: ToolCallSettings): Updates {
    const { signal, timeoutMs, maxEvents, minPollMs = DEFAULT_MIN_POLL_MS } = this.#options;
    for (;;) {
      const params = { ...this.#params, cursor: this.#cursor, maxEvents };
      const poll = (era: Era) => era.request("events/poll", params, { signal, timeoutMs }, settings);
      const result = await this.#connections.runWithRetry(poll, true, signal);
      const { events = [], hasMore, nextPollMs } = result;
      if (events !== null && !Array.isArray(events))
        throw new ErawireError("invalid_response", 'Invalid events/poll result: "events" is not an array.', { result });
      const [batch, cursor] = [events ?? [], getCursor(result)];
      // The result's cursor follows the whole batch, so it becomes valid with the last event.
      yield* this.#confirmPosition(result, batch.length === 0 ? cursor : params.cursor);
      for (const [index, event] of batch.entries())
        yield* this.#deliverEvent(event, index === batch.length - 1 ? cursor : params.cursor);
      // Without a new cursor, an immediate poll would repeat this one.
      if (hasMore === true && cursor !== params.cursor) continue;
      await sleep(Math.max(Number(nextPollMs) || 0, minPollMs), signal, this.#connections.context.closeSignal);
    }
  }

  async *#readStream(settings: ToolCallSettings): Updates {
    const { warn, redactor } = this.#connections.context;
    const stream = new NotificationStream(this.#options.maxBufferedBytes ?? DEFAULT_MAX_BUFFERED_BYTES);
    const { signal, timeoutMs, heartbeatMs } = this.#options;
    const request = { ...this.#params, cursor: this.#cursor, heartbeatMs };
    const options = { timeoutMs, totalTimeoutMs: Infinity, onNotification: stream.pushNotification };
    const send = (signal: AbortSignal) =>
      this.#connections.era.request("events/stream", request, { ...options, signal }, settings);
    stream.endAfter(runWithSignals(send, signal, stream.signal));
    try {
      for await (const { method, params } of stream.readNotifications()) {
        const cursor = getCursor(params);
        const toError = () => createRpcError(redactRpcError(toErrorObject(params.error), redactor));
        if (method === "notifications/events/active") {
          stream.idleTimeoutMs = MISSED_HEARTBEAT_COUNT * (Number(params.heartbeatMs) || DEFAULT_HEARTBEAT_MS);
          // Replayed events follow the confirmation, and its cursor might be past them.
          const isReplaying = this.#cursor !== null && cursor !== null && params.truncated !== true;
          yield* this.#confirmPosition(params, isReplaying ? this.#cursor : cursor);
        } else if (method === "notifications/events/event") {
          yield* this.#deliverEvent(params, cursor);
        } else if (method === "notifications/events/heartbeat") {
          yield* this.#moveCursor(cursor);
        } else if (method === "notifications/events/error") {
          warn("watch_interrupted", `${this.#describeSubscription()} continues after an error: ${toError().message}`);
        } else if (method === "notifications/events/terminated") {
          throw this.#createTerminationError(toError());
        } else if (method === "notifications/cancelled") {
          throw new ErawireError("connection_lost", "The server cancelled the stream.");
        }
      }
    } finally {
      stream.close();
    }
  }

  /** Handles a poll result or notifications/events/active ("Gaps and truncated"). */
  *#confirmPosition(response: JsonObject, cursor: string | null): Generator<EventUpdate> {
    const hasGap = this.#hasGap || (response.truncated === true && getCursor(response) !== null);
    this.#hasGap = false;
    this.#outdatedCount = 0;
    this.#renegotiationCount = 0;
    if (!hasGap && this.#updateCount > 0) return yield* this.#moveCursor(cursor);
    this.#cursor = cursor;
    yield { type: hasGap ? "gap" : "checkpoint", cursor };
  }

  *#moveCursor(cursor: string | null): Generator<EventUpdate> {
    if (cursor === this.#cursor) return;
    this.#cursor = cursor;
    yield { type: "checkpoint", cursor };
  }

  *#deliverEvent(occurrence: unknown, cursor: string | null): Generator<EventUpdate> {
    const { cursor: _, ...event } = toObject(occurrence);
    if (typeof event.eventId !== "string") {
      this.#connections.context.warn(
        "invalid_item",
        `${this.#describeSubscription()} dropped an event that has no eventId.`,
      );
      this.#cursor = cursor;
      return yield { type: "gap", cursor };
    }
    if (this.#deliveredIds.has(event.eventId)) return yield* this.#moveCursor(cursor);
    this.#deliveredIds.set(event.eventId, true);
    this.#cursor = cursor;
    yield { type: "event", event: event as EventOccurrence, cursor };
  }
}

/** "Absent means null". */
function getCursor({ cursor }: JsonObject): string | null {
  return typeof cursor === "string" ? cursor : null;
}
