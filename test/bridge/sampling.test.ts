import { expect, test } from "vitest";
import { claude, sampleWith } from "../../src/bridge/index.ts";
import { createPng } from "../support/media.ts";
import { createTextBlock, createToolUse } from "../support/messages-api.ts";
import { createImageBlock, createNotesServer, createTextResult, createTool, startApi } from "./setup.ts";

async function runSampling(step, params) {
  const api = await startApi([step]);
  const request = { maxTokens: 50, messages: [{ role: "user", content: createTextBlock("Hi") }], ...params };
  const result = await sampleWith(claude(api.options))(request, { signal: new AbortController().signal });
  return { result, sent: api.requests[0] };
}

test.each(["legacy", "modern"])("Claude answers a %s server's request", async (era) => {
  const api = await startApi(["Milk and banking."]);
  const client = await createNotesServer(era, { onSample: sampleWith(claude(api.options)) }).connect();
  expect((await client.callTool({ name: "summarize_notes" })).content[0].text).toContain("Milk and banking.");
  expect(JSON.stringify(api.requests[0].messages)).toContain("Buy milk");
  await client.close();
});

test("omits or converts the parameters that the API rejects", async () => {
  const { result, sent: sentRequest } = await runSampling("Yes.", {
    temperature: 0.7,
    stopSequences: ["\n", "END"],
    systemPrompt: " ",
    toolChoice: { mode: "required" },
    messages: [
      { role: "assistant", content: createImageBlock(createPng()) },
      { role: "user", content: createTextBlock("") },
      {
        role: "user",
        content: [{ type: "audio", data: "AAAA", mimeType: "audio/wav" }, createImageBlock(createPng())],
      },
      { role: "assistant", content: createTextBlock("The answer is") },
    ],
  });
  expect(sentRequest).toMatchObject({ max_tokens: 50, stop_sequences: ["END"] });
  expect(sentRequest.messages.map(({ role }) => role)).toEqual(["user", "assistant", "user", "assistant", "user"]);
  expect(result).toEqual({
    role: "assistant",
    content: createTextBlock("Yes."),
    model: "claude-sonnet-5-6",
    stopReason: "endTurn",
  });
});

const tools = [createTool("db.query", { properties: { $top: { type: "integer" } } })];

test("maps tools, calls and results in both directions", async () => {
  const { result, sent: sentRequest } = await runSampling(
    (request) => [createToolUse(request.tools[0].name, { top: 2 })],
    {
      tools,
      toolChoice: { mode: "required" },
      messages: [
        { role: "user", content: createTextBlock("Hi") },
        { role: "assistant", content: { ...createToolUse("db.query", { $top: 1 }), id: "call:1" } },
        { role: "user", content: { type: "tool_result", toolUseId: "call:1", ...createTextResult(""), isError: true } },
      ],
    },
  );
  expect(sentRequest.system).toMatch(/must call/);
  expect(sentRequest.messages[1].content[0]).toMatchObject({ name: sentRequest.tools[0].name, input: { top: 1 } });
  expect(result).toMatchObject({ stopReason: "toolUse", content: [{ name: "db.query", input: { $top: 2 } }] });
});

test("a truncated call is not returned to the server", async () => {
  const createReply = (request) => ({
    content: [createToolUse(request.tools[0].name, '{"top":')],
    stop_reason: "max_tokens",
  });
  expect((await runSampling(createReply, { tools })).result).toMatchObject({
    stopReason: "maxTokens",
    content: createTextBlock(""),
  });
});
