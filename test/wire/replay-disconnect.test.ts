import { expect, onTestFinished, test } from "vitest";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import { toFrames } from "../../src/wire/index.ts";
import { replayOnHttp } from "../../src/wire/replay/serve.ts";
import { createNotification, createRequest, createResult, formatSseEvent, JSON_TYPE, SSE } from "../support/frames.ts";

const CALL = JSON.stringify(createRequest(1, "tools/call", { name: "touch" }));
const CHANGE_EVENT = formatSseEvent(createNotification("notifications/tools/list_changed"));
const CALL_FRAME = { type: "request", channel: 2, method: "POST", url: "http://localhost/mcp", body: CALL };

async function startReplay(frames) {
  const { handler, path } = replayOnHttp(toFrames(frames), {});
  const listener = await listenOnLoopback(0, handler);
  onTestFinished(listener.close);
  return listener.origin + path;
}

async function readUntilDisconnect(response) {
  const chunks = [];
  const sink = new WritableStream({ write: (chunk) => void chunks.push(chunk) });
  await expect(response.body.pipeTo(sink)).rejects.toThrow();
  return Buffer.concat(chunks).toString();
}

test("a POST stream delivers its events before a recorded network failure", async () => {
  const url = await startReplay([
    CALL_FRAME,
    { type: "response", channel: 2, status: 200, headers: SSE },
    { type: "body", channel: 2, text: CHANGE_EVENT },
    { type: "end", channel: 2, by: "network" },
  ]);
  expect(await readUntilDisconnect(await fetch(url, { method: "POST", body: CALL }))).toBe(CHANGE_EVENT);
});

test("a GET stream delivers a call's events before a recorded network failure", async () => {
  const url = await startReplay([
    { type: "request", channel: 1, method: "GET", url: "http://localhost/mcp" },
    { type: "response", channel: 1, status: 200, headers: SSE },
    CALL_FRAME,
    { type: "response", channel: 2, status: 200, headers: JSON_TYPE },
    { type: "body", channel: 2, text: JSON.stringify(createResult(1, {})) },
    { type: "end", channel: 2, by: "server" },
    { type: "body", channel: 1, text: CHANGE_EVENT },
    { type: "end", channel: 1, by: "network" },
  ]);
  const stream = await fetch(url);
  const [text] = await Promise.all([readUntilDisconnect(stream), fetch(url, { method: "POST", body: CALL })]);
  expect(text).toBe(CHANGE_EVENT);
});
