// Converts frames to timeline entries, in one pass and with bounded memory.
import { getEra, MODERN_REVISIONS } from "../protocol/revisions.ts";
import { BoundedMap } from "../util/bounded-map.ts";
import { type DecodedFrame, Decoder, type Exchange } from "../wire/decoder.ts";
import type { Frame } from "../wire/format.ts";
import { CallTracker, type CallTrackerOptions } from "./calls.ts";
import { ClaudeExplainer } from "./claude.ts";
import type { Entry } from "./entry.ts";
import { explainFraming, explainText, type PartialEntry } from "./framing.ts";
import { getTopicUrl } from "./glossary.ts";
import { MessageExplainer } from "./messages.ts";
import { ModelExplainer } from "./model.ts";
import type { ConnectionState } from "./pending-request.ts";

export class Explainer {
  readonly #decoder = new Decoder();
  readonly #connections = new BoundedMap<number | string, ConnectionState>();
  readonly #claude = new ClaudeExplainer();
  readonly #model = new ModelExplainer();
  readonly #calls: CallTracker;
  readonly #messages: MessageExplainer;

  constructor(options: CallTrackerOptions = {}) {
    this.#calls = new CallTracker(options);
    this.#messages = new MessageExplainer(
      this.#calls,
      (method, toolUseId) => this.#claude.getToolUseSeq(toolUseId) ?? this.#model.getCallSeq(method),
    );
  }

  /** Returns at least one entry for every frame. */
  push(frame: Frame): Entry[] {
    return this.pushDecoded(this.#decoder.decodeFrame(frame));
  }

  /** Replaces `push` for a caller that decodes every frame itself. */
  pushDecoded({ frame, exchange, payloads }: DecodedFrame): Entry[] {
    const connection = this.#getConnection(frame, exchange);
    const peer = exchange?.request.purpose ?? "mcp";

    const entries: PartialEntry[] = [];
    for (const payload of payloads) {
      if (peer === "claude") entries.push(...this.#claude.explainPayload(payload));
      else if (peer === "model") entries.push(...this.#model.explainPayload(payload));
      else if (payload.messages.length === 0) entries.push(explainText(payload));
      else this.#messages.appendEntries(entries, payload, connection);
    }
    const post = this.#messages.getPostedRequests(exchange)?.at(-1);
    if (entries.length === 0 || frame.type === "end")
      entries.push(explainFraming(frame, exchange, post?.method, connection.shutdownSignal));
    this.#trackChannel(frame, exchange, connection);

    return entries.map((entry, index) => ({
      seq: frame.seq,
      index: index || undefined,
      time: frame.time,
      server: frame.server,
      peer,
      from: entry.from,
      kind: entry.kind,
      label: entry.label,
      detail: entry.detail ?? "",
      why: entry.isResponse ? (entry.topic.resultExplanation ?? entry.topic.explanation) : entry.topic.explanation,
      spec: getTopicUrl(entry.topic, connection.revision ?? MODERN_REVISIONS[0]),
      revision: connection.revision,
      method: entry.method,
      via: entry.via,
      head: exchange?.response && exchange.response.seq < frame.seq ? exchange.response.seq : undefined,
      replyTo: entry.request?.seq,
      replyToIndex: entry.request?.index,
      latency: entry.request && this.#calls.getLatency(entry.request, frame),
      group: entry.group ?? post?.group ?? exchange?.request.seq ?? frame.seq,
      nested: entry.nested || undefined,
      round: entry.round || undefined,
      failed: entry.failed || undefined,
      minor: entry.minor || undefined,
      omitted: frame.type === "line" || frame.type === "request" ? frame.omitted : undefined,
      text: entry.text,
      batchElement: entry.batchElement,
    }));
  }

  /** Reports the requests that are pending at the end of the trace as unanswered. */
  finish(): void {
    this.#calls.finish();
  }

  #trackChannel(frame: Frame, exchange: Exchange | undefined, connection: ConnectionState): void {
    if (frame.type === "source") {
      this.#calls.source = frame;
    } else if (frame.type === "signal" && frame.signal !== "SIGKILL") {
      connection.shutdownSignal = frame.signal;
    } else if (frame.type === "exit") {
      this.#calls.endProcess(frame);
      this.#connections.delete(frame.channel);
    } else if (frame.type === "end" && exchange) {
      const { revision } = connection;
      const isModern = revision !== undefined && getEra(revision) === "modern";
      this.#calls.endExchange(frame, exchange, this.#messages.removePostedRequests(exchange), isModern);
    }
  }

  #getConnection(frame: Frame, exchange: Exchange | undefined): ConnectionState {
    const key = exchange ? (frame.server ?? "") : frame.channel;
    let connection = this.#connections.get(key);
    if (!connection) {
      connection = { key: JSON.stringify(key) };
      this.#connections.set(key, connection);
    }
    connection.revision = exchange?.request.headers["mcp-protocol-version"] ?? connection.revision;
    return connection;
  }
}
