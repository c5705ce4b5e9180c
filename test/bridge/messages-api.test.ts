// The other tests rely on the mock API to reject the same requests as the real API. This file violates each rule once.
import Anthropic from "@anthropic-ai/sdk";
import { afterAll, expect, test } from "vitest";
import { createGif, createJpeg, createPdf, createPng, createWebp } from "../support/media.ts";
import { createTextBlock, createToolUse, startMessagesApi } from "../support/messages-api.ts";
import { CORRUPTION_MARKER } from "../support/messages-rules.ts";

const api = await startMessagesApi(["Hello there, this arrives in chunks."]);
afterAll(() => api.close());
const sdk = new Anthropic({ ...api.options, maxRetries: 0 });

const createUserMessage = (...content) => ({ role: "user", content });
const createAssistantMessage = (...content) => ({ role: "assistant", content });
const helloMessage = createUserMessage(createTextBlock("Hello"));
const sendRequest = (params, headers = {}) =>
  sdk.messages
    .stream({ model: "claude-sonnet-5-6", max_tokens: 100, messages: [helloMessage], ...params }, { headers })
    .finalMessage();

const createArray = (count, createItem) => Array.from({ length: count }, (_, index) => createItem(index));
const createTool = (schema = {}, overrides = {}) => ({
  name: "t",
  input_schema: { type: "object", ...schema },
  ...overrides,
});
const createToolParams = (schema, overrides?) => ({ tools: [createTool(schema, overrides)] });
const createStrictTool = (properties, name = "t") =>
  createTool({ properties, additionalProperties: false }, { name, strict: true });
const createProperties = (count, schema) => Object.fromEntries(createArray(count, (index) => [`k${index}`, schema]));
const searchTool = { type: "tool_search_tool_bm25_20251119", name: "tool_search_tool_bm25" };
const createCacheControl = (ttl) => ({ cache_control: { type: "ephemeral", ttl } });
const call = { ...createToolUse("t"), id: "toolu_a" };
const toolResult = { type: "tool_result", tool_use_id: "toolu_a" };
const createResultParams = (content, overrides?) => ({
  messages: [helloMessage, createAssistantMessage(call), createUserMessage({ ...toolResult, content, ...overrides })],
});
const createImage = (data, media_type = "image/png") => ({
  type: "image",
  source: { type: "base64", media_type, data },
});
const createDocument = (data, media_type = "application/pdf") => ({
  ...createImage(data, media_type),
  type: "document",
});
const searchCall = { type: "server_tool_use", id: "srvtoolu_1", name: searchTool.name, input: {} };
const toolAddition = {
  role: "system",
  content: [{ type: "tool_addition", tool: { type: "tool_definition", definition: createTool() } }],
};

test.each([
  ["a dotted name", createToolParams({}, { name: "a.b" }), /tools\.0\.custom\.name/],
  ["a long name", createToolParams({}, { name: "a".repeat(129) }), /custom\.name/],
  ["two tools with the same name", { tools: [createTool(), createTool()] }, /unique/],
  ["a schema whose type is not object", createToolParams({ type: "string" }), /'object'/],
  ...["oneOf", "anyOf", "allOf"].map((keyword) => [
    `a root ${keyword}`,
    createToolParams({ [keyword]: [{}] }),
    /top level/,
  ]),
  ["a key with a dollar", createToolParams({ properties: { $top: {} } }), /Property keys/],
  ["a long key", createToolParams({ properties: { ["k".repeat(65)]: {} } }), /Property keys/],
  ["a tuple", createToolParams({ properties: { a: { items: [{}] } } }), /2020-12/],
  ["null for required", createToolParams({ required: null }), /2020-12/],
  ["an open strict object", createToolParams({}, { strict: true }), /additionalProperties/],
  ["strict recursion", { tools: [createStrictTool({ a: { $ref: "#" } })] }, /recursion/],
  ["a strict bound", { tools: [createStrictTool({ a: { minimum: 1 } })] }, /bounds/],
  ["a strict extension", { tools: [createStrictTool({ a: { "x-mcp-header": "A" } })] }, /nonstandard/],
  ["21 strict tools", { tools: createArray(21, (index) => createStrictTool({}, `t${index}`)) }, /many strict/],
  ["25 optional strict parameters", { tools: [createStrictTool(createProperties(25, {}))] }, /optional/],
  ["17 strict unions", { tools: [createStrictTool(createProperties(17, { anyOf: [{}] }))] }, /unions/],
  ["an unknown search tool", { tools: [{ ...searchTool, type: "tool_search" }] }, /unknown type/],
  [
    "a cached deferred tool",
    { tools: [searchTool, createTool({}, { defer_loading: true, ...createCacheControl() })] },
    /deferred/,
  ],
  ["only deferred tools", createToolParams({}, { defer_loading: true }), /At least one/],
  [
    "10,001 deferred tools",
    {
      tools: [
        searchTool,
        ...createArray(10_001, (index) => createTool({}, { name: `t${index}`, defer_loading: true })),
      ],
    },
    /many deferred/,
  ],
  ["4 MB of tools", createToolParams({}, { description: "x".repeat(4_000_000) }), /tool text/],
  ["an unknown tool_reference", createResultParams([{ type: "tool_reference", tool_name: "gone" }]), /not found/],
  [
    "a result for a server tool",
    {
      messages: [
        helloMessage,
        createAssistantMessage(searchCall),
        createUserMessage({ ...toolResult, tool_use_id: searchCall.id }),
      ],
    },
    /unexpected/,
  ],
  [
    "five breakpoints",
    { ...createCacheControl(), system: createArray(4, () => ({ ...createTextBlock("a"), ...createCacheControl() })) },
    /maximum of 4/,
  ],
  [
    "1h after 5m",
    { ...createCacheControl("1h"), system: [{ ...createTextBlock("a"), ...createCacheControl("5m") }] },
    /1h/,
  ],
  [
    "a breakpoint within a result",
    createResultParams([{ ...createTextBlock("a"), ...createCacheControl() }]),
    /within tool_result/,
  ],

  ["audio", createResultParams([{ type: "audio" }]), /cannot contain audio/],
  ["an SVG image", createResultParams([createImage(btoa("<svg/>"), "image/svg+xml")]), /media_type/],
  ["base64 with a line break", createResultParams([createImage(`${createPng()}\n`)]), /base64/],
  ["a 10 MB image", createResultParams([createImage(createPng(1, 1, "x".repeat(7_600_000)))]), /10 MB/],
  [
    "an 8001-pixel image",
    createResultParams([createImage(createPng(8001, 1))]),
    /image_dimensions_too_large.*messages.2.content.0.content.0/s,
  ],
  [
    "a 2001-pixel image among 21",
    createResultParams(createArray(21, (index) => createImage(createPng(index ? 1 : 2001)))),
    /dimensions/,
  ],
  ["601 images", createResultParams(createArray(601, () => createImage(createPng()))), /600 images/],
  [
    "101 images for a small model",
    { model: "claude-haiku-4-5", ...createResultParams(createArray(101, () => createImage(createPng()))) },
    /100 images/,
  ],
  ["a mislabeled image", createResultParams([createImage(createJpeg())]), /media_processing_failed/],
  ["a corrupt image", createResultParams([createImage(createPng(1, 1, CORRUPTION_MARKER))]), /media_processing_failed/],
  ["a document that is not a PDF", createResultParams([createDocument(btoa("{}"), "application/json")]), /media_type/],
  ["an encrypted PDF", createResultParams([createDocument(createPdf(1, "/Encrypt 9 0 R"))]), /media_processing_failed/],
  ["601 pages", createResultParams([createDocument(createPdf(300)), createDocument(createPdf(301))]), /600 PDF pages/],
  [
    "101 pages for a small model",
    { model: "claude-haiku-4-5", ...createResultParams([createDocument(createPdf(101))]) },
    /100 PDF pages/,
  ],
  ["empty text", { messages: [createUserMessage(createTextBlock(""))] }, /non-whitespace/],
  ["blank text in a result", createResultParams([createTextBlock(" \n")]), /non-whitespace/],
  ["an empty error", createResultParams([], { is_error: true }), /cannot be empty/],
  ["an image in an error", createResultParams([createImage(createPng())], { is_error: true }), /must be text/],
  ["status with is_error", createResultParams("a", { is_error: true, status: "failed" }), /together/],
  ["a lone surrogate", createResultParams("\ud83d"), /surrogate/],
  [
    "a tool_use without a tool_result",
    { messages: [helloMessage, createAssistantMessage(call), helloMessage] },
    /without tool_result/,
  ],
  [
    "text before a result",
    { messages: [helloMessage, createAssistantMessage(call), createUserMessage(createTextBlock("a"), toolResult)] },
    /come first/,
  ],
  [
    "text while a server tool is pending",
    {
      messages: [
        helloMessage,
        createAssistantMessage(searchCall, call),
        createUserMessage(toolResult, createTextBlock("a")),
      ],
    },
    /unresolved/,
  ],
  ["an orphan result", { messages: [createUserMessage(toolResult)] }, /unexpected/],
  [
    "two results for one call",
    { messages: [helloMessage, createAssistantMessage(call), createUserMessage(toolResult, toolResult)] },
    /unexpected/,
  ],
  [
    "a repeated id",
    {
      messages: [
        helloMessage,
        createAssistantMessage(call),
        createUserMessage(toolResult),
        createAssistantMessage(call),
        createUserMessage(toolResult),
      ],
    },
    /unique/,
  ],

  ["an empty message", { messages: [helloMessage, createAssistantMessage(), helloMessage] }, /non-empty/],
  ...["temperature", "top_p", "top_k"].map((name) => [name, { [name]: 1 }, /not supported/]),
  [
    "a document from the assistant",
    { messages: [helloMessage, createAssistantMessage(createDocument(createPdf())), helloMessage] },
    /assistant turns/,
  ],
  [
    "citations from the user",
    { messages: [createUserMessage({ ...createTextBlock("a"), citations: [{}] })] },
    /citations/,
  ],
  ["prefill", { messages: [helloMessage, createAssistantMessage(createTextBlock("The"))] }, /prefill/],
  ...["any", "tool"].map((type) => [
    `tool_choice ${type}`,
    { ...createToolParams({}), tool_choice: { type } },
    /forced/,
  ]),
  ...["enabled", "disabled"].map((type) => [`thinking ${type}`, { thinking: { type } }, /adaptive/]),
  ["a blank stop sequence", { stop_sequences: ["\n"] }, /stop_sequences/],
  ["a tool change without the beta", { messages: [helloMessage, toolAddition] }, /beta/],
  [
    "a tool change after a reply",
    { messages: [helloMessage, createAssistantMessage(createTextBlock("a")), toolAddition] },
    /directly follow/,
  ],
])("rejects %s", async (_, params, message) => {
  await expect(sendRequest(params)).rejects.toMatchObject({ status: 400, message: expect.stringMatching(message) });
});

test("rejects a request over 32 MB", async () => {
  await expect(sendRequest(createResultParams("x".repeat(32_000_000)))).rejects.toMatchObject({ status: 413 });
});

test("accepts each kind of media, and a tool change with the beta", async () => {
  const images = Object.entries({ png: createPng, gif: createGif, jpeg: createJpeg, webp: createWebp }).map(
    ([kind, createItem]) => createImage(createItem(8000, 2), `image/${kind}`),
  );
  const { messages } = createResultParams([...images, createDocument(createPdf(600))]);
  const reply = await sendRequest(
    { messages: [...messages, toolAddition] },
    { "anthropic-beta": "inline-tools-2026-09-15" },
  );
  expect(reply.content[1]).toEqual(createTextBlock("Hello there, this arrives in chunks."));
});

test("binds thinking to the system prompt, the tools and the history", async () => {
  const baseParams = { system: "Be brief.", tools: [createTool()] };
  const first = createAssistantMessage(...(await sendRequest(baseParams)).content);
  const second = createAssistantMessage(
    ...(await sendRequest({ ...baseParams, messages: [helloMessage, first, helloMessage] })).content,
  );
  const messages = [helloMessage, first, helloMessage, second, helloMessage];
  const withoutThinking = createAssistantMessage(first.content[1]);

  for (const change of [
    { system: "Be long." },
    { tools: [] },
    { messages: messages.with(0, createUserMessage(createTextBlock("Bye"))) },
    { messages: messages.with(1, withoutThinking) },
  ]) {
    await expect(sendRequest({ ...baseParams, messages, ...change })).rejects.toThrow(
      /bound to a different conversation/,
    );
  }
  for (const compatibleChange of [
    { tools: [createTool({}, createCacheControl()), createTool({}, { name: "new", defer_loading: true })] },
    { system: "Be long.", messages: [helloMessage, withoutThinking, helloMessage] },
  ]) {
    await expect(sendRequest({ ...baseParams, messages, ...compatibleChange })).resolves.toMatchObject({
      stop_reason: "end_turn",
    });
  }
});
