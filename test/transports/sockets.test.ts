import { once } from "node:events";
import { constants } from "node:http2";
import { createConnection, createServer } from "node:net";
import { pipeline } from "node:stream";
import { inspect } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../src/index.ts";
import { captureRejection, getResultText, openClient, startListener } from "../support/scripted.ts";
import { createCertificate, startTlsServer } from "../support/tls-server.ts";

const writeCall = { name: "write" };
const openGetStream = (_, io) => io.stream(": open\n\n");

test.each(["modern", "legacy"])("one HTTP/2 connection carries 200 calls and every stream (%s)", async (era) => {
  const allCallsArrived = Promise.withResolvers();
  const waitForAllCalls = async (_, io) => {
    if (io.countCall() === 200) allCallsArrived.resolve(true);
    return (await allCallsArrived.promise) && io.plain();
  };
  const { server, sockets } = await startTlsServer("2", era, { GET: openGetStream, "tools/call": waitForAllCalls });
  const { client, events } = await openClient(server);
  await Promise.all(Array.from({ length: 200 }, () => client.callTool(writeCall)));
  expect(sockets).toHaveLength(1);
  const responses = events.filter(({ type }) => type === "response");
  expect(new Set(responses.map(({ httpVersion }) => httpVersion))).toEqual(new Set(["2"]));
});

test.each([
  ["JSON", (_, io) => io.plain()],
  ["events", (_, io) => io.stream() ?? io.plain()],
  [
    "events whose stream ends later",
    (_, io) => {
      io.stream(`data: ${JSON.stringify({ jsonrpc: "2.0", id: io.id, result: io.plain() })}\n\n`);
      setImmediate(() => setImmediate(() => io.res.end()));
    },
  ],
])("consecutive HTTP/1.1 requests reuse one socket (%s)", async (_, handleRequest) => {
  // A slow machine must not exhaust the wait for the end of a stream.
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { server, sockets } = await startTlsServer("1.1", "modern", { "*": handleRequest });
  const { client, events } = await openClient(server);
  await client.listTools();
  for (let callCount = 0; callCount < 10; callCount++) await client.callTool(writeCall);
  expect(sockets).toHaveLength(1);
  expect(events.find(({ type }) => type === "response").httpVersion).toBe("1.1");
});

test("on HTTP/1.1, a legacy handshake and a call need only a second socket for the GET stream", async () => {
  const withoutTasks = (_, io) => ({ ...io.plain(), capabilities: { tools: {} } });
  const { server, sockets } = await startTlsServer("1.1", "legacy", { initialize: withoutTasks, GET: openGetStream });
  const { client } = await openClient(server);
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
  expect(sockets.length).toBeLessThanOrEqual(2);
});

test("an HTTP/1.1 stream that stays open after its response does not block the next call", async () => {
  const respondWithoutEnd = (_, io) =>
    io.stream(`data: ${JSON.stringify({ jsonrpc: "2.0", id: io.id, result: io.plain() })}\n\n`);
  const { client } = await openClient(
    (await startTlsServer("1.1", "legacy", { "tools/call": respondWithoutEnd })).server,
  );
  for (let callCount = 0; callCount < 3; callCount++)
    expect(getResultText(await client.callTool(writeCall))).toBe("done");
});

test("an HTTP/1.1 call does not wait behind the GET stream", async () => {
  const { server } = await startTlsServer("1.1", "legacy", { GET: openGetStream });
  const { client, getSentMessages } = await openClient(server, { onLog() {} });
  await vi.waitFor(() => expect(getSentMessages("GET")).toHaveLength(1));
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
});

test("250 concurrent large uploads on one HTTP/2 connection each get their response", async () => {
  const script = { "tools/call": (params, io) => io.text(params.arguments.text.length) };
  const { server } = await startTlsServer("2", "modern", script, { maxSessionMemory: 1_000 });
  const { client } = await openClient(server, { observer: undefined });
  await client.listTools();
  const call = { name: "write", arguments: { text: "x".repeat(300_000) } };
  const results = await Promise.all(Array.from({ length: 250 }, () => client.callTool(call)));
  expect(new Set(results.map(getResultText))).toEqual(new Set(["300000"]));
});

test("after a timeout on a half-open HTTP/2 connection, the next call opens a new connection", async () => {
  const { server, port } = await startTlsServer("2", "modern");
  const relayedSockets = [];
  const relay = createServer((socket) => {
    const upstream = createConnection(port, "127.0.0.1");
    relayedSockets.push(socket, upstream);
    socket.on("error", () => {}).pipe(upstream.on("error", () => {}));
    upstream.pipe(socket);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of relayedSockets) socket.destroy();
    relay.close();
  });
  const { client } = await openClient({ ...server, url: `https://127.0.0.1:${relay.address().port}/mcp` });
  await client.listTools();
  for (const socket of relayedSockets) socket.unpipe();
  expect((await captureRejection(client.callTool(writeCall, { timeoutMs: 200 }))).code).toBe("timeout");
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
});

test("a timeout does not interrupt the other calls on its HTTP/2 connection", async () => {
  const hasTimedOut = Promise.withResolvers();
  const script = {
    "tools/call": async ({ name }, io) => name === "write" && (await hasTimedOut.promise) && io.plain(),
  };
  const { client } = await openClient((await startTlsServer("2", "modern", script)).server);
  const slowCall = client.callTool(writeCall);
  await captureRejection(client.callTool({ name: "read" }, { timeoutMs: 100 }));
  hasTimedOut.resolve(true);
  expect(getResultText(await slowCall)).toBe("done");
});

describe.each(["NGHTTP2_NO_ERROR", "NGHTTP2_CANCEL", "NGHTTP2_INTERNAL_ERROR"])("a reset with %s", (code) => {
  const createResetHandler = (contentType, text) => (_, io) => {
    io.countCall();
    io.res.writeHead(200, { "content-type": contentType });
    io.res.write(text, () => setTimeout(() => io.res.stream.close(constants[code]), 20));
  };

  test.each([
    ["application/json", '{"jsonrpc":"2.0","id":3,"result":{"content":['],
    ["text/event-stream", 'data: {"jsonrpc":"2.0","id":3,"result":{"content":['],
  ])("in the middle of %s has an unknown outcome", async (contentType, text) => {
    const { server } = await startTlsServer("2", "modern", { "tools/call": createResetHandler(contentType, text) });
    const { client, getSentMessages } = await openClient(server);
    expect((await captureRejection(client.callTool(writeCall))).code).toBe("outcome_unknown");
    expect(getSentMessages("tools/call")).toHaveLength(1);
  });

  test("resumes a legacy stream from its last complete event", async () => {
    let callId = 0;
    const resetStream = createResetHandler("text/event-stream", 'id: 1\nretry: 1\n\nid: 2\ndata: {"jsonrpc":"2.0",');
    const { server } = await startTlsServer("2", "legacy", {
      "tools/call": (params, io) => {
        callId = io.id;
        resetStream(params, io);
      },
      GET: (_, io) => {
        const lastEventId = io.req.headers["last-event-id"];
        if (!lastEventId) return io.status(405);
        io.stream();
        io.send({ id: callId, result: io.text(`resumed after ${lastEventId}`) });
      },
    });
    const { client } = await openClient(server);
    expect(getResultText(await client.callTool(writeCall))).toBe("resumed after 1");
  });
});

describe.each(["2", "1.1"])("TLS on HTTP/%s", (httpVersion) => {
  const clientCertificate = createCertificate();
  const mutualTls = { requestCert: true, ca: clientCertificate.cert };

  test("a private CA fails with an error that names --ca", async () => {
    const { server } = await startTlsServer(httpVersion, "modern");
    const error = await captureRejection(connect({ url: server.url }));
    expect([error.code, error.message]).toEqual(["connect_failed", expect.stringContaining("--ca")]);
  });

  test("a missing client certificate fails with an error that names --cert", async () => {
    const { server } = await startTlsServer(httpVersion, "modern", {}, mutualTls);
    const error = await captureRejection(connect(server));
    expect([error.code, error.message]).toEqual(["connect_failed", expect.stringContaining("--cert")]);
  });

  test("a client certificate is presented", async () => {
    const { server } = await startTlsServer(httpVersion, "modern", {}, mutualTls);
    const { client } = await openClient({ ...server, tls: { ...server.tls, ...clientCertificate } });
    expect(getResultText(await client.callTool(writeCall))).toBe("done");
  });
});

test("invalid TLS options are rejected without quoting the key", async () => {
  const { key, cert } = createCertificate();
  for (const tls of [
    { ca: "ca.pem" },
    { cert },
    { key },
    { cert: createCertificate().cert, key },
    { cert, key: "x" },
  ]) {
    const error = await captureRejection(connect({ url: "https://127.0.0.1:1/mcp", tls }));
    expect(error.code).toBe("invalid_argument");
    expect(inspect(error)).not.toContain(key.split("\n")[1]);
  }
});

test("HTTP/2 and the TLS options also apply in a proxy's tunnel", async () => {
  const clientCertificate = createCertificate();
  const { server, port } = await startTlsServer("2", "modern", {}, { requestCert: true, ca: clientCertificate.cert });
  const proxy = await startListener(() => {});
  const tunnelTargets = [];
  proxy.server.on("connect", (req, socket) => {
    tunnelTargets.push(req.url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, createConnection(port, "127.0.0.1"), socket, () => {});
  });
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("https_proxy", proxy.origin);
  vi.stubEnv("no_proxy", "");
  const { client, events } = await openClient({ ...server, tls: { ...server.tls, ...clientCertificate } });
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
  expect(tunnelTargets).toEqual([`127.0.0.1:${port}`]);
  expect(events.find(({ type }) => type === "response").httpVersion).toBe("2");
});
