import { expect, onTestFinished, test } from "vitest";
import { getRejectionReason, listenOnLoopback, readBody, sendText } from "../../src/net/loopback-server.ts";

async function startListener(handler) {
  const listener = await listenOnLoopback(0, handler);
  onTestFinished(listener.close);
  return listener;
}

test.each([
  [{ host: "127.0.0.1:3000" }, true],
  [{ host: "LOCALHOST" }, true],
  [{ host: "[::1]:80", origin: "http://localhost:6274" }, true],
  [{}, false],
  [{ host: "example.com" }, false],
  [{ host: "localhost.example.com" }, false],
  [{ host: "localhost:80@example.com" }, false],
  [{ host: "localhost", origin: "null" }, false],
  [{ host: "localhost", origin: "" }, false],
  [{ host: "localhost", origin: "http://127.0.0.1.example.com" }, false],
])("headers %j are accepted: %s", (headers, isAllowed) => {
  expect(getRejectionReason(headers) === undefined).toBe(isAllowed);
});

test("a foreign Origin gets 403 and never reaches the handler", async () => {
  let callCount = 0;
  const { origin } = await startListener((_, response) => sendText(response, 200, String(++callCount)));
  expect((await fetch(origin, { headers: { origin: "https://example.com" } })).status).toBe(403);
  expect(await (await fetch(origin)).text()).toBe("1\n");
});

test("a handler that rejects causes HTTP 500", async () => {
  const { origin } = await startListener(() => Promise.reject(new Error("broken")));
  expect((await fetch(origin)).status).toBe(500);
});

test("the error for a port in use includes the port", async () => {
  const { port } = await startListener(() => {});
  await expect(listenOnLoopback(port, () => {})).rejects.toThrow(`port ${port}: it is in use`);
});

test("close ends an open stream", async () => {
  const { origin, close } = await startListener((_, response) => response.flushHeaders());
  const response = await fetch(origin);
  await close();
  await expect(response.text()).rejects.toThrow();
});

test("a body is read up to its limit", async () => {
  const { origin } = await startListener(async (request, response) =>
    sendText(response, 200, String(await readBody(request, 4))),
  );
  const postBody = async (body) => (await fetch(origin, { method: "POST", body })).text();
  expect(await postBody("four")).toBe("four\n");
  expect(await postBody("five!")).toBe("undefined\n");
});
