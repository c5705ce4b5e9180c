// Formats timeline entries and findings for a terminal.
import {
  type Entry,
  type EntryKind,
  type FindingSummary,
  formatDecimal,
  formatLatency,
  getSectionName,
  type UnansweredRequest,
} from "../timeline/entry.ts";
import { escapeControlCharacters, escapeToLine, truncateText } from "../util/text.ts";
import type { Frame } from "../wire/format.ts";
import { applyStyle, type Style } from "./terminal.ts";

/** The width of the `seq` and `time` columns. */
const MARGIN = " ".repeat(17);
const INDENT = `${MARGIN}  `;
const PRINTABLE_ASCII = /^[\x20-\x7e]*$/;

const ARROWS = { client: "→", server: "←" };
const COLORS: Record<EntryKind, Style> = {
  request: "cyan",
  result: "green",
  error: "red",
  notification: "magenta",
  http: "blue",
  process: "blue",
  stderr: "dim",
  stray: "yellow",
  note: "yellow",
};

interface PrinterOptions {
  showsExplanations: boolean;
  /** The number of characters of `Entry.text` to print below each entry. 0 prints neither text nor headers. */
  maxRawLength: number;
}

export class Printer {
  readonly #options: PrinterOptions;
  readonly #stream: NodeJS.WriteStream;
  /** Caches each style's escape codes, because computing them costs more than formatting the rest of a line. */
  readonly #styleCodes = new Map<Style, string[]>();
  readonly #hasColor: boolean;
  readonly #nestedIndent: string;
  readonly #explanations = new Map<string, Map<string | undefined, string>>();
  readonly #links = new Map<string, string>();

  constructor(stream: NodeJS.WriteStream, options: PrinterOptions) {
    this.#stream = stream;
    this.#options = options;
    this.#hasColor = applyStyle("dim", "", stream) !== "";
    this.#nestedIndent = `${MARGIN}${this.#applyStyle("dim", "│")}   `;
  }

  /** Returns one or more newline-terminated lines. */
  formatEntry(entry: Entry, frame: Frame): string {
    const position = `${String(entry.seq).padStart(5)} ${formatDecimal(entry.time / 1000, 3).padStart(9)}  `;
    const peer = entry.peer === "mcp" ? entry.server : entry.peer;
    const nestingPrefix = entry.nested ? "│ " : "";
    const headline = `${entry.kind === "note" ? "·" : ARROWS[entry.from]} ${peer ? `[${formatLine(peer)}] ` : ""}${formatLine(entry.label)}`;

    let metadata = entry.round ? `  round ${entry.round}` : "";
    if (entry.omitted === "content") metadata += "  truncated";
    if (entry.via) metadata += `  ${formatLine(entry.via)}`;
    if (entry.latency !== undefined) metadata += `  ${formatLatency(entry.latency)} after ${entry.replyTo}`;
    else if (entry.group !== entry.seq && entry.kind === "request" && !entry.nested) metadata += `  for ${entry.group}`;

    let lines =
      this.#applyStyle("dim", position + nestingPrefix) +
      this.#applyStyle(entry.failed ? "red" : COLORS[entry.kind], headline);
    lines += `${entry.detail ? `  ${formatLine(entry.detail)}` : ""}${metadata && this.#applyStyle("dim", metadata)}\n`;
    const indent = entry.nested ? this.#nestedIndent : INDENT;
    if (this.#options.showsExplanations) lines += indent + this.#formatExplanation(entry);
    if (this.#options.maxRawLength > 0) {
      for (const line of this.#getRawLines(entry, frame)) lines += `${indent}${escapeControlCharacters(line)}\n`;
    }
    return lines;
  }

  /** `isLate` means that the finding's frame was printed earlier, so the line includes its `seq`. */
  formatFinding({ seq, rule, level, party, message, spec }: FindingSummary, isLate: boolean): string {
    const heading = `${isLate ? `frame ${seq}: ` : "  "}✗ the ${party} violates a ${level.toUpperCase()}, ${rule}:`;
    const link = this.#applyStyle("dim", this.#formatLink(spec));
    return `${MARGIN}${this.#applyStyle(level === "must" ? "red" : "yellow", heading)} ${escapeToLine(message)}${link}\n`;
  }

  formatUnanswered({ seq, label, reason }: UnansweredRequest): string {
    return `${MARGIN}${this.#applyStyle("red", `frame ${seq}: ✗ ${formatLine(label)} has no response:`)} ${reason}\n`;
  }

  /** Tuning that a port can skip: `join` returns a flat string, which is faster to copy than a concatenation. */
  #formatExplanation({ why, spec }: Entry): string {
    return this.#explanations
      .getOrInsertComputed(why, () => new Map())
      .getOrInsertComputed(spec, () =>
        [this.#applyStyle("dim", why + (spec ? this.#formatLink(spec) : "")), "\n"].join(""),
      );
  }

  #getRawLines({ text }: Entry, frame: Frame): string[] {
    const lines = frame.type === "request" ? [`${frame.method} ${frame.url}`] : [];
    if (frame.type === "response" && frame.httpVersion) lines.push(`HTTP/${frame.httpVersion} ${frame.status}`);
    if ("headers" in frame) lines.push(...Object.entries(frame.headers).map(([name, value]) => `${name}: ${value}`));
    if (frame.type === "line" && frame.excerpt) text = frame.excerpt;
    if (text) lines.push(truncateText(text.trimEnd(), this.#options.maxRawLength));
    return lines.flatMap((line) => line.split(/\r?\n/));
  }

  /** Returns the section name, as an OSC 8 hyperlink if color is enabled. */
  #formatLink(url: string): string {
    return this.#links.getOrInsertComputed(url, () => {
      const name = getSectionName(url);
      return this.#hasColor ? `  \x1b]8;;${url}\x1b\\${name}\x1b]8;;\x1b\\` : `  ${name}`;
    });
  }

  #applyStyle(style: Style, text: string): string {
    if (!this.#hasColor) return text;
    let codes = this.#styleCodes.get(style);
    if (!codes) {
      codes = applyStyle(style, "|", this.#stream).split("|");
      this.#styleCodes.set(style, codes);
    }
    return codes[0] + text + codes[1];
  }
}

function formatLine(text: string): string {
  return PRINTABLE_ASCII.test(text) ? text : escapeToLine(text);
}
