import { Tracer } from "../../src/wire/index.ts";

export function recordEvents(events, options = {}) {
  const frames = [];
  const tracer = new Tracer((frame) => frames.push(frame), options);
  const observer = tracer.observer();
  for (const event of events) observer({ channel: 1, ...event });
  tracer.flush();
  return frames;
}

export const createLine = (text) => ({ type: "line", from: "server", text });
export const encodeCall = (args) =>
  JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "t", arguments: args } });
export const encodeResult = (text) =>
  JSON.stringify({ jsonrpc: "2.0", id: 1, result: { content: [{ type: "text", text }] } });
export const joinText = (frames) => frames.map((frame) => frame.text ?? "").join("");
export const redactLine = (text, options = {}) => recordEvents([createLine(text)], options)[0].text;
export const redactResult = (text, options = {}) =>
  JSON.parse(redactLine(encodeResult(text), options)).result.content[0].text;

export function splitIntoChunks(type, text, size) {
  return text.match(new RegExp(`.{1,${size}}`, "gsu")).map((chunk) => ({ type, text: chunk }));
}
