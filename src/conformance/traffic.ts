// The live traffic of one case: as frames for the auditor, and as client actions for the patterns.
import { type JsonObject, parseJson, toObject } from "../jsonrpc/json.ts";
import type { HeaderMap, Observer } from "../protocol/wire-event.ts";
import type { Frame } from "../wire/format.ts";
import { Tracer } from "../wire/tracer.ts";

/** The member names are part of the case format. An HTTP request with a body has both `message` and `http`. */
export interface ClientAction {
  time: number;
  /** The frame of the action, or else the latest frame before it. */
  seq: number;
  message?: unknown;
  /** The line or the body that contains `message`. */
  text?: string;
  http?: { method: string; path: string; headers: HeaderMap };
  /** The message whose HTTP response the client aborted. */
  hangUp?: unknown;
  /** The request that `message` names, if `message` is a `notifications/cancelled`. */
  cancels?: unknown;
  /** "incomplete" is a read that ends no line, and is reported only with `slowReads`. See also `blocksReads`. */
  stdin?: "closed" | "incomplete" | "blocked";
  signal?: string;
  process?: "started" | "ended";
}

/** `live` and `recorded` are the members that identify the request, and those of the nearest one in the trace. */
export type UnexpectedRequest = { seq?: number; method: string; live: JsonObject; recorded?: JsonObject };

export class Traffic {
  readonly frames: Frame[] = [];
  readonly actions: ClientAction[] = [];
  runningProcessCount = 0;
  /** The first request that has a step's method but matches no recorded request. */
  unexpectedRequest: UnexpectedRequest | undefined;
  /** The first request for a path that the trace does not have. It explains a failure to connect. */
  misdirectedRequest: UnexpectedRequest | undefined;
  onChange = (): void => {};
  readonly #messagesByChannel = new Map<number, unknown>();

  readonly observe: Observer = new Tracer((frame) => this.#addFrame(frame), { redact: false }).observer();

  addStdinAction(stdin: ClientAction["stdin"]): void {
    const { time = 0, seq = 0 } = this.frames.at(-1) ?? {};
    this.actions.push({ stdin, time, seq });
    this.onChange();
  }

  #addFrame(frame: Frame): void {
    this.frames.push(frame);
    for (const action of this.#toActions(frame)) {
      const cancels = this.#findCancelledRequest(action.message);
      this.actions.push({ ...action, ...(cancels && { cancels }), time: frame.time, seq: frame.seq });
    }
    this.onChange();
  }

  #findCancelledRequest(message: unknown): JsonObject | undefined {
    const { method, params } = toObject(message);
    const { requestId } = toObject(params);
    if (method !== "notifications/cancelled" || requestId === undefined) return undefined;
    return this.actions
      .map((action) => toObject(action.message))
      .findLast((sent) => "method" in sent && sent.id === requestId);
  }

  #toActions(frame: Frame): Omit<ClientAction, "time" | "seq">[] {
    switch (frame.type) {
      case "line":
        return frame.from === "client" ? parseBatch(frame.text).map((message) => ({ message, text: frame.text })) : [];
      case "request": {
        const http = { method: frame.method, path: getRequestTarget(frame.url), headers: frame.headers };
        if (!frame.body) return [{ http }];
        const messages = parseBatch(frame.body);
        this.#messagesByChannel.set(frame.channel, messages[0]);
        return messages.map((message) => ({ message, text: frame.body, http }));
      }
      case "end":
        return frame.by === "client" ? [{ hangUp: this.#messagesByChannel.get(frame.channel) ?? {} }] : [];
      case "eof":
        return frame.from === "client" ? [{ stdin: "closed" }] : [];
      case "signal":
        return [{ signal: frame.signal }];
      case "start":
        this.runningProcessCount++;
        return [{ process: "started" }];
      case "exit":
        this.runningProcessCount--;
        return [{ process: "ended" }];
      default:
        return [];
    }
  }
}

/** The path and query of a URL. */
export function getRequestTarget(url: string): string {
  return url.replace(/^\w+:\/\/[^/]*/, "");
}

/** Does not normalize the messages, so that a pattern can detect errors that `toMessage` tolerates. */
function parseBatch(text: string): unknown[] {
  const json = parseJson(text) ?? text;
  return Array.isArray(json) && json.length > 0 ? json : [json];
}
