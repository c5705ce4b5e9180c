import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/index.ts";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import { serveHttp } from "../../src/server/http.ts";
import { createNotesDefinition } from "../../src/server/notes-server.ts";
import { Server } from "../../src/server/server.ts";
import { replay, Tracer, toFrames } from "../../src/wire/index.ts";
import { editJson } from "../../src/wire/replay/json-edit.ts";
import { Replay } from "../../src/wire/replay/replay.ts";
import { replayOnHttp, replayOnLines } from "../../src/wire/replay/serve.ts";
import {
  createClientLine,
  createNotification,
  createRequest,
  createResult,
  createServerLine,
  formatSseEvent,
  JSON_TYPE,
  SSE,
} from "../support/frames.ts";

/** Returns a function that sends one message and resolves with the resulting output lines. */
function startLineReplay(frames, hooks = {}) {
  const lines = [];
  const process = new Replay(toFrames(frames), hooks).openLines({
    write: (line) => lines.push(line),
    exit: (code) => lines.push(`exit ${code}`),
  });
  return async (message) => {
    process.receive(JSON.stringify(message));
    await new Promise(setImmediate);
    return lines.splice(0);
  };
}

async function startListener(handler, path = "/") {
  const listener = await listenOnLoopback(0, handler);
  onTestFinished(listener.close);
  return listener.origin + path;
}

const createCall = (id, args, _meta?) => createRequest(id, "tools/call", { name: "t", arguments: args, _meta });
const toJson = JSON.stringify;

describe("an interaction that cannot be replayed", () => {
  test("fails its request on lines", async () => {
    const beforeFrame = () => Promise.reject(new Error("No."));
    const send = startLineReplay([createClientLine(createCall(1, {})), createServerLine(createResult(1, {}))], {
      beforeFrame,
    });
    expect(JSON.parse((await send(createCall(7, {})))[0])).toMatchObject({
      id: 7,
      error: { message: expect.stringMatching(/cannot be replayed/) },
    });
  });

  test("destroys a response that has started, and later requests succeed", async () => {
    const head = { type: "response", status: 200, headers: SSE };
    const frames = toFrames([
      { type: "request", method: "POST", url: "http://a.test/", body: createCall(1, {}) },
      head,
      head,
    ]);
    const url = await startListener(new Replay(frames).handle);
    const post = async (message) => (await fetch(url, { method: "POST", body: toJson(message) })).text();
    await expect(post(createCall(1, {}))).rejects.toThrow();
    expect(await post(createRequest(2, "ping"))).toContain('"result"');
  });
});

describe("matching", () => {
  test("ids, key order and identity may differ, and everything else is replayed as recorded", async () => {
    const send = startLineReplay([
      createServerLine("banner"),
      createClientLine(createCall(1, { a: 1, b: { c: 2, d: 3 } }, { progressToken: "old", who: "first" })),
      createServerLine(createNotification("notifications/progress", { progressToken: "old", progress: 1 })),
      createServerLine(
        '{ "result": {"id": 1, "big": 12345678901234567890, "e": "\\u00e9"}, "id": 1, "jsonrpc": "2.0" }\r',
      ),
    ]);
    expect(await send(createCall("x", { b: { d: 3, c: 2 }, a: 1 }, { progressToken: 7 }))).toEqual([
      "banner",
      toJson(createNotification("notifications/progress", { progressToken: 7, progress: 1 })),
      '{ "result": {"id": 1, "big": 12345678901234567890, "e": "\\u00e9"}, "id": "x", "jsonrpc": "2.0" }\r',
    ]);
    expect(await send(createCall(9, { a: 1, b: { c: 2, d: 3 } })), "no token, so no progress").toHaveLength(1);
  });

  test("overlapping calls each get their own response, and repeated calls are answered in order", async () => {
    const send = startLineReplay([
      createClientLine(createCall(1, { n: 1 })),
      createClientLine(createCall(2, { n: 2 })),
      createServerLine(createResult(2, "two")),
      createServerLine(createResult(1, "one")),
      createClientLine(createCall(3, { n: 1 })),
      createServerLine(createResult(3, "again")),
    ]);
    const results = [];
    for (const n of [1, 1, 2, 1]) results.push(JSON.parse((await send(createCall(n, { n })))[0]).result);
    expect(results).toEqual(["one", "again", "two", "again"]);
  });

  test("a call that is pending during 40,000 others gets its own response", async () => {
    const others = Array.from({ length: 40_000 }, (_, index) => createClientLine(createRequest(index + 2, "ping")));
    const send = startLineReplay([
      createClientLine(createCall(1, {})),
      ...others,
      createServerLine(createResult(1, "done")),
    ]);
    expect(await send(createCall("x", {}))).toEqual([toJson(createResult("x", "done"))]);
  });

  test("the error for an unmatched request quotes the nearest recorded request", async () => {
    const send = startLineReplay([
      createClientLine(createCall(1, { city: "Rome" })),
      createServerLine(createResult(1, {})),
      createClientLine(createCall(2, { city: "Oslo", days: 2 })),
      createServerLine(createResult(2, {})),
    ]);
    expect(JSON.parse((await send(createCall(5, { city: "Oslo", days: 3 })))[0])).toMatchObject({
      id: 5,
      error: { code: -32602, message: expect.stringMatching(/"days":3.*nearest is frame 3: tools\/call .*"days":2/) },
    });
    expect(JSON.parse((await send(createRequest(6, "prompts/list")))[0]).error.code).toBe(-32601);
    expect(await send(createRequest(7, "ping"))).toEqual([toJson(createResult(7, {}))]);
    expect(await send(createNotification("notifications/initialized"))).toEqual([]);
  });

  test("a placeholder matches the live secret, and nothing beyond it", async () => {
    const send = startLineReplay([
      createClientLine(createCall(1, { key: "k=__redacted_1__", z: "1" })),
      createServerLine(createResult(1, {})),
    ]);
    expect(await send(createCall(2, { key: "k=live", z: "1" }))).toEqual([toJson(createResult(2, {}))]);
    expect((await send(createCall(3, { key: "k=live", other: "x", z: "1" })))[0]).toContain("nearest");
  });

  test("an id type conversion, the ids of a batch and a crash are replayed", async () => {
    const send = startLineReplay([
      createClientLine(createRequest(1, "a")),
      createServerLine(createResult("1", {})),
      createClientLine([createRequest(2, "b"), createRequest(3, "c")]),
      createServerLine([createResult(3, "c"), createResult(2, "b")]),
      createClientLine(createRequest(4, "d")),
      { type: "exit", code: 3 },
    ]);
    expect(await send(createRequest(8, "a"))).toEqual([toJson(createResult("8", {}))]);
    expect(await send([createRequest("b", "b"), createRequest("c", "c")])).toEqual([
      toJson([createResult("c", "c"), createResult("b", "b")]),
    ]);
    expect(await send(createRequest(9, "d"))).toEqual(["exit 3"]);
  });

  test("a result waits for the response to the server's request, and is an error if that response differs", async () => {
    const elicitation = createRequest(0, "elicitation/create", { message: "Sure?" });
    const send = startLineReplay([
      createClientLine(createCall(1, {})),
      createServerLine(elicitation),
      createClientLine(createResult(0, { action: "accept" })),
      createServerLine(createResult(1, "done")),
    ]);
    expect(await send(createCall(5, {}))).toEqual([toJson(elicitation)]);
    expect(await send(createResult(0, { action: "accept" }))).toEqual([toJson(createResult(5, "done"))]);
    await send(createCall(6, {}));
    expect(JSON.parse((await send(createResult(0, { action: "decline" })))[0])).toMatchObject({
      id: 6,
      error: { message: expect.stringMatching(/decline.*accept/) },
    });
  });

  test("a request nested too deeply to compare gets an error", () => {
    const nestedRequest = `{"jsonrpc":"2.0","id":1,"method":"a","params":{"a":${"[".repeat(100_000)}${"]".repeat(100_000)}}}`;
    const lines = [];
    new Replay(toFrames([createClientLine(nestedRequest), createServerLine(createResult(1, {}))]))
      .openLines({ write: (line) => lines.push(line) })
      .receive(nestedRequest);
    expect(lines).toEqual([expect.stringContaining("nested too deeply")]);
  });

  test("a trace with several servers requires the server option", () => {
    const frames = toFrames(
      ["a", "b"].flatMap((label, channel) =>
        [createClientLine(createRequest(1, "x")), createServerLine(createResult(1, label))].map((frame) => ({
          ...frame,
          channel,
          server: label,
        })),
      ),
    );
    expect(() => replayOnLines(frames, {})).toThrow('contains the servers "a", "b"');
    const lines = [];
    replayOnLines(frames, { server: "b" })
      .openLines({ write: (line) => lines.push(line) })
      .receive(toJson(createRequest(1, "x")));
    expect(lines).toEqual([toJson(createResult(1, "b"))]);
    expect(() => replayOnLines([], {})).toThrow("nothing to replay");
  });
});

test("editing an id changes no other character, in any JSON and any SSE framing", async () => {
  await fc.assert(
    fc.property(fc.jsonValue(), fc.boolean(), (value, isSseEvent) => {
      const formatMessage = (id) => {
        const text = toJson({ before: [value, { id: 1 }], id, after: value }, null, 1);
        return isSseEvent ? `id: {"id":1\r\n: "\r\n${text.replace(/^/gm, "data: ")}\n\n` : text;
      };
      expect(editJson(formatMessage(1), [{ path: ["id"], getLiveValue: () => "live" }], isSseEvent)).toBe(
        formatMessage("live"),
      );
    }),
    { seed: 1 },
  );
});

describe("HTTP", () => {
  const post = (channel, body) => ({ type: "request", channel, method: "POST", url: "https://a.test/mcp", body });
  const send = (url, body) => fetch(url, { method: "POST", body: toJson(body) });

  test("status, headers and framing are kept, and the login is omitted", async () => {
    const formatStream = (id) =>
      `: hi\r\n\r\nid: 4\r\ndata: {"jsonrpc":"2.0",\r\ndata: "id":${id},"result":{}}\r\n\r\n`;
    const { handler, path } = replayOnHttp(
      toFrames([
        post(1, createRequest(1, "a")),
        { type: "response", status: 401 },
        { type: "end", by: "server" },
        post(2, createRequest(1, "a")),
        { type: "response", status: 200, headers: { ...SSE, "mcp-session-id": "s", "content-length": "3" } },
        ...formatStream(1)
          .match(/.{1,7}/gs)
          .map((text) => ({ type: "body", text })),
        { type: "end", by: "server" },
      ]),
      {},
    );
    const url = await startListener(handler, path);
    const response = await send(url, createRequest(12345, "a"));
    expect([path, response.headers.get("mcp-session-id"), await response.text()]).toEqual([
      "/mcp",
      "s",
      formatStream(12345),
    ]);
    expect((await (await send(url, createRequest(2, "b"))).json()).error.message).toContain("nearest is frame 4");
    expect((await fetch(url)).status).toBe(405);
  });

  test("a network failure is replayed, and a body that the recorded client aborted is ended", async () => {
    const { handler } = replayOnHttp(
      toFrames([
        post(1, createRequest(1, "a")),
        { type: "response", status: 200, headers: SSE },
        { type: "end", by: "network" },
        post(2, createRequest(2, "b")),
        { type: "response", status: 200, headers: JSON_TYPE },
        { type: "body", text: createResult(2, {}) },
        { type: "end", by: "client" },
      ]),
      {},
    );
    const url = await startListener(handler);
    await expect((await send(url, createRequest(1, "a"))).text()).rejects.toThrow();
    expect(await (await send(url, createRequest(1, "b"))).json()).toEqual(createResult(1, {}));
  });

  test.each([["s1", "s2"], []])(
    "clients that used the same id concurrently each get their own response on lines (%#)",
    async (...sessions) => {
      const createRequestFrame = (channel, method) => ({
        ...post(channel, createRequest(1, method)),
        headers: sessions[channel - 1] ? { "mcp-session-id": sessions[channel - 1] } : {},
      });
      const createResponseFrames = (channel) => [
        { type: "response", channel, status: 200, headers: JSON_TYPE },
        { type: "body", text: createResult(1, { channel }) },
        { type: "end", by: "server" },
      ];
      const lines = [];
      const frames = toFrames([
        createRequestFrame(1, "a"),
        createRequestFrame(2, "b"),
        ...createResponseFrames(1),
        ...createResponseFrames(2),
      ]);
      const process = replayOnLines(frames, {}).openLines({ write: (line) => lines.push(JSON.parse(line)) });
      process.receive(toJson(createRequest(7, "a")));
      process.receive(toJson(createRequest(8, "b")));
      expect(lines).toEqual([createResult(7, { channel: 1 }), createResult(8, { channel: 2 })]);
    },
  );

  test("an event waits for its stream to be opened", async () => {
    const changed = formatSseEvent(createNotification("notifications/tools/list_changed"));
    const { handler } = replayOnHttp(
      toFrames([
        { type: "request", channel: 1, method: "GET", url: "/" },
        { type: "response", status: 200, headers: SSE },
        post(2, createNotification("trigger")),
        { type: "response", status: 202 },
        { type: "body", channel: 1, text: changed },
        { type: "end", by: "server" },
      ]),
      {},
    );
    const url = await startListener(handler);
    await send(url, createNotification("trigger"));
    expect(await (await fetch(url)).text()).toBe(changed);
  });
});

describe.each([
  ["modern", "/mcp"],
  ["legacy", "/mcp"],
  ["legacy", "/sse"],
])("a recording of the %s era at %s", (mode, path) => {
  async function runScenario(target, observer?) {
    const onElicit = () => ({ action: "accept", content: {} });
    await using mcp = await connect(target, { mode: path === "/sse" ? "auto" : mode, onElicit, observer });
    const progress = [];
    const changed = new Promise((resolve) =>
      mcp
        .watch({ resourcesListChanged: true }, resolve)
        .then(() => mcp.callTool({ name: "save_note", arguments: { text: "x" } })),
    );
    return [
      await changed,
      mcp.era,
      await mcp.callTool({ name: "draft_reminder" }),
      await mcp.callTool(
        { name: "count", arguments: { to: 3, delay_ms: 1, hang_up: true } },
        { onProgress: (step) => progress.push(step.progress) },
      ),
      await mcp.callTool({ name: "export_notes", arguments: { delay_ms: 0 } }),
      await mcp.listResources(),
      progress,
    ];
  }

  test("replays the live results as a transport and over HTTP, after the server has closed", async () => {
    const frames = [];
    const httpServer = await serveHttp(new Server(createNotesDefinition(), mode), 0);
    const live = await runScenario(
      { url: new URL(path, httpServer.url) },
      new Tracer((frame) => frames.push(frame)).observer(),
    );
    await httpServer.close();
    expect(live[1]).toBe(mode);

    expect(await runScenario(replay(frames))).toEqual(live);
    const served = replayOnHttp(frames, {});
    const url = await startListener(served.handler, served.path);
    expect(await runScenario({ url })).toEqual(live);

    await using secondClient = await connect({ url }, { mode: path === "/sse" ? "auto" : mode });
    await secondClient.ping();
    await expect(secondClient.callTool({ name: "unknown_tool" })).rejects.toMatchObject({
      code: "rpc_error",
      message: expect.stringContaining("The nearest is frame"),
    });
  });
});
