// A recording reverse proxy for one server's origin. It decodes compressed responses, and changes no other body.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { AuthOptions } from "../../auth/options.ts";
import type { HttpServer } from "../../client/options.ts";
import { normalizeConfiguredHeaders } from "../../net/configured-headers.ts";
import { getBasicAuthorization } from "../../net/headers.ts";
import { listenOnLoopback, readBody, sendText } from "../../net/loopback-server.ts";
import { DEFAULT_LIMITS } from "../../protocol/limits.ts";
import type { Observer } from "../../protocol/wire-event.ts";
import { SocketPool } from "../../transports/http/socket-pool.ts";
import { TapCookies } from "./cookies.ts";
import { Forwarder, type TapContext } from "./forwarder.ts";
import { buildRequestHeaders } from "./headers.ts";
import { TapLogin } from "./login.ts";

export interface HttpTapOptions {
  /** Supplies the login for requests that have no Authorization header. */
  auth?: AuthOptions;
  /** Bounds a request body, and each message of a compressed response after decoding. */
  maxMessageBytes?: number;
  onWarning?(message: string): void;
}

/** `url` is the URL for the client to connect to. */
type HttpTap = { url: string; close(): Promise<void> };

export async function tapHttp(
  server: HttpServer,
  port: number,
  observer: Observer,
  { auth, maxMessageBytes = DEFAULT_LIMITS.maxMessageBytes, onWarning = () => {} }: HttpTapOptions = {},
): Promise<HttpTap> {
  const target = new URL(server.url);
  const serverHeaders = normalizeConfiguredHeaders(server.headers);
  const { cookie, ...addedHeaders } = serverHeaders;
  const authorization = getBasicAuthorization(target);
  if (authorization) addedHeaders.authorization ??= authorization;
  target.username = target.password = target.hash = "";

  const sockets = new SocketPool(server.tls);
  const warn = (_code: string, message: string): void => onWarning(message);
  const authContext = { observer, warn, headers: serverHeaders, tls: server.tls };
  const login = auth && !addedHeaders.authorization ? new TapLogin(target, auth, authContext) : undefined;
  const context: TapContext = { sockets, cookies: new TapCookies(cookie), login, observer, maxMessageBytes, onWarning };

  async function handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "GET", url = "" } = request;
    if (!url.startsWith("/")) return sendText(response, 400, 'The request target must start with "/".');
    // A web page can send a GET without Origin, as for an image, and the tap would add credentials to it.
    if (request.headers["sec-fetch-site"] === "cross-site" && request.headers.origin === undefined) {
      return sendText(response, 403, "A cross-site request must have a localhost Origin header.");
    }
    const body = await readBody(request, maxMessageBytes);
    if (!body) return sendText(response, 413, `The request exceeds the tap's maxMessageBytes, ${maxMessageBytes}.`);

    const path = url === target.pathname ? url + target.search : url;
    const headers = buildRequestHeaders(request, addedHeaders);
    return new Forwarder(context, { method, origin: target.origin, path, headers, body }, response).run();
  }

  const listener = await listenOnLoopback(port, handleRequest);
  return {
    url: listener.origin + target.pathname,
    async close() {
      await listener.close();
      await Promise.all([sockets.close(), login?.close()]);
    },
  };
}
