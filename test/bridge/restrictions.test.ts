// Tools that must be hidden from the model, and credentials that must be redacted from API errors.
import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { Conversation, claude, openToolbox } from "../../src/bridge/index.ts";
import { createTextBlock, createToolUse, getResultTexts } from "../support/messages-api.ts";
import { captureRejection, startListener } from "../support/scripted.ts";
import { createFakeServer, createTextResult, createTool, startApi, startConversation } from "./setup.ts";

const createUiTool = (name, visibility) => ({ ...createTool(name), _meta: { ui: { visibility } } });

test.each([
  [["app"], false],
  [[], false],
  ["app", false],
  [["model"], true],
  [["model", "app"], true],
  [undefined, true],
])("a tool with the visibility %j is offered and callable: %s", async (visibility, expected) => {
  const server = createFakeServer([createTool("t"), createUiTool("button", visibility)]);
  const { api, ask } = await startConversation({ s: server }, [[createToolUse("button")], "Done."]);
  await ask();
  expect([JSON.stringify(api.requests[0]).includes("button"), server.calls.length > 0]).toEqual([expected, expected]);
});

test("a tool that becomes app-only is removed", async () => {
  const server = createFakeServer(
    [createTool("t")],
    (_, server) => server.setTools([createUiTool("t", ["app"])]) ?? createTextResult("ok"),
  );
  const { api, ask } = await startConversation({ s: server }, [[createToolUse("t")], [createToolUse("t")], "Done."]);
  await ask();
  expect([server.calls.length, getResultTexts(api.requests[2])]).toEqual([1, [expect.stringMatching(/no tool named/)]]);
});

test("isToolEnabled also applies to a tool that is listed later", async () => {
  const server = createFakeServer([createTool("t")]);
  const isToolEnabled = (serverName, toolName) => `${serverName}/${toolName}` !== "s/delete";
  await using toolbox = await openToolbox({ s: server.connect() }, { isToolEnabled });
  server.setTools([createTool("delete"), createTool("add")]);
  await expect.poll(() => toolbox.refresh().then(() => [...toolbox.offers.keys()])).toEqual(["add"]);
});

const SECRET = "Zq8vLm2Xw9Rt4Kp7";

test.each([
  ["an HTTP error", { status: 403, message: `Denied for ${SECRET}`, details: { key: SECRET } }],
  ["an error event", { content: [createTextBlock("Half")], fault: "error", faultMessage: `Denied for ${SECRET}` }],
  ["an error that is repaired", { status: 400, message: `tools.0.custom: Denied for ${SECRET}` }],
])("a known secret in %s is redacted", async (_, step) => {
  const { api, toolbox, warnings } = await startConversation({ s: createFakeServer([createTool("t")]) }, [step]);
  const model = claude({ ...api.options, secrets: [SECRET] });
  const error = await captureRejection(new Conversation(toolbox, { model, approve: () => true }).ask("Go."));
  expect(error.message).toContain("Denied for");
  expect(inspect([error, warnings], { depth: null })).not.toContain(SECRET);
});

test.each([
  ["apiKey", { apiKey: SECRET }],
  ["an apiKey function", { apiKey: async () => SECRET }],
  ["authToken", { authToken: SECRET }],
])("the credential from %s is redacted when a gateway echoes it", async (_, credentials) => {
  const { origin } = await startListener((request, response) => {
    const message = `Unknown key ${request.headers.authorization.split(" ")[1]}`;
    response.writeHead(401, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
  });
  const error = await captureRejection(
    claude({ baseURL: origin, ...credentials })({ max_tokens: 1, messages: [] }, {}),
  );
  expect(error).toMatchObject({ status: 401, apiMessage: expect.stringContaining("Unknown key") });
  expect(inspect(error, { depth: null })).not.toContain(SECRET);
});

test("a key that is an invalid header value is not quoted", async () => {
  const model = claude({ baseURL: (await startApi([])).url, apiKey: `${SECRET}\nsecond-line` });
  expect(inspect(await captureRejection(model({ max_tokens: 1, messages: [] }, {})))).not.toContain(SECRET);
});

test("the SDK's log of a malformed event is redacted", async () => {
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const { origin } = await startListener((_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`event: message_start\ndata: The upstream rejected the key ${SECRET}\n\n`);
  });
  await captureRejection(claude({ baseURL: origin, apiKey: SECRET })({ max_tokens: 1, messages: [] }, {}));
  expect(log.mock.calls.join()).toContain("upstream rejected");
  expect(log.mock.calls.join()).not.toContain(SECRET);
});
