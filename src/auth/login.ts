// The format of a stored login, including its settings. docs/authorization.md describes it.
import type { webcrypto } from "node:crypto";
import { isObject } from "../jsonrpc/json.ts";
import { ErawireError } from "../protocol/errors.ts";

export const LOGIN_VERSION = 1;

export interface Login {
  version: typeof LOGIN_VERSION;
  server: string;
  /** The `resource` parameter, exactly as the server published it. */
  resource: string;
  /** The issuer of `client` and `tokens`. They are never sent to another authorization server. */
  authority: AuthorizationServer;
  client: Registration;
  /** Absent for an interactive login. */
  grant?: MachineGrant["type"];
  /** Every scope that has been requested. */
  scopes: string[];
  /** Absent after the refresh token is rejected. */
  tokens?: Tokens;
  settings?: LoginSettings;
}

export interface AuthorizationServer {
  /** The entry of `authorization_servers` from which `metadata` was discovered, or `authServerMetadataUrl`. */
  id: string;
  metadata: IssuerMetadata;
}

/** The fields of the authorization server metadata (RFC 8414) that erawire uses. */
export type IssuerMetadata = {
  issuer: string;
  token_endpoint: string;
  authorization_endpoint?: string;
  registration_endpoint?: string;
  revocation_endpoint?: string;
  scopes_supported?: string[];
  code_challenge_methods_supported?: string[];
  token_endpoint_auth_methods_supported?: string[];
  token_endpoint_auth_signing_alg_values_supported?: string[];
  dpop_signing_alg_values_supported?: string[];
  authorization_response_iss_parameter_supported?: boolean;
  client_id_metadata_document_supported?: boolean;
};

export interface Registration {
  /** The source of `id`: the `client` option, a Client ID Metadata Document, or dynamic registration. */
  kind: "configured" | "document" | "dynamic";
  id: string;
  redirectUri?: string;
  /** Set if the authorization server rejected `prompt=consent` for this client. */
  isPromptRejected?: boolean;
  /** Only a dynamic client has `secret`, `secretExpiresAt` and `authMethod`. */
  secret?: string;
  secretExpiresAt?: number;
  authMethod?: string;
}

/** Times are in milliseconds since the Unix epoch. */
export interface Tokens {
  type: "Bearer" | "DPoP";
  access: string;
  refresh?: string;
  /** Shortly before the access token expires. */
  renewAt?: number;
  /** The private key that the tokens are bound to. If `type` is "Bearer", it applies at most to `refresh`. */
  dpopKey?: DpopKey;
}

export type DpopKey = webcrypto.JsonWebKey;

/** A credential. A file or a function is read each time it is needed, so it can be rotated. */
export type Secret = string | { file: string } | (() => string | Promise<string>);

/** A preregistered client. */
export interface OAuthClient {
  id: string;
  secret?: Secret;
  /** A PEM key, for `private_key_jwt`. */
  privateKey?: Secret;
  keyId?: string;
  /** Such as "PS256". The default is the first algorithm of `privateKey` that the authorization server lists. */
  algorithm?: string;
  /** The authorization server of this client. The default is the first one that it is used with. */
  issuer?: string;
}

/** A grant that needs no user interaction. */
export type MachineGrant =
  | { type: "client_credentials" }
  /** RFC 7523: a JWT that the authorization server trusts, such as a workload's identity token. */
  | { type: "jwt_bearer"; assertion: Secret }
  /** Enterprise-managed authorization: the identity provider at `issuer` exchanges `idToken` for a grant. */
  | { type: "enterprise"; issuer: string; client: OAuthClient; idToken: Secret };

/** How to log in to one server. `logIn` stores these, so that later connections need only the store. */
export interface LoginSettings {
  client?: OAuthClient;
  /** The https URL of a Client ID Metadata Document, used if the authorization server supports those. */
  clientMetadataUrl?: string;
  /** The redirect URI, for a client that is registered with a fixed one. */
  redirectUri?: string;
  /** Used instead of the browser. */
  grant?: MachineGrant;
  /** Space-separated scopes to request instead of those that the server suggests. */
  scope?: string;
  /** The `issuer` to expect in the authorization server's metadata, if it is not the one advertised. */
  issuer?: string;
  /** The URL of the authorization server's metadata, to use instead of `authorization_servers`. */
  authServerMetadataUrl?: string;
  /** Requests DPoP-bound tokens even if the server does not require them. */
  dpop?: boolean;
  /** Allows this server's metadata to refer to hosts on a private network. */
  allowPrivateNetwork?: boolean;
  /** Uses PKCE with S256 even if the metadata omits `code_challenge_methods_supported`. */
  assumePkce?: boolean;
  /** Sends no `resource` parameter (RFC 8707), so the tokens may be valid at other servers too. */
  omitResource?: boolean;
  /** Added to the authorization request, or to a machine grant's token request. An empty value omits a parameter. */
  authParams?: Record<string, string>;
}

export function isRenewalDue(tokens: Tokens): boolean {
  return tokens.renewAt !== undefined && Date.now() >= tokens.renewAt;
}

/** Whether `value` is valid after "Bearer " in a header. */
export function isHeaderToken(value: unknown): value is string {
  return typeof value === "string" && /^[\x21-\x7e]+$/.test(value);
}

/** Whether stored JSON has every field that is used without a further check. */
export function isLogin(value: unknown): value is Login {
  if (!isObject(value) || value.version !== LOGIN_VERSION) return false;
  const { resource, authority, client, scopes, tokens, settings = {} } = value;
  if (!isObject(authority) || !isObject(authority.metadata) || !isObject(client) || !isObject(settings)) return false;
  const strings = [resource, authority.id, authority.metadata.issuer, authority.metadata.token_endpoint, client.id];
  if (!Array.isArray(scopes)) return false;
  if (![...strings, ...scopes, settings.scope ?? ""].every((text) => typeof text === "string")) return false;
  return tokens === undefined || (isObject(tokens) && isHeaderToken(tokens.access));
}

export function createAuthError(message: string, cause?: unknown): ErawireError {
  return new ErawireError("unauthorized", message, cause === undefined ? {} : { cause });
}
