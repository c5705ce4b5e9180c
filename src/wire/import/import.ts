// Converts a capture in another program's format to a trace. A line format is streamed, in constant memory.
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { LineSplitter } from "../../jsonrpc/lines.ts";
import { DEFAULT_LIMITS } from "../../protocol/limits.ts";
import type { Omission, WireEvent } from "../../protocol/wire-event.ts";
import { describeFileError, UsageError } from "../../util/errors.ts";
import { type Frame, TRACE_FORMAT } from "../format.ts";
import { Tracer } from "../tracer.ts";
import type { CaptureFormat, CaptureSink, DocumentFormat, LineFormat } from "./capture.ts";
import { DETECTION_BYTES, detectFormat, FORMATS } from "./formats.ts";

const MIB = 1024 * 1024;

export interface ImportOptions {
  /** The default is the detected format. */
  format?: CaptureFormat;
  /** `startTime` is the time of the first event that has one, once that event has been read. */
  onFrame(frame: Frame, startTime: Date | undefined): void;
  /** Called for each damaged line or entry, which is skipped. */
  onDamage(message: string): void;
}

/** Passes the frames of the capture at `path` to `options.onFrame`, redacted. Throws `UsageError` for unusable input. */
export async function importCapture(path: string, options: ImportOptions): Promise<void> {
  const input = createReadStream(path);
  try {
    const chunks: AsyncIterator<Buffer> = input[Symbol.asyncIterator]();
    const head = await readHead(chunks);
    const format = selectFormat(head, options.format);
    const sink = new FrameSink(path, format, options);
    const content = prependChunk(head, chunks);
    if ("createParser" in format) await parseLines(content, format, sink);
    else format.parseDocument(await readDocument(content, format, (await stat(path)).size), sink);
    sink.finish();
  } catch (error) {
    if (!(error instanceof UsageError) && error !== input.errored) throw error;
    throw new UsageError(`Cannot import ${path}: ${describeFileError(error)}`);
  } finally {
    input.destroy();
  }
}

async function readHead(chunks: AsyncIterator<Buffer>): Promise<Buffer> {
  let head = Buffer.alloc(0);
  while (head.length < DETECTION_BYTES) {
    const { done, value } = await chunks.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  return head;
}

async function* prependChunk(head: Buffer, rest: AsyncIterator<Buffer>): AsyncGenerator<Buffer> {
  yield head;
  yield* { [Symbol.asyncIterator]: () => rest };
}

function selectFormat(head: Buffer, requestedFormat: CaptureFormat | undefined): CaptureFormat {
  if (head.length === 0) throw new UsageError("it is empty.");
  if (head.subarray(0, 8).includes(0)) throw new UsageError("it is not UTF-8 text. Save it in that encoding.");
  if (head.includes("\r") && !head.includes("\n") && head.indexOf("\r") < head.length - 1) {
    throw new UsageError("its lines end with CR alone. Save it with LF or CRLF.");
  }
  const [firstLine = ""] = head.toString("utf8", 0, 200).trim().split("\n");
  if (firstLine.includes(`"${TRACE_FORMAT}"`)) throw new UsageError("it is already a trace. Use it directly.");
  const format = requestedFormat ?? detectFormat(head);
  if (format) return format;
  const list = FORMATS.map(({ name, description }) => `${name} (${description})`).join(", ");
  throw new UsageError(`its format is unknown. The known formats are ${list}. Select one with --format.`);
}

async function parseLines(content: AsyncIterable<Buffer>, format: LineFormat, sink: CaptureSink): Promise<void> {
  const parser = format.createParser(sink);
  let lineNumber = 0;
  const endLine = (damage: string | undefined): void => {
    lineNumber++;
    if (damage === undefined) return;
    sink.reportDamage(`line ${lineNumber}`, damage);
    parser.recordLoss(`Line ${lineNumber} of the capture is damaged: ${damage}.`);
  };
  const { maxMessageBytes } = DEFAULT_LIMITS;
  const lines = new LineSplitter(maxMessageBytes, {
    onLine: (text) =>
      endLine(
        parser.parseLine(
          text.slice(Number(text[0] === "\uFEFF"), text.endsWith("\r") ? -1 : undefined),
          lineNumber + 1,
        ),
      ),
    onOverflow: (_head, tail) => tail !== undefined && endLine(`it is longer than ${maxMessageBytes / MIB} MiB`),
  });
  for await (const chunk of content) lines.push(chunk);
  lines.end();
  parser.end?.();
}

/** `fileSize` is 0 for a pipe, whose size is known only after reading. */
async function readDocument(content: AsyncIterable<Buffer>, format: DocumentFormat, fileSize: number): Promise<string> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of content) {
    chunks.push(chunk);
    byteCount += chunk.length;
    if (Math.max(byteCount, fileSize) <= format.maxBytes) continue;
    const limit = `${format.maxBytes / MIB} MiB, the limit for the format ${format.name}`;
    throw new UsageError(`it is larger than ${limit}. Export only the requests to the MCP server.`);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** Redacts and numbers the events as a recording does, with the capture's times. */
class FrameSink implements CaptureSink {
  readonly #path: string;
  readonly #format: CaptureFormat;
  readonly #options: ImportOptions;
  readonly #tracer: Tracer;
  #startTime: Date | undefined;
  #elapsedMs = 0;
  #hasSource = false;
  #hasDamage = false;
  #hasMessages = false;

  constructor(path: string, format: CaptureFormat, options: ImportOptions) {
    this.#path = path;
    this.#format = format;
    this.#options = options;
    this.#tracer = new Tracer((frame) => options.onFrame(frame, this.#startTime), { getTime: () => this.#elapsedMs });
  }

  emit(event: WireEvent, time = Number.NaN, server?: string): void {
    if (!Number.isNaN(time)) {
      this.#startTime ??= new Date(time);
      // A wall clock can be set back, and the time of a frame never decreases.
      this.#elapsedMs = Math.max(this.#elapsedMs, time - this.#startTime.getTime());
    }
    if (!this.#hasSource) {
      const { name, description } = this.#format;
      // A document reports its damage before its events, and a damaged entry may belong to any connection.
      const isLossy = this.#hasDamage && "parseDocument" in this.#format;
      const omits: Omission[] = isLossy ? [...this.#format.omits, "messages"] : this.#format.omits;
      this.#tracer.observer()({ type: "source", channel: 0, format: name, text: description, omits });
      this.#hasSource = true;
    }
    this.#hasMessages ||= event.type === "line" || event.type === "request";
    this.#tracer.observer(server)(event);
  }

  reportDamage(position: string, reason: string): void {
    this.#hasDamage = true;
    this.#options.onDamage(`Skipped ${position} of ${this.#path}: ${reason}.`);
  }

  finish(): void {
    const { description, advice } = this.#format;
    if (!this.#hasMessages) throw new UsageError(`it has no MCP messages in the format "${description}". ${advice}`);
    this.#tracer.flush();
  }
}
