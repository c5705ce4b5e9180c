import { matchesWildcard } from "../util/wildcard.ts";

/** `pattern` is TOOL or SERVER/TOOL. The parts are matched separately, so a tool's name cannot spoof a server's. */
export function matchesToolPattern(pattern: string, server: string, tool: string): boolean {
  if (!pattern.includes("/")) return matchesWildcard(pattern, tool);
  // Either name may contain slashes, as in a registry's "owner/name", so each slash is tried as the separator.
  return [...pattern.matchAll(/\//g)].some(
    ({ index }) => matchesWildcard(pattern.slice(0, index), server) && matchesWildcard(pattern.slice(index + 1), tool),
  );
}
