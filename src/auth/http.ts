// The HTTP client for all OAuth requests. It enforces the network policy, a timeout and a body size limit.
import { allowInsecureRequests, customFetch } from "oauth4webapi";
import { isObject, type JsonObject, parseJson } from "../jsonrpc/json.ts";
import { createFetch } from "../net/fetch.ts";
import { getTlsAdvice } from "../net/tls.ts";
import { ErawireError, quoteTruncated, toAbortError } from "../protocol/errors.ts";
import type { MessageRedactor } from "../secrets/message-redactor.ts";
import { getErrorMessage } from "../util/errors.ts";
import { setActiveTimeout } from "./active-timeout.ts";
import { checkAddress, checkUrl, createGuardedLookup, type NetworkPolicy, resolveHost } from "./addresses.ts";
import { isUnauthenticated } from "./challenge.ts";
import { createAuthError } from "./login.ts";
import type { Session } from "./session.ts";

const TIMEOUT_MS = 30_000;
const MAX_BODY_BYTES = 1024 * 1024;
const MAX_REDIRECTS = 5;

interface RequestOptions {
  method?: string;
  headers?: Record<string, string>;
  body?: string | URLSearchParams;
  /** Aborts the request once the headers arrive, and follows no cross-origin redirect. */
  headersOnly?: boolean;
}

export class OAuthHttpClient {
  readonly redactor: MessageRedactor;
  readonly policy: NetworkPolicy;
  readonly #session: Session;
  readonly #fetchByOrigin = new Map<string, typeof fetch>();
  readonly #validatedHosts = new Set<string>();
  readonly #signal: AbortSignal | undefined;

  /** Routes oauth4webapi's requests through `fetch`. `checkUrl` replaces the library's https check. */
  readonly options = {
    [allowInsecureRequests]: true,
    [customFetch]: (url: string, request: RequestOptions): Promise<Response> => {
      // The library's User-Agent would replace erawire's, or a configured one.
      delete request.headers?.["user-agent"];
      return this.fetch(url, request);
    },
  };

  /** `server` is the configured URL that the network policy is relative to. */
  constructor(session: Session, signal: AbortSignal | undefined, server = session.server) {
    this.redactor = session.redactor;
    this.policy = { server, allowPrivateNetwork: session.settings.allowPrivateNetwork };
    this.#session = session;
    this.#signal = signal;
  }

  /** Call it with every credential that is sent or received. It ignores values that are not strings. */
  addSecrets(...values: unknown[]): void {
    for (const value of values) if (typeof value === "string") this.redactor.addSecret(value);
  }

  /** Also resolves and checks the host, because a proxy or a browser bypasses the guarded lookup. */
  async validateUrl(text: string): Promise<URL> {
    const url = URL.parse(text);
    if (!url) throw createAuthError(`The OAuth metadata contains ${quoteTruncated(text)}, which is not a URL.`);
    checkUrl(this.policy, url);
    const { hostname } = url;
    if (hostname === this.policy.server.hostname || this.#validatedHosts.has(hostname)) return url;
    const addresses = await resolveHost(hostname).catch(() => []);
    for (const { address } of addresses) checkAddress(this.policy, hostname, address);
    if (addresses.length > 0) this.#validatedHosts.add(hostname);
    return url;
  }

  /** Only a GET follows a cross-origin redirect, because any other request can contain a credential. */
  async fetch(target: string, request: RequestOptions = {}): Promise<Response> {
    const isGet = (request.method ?? "GET") === "GET";
    let url = await this.validateUrl(target);
    for (let redirectCount = 0; ; redirectCount++) {
      const response = await this.#sendRequest(url, request);
      const location = response.headers.get("location");
      const redirectStatuses = isGet ? [301, 302, 303, 307, 308] : [307, 308];
      if (!redirectStatuses.includes(response.status) || redirectCount === MAX_REDIRECTS) return response;
      if (isUnauthenticated(response.status, response.headers.get("www-authenticate"))) return response;
      const nextUrl = location && URL.parse(location, url.href);
      if (!nextUrl || (nextUrl.origin !== url.origin && (!isGet || request.headersOnly))) return response;
      url = await this.validateUrl(nextUrl.href);
    }
  }

  /** The configured headers and the client certificate are credentials, so only the server's origin receives them. */
  #createOriginFetch(origin: string): typeof fetch {
    const { observer, headers, tls } = this.#session.context;
    const options = { purpose: "oauth", observer, lookup: createGuardedLookup(this.policy) } as const;
    if (origin !== this.#session.server.origin)
      return createFetch({ ...options, tls: tls?.ca ? { ca: tls.ca } : undefined });
    const sendRequest = createFetch({ ...options, tls });
    return (url, init) => sendRequest(url, { ...init, headers: { ...headers, ...init?.headers } });
  }

  async #sendRequest(url: URL, { method, headers, body, headersOnly }: RequestOptions): Promise<Response> {
    const controller = new AbortController();
    const signal = this.#signal ? AbortSignal.any([this.#signal, controller.signal]) : controller.signal;
    const onTimeout = (): void => controller.abort(new Error(`no response within ${TIMEOUT_MS} ms`));
    using _timer = setActiveTimeout(onTimeout, TIMEOUT_MS);
    if (headers?.authorization) this.redactor.addSettings({ authorization: headers.authorization });
    try {
      const sendRequest = this.#fetchByOrigin.getOrInsertComputed(url.origin, () =>
        this.#createOriginFetch(url.origin),
      );
      const response = await sendRequest(url, {
        method,
        headers: { accept: "application/json", ...headers },
        body,
        redirect: "manual",
        signal,
      });
      const bytes = headersOnly ? undefined : await readBoundedBody(response);
      if (headersOnly) controller.abort();
      return new Response(bytes?.length ? bytes : null, response);
    } catch (error) {
      controller.abort();
      if (this.#signal?.aborted) throw toAbortError(this.#signal);
      const cause = (error as Error).cause ?? error;
      if (cause instanceof ErawireError) throw cause;
      const { code } = cause as NodeJS.ErrnoException;
      const reason = getErrorMessage(cause) || code;
      // undici's parser errors contain the bytes of the response, including tokens.
      const safeCause = Object.assign(new Error(reason), { code });
      const message = `${method ?? "GET"} ${url.origin}${url.pathname} failed: ${reason}.`;
      const advice = getTlsAdvice(code);
      throw createAuthError(advice ? `${message} ${advice}` : message, safeCause);
    }
  }
}

async function readBoundedBody(response: Response): Promise<Buffer<ArrayBuffer>> {
  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  // Cancelling a body waits for the observer's copy of it, so the caller aborts the request instead.
  for await (const chunk of response.body?.values({ preventCancel: true }) ?? []) {
    byteCount += chunk.length;
    if (byteCount > MAX_BODY_BYTES) throw new Error(`the response body exceeds ${MAX_BODY_BYTES} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The body, if it is a JSON object, without members that are null or "". */
export async function readJsonObject(response: Response): Promise<JsonObject | undefined> {
  const json = parseJson(await response.text());
  if (!isObject(json)) return undefined;
  return Object.fromEntries(Object.entries(json).filter(([, value]) => value !== null && value !== ""));
}

export function toOptionalString(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

export function toOptionalStrings(value: unknown): string[] | undefined {
  return Array.isArray(value) && value.length > 0 ? value.filter((item) => typeof item === "string") : undefined;
}
