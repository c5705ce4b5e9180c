// Requests to the token and revocation endpoints, and the machine grants.
import * as oauth from "oauth4webapi";
import type { JsonObject } from "../jsonrpc/json.ts";
import { type Credentials, loadCredentials, readSecret } from "./clients.ts";
import { discoverIssuer } from "./discovery.ts";
import { createDpopHandle } from "./dpop.ts";
import { OAuthHttpClient, readJsonObject, toOptionalString } from "./http.ts";
import type { DpopKey, IssuerMetadata, Login, MachineGrant, Tokens } from "./login.ts";
import { createAuthError, isHeaderToken } from "./login.ts";
import { OAuthError } from "./oauth-error.ts";
import type { Session } from "./session.ts";

const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ID_JAG = "urn:ietf:params:oauth:token-type:id-jag";
const SECRET_PARAMETERS = ["code", "code_verifier", "refresh_token", "assertion", "subject_token"];
const RENEW_EARLY_MS = 30_000;

interface TokenEndpoint extends Credentials {
  http: OAuthHttpClient;
  server: IssuerMetadata;
  dpopKey?: DpopKey;
  /** Receives the refresh token of a response whose access token is invalid. */
  saveRefreshToken?(refresh: string): Promise<void>;
}

type TokenForm = Record<string, string | undefined>;

export async function createTokenEndpoint(
  session: Session,
  { authority: { metadata: server }, client }: Pick<Login, "authority" | "client">,
  dpopKey: DpopKey | undefined,
  signal?: AbortSignal,
): Promise<TokenEndpoint> {
  const http = new OAuthHttpClient(session, signal);
  const configuredClient = session.settings.client;
  const credentials = await loadCredentials(server, configuredClient?.id === client.id ? configuredClient : client);
  return { ...credentials, http, server, dpopKey };
}

/** Validates only the fields that are used. Rejecting an ID token or a `token_type` would lose the refresh token. */
export async function requestTokens(endpoint: TokenEndpoint, grantType: string, form: TokenForm): Promise<Tokens> {
  const { server, dpopKey } = endpoint;
  const requestedAt = Date.now();
  const body = await postTokenRequest(endpoint, grantType, form);
  if (!isHeaderToken(body.access_token)) {
    if (typeof body.refresh_token === "string") await endpoint.saveRefreshToken?.(body.refresh_token);
    throw createAuthError(`${server.token_endpoint} returned no access_token that is valid in an HTTP header.`);
  }
  const lifetimeMs = Number(body.expires_in) * 1000;
  const hasExpiry = Number.isFinite(lifetimeMs) && lifetimeMs > 0;
  return {
    access: body.access_token,
    refresh: toOptionalString(body.refresh_token) ?? form.refresh_token,
    renewAt: hasExpiry ? requestedAt + lifetimeMs - Math.min(RENEW_EARLY_MS, lifetimeMs / 10) : undefined,
    dpopKey,
    type: dpopKey && toOptionalString(body.token_type)?.toLowerCase() === "dpop" ? "DPoP" : "Bearer",
  };
}

async function postTokenRequest(endpoint: TokenEndpoint, grantType: string, form: TokenForm): Promise<JsonObject> {
  const { http, server, client, clientAuth, dpopKey } = endpoint;
  await http.validateUrl(server.token_endpoint);
  const fields = Object.entries(form).filter((entry): entry is [string, string] => Boolean(entry[1]));
  const options = { ...http.options, DPoP: dpopKey && createDpopHandle(dpopKey) };
  const secrets = [endpoint.secret, ...SECRET_PARAMETERS.map((name) => form[name])];
  http.addSecrets(...secrets, dpopKey?.d);
  for (let attempt = 0; ; attempt++) {
    const response = await oauth.genericTokenEndpointRequest(server, client, clientAuth, grantType, fields, options);
    const body = await readJsonObject(response);
    http.addSecrets(body?.access_token, body?.refresh_token, body?.id_token);
    if (response.ok && body && !body.error) return body;
    // `options.DPoP` has stored the nonce of this response (RFC 9449, section 8).
    if (body?.error === "use_dpop_nonce" && attempt === 0) continue;

    let description = toOptionalString(body?.error_description);
    // The redactor does not search for a secret that is short enough to occur by chance.
    for (const secret of secrets) if (secret) description = description?.replaceAll(secret, "[redacted]");
    const errorBody = { error: body?.error, error_description: description };
    const exchange = { status: response.status, parameters: form };
    throw new OAuthError(`${server.token_endpoint} returned an error`, errorBody, http.redactor, exchange);
  }
}

export async function requestMachineTokens(
  session: Session,
  login: Login,
  grant: MachineGrant,
  dpopKey: DpopKey | undefined,
): Promise<Tokens> {
  const { signal } = session.context;
  const endpoint = await createTokenEndpoint(session, login, dpopKey, signal);
  const target = { resource: session.getResourceParameter(login), scope: login.scopes.join(" ") };
  const form = { ...session.settings.authParams, ...target };
  if (grant.type === "client_credentials") return requestTokens(endpoint, "client_credentials", form);
  if (grant.type === "jwt_bearer") {
    const assertion = await readSecret(grant.assertion, "assertion");
    return requestTokens(endpoint, JWT_BEARER, { ...form, assertion });
  }

  // The identity provider exchanges the ID token for an ID-JAG, a JWT that only this authorization server accepts.
  // The user configured `grant.issuer`, so the network policy is relative to that URL.
  const http = new OAuthHttpClient(session, signal, new URL(grant.issuer));
  const provider = await discoverIssuer(http, grant.issuer);
  const providerEndpoint = { ...(await loadCredentials(provider, grant.client)), http, server: provider };
  const body = await postTokenRequest(providerEndpoint, "urn:ietf:params:oauth:grant-type:token-exchange", {
    ...target,
    audience: endpoint.server.issuer,
    requested_token_type: ID_JAG,
    subject_token_type: "urn:ietf:params:oauth:token-type:id_token",
    subject_token: await readSecret(grant.idToken, "ID token"),
  });
  const assertion = toOptionalString(body.access_token);
  if (!assertion || body.issued_token_type !== ID_JAG) {
    throw createAuthError(`${grant.issuer} did not issue an ID-JAG. Ask its administrator to allow this server.`);
  }
  return requestTokens(endpoint, JWT_BEARER, { ...form, assertion });
}

/** RFC 7009. */
export async function revokeToken(endpoint: TokenEndpoint, token: string, tokenTypeHint: string): Promise<void> {
  const { http, server, client, clientAuth, secret } = endpoint;
  http.addSecrets(token, secret);
  const options = { ...http.options, additionalParameters: { token_type_hint: tokenTypeHint } };
  const response = await oauth.revocationRequest(server, client, clientAuth, token, options);
  if (response.ok) return;
  const errorBody = { error: (await readJsonObject(response))?.error };
  throw new OAuthError(`${server.revocation_endpoint} returned an error`, errorBody, http.redactor, {
    status: response.status,
  });
}
