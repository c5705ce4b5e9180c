// Attributes requests to clients, in a trace and live. A process, a session id or an HTTP+SSE endpoint identifies its
// client. A modern HTTP request has none of these, so its client is inferred from its id and its connection.
import type { Socket } from "node:net";
import { isObject } from "../../jsonrpc/json.ts";
import type { RequestId } from "../../jsonrpc/messages.ts";
import { META_CLIENT_INFO } from "../../protocol/constants.ts";
import { getMeta } from "../request-index.ts";
import { type ClientMessage, getRequests, getSessionId, isHandshake } from "./script.ts";

/** A request without a session is compared with this many of the most recently active clients. */
const MAX_SESSIONLESS_CLIENTS = 256;

class RequestHistory<Client> {
  readonly client: Client;
  /** The client's name, version and User-Agent. */
  readonly fingerprint: string;
  readonly requestIds = new Set<RequestId>();
  readonly openSockets = new Set<Socket>();
  /** The highest numeric request id. */
  maxId = -1;
  /** The clients that were candidates for the same request. They may have been swapped, so sockets are unreliable. */
  tiedWith = new Set<RequestHistory<Client>>();
  /** The candidates for a request that was rejected as ambiguous. Their request ids are also unreliable. */
  ambiguousWith: Client[] = [];

  constructor(client: Client, incoming: ClientMessage) {
    this.client = client;
    this.fingerprint = getFingerprint(incoming);
  }
}

export class ClientRouter<Client> {
  readonly #createClient: () => Client;
  /** By session id, or by the path and query of an HTTP+SSE endpoint. */
  readonly #sessions = new Map<string, Client>();
  /** Least recently active first. */
  readonly #sessionless = new Map<Client, RequestHistory<Client>>();
  /** The clients whose process, session or stream the server has ended. A new connection is assigned to the first. */
  readonly #disconnected = new Set<Client>();
  readonly #expiredSessions = new Set<string>();
  #suffixCount = 0;

  constructor(createClient: () => Client) {
    this.#createClient = createClient;
  }

  /** Returns the client for a new process or HTTP+SSE stream. */
  connectClient(): Client {
    const [client = this.#createClient()] = this.#disconnected;
    this.#disconnected.delete(client);
    return client;
  }

  /** `rejected` is the request that failed. Concurrent requests report the expiry of one session several times. */
  markDisconnected(client: Client, rejected?: ClientMessage): void {
    const sessionId = rejected && getSessionId(rejected);
    if (sessionId === undefined || !this.#expiredSessions.has(sessionId)) this.#disconnected.add(client);
    if (sessionId !== undefined) this.#expiredSessions.add(sessionId);
  }

  addSession(key: string, client: Client): void {
    this.#sessions.set(key, client);
    this.#expiredSessions.delete(key);
    this.#sessionless.delete(client);
  }

  /** Returns `recordedId`, with a suffix if it is already in use. */
  createSession(client: Client, recordedId = "replay"): string {
    const sessionId = this.#sessions.has(recordedId) ? `${recordedId}-${++this.#suffixCount}` : recordedId;
    this.addSession(sessionId, client);
    return sessionId;
  }

  /** Returns the endpoint `url`, with a query parameter if it is already in use and `mustBeUnique` is true. */
  createEndpoint(client: Client, url: string, { http }: ClientMessage, mustBeUnique: boolean): string {
    const needsSuffix = mustBeUnique && this.#sessions.has(getEndpointKey(url, http?.url));
    const liveUrl = needsSuffix ? `${url}${url.includes("?") ? "&" : "?"}replayClient=${++this.#suffixCount}` : url;
    this.addSession(getEndpointKey(liveUrl, http?.url), client);
    return liveUrl;
  }

  /** Returns at least one client that may have sent an HTTP request, the most likely first. */
  findClients(incoming: ClientMessage, socket?: Socket): Client[] {
    const key = this.#getSessionKey(incoming);
    if (key !== undefined) return [this.#sessions.getOrInsertComputed(key, this.#createClient)];
    const [request] = getRequests(incoming);
    if (request?.method === "initialize" && this.#disconnected.size > 0) return [this.connectClient()];

    const fingerprint = getFingerprint(incoming);
    const histories = [...this.#sessionless.values()].filter((other) => !request || other.fingerprint === fingerprint);
    const onSocket = histories.reverse().filter(({ openSockets }) => socket && openSockets.has(socket));
    if (!request) return [(onSocket[0] ?? histories[0])?.client ?? this.#createClient()];
    // A handshake with a random id is a ping from a known client only if its connection is already in use.
    const { id } = request;
    if (isHandshake(incoming) && typeof id !== "number" && onSocket.length === 0) return [this.#createClient()];

    // A client does not normally reuse an id, so a repeated id indicates another client.
    const eligible = histories.filter(({ requestIds }) => !requestIds.has(id));
    const getDistance = ({ maxId }: RequestHistory<Client>) => (typeof id === "number" ? Math.abs(id - maxId - 1) : 0);
    const owner = onSocket.length === 1 && onSocket[0]?.tiedWith.size === 0 ? onSocket[0] : undefined;
    if (owner && eligible.includes(owner)) return [owner.client];
    const nearest = filterByMinimum(eligible, getDistance);
    if (owner && !isHandshake(incoming) && nearest.every((history) => getDistance(history) > 0)) return [owner.client];
    if (nearest.length === 0) return [(!isHandshake(incoming) && onSocket[0]?.client) || this.#createClient()];

    // A client without a connection has usually exited, so it is a candidate only if its id distance is smaller.
    const connected = filterByMinimum(eligible.filter(isConnected), getDistance);
    const candidates = nearest.some((history) => connected.includes(history)) ? connected : [...nearest, ...connected];
    return [...new Set(candidates.flatMap(({ client, ambiguousWith }) => [client, ...ambiguousWith]))];
  }

  /** Attributes a request to `client`, which is one of the `candidates` from `findClients`. */
  addRequest(client: Client, candidates: Client[], incoming: ClientMessage, socket?: Socket): void {
    if (this.#getSessionKey(incoming) !== undefined) return;
    const history = this.#sessionless.get(client) ?? new RequestHistory(client, incoming);
    this.#sessionless.delete(client);
    const [leastRecent] = this.#sessionless.set(client, history).keys();
    if (this.#sessionless.size > MAX_SESSIONLESS_CLIENTS) this.#sessionless.delete(leastRecent as Client);
    for (const { id } of getRequests(incoming)) {
      history.requestIds.add(id);
      if (typeof id === "number") history.maxId = Math.max(history.maxId, id);
    }
    const tied = candidates.flatMap((candidate) => this.#sessionless.get(candidate) ?? []);
    if (tied.length > 1) {
      const group = new Set(tied.flatMap((member) => [member, ...member.tiedWith]));
      for (const member of group) member.tiedWith = group;
    }
    if (!socket || history.openSockets.has(socket)) return;
    history.openSockets.add(socket);
    // Clients in one process may share a connection pool.
    socket.setMaxListeners(0).once("close", () => history.openSockets.delete(socket));
  }

  markAmbiguous(clients: Client[]): void {
    for (const [client, history] of this.#sessionless) if (clients.includes(client)) history.ambiguousWith = clients;
  }

  #getSessionKey({ http }: ClientMessage): string | undefined {
    const endpoint = http?.method === "POST" ? getEndpointKey(http.url) : "";
    return this.#sessions.has(endpoint) ? endpoint : getSessionId({ http });
  }
}

/** The path and query of `url`, which may be relative to `base`. */
export function getEndpointKey(url: string, base = "/"): string {
  const parsed = URL.parse(url, URL.parse(base, "http://localhost")?.href);
  return parsed ? parsed.pathname + parsed.search : url;
}

function isConnected<Client>(history: RequestHistory<Client>): boolean {
  return [history, ...history.tiedWith].some(({ openSockets }) => openSockets.size > 0);
}

function filterByMinimum<Item>(items: Item[], getRank: (item: Item) => number): Item[] {
  const minRank = Math.min(...items.map(getRank));
  return items.filter((item) => getRank(item) === minRank);
}

function getFingerprint({ messages: [message], http }: ClientMessage): string {
  const info = message?.kind === "request" ? getMeta(message.params)[META_CLIENT_INFO] : undefined;
  const names = isObject(info) ? [info.name, info.version].filter((name) => typeof name === "string") : [];
  return JSON.stringify([names, http?.headers["user-agent"]]);
}
