import { describe, expect, test } from "vitest";
import { connect } from "../../src/index.ts";
import { CookieJar } from "../../src/net/cookie-jar.ts";
import { createFetch } from "../../src/net/fetch.ts";
import { getRetryAfterMs } from "../../src/net/headers.ts";
import {
  captureRejection,
  createHttpHandler,
  getResultText,
  openClient,
  startHttpServer,
  startListener,
} from "../support/scripted.ts";

const writeCall = { name: "write" };

test("every request has a User-Agent, unless one is configured", async () => {
  const userAgents = new Set();
  const handleRequest = createHttpHandler("legacy", {});
  const { origin } = await startListener((req, res) => {
    userAgents.add(req.headers["user-agent"]);
    handleRequest(req, res);
  });
  await (await openClient({ url: origin })).client.callTool(writeCall);
  await createFetch({ purpose: "oauth" })(origin);
  await openClient({ url: origin, headers: { "User-Agent": "custom" } });
  expect([...userAgents]).toEqual([expect.stringMatching(/^erawire\/\d/), "custom"]);
});

describe("cookies", () => {
  test("are returned on later requests of that client only, and are redacted from errors", async () => {
    const route = "c2VydmVyLTItYjk0ZDI3Yjk5MzRk";
    const server = await startHttpServer("legacy", {
      initialize: (_, io) => {
        const expires = "Expires=Fri, 01 Jan 2100 00:00:00 GMT";
        io.res.setHeader("set-cookie", [`route=${route}; Path=/; ${expires}; HttpOnly`, "lang=fr"]);
        return io.plain();
      },
      "tools/call": (_, io) => io.fail(-32000, `No backend ${route}`),
    });
    for (let clientCount = 0; clientCount < 2; clientCount++) {
      const { client, getSentMessages } = await openClient({ ...server, headers: { Cookie: "lang=en; a=b" } });
      expect((await captureRejection(client.callTool(writeCall))).message).toContain("No backend [redacted]");
      expect(getSentMessages("initialize")[0].headers.cookie).toBe("lang=en; a=b");
      for (const method of ["notifications/initialized", "tools/call"])
        expect(getSentMessages(method)[0].headers.cookie).toBe(`a=b; route=${route}; lang=fr`);
    }
  });

  test("from a late response to the probe do not replace those of initialize", async () => {
    const initializedReceived = Promise.withResolvers();
    const probeAnswered = Promise.withResolvers();
    const server = startHttpServer("legacy", {
      "server/discover": async (_, io) => {
        await initializedReceived.promise;
        io.status(400, "", { "set-cookie": "route=a" });
        setTimeout(probeAnswered.resolve, 50);
      },
      initialize: (_, io) => io.res.setHeader("set-cookie", "route=b") && io.plain(),
      "notifications/initialized": () => initializedReceived.resolve(undefined) ?? probeAnswered.promise,
    });
    const { client, getSentMessages } = await openClient(server, { limits: { probeTimeoutMs: 100 } });
    await client.callTool(writeCall);
    expect(getSentMessages("tools/call")[0].headers.cookie).toBe("route=b");
  });

  test.each([
    [["a=1", "a=2"], "/api/mcp", "a=2"],
    [["a=1", "a=; Max-Age=0"], "/api/mcp", undefined],
    [["a=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT"], "/api/mcp", undefined],
    [["a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT"], "/api/mcp", "a=1"],
    [["a=1"], "/api2", undefined],
    [["a=1; Path=/", "a=2; Path=/api"], "/api/mcp", "a=2; a=1"],
    [['a="x%20y=="', "nameless"], "/api", 'a="x%20y=="'],
    [[`a=${"x".repeat(5_000)}`], "/api", undefined],
  ])("case %# follows RFC 6265", (lines, path, expected) => {
    const jar = new CookieJar();
    jar.storeCookies(new URL("https://example.test/api/mcp"), lines);
    expect(jar.getHeader(new URL(path, "https://example.test"), undefined)).toBe(expected);
  });

  test("are bounded in number", () => {
    const jar = new CookieJar();
    for (let index = 0; index < 1_000; index++) jar.storeCookies(new URL("https://example.test"), [`c${index}=1`]);
    expect(jar.getValues().length).toBeLessThanOrEqual(100);
  });
});

describe("a 429 response", () => {
  const rejectFirstCall = (retryAfter, createBody?) => ({
    "tools/call": (_, io) =>
      io.countCall() === 1 ? io.status(429, createBody?.(io), { "retry-after": retryAfter }) : io.plain(),
  });
  const encodeError = (id) => JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32000, message: "Slow down" } });

  test.each([
    ["no body", undefined],
    ["an error with no id", () => encodeError(null)],
  ])("with %s is retried after Retry-After", async (_, createBody) => {
    const { client, getSentMessages } = await openClient(startHttpServer("modern", rejectFirstCall("1", createBody)));
    const startTime = performance.now();
    expect(getResultText(await client.callTool(writeCall))).toBe("done");
    expect(performance.now() - startTime).toBeGreaterThan(990);
    expect(getSentMessages("tools/call")).toHaveLength(2);
  });

  test("that answers the tool call is not retried, because the tool may have run", async () => {
    const script = rejectFirstCall("0", (io) => encodeError(io.id));
    const { client, getSentMessages } = await openClient(startHttpServer("modern", script));
    expect(await captureRejection(client.callTool(writeCall))).toMatchObject({ code: "rpc_error", status: 429 });
    expect(getSentMessages("tools/call")).toHaveLength(1);
  });

  test("whose delay exceeds the timeout fails immediately and names the delay", async () => {
    const { client } = await openClient(startHttpServer("modern", rejectFirstCall("3600")));
    const error = await captureRejection(client.callTool(writeCall));
    expect([error.status, error.message]).toEqual([429, expect.stringContaining("retry after 3600 s")]);
  });

  test("is not retried after the call has timed out, and the tool has not run", async () => {
    const { client, getSentMessages } = await openClient(startHttpServer("modern", rejectFirstCall("5")));
    const error = await captureRejection(client.callTool(writeCall, { timeoutMs: 1_000 }));
    expect(error).toMatchObject({ code: "timeout", mayHaveRun: false });
    expect(getSentMessages("tools/call")).toHaveLength(1);
  });

  test("to the GET that resumes a call does not hide that the tool may have run", async () => {
    const server = startHttpServer("legacy", {
      "tools/call": (_, io) => io.stream("id: 1\nretry: 1\n\n") ?? void io.res.end(),
      GET: (_, io) => (io.req.headers["last-event-id"] ? io.status(429, "", { "retry-after": "5" }) : io.status(405)),
    });
    const { client } = await openClient(server);
    const error = await captureRejection(client.callTool(writeCall, { timeoutMs: 500 }));
    expect(error).toMatchObject({ code: "timeout", mayHaveRun: true });
  });

  test.each([
    [{ "retry-after": "2" }, 2_000],
    [{ "retry-after": "Thu, 01 Jan 2015 00:00:05 GMT", date: "Thu, 01 Jan 2015 00:00:02 GMT" }, 3_000],
    [{ "retry-after": "Thu, 01 Jan 2015 00:00:05 GMT" }, 0],
    [{ "retry-after": "soon" }, undefined],
    [{}, undefined],
  ])("with %j waits %s ms", (headers, expected) => expect(getRetryAfterMs(headers)).toBe(expected));
});

test("a lost read-only call is retried although the listing and its retry are lost too", async () => {
  const server = startHttpServer("modern", {
    "tools/call": (_, io) => (io.countCall() === 1 ? void io.res.destroy() : io.plain()),
    "tools/list": (_, io) => ([2, 3].includes(io.countCall()) ? void io.res.destroy() : io.plain()),
  });
  const { client, getSentMessages } = await openClient(server);
  expect(getResultText(await client.callTool({ name: "read" }))).toBe("done");
  expect(getSentMessages("tools/list")).toHaveLength(4);
});

test("a redirect that has a challenge fails as unauthorized", async () => {
  const headers = { location: "https://login.example.test/", "www-authenticate": "Bearer" };
  const { origin } = await startListener((_, res) => res.writeHead(302, headers).end());
  expect(await captureRejection(connect({ url: origin }))).toMatchObject({ code: "unauthorized", status: 302 });
});

test("an HTTP+SSE endpoint that gives 404 is named in the error, without its query", async () => {
  const { origin } = await startListener((req, res) => {
    if (req.method !== "GET") return res.writeHead(404).end();
    res.writeHead(200, { "content-type": "text/event-stream" }).write("event: endpoint\ndata: /messages?sid=42\n\n");
  });
  expect((await captureRejection(connect({ url: `${origin}/sse` }))).message).toMatch(/"\/messages", failed.* 404/);
});
