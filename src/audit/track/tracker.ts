// Converts frames to the events that rules check. It owns the connections, and tracks server processes.
import type { DecodedFrame, Payload } from "../../wire/decoder.ts";
import type { Frame, FrameOf } from "../../wire/format.ts";
import type { RevisionSet } from "../revision-set.ts";
import { Connection, ServerHistory, type TransportName } from "./connection.ts";
import { getConnectionRevisions } from "./era.ts";
import type { Emit } from "./events.ts";
import { GenerationalMap, MemoryBudget } from "./generational-map.ts";
import { HttpTracker } from "./http.ts";
import { MessageTracker } from "./messages.ts";
import { OAuthTracker } from "./oauth.ts";

/** HTTP clients rarely close a connection explicitly, so at this limit the older half is closed. */
const MAX_OPEN_CONNECTIONS = 2_000;

export class Tracker {
  readonly #emit: Emit;
  readonly #memory = new MemoryBudget();
  readonly #messages: MessageTracker;
  readonly #oauth: OAuthTracker;
  readonly #http: HttpTracker;
  readonly #processesByChannel = new Map<number, Connection>();
  readonly #historiesByCommand = new GenerationalMap<string, ServerHistory>(this.#memory);
  readonly #connections = new Set<Connection>();
  #firstSeq = 0;
  /** Set if the trace was imported. */
  #source: FrameOf<"source"> | undefined;
  /** Whether an imported capture has omitted any message so far. */
  #hasLoss = false;
  /** The revisions in which a request has succeeded. */
  negotiatedRevisions: RevisionSet = 0;

  constructor(emit: Emit) {
    this.#emit = emit;
    this.#messages = new MessageTracker((name, event) => {
      if (name === "result") this.#recordRevision(event.frame, event.revisions);
      emit(name, event);
    });
    this.#oauth = new OAuthTracker(this.#memory, emit);
    this.#http = new HttpTracker(this.#memory, this.#messages, this.#oauth, emit, {
      open: (transport, history) => this.#openConnection(transport, history, this.#firstSeq <= 1 && !this.#source),
      close: (connection) => this.#closeConnection(connection),
    });
  }

  get messageCount(): number {
    return this.#messages.messageCount;
  }

  /** Whether the trace has a login or a partial message. Neither is included in `messageCount`. */
  get hasOtherTraffic(): boolean {
    return this.#oauth.requestCount > 0 || this.#hasLoss;
  }

  add({ frame, exchange, payloads }: DecodedFrame): void {
    this.#firstSeq ||= frame.seq;
    if (frame.type === "source") {
      this.#source = frame;
      // A browser's export may be filtered, or start during the login.
      this.#oauth.markIncomplete();
    } else if (frame.type === "gap" || (frame.type === "line" && frame.omitted)) {
      this.#hasLoss = true;
      if (frame.type === "line" || !this.#http.addGap(frame)) this.#addProcessGap(frame);
    } else if (frame.type === "request" || frame.type === "response" || frame.type === "body" || frame.type === "end") {
      this.#http.add(frame, payloads, exchange?.retry);
    } else if (frame.type !== "stderr") {
      this.#addProcessFrame(frame, payloads);
    }
  }

  finish(): void {
    for (const connection of this.#connections) this.#closeConnection(connection);
    this.#oauth.finish();
  }

  #addProcessFrame(frame: Frame, payloads: Payload[]): void {
    const connection = this.#getProcessConnection(frame);
    if (frame.type === "line" && frame.text.trim() !== "") {
      for (const payload of payloads) this.#messages.add(connection, payload);
    } else if (frame.type === "skipped") {
      connection.isTraceComplete = false;
    } else if (frame.type === "eof") {
      if (!connection.client.closeFrame && !connection.server.closeFrame) connection.lastOpenAt = frame.time;
      connection[frame.from].closeFrame ??= frame;
    } else if (frame.type === "signal" && isStopSignal(frame)) {
      if (!connection.signals.some(({ signal }) => signal === frame.signal)) connection.signals.push(frame);
    } else if (frame.type === "exit") {
      this.#closeConnection(connection);
      this.#processesByChannel.delete(frame.channel);
    }
  }

  /**
   * A missing message may have changed any state, so the audit continues on a new connection, as if the trace started
   * here. A single partial message leaves a completed handshake valid.
   */
  #addProcessGap(frame: FrameOf<"gap" | "line">): void {
    const previous = this.#getProcessConnection(frame);
    previous.isTraceComplete = false;
    this.#closeConnection(previous);
    const connection = this.#openConnection(
      previous.transport,
      new ServerHistory(this.#memory).markIncomplete(),
      false,
    );
    this.#processesByChannel.set(frame.channel, connection);
    connection.tools.hasAllDefinitions = false;
    connection.isShared = previous.isShared || frame.omitted === "client" || frame.omitted === "order";
    if (frame.type === "gap" || (previous.handshake !== "answered" && previous.handshake !== "done")) return;
    connection.handshake = "done";
    connection.legacyRevisions = previous.legacyRevisions;
    connection.client.capabilities = previous.client.capabilities;
    connection.server.capabilities = previous.server.capabilities;
  }

  #getProcessConnection(frame: Frame): Connection {
    const existing = this.#processesByChannel.get(frame.channel);
    const isStart = frame.type === "start";
    if (existing && !isStart) return existing;
    const key = JSON.stringify(isStart ? [frame.server, frame.command, frame.args] : [frame.server, frame.channel]);
    const isPartialLog = this.#source !== undefined && !isStart;
    this.#hasLoss ||= isPartialLog;
    const history = this.#hasLoss
      ? new ServerHistory(this.#memory).markIncomplete()
      : (this.#historiesByCommand.get(key) ?? new ServerHistory(this.#memory));
    this.#historiesByCommand.set(key, history);
    // A custom transport has no `start` frame, but starts with a client line. Server output may follow an `exit` frame.
    const isTraceComplete = isStart || (this.#firstSeq <= 1 && frame.type === "line" && frame.from === "client");
    const connection = this.#openConnection(
      isPartialLog ? "unknown" : "stdio",
      history,
      isTraceComplete && !isPartialLog,
    );
    this.#processesByChannel.set(frame.channel, connection);
    return connection;
  }

  #openConnection(transport: TransportName, history: ServerHistory, isTraceComplete: boolean): Connection {
    if (this.#connections.size >= MAX_OPEN_CONNECTIONS)
      for (const oldest of this.#connections.values().take(MAX_OPEN_CONNECTIONS / 2)) this.#closeConnection(oldest);
    const connection = new Connection(transport, history, isTraceComplete, this.#emit);
    connection.hasTimes = !this.#source?.omits.includes("time");
    if (this.#source?.omits.includes("messages")) connection.markGap();
    this.#connections.add(connection);
    return connection;
  }

  #closeConnection(connection: Connection): void {
    if (!this.#connections.delete(connection)) return;
    for (const { pending } of [connection.client, connection.server]) {
      for (const request of pending.values()) this.#messages.emitOutcome(request);
    }
    connection.failObligations();
    const frame = connection.signals[0] ?? connection.client.closeFrame;
    const revisions = getConnectionRevisions(connection);
    if (frame) this.#emit("shutdown", { frame, from: "client", revisions, connection });
  }

  #recordRevision(frame: Frame, revisions: RevisionSet): void {
    const hasSeveralRevisions = (revisions & (revisions - 1)) !== 0;
    if (hasSeveralRevisions) return;
    this.negotiatedRevisions |= revisions;
    this.#oauth.setNegotiatedRevision(frame.server, revisions);
  }
}

function isStopSignal({ signal, from }: FrameOf<"signal">): boolean {
  if (signal === "SIGTERM" || signal === "SIGKILL") return true;
  // A terminal sends these to the whole process group, so they count only if the recorder knew the sender.
  return from === "client" && ["SIGINT", "SIGHUP", "SIGQUIT"].includes(signal);
}
