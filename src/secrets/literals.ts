// Locates secret literals in text. CANDIDATE matches a token of a known format, or a name and its separator.
// After a name, `readValue` selects the syntax, rejects references and prose, and finds the end of the value.
import { decodeEscapes, execAt, findClosingQuote, JSON_ESCAPE, PERCENT_ESCAPE } from "./quoted-strings.ts";
import { decodeBasicPassword, getNameKind, isGenerated, isPath, isSecretName, NON_SECRET } from "./rules.ts";
import type { Span } from "./secret-set.ts";
import { isCode, isVariableReference, REFERENCE } from "./source-code.ts";
import { ABBREVIATION, CREDENTIAL, joinAlternatives, PASSWORD, TOKEN_FORMATS } from "./tables.ts";

/** The remainder of any known token, with its prefix behind it: the text after `ghp_`. */
const TOKEN = TOKEN_FORMATS.map(([head, tail]) => `(?<=(?<prefix>${head.source}))(?<token>${tail.source})`).join("|");
/** The end of a possible secret name: Token, key2. */
const KEYWORD = String.raw`(?i:${PASSWORD}|${CREDENTIAL}|${ABBREVIATION}|(?<!")key|signature)\d?`;
/** The text between a name and its separator: `"` in `"token":`, or `","value"` in `{"name":"TOKEN","value":`. */
const GAP = String.raw`(?:\\{0,3}", ?\\{0,3}"[vV]alue)?(?:\\{0,7}["']\]?|\\u0022)?[ \t]{0,16}`;
/** Looks behind from a separator, and captures `DB_PASSWORD` as `name` and ` =` as `gap`. */
const NAME = String.raw`(?<=(?<name>[\w.-]{1,80})(?<gap>${GAP}(?:[:=]|\\u003d)))`;
/** Tuning that a port can skip: rejects most separators by the 2, then 3, letters before them ("en", "ken"). */
const KEYWORD_TAIL = String.raw`(?<=(?i:[adeiloprstuw][cdeghlnrstwy]|u0)["'\\\] \t\d]*.)(?<!progressToken":)(?<=(?i:ken|ret|ier|rer|key|ord|wd|ase|kie|ode|ure|lue|ial|als|ass|tion|nic|pin|sig|pat|jwt|uth|pw|\\u)[^A-Za-z]*.)`;
/** The end of a URL, from the "@": `@db:5432/app`. */
const URL_HOST = String.raw`@[\w.:,[\]-]{1,256}(?:/[^@?;"'\s\\]{0,256})?(?:[?;"'\s\\)>\x60]|/@|$)`;
const AFTER_PUNCTUATION = [
  // `token:`, `PASSWORD_ROOT=`
  String.raw`${KEYWORD_TAIL}(?:(?<=${KEYWORD}${GAP}[:=])|(?<=(?i:${PASSWORD}|token|key)[-_])[\w-]{0,40}${GAP}[:=])${NAME}`,
  // `ghp_…`, `hooks.slack.com/services/T…`
  String.raw`(?<=[-_]|[Gsbrk]\.)(?=[\w+/-]{16})(?:${TOKEN}|(?<=hooks\.slack\.)com/services/(?<token>T[\w/]{20,128}))`,
  String.raw`-(?<=--)(?<name>[\w-]{0,40}${KEYWORD})(?<gap> |\\{0,3}",)(?!-)`, // `--password `, `"--token",`
  // `://me:p@ss@db`, but not the port of `://host:80/`. An unencoded password can contain "@" and "/".
  String.raw`\\?/(?<=:\\?/)\\?/[\w.~%+@-]{0,64}:(?!\d{1,5}[/?#,;"])(?<token>\S{1,256}?)(?=${URL_HOST})`,
];
const CANDIDATE_SOURCES = [
  `[-_.:=](?:${AFTER_PUNCTUATION.join("|")})`,
  `(?:A[KSI][Iz][Aa]|eyJ|dapi)(?:${TOKEN})`, // A prefix without punctuation: `AKIA…`
  String.raw`ssword[A-Z]\w{0,40}${GAP}[:=]${NAME}`, // `dbPasswordRoot:`
  String.raw`u003d(?<=${KEYWORD}\\u003d)${NAME}`, // `TOKEN\u003d`, which is how Gson escapes "="
  // `Basic dXNlcjpwdw==`, `Bearer a1b2c3d4`, but not `Bearer authentication`
  String.raw`B(?:asic|earer(?= [\w.~+/-]{0,64}(?:\d|[a-z][A-Z]{2})| \w{24})) (?<token>[\w.~+/-]{8,16384}={0,2})`,
];
/** Tuning that a port can skip: each alternative starts at a rare character, and looks behind for the start. */
export const CANDIDATE = new RegExp(CANDIDATE_SOURCES.join("|"), "g");

/** The start of a command after a variable: `PGPASSWORD=abc psql -h db`. */
const COMMAND = joinAlternatives(String.raw`--?\w && \\$ \./ (?:exec|node|np[mx]|python3?|uvx?|docker|psql|curl)\x20`);
/** Each row is a syntax, a pattern for the text before the value ("\0" precedes the name), and an unquoted value. */
const SYNTAXES = [
  ["member", /\0.*["'] *[,:]$/, /(?:\d{4,64}(?![\w.]))?/y], // "pin": 1234
  ["query", /[?&]\0.*=$/, /[^&#\s"'<>`\\)]*/y], // ?token=abc&page=2
  [
    "variable", // export TOKEN=two words # comment
    /(?:^|\n)[\s\d→|:+#-]*(?:export |ENV )?\0[A-Z\d_]+=$/,
    RegExp(`.*?(?= (?:#|[A-Z_]{1,64}=[^=]|${COMMAND})| {0,8}$)`, "my"),
  ],
  // A line of YAML or INI, `password: two words`, and then `Server=db;Password=two words;` and `failed, token: abc`.
  ["line", /(?:^|\n)[\s\d→|+#>-]*\0[^-].*[:=]$/, /.*?(?= #|[;&, ] ?(?:User )?[\w-]{1,64}=[^=]|[; ]{0,8}$)/my],
  ["connection string", /=[^=;]*; ?\0(?:[A-Z]\w*|password|pwd)=$/, /[^;\r\n]*/y],
  ["inline", /$/, /\S*?(?=[;&,][\w-]{1,64}=[^=]|[,;.)\]}"'`]{0,4}(?:\s|\\{1,4}n|$))/y],
] as const;
/** Spaces, an opening quote and an authorization scheme: ` "Bearer `. */
const VALUE_START = /[ \t]{0,32}(\\{0,7}["'])?((?:basic|dpop|token) (?=[^\s"']{1,4096}(?:["'\r\n]|$))|bearer )?/iy;
/** The text after a quote that closes a string instead of opening a value: ` + token` in `'token=' + token`. */
const AFTER_CLOSING_QUOTE = /^(?: ?[+,.);] ?\w*(?:[ +.,;()]|$))/;

type Literal = Span & { scheme: string };

/** The secret at a `match` of CANDIDATE, if there is one, and the authorization scheme that precedes it. */
export function readCandidate(text: string, match: RegExpExecArray, isConfigured: boolean): Literal | undefined {
  const { prefix = "", token = "", name = "", gap = "" } = match.groups ?? {};
  const end = match.index + match[0].length;
  if (name) return isSecretName(name) ? readValue(text, end, name, gap, isConfigured) : undefined;
  const secret = decodeEscapes(prefix + token, PERCENT_ESCAPE);
  const scheme = match[0].startsWith("Basic") ? "Basic " : "";
  if (NON_SECRET.test(secret) || (scheme && !decodeBasicPassword(secret))) return;
  return { start: end - prefix.length - token.length, end, secret, scheme };
}

/** Reads the value at `index`, which follows `name` and `gap`. Returns undefined if it is not a secret literal. */
function readValue(text: string, index: number, name: string, gap: string, isConfigured: boolean): Literal | undefined {
  const nameIndex = index - gap.length - name.length;
  const context = `${text.slice(Math.max(0, nameIndex - 48), nameIndex)}\0${name}${gap}`;
  const [syntax, , valuePattern] = SYNTAXES.find(([, pattern]) => pattern.test(context)) ?? SYNTAXES[5];
  const [valuePrefix = "", quote, scheme = ""] = execAt(VALUE_START, text, index) ?? [];
  const start = index + valuePrefix.length;
  function findValueEnd(source: string, from: number): number {
    const quoteIndex = quote ? findClosingQuote(source, quote, from) : -1;
    if (quoteIndex >= 0 && (syntax === "variable" || !source.slice(from, quoteIndex).includes("\n"))) return quoteIndex;
    return from + (execAt(quote ? /.*/y : valuePattern, source, from)?.[0].length ?? 0);
  }

  // The checks read at most 128 characters, so that rejected candidates take linear time in total.
  const line = execAt(/[^\r\n]{0,128}/y, text, start)?.[0] ?? "";
  const head = line.slice(0, findValueEnd(line, 0));
  if (!isConfigured && !scheme && !isSecretInTraffic(name, head, syntax)) return;
  if (NON_SECRET.test(head) || isPath(name, head) || isVariableReference(name, head)) return;
  if (!quote && !isConfigured && syntax !== "member") {
    const canBeCode = !scheme && (syntax === "line" || syntax === "inline");
    if (canBeCode ? isCode(line, syntax === "line", name, gap) : REFERENCE.test(line)) return;
  }
  if (!isConfigured && /[a-z] \0token:$/.test(context) && /^\D*$|\s/.test(head)) return; // gave no token: "it expired"
  if (quote && AFTER_CLOSING_QUOTE.test(line) && !/["']/.test(gap) && context.includes(quote)) return;

  const end = findValueEnd(text, start);
  let secret = quote === '"' ? decodeEscapes(text.slice(start, end), JSON_ESCAPE) : text.slice(start, end);
  if (syntax === "query") secret = decodeEscapes(secret.replaceAll("+", " "), PERCENT_ESCAPE);
  return { start, end, secret, scheme, isSyntax: !quote && syntax === "member" };
}

/** Outside configuration, a name of kind "ambiguous" or "configured" also needs a `value` that resembles a secret. */
function isSecretInTraffic(name: string, value: string, syntax: string): boolean {
  const kind = getNameKind(name);
  if (kind === "ambiguous") return /^(?=.*\d)\S{6,}$/.test(value); // pin: 482913
  if (kind !== "configured") return true;
  return isGenerated(value) && (syntax === "query" || /^[A-Z_]+_(?:KEY$|TOKEN_)/.test(name)); // ?key=, STRIPE_KEY=
}
