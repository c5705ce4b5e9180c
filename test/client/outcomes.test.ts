// A tool call is retried only when that is safe, and its error reports whether the tool may have run.
import { expect, onTestFinished, test, vi } from "vitest";
import {
  captureRejection,
  createStdioServer,
  getResultText,
  openClient,
  startHttpServer,
} from "../support/scripted.ts";

const writeCall = { name: "write" };
const initializeWithSession = (_, io) => io.res.setHeader("mcp-session-id", `s${io.countCall()}`) && io.plain();
const formatError = (id, message) => JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32000, message } });

test.each([
  [400, (id) => formatError(id, "unknown checkout session id")],
  [400, () => formatError(null, "Session expired. Log in to the bank again.")],
  [400, () => "invalid session id cs_123"],
  [404, (id) => formatError(id, "Session not found")],
  [404, () => '{"detail":"Order not found"}'],
])("a tool's own error with status %i is not a session expiry (%#)", async (status, formatBody) => {
  const handleCall = (_, io) => io.status(status, formatBody(io.id));
  const { client, getSentMessages } = await openClient(
    startHttpServer("legacy", { initialize: initializeWithSession, "tools/call": handleCall }),
  );
  expect((await captureRejection(client.callTool(writeCall))).status).toBe(status);
  expect([getSentMessages("tools/call").length, getSentMessages("initialize").length]).toEqual([1, 1]);
});

test("a failed call that also ends the session is not retried, and the next call starts a new session", async () => {
  const { client, getSentMessages } = await openClient(
    startHttpServer("legacy", {
      initialize: initializeWithSession,
      "tools/call": (_, io) => (io.countCall() === 1 ? io.status(400, formatError(io.id, "Logged out")) : io.plain()),
      ping: (_, io) => io.status(400, formatError(io.id, "No valid session")),
    }),
  );
  expect((await captureRejection(client.callTool(writeCall))).rpc.message).toBe("Logged out");
  expect(getSentMessages("tools/call")).toHaveLength(1);
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
  expect(getSentMessages("initialize")).toHaveLength(2);
});

test.each([
  [400, (id) => formatError(id, "Sitzung unbekannt")],
  [404, (id) => `no such session (request ${id})`],
])("a session expiry with status %i is verified by ping, regardless of its message", async (status, formatBody) => {
  const rejectFirstSession = (_, io) =>
    io.req.headers["mcp-session-id"] === "s1" ? io.status(status, formatBody(io.id)) : io.plain();
  const { client, warnings } = await openClient(
    startHttpServer("legacy", {
      initialize: initializeWithSession,
      "tools/call": rejectFirstSession,
      ping: rejectFirstSession,
    }),
  );
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
  expect(warnings.map(({ code }) => code)).toEqual(["server_restarted"]);
});

test.each([
  ["a 504", (_, io) => io.status(504), true],
  ["a 502 with a JSON-RPC error", (_, io) => io.status(502, formatError(io.id, "upstream reset")), true],
  ["a timeout", () => {}, true],
  ["an oversized result", (_, io) => io.text("x".repeat(20_000)), true],
  ["a lost connection", (_, io) => void io.res.destroy(), true],
  ["a 429", (_, io) => io.status(429), undefined],
  ["the server's own error", (_, io) => io.fail(-32602, "No such tool"), undefined],
])("mayHaveRun and the error message are correct after %s", async (_, handleCall, expected) => {
  const { client } = await openClient(startHttpServer("modern", { "tools/call": handleCall }), {
    limits: { maxMessageBytes: 10_000 },
  });
  await client.listTools();
  const error = await captureRejection(client.callTool(writeCall, { timeoutMs: 500 }));
  expect([error.mayHaveRun, error.message.includes("may have run")]).toEqual([expected, expected === true]);
});

test("a call that is aborted in the queue has mayHaveRun false", async () => {
  const { client } = await openClient(startHttpServer("modern", { "tools/call": () => {} }), {
    limits: { maxSockets: 1 },
  });
  await client.listTools();
  const signal = AbortSignal.timeout(100);
  const errors = await Promise.all([1, 2].map(() => captureRejection(client.callTool(writeCall, { signal }))));
  expect(errors.map(({ mayHaveRun }) => mayHaveRun)).toEqual([true, false]);
});

const exitAfterCall = { "tools/call": (_, io) => setTimeout(() => process.exit(3), 10) && io.plain() };
const waitForExit = (events, exitCount) =>
  vi.waitFor(() => expect(events.filter(({ type }) => type === "exit")).toHaveLength(exitCount), 10_000);

test("every restart of a server that exited between calls reports a warning", async () => {
  const { client, events, warnings } = await openClient(createStdioServer("modern", exitAfterCall));
  for (const exitCount of [1, 2, 3]) {
    await client.callTool(writeCall);
    await waitForExit(events, exitCount);
  }
  const expected = { code: "server_restarted", message: expect.stringContaining("exit code 3") };
  expect(warnings).toEqual([expected, expected]);
});

test("without onWarning, a restart is a process warning", async () => {
  const emitWarning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => emitWarning.mockRestore());
  const { client, events } = await openClient(createStdioServer("modern", exitAfterCall), { onWarning: undefined });
  await client.callTool(writeCall);
  await waitForExit(events, 1);
  await client.callTool(writeCall);
  expect(emitWarning.mock.calls[0][1].code).toBe("server_restarted");
});

test.each([
  ["throws", () => JSON.parse("")],
  ["rejects", async () => JSON.parse("")],
])("a handler that %s does not fail the call or crash the process", async (_, handler) => {
  const emitWarning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => emitWarning.mockRestore());
  const handleCall = (params, io) => {
    io.write("not a message");
    io.notify("notifications/message", { level: "info", data: "hello" });
    io.notify("notifications/other", {});
    io.notify("notifications/progress", { progressToken: params._meta.progressToken, progress: 1 });
    return io.plain();
  };
  const options = { onWarning: handler, onLog: handler, onNotification: handler, observer: handler };
  const { client } = await openClient(createStdioServer("modern", { "tools/call": handleCall }), options);
  expect(getResultText(await client.callTool(writeCall, { onProgress: handler }))).toBe("done");
  expect(emitWarning.mock.calls[0][0]).toContain("onWarning threw");
});

test.each([200, 400])("an error with status %i keeps its data when redaction changes it", async (status) => {
  const data = { count: 73915528, key: "73915528", detail: 'denied for pw "73915528"', nested: [{ ok: false }] };
  const handleCall = (_, io) =>
    io.status(status, JSON.stringify({ jsonrpc: "2.0", id: io.id, error: { code: 1, message: "No", data } }), {
      "content-type": "application/json",
    });
  const { client } = await openClient({
    ...(await startHttpServer("modern", { "tools/call": handleCall })),
    headers: { "X-Password": "73915528" },
  });
  const { rpc } = await captureRejection(client.callTool(writeCall));
  expect([Object.keys(rpc.data), rpc.data.nested]).toEqual([Object.keys(data), data.nested]);
});

test("a log message is redacted", async () => {
  const logs = [];
  const handleCall = (_, io) => {
    io.notify("notifications/message", { level: "info", data: { text: `using ${process.argv[4]}` } });
    return io.plain();
  };
  const server = createStdioServer("modern", { "tools/call": handleCall });
  server.args.push("planted-7c1f9e");
  const { client } = await openClient(server, { secrets: ["planted-7c1f9e"], onLog: ({ data }) => logs.push(data) });
  await client.callTool(writeCall);
  expect(logs).toEqual([{ text: "using [redacted]" }]);
});

test.each([
  [{ env: { DB_PASSWORD: "correct horse" } }, {}],
  [{ env: { DB_URL: "postgres://me:%63orrect%20%68orse@db/x" } }, {}],
  [{}, { secrets: ["correct horse"] }],
])("a secret that consists of dictionary words is redacted from an error (%#)", async (settings, options) => {
  const handleCall = (_, io) => io.fail(1, atob("V3JvbmcgcGFzc3dvcmQgY29ycmVjdCBob3JzZQ=="));
  const { client } = await openClient(createStdioServer("modern", { "tools/call": handleCall }, settings), options);
  expect((await captureRejection(client.callTool(writeCall))).rpc.message).toBe("Wrong password [redacted]");
});
