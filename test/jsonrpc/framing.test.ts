import * as fc from "fast-check";
import { expect, test } from "vitest";
import { LineSplitter } from "../../src/jsonrpc/lines.ts";
import { extractResponseId, parseJsonWithDepthLimit, TOO_DEEP } from "../../src/jsonrpc/message-limits.ts";
import { toMessage } from "../../src/jsonrpc/messages.ts";
import { scanJson } from "../../src/jsonrpc/scan.ts";

const seededRun = { seed: 1, numRuns: 300 };

test("a byte stream yields the same lines for any chunk boundaries", async () => {
  const lines = fc.array(fc.string({ unit: fc.constantFrom("a", " ", "\r", "é", "世", "😀"), maxLength: 12 }));
  await fc.assert(
    fc.property(lines, fc.array(fc.nat(9)), (texts, sizes) => {
      const actualLines = [];
      const splitter = new LineSplitter(20, {
        onLine: (text) => actualLines.push(text),
        onOverflow: (_, tail, byteCount) => tail !== undefined && actualLines.push(byteCount),
      });
      let remainingBytes = Buffer.from(texts.map((text) => `${text}\n`).join(""));
      for (const size of [...sizes, remainingBytes.length]) {
        splitter.push(remainingBytes.subarray(0, size));
        remainingBytes = remainingBytes.subarray(size);
      }
      expect(actualLines).toEqual(texts.map((text) => (Buffer.byteLength(text) > 20 ? Buffer.byteLength(text) : text)));
    }),
    seededRun,
  );
});

test("a response's id is extracted from its prefix and suffix, for any member order", async () => {
  const members = ['"jsonrpc": "2.0"', '"id":7', `"result":{"id":1,"a":"${"x".repeat(999)}","b":{"c":2,"id":3}}`];
  await fc.assert(
    fc.property(fc.shuffledSubarray(members, { minLength: 3 }), (order) => {
      const text = `{${order.join(", ")}}\r`;
      expect(extractResponseId(text.slice(0, 256), text.slice(-256))).toBe(7);
    }),
    seededRun,
  );
  expect(extractResponseId('{"jsonrpc":"2.0","id":7,"method":"x","params":{', "}}")).toBeUndefined();
  expect(extractResponseId('{"jsonrpc":"2.0","method":"x","params":{', '},"id":7}')).toBeUndefined();
});

test("the scanned nesting depth equals the parsed depth, for any string contents", async () => {
  const getDepth = (value) =>
    typeof value === "object" && value ? 1 + Math.max(0, ...Object.values(value).map(getDepth)) : 0;
  const stringUnit = fc.constantFrom("[", "]", "{", "}", '"', "\\", ",", "a");
  await fc.assert(
    fc.property(fc.jsonValue({ stringUnit, depthSize: "large" }), fc.nat(4), (value, maxDepth) => {
      expect(scanJson(JSON.stringify(value), maxDepth).depth > maxDepth).toBe(getDepth(value) > maxDepth);
      expect(parseJsonWithDepthLimit(JSON.stringify(value), maxDepth) === TOO_DEEP).toBe(getDepth(value) > maxDepth);
    }),
    { ...seededRun, numRuns: 2000 },
  );
});

test.each([
  [{ level: "info", id: 1, method: "GET" }, undefined],
  [{ jsonrpc: "2.0", id: 1, result: {}, error: null }, "result"],
  [{ jsonrpc: "2.0", id: 1, result: null, error: "boom" }, "error"],
  [{ jsonrpc: "2.0", id: null, method: "x", params: null }, "notification"],
  [{ jsonrpc: "2.0", id: 0, method: "x", result: null }, "request"],
])("%j is a %s", (value, kind) => {
  expect(toMessage(value)?.kind).toBe(kind);
});
