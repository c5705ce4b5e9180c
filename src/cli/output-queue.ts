// Output for a reader that may be slower than the server. Node would buffer all of it in memory, and a blocking write
// would stall requests and Ctrl-C, so the backlog goes to an unlinked temporary file. Oldest first, text is in the
// stream's buffer, then in the spool file, then in `#tail`.
import { appendFileSync, closeSync, openSync, readSync, unlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { getErrorMessage } from "../util/errors.ts";

const CHUNK_LENGTH = 256 * 1024;
const MAX_SPOOL_BYTES = 2 ** 30;

export class OutputQueue {
  readonly #streamName: "stdout" | "stderr";
  readonly #onDropped: (message: string) => void;
  #spool: { fd: number; readOffset: number; size: number } | undefined;
  #tail = "";
  #dropped: { lineCount: number; reason: string } | undefined;
  #isPaused = false;
  #isWaitingForReader = false;

  /** `onDropped` is called once the backlog is written, if the spool file overflowed or could not be written. */
  constructor(streamName: "stdout" | "stderr", onDropped: (message: string) => void) {
    this.#streamName = streamName;
    this.#onDropped = onDropped;
  }

  get isPaused(): boolean {
    return this.#isPaused;
  }

  writeLine(text: string): void {
    this.#tail += `${text}\n`;
    this.#flush();
    if (this.#tail.length > CHUNK_LENGTH) this.#spoolTail();
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused;
    this.#flush();
  }

  #flush(): void {
    const stream = process[this.#streamName];
    while (!this.#isPaused && !this.#isWaitingForReader) {
      const chunk = this.#readSpool() ?? this.#takeTail();
      if (chunk.length === 0) break;
      stream.write(chunk);
      if (stream.writableLength <= CHUNK_LENGTH) continue;
      this.#isWaitingForReader = true;
      // Unlike "drain", a write callback also runs if the reader closes the pipe.
      stream.write("", () => {
        this.#isWaitingForReader = false;
        this.#flush();
      });
    }
    if (!this.#dropped || this.#isPaused || this.#isWaitingForReader) return;
    const { lineCount, reason } = this.#dropped;
    this.#dropped = undefined;
    this.#onDropped(`${lineCount} lines were dropped because the output was not read fast enough: ${reason}.`);
  }

  #takeTail(): string {
    const tail = this.#tail;
    this.#tail = "";
    return tail;
  }

  #readSpool(): Buffer | undefined {
    const spool = this.#spool;
    if (!spool) return undefined;
    if (spool.readOffset < spool.size) {
      const buffer = Buffer.allocUnsafe(Math.min(CHUNK_LENGTH, spool.size - spool.readOffset));
      const byteCount = readSync(spool.fd, buffer, { position: spool.readOffset });
      spool.readOffset += byteCount;
      return buffer.subarray(0, byteCount);
    }
    closeSync(spool.fd);
    this.#spool = undefined;
    return undefined;
  }

  #spoolTail(): void {
    const text = this.#takeTail();
    try {
      // A failed write may have left part of its text in the file, so nothing can follow it.
      if (!this.#dropped) {
        this.#spool ??= { fd: openSpoolFile(), readOffset: 0, size: 0 };
        if (this.#spool.size > MAX_SPOOL_BYTES) throw new Error("the backlog exceeded 1 GiB");
        appendFileSync(this.#spool.fd, text);
        this.#spool.size += Buffer.byteLength(text);
        return;
      }
    } catch (error) {
      this.#dropped = { lineCount: 0, reason: getErrorMessage(error) };
    }
    this.#dropped.lineCount += text.split("\n").length - 1;
  }
}

function openSpoolFile(): number {
  const path = join(tmpdir(), `erawire-${crypto.randomUUID()}.spool`);
  const fd = openSync(path, "ax+", 0o600);
  unlinkSync(path);
  return fd;
}
