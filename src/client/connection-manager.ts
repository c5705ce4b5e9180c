// Keeps a client connected, and decides which requests are sent again.
//
// State          Condition                               A request
// negotiating    `#negotiation` is set                   waits for the negotiation, which all requests share
// connected      `era.connection` is open                is sent
// disconnected   `era.connection` has ended              starts a negotiation
// closed         `context.closeSignal` has aborted       is rejected
//
// From           Event                                   To
// (start)        open                                    negotiating
// negotiating    a handshake succeeds                    connected; after a restart, caches are invalidated
// negotiating    every handshake fails, or maxRestarts   disconnected; the waiting requests are rejected
// connected      an exit, a lost stream or an expiry     disconnected
// connected      renegotiate                             disconnected
// any            close                                   closed
import { Connection } from "../eras/connection.ts";
import type { ClientContext } from "../eras/context.ts";
import type { Era } from "../eras/era.ts";
import type { HandshakeKind } from "../eras/negotiation-steps.ts";
import { negotiateEra } from "../eras/negotiator.ts";
import type { JsonObject } from "../jsonrpc/json.ts";
import { runWithSignals } from "../protocol/cancellation.ts";
import { ErawireError, hasCode } from "../protocol/errors.ts";
import { METHODS, type MethodDefinition } from "../protocol/methods.ts";
import type { TransportFactory } from "../transports/transport.ts";
import { ResultCache } from "./cache.ts";
import type { ReadOptions } from "./options.ts";

const RESTART_WINDOW_MS = 60_000;

export class ConnectionManager {
  /** The era of the latest connection. `open` sets it before `connect` returns. */
  era!: Era;
  handshakeKind: HandshakeKind;
  restartCount = 0;
  readonly transportFactory: TransportFactory;
  readonly context: ClientContext;
  readonly cache: ResultCache;
  readonly #closeController: AbortController;
  readonly #connections = new Set<Connection>();
  #negotiation: Promise<Era> | undefined;
  #restartTimes: number[] = [];
  #closing: Promise<void> | undefined;

  /** `closeController` controls `context.closeSignal`. */
  constructor(
    transportFactory: TransportFactory,
    context: ClientContext,
    closeController: AbortController,
    handshakeKind: HandshakeKind,
  ) {
    this.transportFactory = transportFactory;
    this.handshakeKind = handshakeKind;
    this.context = context;
    this.cache = new ResultCache(context.limits.maxCacheBytes);
    this.#closeController = closeController;
  }

  open(prefetchesTools = false): Promise<Era> {
    this.#negotiation ??= this.#negotiateConnection(prefetchesTools).finally(() => {
      this.#negotiation = undefined;
    });
    return this.#negotiation;
  }

  /**
   * Calls `send` again only if the session had expired before the request could run, or if the response was lost and
   * `isIdempotent` is true. Each of the two causes allows one retry.
   */
  async runWithRetry<T>(
    send: (era: Era) => Promise<T>,
    isIdempotent: boolean,
    signal: AbortSignal | undefined,
  ): Promise<T> {
    const { closeSignal } = this.context;
    let canRenewSession = true;
    let canResend = isIdempotent;
    for (;;) {
      const era = this.era.connection.isEnded ? await runWithSignals(() => this.open(), signal, closeSignal) : this.era;
      try {
        return await send(era);
      } catch (error) {
        if (hasCode(error, "session_expired") && canRenewSession) canRenewSession = false;
        else if (hasCode(error, "connection_lost") && canResend) canResend = false;
        else throw hasCode(error, "connection_lost") && !isIdempotent ? createOutcomeUnknownError(error) : error;
      }
    }
  }

  /** Sends an idempotent request, with the caching that its row in METHODS allows. */
  request(method: string, params: JsonObject, options: ReadOptions): Promise<JsonObject> {
    const { isCacheable } = METHODS.get(method) as MethodDefinition;
    const send = () => this.runWithRetry((era) => era.request(method, params, options), true, options.signal);
    return isCacheable ? this.cache.getOrFetch(method, params, options.fresh ?? false, send) : send();
  }

  /** Whether the server declared the capability for `method` (2025-11-25 basic/lifecycle, "Operation"). */
  supportsMethod(method: string): boolean {
    const { capability, extension } = METHODS.get(method) as MethodDefinition;
    const { capabilities } = this.era.server;
    if (extension) {
      const settings = capabilities.extensions?.[extension.id];
      return extension.setting ? settings?.[extension.setting] === true : Boolean(settings);
    }
    if (!capability || capabilities[capability]) return true;
    // Some servers omit all their capabilities, and nearly every server has tools.
    if (capability !== "tools" || capabilities.prompts || capabilities.resources) return false;
    this.context.warn("undeclared_capability", "The server declares no tools, prompts or resources. Assuming tools.");
    return true;
  }

  checkMethodSupported(method: string): void {
    if (this.supportsMethod(method)) return;
    const { capability, extension } = METHODS.get(method) as MethodDefinition;
    const setting = extension?.setting ? ` with ${extension.setting}` : "";
    const requirement = extension ? `${extension.id} extension${setting}` : `${capability} capability`;
    throw new ErawireError("unsupported", `Cannot send ${method}: the server does not declare the ${requirement}.`);
  }

  /** Ends the connection once its requests have settled, so that the next request starts again with the probe. */
  renegotiateEra(): void {
    this.handshakeKind = "probe";
    this.era.connection.drainAndClose(new ErawireError("connection_lost", "The connection is being negotiated again."));
  }

  close(): Promise<void> {
    this.#closing ??= this.#closeConnections();
    return this.#closing;
  }

  async #closeConnections(): Promise<void> {
    const closings = [...this.#connections].map((connection) => connection.close());
    this.#closeController.abort(new ErawireError("closed", "The client was closed."));
    this.cache.clear();
    await Promise.allSettled([...closings, this.#negotiation]);
    await this.transportFactory.close?.();
  }

  async #negotiateConnection(prefetchesTools: boolean): Promise<Era> {
    const isHttp = this.transportFactory.kind === "http";
    const closeReason: ErawireError | undefined = this.era?.connection.signal.reason;
    if (closeReason && !isHttp) this.#checkRestartLimit(closeReason);
    const openConnection = (isHttpSse: boolean) => this.#openConnection(isHttpSse);
    [this.era, this.handshakeKind] = await negotiateEra(
      openConnection,
      this.context.mode,
      isHttp,
      this.handshakeKind,
      isHttp && prefetchesTools,
    );
    if (closeReason) {
      this.restartCount++;
      this.context.invalidateCaches();
      this.context.warn("server_restarted", describeRestart(this.transportFactory.kind, closeReason));
    }
    return this.era;
  }

  async #openConnection(isHttpSse: boolean): Promise<Connection> {
    // Some servers hold a lock, so the previous process must exit before the next one starts.
    if (this.transportFactory.kind !== "http")
      await Promise.all([...this.#connections].map((previous) => previous.transportClosed));
    this.context.closeSignal.throwIfAborted();
    const connection = new Connection(this.context);
    await connection.open((listener) => this.transportFactory.open(listener, isHttpSse));
    this.#connections.add(connection);
    void connection.transportClosed.then(() => this.#connections.delete(connection));
    if (this.context.closeSignal.aborted) await connection.close();
    return connection;
  }

  #checkRestartLimit(cause: ErawireError): void {
    const { maxRestarts } = this.context.limits;
    const now = performance.now();
    this.#restartTimes = this.#restartTimes.filter((time) => now - time < RESTART_WINDOW_MS);
    if (this.#restartTimes.length >= maxRestarts) {
      const message = `The server was restarted too often within 60 s (limits.maxRestarts is ${maxRestarts}). ${cause.message}`;
      throw new ErawireError("limit_exceeded", message, { limit: "maxRestarts", cause, exit: cause.exit });
    }
    this.#restartTimes.push(now);
  }
}

function createOutcomeUnknownError(cause: ErawireError): ErawireError {
  const message = `The outcome is unknown: the call may have run, so it was not sent again. ${cause.message}`;
  return new ErawireError("outcome_unknown", message, { cause, exit: cause.exit, mayHaveRun: true });
}

/** The text omits the server's stderr, because it may be shown to a model. */
function describeRestart(kind: TransportFactory["kind"], { exit }: ErawireError): string {
  if (kind !== "stdio") return "The session ended and a new one was opened. State that the server kept for it is lost.";
  const status = exit ? ` (${exit.signal ?? `exit code ${exit.code}`})` : "";
  return `The server process ended${status} and was restarted. State that it kept in memory is lost.`;
}
