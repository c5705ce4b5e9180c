// Reads a trace line by line, so that memory does not grow with the size of the file.
import { type FileReadResult, open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { isObject, parseJson, parseScannedJson } from "../jsonrpc/json.ts";
import { LineSplitter } from "../jsonrpc/lines.ts";
import { ErawireError, quoteTruncated } from "../protocol/errors.ts";
import { describeFileError, getErrorMessage } from "../util/errors.ts";
import { createTraceHeader, EmptyTraceError, type Frame, IMPORTED_VERSION, TRACE_FORMAT, toFrame } from "./format.ts";
import { detectFormat } from "./import/formats.ts";

const CHUNK_BYTES = 64 * 1024;
/** Larger than the largest escaped message, and smaller than Node's maximum string length. */
const MAX_LINE_BYTES = 256 * 1024 * 1024;
const FOLLOW_INTERVAL_MS = 25;

export interface ReadTraceOptions {
  /** Called if the last line is truncated, as after a crash. The preceding frames are still returned. */
  onWarning?(message: string): void;
  /** If set, it is called for each invalid line, which is skipped. Otherwise an invalid line throws. */
  onDamage?(message: string): void;
  /** Waits at the end of the file for more frames, until this signal aborts. */
  follow?: AbortSignal;
}

/** Reads all frames of a trace file. */
export async function loadTrace(path: string, options: ReadTraceOptions = {}): Promise<Frame[]> {
  const frames: Frame[] = [];
  for await (const batch of readBatches(path, options)) for (const frame of batch) frames.push(frame);
  return frames;
}

/** Yields the frames of a trace file one at a time. */
export async function* readTrace(path: string, options: ReadTraceOptions = {}): AsyncGenerator<Frame> {
  for await (const batch of readBatches(path, options)) yield* batch;
}

/** Yields the frames of a trace file in one batch per read, which avoids a promise per frame. */
export async function* readBatches(path: string, options: ReadTraceOptions = {}): AsyncGenerator<Frame[]> {
  const parser = new TraceParser(path, options);
  for await (const chunk of readChunks(path, options.follow)) yield parser.push(chunk);
  if (!options.follow) yield parser.end();
}

/** Parses all frames in the text of a trace. */
export function parseTrace(text: string, options: ReadTraceOptions = {}): Frame[] {
  const parser = new TraceParser("The trace", options);
  return [...parser.push(Buffer.from(text)), ...parser.end()];
}

async function* readChunks(path: string, follow: AbortSignal | undefined): AsyncGenerator<Buffer> {
  try {
    await using file = await open(path);
    const readChunk = (): Promise<FileReadResult<Buffer>> => file.read(Buffer.allocUnsafe(CHUNK_BYTES));
    let readAhead: ReturnType<typeof readChunk> | undefined;
    while (!follow?.aborted) {
      const { buffer, bytesRead } = await (readAhead ?? readChunk());
      // The next chunk is read while this one is processed. After a short read, as from a pipe, that could block.
      readAhead = bytesRead === CHUNK_BYTES ? readChunk() : undefined;
      readAhead?.catch(() => {});
      if (bytesRead > 0) yield buffer.subarray(0, bytesRead);
      else if (follow) await sleep(FOLLOW_INTERVAL_MS);
      else break;
    }
  } catch (cause) {
    throw new ErawireError("invalid_argument", `Cannot read the trace ${path}: ${describeFileError(cause)}`, { cause });
  }
}

/** The start of a valid `line` frame as the recorder writes it, up to the string in `text`. */
const RECORDED_LINE =
  /^\{"seq":([1-9]\d{0,14}),"time":((?:0|[1-9]\d{0,14})(?:\.\d+)?),"type":"line","channel":([1-9]\d{0,14}),"from":"(client|server)","text":(?=")/;

/**
 * Tuning that a port can skip: the most common frame needs neither defaults nor validation. Returns undefined for any
 * other `line`, which is then left to `toFrame`.
 */
function parseRecordedLine(line: string, previous: Frame): Frame | undefined {
  const match = RECORDED_LINE.exec(line);
  if (!match || !line.endsWith('"}')) return undefined;
  const seq = Number(match[1]);
  const text = parseScannedJson(line.slice(match[0].length, -1), false);
  if (seq <= previous.seq || typeof text !== "string") return undefined;
  const from = match[4] === "client" ? "client" : "server";
  return { seq, time: Number(match[2]), type: "line", channel: Number(match[3]), from, text };
}

/** Skips the scan for exact numbers if the message is a string, in which JSON.parse changes no digits. */
function parseFrameLine(line: string): unknown {
  const value = parseScannedJson(line, false);
  return isObject(value) && typeof (value.text ?? value.body) === "string" ? value : parseJson(line);
}

class TraceParser {
  readonly #name: string;
  readonly #options: ReadTraceOptions;
  readonly #lines = new LineSplitter(MAX_LINE_BYTES, {
    onLine: (text) => this.#parseLine(text),
    onOverflow: () => {
      throw this.#createError(`is not readable: line ${this.#lineNumber + 1} is longer than 256 MiB.`);
    },
  });
  /** The first chunk, from which the format of a file that is not a trace is detected. */
  #head: Buffer | undefined;
  #lineNumber = 0;
  #hasHeader = false;
  #previous: Frame | undefined;
  #frames: Frame[] = [];
  #isEnded = false;

  constructor(name: string, options: ReadTraceOptions) {
    this.#name = name;
    this.#options = options;
  }

  push(chunk: Buffer): Frame[] {
    this.#frames = [];
    this.#head ??= chunk;
    this.#lines.push(chunk);
    return this.#frames;
  }

  end(): Frame[] {
    this.#frames = [];
    this.#isEnded = true;
    this.#lines.end();
    if (this.#hasHeader) return this.#frames;
    throw new EmptyTraceError(`${this.#name} is empty. Record a trace with --record FILE or with erawire tap.`);
  }

  #parseLine(line: string): void {
    this.#lineNumber++;
    // Trimming also drops a byte order mark and the "\r" of CRLF.
    const text = line.trim();
    if (text === "") return;
    const recordedFrame = this.#previous?.type === "line" && parseRecordedLine(text, this.#previous);
    if (recordedFrame) {
      this.#addFrame(recordedFrame);
      return;
    }
    const value = parseFrameLine(text);

    if (!this.#hasHeader) {
      this.#checkHeader(value, text);
      this.#hasHeader = true;
    } else if (value === undefined && this.#isEnded) {
      this.#options.onWarning?.(`${this.#name} is truncated in line ${this.#lineNumber}. Earlier lines were read.`);
    } else if (value === undefined) {
      this.#reportInvalidLine("it is not JSON");
    } else if (isObject(value) && value.format === TRACE_FORMAT) {
      this.#reportInvalidLine("it is a second trace header");
    } else {
      try {
        this.#addFrame(toFrame(value, this.#previous));
      } catch (error) {
        this.#reportInvalidLine(getErrorMessage(error));
      }
    }
  }

  #addFrame(frame: Frame): void {
    this.#previous = frame;
    this.#frames.push(frame);
  }

  #checkHeader(value: unknown, text: string): void {
    if (text.includes("\0")) throw this.#createError("is not UTF-8 text. If it is a trace, save it as UTF-8.");
    if (!isObject(value) || value.format !== TRACE_FORMAT || !Number.isInteger(value.version)) {
      const format = this.#head && detectFormat(this.#head);
      if (format) {
        const advice = "Convert it with: erawire import FILE -o TRACE";
        throw this.#createError(`is not a trace. It is a capture in the format "${format.description}". ${advice}`);
      }
      const expected = JSON.stringify(createTraceHeader());
      throw this.#createError(`is not a trace. Its first line should be ${expected}, but is ${quoteTruncated(text)}.`);
    }
    if (value.version !== 1 && value.version !== IMPORTED_VERSION) {
      const versions = `version ${value.version}, and this erawire reads versions 1 and ${IMPORTED_VERSION}`;
      throw this.#createError(`is in trace format ${versions}. Upgrade erawire.`);
    }
  }

  #reportInvalidLine(reason: string): void {
    const error = this.#createError(`is invalid at line ${this.#lineNumber}: ${reason}. Fix or delete that line.`);
    if (!this.#options.onDamage) throw error;
    this.#options.onDamage(error.message);
  }

  #createError(description: string): ErawireError {
    return new ErawireError("invalid_argument", `${this.#name} ${description}`);
  }
}
