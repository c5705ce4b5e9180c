// The live value of each placeholder. A placeholder has one value, and distinct placeholders have distinct values.
import { unescape as decodePercent } from "node:querystring";
import { isNumber, parseJson } from "../../jsonrpc/json.ts";
import { PLACEHOLDER } from "../../secrets/rules.ts";

/** The syntax around a placeholder, which determines how a value is encoded there and where it ends. */
export type SyntaxContext = keyof typeof TERMINATORS;

/** For each context, the pattern that ends a value. A capture that matches it contains more than the secret. */
const TERMINATORS = {
  wholeString: /(?!)/,
  number: /[^\d.eE+-]/,
  doubleQuoted: /(?<!\\)(?:\\\\)*"/,
  singleQuoted: /'/,
  urlUserinfo: /[\s"]/,
  urlPath: /[\s"/?#&]/,
  urlQuery: /[\s"&#]/,
  connectionString: /[;\r\n]/,
  restOfLine: /[\r\n]|[\s&;,][\w.-]+=|\s--?\w/,
  pemBody: /[^\w+/=\s]/,
  word: /[\s"]|[&;,][\w.-]+=/,
};
const AFTER_PEM_BLOCK = /-----END [^-]*-----./s;
/** The number of characters before a placeholder that `getContext` examines. */
const CONTEXT_LENGTH = 2_000;

export const PLACEHOLDERS = new RegExp(PLACEHOLDER, "g");
const JSON_STRING = /"[^"\\\r\n]*(?:\\.[^"\\\r\n]*)*"/;
export const STRING_OR_PLACEHOLDER = new RegExp(`${JSON_STRING.source}|${PLACEHOLDER.source}`, "g");

/** The text of a live request in the position of a placeholder. */
export interface Capture {
  context: SyntaxContext;
  text: string;
}

/** The context of the placeholder from `start` to `end` of a decoded string. */
export function getContext(text: string, start: number, end: number): SyntaxContext {
  if (start === 0 && end === text.length) return "wholeString";
  const preceding = text.slice(Math.max(0, start - CONTEXT_LENGTH), start);
  const line = preceding.slice(preceding.lastIndexOf("\n") + 1);
  const word = line.split(/[\s"']/).at(-1) as string;
  const next = text[end] ?? "\n";
  if (line.endsWith('"') && next === '"') return "doubleQuoted";
  if (line.endsWith("'") && next === "'") return "singleQuoted";
  if (/[?&#][\w.%[\]-]+=$/.test(word)) return "urlQuery";
  if (word.includes("://") && !word.includes(";")) return next === "@" ? "urlUserinfo" : "urlPath";
  if (/;[\w ]+=$/.test(line) || (line.endsWith("=") && next === ";")) return "connectionString";
  if (/-----\s*$/.test(preceding)) return "pemBody";
  return /^\s*(?:export |- )?[\w.-]+ ?[=:] ?$/.test(line) && /[\r\n]/.test(next) ? "restOfLine" : "word";
}

/** Whether the text is one value in its context. If it is not, neither is any text that starts with it. */
export function isSingleValue({ context, text }: Capture): boolean {
  const isPemBlock = context !== "wholeString" && text.startsWith("-----BEGIN ");
  return !(isPemBlock ? AFTER_PEM_BLOCK : TERMINATORS[context]).test(text);
}

/** The values that the text may encode, the most likely first. */
export function decodeCapture({ context, text }: Capture): [string, ...string[]] {
  if (context.startsWith("url")) return [decodePercent(text), decodePercent(text.replaceAll("+", " ")), text];
  if (context === "wholeString") return [text];
  const unescaped = (parseJson(`"${text}"`) as string | undefined) ?? text;
  return context === "doubleQuoted" ? [unescaped, text] : [text, unescaped];
}

export class Bindings {
  readonly #values = new Map<string, { value: string; urlEncoded?: string }>();
  readonly #placeholders = new Map<string, string>();
  /** The length of the longest bound value. */
  maxLength = 0;

  has(placeholder: string): boolean {
    return this.#values.has(placeholder);
  }

  /** The placeholder that the captured value is bound to. A literal placeholder is bound to itself. */
  findPlaceholder(capture: Capture): string | undefined {
    if (PLACEHOLDER.exec(capture.text)?.[0] === capture.text) return capture.text;
    return decodeCapture(capture)
      .map((value) => this.#placeholders.get(value))
      .find((placeholder) => placeholder !== undefined);
  }

  /** The first value of a placeholder is final. */
  bind(placeholder: string, capture: Capture = { context: "wholeString", text: placeholder }): void {
    const values = decodeCapture(capture);
    if (!this.has(placeholder)) for (const value of values) this.#placeholders.getOrInsert(value, placeholder);
    const binding = this.#values.getOrInsert(placeholder, { value: values[0] });
    if (capture.context.startsWith("url")) binding.urlEncoded = capture.text;
    this.maxLength = Math.max(this.maxLength, capture.text.length);
  }

  /** Replaces each bound placeholder in JSON text, or in an SSE event that carries JSON. */
  substituteJson(json: string): string {
    if (this.#values.size === 0 || !PLACEHOLDER.test(json)) return json;
    return json.replace(STRING_OR_PLACEHOLDER, (token) => {
      if (!token.startsWith('"')) {
        const value = this.#values.get(token)?.value ?? token;
        return value === token || isNumber(parseJson(value)) ? value : JSON.stringify(value);
      }
      const recorded = PLACEHOLDER.test(token) ? (parseJson(token) as string | undefined) : undefined;
      const live = recorded && this.#substituteString(recorded);
      return live === recorded ? token : JSON.stringify(live);
    });
  }

  #substituteString(text: string): string {
    // A text block often contains serialized JSON, in which the value is escaped once more.
    if (/^\s*[[{]/.test(text) && parseJson(text) !== undefined) return this.substituteJson(text);
    return text.replace(PLACEHOLDERS, (placeholder: string, start: number) => {
      const binding = this.#values.get(placeholder);
      if (!binding) return placeholder;
      const isInUrl = getContext(text, start, start + placeholder.length).startsWith("url");
      return isInUrl ? (binding.urlEncoded ?? encodeURIComponent(binding.value.toWellFormed())) : binding.value;
    });
  }
}
