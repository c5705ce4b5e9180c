import { validateHeaderValue } from "node:http";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { encodeHeaderValue, findHeaderParams } from "../../src/eras/modern/headers.ts";
import { createStdioServer, openClient, startHttpServer } from "../support/scripted.ts";

test("any string is encoded as a valid header value that decodes to the same string", async () => {
  const texts = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.string(),
    fc.string().map((text) => `=?base64?${text}?=`),
  );
  await fc.assert(
    fc.property(texts, (text) => {
      const value = encodeHeaderValue(text);
      validateHeaderValue("x", value);
      const base64 = /^=\?base64\?(.*)\?=$/.exec(value)?.[1];
      expect(base64 === undefined ? value.trim() : Buffer.from(base64, "base64").toString()).toBe(text);
    }),
    { seed: 1, numRuns: 500 },
  );
});

const createHeaderProperty = (name, type = "string") => ({ type, "x-mcp-header": name });

test.each([
  [{ a: createHeaderProperty("") }, "not a header name"],
  [{ a: createHeaderProperty("A\r\nB") }, "not a header name"],
  [{ a: createHeaderProperty("A", "number") }, "not on a string"],
  [{ a: createHeaderProperty("A"), b: createHeaderProperty("a") }, "used twice"],
  [{ a: { items: createHeaderProperty("A") } }, "properties alone"],
  [{ a: { anyOf: [{ properties: { b: createHeaderProperty("A") } }] } }, "properties alone"],
])("%j is rejected", (properties, reason) => {
  expect(() => findHeaderParams({ properties })).toThrow(reason);
});

test("a property or a default value named x-mcp-header is not an annotation", () => {
  expect(findHeaderParams({ properties: { "x-mcp-header": { default: createHeaderProperty("") } } })).toEqual([]);
});

test("arguments are mirrored to headers without a prior listTools(), and again after the schema changes", async () => {
  const properties = {
    region: createHeaderProperty("Region"),
    deep: { properties: { n: createHeaderProperty("N", "integer") } },
    no: createHeaderProperty("No"),
  };
  const { client, getSentMessages } = await openClient(
    startHttpServer("modern", {
      "tools/list": () => ({ tools: [{ name: "世", inputSchema: { type: "object", properties } }] }),
      "tools/call": (_, io) => {
        if (!properties.late || io.req.headers["mcp-param-late"]) return io.plain();
        io.status(400, JSON.stringify({ jsonrpc: "2.0", id: io.id, error: { code: -32020, message: "Mismatch" } }));
      },
    }),
  );
  const call = { name: "世", arguments: { region: "a\nb", deep: { n: -7 }, no: null, late: true } };
  await client.callTool(call);
  expect(getSentMessages("tools/call")[0].headers).toEqual({
    accept: "application/json, text/event-stream",
    "accept-encoding": "gzip, br, zstd",
    "user-agent": expect.stringMatching(/^erawire\/\d/),
    "content-type": "application/json",
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "tools/call",
    "mcp-name": "=?base64?5LiW?=",
    "mcp-param-region": "=?base64?YQpi?=",
    "mcp-param-n": "-7",
  });
  properties.late = createHeaderProperty("Late", "boolean");
  await client.callTool(call);
  expect(getSentMessages("tools/call").map(({ headers }) => headers["mcp-param-late"])).toEqual([
    undefined,
    undefined,
    "true",
  ]);
});

test("a tool with an invalid x-mcp-header is dropped on HTTP, but not on stdio", async () => {
  const script = {
    "tools/list": () => ({ tools: [{ name: "bad", inputSchema: { type: "object", "x-mcp-header": "A" } }] }),
  };
  const httpFixture = await openClient(startHttpServer("modern", script));
  expect((await httpFixture.client.listTools()).tools).toEqual([]);
  expect(httpFixture.warnings[0].message).toMatch(/"bad".*x-mcp-header/);
  expect((await (await openClient(createStdioServer("modern", script))).client.listTools()).tools).toHaveLength(1);
});
