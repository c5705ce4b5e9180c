import { expect, onTestFinished, test } from "vitest";
import { audit } from "../../src/audit/index.ts";
import { connect } from "../../src/index.ts";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import { replay } from "../../src/wire/index.ts";
import { replayOnHttp } from "../../src/wire/replay/serve.ts";
import { createLegacyHttpTrace } from "../audit/trace-builder.ts";
import { createTextContent } from "../support/frames.ts";

const CALL = { name: "t", arguments: {} };
const startTrace = () =>
  createLegacyHttpTrace().call("tools/list", {}, { tools: [{ name: "t", inputSchema: { type: "object" } }] });

/** The outcome of one call in process, and of one call by each of two clients over HTTP. */
async function replayCall(frames) {
  const { handler, path } = replayOnHttp(frames, {});
  const listener = await listenOnLoopback(0, handler);
  onTestFinished(listener.close);
  const outcomes = [];
  for (const target of [replay(frames), { url: listener.origin + path }, { url: listener.origin + path }]) {
    await using client = await connect(target, { mode: "legacy", onWarning: () => {} });
    outcomes.push(
      await client.callTool(CALL).then(
        ({ content }) => content[0].text,
        ({ rpc }) => rpc?.message,
      ),
    );
  }
  return outcomes;
}

test.each([
  [400, false],
  [400, true],
  [404, false],
  [404, true],
])("a session that expired with %i is replaced in replay (ping recorded: %s)", async (status, hasPing) => {
  const builder = startTrace().request("tools/call", CALL).sendError(status, -32000);
  if (hasPing) builder.request("ping").sendError(status, -32000);
  builder.open("s2").call("tools/call", CALL, createTextContent("done"));
  expect(await replayCall(builder.frames)).toEqual(["done", "done", "done"]);
});

test.each([400, 404])("a tool's own error with status %i is replayed as that error", async (status) => {
  const builder = startTrace().request("tools/call", CALL).sendError(status, -32000).call("ping", {}, {});
  expect(await replayCall(builder.frames)).toEqual(["No.", "No.", "No."]);
});

test("the ping that verifies an expiry causes no finding", () => {
  const builder = startTrace()
    .request("tools/call", CALL)
    .sendError(404, -32000)
    .request("ping")
    .sendError(404, -32000);
  expect(audit(builder.wait(10_000).frames).findings).toEqual([]);
});

test("a POST that failed and was resent with its id causes no finding, and replays", async () => {
  const builder = startTrace().request("tools/call", CALL).end("network");
  builder.request("tools/call", CALL, {}, builder.lastId).sendResult(createTextContent("done"));
  expect(audit(builder.frames).findings).toEqual([]);
  expect(await replayCall(builder.frames)).toEqual(["done", "done", "done"]);
});
