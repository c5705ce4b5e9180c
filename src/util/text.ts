/** Characters that can move the cursor, start an escape sequence or reorder text. Tabs and line ends are allowed. */
const CONTROL_CHARACTERS = /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu;

/**
 * Escapes control characters as JSON does, so JSON text keeps its value. If `stream` is given and is not a terminal,
 * `text` is returned unchanged.
 */
export function escapeControlCharacters(text: string, stream?: NodeJS.WriteStream): string {
  if (stream && !stream.isTTY) return text;
  return text.replace(CONTROL_CHARACTERS, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Escapes any value to a single line, so that it cannot imitate a line of erawire's own output. */
export function escapeToLine(value: unknown): string {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  return escapeControlCharacters(text.replace(/\s+/g, " ").trim());
}

/** At most `maxLength` characters, the last of which is "…" if any were removed. */
export function truncateText(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength - 1).toWellFormed()}…` : text;
}
