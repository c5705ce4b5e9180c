// Selects the next handshake from the failed ones. These functions are pure. docs/eras.md has the same decisions as a
// table.

import { isObject } from "../jsonrpc/json.ts";
import { INVALID_PARAMS, METHOD_NOT_FOUND } from "../jsonrpc/messages.ts";
import * as names from "../protocol/constants.ts";
import { ErawireError, getRpcError, hasCode, quoteTruncated } from "../protocol/errors.ts";
import { getAllowedRevisions, type Mode, type Revision } from "../protocol/revisions.ts";

/** `server/discover`, `initialize`, or `initialize` over HTTP+SSE. */
export type HandshakeKind = "probe" | "initialize" | "sse";

export interface NegotiationStep {
  kind: HandshakeKind;
  revision: Revision;
}

export interface HandshakeAttempt extends NegotiationStep {
  /** "probe_timeout" is a probe with no response after `probeTimeoutMs`. It is still pending. */
  failure: ErawireError | "probe_timeout";
}

/** These statuses come from a rate limiter or a gateway, so they are no evidence of the server's era. */
const UNAVAILABLE_STATUSES = [429, 502, 503, 504];

export function isUnavailable(outcome: unknown): boolean {
  return outcome instanceof ErawireError && UNAVAILABLE_STATUSES.includes(outcome.status ?? 0);
}

/** `preferred` is the handshake that succeeded last, or the one that the user configured. */
export function selectFirstStep(mode: Mode, preferred: HandshakeKind): NegotiationStep {
  const [modern] = getAllowedRevisions(mode, "modern");
  const [legacy] = getAllowedRevisions(mode, "legacy");
  if (modern && (preferred === "probe" || !legacy)) return { kind: "probe", revision: modern };
  return { kind: preferred === "sse" ? "sse" : "initialize", revision: legacy as Revision };
}

/**
 * The step after the last of `attempts`, or the final error. Only a modern response selects the modern era. Any other
 * leads to `initialize` (basic/versioning, "Backward Compatibility").
 */
export function selectNextStep(
  attempts: HandshakeAttempt[],
  mode: Mode,
  isHttp: boolean,
): NegotiationStep | ErawireError {
  const { kind, revision, failure } = attempts.at(-1) as HandshakeAttempt;
  const getAttempts = (ofKind: HandshakeKind) => attempts.filter((attempt) => attempt.kind === ofKind);
  const legacyRevisions = getAllowedRevisions(mode, "legacy");
  const [legacy] = legacyRevisions;
  const modern = getAttempts("probe").length < 2 ? getAllowedRevisions(mode, "modern")[0] : undefined;

  // If the server lists its supported versions, the list decides.
  const supported = getSupportedVersions(failure);
  if (supported) {
    if (modern && supported.includes(modern) && kind !== "probe") return { kind: "probe", revision: modern };
    const untriedRevision = legacyRevisions.find(
      (candidate) => supported.includes(candidate) && !attempts.some((attempt) => attempt.revision === candidate),
    );
    if (untriedRevision) return { kind: kind === "sse" ? "sse" : "initialize", revision: untriedRevision };
    const message = `The server supports ${supported.map(quoteTruncated).join(", ")}, and accepted no revision that mode "${mode}" allows.`;
    return new ErawireError("version_mismatch", message, { cause: failure, rpc: getRpcError(failure) });
  }
  // `initialize` was first because the era was remembered. The server may have been upgraded since then.
  const [first] = attempts as [HandshakeAttempt];
  if (isHttp && first.kind === "initialize" && mayBeModernRejection(first.failure)) {
    if (attempts.length === 1 && modern) return { kind: "probe", revision: modern };
    if (attempts.length === 2) return first.failure;
  }
  // A modern server that is slow to answer the probe may reject `initialize` for its missing headers.
  const isHeaderMismatch = getRpcError(failure)?.code === names.HEADER_MISMATCH;
  if (modern && isHeaderMismatch && first.failure === "probe_timeout") return { kind: "probe", revision: modern };
  if (failure !== "probe_timeout" && isFinalError(failure, kind)) return failure;
  if (failure !== "probe_timeout" && isUnavailable(failure) && (kind !== "probe" || !legacy)) return failure;

  if (kind !== "probe" && hasCode(failure, "connection_lost", "timeout")) {
    // Some servers exit shortly after the probe. Retry `initialize` in a new process that gets no probe.
    const previous = attempts.at(-2);
    const wasProcessProbed = !isHttp && previous?.kind === "probe" && !hasCode(previous.failure, "connection_lost");
    if (wasProcessProbed && failure.code === "connection_lost") return { kind, revision };
    // If the server exits after rejecting a revision, that rejection is the cause to report.
    if (previous?.kind === kind && mayRejectRevision(previous.failure)) return createHandshakeError(attempts);
    if (kind === "initialize" || attempts.length === 1) return failure;
  }
  // `probeTimeoutMs` applies only if the mode allows the legacy era, so `failure` is not "probe_timeout".
  if (!legacy) return createLegacyOnlyError(failure as ErawireError, mode);
  // The probe may have failed only because the server was still starting.
  const isProbeUnanswered = getAttempts("probe").every(
    (probe) => probe.failure === "probe_timeout" || isUnavailable(probe.failure),
  );
  if (modern && isProbeUnanswered && kind !== "probe") return { kind: "probe", revision: modern };
  // A server must respond with a revision that it supports (2025-11-25 basic/lifecycle), but some return an error.
  const rejected = attempts.findLast((attempt) => attempt.kind !== "probe");
  if (rejected && mayRejectRevision(rejected.failure)) {
    const olderRevision = legacyRevisions.find((candidate) => candidate < rejected.revision);
    if (olderRevision) return { kind: rejected.kind, revision: olderRevision };
  }
  if (getAttempts("initialize").length === 0) return { kind: "initialize", revision: legacy };
  if (isHttp && getAttempts("sse").length === 0) return { kind: "sse", revision: legacy };
  return createHandshakeError(attempts);
}

/** Whether `error` would also fail every other handshake. */
function isFinalError(error: ErawireError, kind: HandshakeKind): boolean {
  // Some gateways respond to an unknown method with 403, for any credential. A failed login has no status.
  if (error.code === "unauthorized") return !(kind === "probe" && error.status === 403);
  const { code, data } = error.rpc ?? {};
  if (code === names.HEADER_MISMATCH && error.status === 400) return true;
  if (code === names.MISSING_REQUIRED_CLIENT_CAPABILITY && isObject(data) && data.requiredCapabilities) return true;
  return !hasCode(error, "rpc_error", "http_error", "invalid_response", "connection_lost", "timeout");
}

/** The failures of `initialize` that are final after a probe, but that a modern server or its gateway may also cause. */
function mayBeModernRejection(failure: HandshakeAttempt["failure"]): failure is ErawireError {
  if (failure === "probe_timeout" || getSupportedVersions(failure)) return false;
  if (failure.status === 403 || (failure.status === 400 && failure.rpc?.code === names.HEADER_MISMATCH)) return true;
  return hasCode(failure, "connection_lost", "timeout", "version_mismatch");
}

/** Whether `initialize` may have failed because of its revision. The text of an error is not interpreted. */
function mayRejectRevision(failure: HandshakeAttempt["failure"]): boolean {
  if (failure === "probe_timeout" || failure.status === 404 || failure.status === 405) return false;
  return failure.rpc ? failure.rpc.code !== METHOD_NOT_FOUND : failure.status === 400 || failure.status === 422;
}

function createLegacyOnlyError(failure: ErawireError, mode: Mode): ErawireError {
  const message =
    `The server rejected server/discover, and mode "${mode}" does not allow the legacy era. ` +
    `Try mode "auto". ${failure.message}`;
  return new ErawireError("version_mismatch", message, { cause: failure, exit: failure.exit });
}

const HANDSHAKE_NAMES = { probe: "server/discover", initialize: "initialize", sse: "HTTP+SSE" };

function createHandshakeError(attempts: HandshakeAttempt[]): ErawireError {
  const getExit = ({ failure }: HandshakeAttempt) => (failure === "probe_timeout" ? undefined : failure.exit);
  const exit = attempts.map(getExit).findLast((candidate) => candidate?.stderr);
  // The stderr of a process goes last, where a caller can remove it.
  const lines = attempts.map((attempt) => {
    const description = describeFailure(attempt.failure).slice(0, -(getExit(attempt)?.stderr.length ?? 0) || undefined);
    return `\n  ${HANDSHAKE_NAMES[attempt.kind]}: ${description.trimEnd()}`;
  });
  if (exit) lines.push(`\n${exit.stderr}`);
  const message = `Handshake failed: the server rejected every attempt. Check that it is an MCP server.${[...new Set(lines)].join("")}`;
  return new ErawireError("handshake_failed", message, { cause: attempts.at(-1)?.failure, exit });
}

function describeFailure(failure: HandshakeAttempt["failure"]): string {
  return failure === "probe_timeout" ? "No response within limits.probeTimeoutMs." : failure.message;
}

/** The versions that the server listed, in an error of either era or in a DiscoverResult. */
export function getSupportedVersions(error: unknown): unknown[] | undefined {
  if (hasCode(error, "version_mismatch") && isObject(error.result)) return error.result.supportedVersions as unknown[];
  const { code, data } = getRpcError(error) ?? {};
  if (code !== names.UNSUPPORTED_PROTOCOL_VERSION && code !== INVALID_PARAMS) return undefined;
  return isObject(data) && Array.isArray(data.supported) ? data.supported : undefined;
}
