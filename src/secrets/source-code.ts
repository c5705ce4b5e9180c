// Distinguishes a literal after a secret name from source code or prose that only refers to a secret.
import { isGenerated, isSecretName, NON_SECRET, toSnakeCase } from "./rules.ts";

const IDENTIFIER = String.raw`[A-Za-z_$][\w$]*`;
/** A member access, call, index or type argument: `cfg.key,`, `getToken()`, `env["A"]`, `Option<String>`. */
const EXPRESSION = RegExp(
  String.raw`^[!&*]?${IDENTIFIER}(?:(?:(?:\??\.#?|::|->)${IDENTIFIER})+(?:$|[\s,;)}'"&?!([<])|[([<](?:$|.*[\])>({,]))`,
);
/** `$(cat key)`, `process.env.A`, `cfg.api_key`, `get_token()`. */
export const REFERENCE =
  /^(?:\$[{(]|(?:process|os|env|self|this)\.|[\w.]+\.\w*(?:key|token|secret|password)\b|[a-z_.]+\(.*\)[,;]?$)/i;
/** A short operand or the start of other syntax: `t;`, `=> t`, `/^a/`, `0xff`, `f"a"`, `a&&b`, `Uint8Array`. */
const CODE_START = /^(?:.{0,3}(?:[,;)]|$| [^a-z])|[=`\\]|\/[\^[(]|0x|\d+[*\]]|[bfru]["']|\w+(?:&&|\|\||\d+Array))/;
/** An English word, a keyword or an operator: `The password of the user`, `await token`, `a || b`. */
const PROSE = /(?:^|\s)(?:the|an?|to|of|for|is|if|or|in|not|your|must|await|new|async|void|[-=|?+&]{1,3})\s/i;
/** A first word that contains a digit, on a line that does not end as code does: `hunter2`, but not `sha256,`. */
const CONFIG_VALUE = /^(?!.*(?:[,;{(]$|Array))[^\s([<]*\d/;
/** A first word with the punctuation of an argument, a statement or a block: `value,`, `value;`, `Token {`. */
const OPERAND = /^\S+(?:[,)]|;(?! ?[\w ]+=)| [{}])/;

/** Whether `value` repeats the end of `name`, as in `OPENAI_API_KEY: "api_key"`. */
export function isVariableReference(name: string, value: string): boolean {
  return /[_-]/.test(value) && toSnakeCase(name).endsWith(toSnakeCase(value));
}

/** Whether the unquoted `line` after `name` and `gap` is source code or prose. `startsLine` describes `name`. */
export function isCode(line: string, startsLine: boolean, name: string, gap: string): boolean {
  if (startsLine && !gap.includes(" ") && CONFIG_VALUE.test(line)) return false;
  const [word = ""] = line.split(/[\s,;)]/, 1);
  const isBase64 = /^[\w.+/=-]+$/.test(word) && !/^[a-z_$]+\.[a-z_]{3}/i.test(word); // a1+b2==, but not cfg.key
  if (isBase64 && isGenerated(word)) return false;
  if (CODE_START.test(line) || NON_SECRET.test(word) || EXPRESSION.test(line) || /^[{[(/|>:<]/.test(word)) return true;
  // A word with a digit or a symbol is a literal, except for a numbered variable such as token2.
  if (/\d|[^\w.!?:'"`-]/.test(word)) return /^[a-z_]*(?:token|key)\d$/i.test(word);

  // `word` is now one identifier: a variable, a word of a sentence, or a weak password.
  if (PROSE.test(line) || toSnakeCase(name).endsWith(word.toLowerCase()) || OPERAND.test(line)) return true;
  if (/^[A-Z]?[a-z]+(?:[A-Z][a-z]+)+$/.test(word)) return true; // camelCase
  if (gap === ":") return !startsLine;
  if (word.includes("_") && isSecretName(word)) return true; // token=access_token
  return gap !== "=" && !(startsLine && /pass/i.test(name)); // `token = value` is code, `password = value` is INI
}
