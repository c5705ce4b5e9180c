// Selects the MCP traffic of an HTTP Archive, with its login, from all the requests that a browser or a proxy saw.
import { isObject, parseJson } from "../../jsonrpc/json.ts";
import { METHODS } from "../../protocol/methods.ts";
import { extractMessages, isEventStream } from "../decoder.ts";
import { type HarEntry, parseEvents } from "./har-entry.ts";

const METADATA_PATH = /\/\.well-known\/(?:oauth-|openid-configuration)/;

export interface SelectedEntry extends HarEntry {
  /** Identifies the server by the origin and the path of its URL. */
  serverKey: string;
  isOAuth: boolean;
  /** Whether the entry is a POST of HTTP+SSE, and the archive lacks the stream that has the responses. */
  lacksStream: boolean;
}

/** `entries` is in chronological order. */
export function selectEntries(entries: HarEntry[]): SelectedEntry[] {
  const mcpKeys = new Set(entries.filter(isMcpRequest).map(({ url }) => getUrlKey(url)));
  /** For each HTTP+SSE message endpoint, the key of its stream. */
  const streamKeys = new Map<string, string>();
  const sseUrls = new Set<string>();
  const streamableUrls = new Set<string>();
  for (const entry of entries) {
    const target = findEndpointEvent(entry);
    const endpoint = target && URL.parse(target, entry.url);
    if (endpoint && mcpKeys.has(getUrlKey(endpoint))) {
      streamKeys.set(endpoint.href, getUrlKey(entry.url));
      mcpKeys.add(getUrlKey(entry.url));
    }
    if (entry.method === "POST" && mayBeHttpSse(entry)) sseUrls.add(entry.url.href);
    if (entry.method === "POST" && entry.status === 200 && entry.responseBody.includes("jsonrpc"))
      streamableUrls.add(entry.url.href);
  }

  const selected: SelectedEntry[] = [];
  const logins = new LoginTracker(mcpKeys);
  for (const entry of entries) {
    const { url, method, requestHeaders } = entry;
    const isPage = method === "GET" && requestHeaders["sec-fetch-mode"] === "navigate";
    if (!["GET", "POST", "DELETE"].includes(method) || isPage) continue;
    const isMcp = mcpKeys.has(getUrlKey(url)) && !METADATA_PATH.test(url.pathname);
    const serverKey = isMcp ? (streamKeys.get(url.href) ?? getUrlKey(url)) : logins.addRequest(entry);
    if (isMcp && serverKey) logins.addChallenge(entry, serverKey);
    const lacksStream =
      method === "POST" && sseUrls.has(url.href) && !streamableUrls.has(url.href) && !streamKeys.has(url.href);
    if (serverKey !== undefined) selected.push({ ...entry, serverKey, isOAuth: !isMcp, lacksStream });
  }
  return selected;
}

/** Follows OAuth discovery from the MCP servers, which excludes the login of the page itself. */
class LoginTracker {
  /** The server keys, by the origins whose metadata the client may request. */
  readonly #keysByOrigin = new Map<string | undefined, string>();
  /** The server keys, by the URLs in challenges and in metadata. */
  readonly #keysByEndpoint = new Map<unknown, string>();

  constructor(mcpKeys: Set<string>) {
    for (const key of mcpKeys) this.#keysByOrigin.getOrInsert(URL.parse(key)?.origin, key);
  }

  addChallenge({ responseHeaders }: HarEntry, key: string): void {
    const metadataUrl = /resource_metadata="?([^"\s,]+)/.exec(responseHeaders["www-authenticate"] ?? "")?.[1];
    if (metadataUrl) this.#keysByEndpoint.set(metadataUrl, key);
  }

  /** Returns the key of the server to whose login `entry` belongs, if any. */
  addRequest({ url, responseBody }: HarEntry): string | undefined {
    const originKey = METADATA_PATH.test(url.pathname) ? this.#keysByOrigin.get(url.origin) : undefined;
    const key = this.#keysByEndpoint.get(url.href) ?? originKey;
    if (key === undefined) return undefined;
    const metadata = parseJson(responseBody);
    if (!isObject(metadata)) return key;
    for (const issuer of [metadata.authorization_servers].flat()) {
      if (typeof issuer === "string") this.#keysByOrigin.set(URL.parse(issuer)?.origin, key);
    }
    this.#keysByEndpoint.set(metadata.token_endpoint, key).set(metadata.registration_endpoint, key);
    return key;
  }
}

/** Other protocols also use JSON-RPC, so a request needs an MCP header or an MCP method. */
function isMcpRequest({ url, requestHeaders, requestBody = "" }: HarEntry): boolean {
  if (METADATA_PATH.test(url.pathname)) return false;
  if (requestHeaders["mcp-session-id"] || requestHeaders["mcp-method"]) return true;
  return extractMessages(parseJson(requestBody)).some((message) => {
    if (message.kind !== "request") return false;
    if (message.method === "initialize") return isObject(message.params) && "protocolVersion" in message.params;
    if (requestHeaders["mcp-protocol-version"]) return true;
    return METHODS.get(message.method)?.capability !== undefined || message.method === "server/discover";
  });
}

/** Returns the data of the `endpoint` event of an HTTP+SSE stream. */
function findEndpointEvent({ method, responseHeaders, responseBody }: HarEntry): string | undefined {
  if (method !== "GET" || !isEventStream(responseHeaders)) return undefined;
  return parseEvents(responseBody).find(({ event }) => event === "endpoint")?.data;
}

/** Only HTTP+SSE answers a request with 202, and only its POSTs need not accept an event stream. */
function mayBeHttpSse({ url, status, requestHeaders, requestBody = "" }: HarEntry): boolean {
  if (requestHeaders["mcp-session-id"] || requestHeaders["mcp-method"]) return false;
  if (!requestHeaders.accept?.includes("text/event-stream")) return status === 202 || /session/i.test(url.search);
  return status === 202 && extractMessages(parseJson(requestBody)).some(({ kind }) => kind === "request");
}

/** A server may redirect to the same path with a trailing slash. */
function getUrlKey({ origin, pathname }: URL): string {
  return origin + pathname.replace(/\/$/, "");
}
