// Traces of a server behind a gateway that uses HTTP/2, compression, cookies and rate limiting.
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { audit } from "../../src/audit/index.ts";
import { connect } from "../../src/index.ts";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import { formatTrace, parseTrace, replay, Tracer } from "../../src/wire/index.ts";
import { replayOnHttp } from "../../src/wire/replay/serve.ts";
import { createMcpHandler, startTlsServer } from "../cli/fixtures/tls-server.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";
import { getResultText } from "../support/scripted.ts";

const SESSION_COOKIE = "pl4nted-Qx7z9Kw2";
const ARGUMENTS = { text: "en, a, us-east-1" };

async function callTool(server, options = {}) {
  await using client = await connect(server, options);
  return getResultText(await client.callTool({ name: "write", arguments: ARGUMENTS }));
}

/** The gateway rejects each POST once with status 429. */
async function recordTrace(era) {
  const handleMcp = createMcpHandler(era, (response, json) => {
    const body = gzipSync(json);
    const cookies = ["route=a; Secure", "lang=en", "region=us-east-1", `sid=${SESSION_COOKIE}; HttpOnly`];
    response.writeHead(200, { "content-encoding": "gzip", "content-length": body.length, "set-cookie": cookies });
    response.end(body);
  });
  const rejectedRequests = new Set();
  const { url, tls } = await startTlsServer((request, response) => {
    const key = `${request.headers["mcp-method"]} ${request.headers["content-length"]}`;
    if (request.method !== "POST" || rejectedRequests.has(key)) return handleMcp(request, response);
    rejectedRequests.add(key);
    response.writeHead(429, { "retry-after": "0" }).end("Too many requests");
  });
  const frames = [];
  const tracer = new Tracer((frame) => frames.push(frame));
  expect(await callTool({ url, tls }, { observer: tracer.observer() })).toBe("done");
  tracer.flush();
  return formatTrace(frames);
}

describe.each(["modern", "legacy"])("a %s trace", (era) => {
  test("has no cookie value, unchanged arguments and no audit finding", async () => {
    const trace = await recordTrace(era);
    const frames = parseTrace(trace);
    const call = frames.findLast(({ body }) => body?.includes("tools/call"));
    expect(call.headers.cookie).toMatch(/^(?:\w+=__redacted_\d+__(?:; |$)){4}$/);
    expect(JSON.parse(call.body).params.arguments).toEqual(ARGUMENTS);
    expect(trace).not.toContain(SESSION_COOKIE);
    expect((await audit(frames)).findings).toEqual([]);
  });

  test("is replayed in process and over HTTP, without its encoding, cookies and 429 responses", async () => {
    const frames = parseTrace(await recordTrace(era));
    expect(await callTool(replay(frames))).toBe("done");

    const { handler, path } = replayOnHttp(frames, {});
    const listener = await listenOnLoopback(0, handler);
    onTestFinished(listener.close);
    const events = [];
    expect(await callTool({ url: listener.origin + path }, { observer: (event) => events.push(event) })).toBe("done");
    expect(JSON.stringify(events)).not.toMatch(/content-encoding|cookie|"status":429/);
  });
});

test("show prints the HTTP version and the encoding", async () => {
  const cwd = createTempDirectory({ "t.jsonl": await recordTrace("modern") });
  const { stdout } = await runCli(["show", join(cwd, "t.jsonl"), "--all", "--raw"]);
  expect(stdout).toMatch(/done {2}HTTP\/2 200 JSON gzip/);
  expect(stdout).toMatch(/^ +HTTP\/2 429$/m);
});
