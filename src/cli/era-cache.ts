// Remembers which HTTP servers are legacy, so that later commands skip the probe (basic/versioning, "Backward
// Compatibility"). A modern server needs no entry, because the probe is its handshake.
//
// The cache is only a hint. An unreadable file counts as empty, a failed write is ignored, and if concurrent commands
// overwrite each other's entry, the cost is one more probe.
import { hash } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import type { EraName } from "../protocol/revisions.ts";
import { replaceFile } from "../util/files.ts";

const FORMAT_VERSION = 1;
/** After this, the server is probed again, so that one that has added the modern era is used in that era. */
const MAX_AGE_MS = 24 * 60 * 60 * 1_000;
const MAX_ENTRY_COUNT = 256;

export function loadEra(url: string | URL): EraName | undefined {
  return readProbeTimes().has(getServerKey(url)) ? "legacy" : undefined;
}

/** Stores the result of a probe. */
export function saveEra(url: string | URL, era: EraName): void {
  const probeTimes = readProbeTimes();
  const hadEntry = probeTimes.delete(getServerKey(url));
  if (era === "legacy") probeTimes.set(getServerKey(url), Date.now());
  else if (!hadEntry) return;
  const legacy = Object.fromEntries([...probeTimes].slice(-MAX_ENTRY_COUNT));
  try {
    const path = getCachePath();
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    replaceFile(path, `${JSON.stringify({ version: FORMAT_VERSION, legacy })}\n`, 0o600);
  } catch {
    // The next command probes again.
  }
}

/** By server key, the time of the probe that found the server to be legacy. Oldest first, without expired entries. */
function readProbeTimes(): Map<string, number> {
  try {
    const { version, legacy } = JSON.parse(readFileSync(getCachePath(), "utf8"));
    const now = Date.now();
    const entries = Object.entries<number>(version === FORMAT_VERSION ? legacy : {});
    return new Map(entries.filter(([, probeTime]) => probeTime <= now && now - probeTime < MAX_AGE_MS));
  } catch {
    return new Map();
  }
}

/** The userinfo and the query are omitted and the path is hashed, because each may contain a secret. */
function getServerKey(url: string | URL): string {
  const parsed = URL.parse(url);
  return hash("sha256", `${parsed?.origin}${parsed?.pathname}`);
}

/** The file in the platform's cache directory. XDG_CACHE_HOME overrides that directory on every platform. */
function getCachePath(): string {
  const { XDG_CACHE_HOME = "", LOCALAPPDATA } = process.env;
  let directory = join(homedir(), ".cache");
  if (process.platform === "darwin") directory = join(homedir(), "Library", "Caches");
  if (process.platform === "win32") directory = LOCALAPPDATA || join(homedir(), "AppData", "Local");
  return join(isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : directory, "erawire", "eras.json");
}
