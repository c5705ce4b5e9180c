// Runs the official clients through `tap`, and then against `replay` after the server has stopped.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request as send } from "node:http";
import { join } from "node:path";
import * as v2 from "@modelcontextprotocol/client";
import * as v2Stdio from "@modelcontextprotocol/client/stdio";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as v1 from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished, test } from "vitest";
import { decode, loadTrace } from "../../src/wire/index.ts";
import { CLI_PATH, createTempDirectory, startCli } from "../../test/support/cli.ts";
import { startPeer } from "./support/servers.ts";

const HANDLERS = [
  [
    "elicitation/create",
    v1.ElicitRequestSchema,
    ({ params }) => {
      const [name] = Object.keys(params.requestedSchema.properties);
      return { action: "accept", content: { [name]: { note_id: "n2", minutes: 5 }[name] } };
    },
  ],
  [
    "sampling/createMessage",
    v1.CreateMessageRequestSchema,
    () => ({ role: "assistant", model: "m", content: { type: "text", text: "Errands ☕" } }),
  ],
  ["roots/list", v1.ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///project" }] })],
];

/** Sends requests in both directions. `name` and `pingCount` vary the client's identity and its request ids. */
async function runScenario(sdk, era, server, { name = "first", pingCount = 0 } = {}) {
  const capabilities = { elicitation: { form: {} }, sampling: {}, roots: {} };
  const modernOptions = era === "modern" && { versionNegotiation: { mode: "auto" } };
  const client = new (sdk === "v1" ? V1Client : v2.Client)({ name, version: "1" }, { capabilities, ...modernOptions });
  for (const [method, schema, handler] of HANDLERS) client.setRequestHandler(sdk === "v1" ? schema : method, handler);
  const changes = new Set();
  client.fallbackNotificationHandler = async ({ method }) =>
    void (/changed|updated/.test(method) && changes.add(method));

  const [Stdio, Http] =
    sdk === "v1"
      ? [StdioClientTransport, StreamableHTTPClientTransport]
      : [v2Stdio.StdioClientTransport, v2.StreamableHTTPClientTransport];
  if (server.command) await client.connect(new Stdio({ ...server, stderr: "ignore" }));
  else await client.connect(new (server.url.endsWith("/sse") ? SSEClientTransport : Http)(new URL(server.url)));
  const callTool = (tool, args = {}, options = {}) => {
    const params = { name: tool, arguments: args };
    return sdk === "v1" ? client.callTool(params, undefined, options) : client.callTool(params, options);
  };

  try {
    for (let count = 0; count < pingCount; count++) await (era === "modern" ? client.listPrompts() : client.ping());
    const results = [
      sdk === "v1" ? "legacy" : client.getProtocolEra(),
      await client.listTools(),
      await client.listPrompts(),
      await Promise.all([
        callTool("add", { a: 2, b: 3 }),
        callTool("add", { b: 1, a: 1 }),
        callTool("get_note", { note_id: "n9" }),
      ]),
      await callTool("search_notes", { query: "mïlk 😀" }),
      await client.readResource({ uri: "notes://icon.png" }),
      await callTool("draft_reminder"),
      await callTool("summarize_notes"),
      await callTool("list_roots"),
      await callTool("count", { to: 2, delay_ms: 5 }, { onprogress() {} }),
    ];
    if (era === "modern") await client.listen({ toolsListChanged: true, resourceSubscriptions: ["notes://n1"] });
    else await client.subscribeResource({ uri: "notes://n1" });
    await callTool("touch");
    await expect
      .poll(() => [...changes], { timeout: 20_000 })
      .toEqual(expect.arrayContaining(["notifications/tools/list_changed", "notifications/resources/updated"]));
    return results;
  } finally {
    await client.close();
  }
}

/** Starts a proxy to `url` that records every body, so that the two sides of the tap can be compared. */
async function startRecordingProxy(url) {
  const exchanges = [];
  const proxy = createServer((request, response) => {
    const exchange = { sent: "", received: "" };
    exchanges.push(exchange);
    const { method, headers } = request;
    const upstreamRequest = send(new URL(request.url, url), { method, headers }, (upstreamResponse) => {
      response.writeHead(upstreamResponse.statusCode, upstreamResponse.headers).flushHeaders();
      // A client may close a 202 response without reading the "Accepted" body that some servers send.
      if (upstreamResponse.statusCode !== 202)
        upstreamResponse.on("data", (chunk) => (exchange.received += chunk.toString("latin1")));
      upstreamResponse.pipe(response);
    });
    request.on("data", (chunk) => (exchange.sent += chunk.toString("latin1"))).pipe(upstreamRequest);
    upstreamRequest.on("error", () => response.destroy());
    response.on("close", () => response.writableEnded || upstreamRequest.destroy());
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => void proxy.close().closeAllConnections());
  const getBodies = () => exchanges.map(({ sent, received }) => `${sent}\n${received}`).sort();
  return { url: `http://127.0.0.1:${proxy.address().port}${new URL(url).pathname}`, getBodies };
}

async function startListeningCli(args) {
  const cli = startCli([...args, "--listen", "0"]);
  const [, url] = await cli.waitFor(/^(http:\S+)\n/);
  return { ...cli, url };
}

async function runStdioTap(sdk, era, server, directory) {
  // `tee` captures each side's input and output. It appends, because the v2 client probes in a separate process.
  const createTeeArgs = (side) => ["-c", `tee -a ${side}.in | "$@" | tee -a ${side}.out`, "sh"];
  const tap = [
    process.execPath,
    CLI_PATH,
    "tap",
    "--record",
    "trace.jsonl",
    "--",
    "sh",
    ...createTeeArgs("server"),
    server.command,
    ...server.args,
  ];
  const results = await runScenario(sdk, era, {
    command: "sh",
    args: [...createTeeArgs("client"), ...tap],
    cwd: directory,
  });

  const readCapture = (name) => readFileSync(join(directory, name), "latin1");
  expect(readCapture("client.in")).toContain("tools/call");
  await expect.poll(() => readCapture("server.in")).toBe(readCapture("client.in"));
  await expect.poll(() => readCapture("client.out")).toBe(readCapture("server.out"));
  return results;
}

async function runHttpTap(sdk, era, server, directory) {
  const serverProxy = await startRecordingProxy(server.url);
  const tap = await startListeningCli(["tap", "--record", join(directory, "trace.jsonl"), "-s", serverProxy.url]);
  const clientProxy = await startRecordingProxy(tap.url);
  const results = await runScenario(sdk, era, { url: clientProxy.url });

  expect(clientProxy.getBodies().join()).toContain("tools/call");
  await expect.poll(clientProxy.getBodies).toEqual(serverProxy.getBodies());
  tap.child.kill("SIGINT");
  await tap.done;
  return results;
}

test.skipIf(process.platform === "win32").each([
  ["v1", "legacy", "stdio"],
  ["v1", "legacy", "http"],
  ["v1", "legacy", "sse"],
  ["v2", "legacy", "stdio"],
  ["v2", "legacy", "http"],
  ["v2", "modern", "stdio"],
  ["v2", "modern", "http"],
])(
  "the %s client, %s, on %s: tap forwards every byte unchanged, and replay returns the same results",
  async (sdk, era, transport) => {
    const directory = createTempDirectory();
    const peer = await startPeer(era === "modern" ? "v2" : "v1", transport);
    onTestFinished(peer.stop);
    const liveResults = await (transport === "stdio" ? runStdioTap : runHttpTap)(sdk, era, peer.server, directory);
    peer.stop();
    expect(liveResults[0]).toBe(era);
    expect(JSON.stringify(liveResults)).toContain("In 5 minutes: Call the bank");

    // The probe process wrote the first file, so the scenario is in the second.
    const isProbed = era === "modern" && transport === "stdio";
    const traces = (isProbed ? ["trace.jsonl", "trace-2.jsonl"] : ["trace.jsonl"]).map((name) => join(directory, name));
    expect(decode(await loadTrace(traces.at(-1))).length).toBeGreaterThan(25);

    const secondClient = { name: "second", pingCount: 3 };
    expect(
      await runScenario(sdk, era, { command: process.execPath, args: [CLI_PATH, "replay", ...traces] }, secondClient),
    ).toEqual(liveResults);
    const { url } = await startListeningCli(["replay", ...traces]);
    expect(await runScenario(sdk, era, { url }, secondClient)).toEqual(liveResults);
    expect(await runScenario(sdk, era, { url }, { name: "third" })).toEqual(liveResults);
  },
  120_000,
);
