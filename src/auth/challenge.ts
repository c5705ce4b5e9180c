// Parses WWW-Authenticate (RFC 9110, section 11.6.1). Servers often omit commas and quotes, so both are optional.

/** The merged parameters of the Bearer and DPoP challenges in one response. */
export interface Challenge {
  /** Every scheme offered, in lower case. */
  schemes: string[];
  resourceMetadata?: string;
  scope?: string;
  error?: string;
  errorDescription?: string;
  /** The algorithms that the server accepts in a DPoP proof. */
  dpopAlgorithms?: string[];
}

/** A scheme (`Bearer`), or a parameter with a quoted or unquoted value (`scope="a b"`, `error=invalid_token`). */
const CHALLENGE_ITEM = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

export function parseChallenge(header = ""): Challenge {
  const schemes: string[] = [];
  const parameters = new Map<string, string>();
  for (const [, rawName = "", quoted, unquoted] of header.matchAll(CHALLENGE_ITEM)) {
    const name = rawName.toLowerCase();
    const value = quoted?.replace(/\\(.)/g, "$1") ?? unquoted;
    // Any scheme can have `resource_metadata` (RFC 9728, section 5.1). Cloudflare Access uses its own.
    const isOAuthParameter = isOAuthScheme(schemes.at(-1)) || name === "resource_metadata";
    if (value === undefined) schemes.push(name);
    else if (value && isOAuthParameter && !parameters.has(name)) parameters.set(name, value);
  }
  return {
    schemes,
    resourceMetadata: parameters.get("resource_metadata"),
    scope: parameters.get("scope"),
    error: parameters.get("error"),
    errorDescription: parameters.get("error_description"),
    dpopAlgorithms: parameters.get("algs")?.split(" "),
  };
}

/** A response with no scheme is treated as an OAuth challenge, because some servers omit the header. */
export function isOAuthChallenge({ schemes, resourceMetadata }: Challenge): boolean {
  return schemes.length === 0 || schemes.some(isOAuthScheme) || resourceMetadata !== undefined;
}

/** Whether a response rejects the credential: HTTP 401, or a redirect to a sign-in page that has a challenge. */
export function isUnauthenticated(status: number, challengeHeader: string | null | undefined): boolean {
  return status === 401 || (status >= 300 && status < 400 && Boolean(challengeHeader));
}

function isOAuthScheme(scheme = "bearer"): boolean {
  return scheme === "bearer" || scheme === "dpop";
}
