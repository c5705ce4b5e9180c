// gzip-file-as-resource is not tested, because it fetches from the network.
import { describe, expect, test } from "vitest";
import { defineAccessLogTests } from "./support/access-log-tests.ts";
import { SKIPS_NGINX_TESTS } from "./support/nginx.ts";
import { POLL_OPTIONS, ROOTS, setUpPeer } from "./support/peer-fixture.ts";

describe.each(["stdio", "http", "sse"])("server-everything on %s", (transport) => defineEverythingSuite(transport));

describe.skipIf(SKIPS_NGINX_TESTS)("server-everything on http, through nginx", () =>
  defineEverythingSuite("http", { usesNginx: true }),
);

function defineEverythingSuite(transport, { usesNginx = false } = {}) {
  const peer = setUpPeer("everything", transport, { usesNginx });
  const { callTool } = peer;

  test("negotiates the legacy era", async () => {
    expect(peer.client).toMatchObject({ era: "legacy", protocolVersion: "2025-11-25", transport });
    expect(peer.client.instructions).toContain("Everything");
    await peer.client.ping();
  });

  test("tools, with each kind of content", async () => {
    const getContentTypes = async (name, args = {}) =>
      (await peer.client.callTool({ name, arguments: args })).content.map(({ type }) => type);
    expect(await callTool("echo", { message: "héllo 世界" })).toBe("Echo: héllo 世界");
    expect(await getContentTypes("get-tiny-image")).toContain("image");
    expect(await getContentTypes("get-resource-links", { count: 2 })).toContain("resource_link");
    expect(await getContentTypes("get-resource-reference", { resourceType: "Blob", resourceId: 1 })).toContain(
      "resource",
    );
    expect(await peer.client.callTool({ name: "get-sum", arguments: { a: "x" } })).toMatchObject({ isError: true });
    const weather = await peer.client.callTool({ name: "get-structured-content", arguments: { location: "Chicago" } });
    expect(weather.structuredContent).toHaveProperty("temperature");
  });

  test("resources and templates", async () => {
    const { client } = peer;
    const [{ uri }] = (await client.listResources()).resources;
    expect((await client.readResource({ uri })).contents[0].text).toContain("Everything");
    expect((await client.listResourceTemplates()).resourceTemplates).toHaveLength(2);
    expect((await client.readResource({ uri: "demo://resource/dynamic/blob/7" })).contents[0]).toHaveProperty("blob");
  });

  test("prompts, and completion with context", async () => {
    const { client } = peer;
    expect((await client.listPrompts()).prompts).toHaveLength(4);
    const { messages } = await client.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } });
    expect(messages[0].content.text).toContain("Oslo");
    const { completion } = await client.complete({
      ref: { type: "ref/prompt", name: "completable-prompt" },
      argument: { name: "name", value: "A" },
      context: { arguments: { department: "Engineering" } },
    });
    expect(completion.values).toEqual(["Alice"]);
  });

  test("a form with every kind of field gets its defaults", async () => {
    peer.elicitResults.push({ action: "accept", content: { name: "Ada", email: "ada@example.com" } });
    const text = await callTool("trigger-elicitation-request");
    for (const part of ["Ada", "dark and stormy", "42", "Guitar", "hero-1", "fish-1"]) expect(text).toContain(part);
  });

  test("URL elicitation, as a request and as error -32042", async () => {
    const url = "https://example.com/consent";
    expect(await callTool("trigger-url-elicitation", { url })).toContain("completed");
    peer.elicitations.length = 0;
    expect(await callTool("trigger-url-elicitation", { url, errorPath: true })).toContain("completed");
    expect(peer.elicitations.map(({ mode }) => mode)).toEqual(["url", "url"]);
  });

  test("sampling and roots", async () => {
    expect(await callTool("trigger-sampling-request", { prompt: "Summarize." })).toContain("Errands.");
    expect(await callTool("get-roots-list")).toContain(ROOTS[0].uri);
    await peer.client.setRoots([{ uri: "file:///other" }]);
    await expect.poll(() => callTool("get-roots-list"), POLL_OPTIONS).toContain("file:///other");
  });

  test("progress and cancellation", async () => {
    const steps = [];
    await callTool(
      "trigger-long-running-operation",
      { duration: 0.03, steps: 3 },
      { onProgress: ({ progress }) => steps.push(progress) },
    );
    expect(steps).toEqual([1, 2, 3]);

    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort() };
    await expect(
      callTool("trigger-long-running-operation", { duration: 2, steps: 100 }, options),
    ).rejects.toMatchObject({
      code: "aborted",
    });
  });

  test("resource updates and logs", async () => {
    const uri = "demo://resource/dynamic/text/1";
    const changes = [];
    await peer.client.setLoggingLevel("debug");
    const watch = await peer.client.watch({ resourceSubscriptions: [uri] }, (change) => changes.push(change));
    await callTool("toggle-subscriber-updates");
    await expect.poll(() => changes, POLL_OPTIONS).toContainEqual({ type: "resource", uri });
    await callTool("toggle-subscriber-updates");
    watch.close();
    await expect.poll(() => peer.logs.map(({ data }) => data).join(), POLL_OPTIONS).toContain("Received Unsubscribe");
  });

  test("a task that requires input, and one that is cancelled", async () => {
    const { task } = await peer.client.startTask({ name: "simulate-research-query", arguments: { topic: "tea" } });
    await peer.client.cancelTask(task);
    expect((await peer.client.getTask(task)).status).toBe("cancelled");

    peer.elicitResults.push({ action: "accept", content: { interpretation: "snake" } });
    expect(await callTool("simulate-research-query", { topic: "python", ambiguous: true })).toContain("python (snake)");
  });

  test("closes with no warnings", async () => {
    await peer.closeAll();
    expect(peer.warnings).toEqual([]);
  });

  if (usesNginx) defineAccessLogTests(peer, "legacy");
  peer.traffic.defineComplianceTests("client");
}
