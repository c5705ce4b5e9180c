// Validates login settings, and merges their three sources: the caller's options, the stored login and `defaults`.
import { isObject } from "../jsonrpc/json.ts";
import { quoteTruncated } from "../protocol/errors.ts";
import type { LoginSettings } from "./login.ts";

type SettingName = keyof LoginSettings;

/** The settings that depart from the specification. Refreshes and step-ups need them, so every login stores them. */
export const DEPARTURE_SETTINGS: SettingName[] = ["assumePkce", "omitResource", "authParams"];
const ALL_SETTINGS: SettingName[] = [
  ...(["client", "clientMetadataUrl", "redirectUri", "grant", "scope"] as const),
  ...(["issuer", "authServerMetadataUrl", "dpop", "allowPrivateNetwork"] as const),
  ...DEPARTURE_SETTINGS,
];

/** The parameters that bind a request to its client, response and tokens, and those that have their own setting. */
const RESERVED_PARAMETER =
  /^(?:client_(?:id|secret|assertion.*)|response_(?:type|mode)|code_challenge.*|redirect_uri|state|scope|resource|grant_type|assertion)$/;

/** The members of `settings` that `names` lists and that are defined. */
export function pickSettings(settings: LoginSettings, names: SettingName[] = ALL_SETTINGS): LoginSettings {
  return Object.fromEntries(names.map((name) => [name, settings[name]]).filter(([, value]) => value !== undefined));
}

/** If `options` specifies a client, only `redirectUri` and the departures remain of `stored`. */
export function mergeStoredSettings(stored: LoginSettings | undefined = {}, options: LoginSettings): LoginSettings {
  const hasClient = options.client || options.clientMetadataUrl;
  const retained = hasClient ? pickSettings(stored, ["redirectUri", ...DEPARTURE_SETTINGS]) : stored;
  return { ...retained, ...pickSettings(options) };
}

export function applyDefaults(settings: LoginSettings, defaults: LoginSettings = {}): LoginSettings {
  // A configured client would take precedence over `clientMetadataUrl`.
  const client = settings.clientMetadataUrl ? undefined : defaults.client;
  const authParams = defaults.authParams && { authParams: { ...defaults.authParams, ...settings.authParams } };
  return { ...pickSettings({ ...defaults, client }), ...settings, ...authParams };
}

/** Returns an error message if `settings` is invalid. */
export function validateSettings(settings: LoginSettings): string | undefined {
  const { client, grant, clientMetadataUrl, redirectUri, authServerMetadataUrl, authParams = {} } = settings;
  if ((grant || client) && !client?.id) return "client.id (--client-id) is required if grant or client is set.";
  if (grant?.type === "client_credentials" && !client?.secret && !client?.privateKey) {
    return "client_credentials requires client.secret (--client-secret-file) or client.privateKey (--private-key).";
  }
  if (grant?.type === "enterprise" && !URL.canParse(grant.issuer)) return "grant.issuer (--idp-issuer) must be a URL.";
  if (clientMetadataUrl !== undefined && !/^https:\/\/[^/]+\/./.test(clientMetadataUrl)) {
    return "clientMetadataUrl (--client-metadata-url) must be an https URL with a path.";
  }
  if (redirectUri !== undefined && !URL.canParse(redirectUri)) return "redirectUri (--redirect-uri) must be a URL.";
  if (authServerMetadataUrl !== undefined && !URL.canParse(authServerMetadataUrl)) {
    return "authServerMetadataUrl (--auth-server-metadata-url) must be a URL.";
  }
  if (!isObject(authParams) || Object.values(authParams).some((value) => typeof value !== "string")) {
    return "authParams must be an object with string values.";
  }
  const reservedName = Object.keys(authParams).find((name) => RESERVED_PARAMETER.test(name));
  if (reservedName === undefined) return undefined;
  const advice = "See --scope, --redirect-uri, --no-resource and --client-id.";
  return `authParams (--auth-param) cannot set the reserved parameter ${quoteTruncated(reservedName)}. ${advice}`;
}
