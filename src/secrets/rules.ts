// Classifies one name or one value. literals.ts locates them in text.
import { joinAlternatives, PUBLIC_SETTING_NAME, SECRET_NAMES } from "./tables.ts";

/** __redacted_1__ or, for a JSON number, 999000000001. Neither needs escaping in JSON, a URL or a header. */
export const PLACEHOLDER = /__redacted_\d+__|\b999000\d{6}\b/;
/** The "Bearer " of "Bearer abc". It is not redacted, because an audit needs it. */
export const SCHEME = /^(?:bearer|basic|dpop|token|apikey) +(?=\S+$)/i;
/** ~/key, C:\key, /a/key.pem, /etc/ssl. A base64 key can start with "/" too, but has no extension and no words. */
const PATH = /^(?:(?:~|\.\.?)\/|[A-Za-z]:[\\/]|\/[\w@ /.-]{0,512}\.\w+$|(?:\/[a-z]{2,16}){2}|\/(?:home|Users|tmp)\/)/;
const NON_SECRET_SOURCE = joinAlternatives(String.raw`true false null nil none undefined str(?:ing)? number integer
  bool(?:ean)? object any include omit same-origin (?:bearer|basic)\x20? your[_-].* \$\{.* \{\{.* \{[a-z_.]+\} \$\(.*
  (?-i:\$[A-Z_]+) %(?:s|\w+%) <[a-z\x20_-]+> \[redacted\] [*.…]* [~^>=]*\d+\.\d+\.\d+
  \d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)? ${PLACEHOLDER.source} \x20?[+,]\x20.*\x20[+,]\x20?`);
/** A keyword, type, template, mask, version or date: null, string, $TOKEN, <your key>, ***, ^1.2.3, 2027-01-02. */
export const NON_SECRET = new RegExp(`^${NON_SECRET_SOURCE}$`, "i");
/** A value that occurs in unrelated text: changeme, 8080, -----END PRIVATE KEY-----. */
const COMMON_VALUE = /^(?:password|secret|example|default|changeme|postgres|resource|[\d.-]{1,9}|-----.{0,40}-----)$/i;

export const toSnakeCase = (name: string): string => name.replace(/(?<=[a-z\d])(?=[A-Z])|[-. ]/g, "_").toLowerCase();
export const isSecretName = (name: string): boolean => getNameKind(name) !== "public";
export const isPath = (name: string, value: string): boolean => PATH.test(value) && !/passw/i.test(name);

export function getNameKind(name: string): string {
  const snakeCaseName = toSnakeCase(name);
  return SECRET_NAMES.find(({ pattern }) => pattern.test(snakeCaseName))?.kind ?? "public";
}

/** Whether the whole `value` of a configured header, variable or placeholder is a credential. */
export function isSecretSetting(name: string, value: string): boolean {
  if (/^(?:true|false|)$/i.test(value) || isPath(name, value)) return false;
  return isSecretName(name) || SCHEME.test(value) || findGenerated(name, value)[0] === value;
}

/** The parts of a configured `value` that look generated, unless `name` identifies them as public. */
export function findGenerated(name: string, value: string): string[] {
  // SESSION_ID is a credential, but MCP_SESSION_ID and TERM_SESSION_ID are not.
  const isPublic = PUBLIC_SETTING_NAME.test(toSnakeCase(name)) && !/^(?!mcp|term).*session/i.test(name);
  if (isPublic && !value.includes("://")) return [];
  return value.split(/[\s"',;?&]+/).flatMap((word) => {
    const [, parameter, rest = ""] = /^([\w-]+)=([^=].*)/.exec(word) ?? []; // project_id=a1b2, but not YWI==
    if (parameter && name !== parameter) return findGenerated(parameter, rest.replaceAll(/=(?=[^=])/g, " "));
    return PATH.test(word) ? [] : (word.includes(":") ? word.split(/[:/@.]/) : [word]).filter(isGenerated);
  });
}

/** Whether `text` starts with a UUID or 32 hex digits, or contains a random run of letters and digits. */
export function isGenerated(text: string): boolean {
  const runs = text.length < 12 ? [] : (text.slice(0, 256).match(/[A-Za-z\d]{8,}/g) ?? []);
  return runs.some(isRandomRun) || /^[\da-f]{8}(?:-?[\da-f]{4}){6}/i.test(text);
}

/** Random text has shorter segments than an identifier: Qx|7|z|9|Kw|2, compared with get|User|Name. */
function isRandomRun(run: string): boolean {
  const segmentCount = run.split(/[A-Z]?[a-z]+|[A-Z]+|\d+/).length - 1;
  const meanLength = run.length / segmentCount;
  return segmentCount >= 5 && (/\d/.test(run) ? meanLength < 3.6 : run.length >= 20 && meanLength < 3);
}

/** Whether `secret` is unlikely to occur by chance. One word, such as swordfish, qualifies only if `isConfigured`. */
export function isDistinctive(secret: string, isConfigured: boolean): boolean {
  if (secret.length < 6 || COMMON_VALUE.test(secret) || NON_SECRET.test(secret.slice(0, 256))) return false;
  return isConfigured || !/^(?:[A-Za-z]{1,11}|\D{1,7})$/.test(secret);
}

/** Decodes "user:password" (RFC 7617). Returns the user if the password is empty, because that is then an API key. */
export function decodeBasicPassword(credentials: string): string | undefined {
  const decoded = Buffer.from(credentials, "base64").toString();
  const [, user, password] = /^([ -9;-~]*):([^\0-\cZ\ufffd]*)$/.exec(decoded) ?? [];
  return password || user;
}
