// An OAuth error response (RFC 6749, sections 4.1.2.1 and 5.2), and the request parameter that it rejects.
import type { JsonObject } from "../jsonrpc/json.ts";
import { ErawireError, quoteTruncated } from "../protocol/errors.ts";
import type { MessageRedactor } from "../secrets/message-redactor.ts";

/**
 * Each pattern is matched against "error: error_description". Many servers return a generic error code, and identify
 * the parameter only in the description.
 */
const REJECTION_PATTERNS = {
  resource: /^invalid_(?:target|resource)\b|^invalid_request:.*\bresource\b(?! owner)/is,
  redirect_uri: /redirect[_ -]?ur[il]|callback[_ ]ur[il]/i,
  prompt: /^(?:consent|interaction)_required\b|^invalid_request(?:$|:.*\bprompt)/is,
};
type RejectedParameter = keyof typeof REJECTION_PATTERNS;

const ADVICE: Partial<Record<RejectedParameter, string>> = {
  resource: "If the server does not accept the resource parameter, log in with --no-resource (omitResource).",
  redirect_uri: "Log in with --redirect-uri (redirectUri) and an allowed URI, such as http://localhost:3000/callback.",
};

interface OAuthExchange {
  /** Absent for an authorization response, which is a redirect. */
  status?: number;
  /** The parameters of the request. */
  parameters?: Record<string, string | undefined>;
}

export class OAuthError extends ErawireError {
  /** The error code, such as "invalid_grant". It is empty if the response has none. */
  readonly error: string;
  /** Whether the same request may succeed later. */
  readonly isTransient: boolean;
  /** The parameter of the request that the response identifies as the cause. */
  readonly rejectedParameter: RejectedParameter | undefined;

  constructor(summary: string, body: JsonObject | undefined, redactor: MessageRedactor, exchange: OAuthExchange) {
    const { status, parameters = {} } = exchange;
    // Redaction comes first, because it would not recognize a truncated credential.
    const [error = "", description] = [body?.error, body?.error_description].map((field) =>
      typeof field === "string" ? redactor.redactText(field) : "",
    );
    const detail = [error, description].filter(Boolean).join(": ");
    const names = Object.keys(REJECTION_PATTERNS) as RejectedParameter[];
    const rejectedParameter = names.find((name) => parameters[name] && REJECTION_PATTERNS[name].test(detail));
    const message = `${summary}: ${detail ? quoteTruncated(detail) : `HTTP ${status}`}.`;
    const advice = rejectedParameter && ADVICE[rejectedParameter];
    super("unauthorized", advice ? `${message} ${advice}` : message);
    this.error = error;
    this.isTransient = ![200, 400, 401, 403].includes(status ?? 400) || error === "temporarily_unavailable";
    this.rejectedParameter = rejectedParameter;
  }
}
