// A trace does not always identify the revision in effect, so each event has the set of possible revisions.
// A rule applies to an event only if it is part of every revision in that set.
import { MODERN_REVISIONS, REVISIONS, type Revision } from "../protocol/revisions.ts";

/** A bit set with one bit for each revision. The lowest bit is the newest revision. */
export type RevisionSet = number;

/** The set that contains only `revision`. It is empty if the value is not a known revision. */
export function toRevisionSet(revision: unknown): RevisionSet {
  const index = REVISIONS.indexOf(revision as Revision);
  return index < 0 ? 0 : 1 << index;
}

export function getRevisionsSince(revision: Revision): RevisionSet {
  return toRevisionSet(revision) * 2 - 1;
}

export function getRevisionsUntil(revision: Revision): RevisionSet {
  return ALL & ~(toRevisionSet(revision) - 1);
}

export const ALL: RevisionSet = (1 << REVISIONS.length) - 1;
export const MODERN: RevisionSet = (1 << MODERN_REVISIONS.length) - 1;
export const LEGACY: RevisionSet = ALL & ~MODERN;
/** The revisions that define Streamable HTTP. */
export const STREAMABLE: RevisionSet = getRevisionsSince("2025-03-26");
export const LEGACY_HTTP: RevisionSet = LEGACY & STREAMABLE;
/** Until 2025-06-18, it was only a SHOULD to respect the negotiated version and capabilities. */
export const LENIENT_NEGOTIATION: RevisionSet = getRevisionsUntil("2025-03-26");

export function isSubset(set: RevisionSet, superset: RevisionSet): boolean {
  return (set & ~superset) === 0;
}

/** Newest first. */
export function listRevisions(set: RevisionSet): Revision[] {
  return REVISIONS.filter((_, index) => set & (1 << index));
}

export function getNewestRevision(set: RevisionSet): Revision {
  return listRevisions(set)[0] as Revision;
}

/** If 2024-11-05 is negotiated over Streamable HTTP, the transport rules of 2025-03-26 apply. */
export function toHttpRevisions(set: RevisionSet): RevisionSet {
  if (isSubset(set, STREAMABLE)) return set;
  return (set & STREAMABLE) | toRevisionSet("2025-03-26");
}
