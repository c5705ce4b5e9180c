// Redacts errors, warnings and logs: servers echo credentials in their text, and erawire's messages quote it.
import { parseJson } from "../jsonrpc/json.ts";
import { ErawireError } from "../protocol/errors.ts";
import { SecretScanner } from "./scanner.ts";

/** Up to 12 ordinary words: "Method not found", "Bad Request: No valid session ID provided". */
const PLAIN_PROSE = /^(?!.*Basic)(?:Bad Request: )?(?:(?:[A-Z]?[a-z]{1,14}|ID)(?: |\.?$)){0,12}$/;

export class MessageRedactor extends SecretScanner {
  /** Tuning that a port can skip: these are searched only when there is text to redact, which is rare. */
  readonly #pendingSettings: [name: string, value: string][] = [];

  /** Returns the current cookie values. A server can replace them in every response, so they are added only on use. */
  getCookieValues: (() => string[]) | undefined;

  /** `settings` holds headers or environment variables. */
  addSettings(settings: Record<string, string>): void {
    this.#pendingSettings.push(...Object.entries(settings));
  }

  /** `text` is a URL or a command line, which can contain secrets but is not itself one. */
  addText(text: string): void {
    this.#pendingSettings.push(["", text]);
  }

  redactText(text: string): string {
    for (const value of this.getCookieValues?.() ?? []) this.addSecret(value);
    if (this.#isPlainProse(text)) return text;
    for (const [name, value] of this.#pendingSettings.splice(0)) this.addSetting(name, String(value));
    return this.redact(text, false, "[redacted]");
  }

  /**
   * Tuning that a port can skip. A legacy server rejects the probe with a few plain words, and compiling the patterns
   * would add 9 ms to `connect`. Such words are a secret only if a setting contains them, possibly encoded.
   */
  #isPlainProse(text: string): boolean {
    if (this.secrets.size > 0 || !PLAIN_PROSE.test(text)) return false;
    const words = text.split(/\W+/).filter(Boolean);
    return !this.#pendingSettings.some(
      ([, value]) => /basic|[%\\]/i.test(value) || words.some((word) => String(value).includes(word)),
    );
  }

  /** A copy of `value` with the same shape and its secrets redacted, or `value` itself if it has none. */
  redactJson(value: unknown): unknown {
    const text = JSON.stringify(value) ?? "";
    const redacted = this.redactText(text);
    return redacted === text ? value : parseJson(redacted);
  }

  /** `error` itself, unless its message or its cause has a secret. The copy has no cause and a new stack. */
  redactError(error: unknown): unknown {
    if (!(error instanceof ErawireError)) return error;
    // Importing node:util would add 3 ms to start-up.
    const { inspect } = process.getBuiltinModule("node:util");
    const text = `${error.message}\n${inspect(error.cause, { depth: 4 })}`;
    if (this.redactText(text) === text) return error;
    return new ErawireError(error.code, this.redactText(error.message), { ...error, cause: undefined });
  }
}
