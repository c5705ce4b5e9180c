// Obtains tokens, by renewing a login or by creating one. The authorizer loads this file on first use.
import { hasCode, quoteTruncated } from "../protocol/errors.ts";
import { checkUrl } from "./addresses.ts";
import type { Challenge } from "./challenge.ts";
import { runCodeFlow } from "./code-flow.ts";
import { type Discovery, discoverAuthorization } from "./discovery.ts";
import { findDpopAlgorithm, generateDpopKey } from "./dpop.ts";
import { OAuthHttpClient } from "./http.ts";
import {
  createAuthError,
  type DpopKey,
  isRenewalDue,
  LOGIN_VERSION,
  type Login,
  type Registration,
  type Tokens,
} from "./login.ts";
import { OAuthError } from "./oauth-error.ts";
import type { Session } from "./session.ts";
import { DEPARTURE_SETTINGS, pickSettings } from "./settings.ts";
import { createTokenEndpoint, requestMachineTokens, requestTokens } from "./tokens.ts";

/** Replaces the access token without user interaction. Returns false if a new login is required. */
export async function renewLogin(session: Session): Promise<boolean> {
  if (!session.login?.grant && !session.login?.tokens?.refresh) return false;
  using cleanup = new DisposableStack();
  return await session.withLock(async () => {
    // The previous owner of the lock may have renewed the login, and so invalidated the refresh token in memory.
    const isReplaced = await session.reload();
    const { login, settings } = session;
    if (!login?.tokens) return false;
    if (isReplaced && !isRenewalDue(login.tokens)) return true;

    if (settings.grant) {
      const tokens = await requestMachineTokens(session, login, settings.grant, login.tokens.dpopKey);
      await session.updateLogin({ ...login, tokens });
      return true;
    }
    if (!login.tokens.refresh) return false;
    // The section ends after the lock is released, so that a deferred Ctrl-Z does not suspend the lock's owner.
    cleanup.use(session.enterCriticalSection());
    return refreshTokens(session, login, login.tokens);
  });
}

/** A refresh token can be single-use, so this first checks that the store is writable, and uses no abort signal. */
async function refreshTokens(session: Session, login: Login, current: Tokens): Promise<boolean> {
  await session.checkStoreWritable(login);
  const endpoint = await createTokenEndpoint(session, login, current.dpopKey);
  endpoint.saveRefreshToken = (refresh) => session.updateLogin({ ...login, tokens: { ...current, refresh } });
  try {
    const parameters = { refresh_token: current.refresh, resource: session.getResourceParameter(login) };
    await session.updateLogin({ ...login, tokens: await requestTokens(endpoint, "refresh_token", parameters) });
    return session.login?.tokens !== undefined;
  } catch (error) {
    // A new login does not help if the server rejects `resource` only in a refresh.
    if (!(error instanceof OAuthError) || error.isTransient || error.rejectedParameter) throw error;
    if (error.error === "invalid_grant") await session.updateLogin({ ...login, tokens: undefined });
    else if (error.error === "invalid_client" && login.client.kind === "dynamic") {
      // A client with no `redirectUri` is registered again at the next login.
      await session.updateLogin({ ...login, client: { ...login.client, redirectUri: undefined } });
    } else await session.reload();
    // Another process may have stored new tokens during the request.
    const access = session.login?.tokens?.access;
    return access !== undefined && access !== current.access;
  }
}

interface LoginRequest {
  challenge: Challenge;
  saveLogin(login: Login): Promise<void>;
  /** The rejected token came from the preceding login, so a login with the same scopes would also fail. */
  isTokenFromNewLogin?: boolean;
  /** The error of a failed renewal, which may be transient. */
  renewalError?: unknown;
  /** The user requested the login, and the server accepted a request without a token. */
  isUnchallenged?: boolean;
}

/** Discovers the authorization server, runs the machine grant or the code flow, and calls `request.saveLogin`. */
export async function createLogin(session: Session, request: LoginRequest): Promise<Login> {
  const { server, settings, options, context } = session;
  const { challenge, renewalError } = request;
  checkUrl({ server }, server);
  const http = new OAuthHttpClient(session, context.signal);
  const preferredId = settings.client?.issuer ?? session.login?.authority.id;
  const discovery = await discoverAuthorization(http, challenge, settings, preferredId).catch((error) => {
    const command = hasCode(error, "unauthorized") && session.getLoginCommand();
    if (!command) throw error;
    throw createAuthError(`${error.message}\n${server.host} requires a login. To try again, run: ${command}`, error);
  });
  const { authority, resource, fallbackReport } = discovery;
  if (request.isUnchallenged && fallbackReport) {
    throw createAuthError(`${server.host} did not request a login with HTTP 401. ${fallbackReport}`);
  }

  // Credentials from one authorization server are never sent to another ("Authorization Server Binding").
  const previous = session.login?.authority.id === authority.id ? session.login : undefined;
  const isSameEndpoint = previous?.authority.metadata.token_endpoint === authority.metadata.token_endpoint;
  const isSameTarget = isSameEndpoint && previous.resource === resource;
  if (renewalError && (isSameTarget || fallbackReport)) throw createRenewalError(session, renewalError);
  if (preferredId && preferredId !== authority.id) checkServerChange(session, preferredId, authority.id);

  const isStepUp = challenge.error === "insufficient_scope";
  const scope = isStepUp ? challenge.scope : (settings.scope ?? challenge.scope);
  const requestedScopes = scope?.split(" ") ?? discovery.scopes ?? [];
  const scopes = [...new Set([...(previous?.scopes ?? []), ...requestedScopes])].filter(Boolean);
  if (previous?.tokens && scopes.length === previous.scopes.length && (isStepUp || request.isTokenFromNewLogin)) {
    throw createTokenRejectedError(session, challenge, isStepUp);
  }

  const dpopKey = await createDpopKey(session, discovery, challenge);
  const target = { version: LOGIN_VERSION, server: server.href, resource, authority, scopes } as const;
  const storedSettings = { ...session.login?.settings, ...pickSettings(options, DEPARTURE_SETTINGS) };
  const baseLogin = { ...target, settings: Object.keys(storedSettings).length > 0 ? storedSettings : undefined };

  // A code is single-use and another needs the user's approval, so its exchange has no abort signal.
  async function exchangeCode(client: Registration, parameters: Record<string, string | undefined>): Promise<Login> {
    using _section = session.enterCriticalSection();
    const endpoint = await createTokenEndpoint(session, { authority, client }, dpopKey);
    const login = { ...baseLogin, client, tokens: await requestTokens(endpoint, "authorization_code", parameters) };
    await request.saveLogin(login);
    return login;
  }

  try {
    const { grant, client } = settings;
    if (grant && client) {
      const login: Login = { ...baseLogin, client: { kind: "configured", id: client.id }, grant: grant.type };
      login.tokens = await requestMachineTokens(session, login, grant, dpopKey);
      await request.saveLogin(login);
      return login;
    }
    if (!options.browser) throw createLoginRequiredError(session, isStepUp ? scopes.join(" ") : undefined);
    const flow = { session, http, server: authority.metadata, resource, scopes, isStepUp, exchangeCode };
    return await runCodeFlow(flow, options.browser, previous?.client);
  } catch (error) {
    if (!fallbackReport || !hasCode(error, "unauthorized")) throw error;
    const advice = "If the server uses an API key instead, send it in a header: -H 'Authorization: Bearer <key>'.";
    throw createAuthError(`${error.message}\n${fallbackReport}\n${advice}`, error);
  }
}

/** Returns undefined if the login uses bearer tokens. */
async function createDpopKey(
  session: Session,
  discovery: Discovery,
  challenge: Challenge,
): Promise<DpopKey | undefined> {
  const issuerAlgorithms = discovery.authority.metadata.dpop_signing_alg_values_supported;
  const algorithm = findDpopAlgorithm([issuerAlgorithms, discovery.dpopAlgorithms, challenge.dpopAlgorithms]);
  const isSupported = issuerAlgorithms !== undefined && algorithm !== undefined;
  const isPreferred = challenge.schemes.includes("dpop") && (isSupported || !challenge.schemes.includes("bearer"));
  return session.settings.dpop || discovery.requiresDpop || isPreferred ? generateDpopKey(algorithm) : undefined;
}

/** A configured client or a pinned issuer moves to another authorization server only if the user confirms it. */
function checkServerChange({ server, settings, options }: Session, oldId: string, newId: string): void {
  const change = `belongs to ${quoteTruncated(oldId)}, but ${server.host} now uses ${quoteTruncated(newId)}`;
  if (settings.client) {
    const advice = "If you trust it, log in with a client that is registered there and --client-issuer (client.issuer)";
    throw createAuthError(`The client ${quoteTruncated(settings.client.id)} ${change}. ${advice}.`);
  }
  // A stored pin would let the new server claim the old issuer, which is a mix-up attack (RFC 9207).
  if (settings.issuer && !options.issuer) {
    const advice = "If you trust it, log in again with --issuer (the issuer option).";
    throw createAuthError(`The pinned issuer ${quoteTruncated(settings.issuer)} ${change}. ${advice}`);
  }
}

function createLoginRequiredError(session: Session, stepUpScope: string | undefined): Error {
  const command = session.getLoginCommand(stepUpScope);
  const requirement = stepUpScope === undefined ? "a login" : "a login with additional scopes (insufficient_scope)";
  const advice = command ? `Run this in a terminal: ${command}` : "Set auth.browser, auth.grant or auth.token.";
  return createAuthError(`${session.server.host} requires ${requirement}. ${advice}`);
}

/** Also suggests a new login, because some servers return HTTP 500 for an invalid refresh token. */
function createRenewalError(session: Session, error: unknown): unknown {
  if (!hasCode(error, "unauthorized")) return error;
  const summary = `The login to ${session.server.host} could not be renewed.`;
  const hasAdvice = error instanceof OAuthError && error.rejectedParameter;
  const advice = hasAdvice ? "" : ` Try again later, or ${formatLoginAdvice(session)}`;
  return createAuthError(`${summary} ${error.message}${advice}`, error);
}

function createTokenRejectedError(session: Session, challenge: Challenge, isStepUp: boolean): Error {
  const { host } = session.server;
  const reason = challenge.errorDescription ?? challenge.error;
  const detail = reason ? ` (${quoteTruncated(session.redactor.redactText(reason))})` : "";
  if (!isStepUp) return createAuthError(`${host} rejected a newly issued access token${detail}. Contact its operator.`);
  const scope = challenge.scope ? `the scope ${quoteTruncated(challenge.scope)}` : "an unspecified scope";
  const advice = `Obtain that permission, then ${formatLoginAdvice(session)}`;
  return createAuthError(`${host} requires ${scope}, which was not granted to the login${detail}. ${advice}`);
}

function formatLoginAdvice(session: Session): string {
  const command = session.getLoginCommand();
  return command ? `log in again: ${command}` : "log in again.";
}
