// Configurations of nginx that gateways to hosted servers use, in front of the official v2 server in both eras.
import { get } from "node:https";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { audit } from "../../src/audit/index.ts";
import { type Client, connect } from "../../src/index.ts";
import { decode, loadTrace } from "../../src/wire/index.ts";
import { createTempDirectory, runCli, startCli } from "../../test/support/cli.ts";
import { getDistinctValues } from "./support/access-log-tests.ts";
import { type Nginx, type NginxOptions, SKIPS_NGINX_TESTS, startNginx } from "./support/nginx.ts";
import { HANDLERS, POLL_OPTIONS } from "./support/peer-fixture.ts";
import { startPeer } from "./support/servers.ts";

const MODES = ["modern", "legacy"];
const REQUIRE_CLIENT_CERTIFICATE = "ssl_verify_client on; ssl_client_certificate ca.pem;";
const REQUIRE_USER_AGENT = 'if ($http_user_agent = "") { return 403; }';

let backend: Awaited<ReturnType<typeof startPeer>>;

async function startGateway(options?: NginxOptions, backendUrl = backend.server.url) {
  const nginx = await startNginx(backendUrl, options);
  onTestFinished(nginx.stop);
  return nginx;
}

async function openClient(server, options = {}) {
  const client = await connect(server, { ...HANDLERS, ...options });
  onTestFinished(() => client.close());
  return client;
}

async function callTool(client: Client, name: string, args = {}, options = {}) {
  return (await client.callTool({ name, arguments: args }, options)).content[0].text;
}

const createRange = (length: number) => Array.from({ length }, (_, index) => index);

/** Calls `add`, which is not annotated as idempotent. `index` identifies the call in the access log. */
async function expectSum(client: Client, index: number) {
  expect(await callTool(client, "add", { a: index, b: 1000 })).toBe(String(index + 1000));
}

const expectConcurrentSums = (client: Client, callCount: number) =>
  Promise.all(createRange(callCount).map((index) => expectSum(client, index)));

/** Returns the access log entries of the calls of `tool` that reached the backend. */
const readForwardedCalls = (nginx: Nginx, tool = "add") =>
  nginx.readAccessLog().filter(({ message, upstreamAddress }) => upstreamAddress && message?.params?.name === tool);

async function expectEachCallForwardedOnce(nginx: Nginx, callCount: number) {
  const readIndexes = () => readForwardedCalls(nginx).map(({ message }) => message.params.arguments.a);
  await expect.poll(() => new Set(readIndexes()).size, POLL_OPTIONS).toBe(callCount);
  expect(readIndexes().sort((left, right) => left - right)).toEqual(createRange(callCount));
}

/** Opens the notification stream. The returned function checks that the stream delivers a change. */
async function watchPrompts(client: Client) {
  const changes = [];
  await client.watch({ promptsListChanged: true }, ({ type }) => changes.push(type));
  return async function expectChangeNotification() {
    changes.length = 0;
    await callTool(client, "touch");
    await expect.poll(() => changes, POLL_OPTIONS).toContain("prompts");
  };
}

describe.skipIf(SKIPS_NGINX_TESTS)("behind nginx", () => {
  beforeAll(async () => {
    backend = await startPeer("v2", "http");
  });
  afterAll(() => backend?.stop());

  test.each(MODES)("a firewall that returns 403 without User-Agent accepts every request (%s)", async (mode) => {
    const nginx = await startGateway({ serverDirectives: REQUIRE_USER_AGENT });
    const client = await openClient(nginx.server, { mode });
    await (await watchPrompts(client))();
    await client.close();
    for (const { userAgent } of nginx.readAccessLog()) expect(userAgent).toMatch(/^erawire\//);

    const response = await new Promise((resolve) => get(nginx.url, { ...nginx.server.tls, agent: false }, resolve));
    expect(response.resume().statusCode).toBe(403);
  });

  test("a load balancer's cookie keeps each session on one of two backends", async () => {
    const peers = await Promise.all([startPeer("v1", "http"), startPeer("v1", "http")]);
    for (const { stop } of peers) onTestFinished(stop);
    const [firstHost, secondHost] = peers.map(({ server }) => new URL(server.url).host);
    const options = {
      httpDirectives: `
        upstream round_robin { server ${firstHost}; server ${secondHost}; }
        map $cookie_route $route { default round_robin; ${firstHost} ${firstHost}; ${secondHost} ${secondHost}; }
        map $cookie_route $route_cookie { "" "route=$upstream_addr; Path=/; Secure; HttpOnly"; }`,
      serverDirectives: "add_header Set-Cookie $route_cookie always;",
      upstream: "$route",
    };
    const nginx = await startGateway(options, peers[0].server.url);

    // Concurrent first requests get different cookies, in an order that varies between connections.
    for (const clientIndex of createRange(6).map(String)) {
      const warnings = [];
      const server = { ...nginx.server, headers: { "x-client-index": clientIndex } };
      const client = await openClient(server, { onWarning: (warning) => warnings.push(warning) });
      await expectConcurrentSums(client, 8);
      await (await watchPrompts(client))();
      await client.close();

      const entries = nginx.readAccessLog().filter((entry) => entry.clientIndex === clientIndex);
      const sessionEntries = entries.slice(entries.findIndex(({ message }) => message?.method === "initialize"));
      expect(entries[0].cookie).toBe("");
      expect(warnings).toEqual([]);
      expect(getDistinctValues(entries, "status")).not.toContain("404");
      expect(sessionEntries.at(-1).cookie).toBe(`route=${sessionEntries[0].upstreamAddress}`);
    }
  });

  describe("limit_req", () => {
    const createRateLimit = (key: string, rate: string, burst: string, retryAfterSeconds: number) => ({
      httpDirectives: `
        limit_req_zone ${key} zone=requests:32k rate=${rate};
        map $status $retry_after { 429 ${retryAfterSeconds}; }`,
      serverDirectives: `
        limit_req zone=requests ${burst};
        limit_req_status 429;
        add_header Retry-After $retry_after always;`,
    });

    test.each(["auto", "legacy"])("a request that gets 429 is sent again after Retry-After (%s)", async (mode) => {
      const nginx = await startGateway(createRateLimit("$server_port", "8r/s", "burst=7 nodelay", 1));
      const client = await openClient(nginx.server, { mode });
      await expectConcurrentSums(client, 12);
      await expectEachCallForwardedOnce(nginx, 12);
      const firstRejection = nginx.readAccessLog().find(({ status }) => status === "429");
      const lastCall = readForwardedCalls(nginx).at(-1);
      expect(lastCall.endTime - firstRejection.endTime).toBeGreaterThan(0.9);
    });

    test("a Retry-After that exceeds timeoutMs fails the call with status 429", async () => {
      // Only tools/call has Mcp-Name, and nginx does not limit a request whose key is empty.
      const nginx = await startGateway(createRateLimit("$http_mcp_name", "1r/m", "", 3600));
      const client = await openClient(nginx.server);
      await expectSum(client, 0);
      const error = await callTool(client, "add", { a: 1, b: 1 }, { timeoutMs: 30_000 }).catch((error) => error);
      expect(error).toMatchObject({ code: "http_error", status: 429 });
      expect(error.mayHaveRun).not.toBe(true);
      await expectEachCallForwardedOnce(nginx, 1);
    });
  });

  describe("certificates", () => {
    test("without the private CA, the error names --ca and no request is sent", async () => {
      const nginx = await startGateway();
      await expect(openClient({ url: nginx.url })).rejects.toMatchObject({
        code: "connect_failed",
        message: expect.stringContaining("--ca"),
      });
      expect(nginx.readAccessLog()).toEqual([]);
    });

    // nginx completes the TLS handshake without a client certificate, and then returns 400.
    test.each(["auto", "legacy"])("without the client certificate, the error names --cert (%s)", async (mode) => {
      const nginx = await startGateway({ serverDirectives: REQUIRE_CLIENT_CERTIFICATE });
      await expect(openClient(nginx.server, { mode })).rejects.toThrow("--cert");
    });

    test.each(MODES)("every request presents the client certificate (%s)", async (mode) => {
      const nginx = await startGateway({ serverDirectives: REQUIRE_CLIENT_CERTIFICATE });
      const { ca, cert, key } = nginx.certificates;
      const client = await openClient({ url: nginx.url, tls: { ca, cert, key } }, { mode });
      await (await watchPrompts(client))();
      await client.close();
      expect(getDistinctValues(nginx.readAccessLog(), "clientSubject")).toEqual(["CN=client"]);
    });
  });

  describe.each(MODES)("in the %s era", (mode) => {
    test("on HTTP/1.1, consecutive calls reuse one socket while the notification stream is open", async () => {
      // Buffering delivers the last event of a call with the end of its stream, so that reuse does not depend on timing.
      const serverDirectives = `
        set $request_kind $request_method$http_mcp_method;
        if ($request_kind ~ "^POST(tools/call)?$") { rewrite ^ /buffered; }
        location /buffered { proxy_buffering on; proxy_ignore_headers X-Accel-Buffering; proxy_pass ${backend.server.url}; }`;
      const nginx = await startGateway({ offersHttp2: false, serverDirectives });
      const client = await openClient(nginx.server, { mode });
      // The first call would otherwise be concurrent with this listing.
      await client.listTools();
      const expectChangeNotification = await watchPrompts(client);
      for (const index of createRange(20)) await expectSum(client, index);
      await expectChangeNotification();
      await expectEachCallForwardedOnce(nginx, 20);

      const calls = readForwardedCalls(nginx);
      expect(getDistinctValues(calls, "protocol")).toEqual(["HTTP/1.1"]);
      expect(getDistinctValues(calls, "contentEncoding")).toEqual(["gzip"]);
      expect(getDistinctValues(calls, "connection")).toHaveLength(1);
    });

    // nginx sends GOAWAY at the tenth request of a connection, and ignores the streams after it.
    test("with keepalive_requests 10, each of 64 concurrent calls runs once", async () => {
      const nginx = await startGateway({ serverDirectives: "keepalive_requests 10;" });
      const client = await openClient(nginx.server, { mode });
      const expectChangeNotification = await watchPrompts(client);
      await expectConcurrentSums(client, 64);
      await expectChangeNotification();
      await expectEachCallForwardedOnce(nginx, 64);
      expect(getDistinctValues(readForwardedCalls(nginx), "connection").length).toBeGreaterThan(6);
    });

    test("during two reloads, each call runs once and a call in progress completes", async () => {
      const nginx = await startGateway();
      const client = await openClient(nginx.server, { mode });
      const expectChangeNotification = await watchPrompts(client);
      const { promise: hasProgress, resolve: onProgress } = Promise.withResolvers();
      const slowCall = callTool(client, "count", { to: 2, delay_ms: 700 }, { onProgress });
      await hasProgress;

      let callCount = 0;
      let isReloading = true;
      async function sendCalls() {
        while (isReloading) await expectSum(client, callCount++);
        await expectSum(client, callCount++);
      }
      async function reloadTwice() {
        await nginx.reloadConfig();
        await nginx.reloadConfig();
        isReloading = false;
      }
      const [slowResult] = await Promise.all([slowCall, reloadTwice(), ...createRange(8).map(sendCalls)]);
      expect(slowResult).toBe("Counted to 2.");
      await expectChangeNotification();
      await expectEachCallForwardedOnce(nginx, callCount);
      expect(readForwardedCalls(nginx, "count")).toHaveLength(1);
      expect(getDistinctValues(readForwardedCalls(nginx), "connection").length).toBeGreaterThan(1);
    });

    // With a limit of 1, the notification stream occupies the only stream of its connection.
    test.each([1, 4])("with http2_max_concurrent_streams %i, each of 32 concurrent calls runs once", async (limit) => {
      const nginx = await startGateway({ serverDirectives: `http2_max_concurrent_streams ${limit};` });
      const client = await openClient(nginx.server, { mode, limits: { timeoutMs: 20_000 } });
      const expectChangeNotification = await watchPrompts(client);
      await expectConcurrentSums(client, 32);
      await expectChangeNotification();
      await expectEachCallForwardedOnce(nginx, 32);
    });

    test("calls that wait for input and occupy every stream do not block the input responses", async () => {
      const nginx = await startGateway({ serverDirectives: "http2_max_concurrent_streams 4;" });
      const client = await openClient(nginx.server, { mode, limits: { timeoutMs: 20_000 } });
      const results = await Promise.all(createRange(8).map(() => callTool(client, "summarize_notes")));
      expect(results).toEqual(Array(8).fill("Errands."));
    });
  });

  describe("the command line", () => {
    const serverDirectives = `${REQUIRE_CLIENT_CERTIFICATE} ${REQUIRE_USER_AGENT}`;
    const getTlsFlags = ({ certificates: { paths } }: Nginx) =>
      Object.entries(paths).flatMap(([name, path]) => [`--${name}`, path]);

    async function startTap(nginx: Nginx) {
      const tracePath = join(createTempDirectory(), "tap.jsonl");
      const tap = startCli(["tap", "--listen", "0", "--record", tracePath, "-s", nginx.url, ...getTlsFlags(nginx)]);
      const [url] = await tap.waitFor(/http:\/\/127\.0\.0\.1:\d+\S*/);
      return { tap, url, tracePath };
    }

    async function expectDecodedTrace(path: string) {
      const frames = await loadTrace(path);
      const responses = frames.filter(({ status }) => status === 200);
      expect(getDistinctValues(responses, "httpVersion")).toEqual(["2"]);
      expect(responses.map(({ headers }) => headers["content-encoding"])).toContain("gzip");
      expect(decode(frames).map(({ json }) => json?.result?.content?.[0]?.text)).toContain("1000");
      expect(audit(frames).findings.filter(({ party }) => party === "client")).toEqual([]);
    }

    test("the errors name --ca and then --cert", async () => {
      const nginx = await startGateway({ serverDirectives });
      const args = ["call", "add", "a=0", "b=1000", "-s", nginx.url];
      expect(await runCli(args)).toMatchObject({ status: 3, stderr: expect.stringContaining("--ca") });
      const { status, stderr } = await runCli([...args, "--ca", nginx.certificates.paths.ca]);
      expect(stderr).toContain("--cert");
      expect(status).not.toBe(0);
    });

    test.each(["auto", "legacy"])("call uses one connection, and records decoded bodies (%s)", async (mode) => {
      const nginx = await startGateway({ serverDirectives });
      const tracePath = join(createTempDirectory(), "call.jsonl");
      const flags = ["-s", nginx.url, ...getTlsFlags(nginx), "--mode", mode, "--record", tracePath];
      expect(await runCli(["call", "add", "a=0", "b=1000", ...flags])).toMatchObject({ status: 0, stdout: "1000\n" });
      await expectEachCallForwardedOnce(nginx, 1);
      expect(getDistinctValues(nginx.readAccessLog(), "connection")).toHaveLength(1);
      await expectDecodedTrace(tracePath);
    });

    test.each(MODES)("tap forwards on one HTTP/2 connection, and records decoded bodies (%s)", async (mode) => {
      const nginx = await startGateway({ serverDirectives });
      const { tap, url, tracePath } = await startTap(nginx);
      const client = await openClient({ url }, { mode });
      const expectChangeNotification = await watchPrompts(client);
      await expectConcurrentSums(client, 8);
      expect(await callTool(client, "draft_reminder")).toBe("In 10 minutes: Buy milk");
      await expectChangeNotification();
      await client.close();
      tap.child.kill("SIGINT");
      await tap.done;

      await expectEachCallForwardedOnce(nginx, 8);
      expect(getDistinctValues(nginx.readAccessLog(), "protocol")).toEqual(["HTTP/2.0"]);
      expect(getDistinctValues(nginx.readAccessLog(), "connection")).toHaveLength(1);
      await expectDecodedTrace(tracePath);
    });

    test("through tap and keepalive_requests 10, each of 64 concurrent calls runs once", async () => {
      const nginx = await startGateway({ serverDirectives: "keepalive_requests 10;" });
      const { url } = await startTap(nginx);
      await expectConcurrentSums(await openClient({ url }), 64);
      await expectEachCallForwardedOnce(nginx, 64);
    });
  });
});
