/** Whether the whole text matches a pattern in which `*` stands for any characters. It never backtracks. */
export function matchesWildcard(pattern: string, text: string): boolean {
  const [prefix = "", ...literals] = pattern.split("*");
  const suffix = literals.pop();
  if (suffix === undefined) return text === pattern;
  let offset = prefix.length;
  for (const literal of literals) {
    const index = text.indexOf(literal, offset);
    if (index === -1) return false;
    offset = index + literal.length;
  }
  return text.startsWith(prefix) && text.endsWith(suffix) && offset <= text.length - suffix.length;
}
