import { expect, test } from "vitest";
import { captureRejection, openClient, startHttpServer, startListener } from "../support/scripted.ts";

async function callWithSchema(outputSchema, result, options = {}) {
  const fixture = await openClient(
    startHttpServer("modern", {
      "tools/list": () => ({ tools: [{ name: "t", inputSchema: { type: "object" }, outputSchema }] }),
      "tools/call": () => ({ content: [], ...result }),
    }),
    options,
  );
  return { ...fixture, outcome: await fixture.client.callTool({ name: "t" }).catch((error) => error) };
}

const refWithSiblings = {
  $schema: "http://json-schema.org/draft-07/schema#",
  definitions: { text: { type: "string" } },
  allOf: [{ $ref: "#/definitions/text", maxLength: 1 }],
};
const tuple = { type: "array", items: [{ type: "string" }] };

test.each([
  ["2020-12", { prefixItems: [{ type: "string" }] }, ["a"], [1]],
  ["draft-07", { $schema: "http://json-schema.org/draft-07/schema#", ...tuple }, ["a"], [1]],
  ["2019-09", { $schema: "https://json-schema.org/draft/2019-09/schema", ...tuple }, ["a"], [1]],
  ["a pattern", { pattern: "^(?!x)" }, "a", "x"],
  ["$async", { $async: true, type: "null" }, null, 1],
  ["prototype names", { properties: { constructor: { type: "string" } } }, {}, { constructor: 1 }],
  ["decimals", { multipleOf: 0.01 }, 19.99, 19.995],
  ["large decimals", { multipleOf: 0.01 }, 1_234_567_890.11, 1_234_567_890.115],
  ["a large divisor", { multipleOf: 1e7 }, 3e7, 3e7 + 1],
  ["draft-07, which ignores the siblings of $ref", refWithSiblings, "long", 1],
])("output is validated with %s", async (_, schema, validValue, invalidValue) => {
  expect((await callWithSchema(schema, { structuredContent: validValue })).outcome.structuredContent).toEqual(
    validValue,
  );
  expect((await callWithSchema(schema, { structuredContent: invalidValue })).outcome).toMatchObject({
    code: "invalid_output",
    result: { structuredContent: invalidValue },
  });
});

test("an isError result is not validated, and a successful result requires structuredContent", async () => {
  expect((await callWithSchema({ type: "object" }, { isError: true, structuredContent: 1 })).outcome.isError).toBe(
    true,
  );
  expect((await callWithSchema({ type: "object" }, {})).outcome.message).toMatch(/no structuredContent/);
});

test("with an unusable schema the result is delivered with a warning, and a network $ref is not fetched", async () => {
  let isFetched = false;
  const { origin } = await startListener((_, res) => {
    isFetched = true;
    res.end();
  });
  for (const schema of [
    { type: "nonsense" },
    { $schema: "http://json-schema.org/draft-03/schema#" },
    { $ref: `${origin}/s.json` },
  ]) {
    const { outcome, warnings } = await callWithSchema(schema, { structuredContent: 1 });
    expect([outcome.structuredContent, warnings.map(({ code }) => code)]).toEqual([1, ["unusable_schema"]]);
  }
  expect(isFetched).toBe(false);
});

test.each([
  ["maxSchemaDepth", Array.from({ length: 70 }).reduce((not) => ({ not }), {})],
  ["maxSchemaDepth", { $defs: { a: { allOf: [{ $ref: "#" }] } }, $ref: "#/$defs/a" }],
  ["maxSubschemas", { anyOf: Array(10_001).fill({}) }],
  ["schemaTimeoutMs", { pattern: "^(a+)+$" }],
])("a schema that exceeds %s fails with an error that contains the result", async (limit, schema) => {
  const structuredContent = `${"a".repeat(60)}!`;
  const { outcome } = await callWithSchema(schema, { structuredContent }, { limits: { schemaTimeoutMs: 400 } });
  expect(outcome).toMatchObject({ code: "limit_exceeded", limit, result: { structuredContent } });
});

test("a valid result is accepted after the caller mutates the schema or the server changes it", async () => {
  const outputSchema = { type: "string" };
  let structuredContent: unknown = "a";
  const tools = [{ name: "t", inputSchema: { type: "object" }, outputSchema }];
  const { client, getSentMessages } = await openClient(
    startHttpServer("modern", {
      "tools/list": () => ({ tools }),
      "tools/call": () => ({ content: [], structuredContent }),
    }),
  );
  (await client.listTools()).tools[0].outputSchema.type = "null";
  await client.callTool({ name: "t" });
  expect(getSentMessages("tools/list")).toHaveLength(1);
  [outputSchema.type, structuredContent] = ["number", 1];
  expect((await client.callTool({ name: "t" })).structuredContent).toBe(1);
  structuredContent = true;
  expect((await captureRejection(client.callTool({ name: "t" }))).code).toBe("invalid_output");
});

test("uniqueItems accepts 30,000 rows, and detects a duplicate with a different member order", async () => {
  const rows = Array.from({ length: 30_000 }, (_, id) => ({ id, name: `row ${id}` }));
  const schema = { type: "array", uniqueItems: true };
  expect((await callWithSchema(schema, { structuredContent: rows })).outcome.structuredContent).toHaveLength(30_000);
  const { outcome } = await callWithSchema(schema, { structuredContent: [...rows, { name: "row 7", id: 7 }] });
  expect(outcome.code).toBe("invalid_output");
});

test("integers outside the safe range are validated as integers", async () => {
  const ids = ["9223372036854775806", "9223372036854775807"].map((text) => JSON.rawJSON(text));
  const items = { type: "integer", exclusiveMaximum: JSON.rawJSON("9223372036854775808") };
  const { outcome } = await callWithSchema({ uniqueItems: true, items }, { structuredContent: ids });
  expect(outcome.structuredContent.map(String)).toEqual(ids.map(({ rawJSON }) => rawJSON));
  for (const schema of [{ items: { type: "object" } }, { items: { maximum: 5 } }]) {
    expect((await callWithSchema(schema, { structuredContent: ids })).outcome.code).toBe("invalid_output");
  }
});
