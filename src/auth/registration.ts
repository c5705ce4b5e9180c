// Client registration (basic/authorization/client-registration).
import { type Client, dynamicClientRegistrationRequest, type OmitSymbolProperties } from "oauth4webapi";
import { VERSION } from "../protocol/version.ts";
import { type OAuthHttpClient, readJsonObject, toOptionalString, toOptionalStrings } from "./http.ts";
import { createAuthError, type IssuerMetadata, type LoginSettings, type Registration } from "./login.ts";
import { OAuthError } from "./oauth-error.ts";

const MANUAL_ADVICE = "To use a client that you register manually, log in with --client-id (the client option).";
const REDIRECT_ADVICE = "If the server restricts redirect URIs, log in with --redirect-uri (redirectUri).";
/** A firewall returns 403 for a body that contains a loopback address, and some frameworks return 422 for 400. */
const INVALID_METADATA_STATUSES = [400, 403, 422];

/** The configured client or the Client ID Metadata Document. Neither needs dynamic registration. */
export function getPreregisteredClient(server: IssuerMetadata, settings: LoginSettings): Registration | undefined {
  if (settings.client) return { kind: "configured", id: settings.client.id };
  const id = settings.clientMetadataUrl;
  return id && server.client_id_metadata_document_supported ? { kind: "document", id } : undefined;
}

/** RFC 7591. Registers the first of `redirectUris` that the server accepts. */
export async function registerClient(
  http: OAuthHttpClient,
  server: IssuerMetadata,
  redirectUris: string[],
  scope: string | undefined,
): Promise<Registration> {
  const endpoint = server.registration_endpoint;
  if (!endpoint) throw createAuthError(`${server.issuer} has no registration_endpoint. ${MANUAL_ADVICE}`);
  await http.validateUrl(endpoint);

  let error: OAuthError | undefined;
  for (const redirectUri of redirectUris) {
    // Some servers grant only registered scopes, and others reject a registration that contains `scope`.
    for (const requestedScope of new Set([scope, undefined])) {
      const metadata = createClientMetadata(server, redirectUri, requestedScope);
      const response = await dynamicClientRegistrationRequest(server, metadata, http.options);
      const body = await readJsonObject(response);
      http.addSecrets(body?.client_secret);
      if (response.ok && typeof body?.client_id === "string") {
        // The server can replace any requested value (RFC 7591, section 3.2.1).
        const registeredUris = toOptionalStrings(body.redirect_uris) ?? [];
        return {
          kind: "dynamic",
          id: body.client_id,
          redirectUri: [redirectUri, ...redirectUris].find((uri) => registeredUris.includes(uri)) ?? redirectUri,
          secret: toOptionalString(body.client_secret),
          secretExpiresAt: Number(body.client_secret_expires_at) * 1000 || undefined,
          authMethod: toOptionalString(body.token_endpoint_auth_method),
        };
      }
      const exchange = { status: response.status, parameters: { redirect_uri: redirectUri } };
      error = new OAuthError(`${endpoint} did not register a client`, body, http.redactor, exchange);
      if (!INVALID_METADATA_STATUSES.includes(response.status))
        throw createAuthError(`${error.message} ${MANUAL_ADVICE}`);
      if (error.rejectedParameter) break;
    }
  }
  const advice = error?.rejectedParameter ? MANUAL_ADVICE : `${REDIRECT_ADVICE} ${MANUAL_ADVICE}`;
  throw createAuthError(`${error?.message} ${advice}`);
}

function createClientMetadata(
  server: IssuerMetadata,
  redirectUri: string,
  scope: string | undefined,
): OmitSymbolProperties<Partial<Client>> {
  const authMethods = server.token_endpoint_auth_methods_supported ?? ["none"];
  return {
    client_name: "erawire",
    software_version: VERSION,
    application_type: new URL(redirectUri).protocol === "https:" ? "web" : "native",
    redirect_uris: [redirectUri],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: ["none", "client_secret_post"].find((method) => authMethods.includes(method)),
    scope,
  };
}
