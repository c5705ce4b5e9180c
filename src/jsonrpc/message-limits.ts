// Limits on the size and the nesting depth of a message.
import { type JsonObject, parseJson, parseScannedJson } from "./json.ts";
import { ExactNumber } from "./numbers.ts";
import { scanJson } from "./scan.ts";

const VERSION = String.raw`"jsonrpc"\s*:\s*"2\.0"`;
const ID = String.raw`"id"\s*:\s*"?(\d+)"?`;
const ID_FIRST = new RegExp(
  String.raw`^\s*\{\s*(?:${VERSION}\s*,\s*)?${ID}\s*,\s*(?:${VERSION}\s*,\s*)?"(?:result|error)"`,
);
const BODY_FIRST = new RegExp(String.raw`^\s*\{\s*(?:${VERSION}\s*,\s*)?"(?:result|error)"`);
const ID_LAST = new RegExp(String.raw`,\s*${ID}\s*(?:,\s*${VERSION}\s*)?\}\s*$`);

/** The id of a response, from its first and last bytes. A response has one large member, so the id is at one end. */
export function extractResponseId(head: string, tail = ""): number | undefined {
  const match = ID_FIRST.exec(head) ?? (BODY_FIRST.test(head) ? ID_LAST.exec(tail) : null);
  return match ? Number(match[1]) : undefined;
}

export const TOO_DEEP = Symbol("too deep");
/** Up to this length a text fits in memory when parsed, and up to this depth a value can be walked by recursion. */
const SAFE_LENGTH = 2 ** 20;
const SAFE_DEPTH = 1_000;

/** Like `parseJson`, but returns TOO_DEEP beyond `maxDepth` levels, where recursive code could overflow the stack. */
export function parseJsonWithDepthLimit(text: string, maxDepth: number): unknown {
  if (text.length > SAFE_LENGTH || maxDepth > SAFE_DEPTH) {
    const { depth, hasExactNumber } = scanJson(text, maxDepth);
    if (depth > maxDepth) return TOO_DEEP;
    const value = parseScannedJson(text, hasExactNumber);
    return value === undefined && hasExactNumber && depth > SAFE_DEPTH ? TOO_DEEP : value;
  }
  // Tuning that a port can skip: checking the parsed value is five times as fast as scanning the text.
  const value = parseJson(text);
  // Parsing with a reviver is recursive, so it can fail on depth alone.
  if (value === undefined) return scanJson(text, maxDepth).depth > maxDepth ? TOO_DEEP : undefined;
  return text.length > 2 * maxDepth && isDeeperThan(value, maxDepth) ? TOO_DEEP : value;
}

function isDeeperThan(value: unknown, maxDepth: number): boolean {
  if (value === null || typeof value !== "object") return false;
  if (maxDepth <= 0) return !(value instanceof ExactNumber);
  if (Array.isArray(value)) {
    for (const member of value) if (typeof member === "object" && isDeeperThan(member, maxDepth - 1)) return true;
    return false;
  }
  for (const key in value) {
    const member = (value as JsonObject)[key];
    if (typeof member === "object" && isDeeperThan(member, maxDepth - 1)) return true;
  }
  return false;
}

/** Whether `text` has more than `maxBytes` in UTF-8. A UTF-16 code unit takes at most three. */
export function exceedsBytes(text: string, maxBytes: number): boolean {
  return text.length * 3 > maxBytes && Buffer.byteLength(text) > maxBytes;
}
