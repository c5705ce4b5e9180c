// erawire's client and server could have the same bug, so both are validated against each revision's official schema.
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/index.ts";
import { REVISIONS } from "../../src/protocol/revisions.ts";
import { serveHttp } from "../../src/server/http.ts";
import { createNotesDefinition } from "../../src/server/notes-server.ts";
import { Server } from "../../src/server/server.ts";
import { toFrames } from "../../src/wire/format.ts";
import { HANDLERS, POLL_OPTIONS } from "./support/peer-fixture.ts";
import { checkSchemas, SKIPS_SCHEMA_TESTS } from "./support/schema.ts";
import { DEMO_SERVER } from "./support/servers.ts";
import { Traffic } from "./support/traffic.ts";

const COMBINATIONS = [
  ...REVISIONS.flatMap((revision) => [
    [revision, "stdio"],
    [revision, "http"],
  ]),
  ["2024-11-05", "sse"],
];

async function startDemoServer(transport) {
  if (transport === "stdio") return DEMO_SERVER;
  const { url, close } = await serveHttp(new Server(createNotesDefinition(), "both"), 0);
  onTestFinished(close);
  return transport === "sse" ? { url: new URL("/sse", url), type: "sse" } : { url };
}

describe.each(COMBINATIONS)("the demo server in %s on %s", (revision, transport) => {
  const traffic = new Traffic();

  test("supports every feature of the revision", async () => {
    const warnings = [];
    const client = await connect(await startDemoServer(transport), {
      ...HANDLERS,
      mode: revision,
      logLevel: "debug",
      observer: traffic.createObserver(),
      onWarning: (warning) => warnings.push(warning),
    });
    onTestFinished(() => client.close());
    const isCallSuccessful = async (name, args = {}, options = {}) =>
      !(await client.callTool({ name, arguments: args }, options)).isError;

    await client.ping();
    expect((await client.listResources()).resources).toHaveLength(4);
    expect((await client.listResourceTemplates()).resourceTemplates).toHaveLength(1);
    expect((await client.listPrompts()).prompts).toHaveLength(1);
    expect((await client.readResource({ uri: "notes://icon.png" })).contents[0]).toHaveProperty("blob");
    await expect(client.readResource({ uri: "notes://n9" })).rejects.toThrow("not found");
    expect((await client.getPrompt({ name: "rewrite_note", arguments: { note_id: "n1" } })).messages).toHaveLength(1);
    const ref = { type: "ref/resource", uri: "notes://{note_id}" };
    expect((await client.complete({ ref, argument: { name: "note_id", value: "" } })).completion.total).toBe(2);

    expect(await isCallSuccessful("search_notes", { query: "é" })).toBe(true);
    expect(await isCallSuccessful("summarize_notes")).toBe(true);
    expect(await isCallSuccessful("list_roots")).toBe(true);
    expect(await isCallSuccessful("draft_reminder")).toBe(revision >= "2025-06-18");
    expect(await isCallSuccessful("share_note", { note_id: "n1" })).toBe(revision >= "2025-11-25");
    expect(await isCallSuccessful("count", { to: 2, delay_ms: 0, hang_up: true })).toBe(true);
    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort() };
    await expect(isCallSuccessful("count", { to: 10_000, delay_ms: 20 }, options)).rejects.toMatchObject({
      code: "aborted",
    });

    const { task, result } = await client.startTask({ name: "export_notes", arguments: { delay_ms: 0 } });
    expect(task !== undefined).toBe(revision >= "2025-11-25");
    expect((result ?? (await client.waitForTask(task))).content[0].text).toContain("Buy milk");

    expect(await isCallSuccessful("end_session")).toBe(transport === "http" && client.era === "legacy");
    expect(await isCallSuccessful("add", { a: 1, b: 2 })).toBe(true);

    const changes = [];
    await client.watch({ resourcesListChanged: true, resourceSubscriptions: ["notes://all"] }, (change) =>
      changes.push(change),
    );
    await isCallSuccessful("save_note", { text: "Water the plants" });
    await expect
      .poll(() => changes, POLL_OPTIONS)
      .toEqual([{ type: "resources" }, { type: "resource", uri: "notes://all" }]);
    await client.close();
    const hasSession = transport === "http" && client.era === "legacy";
    expect(warnings.map(({ code }) => code)).toEqual(hasSession ? ["server_restarted"] : []);
  });

  traffic.defineComplianceTests("client");
  traffic.defineComplianceTests("server");
});

test.skipIf(SKIPS_SCHEMA_TESTS)("checkSchemas validates params and results, not only the JSON-RPC envelope", () => {
  const createLineFrame = (from, message) => ({ type: "line", from, text: { jsonrpc: "2.0", id: 1, ...message } });
  const frames = toFrames([
    createLineFrame("client", { method: "initialize", params: { protocolVersion: "2025-06-18" } }),
    createLineFrame("client", { method: "tasks/get", params: { taskId: "t" } }),
    createLineFrame("server", { method: "roots/list" }),
    createLineFrame("client", { result: {} }),
  ]);
  expect(checkSchemas(frames, "client").problems).toEqual(
    ["InitializeRequest", "no such method", "ListRootsResult"].map((name) => expect.stringContaining(name)),
  );
});
