// Tests every feature of the client against one of the servers that peers/servers/README.md describes.
import { expect, test } from "vitest";
import type { Mode } from "../../../src/protocol/revisions.ts";
import { defineAccessLogTests } from "./access-log-tests.ts";
import { POLL_OPTIONS, ROOTS, setUpPeer } from "./peer-fixture.ts";
import type { PeerName, TransportName } from "./servers.ts";

const TRACEPARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

export function defineSdkSuite(name: PeerName, transport: TransportName, mode: Mode, { usesNginx = false } = {}) {
  const isModern = name === "v2" && mode === "auto";
  const hasTasks = isModern || name !== "v2";
  const hasSession = !isModern && transport === "http";
  const peer = setUpPeer(name, transport, { mode, usesNginx });
  const { callTool, traffic } = peer;

  test(`negotiates the era: ${isModern ? "modern" : "legacy"}`, async () => {
    expect(peer.client).toMatchObject({
      era: isModern ? "modern" : "legacy",
      protocolVersion: isModern ? "2026-07-28" : "2025-11-25",
      transport,
      serverInfo: { name: `peer-${name}` },
    });
    await peer.client.ping();
    if (!isModern) expect(await callTool("ping_client")).toBe("{}");
  });

  test("tools, a tool error and structured output", async () => {
    expect((await peer.client.listTools()).tools).toHaveLength(13);
    expect(await callTool("add", { a: 2, b: 3 })).toBe("5");
    expect(await peer.client.callTool({ name: "get_note", arguments: { note_id: "n9" } })).toMatchObject({
      isError: true,
    });
    const { structuredContent } = await peer.client.callTool({ name: "search_notes", arguments: { query: "milk" } });
    expect(structuredContent).toEqual({ notes: [{ id: "n1", text: "Buy milk" }] });
  });

  if (isModern && transport === "http") {
    test("x-mcp-header, with values that need encoding", async () => {
      for (const query of ["bank", " bank", "世界", "a\nb", "=?base64?x?=", ""]) {
        expect(JSON.parse(await callTool("search_notes", { query }))).toHaveProperty("notes");
        expect(traffic.getSentMessages("tools/call").at(-1).frame.headers).toHaveProperty("mcp-param-query");
      }
    });
  }

  test("resources, with automatic and manual pagination", async () => {
    const { client } = peer;
    expect((await client.listResources()).resources.map(({ name }) => name)).toEqual(["n1", "n2", "icon.png"]);
    const first = await client.listResources({}, { onePage: true });
    expect(first.resources).toHaveLength(2);
    expect((await client.listResources({ cursor: first.nextCursor })).resources).toHaveLength(1);
    expect((await client.listResourceTemplates()).resourceTemplates[0].uriTemplate).toBe("notes://{note_id}");
    expect((await client.readResource({ uri: "notes://n2" })).contents[0].text).toBe("Call the bank");
    expect((await client.readResource({ uri: "notes://icon.png" })).contents[0].blob).toBe("iVBORw0KGgo=");
    await expect(client.readResource({ uri: "notes://n9" })).rejects.toMatchObject({
      code: "rpc_error",
      fault: "caller",
    });
  });

  test("prompts and completion", async () => {
    const { client } = peer;
    expect((await client.listPrompts()).prompts.map(({ name }) => name)).toEqual(["rewrite_note", "chosen_note"]);
    const { messages } = await client.getPrompt({ name: "rewrite_note", arguments: { note_id: "n1" } });
    expect(messages[0].content.text).toBe("Rewrite: Buy milk");
    for (const ref of [
      { type: "ref/prompt", name: "rewrite_note" },
      { type: "ref/resource", uri: "notes://{note_id}" },
    ]) {
      const { completion } = await client.complete({ ref, argument: { name: "note_id", value: "n" } });
      expect(completion.values).toEqual(["n1", "n2"]);
    }
  });

  test("forms: two rounds, defaults and a declined elicitation", async () => {
    peer.elicitResults.push({ action: "accept", content: { note_id: "n2" } });
    expect(await callTool("draft_reminder")).toBe("In 10 minutes: Call the bank");
    peer.elicitResults.push({ action: "decline" });
    expect(await callTool("draft_reminder")).toBe("The user chose not to.");
  });

  test("input for a prompt and for a resource, which is not cached", async () => {
    expect((await peer.client.getPrompt({ name: "chosen_note" })).messages[0].content.text).toBe("Rewrite: Buy milk");
    const readChosenNote = async () => (await peer.client.readResource({ uri: "notes://chosen" })).contents[0].text;
    expect(await readChosenNote()).toBe("Buy milk");
    peer.elicitResults.push({ action: "accept", content: { note_id: "n2" } });
    expect(await readChosenNote()).toBe("Call the bank");
  });

  test("URL elicitation, sampling and roots", async () => {
    expect(await callTool("share_note")).toBe("The user chose to accept.");
    expect(peer.elicitations.at(-1)).toMatchObject({ mode: "url", url: "https://example.com/share" });
    expect(await callTool("summarize_notes")).toBe("Errands.");
    expect(await callTool("list_roots")).toBe(ROOTS[0].uri);
    await peer.client.setRoots([{ uri: "file:///other" }]);
    expect(await callTool("list_roots")).toBe("file:///other");
  });

  test("progress and log levels", async () => {
    const steps = [];
    await callTool("count", { to: 3 }, { onProgress: ({ progress }) => steps.push(progress) });
    expect(steps).toEqual([1, 2, 3]);
    await peer.client.setLoggingLevel("debug");
    await callTool("count", { to: 1 });
    const getLogData = () => peer.logs.map(({ data }) => data);
    await expect.poll(getLogData, POLL_OPTIONS).toEqual(["Counting to 3", "Counting to 1", "Reached 1"]);
  });

  test("cancellation reaches the server", async () => {
    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort() };
    await expect(callTool("count", { to: 2, delay_ms: 600_000 }, options)).rejects.toMatchObject({ code: "aborted" });
    await expect.poll(() => callTool("cancellations"), POLL_OPTIONS).toBe("1");
  });

  test("trace context, and a raw request", async () => {
    const { content } = await peer.client.request("tools/call", {
      name: "echo_meta",
      arguments: {},
      _meta: { traceparent: TRACEPARENT },
    });
    expect(JSON.parse(content[0].text).traceparent).toBe(TRACEPARENT);
  });

  test("change notifications, and cache invalidation in the modern era", async () => {
    const changes = [];
    const filter = {
      toolsListChanged: true,
      promptsListChanged: true,
      resourcesListChanged: true,
      resourceSubscriptions: ["notes://n1"],
    };
    const watch = await peer.client.watch(filter, (change) => changes.push(change));
    expect(watch.accepted).toEqual(filter);

    const initialReadCount = traffic.getSentMessages("resources/read").length;
    const readAndCountRequests = async () => {
      await peer.client.readResource({ uri: "notes://n1" });
      return traffic.getSentMessages("resources/read").length - initialReadCount;
    };
    expect(await readAndCountRequests()).toBe(1);
    expect(await readAndCountRequests()).toBe(isModern ? 1 : 2);
    await callTool("touch");
    await expect
      .poll(() => changes, POLL_OPTIONS)
      .toEqual([
        { type: "tools" },
        { type: "prompts" },
        { type: "resources" },
        { type: "resource", uri: "notes://n1" },
      ]);
    expect(await readAndCountRequests()).toBe(isModern ? 2 : 3);
    watch.close();
  });

  if (hasTasks) {
    test("a task that requires input: awaited, resumed from its handle, and cancelled", async () => {
      const statuses = new Set();
      expect(await callTool("export_notes", {}, { onTask: ({ status }) => statuses.add(status) })).toBe(
        "Exported as text.",
      );
      expect(statuses).toContain("input_required");

      const startExportTask = async () => (await peer.client.startTask({ name: "export_notes", arguments: {} })).task;
      // Only without sessions can another connection reach the task.
      const otherClient = isModern && transport === "http" ? await peer.connectClient() : peer.client;
      peer.elicitResults.push({ action: "accept", content: { format: "json" } });
      const { content } = await otherClient.waitForTask(JSON.parse(JSON.stringify(await startExportTask())));
      expect(content[0].text).toBe("Exported as json.");

      const cancelledTask = await startExportTask();
      await expect
        .poll(async () => (await peer.client.getTask(cancelledTask)).status, POLL_OPTIONS)
        .toBe("input_required");
      await peer.client.cancelTask(cancelledTask);
      await expect(peer.client.waitForTask(cancelledTask)).rejects.toMatchObject({ code: "task_cancelled" });
    });
  }

  if (hasSession) {
    test("a dropped stream is resumed with Last-Event-ID", async () => {
      const steps = [];
      const onProgress = ({ progress }) => steps.push(progress);
      expect(await callTool("count", { to: 3, delay_ms: 100, hang_up: true }, { onProgress })).toBe("Counted to 3.");
      expect(steps).toEqual([1, 2, 3]);
      expect(traffic.traces[0].some(({ headers }) => headers?.["last-event-id"])).toBe(true);
    });
  }

  if (hasSession) {
    test("an ended session is replaced, and a watch restored", async () => {
      const changes = [];
      const watch = await peer.client.watch({ promptsListChanged: true }, ({ type }) => changes.push(type));
      const sessionId = traffic.getSentMessages("tools/call").at(-1).frame.headers["mcp-session-id"];
      await fetch(peer.url, { method: "DELETE", headers: { "mcp-session-id": sessionId } });
      expect(await callTool("add", { a: 1, b: 1 })).toBe("2");
      expect(traffic.getSentMessages("initialize")).toHaveLength(2);
      await expect.poll(() => changes, POLL_OPTIONS).toContain("restored");
      await callTool("touch");
      await expect.poll(() => changes, POLL_OPTIONS).toContain("prompts");
      watch.close();
    });
  }

  if (!isModern && transport === "http") {
    test.each(["2025-06-18", "2025-03-26", "2024-11-05"])("pinned to %s", async (revision) => {
      const client = await peer.connectClient({ mode: revision });
      expect(client.protocolVersion).toBe(revision);
      const getToolText = async (tool) => (await client.callTool({ name: tool, arguments: {} })).content[0].text;
      expect(await getToolText("summarize_notes")).toBe("Errands.");
      expect(await getToolText("list_roots")).toBe(ROOTS[0].uri);
      if (revision === "2025-06-18") expect(await getToolText("draft_reminder")).toBe("In 10 minutes: Buy milk");
    });
  }

  if (name !== "v2") {
    test("with mode modern, the version_mismatch error names the server's era", async () => {
      await expect(peer.connectClient({ mode: "modern" })).rejects.toMatchObject({
        code: "version_mismatch",
        message: expect.stringContaining("legacy"),
      });
    });
  }

  test("closes with no warning except server_restarted for the deleted session", async () => {
    await peer.closeAll();
    expect(peer.warnings.map(({ code }) => code)).toEqual(hasSession ? ["server_restarted"] : []);
  });

  if (usesNginx) defineAccessLogTests(peer, isModern ? "modern" : "legacy");
  traffic.defineComplianceTests("client");
}
