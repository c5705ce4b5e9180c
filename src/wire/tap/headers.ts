// The headers that the tap forwards in each direction.
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { ACCEPT_ENCODING } from "../../net/content-encoding.ts";
import { HOP_HEADER, joinHeaders, USER_AGENT } from "../../net/headers.ts";
import type { HeaderMap } from "../../protocol/wire-event.ts";
import type { UpstreamResponse } from "./upstream.ts";

/** `configuredHeaders` replace the client's. The tap decodes the response, so it selects the encodings itself. */
export function buildRequestHeaders(request: IncomingMessage, configuredHeaders: HeaderMap): HeaderMap {
  const received = joinHeaders(request.headersDistinct);
  // Repeated Cookie headers are joined with "; ".
  if (request.headers.cookie) received.cookie = request.headers.cookie;
  return {
    "user-agent": USER_AGENT,
    ...omitHopHeaders(received, ["host", "expect", "proxy-authorization"]),
    "accept-encoding": ACCEPT_ENCODING,
    ...configuredHeaders,
  };
}

export function buildResponseHeaders(
  { headers: received, isDecoded }: UpstreamResponse,
  serverOrigin: string,
  tapOrigin: string,
): IncomingHttpHeaders {
  // Alt-Svc would direct the client to another port of the tap's host.
  const headers = omitHopHeaders(received, isDecoded ? ["alt-svc", "content-encoding", "content-length"] : ["alt-svc"]);
  // A redirect within the server's origin must point to the tap.
  const { location } = headers;
  if (typeof location === "string" && location.startsWith(`${serverOrigin}/`)) {
    headers.location = tapOrigin + location.slice(serverOrigin.length);
  }
  return headers;
}

/** Omits the standard hop-by-hop headers, those that the Connection header lists, and `otherNames`. */
function omitHopHeaders<Value>(headers: Record<string, Value>, otherNames: string[]): Record<string, Value> {
  const connectionOptions = String(headers.connection ?? "")
    .toLowerCase()
    .split(/\s*,\s*/);
  const forwarded: Record<string, Value> = {};
  for (const [name, value] of Object.entries(headers)) {
    if (!HOP_HEADER.test(name) && !otherNames.includes(name) && !connectionOptions.includes(name))
      forwarded[name] = value;
  }
  return forwarded;
}
