import { describe, expect, test, vi } from "vitest";
import { captureRejection, getResultText, openClient, startHttpServer } from "../support/scripted.ts";
import { startSseServer, TRANSPORTS } from "../support/transports.ts";

const writeCall = { name: "write" };

describe.each(TRANSPORTS)("on %s", (_, startServer) => {
  const sendSizedResult = ({ arguments: { byteCount, isIdLast } }, io) => {
    const formatResponse = (text) => {
      const result = { resultType: "complete", ...io.text(text) };
      return JSON.stringify(isIdLast ? { result, jsonrpc: "2.0", id: io.id } : { jsonrpc: "2.0", id: io.id, result });
    };
    const paddingBytes = byteCount - formatResponse("").length;
    io.write(formatResponse("世".repeat(Math.floor(paddingBytes / 3)) + "x".repeat(paddingBytes % 3)));
  };

  test("maxMessageBytes counts UTF-8 bytes, and fails that call only", async () => {
    const maxMessageBytes = 200_000;
    const { client, warnings } = await openClient(startServer({ "tools/call": sendSizedResult }), {
      limits: { maxMessageBytes },
    });
    const callWithSize = (byteCount, isIdLast) => client.callTool({ ...writeCall, arguments: { byteCount, isIdLast } });
    for (const [byteCount, isIdLast] of [
      [maxMessageBytes + 1, false],
      [maxMessageBytes * 9, false],
      [maxMessageBytes * 9, true],
    ]) {
      expect((await captureRejection(callWithSize(byteCount, isIdLast))).limit).toBe("maxMessageBytes");
      expect(getResultText(await callWithSize(maxMessageBytes, false))).toContain("世");
    }
    expect(warnings).toEqual([]);
  });

  test("maxNesting fails that call only", async () => {
    const handleCall = ({ arguments: { depth } }, io) => ({
      ...io.text("done"),
      value: JSON.parse("[".repeat(depth) + "]".repeat(depth)),
    });
    const { client } = await openClient(startServer({ "tools/call": handleCall }), { limits: { maxNesting: 50 } });
    expect((await captureRejection(client.callTool({ ...writeCall, arguments: { depth: 49 } }))).limit).toBe(
      "maxNesting",
    );
    expect(getResultText(await client.callTool({ ...writeCall, arguments: { depth: 48 } }))).toBe("done");
  });
});

test("maxListBytes stops an endless list of large pages", async () => {
  const listPage = (_, io) => ({
    resources: [{ uri: `a:${io.id}`, name: "x".repeat(2 ** 20) }],
    nextCursor: `${io.id}`,
  });
  const { client, getSentMessages } = await openClient(startHttpServer("modern", { "resources/list": listPage }));
  expect((await captureRejection(client.listResources())).limit).toBe("maxListBytes");
  expect(getSentMessages("resources/list")).toHaveLength(64);
});

const filter = { toolsListChanged: true };

function acknowledgeSubscription(params, io) {
  io.stream();
  const _meta = { "io.modelcontextprotocol/subscriptionId": io.id };
  io.notify("notifications/subscriptions/acknowledged", { notifications: params.notifications, _meta });
}

test("300 open watches do not block a call, and maxWatches limits their number", async () => {
  const { client } = await openClient(startHttpServer("modern", { "subscriptions/listen": acknowledgeSubscription }), {
    limits: { maxWatches: 300 },
  });
  const watches = await Promise.all(Array.from({ length: 300 }, () => client.watch(filter, () => {})));
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
  expect((await captureRejection(client.watch(filter, () => {}))).limit).toBe("maxWatches");
  watches[0].close();
  expect((await client.watch(filter, () => {})).accepted).toEqual(filter);
});

// A half-open connection is simulated by an idle notification stream and by requests that get no response.
describe.each([
  [
    "a modern",
    () => startHttpServer("modern", { "subscriptions/listen": acknowledgeSubscription, "tools/call": () => {} }),
  ],
  ["a legacy", () => startHttpServer("legacy", { GET: (_, io) => io.stream(": open\n\n"), "tools/call": () => {} })],
  ["an HTTP+SSE", () => startSseServer({ "tools/call": () => {}, ping: (_, io) => io.countCall() > 1 && {} })],
])("%s watch on a half-open connection", (_, startServer) => {
  test("is reported and restored when a call times out", async () => {
    const changes = [];
    const { client, warnings } = await openClient(startServer(), { limits: { timeoutMs: 700 } });
    await client.watch(filter, (change) => changes.push(change.type));
    await captureRejection(client.callTool(writeCall));
    await vi.waitFor(() => expect(changes).toEqual(["restored"]), 10_000);
    expect(warnings[0].code).toBe("watch_interrupted");
  });

  test("is restored after watchIdleTimeoutMs with no call", async () => {
    const changes = [];
    const { client } = await openClient(startServer(), { limits: { timeoutMs: 700, watchIdleTimeoutMs: 300 } });
    await client.watch(filter, (change) => changes.push(change.type));
    await vi.waitFor(() => expect(changes[0]).toBe("restored"), 10_000);
  });
});

test("a watch with heartbeats is not reopened when a call times out", async () => {
  const listenWithHeartbeats = (params, io) => {
    acknowledgeSubscription(params, io);
    const timer = setInterval(() => io.res.write(": ping\n\n"), 50);
    io.res.on("close", () => clearInterval(timer));
  };
  const { client, warnings } = await openClient(
    startHttpServer("modern", { "subscriptions/listen": listenWithHeartbeats, "tools/call": () => {} }),
  );
  await client.watch(filter, () => {});
  expect((await captureRejection(client.callTool(writeCall, { timeoutMs: 700 }))).code).toBe("timeout");
  expect(warnings).toEqual([]);
});
