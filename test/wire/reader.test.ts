import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { EmptyTraceError } from "../../src/wire/format.ts";
import { decode, loadTrace, parseTrace, readTrace, toFrames } from "../../src/wire/index.ts";
import { createTempDirectory } from "../support/cli.ts";
import { buildTrace, createClientLine, createRequest, createResult, createServerLine } from "../support/frames.ts";

const HEADER = '{"format":"erawire-trace","version":1}\n';
const TRACE = buildTrace(
  createClientLine(createRequest(1, "ping")),
  createServerLine(createResult(1, { note: "é😀" })),
);
const readDoc = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), "utf8");

test("a handwritten frame inherits defaults from the previous frame", () => {
  const lines = [
    {
      type: "request",
      channel: 4,
      time: 2,
      method: "POST",
      url: "/",
      headers: { "Content-Type": "a" },
      body: { a: 1 },
      mine: true,
    },
    { type: "response", status: 202, server: null },
  ];
  expect(parseTrace(HEADER + lines.map((line) => JSON.stringify(line)).join("\n"))).toEqual([
    { ...lines[0], seq: 1, headers: { "content-type": "a" }, body: '{"a":1}' },
    { type: "response", seq: 2, time: 2, channel: 4, status: 202, headers: {} },
  ]);
});

test("a byte order mark, CRLF, blank lines and a missing final newline do not affect the frames", () => {
  expect(parseTrace(`\uFEFF${TRACE.replaceAll("\n", " \r\n\r\n").trimEnd()}`)).toEqual(parseTrace(TRACE));
});

test("a trace truncated at any byte is read up to its last complete line, with a warning", () => {
  const secondFrameOffset = TRACE.lastIndexOf("\n", TRACE.length - 2) + 1;
  for (let end = secondFrameOffset + 1; end < TRACE.length - 1; end++) {
    const warnings = [];
    expect(parseTrace(TRACE.slice(0, end), { onWarning: (message) => warnings.push(message) })).toHaveLength(1);
    expect(warnings).toEqual([expect.stringContaining("truncated in line 3")]);
  }
});

test.each([
  ["", /is empty/],
  ['{"name":"notes"}\n', /is not a trace\. Its first line should be/],
  ['{"jsonrpc":"2.0"}\n', /is not a trace\..*"JSON-RPC lines".*erawire import/],
  ['{"format":"erawire-trace","version":3}\n', /version 3, and this erawire reads versions 1 and 2/],
  [Buffer.from(TRACE, "utf16le").toString(), /not UTF-8/],
  [`${HEADER}\n{"type":\n{}`, /invalid at line 3: it is not JSON/],
  [`${HEADER}{"type":"line","from":"me","text":""}`, /line 2: "from" must be "client" or "server"/],
  [`${HEADER}{"type":"constructor"}`, /line 2: "type" must be one of start, line/],
  [`${TRACE}{"type":"eof","from":"client","seq":2}`, /line 4: "seq" must be greater than 2/],
  [TRACE + TRACE, /line 4: it is a second trace header/],
])("the error for invalid input %# names the cause", (text, message) => {
  expect(() => parseTrace(text)).toThrow(message);
});

test("an empty trace throws EmptyTraceError, whose code is invalid_argument", () => {
  expect(() => parseTrace("")).toThrow(EmptyTraceError);
  expect(() => parseTrace("")).toThrow(expect.objectContaining({ code: "invalid_argument" }));
});

test("onDamage reports and skips an invalid line", () => {
  const errors = [];
  const text = TRACE.replace("\n", "\ninvalid\n");
  expect(parseTrace(text, { onDamage: (message) => errors.push(message) })).toEqual(parseTrace(TRACE));
  expect(errors).toEqual([expect.stringContaining("line 2")]);
});

test("the error for an unreadable file names the path and the cause", async () => {
  const directory = createTempDirectory();
  await expect(loadTrace(join(directory, "missing"))).rejects.toThrow(/missing: there is no such file/);
  await expect(loadTrace(directory)).rejects.toThrow(/it is a directory/);
});

test("follow waits for the rest of a partially written line", async () => {
  const path = join(createTempDirectory({ t: TRACE.slice(0, -20) }), "t");
  const controller = new AbortController();
  const frames = [];
  for await (const frame of readTrace(path, { follow: controller.signal })) {
    if (frames.push(frame) === 1) appendFileSync(path, TRACE.slice(-20));
    else controller.abort();
  }
  expect(frames).toEqual(parseTrace(TRACE));
});

test("the JSON Schema and the reader accept the same frames", () => {
  const isValidBySchema = new Ajv2020({ strict: false }).compile(JSON.parse(readDoc("trace.schema.json")));
  const validFrames = [
    { type: "start", command: "x", args: ["a"], env: { A: "b" } },
    { type: "line", from: "client", text: "" },
    { type: "skipped", from: "server", bytes: 1 },
    { type: "stderr", text: "" },
    { type: "eof", from: "client" },
    { type: "signal", signal: "SIGTERM" },
    { type: "exit", code: 0, signal: null },
    { type: "request", method: "GET", url: "/", headers: {}, body: "", purpose: "oauth" },
    { type: "response", status: 200, headers: {} },
    { type: "body", text: "" },
    { type: "end", by: "network", error: "" },
  ].map((frame) => ({ seq: 1, time: 0, channel: 1, server: "s", ...frame }));
  const isAcceptedByReader = (frame) => {
    try {
      return toFrames([frame]).length === 1;
    } catch {
      return false;
    }
  };
  expect(validFrames.every(isAcceptedByReader)).toBe(true);
  for (const frame of validFrames) {
    for (const field of Object.keys(frame)) {
      for (const value of [frame[field], undefined, null, 0, 1.5, "x", true, [], [1], {}, { a: 1 }]) {
        const changed = JSON.parse(JSON.stringify({ ...frame, [field]: value }));
        expect(isAcceptedByReader(changed), JSON.stringify(changed)).toBe(isValidBySchema(changed));
      }
    }
  }
});

test("the examples in trace-format.md are valid traces", () => {
  const examples = [...readDoc("trace-format.md").matchAll(/```jsonl\n(.*?)```/gs)];
  expect(examples.map(([, text]) => decode(parseTrace(text)).flatMap(({ messages }) => messages).length)).toEqual([
    2, 2, 2, 2,
  ]);
});

test("any text after the header yields frames or an error that names a line", async () => {
  await fc.assert(
    fc.property(fc.array(fc.oneof(fc.string(), fc.json())), (lines) => {
      parseTrace(HEADER + lines.join("\n"), { onDamage: (message) => expect(message).toMatch(/at line \d+/) });
    }),
    { seed: 1 },
  );
});

test("a line in the recorder's layout is read like the same line in any other layout", () => {
  const number = fc.constantFrom("0", "1", "2", "7", "02", "-1", "2.5", "2.", "1e2", "9007199254740993", "null", '"3"');
  const validNumber = fc.oneof(number, { arbitrary: fc.constant("3"), weight: 3 });
  const text = fc.oneof(
    fc.string({ unit: "binary" }).map((value) => JSON.stringify(value)),
    fc.constantFrom('"', '"a\\"', '"\\x"', '"\t"', '"a","server":"b"', '"a","text":"b"', '{"a":"b"}', "null"),
  );
  const party = fc.constantFrom("client", "server", "proxy");
  let validCount = 0;
  const property = fc.property(validNumber, validNumber, validNumber, party, text, (seq, time, channel, from, json) => {
    const members = `"seq":${seq},"time":${time},"type":"line","channel":${channel},"from":"${from}","text":${json}}`;
    const parseLine = (line) => {
      const damage = [];
      const trace = `${HEADER}{"seq":1,"type":"line","from":"client","text":""}\n${line}\n`;
      return { frames: parseTrace(trace, { onDamage: (message) => damage.push(message) }), damage };
    };
    const actual = parseLine(`{${members}`);
    expect(actual).toStrictEqual(parseLine(`{ ${members}`));
    if (actual.damage.length === 0) validCount++;
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
  expect(validCount).toBeGreaterThan(200);
});
