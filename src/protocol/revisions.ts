export type EraName = "legacy" | "modern";

/** Newest first. Revisions are dates, so comparing them as strings orders them. */
export const MODERN_REVISIONS = ["2026-07-28"] as const;
export const LEGACY_REVISIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"] as const;
export const REVISIONS = [...MODERN_REVISIONS, ...LEGACY_REVISIONS] as const;

export type Revision = (typeof REVISIONS)[number];

/** The revisions that negotiation may select: any, those of one era, or exactly one. */
export type Mode = "auto" | EraName | Revision;
export const MODES: readonly Mode[] = ["auto", "legacy", "modern", ...REVISIONS];

export function getEra(revision: string): EraName {
  return revision > LEGACY_REVISIONS[0] ? "modern" : "legacy";
}

/** The revisions of one era that a mode allows, newest first. */
export function getAllowedRevisions(mode: Mode, era: EraName): Revision[] {
  return REVISIONS.filter((revision) => getEra(revision) === era && ["auto", era, revision].includes(mode));
}
