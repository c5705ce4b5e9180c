// The official clients against the demo server.
import * as v2 from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import * as v2Stdio from "@modelcontextprotocol/client/stdio";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as v1 from "@modelcontextprotocol/sdk/types.js";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { serveHttp } from "../../src/server/http.ts";
import { createNotesDefinition } from "../../src/server/notes-server.ts";
import { Server } from "../../src/server/server.ts";
import { DEMO_SERVER } from "./support/servers.ts";
import { Traffic } from "./support/traffic.ts";

const INFO = { name: "official", version: "1.0.0" };
const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };

const V1_SCHEMAS = {
  "elicitation/create": v1.ElicitRequestSchema,
  "sampling/createMessage": v1.CreateMessageRequestSchema,
  "roots/list": v1.ListRootsRequestSchema,
};
const HANDLERS = {
  "elicitation/create": ({ params }) => {
    if (params.mode === "url") return { action: "accept" };
    const [name] = Object.keys(params.requestedSchema.properties);
    return { action: "accept", content: { [name]: { note_id: "n2", minutes: 5, format: "json" }[name] } };
  },
  "sampling/createMessage": () => ({ role: "assistant", model: "test", content: { type: "text", text: "Errands." } }),
  "roots/list": () => ({ roots: [{ uri: "file:///project" }] }),
};

describe.each([
  ["v1", "legacy", "stdio"],
  ["v1", "legacy", "http"],
  ["v1", "legacy", "sse"],
  ["v2", "legacy", "stdio"],
  ["v2", "legacy", "http"],
  ["v2", "modern", "stdio"],
  ["v2", "modern", "http"],
])("the official %s client, %s, on %s", (sdk, era, transport) => {
  const traffic = new Traffic();
  const tasks = new TasksClientExtension();
  const notifications = [];
  const errors = [];
  let client: V1Client | v2.Client;
  let httpServer: Awaited<ReturnType<typeof serveHttp>>;

  const callTool = (name, args = {}, options = {}) => {
    const params = { name, arguments: args };
    return sdk === "v1" ? client.callTool(params, undefined, options) : client.callTool(params, options);
  };
  const getToolText = async (...args) => (await callTool(...args)).content[0].text;

  function openTransport() {
    if (transport === "stdio")
      return new (sdk === "v1" ? StdioClientTransport : v2Stdio.StdioClientTransport)(DEMO_SERVER);
    if (transport === "sse") return new SSEClientTransport(new URL("/sse", httpServer.url));
    return new (sdk === "v1" ? StreamableHTTPClientTransport : v2.StreamableHTTPClientTransport)(
      new URL(httpServer.url),
    );
  }

  beforeAll(async () => {
    if (transport !== "stdio")
      httpServer = await serveHttp(new Server(createNotesDefinition(), "both"), 0, traffic.createObserver());
    const modernOptions = era === "modern" && { versionNegotiation: { mode: "auto" }, extensions: [tasks] };
    client = new (sdk === "v1" ? V1Client : v2.Client)(INFO, { capabilities, ...modernOptions });
    for (const [method, handler] of Object.entries(HANDLERS)) {
      client.setRequestHandler(sdk === "v1" ? V1_SCHEMAS[method] : method, handler);
    }
    client.fallbackNotificationHandler = async (notification) => void notifications.push(notification);
    client.onerror = (error) => errors.push(error.message);
    await client.connect(openTransport());
  });

  afterAll(async () => {
    await client.close();
    await httpServer?.close();
  });

  if (sdk === "v2") {
    test(`negotiates the ${era} era`, () => {
      expect(client.getProtocolEra()).toBe(era);
    });
  }

  test("tools", async () => {
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain("get_note");
    expect(await getToolText("add", { a: 2, b: 3 })).toBe("5");
    expect(await callTool("get_note", { note_id: "n9" })).toMatchObject({ isError: true });
    const { structuredContent } = await callTool("search_notes", { query: " milk" });
    expect(structuredContent).toEqual({ notes: [{ id: "n1", text: "Buy milk" }] });
  });

  test("resources, prompts and completion", async () => {
    const first = await client.listResources();
    const rest = first.nextCursor ? (await client.listResources({ cursor: first.nextCursor })).resources : [];
    expect([...first.resources, ...rest].map(({ name }) => name)).toEqual(["all", "icon", "n1", "n2"]);
    expect((await client.readResource({ uri: "notes://n2" })).contents[0].text).toBe("Call the bank");
    await expect(client.readResource({ uri: "notes://n9" })).rejects.toThrow("not found");
    expect((await client.listResourceTemplates()).resourceTemplates).toHaveLength(1);
    expect((await client.listPrompts()).prompts).toHaveLength(1);
    const { messages } = await client.getPrompt({ name: "rewrite_note", arguments: { note_id: "n1" } });
    expect(messages[0].content.text).toContain("Buy milk");
    const ref = { type: "ref/prompt", name: "rewrite_note" };
    const { completion } = await client.complete({ ref, argument: { name: "tone", value: "f" } });
    expect(completion.values).toEqual(["formal", "friendly"]);
  });

  test("elicitation, sampling and roots", async () => {
    expect(await getToolText("draft_reminder")).toBe("In 5 minutes: Call the bank");
    expect(await getToolText("share_note", { note_id: "n1" })).toBe("The user chose to accept.");
    expect(await getToolText("summarize_notes")).toBe("Errands.");
    expect(await getToolText("list_roots")).toBe("file:///project");
  });

  test("a task that requires input", async () => {
    const params = { name: "export_notes", arguments: { delay_ms: 0 } };
    let result: v1.CallToolResult;
    if (era === "modern") {
      const { taskId } = (await tasks.callTool(params)).task;
      const onUpdate = async ({ inputRequests = {} }) => {
        for (const [key, request] of Object.entries(inputRequests)) {
          await tasks.update(taskId, { [key]: HANDLERS[request.method](request) });
        }
      };
      ({ result } = await tasks.waitFor(taskId, { onUpdate }));
    } else if (sdk === "v1") {
      const events = [];
      for await (const event of client.experimental.tasks.callToolStream(params, undefined, { task: {} }))
        events.push(event);
      expect(events[0].type).toBe("taskCreated");
      ({ result } = events.at(-1));
    } else {
      // This client has no tasks in the legacy era, and the tool does not require one.
      result = await client.callTool(params);
    }
    expect(JSON.parse(result.content[0].text)).toEqual({ n1: "Buy milk", n2: "Call the bank" });
  });

  test("change notifications", async () => {
    if (era === "modern") await client.listen({ resourcesListChanged: true, resourceSubscriptions: ["notes://all"] });
    else await client.subscribeResource({ uri: "notes://all" });
    await getToolText("save_note", { text: "Water the plants" });
    const methods = ["notifications/resources/list_changed", "notifications/resources/updated"];
    await expect.poll(() => notifications.map(({ method }) => method), { timeout: 30_000 }).toEqual(methods);
  });

  test("the client has reported no errors", () => {
    expect(errors).toEqual([]);
  });

  // This test must be last: the clients report an error for progress that arrives in the same read as the result.
  test("a dropped stream, progress and cancellation", async () => {
    expect(await getToolText("count", { to: 3, delay_ms: 20, hang_up: true }, { onprogress() {} })).toBe(
      "Counted to 3.",
    );

    const controller = new AbortController();
    const options = { signal: controller.signal, onprogress: () => controller.abort("test abort") };
    await expect(getToolText("count", { to: 1000, delay_ms: 20 }, options)).rejects.toThrow("test abort");
    expect(await getToolText("add", { a: 1, b: 1 })).toBe("2");
  });

  if (transport !== "stdio") traffic.defineComplianceTests("server");
});
