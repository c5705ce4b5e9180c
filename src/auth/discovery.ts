// Finds the authorization server of an MCP server (basic/authorization/authorization-server-discovery).
import type { JsonObject } from "../jsonrpc/json.ts";
import { CLIENT_CERTIFICATE_ADVICE } from "../net/tls.ts";
import { hasCode, quoteTruncated } from "../protocol/errors.ts";
import type { HeaderMap } from "../protocol/wire-event.ts";
import type { Challenge } from "./challenge.ts";
import { type OAuthHttpClient, readJsonObject, toOptionalString, toOptionalStrings } from "./http.ts";
import { type AuthorizationServer, createAuthError, type IssuerMetadata, type LoginSettings } from "./login.ts";

const MAX_AUTHORIZATION_SERVERS = 5;
/** 2025-03-26, "Server Metadata Discovery Headers". Later revisions do not require this header. */
const VERSION_HEADER = { "mcp-protocol-version": "2025-03-26" };

export interface Discovery {
  resource: string;
  scopes: string[] | undefined;
  requiresDpop: boolean;
  dpopAlgorithms: string[] | undefined;
  authority: AuthorizationServer;
  /** Lists each URL that failed. It is set only if `authority` has the default endpoints of 2025-03-26. */
  fallbackReport?: string;
}

/** `pinnedIssuer` overrides the expected `issuer`. `preferredId` is selected if `authorization_servers` lists it. */
export async function discoverAuthorization(
  http: OAuthHttpClient,
  challenge: Challenge,
  { issuer: pinnedIssuer, authServerMetadataUrl }: LoginSettings,
  preferredId: string | undefined,
): Promise<Discovery> {
  const { server } = http.policy;
  const search = new MetadataSearch(http);
  const resourceDocument = await search.findDocument(getResourceMetadataUrls(server, challenge), (document) =>
    toOptionalStrings(document.authorization_servers)?.length ? undefined : "authorization_servers is missing or empty",
  );
  const resource = toOptionalString(resourceDocument?.resource) ?? getCanonicalUri(server);
  if (!isResourceForServer(resource, server)) {
    const mismatch = `${getCanonicalUri(server)} has the metadata of another resource, ${quoteTruncated(resource)}`;
    throw createAuthError(`Cannot log in: ${mismatch}. If that is the intended server, use its URL.`);
  }
  const resourceInfo = {
    resource,
    scopes: toOptionalStrings(resourceDocument?.scopes_supported),
    requiresDpop: resourceDocument?.dpop_bound_access_tokens_required === true,
    dpopAlgorithms: toOptionalStrings(resourceDocument?.dpop_signing_alg_values_supported),
  };

  if (authServerMetadataUrl) {
    // The id is the URL, because the document could claim the `issuer` of a stored client and receive its secret.
    const metadata = await search.findServerMetadata([authServerMetadataUrl], pinnedIssuer ? [pinnedIssuer] : "any");
    if (!metadata) throw createAuthError(search.formatReport());
    return { ...resourceInfo, authority: { id: authServerMetadataUrl, metadata } };
  }

  // 2025-03-26 has no resource metadata: the server's origin is its authorization server.
  const serverIds = toOptionalStrings(resourceDocument?.authorization_servers) ?? [server.origin];
  const isPreferredListed = preferredId && serverIds.includes(preferredId);
  for (const id of isPreferredListed ? [preferredId] : serverIds.slice(0, MAX_AUTHORIZATION_SERVERS)) {
    const advertisedIssuers = resourceDocument ? [id] : [id, `${id}/`];
    const issuers = pinnedIssuer ? [pinnedIssuer] : advertisedIssuers;
    const metadata = await search.findServerMetadata(
      getServerMetadataUrls(id),
      issuers,
      resourceDocument ? {} : VERSION_HEADER,
    );
    if (metadata) return { ...resourceInfo, authority: { id, metadata } };
  }
  const fallbackReport = search.formatReport();
  if (resourceDocument || search.hasIssuerMismatch || challenge.resourceMetadata) throw createAuthError(fallbackReport);
  const metadata = createFallbackMetadata(server.origin);
  return { ...resourceInfo, authority: { id: server.origin, metadata }, fallbackReport };
}

/** Fetches the metadata of an `issuer` that the user configured. */
export async function discoverIssuer(http: OAuthHttpClient, issuer: string): Promise<IssuerMetadata> {
  const search = new MetadataSearch(http);
  const metadata = await search.findServerMetadata(getServerMetadataUrls(issuer), [issuer]);
  if (!metadata) throw createAuthError(search.formatReport());
  return metadata;
}

export function getResourceMetadataUrls(server: URL, { resourceMetadata }: Challenge): string[] {
  const root = `${server.origin}/.well-known/oauth-protected-resource`;
  const path = server.pathname === "/" ? "" : server.pathname;
  const challengeUrl = resourceMetadata?.startsWith("/") ? server.origin + resourceMetadata : resourceMetadata;
  return [...new Set([...(challengeUrl ? [challengeUrl] : []), root + path, root + trimTrailingSlash(path), root])];
}

export function getServerMetadataUrls(issuer: string): string[] {
  const url = /^https?:/.test(issuer) && URL.parse(issuer);
  if (!url) return [issuer];
  const path = trimTrailingSlash(url.pathname);
  const urls = [
    `${url.origin}/.well-known/oauth-authorization-server${path}`,
    `${url.origin}/.well-known/openid-configuration${path}`,
    `${url.origin}${path}/.well-known/openid-configuration`,
  ];
  return [...new Set(urls)];
}

/** Whether `resource` is `server` or a parent of it. Otherwise `server` would obtain a token for another resource. */
export function isResourceForServer(resource: string, server: URL): boolean {
  const url = URL.parse(resource);
  return url?.origin === server.origin && `${server.pathname}/`.startsWith(`${trimTrailingSlash(url.pathname)}/`);
}

const trimTrailingSlash = (path: string): string => path.replace(/\/$/, "");
const getCanonicalUri = (server: URL): string => server.origin + trimTrailingSlash(server.pathname);

/** Requests URLs in order, and records why each one failed. */
class MetadataSearch {
  readonly #http: OAuthHttpClient;
  readonly #failures: string[] = [];
  #isCertificateRequired = false;
  hasIssuerMismatch = false;

  constructor(http: OAuthHttpClient) {
    this.#http = http;
  }

  async findDocument(
    urls: string[],
    validateDocument: (document: JsonObject) => string | undefined,
    headers?: HeaderMap,
  ): Promise<JsonObject | undefined> {
    for (const url of urls) {
      const result = await this.#fetchDocument(url, headers);
      const failure = typeof result === "string" ? result : validateDocument(result);
      if (failure === undefined) return result as JsonObject;
      this.#failures.push(`${quoteTruncated(this.#http.redactor.redactText(url))}: ${failure}`);
    }
    return undefined;
  }

  async findServerMetadata(
    urls: string[],
    issuers: string[] | "any",
    headers?: HeaderMap,
  ): Promise<IssuerMetadata | undefined> {
    const validateDocument = ({ issuer, token_endpoint }: JsonObject): string | undefined => {
      if (typeof issuer !== "string" || typeof token_endpoint !== "string") return "it lacks issuer or token_endpoint";
      if (issuers === "any" || issuers.includes(issuer)) return undefined;
      this.hasIssuerMismatch = true;
      return `its issuer is ${quoteTruncated(issuer)}, but ${quoteTruncated(issuers[0] ?? "")} was expected`;
    };
    const document = await this.findDocument(urls, validateDocument, headers);
    return document && toMetadata(document);
  }

  formatReport(): string {
    const lines = ["Found no usable OAuth metadata. Tried:", ...this.#failures.map((line) => `  ${line}`)];
    if (this.hasIssuerMismatch) lines.push("If you trust that issuer, log in with --issuer (the issuer option).");
    if (this.#isCertificateRequired) lines.push(CLIENT_CERTIFICATE_ADVICE);
    return lines.join("\n");
  }

  /** Returns the document, or a description of the failure. */
  async #fetchDocument(url: string, headers?: HeaderMap): Promise<JsonObject | string> {
    try {
      const response = await this.#http.fetch(url, { headers });
      if (response.ok) return (await readJsonObject(response)) ?? "the body is not a JSON object";
      // nginx completes the TLS handshake, and then rejects a missing certificate with a page.
      this.#isCertificateRequired ||= /\b(?:SSL|TLS|client) certificate/i.test(await response.text());
      return `HTTP ${response.status}`;
    } catch (error) {
      if (hasCode(error, "unauthorized")) return error.message;
      throw error;
    }
  }
}

function toMetadata(document: JsonObject): IssuerMetadata {
  return {
    issuer: document.issuer as string,
    token_endpoint: document.token_endpoint as string,
    authorization_endpoint: toOptionalString(document.authorization_endpoint),
    registration_endpoint: toOptionalString(document.registration_endpoint),
    revocation_endpoint: toOptionalString(document.revocation_endpoint),
    scopes_supported: toOptionalStrings(document.scopes_supported),
    code_challenge_methods_supported: toOptionalStrings(document.code_challenge_methods_supported),
    token_endpoint_auth_methods_supported: toOptionalStrings(document.token_endpoint_auth_methods_supported),
    token_endpoint_auth_signing_alg_values_supported: toOptionalStrings(
      document.token_endpoint_auth_signing_alg_values_supported,
    ),
    dpop_signing_alg_values_supported: toOptionalStrings(document.dpop_signing_alg_values_supported),
    authorization_response_iss_parameter_supported: document.authorization_response_iss_parameter_supported === true,
    client_id_metadata_document_supported: document.client_id_metadata_document_supported === true,
  };
}

/** 2025-03-26, "Fallbacks for Servers without Metadata Discovery". That revision requires PKCE of every server. */
function createFallbackMetadata(origin: string): IssuerMetadata {
  return {
    issuer: origin,
    authorization_endpoint: `${origin}/authorize`,
    token_endpoint: `${origin}/token`,
    registration_endpoint: `${origin}/register`,
    code_challenge_methods_supported: ["S256"],
  };
}
