import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/index.ts";
import { decode } from "../../src/wire/decoder.ts";
import { toFrames } from "../../src/wire/format.ts";
import { createInitializeParams, createMeta, startHttpServer } from "./support.ts";

function postMessage(url, message, headers = {}) {
  return fetch(url, { method: "POST", headers, body: JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }) });
}

async function startSession(url, revision?) {
  const response = await postMessage(url, { method: "initialize", params: createInitializeParams(revision) });
  return { "mcp-session-id": response.headers.get("mcp-session-id") };
}

describe("modern requests", () => {
  const HEADERS = {
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "tools/call",
    "mcp-name": "search_notes",
    "mcp-param-query": "milk",
  };
  const PARAMS = { name: "search_notes", arguments: { query: "milk" }, _meta: createMeta() };

  test.each([
    [{}, {}, 200, undefined],
    [{ "mcp-param-query": "=?base64?bWlsaw==?=", "mcp-session-id": "ignored" }, {}, 200, undefined],
    [{ "mcp-param-query": "Milk" }, {}, 400, -32020],
    [{ "mcp-param-query": "é" }, { arguments: { query: "é" } }, 400, -32020],
    [{}, { arguments: {} }, 400, -32020],
    ...Object.keys(HEADERS).map((name) => [{ [name]: undefined }, {}, 400, -32020]),
    [{}, { _meta: undefined }, 400, -32602],
    [{}, { _meta: createMeta(null) }, 400, -32602],
    [{ "mcp-name": "list_roots" }, { name: "list_roots", arguments: {} }, 400, -32021],
    [{ "mcp-name": "none" }, { name: "none" }, 200, -32602],
  ])("headers %o and params %o give %i", async (headers, params, status, code) => {
    const sent = JSON.parse(JSON.stringify({ ...HEADERS, ...headers }));
    const response = await postMessage(
      await startHttpServer(),
      { method: "tools/call", params: { ...PARAMS, ...params } },
      sent,
    );
    expect([response.status, (await response.json()).error?.code]).toEqual([status, code]);
    expect(response.headers.has("mcp-session-id")).toBe(false);
  });

  test("an unknown method is 404, and GET and DELETE are 405", async () => {
    const url = await startHttpServer("modern");
    expect((await postMessage(url, { method: "x", params: PARAMS }, { ...HEADERS, "mcp-method": "x" })).status).toBe(
      404,
    );
    for (const method of ["GET", "DELETE"]) expect((await fetch(url, { method })).status).toBe(405);
  });
});

describe("legacy sessions", () => {
  test("Mcp-Session-Id is required and validated, and DELETE ends the session", async () => {
    const url = await startHttpServer("legacy");
    const headers = await startSession(url);
    const getPingStatus = async (requestHeaders) => (await postMessage(url, { method: "ping" }, requestHeaders)).status;
    expect(await getPingStatus({})).toBe(400);
    expect(await getPingStatus({ ...headers, "mcp-protocol-version": "1999-01-01" })).toBe(400);
    expect(await getPingStatus(headers)).toBe(200);
    expect((await postMessage(url, { id: undefined, method: "notifications/initialized" }, headers)).status).toBe(202);
    expect((await fetch(url, { method: "DELETE", headers })).status).toBe(204);
    expect(await getPingStatus(headers)).toBe(404);
  });

  test("a dropped stream is resumed after Last-Event-ID", async () => {
    const url = await startHttpServer();
    const headers = await startSession(url);
    const params = { name: "count", arguments: { to: 2, delay_ms: 0, hang_up: true }, _meta: { progressToken: 1 } };
    const firstStream = await (await postMessage(url, { method: "tools/call", params }, headers)).text();
    expect(firstStream).toMatch(/^id: 1-0\nretry: 100\ndata: \n\nid: 1-1\n.*1 of 2.*\n\n$/);
    const resumedStream = await (await fetch(url, { headers: { ...headers, "last-event-id": "1-1" } })).text();
    expect(resumedStream).toMatch(/^id: 1-2\n.*2 of 2.*\n\nid: 1-3\n.*Counted to 2.*\n\n$/);
  });
});

test.each(["legacy", "modern", "both"])("a %s server rejects a body that is not a JSON-RPC message", async (era) => {
  const url = await startHttpServer(era);
  for (const [body, code] of [
    ["{", -32700],
    ["{}", -32600],
    ["[]", -32600],
  ]) {
    const response = await fetch(url, { method: "POST", body });
    expect([response.status, (await response.json()).error.code]).toEqual([400, code]);
  }
});

describe.each([
  ["modern", "/mcp"],
  ["legacy", "/mcp"],
  ["legacy", "/sse"],
])("with erawire's client, %s at %s", (era, path) => {
  async function connectClient(options = {}, observer?) {
    const client = await connect({ url: new URL(path, await startHttpServer(era, observer)) }, options);
    onTestFinished(() => client.close());
    return client;
  }

  test("a task that needs input is resumed from its handle", async () => {
    const client = await connectClient({ onElicit: () => ({ action: "accept", content: { format: "json" } }) });
    const { task } = await client.startTask({ name: "export_notes", arguments: { delay_ms: 0 } });
    expect((await client.waitForTask(task)).content[0].text).toBe('{"n1":"Buy milk","n2":"Call the bank"}');
  });

  test("the server's observer and the client's observer record the same messages", async () => {
    const [serverEvents, clientEvents] = [[], []];
    // A client does not read the response to a prefetch that it aborts.
    const options = { observer: (event) => clientEvents.push(event), prefetchTools: false };
    const client = await connectClient(options, (event) => serverEvents.push(event));
    await client.callTool({ name: "count", arguments: { to: 2, delay_ms: 0 } });
    const getMessageTexts = (events) =>
      decode(toFrames(events))
        .map(({ text }) => text)
        .sort();
    expect(getMessageTexts(serverEvents)).toEqual(getMessageTexts(clientEvents));
    expect(getMessageTexts(serverEvents).join()).toContain("Counted to 2.");
  });
});

test("end_session returns a result, and the next call gets HTTP 404", async () => {
  const url = await startHttpServer();
  const headers = await startSession(url);
  const callEndSession = () => postMessage(url, { method: "tools/call", params: { name: "end_session" } }, headers);
  expect((await (await callEndSession()).json()).result.isError).toBeUndefined();
  expect((await callEndSession()).status).toBe(404);
});
