// Explicit login and logout, without an MCP connection. The OAuth code is loaded on first use, because a program that
// imports only `fileStore` from erawire/auth also loads this file.
import { normalizeConfiguredHeaders } from "../net/configured-headers.ts";
import type { TlsOptions } from "../net/dispatcher.ts";
import { ErawireError, hasCode, type Warn, type Warning } from "../protocol/errors.ts";
import type { Observer } from "../protocol/wire-event.ts";
import { getErrorMessage } from "../util/errors.ts";
import { isUnauthenticated, parseChallenge } from "./challenge.ts";
import { createAuthError, type Login } from "./login.ts";
import type { AuthOptions, LoginStore } from "./options.ts";
import { retrySave, Session } from "./session.ts";
import { mergeStoredSettings } from "./settings.ts";

export interface LogInOptions extends Omit<AuthOptions, "token"> {
  store: LoginStore;
  /** Sent with every request to the server's origin, and to no other origin. */
  headers?: Record<string, string>;
  /** `ca` applies to every request, and the client certificate only to the server's origin. */
  tls?: TlsOptions;
  observer?: Observer;
  signal?: AbortSignal;
  onWarning?(warning: Warning): void;
}

/** Stores a new login with its settings. An earlier login supplies omitted settings, and is kept on failure. */
export async function logIn(url: string | URL, options: LogInOptions): Promise<Login> {
  const session = createSession(url, options);
  return runLogin(session, options).catch((error) => Promise.reject(session.redactor.redactError(error)));
}

async function runLogin(session: Session, options: LogInOptions): Promise<Login> {
  // A read error is ignored, because the new login replaces a corrupt one.
  await session.reload().catch(() => {});
  const previous = session.login;
  const settings = mergeStoredSettings(previous?.settings, options);
  if (containsFunction(settings)) {
    throw new ErawireError("invalid_argument", "logIn stores its settings, so a secret must be a string or { file }.");
  }
  if (previous) {
    // `previous` still binds a configured client to its authorization server. A dynamic client is registered again.
    const client = { ...previous.client, redirectUri: undefined };
    const scopes = options.client || (options.scope ?? options.defaults?.scope) !== undefined ? [] : previous.scopes;
    session.login = { ...previous, tokens: undefined, client, scopes };
  }

  const { status, headers } = await requestChallenge(session).catch((cause) => {
    const isNetworkError = hasCode(cause, "unauthorized") && cause.cause;
    throw isNetworkError ? new ErawireError("connect_failed", cause.message, { cause }) : cause;
  });
  const challengeHeader = headers.get("www-authenticate") ?? "";
  const challenge = parseChallenge(challengeHeader);
  const isUnchallenged = !isUnauthenticated(status, challengeHeader);
  const saveLogin = (login: Login): Promise<void> =>
    session.lockForSave(() => retrySave(async () => session.store?.save(session.server.href, { ...login, settings })));
  const { createLogin } = await import("./flows.ts");
  return { ...(await createLogin(session, { challenge, saveLogin, isUnchallenged })), settings };
}

/** Revokes the tokens, and deletes the login even if that fails. Returns false if there was no login. */
export async function logOut(
  url: string | URL,
  options: Pick<
    LogInOptions,
    "store" | "client" | "defaults" | "headers" | "tls" | "observer" | "signal" | "onWarning"
  >,
): Promise<boolean> {
  const session = createSession(url, options);
  const { server, context, store } = session;
  if (!store || !(await store.load(server.href).catch(() => "corrupt"))) return false;

  await session.withLock(async () => {
    try {
      const login = await store.load(server.href);
      await session.reload();
      if (!login?.tokens) return;
      if (!login.authority.metadata.revocation_endpoint) throw createAuthError("It has no revocation_endpoint.");
      const { createTokenEndpoint, revokeToken } = await import("./tokens.ts");
      const endpoint = await createTokenEndpoint(session, login, undefined, context.signal);
      const { refresh, access } = login.tokens;
      if (refresh) await revokeToken(endpoint, refresh, "refresh_token");
      await revokeToken(endpoint, access, "access_token");
    } catch (error) {
      if (hasCode(error, "aborted")) throw error;
      context.warn("authorization", `The authorization server may still accept the tokens. ${getErrorMessage(error)}`);
    } finally {
      // A login that another process stored during the revocation is kept.
      const isReplaced = await session.reload().catch(() => false);
      if (!isReplaced) await store.remove(server.href);
    }
  });
  return true;
}

function createSession(url: string | URL, options: LogInOptions): Session {
  if (!URL.canParse(String(url))) throw new ErawireError("invalid_argument", "url must be an absolute URL.");
  if (!options.store) throw new ErawireError("invalid_argument", "options.store is required, such as fileStore().");
  const { observer, signal = new AbortController().signal, onWarning, tls } = options;
  const headers = normalizeConfiguredHeaders(options.headers);
  const warn: Warn = (code, message) => onWarning?.({ code, message });
  return new Session(url, options, { observer, signal, warn, headers, tls });
}

/** A server checks credentials before it parses the message, so a ping obtains the challenge in both eras. */
async function requestChallenge(session: Session): Promise<Response> {
  const { OAuthHttpClient } = await import("./http.ts");
  const http = new OAuthHttpClient(session, session.context.signal);
  const headers = { accept: "application/json, text/event-stream" };
  const response = await http.fetch(session.server.href, {
    method: "POST",
    headers: { ...headers, "content-type": "application/json" },
    body: '{"jsonrpc":"2.0","id":0,"method":"ping"}',
    headersOnly: true,
  });
  if (response.status !== 404 && response.status !== 405) return response;
  // An HTTP+SSE server accepts only GET at this URL.
  return http.fetch(session.server.href, { headers, headersOnly: true });
}

function containsFunction(value: unknown): boolean {
  return typeof value === "function" || (value instanceof Object && Object.values(value).some(containsFunction));
}
