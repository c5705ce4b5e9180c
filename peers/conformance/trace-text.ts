import { parseJson } from "../../src/jsonrpc/json.ts";
import { createTraceHeader, type Frame } from "../../src/wire/format.ts";

/** Formats a readable trace: fields with defaults are omitted, and messages are JSON values if that is lossless. */
export function formatCaseTrace(frames: Frame[]): string {
  const channels = [...new Set(frames.map((frame) => frame.channel))];
  const lines = frames.map(({ seq: _, time, channel, ...event }, index) => {
    const previous = frames[index - 1];
    const line: Record<string, unknown> = { ...event };
    if (event.type === "line" || event.type === "body") line.text = parseIfLossless(event.text);
    if (event.type === "request" && event.body) line.body = parseIfLossless(event.body);
    return {
      // Intervals under 5 ms are omitted, because they would change every line in each new recording.
      time: time - (previous?.time ?? 0) >= 5 ? Math.round(time) : undefined,
      channel: channel === (previous?.channel ?? channels[0]) ? undefined : channels.indexOf(channel) + 1,
      ...line,
    };
  });
  return [createTraceHeader(), ...lines].map((line) => `${JSON.stringify(line)}\n`).join("");
}

function parseIfLossless(text: string): unknown {
  const json = parseJson(text);
  return typeof json === "object" && json !== null && JSON.stringify(json) === text ? json : text;
}
