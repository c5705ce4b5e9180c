const NEWLINE = 0x0a;
/** The bytes kept from each end of an oversized line, which is enough for the id of a message. */
export const EDGE_BYTES = 256;

export interface LineHandlers {
  /** Called with each line, without its final "\n". */
  onLine(text: string): void;
  /** Called for each chunk of a line that exceeds `maxBytes`, with `tail` for the last. */
  onOverflow(head: string, tail: string | undefined, bytes: number): void;
}

/** Splits a byte stream into lines. Each line is decoded whole, so no UTF-8 sequence is split. */
export class LineSplitter {
  readonly #maxBytes: number;
  readonly #handlers: LineHandlers;
  #chunks: Buffer[] = [];
  #byteCount = 0;
  /** Set while a line is being skipped. */
  #head: string | undefined;

  constructor(maxBytes: number, handlers: LineHandlers) {
    this.#maxBytes = maxBytes;
    this.#handlers = handlers;
  }

  get hasPartialLine(): boolean {
    return this.#byteCount > 0;
  }

  push(chunk: Buffer): void {
    let start = 0;
    while (start < chunk.length) {
      // The complete lines in the next `maxBytes` are decoded together, which is faster than one at a time.
      let end = this.#byteCount === 0 ? chunk.lastIndexOf(NEWLINE, start + this.#maxBytes) : -1;
      if (end >= start) {
        for (const line of chunk.toString("utf8", start, end).split("\n")) this.#handlers.onLine(line);
      } else {
        end = chunk.indexOf(NEWLINE, start);
        if (end === -1) {
          this.#appendChunk(chunk.subarray(start));
          return;
        }
        this.#appendChunk(chunk.subarray(start, end));
        this.end();
      }
      start = end + 1;
    }
  }

  /** Ends the current line. Call it when the stream ends, for a last line that has no "\n". */
  end(): void {
    if (this.#byteCount === 0) return;
    const text = Buffer.concat(this.#chunks).toString();
    const head = this.#head;
    const bytes = this.#byteCount;
    this.#chunks = [];
    this.#byteCount = 0;
    this.#head = undefined;
    if (head === undefined) this.#handlers.onLine(text);
    else this.#handlers.onOverflow(head, text, bytes);
  }

  #appendChunk(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#byteCount += chunk.length;
    if (this.#byteCount <= this.#maxBytes) return;
    const buffered = Buffer.concat(this.#chunks);
    this.#head ??= buffered.toString("utf8", 0, Math.min(EDGE_BYTES, this.#maxBytes));
    this.#chunks = [Buffer.from(buffered.subarray(-EDGE_BYTES))];
    this.#handlers.onOverflow(this.#head, undefined, this.#byteCount);
  }
}
