import { expect, test } from "vitest";
import { claude, runCalls, sampleWith } from "../../src/bridge/index.ts";
import { createTextBlock, createToolUse, getResultTexts } from "../support/messages-api.ts";
import { createFakeServer, createTextResult, createTool, startApi, startConversation } from "./setup.ts";

const ID = "1844674407370955161";
const NEXT_ID = "1844674407370955162";
const NUMBERS = [ID, `-${ID}`, "100000000000000000000001", "0.12345678901234567890123", "1e999", "1e+300"];

test.each([false, true])("tool input keeps its precision, withoutDeltas: %s", async (withoutDeltas) => {
  const server = createFakeServer([createTool("t", { properties: { id: { type: "integer" } } })]);
  const input = { id: JSON.rawJSON(ID), values: NUMBERS.map((number) => JSON.rawJSON(number)) };
  const approved = [];
  const approve = (call) => approved.push(JSON.stringify(call.arguments)) > 0;
  const script = [[{ ...createToolUse("t", input), withoutDeltas }], "Done."];
  const { api, ask } = await startConversation({ s: server }, script, { approve });
  await ask();
  const json = JSON.stringify(input);
  expect(server.lines.join()).toContain(`"arguments":${json}`);
  expect(api.bodies[1]).toContain(`"input":${json}`);
  expect([approved, api.violations]).toEqual([[json], []]);
});

test("a large number that a float represents exactly is sent", async () => {
  const server = createFakeServer([createTool("t")]);
  await (await startConversation({ s: server }, [[createToolUse("t", '{"wei":1e18}')], "Done."])).ask();
  expect(server.calls.map((call) => call.arguments)).toEqual([{ wei: 1e18 }]);
});

test.each([ID, "1e999"])("runCalls does not send %s once the caller has rounded it", async (number) => {
  const server = createFakeServer([createTool("t")]);
  const { toolbox } = await startConversation({ s: server }, []);
  const uses = [createToolUse("t", JSON.parse(`{"ids":[${number}]}`)), createToolUse("t", { n: 1e300 })];
  const results = await runCalls(toolbox, uses, { approve: () => true });
  expect(results).toMatchObject([
    createTextResult(expect.stringMatching(/^Not run: .*string/)),
    createTextResult("ok"),
  ]);
  expect(server.calls.map((call) => call.arguments)).toEqual([{ n: 1e300 }]);
});

test("structuredContent keeps its precision, even if the text differs only in the last digit", async () => {
  const server = createFakeServer([createTool("t")], () => ({
    ...createTextResult(`{"id":${NEXT_ID}}`),
    structuredContent: { id: JSON.rawJSON(ID) },
  }));
  const { api, ask } = await startConversation({ s: server }, [[createToolUse("t")], "Done."]);
  await ask();
  expect(getResultTexts(api.requests[1])).toEqual([`{"id":${NEXT_ID}}\n{"id":${ID}}`]);
});

test("a schema keeps its precision, and a change in the last digit is sent as a tool change", async () => {
  const createSchema = (id) => ({ maximum: JSON.rawJSON(id), maxLength: JSON.rawJSON(id), enum: [JSON.rawJSON(id)] });
  const createTools = (id) => [createTool("t", { properties: { id: createSchema(id) } })];
  const server = createFakeServer(
    createTools(ID),
    (_, server) => server.setTools(createTools(NEXT_ID)) ?? createTextResult("ok"),
  );
  const { api, ask } = await startConversation({ s: server }, [[createToolUse("t")], "Done."]);
  await ask();
  expect(api.bodies[0]).toContain(JSON.stringify(createSchema(ID)));
  expect(api.bodies[1]).toContain(JSON.stringify(createSchema(NEXT_ID)));
});

test("sampling keeps the precision of a call, and rejects one that the model function has rounded", async () => {
  const api = await startApi([[createToolUse("t", `{"id":${ID}}`)]]);
  const params = {
    maxTokens: 50,
    tools: [createTool("t")],
    messages: [{ role: "user", content: createTextBlock("Hi") }],
  };
  const result = await sampleWith(claude(api.options))(params, {});
  expect(JSON.stringify(result)).toContain(`"input":{"id":${ID}}`);
  const model = async () => ({ content: [createToolUse("t", { id: Number(ID) })], stop_reason: "tool_use" });
  await expect(sampleWith(model)(params, {})).rejects.toThrow(/rounded/);
});
