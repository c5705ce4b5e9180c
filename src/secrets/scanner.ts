// Finds and replaces secrets, for traces, errors and logs. A JSON string is decoded and searched as a separate text,
// so the patterns need not match escapes and a replacement never crosses the string's quotes.
import { parseJson } from "../jsonrpc/json.ts";
import { CANDIDATE, readCandidate } from "./literals.ts";
import { decodeEscapes, execAt, findDecoded, findString, JSON_ESCAPE, PERCENT_ESCAPE } from "./quoted-strings.ts";
import { decodeBasicPassword, findGenerated, isDistinctive, isSecretSetting, SCHEME } from "./rules.ts";
import { SecretSet, type Span } from "./secret-set.ts";
import { PEM_BODY, PEM_KEY, PEM_LINE } from "./tables.ts";

/** Matches at the start of a pagination token, as in `"nextCursor":"`. Such a token can be a JWT, but is no secret. */
const AFTER_CURSOR_NAME = /(?<=(?:cursor|(?:page|next|progress|continuation)_?token)" ?: ?")/iy;

export class SecretScanner {
  protected readonly secrets = new SecretSet();
  readonly #placeholders = new Map<string, string>();
  /** The start of a PEM key that the previous text did not complete. */
  #partialPem = "";

  /** Adds `value` without its scheme. Each of its lines is also added, because text can arrive line by line. */
  addSecret(value: string, isConfigured = true): void {
    // Tuning that a port can skip: a V8 substring retains its whole message, and a copy does not.
    const secret = structuredClone(value.replace(SCHEME, ""));
    const password = (/^basic /i.test(value) && decodeBasicPassword(secret)) || "";
    for (const part of new Set([secret, password, ...secret.split("\n").map((line) => line.trim())])) {
      if (!isDistinctive(part, isConfigured && !secret.includes("\n"))) continue;
      for (const encoding of new Set([part, part.replaceAll(" ", "+")])) this.secrets.add(encoding, part);
    }
  }

  /** Adds the secrets of a header or a variable. If `name` is empty, `value` is a URL or a command line. */
  addSetting(name: string, value: string): void {
    if (name && isSecretSetting(name, value)) this.addSecret(value);
    for (const secret of findGenerated(name, value)) this.addSecret(secret);
    this.#findSecrets(value, true, false, 0);
  }

  getPlaceholder(secret: string): string {
    const number = this.#placeholders.size + 1;
    const placeholder = /^\d{4}\d*$/.test(secret) ? String(999_000_000_000 + number) : `__redacted_${number}__`;
    return this.#placeholders.get(secret) ?? this.#placeholders.getOrInsert(structuredClone(secret), placeholder);
  }

  /** Replaces each secret in `text` with its placeholder, or with `marker` where that keeps JSON valid. */
  redact(text: string, isConfigured = false, marker = ""): string {
    if (this.#partialPem || text.includes("PRIVATE KEY")) this.#addPemLines(this.#partialPem + text);
    const knownCount = this.secrets.size;
    let spans = this.#findSecrets(text, isConfigured, true, 0);
    // A secret can also occur before the position that identifies it.
    if (this.secrets.size > knownCount) spans = this.#findSecrets(text, isConfigured, true, 0);
    let [redacted, index] = ["", 0];
    for (const { start, end, secret, isSyntax } of spans.sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (end > index) redacted += text.slice(index, start) + ((!isSyntax && marker) || this.getPlaceholder(secret));
      index = Math.max(index, end);
    }
    return redacted + text.slice(index);
  }

  #addPemLines(text: string): void {
    this.#partialPem = "";
    for (const { 0: key, index } of text.matchAll(PEM_KEY)) {
      if (index + key.length === text.length) this.#partialPem = `${key}\n`;
      const decoded = decodeEscapes(decodeEscapes(key, JSON_ESCAPE), JSON_ESCAPE).slice(key.indexOf("-"));
      if (PEM_BODY.test(decoded)) for (const [line] of decoded.matchAll(PEM_LINE)) this.addSecret(line);
    }
  }

  /** Visits candidates and quoted strings in order. `depth` counts the strings that enclose `text`. */
  #findSecrets(text: string, isConfigured: boolean, searchesKnown: boolean, depth: number): Span[] {
    const spans: Span[] = [];
    const mayHaveKnown = searchesKnown && this.secrets.mayOccurIn(text);
    let candidate = execAt(CANDIDATE, text, 0);
    let string = (candidate || mayHaveKnown) && depth < 8 ? findString(text, 0) : undefined;
    while (candidate || (string && mayHaveKnown)) {
      let index = candidate ? candidate.index + candidate[0].length : text.length + 1;
      if (string && string.start < index) {
        const { start, end } = string;
        const findSpans = (value: string): Span[] => {
          if (execAt(AFTER_CURSOR_NAME, text, start)) return this.#findKnown(value, 2);
          const innerSpans = this.#findSecrets(value, isConfigured, mayHaveKnown, depth + 1);
          if (innerSpans.length === 0 || !isMemberName(text, start, end)) return innerSpans;
          // A member name is replaced only if it is too long to equal a secret by chance.
          return innerSpans.filter(({ secret }) => secret.length >= 16).map((span) => ({ ...span, isSyntax: true }));
        };
        if (index <= end || mayHaveKnown)
          for (const span of findDecoded(text.slice(start, end), JSON_ESCAPE, findSpans, start)) spans.push(span);
        index = end + 1;
      } else if (candidate) {
        const span = readCandidate(text, candidate, isConfigured);
        if (span) {
          this.addSecret(span.scheme + span.secret, isConfigured);
          spans.push(span);
          index = span.end + Number(text[span.end] === '"');
        }
      }
      if (string && string.start <= index) string = findString(text, index);
      if (candidate && candidate.index + candidate[0].length <= index) candidate = execAt(CANDIDATE, text, index);
    }
    // In JSON, only the strings can contain a known secret.
    const isText = mayHaveKnown && !(/^\s{0,64}[{["]/.test(text) && parseJson(text) !== undefined);
    return isText ? spans.concat(this.#findKnown(text, 2)) : spans;
  }

  /** Searches `text` as it is, and with up to `layerCount` layers of JSON escapes or percent-encoding removed. */
  #findKnown(text: string, layerCount: number): Span[] {
    const findSpans = (decoded: string): Span[] => this.#findKnown(decoded, layerCount - 1);
    const encodings = [JSON_ESCAPE, PERCENT_ESCAPE].filter((pattern) => layerCount > 0 && text.search(pattern) !== -1);
    const spans = this.secrets.findAll(text).filter((span) => !isWithinWord(text, span));
    return spans.concat(...encodings.map((pattern) => findDecoded(text, pattern, findSpans)));
  }
}

/** Whether the string from `start` to `end` is a member name, as in `{"a":`, and not a quotation in a sentence. */
function isMemberName(text: string, start: number, end: number): boolean {
  return execAt(/(?<=(?:[{,]|^\s)\s{0,256}")/y, text, start) !== null && execAt(/"\s{0,8}:/y, text, end) !== null;
}

/** Whether a word or a number is part of a longer one, as "postgres" is in "postgresql". An ANSI code is a boundary. */
function isWithinWord(text: string, { start, end, secret }: Span): boolean {
  if (!/^(?:[a-z]{1,15}|\d+)$/i.test(secret)) return false;
  return /\w/.test(text[end] ?? "") || execAt(/(?<=\w)(?<!\[[\d;]{1,9}m)/y, text, start) !== null;
}
