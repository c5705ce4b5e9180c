import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { constants, createSecureServer } from "node:http2";
import { text } from "node:stream/consumers";
import { setDefaultCACertificates } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { audit } from "../../src/audit/index.ts";
import { createFetch } from "../../src/net/fetch.ts";
import { toFrames } from "../../src/wire/index.ts";
import { captureRejection, getResultText, openClient } from "../support/scripted.ts";
import { createResponder } from "../support/scripted-server.mjs";

const writeCall = { name: "write" };
const OPENSSL_ARGS = "req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
const pem = execFileSync("openssl", OPENSSL_ARGS.split(" "), { encoding: "utf8", stdio: "pipe" });
setDefaultCACertificates([pem.slice(pem.indexOf("-----BEGIN CERTIFICATE"))]);

/** Counts the tools/call requests. `rejectCall` receives each one's stream, and returns true to suppress the response. */
async function startHttp2Server(rejectCall) {
  const respond = createResponder("modern", {});
  const state = { callCount: 0 };
  const server = createSecureServer({ key: pem, cert: pem }).on("session", (session) =>
    onTestFinished(() => session.destroy()),
  );
  server.on("stream", async (stream, headers) => {
    stream.on("error", () => {});
    const message = JSON.parse(await text(stream.iterator({ destroyOnReturn: false })));
    if (message.method === "tools/call") state.headers = headers;
    if (message.method === "tools/call" && rejectCall(stream, ++state.callCount)) return;
    stream.respond({ ":status": 200, "content-type": "application/json" });
    respond(message, { write: (json) => stream.end(json) });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { url: `https://127.0.0.1:${server.address().port}/mcp`, state };
}

const sendRefusedStream = (stream) => stream.close(constants.NGHTTP2_REFUSED_STREAM) ?? true;
const sendGoaway = (stream) => stream.session.goaway(constants.NGHTTP2_NO_ERROR, stream.id - 2) ?? true;

test.each([
  ["REFUSED_STREAM", sendRefusedStream],
  ["GOAWAY", sendGoaway],
])("after %s, the call is retried and both attempts are traced", async (_, rejectStream) => {
  const { url, state } = await startHttp2Server((stream, callCount) => callCount === 1 && rejectStream(stream));
  const { client, getSentMessages, events } = await openClient({ url });
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
  expect([state.callCount, getSentMessages("tools/call").length]).toEqual([2, 2]);
  expect(Number(state.headers["content-length"])).toBeGreaterThan(0);
  expect((await audit(toFrames(events))).findings.filter(({ party }) => party === "client")).toEqual([]);
});

test("a call that always gets REFUSED_STREAM fails with connect_failed after three retries", async () => {
  const { url, state } = await startHttp2Server(sendRefusedStream);
  const { client, getSentMessages } = await openClient({ url });
  expect((await captureRejection(client.callTool(writeCall))).code).toBe("connect_failed");
  expect([state.callCount, getSentMessages("tools/call").length]).toEqual([4, 4]);
});

test("a refused call is retried for as long as the server accepts other requests", async () => {
  // Each connection accepts two calls.
  const callCounts = new Map();
  const { url } = await startHttp2Server((stream) => {
    const { session } = stream;
    callCounts.set(session, (callCounts.get(session) ?? 0) + 1);
    if (callCounts.get(session) === 2) session.goaway(constants.NGHTTP2_NO_ERROR, stream.id);
    return callCounts.get(session) > 2;
  });
  const { client } = await openClient({ url });
  await client.listTools();
  const results = await Promise.all(Array.from({ length: 16 }, () => client.callTool(writeCall)));
  expect(results.map(getResultText)).toEqual(Array(16).fill("done"));
});

test.each([
  ["a reset", (stream) => stream.close(constants.NGHTTP2_INTERNAL_ERROR)],
  ["a reset with no error code", (stream) => stream.close(constants.NGHTTP2_NO_ERROR)],
  [
    "a GOAWAY that covers its stream",
    ({ session, id }) =>
      session.goaway(constants.NGHTTP2_INTERNAL_ERROR, id) ?? setTimeout(() => session.destroy(), 50),
  ],
  [
    "a graceful GOAWAY and a close",
    ({ session, id }) => session.goaway(constants.NGHTTP2_NO_ERROR, id) ?? setTimeout(() => session.destroy(), 50),
  ],
])("after %s the call is not retried", async (_, failStream) => {
  const { url, state } = await startHttp2Server((stream) => failStream(stream) ?? true);
  const { client } = await openClient({ url });
  expect([(await captureRejection(client.callTool(writeCall))).code, state.callCount]).toEqual(["outcome_unknown", 1]);
});

test("a configured Connection header does not break HTTP/2", async () => {
  const { url } = await startHttp2Server(() => false);
  const { client } = await openClient({ url, headers: { Connection: "keep-alive", "Keep-Alive": "timeout=5" } });
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
});

test("the fetch for OAuth and Claude does not retry a POST", async () => {
  const { url, state } = await startHttp2Server(sendRefusedStream);
  await captureRejection(createFetch({ purpose: "oauth" })(url, { method: "POST", body: '{"method":"tools/call"}' }));
  expect(state.callCount).toBe(1);
});
