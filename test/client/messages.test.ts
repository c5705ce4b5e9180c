import { readFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { connect } from "../../src/index.ts";
import { VERSION } from "../../src/protocol/version.ts";
import {
  captureRejection,
  createStdioServer,
  getResultText,
  openClient,
  startHttpServer,
} from "../support/scripted.ts";
import { createResponder } from "../support/scripted-server.mjs";

const writeCall = { name: "write" };
const createTool = (name) => ({ name, inputSchema: { type: "object" } });

test("VERSION equals the version in package.json", () => {
  expect(VERSION).toBe(JSON.parse(readFileSync("package.json", "utf8")).version);
});

test("string ids, batches and null fields are accepted, and nulls in payloads are kept", async () => {
  const { client, getSentMessages } = await openClient(
    startHttpServer("legacy", {
      "tools/list": () => ({
        nextCursor: null,
        tools: [{ name: "write", title: null, outputSchema: null, inputSchema: { type: "object", default: null } }],
      }),
      "tools/call": (_, io) => {
        const result = {
          content: [{ type: "text", text: "hi", annotations: null }],
          isError: null,
          structuredContent: { a: null },
        };
        io.write(
          JSON.stringify([
            { jsonrpc: "2.0", method: "notifications/x" },
            { jsonrpc: "2.0", id: String(io.id), result },
          ]),
        );
      },
    }),
  );
  expect(await client.listTools()).toEqual({
    tools: [{ name: "write", inputSchema: { type: "object", default: null } }],
  });
  expect(await client.callTool({ ...writeCall, arguments: { b: null } })).toEqual({
    content: [{ type: "text", text: "hi" }],
    structuredContent: { a: null },
  });
  expect(getSentMessages("tools/call")[0].params.arguments).toEqual({ b: null });
});

test.each([
  [{ result: { content: "hi" } }],
  [{ result: { content: [{ type: "text" }] } }],
  [{ result: { resultType: "surprise", content: [] } }],
  [{ result: "hi" }],
  [{}],
])("the response %j is rejected as invalid_response", async (fields) => {
  const { client } = await openClient(
    startHttpServer("modern", { "tools/call": (_, io) => io.send({ id: io.id, ...fields }) }),
  );
  expect(await captureRejection(client.callTool(writeCall))).toMatchObject({
    code: "invalid_response",
    fault: "server",
  });
});

test.each([
  [-32602, "caller"],
  [-32603, "server"],
])("JSON-RPC error %i has the fault %s", async (code, fault) => {
  const { client } = await openClient(
    startHttpServer("modern", { "tools/call": (_, io) => io.fail(code, "No", { reason: 1 }) }),
  );
  expect(await captureRejection(client.callTool(writeCall))).toMatchObject({
    code: "rpc_error",
    fault,
    rpc: { code, data: { reason: 1 } },
  });
});

describe("lists", () => {
  test("follow an empty cursor, stop at a repeated cursor, and drop duplicate and invalid items", async () => {
    const listPage = ({ cursor }) =>
      cursor === undefined
        ? { tools: [createTool("a"), { name: "broken" }, null], nextCursor: "" }
        : { tools: [createTool("a"), createTool("b")], nextCursor: "again" };
    const { client, getSentMessages, warnings } = await openClient(
      startHttpServer("modern", { "tools/list": listPage }),
    );
    const { tools, nextCursor } = await client.listTools();
    expect([tools.map(({ name }) => name), nextCursor]).toEqual([["a", "b"], undefined]);
    expect(getSentMessages("tools/list").map(({ params }) => params.cursor)).toEqual([undefined, "", "again"]);
    expect(warnings[0].message).toMatch(/"broken".*no inputSchema/);
    expect(warnings.at(-1).code).toBe("repeated_cursor");
    expect(await client.listTools({}, { onePage: true })).toMatchObject({ tools: [createTool("a")], nextCursor: "" });
    expect(await client.listTools({ cursor: "" })).toMatchObject({
      tools: [createTool("a"), createTool("b")],
      nextCursor: "again",
    });
  });

  test("fail at maxPages", async () => {
    const listEndlessPage = (_, io) => ({ prompts: [], nextCursor: `${io.countCall()}` });
    const { client, getSentMessages } = await openClient(
      startHttpServer("modern", { "prompts/list": listEndlessPage }),
      {
        limits: { maxPages: 5 },
      },
    );
    expect((await captureRejection(client.listPrompts())).limit).toBe("maxPages");
    expect(getSentMessages("prompts/list")).toHaveLength(5);
  });

  test("send no request for a capability that the server did not declare", async () => {
    const { client, getSentMethods } = await openClient(
      startHttpServer("modern", { "server/discover": (_, io) => ({ ...io.plain(), capabilities: { tools: {} } }) }),
    );
    expect(await client.listResources()).toEqual({ resources: [] });
    expect((await captureRejection(client.getPrompt({ name: "p" }))).code).toBe("unsupported");
    expect(getSentMethods()).toEqual(["server/discover", "tools/list"]);
  });
});

describe("timeouts and cancellation", () => {
  const reportProgress = async ({ _meta: { progressToken } }, io) => {
    io.stream();
    io.notify("notifications/progress", { progressToken: "unknown", progress: 99 });
    for (let progress = 1; progress <= 15; progress++) {
      io.notify("notifications/progress", { progressToken, progress, total: null });
      await io.sleep(50);
    }
    return io.plain();
  };

  test("progress resets timeoutMs but not totalTimeoutMs", async () => {
    const { client } = await openClient(startHttpServer("modern", { "tools/call": reportProgress }));
    const progressUpdates = [];
    await client.callTool(writeCall, { timeoutMs: 600, onProgress: (progress) => progressUpdates.push(progress) });
    expect([progressUpdates.length, progressUpdates[0]]).toEqual([15, { progress: 1 }]);
    expect(await captureRejection(client.callTool(writeCall, { totalTimeoutMs: 100 }))).toMatchObject({
      code: "timeout",
      limit: "totalTimeoutMs",
    });
  });

  test.each([
    ["legacy", "stdio", true],
    ["modern", "stdio", true],
    ["legacy", "http", true],
    ["modern", "http", false],
  ])("cancelling in the %s era on %s sends a notification: %s", async (era, transport, sendsNotification) => {
    const deferResult = ({ _meta: { progressToken }, name }, io) => {
      if (name === "read") return io.plain();
      io.stream?.();
      io.state.late = () => io.send({ id: io.id, result: io.text("late") });
      io.notify("notifications/progress", { progressToken, progress: 1 });
    };
    const script = { "tools/call": deferResult, "notifications/cancelled": (_, io) => io.state.late() };
    const { client, getSentMessages, events, warnings } = await openClient(
      { stdio: createStdioServer, http: startHttpServer }[transport](era, script),
    );
    const abortController = new AbortController();
    const error = await captureRejection(
      client.callTool(writeCall, { signal: abortController.signal, onProgress: () => abortController.abort() }),
    );
    expect(error).toMatchObject({ code: "aborted", fault: "caller" });
    expect(getResultText(await client.callTool({ name: "read" }))).toBe("done");
    expect(getSentMessages("notifications/cancelled").map(({ params }) => params.requestId)).toEqual(
      sendsNotification ? [getSentMessages("tools/call")[0].id] : [],
    );
    expect(events.some((event) => event.by === "client")).toBe(transport === "http");
    expect(warnings).toEqual([]);
  });

  test("close() rejects pending and later calls", async () => {
    const { client, getSentMessages } = await openClient(createStdioServer("modern", { "tools/call": () => {} }));
    const call = captureRejection(client.callTool(writeCall));
    await vi.waitFor(() => expect(getSentMessages("tools/call")).toHaveLength(1), 5000);
    await client[Symbol.asyncDispose]();
    expect([(await call).code, (await captureRejection(client.listTools())).code]).toEqual(["closed", "closed"]);
  });

  test("the signal option aborts connect()", async () => {
    const error = await captureRejection(
      connect(createStdioServer("modern", { "*": () => {} }), { signal: AbortSignal.timeout(50) }),
    );
    expect(error.code).toBe("aborted");
  });
});

test("log levels and trace context reach the server in either era", async () => {
  const logAndRespond = (_, io) => {
    io.stream();
    io.notify("notifications/message", { level: "error", data: "oh" });
    return io.plain();
  };
  for (const era of ["legacy", "modern"]) {
    const logs = [];
    const { client, getSentMessages } = await openClient(startHttpServer(era, { "tools/call": logAndRespond }), {
      onLog: (log) => logs.push(log),
    });
    await client.setLoggingLevel("error");
    await client.callTool({ ...writeCall, _meta: { traceparent: "00-1-2-01" } });
    const { _meta } = getSentMessages("tools/call")[0].params;
    expect(_meta).toMatchObject({ traceparent: "00-1-2-01", progressToken: expect.any(Number) });
    expect(_meta["io.modelcontextprotocol/logLevel"] ?? getSentMessages("logging/setLevel").at(-1).params.level).toBe(
      "error",
    );
    expect(logs).toEqual([{ level: "error", data: "oh" }]);
  }
});

test("a custom transport needs only send and close, and is reopened after it closes", async () => {
  const receivers = [];
  const transport = (receiver) => {
    receivers.push(receiver);
    const respond = createResponder("modern", { "x/echo": (params) => ({ echoed: params.a }) });
    return { send: ({ text }) => respond(JSON.parse(text), { write: (json) => receiver.message(json) }), close() {} };
  };
  const { client, getSentMethods } = await openClient({ transport });
  receivers[0].closed();
  expect(await client.request("x/echo", { a: 1 })).toMatchObject({ echoed: 1 });
  expect(getSentMethods()).toEqual(["server/discover", "server/discover", "x/echo"]);
});

test.each([
  [{}, {}, /one of/],
  [{ url: "localhost:3000" }, {}, /http:\/\//],
  [{ command: "x" }, { mode: "new" }, /Invalid mode "new"/],
  [{ command: "x" }, { limits: { timeout: 1 } }, /Unknown limit "timeout"/],
  [{ command: "x" }, { limits: { timeoutMs: Number.NaN } }, /must be a number/],
  [{ command: "x" }, { roots: [{ uri: "/tmp" }] }, /file:\/\//],
])("connect(%j, %j) is rejected as invalid_argument", async (server, options, message) => {
  expect(await captureRejection(connect(server, options))).toMatchObject({
    code: "invalid_argument",
    message: expect.stringMatching(message),
  });
});

test.each([
  ["a timeoutMs of NaN", (client) => client.ping({ timeoutMs: Number.NaN })],
  ["a totalTimeoutMs that is a string", (client) => client.ping({ totalTimeoutMs: "5000" })],
  ["an array as params", (client) => client.request("x/y", [1])],
  ["a circular params object", (client) => client.request("x/y", { circular: globalThis })],
  ["a URI that is not a string", (client) => client.readResource({ uri: 1n })],
])("%s is rejected as invalid_argument", async (_, call) => {
  const { client } = await openClient(createStdioServer("modern"));
  expect((await captureRejection(call(client))).code).toBe("invalid_argument");
});

test("a completion result without completion.values is rejected", async () => {
  const handleDiscover = () => ({ supportedVersions: ["2026-07-28"], capabilities: { completions: {} } });
  const { client } = await openClient(
    startHttpServer("modern", { "server/discover": handleDiscover, "completion/complete": () => ({ values: [] }) }),
  );
  expect((await captureRejection(client.complete({}))).code).toBe("invalid_response");
});
