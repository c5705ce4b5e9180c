// Finds the request that a response, a progress notification or a subscription's event belongs to.
import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import { isRequestId, type RequestId } from "../jsonrpc/messages.ts";
import type { Party } from "../protocol/wire-event.ts";
import { BoundedMap } from "../util/bounded-map.ts";
import type { Exchange, Payload } from "./decoder.ts";

/** Each request has up to four keys. */
const MAX_KEYS = 40_000;
/** Two such integers and three more bits fit in a safe integer. */
const SMALL_INTEGER_LIMIT = 2 ** 25;

type Key = number | string;
type KeyType = "id" | "token";

export function getMeta(value: unknown): JsonObject {
  return isObject(value) && isObject(value._meta) ? value._meta : {};
}

export function getOtherParty(party: Party): Party {
  return party === "client" ? "server" : "client";
}

/** Stores one value per request. Ids are compared as text, because a nonconforming peer may answer 1 with "1". */
export class RequestIndex<Value> {
  readonly #values: BoundedMap<Key, Value>;
  readonly #sessionNumbers: BoundedMap<string, number>;
  #sessionCount = 0;

  constructor(maxKeys = MAX_KEYS) {
    this.#values = new BoundedMap(maxKeys);
    this.#sessionNumbers = new BoundedMap(maxKeys);
  }

  /** Returns a function that removes the request. */
  add(payload: Payload, request: { id: RequestId; params: JsonObject }, value: Value): () => void {
    const { progressToken } = getMeta(request.params);
    const keys = this.#getLookupKeys(payload, payload.from, "id", request.id);
    if (progressToken !== undefined) keys.push(...this.#getLookupKeys(payload, payload.from, "token", progressToken));
    for (const key of keys) this.#values.set(key, value);
    return this.#createRemover(keys, value);
  }

  /** Finds the request from `sender` whose id or progress token is `value`, in the scope of a later `payload`. */
  find(payload: Payload, sender: Party, keyType: KeyType, value: unknown): Value | undefined {
    for (const key of this.#getLookupKeys(payload, sender, keyType, value)) {
      const found = this.#values.get(key);
      if (found !== undefined) return found;
    }
  }

  /** Separate from `add`, so that the closure does not retain the payload. */
  #createRemover(keys: Key[], value: Value): () => void {
    return () => {
      for (const key of keys) if (this.#values.get(key) === value) this.#values.delete(key);
    };
  }

  /** A response is usually on its request's channel. Over HTTP it may be on any stream of the session. */
  #getLookupKeys({ frame, exchange }: Payload, sender: Party, keyType: KeyType, value: unknown): Key[] {
    if (!isRequestId(value)) return [];
    const kind = (sender === "client" ? 0 : 2) + (keyType === "id" ? 0 : 1);
    const channelKey = createKey(frame.channel, kind, value);
    if (!exchange) return [channelKey];
    return [channelKey, createKey(this.#getSessionNumber(frame.server, exchange), kind + 4, value)];
  }

  #getSessionNumber(server: string | undefined, { request }: Exchange): number {
    const sessionId = request.headers["mcp-session-id"] ?? "";
    const key = server === undefined ? sessionId : `${server}\n${sessionId}`;
    return this.#sessionNumbers.getOrInsertAsNewest(key, () => this.#sessionCount++);
  }
}

/**
 * `scope` is a channel or a session number, and `kind` is below 8. Tuning that a port can skip: V8 interns each string
 * key of a Map, so small integers are packed into one number.
 */
function createKey(scope: number, kind: number, value: RequestId): Key {
  const id = typeof value === "string" && String(Number(value)) === value ? Number(value) : value;
  if (isSmallInteger(scope) && isSmallInteger(id)) return (scope * SMALL_INTEGER_LIMIT + id) * 8 + kind;
  return `${scope} ${kind} ${value}`;
}

function isSmallInteger(value: unknown): value is number {
  return typeof value === "number" && Number.isInteger(value) && value >= 0 && value < SMALL_INTEGER_LIMIT;
}
