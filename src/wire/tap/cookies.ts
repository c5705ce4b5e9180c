// Returns the server's cookies on behalf of the tap's clients. A client cannot do that for a cookie with the Secure or
// Domain attribute, because it receives the cookie from http://127.0.0.1.
import type { IncomingHttpHeaders } from "node:http";
import { CookieJar, excludeCookies, splitCookies } from "../../net/cookie-jar.ts";
import type { HeaderMap } from "../../protocol/wire-event.ts";
import { BoundedMap } from "../../util/bounded-map.ts";

interface CookieScope {
  jar: CookieJar;
  /** The cookies that are sent unless `jar` replaces them: the configured ones, and those that opened the session. */
  initialHeader: string | undefined;
}

export interface SentCookies {
  header: string | undefined;
  /** Increases with each request, so that a late response cannot replace a newer cookie. */
  requestNumber: number;
}

/** Each session has its own jar, because a load balancer can route concurrent sessions to different servers. */
export class TapCookies {
  readonly #configuredHeader: string | undefined;
  #requestCount = 0;
  readonly #scopes = new BoundedMap<string, CookieScope>();

  constructor(configuredHeader: string | undefined) {
    this.#configuredHeader = configuredHeader;
  }

  /** Returns the cookies for a request with `headers`. The client's own cookies take precedence. */
  startRequest(url: URL, headers: HeaderMap): SentCookies {
    const { jar, initialHeader } = this.#getScope(headers);
    const cookies = [
      headers.cookie,
      ...excludeCookies(jar.getHeader(url, initialHeader), splitCookies(headers.cookie)),
    ];
    return { header: cookies.filter(Boolean).join("; ") || undefined, requestNumber: ++this.#requestCount };
  }

  /** `headers` are those of the request, and `sent` is what `startRequest` returned for it. */
  storeCookies(url: URL, headers: HeaderMap, sent: SentCookies, received: IncomingHttpHeaders): void {
    const jars = [this.#getScope(headers).jar];
    const sessionId = received["mcp-session-id"];
    if (sessionId !== undefined && sessionId !== headers["mcp-session-id"]) {
      const scope = { jar: new CookieJar(), initialHeader: sent.header };
      this.#scopes.set(`session ${sessionId}`, scope);
      jars.push(scope.jar);
    }
    const lines = received["set-cookie"];
    if (lines) for (const jar of jars) jar.storeCookies(url, [lines].flat(), sent.requestNumber);
  }

  /** Outside a session, clients share cookies only if they send the same credential. */
  #getScope({ "mcp-session-id": sessionId, authorization }: HeaderMap): CookieScope {
    const key = sessionId === undefined ? `credential ${authorization}` : `session ${sessionId}`;
    return this.#scopes.getOrInsertAsNewest(key, () => ({
      jar: new CookieJar(),
      initialHeader: this.#configuredHeader,
    }));
  }
}
