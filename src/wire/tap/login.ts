// Authorizes the tap's requests with the login that `erawire login` stored. It never starts an interactive login.
import type { IncomingHttpHeaders } from "node:http";
import { createAuthorizer } from "../../auth/authorizer.ts";
import type { AuthOptions } from "../../auth/options.ts";
import type { AuthContext } from "../../auth/session.ts";
import { isEmptyCredential } from "../../net/configured-headers.ts";
import type { HeaderMap } from "../../protocol/wire-event.ts";
import { isChallenge } from "../../transports/http/response-errors.ts";
import type { AuthChallenge, Authorizer } from "../../transports/transport.ts";
import { getErrorMessage } from "../../util/errors.ts";

/** The methods of MCP's transports. The response to TRACE would contain the token. */
const MCP_METHODS = ["POST", "GET", "DELETE"];
/** The client of the tap enforces the timeouts. */
const NO_TIMEOUTS = { suspendTimeouts: <T>(work: Promise<T>): Promise<T> => work };

export class TapLogin {
  readonly #url: URL;
  readonly #options: AuthOptions;
  readonly #authorizer: Authorizer;
  readonly #warn: AuthContext["warn"];
  readonly #closeController = new AbortController();

  constructor(url: URL, options: AuthOptions, context: Omit<AuthContext, "signal">) {
    this.#url = url;
    this.#options = { ...options, browser: undefined };
    this.#warn = context.warn;
    this.#authorizer = createAuthorizer(url, this.#options, { ...context, signal: this.#closeController.signal });
  }

  /** Returns the headers that authorize a request with `headers`, or undefined if the login does not apply to it. */
  async getHeaders(method: string, url: URL, headers: HeaderMap): Promise<HeaderMap | undefined> {
    if (!isEmptyCredential("authorization", headers.authorization ?? "") || !MCP_METHODS.includes(method))
      return undefined;
    return this.#authorizer.getHeaders(method, url, NO_TIMEOUTS).catch((error) => this.#warnOfError(error));
  }

  observeResponse(url: URL, headers: HeaderMap, status: number): void {
    this.#authorizer.onResponse?.(url, headers, status);
  }

  /** Returns true if `response` is a challenge, and its request should be sent again with new credentials. */
  async handleChallenge(method: string, response: AuthChallenge): Promise<boolean> {
    if (!isChallenge(response) || method === "DELETE") return false;
    const { store, loginCommand } = this.#options;
    try {
      // Without a login, the authorizer would only add discovery requests to the client's trace.
      if (await store?.load(this.#url.href)) return await this.#authorizer.handleChallenge(response);
    } catch (error) {
      this.#warnOfError(error);
      return false;
    }
    const message = `${this.#url.host} requires credentials. For OAuth, run this in a terminal: ${loginCommand?.()}`;
    if (response.status !== 403) this.#warn("authorization", message);
    return false;
  }

  #warnOfError(error: unknown): undefined {
    if (!this.#closeController.signal.aborted) this.#warn("authorization", getErrorMessage(error));
  }

  /** Resolves once a token refresh in progress has been stored. */
  async close(): Promise<void> {
    this.#closeController.abort();
    await this.#authorizer.close?.();
  }
}

/** Replaces the token of `credentials` in an error response, which may quote it. The length does not change. */
export function maskToken(
  { authorization }: HeaderMap,
  headers: IncomingHttpHeaders,
  body: Buffer,
): { headers: IncomingHttpHeaders; body: Buffer } {
  const token = authorization?.split(" ")[1];
  if (!token) return { headers, body };
  const maskText = (text: string): string => text.replaceAll(token, "*".repeat(token.length));
  const maskedEntries = Object.entries(headers).map(([name, value = []]) => [name, [value].flat().map(maskText)]);
  return {
    headers: Object.fromEntries(maskedEntries),
    body: Buffer.from(maskText(body.toString("latin1")), "latin1"),
  };
}
