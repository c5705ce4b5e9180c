import { UsageError } from "./errors.ts";
import { escapeToLine } from "./text.ts";

const MAX_LISTED = 30;

export function findByName<Item extends { name: string }>(kind: string, name: string, items: Item[]): Item {
  const found = items.find((item) => item.name === name);
  if (found) return found;
  const names = items.map((item) => item.name);
  throw new UsageError(formatUnknownName(kind, name, names));
}

/** The message for an unknown name. It lists `knownNames`, the most similar first. */
export function formatUnknownName(kind: string, name: string, knownNames: string[]): string {
  const message = `There is no ${kind} named "${escapeToLine(name)}".`;
  if (knownNames.length === 0) return `${message} There are no ${kind}s.`;

  const bigrams = getBigrams(name);
  const ranked = knownNames.map((candidate) => ({
    candidate,
    score: computeSimilarity(bigrams, getBigrams(candidate)),
  }));
  ranked.sort((a, b) => b.score - a.score);
  const listed = ranked.slice(0, MAX_LISTED).map(({ candidate }) => escapeToLine(candidate));
  const suggestion = (ranked[0]?.score ?? 0) >= 0.5 ? ` Did you mean "${listed[0]}"?` : "";
  const overflowNote = knownNames.length > MAX_LISTED ? `, and ${knownNames.length - MAX_LISTED} more` : "";
  return `${message}${suggestion}\nThe ${kind}s are: ${listed.join(", ")}${overflowNote}.`;
}

function getBigrams(name: string): Set<string> {
  const letters = ` ${name.toLowerCase().replace(/[-_.]/g, "")} `;
  return new Set(Array.from({ length: letters.length - 1 }, (_, index) => letters.slice(index, index + 2)));
}

/** Dice's coefficient: 0 for nothing in common, 1 for everything. */
function computeSimilarity(first: Set<string>, second: Set<string>): number {
  return (2 * [...first].filter((pair) => second.has(pair)).length) / (first.size + second.size);
}
