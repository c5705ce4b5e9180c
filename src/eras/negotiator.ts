// Finds the era and the revision of a server. This file does the I/O, and negotiation-steps.ts makes each decision.
//
// Each state is a handshake. A connection is reused for the next one, unless it has ended or the transport changes.
//
// From         Event                                                 To
// (start)      the mode and the preferred handshake decide           probe, initialize or sse
// probe        a DiscoverResult with a shared revision               (modern)
// probe        any other response, an exit, or probeTimeoutMs        initialize
// initialize   a result with an allowed revision                     (legacy)
// initialize   an error, and no probe has had a response             probe
// initialize   any failure, on HTTP, and no probe has been sent      probe
// initialize   an error that may be due to the revision              initialize, with the next older revision
// initialize   an error, on HTTP                                     sse
// initialize   an exit, in a process that was probed                 initialize, in a new process
// sse          a result with an allowed revision                     (legacy)
// any          HTTP 429, 502, 503 or 504                             the same handshake, at most twice more
// any          a list of supported versions                          the handshake for the newest shared revision
// any          a final error, or no handshake is left                (error)
//
// A probe that times out stays pending, because the server may only be slow to start. See `sendInitialize`.
import { sleep } from "../protocol/cancellation.ts";
import { ErawireError } from "../protocol/errors.ts";
import { getAllowedRevisions, type Mode, type Revision } from "../protocol/revisions.ts";
import { computeBackoffMs, withTimeout } from "../util/timers.ts";
import type { Connection } from "./connection.ts";
import type { Era } from "./era.ts";
import { LegacyEra } from "./legacy/legacy.ts";
import { ModernEra } from "./modern/modern.ts";
import {
  type HandshakeAttempt,
  type HandshakeKind,
  isUnavailable,
  selectFirstStep,
  selectNextStep,
} from "./negotiation-steps.ts";

const MAX_UNAVAILABLE_RETRIES = 2;

type OpenConnection = (isHttpSse: boolean) => Promise<Connection>;

type HandshakeOutcome = LegacyEra | ModernEra | HandshakeAttempt["failure"];

/**
 * Also returns the handshake that succeeded, which the next negotiation tries first. If `prefetchesTools` is true and
 * the first step is a probe, tools/list is sent beside it.
 */
export async function negotiateEra(
  openConnection: OpenConnection,
  mode: Mode,
  isHttp: boolean,
  preferredKind: HandshakeKind,
  prefetchesTools: boolean,
): Promise<[Era, HandshakeKind]> {
  const attempts: HandshakeAttempt[] = [];
  let step = selectFirstStep(mode, preferredKind);
  let runner: HandshakeRunner | undefined;
  let retryCount = 0;
  for (;;) {
    const isHttpSse = step.kind === "sse";
    if (!runner || runner.connection.isEnded || runner.isHttpSse !== isHttpSse) {
      await runner?.connection.close();
      runner = new HandshakeRunner(await openConnection(isHttpSse), isHttpSse);
    }
    const outcome = await (step.kind === "probe"
      ? runner.sendProbe(step.revision, prefetchesTools && attempts.length + retryCount === 0)
      : runner.sendInitialize(step.revision));
    if (outcome !== "probe_timeout" && !(outcome instanceof ErawireError)) {
      runner.selectEra(outcome);
      return [outcome, outcome.name === "modern" ? "probe" : step.kind];
    }
    if (isUnavailable(outcome) && retryCount < MAX_UNAVAILABLE_RETRIES) {
      await sleep(computeBackoffMs(retryCount++), runner.connection.context.closeSignal);
      continue;
    }
    retryCount = 0;
    attempts.push({ ...step, failure: outcome });
    const next = selectNextStep(attempts, mode, isHttp);
    if (next instanceof ErawireError) {
      await runner.connection.close();
      throw next;
    }
    step = next;
  }
}

/** Runs the handshakes of one connection. */
class HandshakeRunner {
  readonly connection: Connection;
  readonly isHttpSse: boolean;
  readonly #legacy: LegacyEra;
  /** Aborts the handshake request that is still pending when the other one succeeds. */
  readonly #handshakeAbortController = new AbortController();
  /** A probe that is still pending after `probeTimeoutMs`. */
  #lateProbe: Promise<HandshakeOutcome> | undefined;
  /** Aborts the tools/list that was sent beside the probe. */
  readonly #prefetchAbortController = new AbortController();

  constructor(connection: Connection, isHttpSse: boolean) {
    this.connection = connection;
    this.isHttpSse = isHttpSse;
    // Only a legacy server sends messages before the handshake, so `LegacyEra` is the initial handler.
    this.#legacy = new LegacyEra(connection);
    connection.handler = this.#legacy;
  }

  selectEra(era: LegacyEra | ModernEra): void {
    this.connection.handler = era;
    this.#handshakeAbortController.abort();
  }

  async sendProbe(revision: Revision, prefetchesTools: boolean): Promise<HandshakeOutcome> {
    const { mode, limits } = this.connection.context;
    const modern = new ModernEra(this.connection, revision);
    const probe = this.#lateProbe ?? toOutcome(modern, modern.discover(this.#handshakeAbortController.signal));
    this.#lateProbe = undefined;
    if (prefetchesTools) modern.prefetchTools(this.#prefetchAbortController.signal);
    // `probeTimeoutMs` applies only if the mode allows a fallback to `initialize`.
    if (getAllowedRevisions(mode, "legacy").length === 0) return probe;

    // The active clock stops during a login.
    const deadline = this.connection.getActiveTimeMs() + limits.probeTimeoutMs;
    while (this.connection.getActiveTimeMs() < deadline) {
      const outcome = await withTimeout(deadline - this.connection.getActiveTimeMs(), probe);
      if (outcome) return outcome;
    }
    this.#lateProbe = probe;
    return "probe_timeout";
  }

  /**
   * A server that accepts `initialize` has started a legacy session, even if it has just responded to the probe. So a
   * late DiscoverResult counts only after `initialize` is rejected or gets no response within `probeTimeoutMs`.
   */
  sendInitialize(revision: Revision): Promise<HandshakeOutcome> {
    // A later response to the prefetch could replace the cookie by which a load balancer routes the session.
    this.#prefetchAbortController.abort();
    const handshake = toOutcome(this.#legacy, this.#legacy.initialize(revision, this.#handshakeAbortController.signal));
    if (!this.#lateProbe) return handshake;
    const lateOutcome = this.#lateProbe.then(async (outcome) => {
      if (!(outcome instanceof ModernEra)) return handshake;
      return (await withTimeout(this.connection.context.limits.probeTimeoutMs, handshake)) ?? outcome;
    });
    return Promise.race([handshake, lateOutcome]);
  }
}

async function toOutcome(era: LegacyEra | ModernEra, handshake: Promise<void>): Promise<HandshakeOutcome> {
  try {
    await handshake;
    return era;
  } catch (error) {
    if (error instanceof ErawireError) return error;
    throw error;
  }
}
