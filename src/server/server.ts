import type { JsonObject } from "../jsonrpc/json.ts";
import { encodeNotification, type RequestId } from "../jsonrpc/messages.ts";
import type { EraName } from "../protocol/revisions.ts";
import type { HeaderMap } from "../protocol/wire-event.ts";
import type { ServerChange, ServerDefinition } from "./definition.ts";
import { TaskStore } from "./tasks.ts";

export type ServedEra = EraName | "both";

/** The state that all connections share. */
export class Server {
  readonly definition: ServerDefinition;
  readonly era: ServedEra;
  readonly tasks = new TaskStore();
  /** One for each legacy session and each modern subscription. */
  readonly listeners = new Set<(changes: ServerChange[]) => void>();

  constructor(definition: ServerDefinition, era: ServedEra) {
    this.definition = definition;
    this.era = era;
  }

  notifyChanges(...changes: ServerChange[]): void {
    for (const listener of this.listeners) listener(changes);
  }
}

/** Sends the notifications and requests that precede the response to one request. */
export interface RequestTransport {
  send(text: string): void;
  /** The HTTP headers of a modern request. Undefined on other transports. */
  headers?: HeaderMap;
  endSession?: () => void;
  dropStream?: () => void;
}

export interface IncomingRequest {
  server: Server;
  id: RequestId;
  method: string;
  params: JsonObject;
  /** The `_meta` of `params`, or an empty object. */
  meta: JsonObject;
  signal: AbortSignal;
  transport: RequestTransport;
}

export function encodeChange(change: ServerChange, params?: JsonObject): string {
  if (typeof change === "string") return encodeNotification(`notifications/${change}/list_changed`, params);
  return encodeNotification("notifications/resources/updated", { ...change, ...params });
}
