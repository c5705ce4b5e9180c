// The trace format: a header line, then one frame per line (docs/trace-format.md).
import { isNumber, isObject, type JsonObject } from "../jsonrpc/json.ts";
import { ErawireError } from "../protocol/errors.ts";
import type { HeaderMap, WireEvent } from "../protocol/wire-event.ts";

export const TRACE_FORMAT = "erawire-trace";
/** A recording uses only version 1, so that every release reads it. */
const RECORDED_VERSION = 1;
/** Version 2 states what a capture omits. A reader that ignored those statements would report false findings. */
export const IMPORTED_VERSION = 2;

export type Frame = WireEvent & {
  /** The frame number, which starts at 1 and increases. */
  seq: number;
  /** Milliseconds since the start of the recording. */
  time: number;
  /** A label that distinguishes the servers of a trace that has several. */
  server?: string;
};

export type FrameOf<Type extends Frame["type"]> = Extract<Frame, { type: Type }>;

/** The trace contains no MCP message, so it cannot be audited or replayed. `code` is "invalid_argument". */
export class EmptyTraceError extends ErawireError {
  constructor(message: string) {
    super("invalid_argument", message);
  }
}

interface TraceHeader {
  format: string;
  version: number;
  started?: string;
}

export function createTraceHeader(startTime?: Date, version = RECORDED_VERSION): TraceHeader {
  return { format: TRACE_FORMAT, version, started: startTime?.toISOString() };
}

/** Returns the text of a trace file that contains `frames`. */
export function formatTrace(frames: Iterable<Frame>): string {
  const allFrames = [...frames];
  const isImported = allFrames.some((frame) => frame.type === "source" || ("omitted" in frame && frame.omitted));
  const header = createTraceHeader(undefined, isImported ? IMPORTED_VERSION : RECORDED_VERSION);
  return [header, ...allFrames].map((line) => `${JSON.stringify(line)}\n`).join("");
}

interface FieldValidator {
  expected: string;
  isValid(value: unknown): boolean;
}

const STRING: FieldValidator = { expected: "a string", isValid: (value) => typeof value === "string" };
const INTEGER: FieldValidator = { expected: "an integer below 2^53", isValid: Number.isSafeInteger };
const NUMBER: FieldValidator = { expected: "a number", isValid: Number.isFinite };
const STRING_ARRAY: FieldValidator = { expected: "an array of strings", isValid: isStringArray };
const STRING_MAP: FieldValidator = {
  expected: "an object of strings",
  isValid: (value) => isObject(value) && isStringArray(Object.values(value)),
};
const PARTY = toEnum("client", "server");
const PURPOSE = toEnum("oauth", "claude", "model");

function isStringArray(value: unknown): boolean {
  return Array.isArray(value) && value.every(STRING.isValid);
}

function toEnum(...choices: unknown[]): FieldValidator {
  return { expected: choices.map((choice) => `"${choice}"`).join(" or "), isValid: (value) => choices.includes(value) };
}

function toOptional({ expected, isValid }: FieldValidator): FieldValidator {
  return { expected, isValid: (value) => value == null || isValid(value) };
}

const COMMON_FIELDS = { seq: INTEGER, time: NUMBER, channel: INTEGER, server: toOptional(STRING) };
const FIELDS_BY_TYPE: Record<Frame["type"], Record<string, FieldValidator>> = {
  start: { command: STRING, args: STRING_ARRAY, env: toOptional(STRING_MAP) },
  line: { from: PARTY, text: STRING, omitted: toOptional(toEnum("content", "direction")), excerpt: toOptional(STRING) },
  skipped: { from: PARTY, bytes: INTEGER },
  stderr: { text: STRING },
  eof: { from: PARTY },
  signal: { signal: STRING, from: toOptional(toEnum("client")) },
  exit: { code: toOptional(INTEGER), signal: toOptional(STRING) },
  request: {
    method: STRING,
    url: STRING,
    headers: STRING_MAP,
    body: toOptional(STRING),
    purpose: toOptional(PURPOSE),
    browser: toOptional(toEnum(true, false)),
    omitted: toOptional(toEnum("content")),
  },
  response: { status: INTEGER, headers: STRING_MAP, httpVersion: toOptional(STRING) },
  body: { text: STRING },
  end: { by: toEnum("client", "server", "network"), error: toOptional(STRING) },
  source: { format: STRING, text: STRING, omits: STRING_ARRAY },
  gap: { omitted: toEnum("messages", "order", "client"), text: STRING },
};
const VALIDATORS_BY_TYPE = new Map(
  Object.entries(FIELDS_BY_TYPE).map(([type, fields]) => [
    type,
    Object.entries({ ...COMMON_FIELDS, ...fields }).map(([name, validator]) => ({ name, ...validator })),
  ]),
);

/** Validates `value` and fills in its defaults in place. Unknown fields are preserved. */
export function toFrame(value: unknown, previous: Frame | undefined): Frame {
  if (!isObject(value)) throw createFrameError("it is not a JSON object");
  const fields = VALIDATORS_BY_TYPE.get(value.type as string);
  if (!fields) throw createFrameError(`"type" must be one of ${[...VALIDATORS_BY_TYPE.keys()].join(", ")}`);

  fillDefaults(value, previous);
  for (const { name, expected, isValid } of fields) {
    if (!isValid(value[name])) throw createFrameError(`"${name}" must be ${expected} in a "${value.type}" frame`);
  }
  const frame = value as Frame;
  if (frame.seq <= (previous?.seq ?? 0)) throw createFrameError(`"seq" must be greater than ${previous?.seq ?? 0}`);
  if (frame.type === "request" || frame.type === "response") frame.headers = toLowerCaseHeaders(frame.headers);
  return frame;
}

/** Validates handwritten frames and fills in their defaults. `values` is not modified. */
export function toFrames(values: readonly unknown[]): Frame[] {
  const frames: Frame[] = [];
  for (const value of values) frames.push(toFrame(isObject(value) ? { ...value } : value, frames.at(-1)));
  return frames;
}

function fillDefaults(frame: JsonObject, previous: Frame | undefined): void {
  frame.seq ??= (previous?.seq ?? 0) + 1;
  frame.time ??= previous?.time ?? 0;
  frame.channel ??= previous?.channel ?? 1;
  // Languages without `undefined` write an absent field as null.
  for (const name in frame) if (frame[name] === null) delete frame[name];
  // A message may be written as JSON, which avoids manual escaping.
  if (isObject(frame.text) || Array.isArray(frame.text)) frame.text = JSON.stringify(frame.text);
  if (isObject(frame.body) || Array.isArray(frame.body)) frame.body = JSON.stringify(frame.body);
  // Some languages print a float with excess digits, which is parsed as an ExactNumber.
  if (isNumber(frame.time)) frame.time = Number(frame.time);

  if (frame.type === "start") frame.args ??= [];
  if (frame.type === "request" || frame.type === "response") frame.headers ??= {};
  if (frame.type === "exit") {
    frame.code ??= null;
    frame.signal ??= null;
  }
}

function toLowerCaseHeaders(headers: HeaderMap): HeaderMap {
  if (Object.keys(headers).every((name) => name === name.toLowerCase())) return headers;
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}

function createFrameError(message: string): ErawireError {
  return new ErawireError("invalid_argument", message);
}
