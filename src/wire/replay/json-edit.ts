// Replaces individual values in recorded JSON, and preserves every other character and any SSE framing.
import { createScanner } from "jsonc-parser";
import { parseJson } from "../../jsonrpc/json.ts";

export interface Edit {
  path: (string | number)[];
  getLiveValue(recorded: unknown): unknown;
}

export function editJson(text: string, edits: Edit[], isSseEvent: boolean): string {
  const json = isSseEvent ? maskSseFraming(text) : text;
  const scanner = createScanner(json, true);
  const pending = new Set(edits);
  const path: (string | number)[] = [];
  let expectsKey = false;
  let edited = "";
  let copiedLength = 0;

  for (scanner.scan(); pending.size > 0 && scanner.getTokenOffset() < json.length; scanner.scan()) {
    const start = scanner.getTokenOffset();
    const token = json[start];
    const lastKey = path.at(-1);
    if (token === "{" || token === "[") {
      path.push(token === "{" ? "" : 0);
      expectsKey = token === "{";
    } else if (token === "}" || token === "]") {
      path.pop();
    } else if (token === ",") {
      expectsKey = typeof lastKey === "string";
      if (typeof lastKey === "number") path[path.length - 1] = lastKey + 1;
    } else if (token === ":") {
      expectsKey = false;
    } else if (expectsKey) {
      path[path.length - 1] = scanner.getTokenValue();
    } else {
      const edit = pending.values().find((candidate) => isSamePath(candidate.path, path));
      if (!edit) continue;
      pending.delete(edit);
      const end = start + scanner.getTokenLength();
      const recordedValue = parseJson(json.slice(start, end));
      const liveValue = edit.getLiveValue(recordedValue);
      if (liveValue === recordedValue) continue;
      edited += text.slice(copiedLength, start) + JSON.stringify(liveValue);
      copiedLength = end;
    }
  }
  return edited + text.slice(copiedLength);
}

/** Replaces everything except the data of an SSE event with spaces, which preserves all offsets. */
function maskSseFraming(event: string): string {
  return event.replace(/[^\r\n]+/g, (line) => {
    const framing = /^\uFEFF?data:/.exec(line)?.[0].length ?? line.length;
    return " ".repeat(framing) + line.slice(framing);
  });
}

function isSamePath(a: Edit["path"], b: Edit["path"]): boolean {
  return a.length === b.length && a.every((key, index) => key === b[index]);
}
