import { unescape as decodePercent } from "node:querystring";
import { VERSION } from "../protocol/version.ts";
import type { HeaderMap } from "../protocol/wire-event.ts";

/** Some firewalls reject a request that has no User-Agent. */
export const USER_AGENT = `erawire/${VERSION}`;

/** RFC 9110, section 7.6.1. HTTP/2 forbids these (RFC 9113, section 8.2.2), and undici then closes the connection. */
export const HOP_HEADER = /^(?:connection|http2-settings|keep-alive|proxy-connection|te|transfer-encoding|upgrade)$/i;

/** Joins the values of each repeated header, which is the form that a trace stores. */
export function joinHeaders(headers: Record<string, string | string[] | undefined>): HeaderMap {
  const joined = { ...headers };
  for (const name in joined) {
    const value = joined[name] ?? "";
    joined[name] = typeof value === "string" ? value : value.join(", ");
  }
  return joined as HeaderMap;
}

/** The Authorization header for a URL's user and password, if it has either. */
export function getBasicAuthorization({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(decodePercent(`${username}:${password}`)).toString("base64")}`;
}

/** The delay that a Retry-After header requests, in seconds or as a date (RFC 9110, section 10.2.3). */
export function getRetryAfterMs({ "retry-after": retryAfter = "", date = "" }: HeaderMap): number | undefined {
  if (/^\d+(?:\.\d+)?$/.test(retryAfter.trim())) return Number(retryAfter) * 1000;
  // The server's own clock is the reference, because the client's may differ.
  const delayMs = Date.parse(retryAfter) - (Date.parse(date) || Date.now());
  return Number.isNaN(delayMs) ? undefined : Math.max(delayMs, 0);
}
