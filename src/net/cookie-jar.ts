// The cookies of one origin, in memory (RFC 6265). A load balancer can use one to route a session to its server.
// The jar is used for no other origin, so it ignores the Domain and Secure attributes.
import { createRequire } from "node:module";
import { BoundedMap } from "../util/bounded-map.ts";

/** RFC 6265, section 6.1, requires at least 50 cookies of 4,096 bytes. A full map evicts half of its entries. */
const MAX_COOKIES = 100;
const MAX_COOKIE_LENGTH = 4_096;

interface Cookie {
  name: string;
  value: string;
  path: string;
  expiresAt: number;
  requestNumber: number;
}

export class CookieJar {
  readonly #cookies = new BoundedMap<string, Cookie>(MAX_COOKIES);

  /**
   * `lines` are the Set-Cookie headers of a response from `url`. `requestNumber` increases with each request, so that a
   * late response to the probe cannot replace the cookie that routes the session of a later `initialize`.
   */
  storeCookies(url: URL, lines: string[], requestNumber = 0): void {
    const { parseSetCookie }: typeof import("cookie") = createRequire(import.meta.url)("cookie");
    for (const line of lines) {
      const { name, value = "", maxAge, expires, ...attributes } = parseSetCookie(line, { decode: (text) => text });
      if (!name || name.length + value.length > MAX_COOKIE_LENGTH) continue;
      const defaultPath = url.pathname.slice(0, url.pathname.lastIndexOf("/")) || "/";
      const path = attributes.path?.startsWith("/") ? attributes.path : defaultPath;
      const expiresAt = maxAge === undefined ? (expires?.getTime() ?? Infinity) : Date.now() + maxAge * 1000;
      const key = `${name};${path}`;
      if (requestNumber < (this.#cookies.get(key)?.requestNumber ?? 0)) continue;
      this.#cookies.set(key, { name, value, path, expiresAt, requestNumber });
    }
  }

  /** The Cookie header for `url`. A stored cookie replaces the one of the same name in `configuredHeader`. */
  getHeader(url: URL, configuredHeader: string | undefined): string | undefined {
    if (this.#cookies.size === 0) return configuredHeader;
    const cookies = [...this.#cookies.values()]
      .filter(({ path, expiresAt }) => expiresAt > Date.now() && matchesPath(url.pathname, path))
      .sort((a, b) => b.path.length - a.path.length);
    const storedPairs = cookies.map(({ name, value }) => `${name}=${value}`);
    return [...excludeCookies(configuredHeader, storedPairs), ...storedPairs].join("; ") || undefined;
  }

  getValues(): string[] {
    return [...this.#cookies.values()].map(({ value }) => value);
  }
}

/** The `name=value` pairs of a Cookie header. */
export function splitCookies(header = ""): string[] {
  return header.split(/;\s*/).filter(Boolean);
}

/** The pairs of `header` whose names are not in `excludedPairs`. */
export function excludeCookies(header: string | undefined, excludedPairs: string[]): string[] {
  const getName = (pair: string): string | undefined => pair.split("=", 1)[0];
  const excludedNames = new Set(excludedPairs.map(getName));
  return splitCookies(header).filter((pair) => !excludedNames.has(getName(pair)));
}

/** RFC 6265, section 5.1.4. */
function matchesPath(requestPath: string, cookiePath: string): boolean {
  return requestPath === cookiePath || requestPath.startsWith(cookiePath.endsWith("/") ? cookiePath : `${cookiePath}/`);
}
