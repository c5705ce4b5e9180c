// A login in the user's browser, with a redirect to a loopback port (RFC 8252, section 7.3).
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { type HttpHandler, listenOnLoopback, sendText } from "../net/loopback-server.ts";
import { hasCode, toAbortError } from "../protocol/errors.ts";
import { createAuthError } from "./login.ts";
import type { Browser } from "./options.ts";

const ANY_PORT_URI = "http://127.0.0.1:0/callback";
const FIXED_PORT_URI = /^http:\/\/(?:127\.0\.0\.1|localhost):[1-9]\d*(?:[/?]|$)/;
const FINAL_PAGE = "You can close this page. The program that opened it reports the result of the login.";

export interface LoopbackLoginOptions {
  /**
   * Opens `url`, or shows it to the user. If the browser is on another machine and cannot reach the loopback port,
   * resolve with the URL that it was redirected to. `signal` aborts when the login ends.
   */
  open(url: URL, signal: AbortSignal): unknown;
  /** How long to wait for the redirect. The default is five minutes. */
  timeoutMs?: number;
}

export function loopbackLogin({ open, timeoutMs = 300_000 }: LoopbackLoginOptions): Browser {
  return async (requestedUri = "") => {
    let redirectUri = FIXED_PORT_URI.test(requestedUri) ? requestedUri : ANY_PORT_URI;
    let onRedirect: ((query: URLSearchParams) => void) | undefined;
    /** The response to a redirect with an `error`. If the login is retried, it redirects the same browser tab. */
    let pendingResponse: ServerResponse | undefined;

    const handleRequest: HttpHandler = (request, response) => {
      const { pathname, searchParams } = new URL(request.url ?? "/", redirectUri);
      if (!onRedirect || pathname !== new URL(redirectUri).pathname || searchParams.size === 0) {
        return sendText(response, 404, "No login is in progress at this URL.");
      }
      if (searchParams.has("error") && !pendingResponse) {
        pendingResponse = response;
        return onRedirect(searchParams);
      }
      // The login continues, and closes the listener, only after the response is sent.
      response.on("close", () => onRedirect?.(searchParams));
      sendText(response, 200, FINAL_PAGE);
    };
    const listener = await listenOnLoopback(Number(new URL(redirectUri).port || 80), handleRequest).catch((error) => {
      if (!hasCode(error, "invalid_argument")) throw error;
      redirectUri = ANY_PORT_URI;
      return listenOnLoopback(0, handleRequest);
    });
    if (redirectUri === ANY_PORT_URI) redirectUri = `${listener.origin}/callback`;

    async function visitUrl(url: URL, signal: AbortSignal): Promise<URLSearchParams> {
      if (signal.aborted) throw toAbortError(signal);
      const { promise, resolve, reject } = Promise.withResolvers<URLSearchParams>();
      const controller = new AbortController();
      onRedirect = resolve;
      const advice = "Log in again. If the page rejected the redirect URI, pass --redirect-uri (redirectUri).";
      const message = `Login timed out: no redirect within timeoutMs=${timeoutMs} (--wait). ${advice}`;
      using _timer = setTimeout(() => reject(createAuthError(message)), timeoutMs);
      signal.addEventListener("abort", () => reject(toAbortError(signal)), { signal: controller.signal });
      if (pendingResponse && !pendingResponse.closed) pendingResponse.writeHead(302, { location: url.href }).end();
      else {
        Promise.try(open, url, controller.signal).then((result) => {
          if (typeof result === "string" && URL.canParse(result)) resolve(new URL(result).searchParams);
        }, reject);
      }
      pendingResponse = undefined;
      return await promise.finally(() => {
        onRedirect = undefined;
        controller.abort();
      });
    }

    async function closeListener(): Promise<void> {
      if (pendingResponse && !pendingResponse.closed) {
        sendText(pendingResponse, 200, FINAL_PAGE);
        await once(pendingResponse, "close");
      }
      await listener.close();
    }
    return { redirectUri, visit: visitUrl, close: closeListener };
  };
}
