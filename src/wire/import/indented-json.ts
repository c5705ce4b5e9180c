// Joins the lines of indented JSON, as jq or an editor writes it, into one line per value. A JSON string cannot contain
// a line break, so trimming each line changes no value.
import { DEFAULT_LIMITS } from "../../protocol/limits.ts";
import type { CaptureSink, LineParser } from "./capture.ts";

/** An object that has started. It ends at the first line that is not indented further. */
interface OpenObject {
  text: string;
  indentation: number;
  firstLineNumber: number;
  lastLineNumber: number;
}

/** Passes each value to `parser`. The elements of an array that spans lines are separate values. */
export class IndentedJsonParser implements LineParser {
  readonly #parser: LineParser;
  readonly #sink: CaptureSink;
  #object: OpenObject | undefined;

  constructor(parser: LineParser, sink: CaptureSink) {
    this.#parser = parser;
    this.#sink = sink;
  }

  parseLine(line: string, lineNumber: number): string | undefined {
    const text = line.trim();
    if (text === "") return;
    const indentation = line.length - line.trimStart().length;
    const object = this.#object;
    if (object && (indentation > object.indentation || text.startsWith("}"))) {
      if (object.text.length <= DEFAULT_LIMITS.maxMessageBytes) object.text += text;
      object.lastLineNumber = lineNumber;
      if (indentation <= object.indentation) this.end();
      return;
    }
    this.end();
    if (text === "{") this.#object = { text, indentation, firstLineNumber: lineNumber, lastLineNumber: lineNumber };
    else if (text !== "[" && text !== "]") return this.#parser.parseLine(removeComma(text), lineNumber);
  }

  /** Passes on the open object, whether or not it is complete. */
  end(): void {
    if (!this.#object) return;
    const { text, firstLineNumber, lastLineNumber } = this.#object;
    this.#object = undefined;
    const damage =
      text.length > DEFAULT_LIMITS.maxMessageBytes
        ? `it is longer than ${DEFAULT_LIMITS.maxMessageBytes / 2 ** 20} MiB`
        : this.#parser.parseLine(removeComma(text), firstLineNumber);
    if (damage === undefined) return;
    const position = `lines ${firstLineNumber} to ${lastLineNumber}`;
    this.#sink.reportDamage(`the value in ${position}`, damage);
    this.recordLoss(`The value in ${position} of the capture is damaged: ${damage}.`);
  }

  recordLoss(description: string): void {
    this.#parser.recordLoss(description);
  }
}

function removeComma(text: string): string {
  return text.endsWith(",") ? text.slice(0, -1) : text;
}
