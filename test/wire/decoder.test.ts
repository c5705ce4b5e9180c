import * as fc from "fast-check";
import { expect, test } from "vitest";
import { decode, toFrames } from "../../src/wire/index.ts";
import {
  createClientLine,
  createNotification,
  createRequest,
  createResult,
  createServerLine,
  JSON_TYPE,
  SSE,
} from "../support/frames.ts";

const createExchange = (headers, chunks, extra = {}) =>
  toFrames([
    { type: "request", method: "POST", url: "/", body: createRequest(1, "ping"), ...extra },
    { type: "response", status: 200, headers },
    ...chunks.map((text) => ({ type: "body", text })),
    { type: "end", by: "server" },
  ]);
const splitAt = (text, offsets) =>
  [0, ...offsets.map((offset) => offset % text.length).sort((a, b) => a - b)].map((start, index, starts) =>
    text.slice(start, starts[index + 1]),
  );

test("a line decodes to one message, a batch or no message", () => {
  const frames = toFrames([
    createClientLine(createRequest(1, "ping")),
    createServerLine([createResult(1, {}), createNotification("n")]),
    createServerLine("hello"),
    createServerLine({ id: 1 }),
  ]);
  expect(decode(frames).map(({ messages }) => messages.map(({ kind }) => kind))).toEqual([
    ["request"],
    ["result", "notification"],
    [],
    [],
  ]);
});

test("an SSE stream decodes to the same events for any chunk boundaries and line terminator", async () => {
  const lines = [
    "\uFEFFid: 0",
    "data:",
    "",
    ": comment",
    "",
    "retry: 50",
    "event: message",
    'data: {"jsonrpc":"2.0",',
    'data: "id":1,"result":{}}',
    "",
    "",
  ];
  await fc.assert(
    fc.property(fc.constantFrom("\n", "\r\n", "\r"), fc.array(fc.nat()), (ending, offsets) => {
      const [, ...events] = decode(createExchange(SSE, splitAt(lines.join(ending), offsets)));
      expect(events.map(({ event, messages }) => [event, messages])).toEqual([
        [{ id: "0" }, []],
        [{ name: "message" }, [{ kind: "result", id: 1, result: {} }]],
      ]);
      expect(events[1].exchange.retry).toBe(50);
    }),
    { seed: 1 },
  );
});

test("a JSON body is decoded once for any chunk boundaries", async () => {
  const body = `${JSON.stringify(createResult(1, { a: [{}] }))}\n`;
  await fc.assert(
    fc.property(fc.array(fc.nat()), (offsets) => {
      expect(decode(createExchange(JSON_TYPE, splitAt(body, offsets))).map(({ json }) => json)).toEqual([
        createRequest(1, "ping"),
        JSON.parse(body),
      ]);
    }),
    { seed: 1 },
  );
});

test("an unterminated SSE event is not a message", () => {
  expect(decode(createExchange(SSE, [`data: ${JSON.stringify(createResult(1, {}))}\n`]))).toHaveLength(1);
});

test("OAuth and Claude traffic contains no messages", () => {
  const payloads = decode(createExchange(JSON_TYPE, [createResult(1, {})], { purpose: "oauth" }));
  expect(payloads.map(({ messages }) => messages)).toEqual([[], []]);
});
