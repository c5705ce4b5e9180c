// Claude streams its output in fragments, so a secret in that output may span several SSE events.
import { findClosingQuote } from "../secrets/quoted-strings.ts";

const BLOCK_END = '"content_block_stop"';
const FRAGMENT_START = /"(?:text|partial_json|thinking)": ?"/;

/** Buffers the lines of a content block until the block is complete. */
export class DeltaBuffer {
  readonly #redactText: (text: string) => string;
  #lines: string[] = [];
  #hasStopEvent = false;

  constructor(redactText: (text: string) => string) {
    this.#redactText = redactText;
  }

  /** Returns the blocks that `lines` completes. Each becomes one frame, so every tool_use has its own `seq`. */
  push(lines: string): string[] {
    const blocks: string[] = [];
    for (const line of lines.split(/(?<=\n)/)) {
      this.#lines.push(line);
      this.#hasStopEvent ||= line.includes(BLOCK_END);
      if (this.#hasStopEvent && line.trim() === "") blocks.push(this.flush());
    }
    return blocks;
  }

  /** Returns the redacted block. If it contained a secret, the first fragment receives all of its text. */
  flush(): string {
    const lines = this.#lines.map(splitAtFragment);
    this.#lines = [];
    this.#hasStopEvent = false;
    // Only the joined text is scanned, because a fragment alone can be a false positive.
    const blockText = lines.map(({ fragment = "" }) => fragment).join("");
    const redacted = this.#redactText(`"${blockText}"`).slice(1, -1);
    const replacements = redacted === blockText ? undefined : [redacted];
    const redactLine = ({ prefix, fragment, suffix }: DeltaLine): string =>
      fragment === undefined
        ? this.#redactText(prefix)
        : prefix + (replacements ? (replacements.pop() ?? "") : fragment) + suffix;
    return lines.map(redactLine).join("");
  }
}

type DeltaLine = { prefix: string; fragment?: string; suffix?: string };

function splitAtFragment(line: string): DeltaLine {
  const match = line.includes('"content_block_delta"') ? FRAGMENT_START.exec(line) : null;
  const start = match ? match.index + match[0].length : 0;
  const end = match ? findClosingQuote(line, '"', start) : -1;
  if (end === -1) return { prefix: line };
  return { prefix: line.slice(0, start), fragment: line.slice(start, end), suffix: line.slice(end) };
}
