// Supplies the transport's Authorization header. The OAuth code is loaded only when a token must be requested.
import { ErawireError, quoteTruncated } from "../protocol/errors.ts";
import type { HeaderMap } from "../protocol/wire-event.ts";
import type { AuthChallenge, Authorizer, TransportListener } from "../transports/transport.ts";
import { getErrorMessage } from "../util/errors.ts";
import { type Challenge, isOAuthChallenge, isUnauthenticated, parseChallenge } from "./challenge.ts";
import { createAuthError, isHeaderToken, isRenewalDue, type Login, type Tokens } from "./login.ts";
import type { AuthOptions } from "./options.ts";
import { type AuthContext, Session } from "./session.ts";

/** Allows one request to need a DPoP nonce, a refresh, a login, another nonce and a step-up. */
const MAX_AUTH_RETRIES = 5;

export function createAuthorizer(url: URL, options: AuthOptions, context: AuthContext): Authorizer {
  const token = options.token?.trim();
  if (!token) return new OAuthAuthorizer(new Session(url, options, context));
  if (!isHeaderToken(token)) {
    throw new ErawireError("invalid_argument", 'auth.token must be printable ASCII, with no spaces and no "Bearer ".');
  }
  return {
    getHeaders: async (_method, target): Promise<HeaderMap> =>
      target.origin === url.origin ? { authorization: `Bearer ${token}` } : {},
    handleChallenge: async () => false,
  };
}

type TokenSource = "renewal" | "login" | undefined;

/** The requests that were sent with one token. All of those that are rejected share one `recovery`. */
interface TokenGeneration {
  /** How the token was obtained. It is cleared when the server accepts the token. */
  unverifiedSource?: TokenSource;
  recovery?: { promise: Promise<void>; header?: string };
}

class OAuthAuthorizer implements Authorizer {
  readonly #session: Session;
  readonly #generationByHeaders = new WeakMap<HeaderMap, TokenGeneration>();
  #generation: TokenGeneration = {};
  readonly #initialLoad: Promise<unknown>;
  /** Tokens whose early renewal failed. They are sent until the server rejects them. */
  #unrenewedTokens: Tokens | undefined;
  #dpopNonce: string | undefined;

  constructor(session: Session) {
    this.#session = session;
    this.#initialLoad = session.reload();
  }

  async getExtensions(): Promise<Record<string, Record<string, never>> | undefined> {
    // `grant` can come from the stored settings.
    await this.#initialLoad;
    const { grant } = this.#session.settings;
    if (grant?.type === "client_credentials") return { "io.modelcontextprotocol/oauth-client-credentials": {} };
    if (grant?.type === "enterprise") return { "io.modelcontextprotocol/enterprise-managed-authorization": {} };
    return undefined;
  }

  async getHeaders(method: string, url: URL, clock: Pick<TransportListener, "suspendTimeouts">): Promise<HeaderMap> {
    const session = this.#session;
    if (url.origin !== session.server.origin) return {};
    await this.#initialLoad;
    const currentTokens = session.login?.tokens;
    if (currentTokens && isRenewalDue(currentTokens) && currentTokens.access !== this.#unrenewedTokens?.access) {
      // This can be the recovery of another request's challenge, so its failure is ignored.
      const recovery = this.#runRecoveryOnce(this.#generation, () => this.#renewEarly(currentTokens));
      await clock.suspendTimeouts(recovery).catch(() => {});
    }

    const generation = this.#generation;
    const tokens = session.login?.tokens;
    let headers: HeaderMap = tokens ? { authorization: `Bearer ${tokens.access}` } : {};
    if (tokens?.type === "DPoP" && tokens.dpopKey) {
      const { createDpopHeaders } = await import("./dpop-proof.ts");
      headers = createDpopHeaders(tokens.access, tokens.dpopKey, { method, url, nonce: this.#dpopNonce });
    }
    this.#generationByHeaders.set(headers, generation);
    return headers;
  }

  onResponse(_url: URL, headers: HeaderMap, status: number): void {
    this.#dpopNonce = headers["dpop-nonce"] ?? this.#dpopNonce;
    if (!isUnauthenticated(status, headers["www-authenticate"])) this.#generation.unverifiedSource = undefined;
  }

  async handleChallenge({ status, headers, sent, attempt }: AuthChallenge): Promise<boolean> {
    const header = headers["www-authenticate"] ?? "";
    const challenge = parseChallenge(header);
    const generation = this.#generationByHeaders.get(sent);
    if (!generation || !isOAuthChallenge(challenge)) return false;
    if (status === 403 && challenge.error !== "insufficient_scope") return false;
    if (attempt >= MAX_AUTH_RETRIES) {
      const { server, redactor } = this.#session;
      const lastChallenge = quoteTruncated(redactor.redactText(header));
      throw createAuthError(`${server.host} rejected one request ${attempt + 1} times, finally with ${lastChallenge}.`);
    }
    if (challenge.error === "use_dpop_nonce" && sent.dpop) return true;

    const recover = (): Promise<TokenSource> => this.#recoverFromChallenge(challenge, generation.unverifiedSource);
    await this.#runRecoveryOnce(generation, recover, header).catch((error) => {
      // If the failed recovery was for a different challenge, the retry starts its own in the next generation.
      if (generation.recovery?.header === header) throw this.#session.redactor.redactError(error);
    });
    return true;
  }

  close(): Promise<void> {
    return this.#session.close();
  }

  /** Runs `recover` unless `generation` has a recovery. The next generation starts when that settles. */
  #runRecoveryOnce(generation: TokenGeneration, recover: () => Promise<TokenSource>, header?: string): Promise<void> {
    const runRecovery = async (): Promise<void> => {
      let unverifiedSource: TokenSource;
      try {
        unverifiedSource = await recover();
      } finally {
        this.#generation = { unverifiedSource };
      }
    };
    generation.recovery ??= { promise: runRecovery(), header };
    return generation.recovery.promise;
  }

  async #renewEarly(tokens: Tokens): Promise<TokenSource> {
    const session = this.#session;
    const { warn } = session.context;
    try {
      const { renewLogin } = await import("./flows.ts");
      if (await renewLogin(session)) return "renewal";
      // A server that accepts anonymous requests sends no challenge, so the user would not notice otherwise.
      if (!session.login?.tokens)
        warn("authorization", `The login to ${session.server.host} has expired. Log in again.`);
    } catch (error) {
      warn("authorization", `The login could not be renewed. ${getErrorMessage(error)}`);
    }
    this.#unrenewedTokens = tokens;
    return undefined;
  }

  /** Tries, in order: a token that another process stored, a renewal, and a new login. */
  async #recoverFromChallenge(challenge: Challenge, unverifiedSource: TokenSource): Promise<TokenSource> {
    const session = this.#session;
    if (await session.reload()) return undefined;

    const { createLogin, renewLogin } = await import("./flows.ts");
    let renewalError: unknown;
    const canRenew = !unverifiedSource && challenge.error !== "insufficient_scope";
    try {
      if (canRenew && (await renewLogin(session))) return "renewal";
    } catch (error) {
      // `createLogin` throws this, unless discovery finds that the token endpoint or the resource has changed.
      renewalError = error;
    }
    const saveLogin = (login: Login): Promise<void> => session.replaceLogin(login);
    const isTokenFromNewLogin = unverifiedSource === "login";
    await createLogin(session, { challenge, saveLogin, isTokenFromNewLogin, renewalError });
    return "login";
  }
}
