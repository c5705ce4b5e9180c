import { expect, test, vi } from "vitest";
import { connect } from "../../src/index.ts";
import { captureRejection, getResultText, openClient, startHttpServer } from "../support/scripted.ts";

const writeCall = { name: "write" };
const waitUntil = (assertion) => vi.waitFor(assertion, 10_000);

test("the timeout of one call does not fail another call that waits for the same tools/list", async () => {
  const { promise, resolve } = Promise.withResolvers();
  const { client } = await openClient(
    startHttpServer("modern", { "tools/list": (_, io) => promise.then(() => io.plain()) }),
  );
  const shortTimeoutCalls = [{ timeoutMs: 20 }, { totalTimeoutMs: 20 }].map((limit) =>
    captureRejection(client.callTool(writeCall, limit)),
  );
  const defaultTimeoutCall = client.callTool(writeCall).then(getResultText, String);
  expect((await Promise.all(shortTimeoutCalls)).map(({ limit }) => limit)).toEqual(["timeoutMs", "totalTimeoutMs"]);
  resolve();
  expect(await defaultTimeoutCall).toBe("done");
});

test("a lost call is not retried if the tool list cannot be refreshed", async () => {
  const { client, getSentMessages } = await openClient(
    startHttpServer("modern", {
      "tools/list": (_, io) => (io.countCall() === 1 ? io.plain() : io.fail(-32603, "Not now")),
      "tools/call": (_, io) => void io.res.destroy(),
    }),
  );
  expect((await captureRejection(client.callTool({ name: "read" }))).code).toBe("outcome_unknown");
  expect(getSentMessages("tools/call")).toHaveLength(1);
});

test("calls that wait for tools/list send their original arguments", async () => {
  const { client } = await openClient(
    startHttpServer("modern", { "tools/call": (params, io) => io.text(params.arguments.n) }),
  );
  const args = { n: 0 };
  const calls = [];
  for (args.n = 0; args.n < 3; args.n++) calls.push(client.callTool({ ...writeCall, arguments: args }));
  expect((await Promise.all(calls)).map(getResultText)).toEqual(["0", "1", "2"]);
});

test("aborting connect() while a custom transport opens closes the transport", async () => {
  const pendingTransport = Promise.withResolvers();
  const close = vi.fn();
  const abortController = new AbortController();
  const openTransport = () => {
    abortController.abort();
    return pendingTransport.promise;
  };
  expect((await captureRejection(connect({ transport: openTransport }, { signal: abortController.signal }))).code).toBe(
    "aborted",
  );
  pendingTransport.resolve({ send() {}, close });
  await waitUntil(() => expect(close).toHaveBeenCalledOnce());
});

test("a custom transport that reports closed() while it opens is closed", async () => {
  const close = vi.fn();
  const openTransport = async (receiver) => {
    receiver.closed();
    await new Promise(setImmediate);
    return { send() {}, close };
  };
  await captureRejection(connect({ transport: openTransport }, { mode: "legacy" }));
  expect(close).toHaveBeenCalledOnce();
});

test("aborting the handshake deletes the session", async () => {
  const abortController = new AbortController();
  const handleDelete = vi.fn((_, io) => io.status(200));
  const server = await startHttpServer("legacy", {
    initialize: (_, io) => io.res.setHeader("mcp-session-id", "s") && io.plain(),
    "logging/setLevel": () => abortController.abort(),
    DELETE: handleDelete,
  });
  await captureRejection(connect(server, { signal: abortController.signal, logLevel: "info" }));
  expect(handleDelete).toHaveBeenCalledOnce();
});

test("a legacy resources/unsubscribe completes before the next resources/subscribe", async () => {
  const order = [];
  const { client, getSentMessages } = await openClient(
    startHttpServer("legacy", {
      "resources/subscribe": () => order.push("on") && {},
      "resources/unsubscribe": (_, io) => io.sleep(100).then(() => order.push("off") && {}),
    }),
  );
  const watchResource = () => client.watch({ resourceSubscriptions: ["a"] }, () => {});
  (await watchResource()).close();
  await vi.waitFor(() => expect(getSentMessages("resources/unsubscribe")).toHaveLength(1), {
    interval: 1,
    timeout: 10_000,
  });
  await watchResource();
  expect(order).toEqual(["on", "off", "on"]);
});

test.each([
  ["a gateway's 404", (io) => io.status(404)],
  ["an event that exceeds maxMessageBytes", (io) => io.stream(`data: ${"x".repeat(20_000)}\n\n`)],
])("a legacy watch is restored after %s on the GET stream", async (_, injectFault) => {
  const handleGet = (_, io) => {
    const count = io.countCall();
    if (count === 2) return injectFault(io);
    io.stream(":\n\n");
    io.state.stream = io.res;
    if (count === 3) io.notify("notifications/tools/list_changed");
  };
  const handlePing = (_, io) => io.state.stream.end() && {};
  const { client } = await openClient(startHttpServer("legacy", { GET: handleGet, ping: handlePing }), {
    limits: { maxMessageBytes: 10_000 },
  });
  const changes = [];
  await client.watch({ toolsListChanged: true }, (change) => changes.push(change.type));
  await client.ping();
  await waitUntil(() => expect(changes.slice(-2)).toEqual(["restored", "tools"]));
});

test("a legacy watch reports restored when the GET stream opens after an initial 503", async () => {
  let isWatching = false;
  const { client } = await openClient(
    startHttpServer("legacy", { GET: (_, io) => (isWatching ? io.stream(":\n\n") : io.status(503)) }),
  );
  const changes = [];
  await client.watch({ toolsListChanged: true }, (change) => changes.push(change.type));
  isWatching = true;
  await waitUntil(() => expect(changes).toEqual(["restored"]));
});
