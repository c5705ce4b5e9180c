import { once } from "node:events";
import { request as requestHttp1 } from "node:http";
import { constants } from "node:http2";
import { text } from "node:stream/consumers";
import * as zlib from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { audit } from "../../src/audit/index.ts";
import { toFrames } from "../../src/wire/index.ts";
import { tapHttp } from "../../src/wire/tap/http.ts";
import { getResultText, openClient } from "../support/scripted.ts";
import { createMcpHandler, startTlsServer } from "./fixtures/tls-server.ts";

const SSE = { "content-type": "text/event-stream" };
const ENCODERS = { gzip: zlib.createGzip, br: zlib.createBrotliCompress, zstd: zlib.createZstdCompress };

async function startTap(handler, options = {}, serverOptions = {}) {
  const { url, tls, sockets } = await startTlsServer(handler);
  const [events, warnings] = [[], []];
  const onWarning = (message) => warnings.push(message);
  const tap = await tapHttp({ url, tls, ...serverOptions }, 0, (event) => events.push(event), {
    onWarning,
    ...options,
  });
  onTestFinished(tap.close);
  const getRecordedBody = () => events.map((event) => event.text ?? "").join("");
  return { url: tap.url, events, warnings, sockets, getRecordedBody };
}

/** Unlike `fetch`, this sends any header and decodes nothing. */
async function sendRawRequest(url, headers = {}, method = "GET") {
  const [response] = await once(requestHttp1(url, { headers, method }).end(), "response");
  return response;
}

test("a stream and 64 concurrent requests share one HTTP/2 connection", async () => {
  const { url, sockets, events } = await startTap((request, response) =>
    request.method === "GET" ? response.writeHead(200, SSE).write(":\n\n") : request.pipe(response),
  );
  const bodies = Array.from({ length: 64 }, (_, index) => String(index));
  const echoed = bodies.map(async (body) => (await fetch(url, { method: "POST", body })).text());
  expect((await Promise.all([fetch(url), ...echoed])).slice(1)).toEqual(bodies);
  expect(sockets).toHaveLength(1);
  expect(new Set(events.filter(({ type }) => type === "response").map((event) => event.httpVersion))).toEqual(
    new Set("2"),
  );
});

test("hop-by-hop headers are removed, and User-Agent is added only if it is missing", async () => {
  const { url, sockets } = await startTap(
    (request, response) => response.end(JSON.stringify(request.headers)),
    {},
    { headers: { "Keep-Alive": "timeout=5", "X-Gateway": "configured" } },
  );
  const headers = { connection: "keep-alive, X-Hop, X-Gateway", "x-hop": "1", te: "gzip", "proxy-connection": "close" };
  const received = JSON.parse(await text(await sendRawRequest(url, headers)));
  expect(Object.fromEntries(Object.entries(received).filter(([name]) => !name.startsWith(":")))).toEqual({
    "user-agent": expect.stringMatching(/^erawire\//),
    "accept-encoding": "gzip, br, zstd",
    "x-gateway": "configured",
  });
  expect(await text(await sendRawRequest(url, { "user-agent": "host/1" }))).toContain('"user-agent":"host/1"');
  expect(sockets).toHaveLength(1);
});

test("after the client aborts a request on a silent connection, the next request uses a new one", async () => {
  const abortController = new AbortController();
  const { url, sockets, events } = await startTap((request, response) =>
    request.method === "GET" ? abortController.abort() : response.end("done"),
  );
  await expect(fetch(url, { signal: abortController.signal })).rejects.toThrow();
  await expect.poll(() => events.at(-1)).toMatchObject({ type: "end", by: "client" });
  expect([await text(await sendRawRequest(url, {}, "POST")), sockets.length]).toEqual(["done", 2]);
});

test("the warning for an untrusted certificate names --ca", async () => {
  const { url, warnings } = await startTap(() => {}, {}, { tls: undefined });
  await expect(fetch(url)).rejects.toThrow();
  expect(warnings).toEqual([expect.stringContaining("--ca")]);
});

describe.each(Object.keys(ENCODERS))("with %s", (coding) => {
  const compressText = async (body) => Buffer.concat(await ENCODERS[coding]().end(body).toArray());

  test.each([{}, { "accept-encoding": "identity" }, { "accept-encoding": "gzip, deflate" }])(
    "a client that sends %j receives the decoded body, which is also recorded",
    async (headers) => {
      const body = "é".repeat(200_000);
      const encoded = await compressText(body);
      const { url, events, getRecordedBody } = await startTap((_, response) =>
        response.writeHead(200, { "content-encoding": coding, "content-length": encoded.length }).end(encoded),
      );
      const response = await sendRawRequest(url, headers);
      expect([await text(response), response.headers["content-encoding"]]).toEqual([body, undefined]);
      expect([getRecordedBody(), events[1].headers["content-encoding"]]).toEqual([body, coding]);
    },
  );

  test("a client that does not read pauses the decoding, and no data is lost", async () => {
    const size = 32 * 2 ** 20;
    const encoded = await compressText(Buffer.alloc(size, "x"));
    const { url, getRecordedBody } = await startTap((_, response) =>
      response.writeHead(200, { "content-encoding": coding }).end(encoded),
    );
    const response = await sendRawRequest(url);
    await new Promise((resolve) => setTimeout(resolve, 300));
    expect(getRecordedBody().length).toBeLessThan(size);
    expect((await text(response)).length).toBe(size);
  });

  test("each event is forwarded before the next is sent, and the limit applies to each event", async () => {
    const encoder = ENCODERS[coding]();
    const { url } = await startTap(
      (_, response) => encoder.pipe(response.writeHead(200, { ...SSE, "content-encoding": coding })),
      { maxMessageBytes: 12 },
    );
    const chunks = (await sendRawRequest(url)).setEncoding("utf8")[Symbol.asyncIterator]();
    for (const event of ["data: 1\n\n", "data: 2\r\n\r\n", "data: 3\r\r"]) {
      encoder.write(event);
      encoder.flush();
      expect((await chunks.next()).value).toBe(event);
    }
    encoder.end();
    expect((await chunks.next()).done).toBe(true);
  });

  test.each(["application/json", "text/event-stream"])(
    "a compression bomb in %s is stopped at the limit",
    async (type) => {
      const bomb = await compressText("data: 0\r\n".repeat(500_000));
      const { url, warnings, getRecordedBody } = await startTap(
        (_, response) => response.writeHead(200, { "content-type": type, "content-encoding": coding }).end(bomb),
        { maxMessageBytes: 200_000 },
      );
      await expect(sendRawRequest(url).then(text)).rejects.toThrow();
      expect(warnings).toEqual([expect.stringContaining("maxMessageBytes, 200000")]);
      expect(getRecordedBody().length).toBeLessThanOrEqual(200_000);
    },
  );

  test("an empty body is valid, and corrupt data is an error", async () => {
    const { url, warnings } = await startTap((request, response) =>
      response.writeHead(200, { "content-encoding": coding }).end(request.method === "GET" ? "" : "not compressed"),
    );
    expect(await text(await sendRawRequest(url))).toBe("");
    await expect(sendRawRequest(url, {}, "POST").then(text)).rejects.toThrow();
    expect(warnings).toEqual([expect.stringContaining("Content-Encoding")]);
  });
});

describe.each([
  ["NO_ERROR", (stream) => stream.destroy()],
  ["CANCEL", (stream) => stream.close(constants.NGHTTP2_CANCEL)],
  ["INTERNAL_ERROR", (stream) => stream.destroy(new Error("reset"))],
])("after a reset with %s", (_, resetStream) => {
  test.each(["identity", "gzip"])("the client receives the %s data and then a connection error", async (coding) => {
    let upstream: import("node:http2").ServerHttp2Stream;
    const { url, events } = await startTap(({ stream }) => {
      // With `waitForTrailers`, Node sends no END_STREAM before the reset.
      stream.respond({ ...SSE, "content-encoding": coding }, { waitForTrailers: true });
      stream.removeAllListeners("wantTrailers").on("wantTrailers", () => {});
      const event = "data: 1\n\n";
      stream.write(coding === "gzip" ? zlib.gzipSync(event, { finishFlush: zlib.constants.Z_SYNC_FLUSH }) : event);
      upstream = stream;
    });
    const chunks = (await sendRawRequest(url)).setEncoding("utf8")[Symbol.asyncIterator]();
    expect((await chunks.next()).value).toBe("data: 1\n\n");
    resetStream(upstream);
    await expect(chunks.next()).rejects.toThrow("aborted");
    expect(events.at(-1)).toMatchObject({ type: "end", by: "network" });
  });

  test("a POST that the server received is not sent again", async () => {
    let requestCount = 0;
    const { url } = await startTap(({ stream }) => {
      requestCount++;
      resetStream(stream);
    });
    await expect(fetch(url, { method: "POST", body: "{}" })).rejects.toThrow();
    expect(requestCount).toBe(1);
  });
});

test("a response that ends while the client is not reading is not mistaken for a reset", async () => {
  const size = 12 * 2 ** 20;
  const { url, events } = await startTap((_, response) => response.end(Buffer.alloc(size, "x")));
  const response = await sendRawRequest(url);
  await new Promise((resolve) => setTimeout(resolve, 500));
  expect((await text(response)).length).toBe(size);
  expect(events.at(-1)).toMatchObject({ type: "end", by: "server" });
});

test.each(["", "{}"])("each retry of a refused POST with the body %j is recorded", async (body) => {
  let requestCount = 0;
  const { url, events } = await startTap(({ stream }) => {
    requestCount++;
    stream.close(constants.NGHTTP2_REFUSED_STREAM);
  });
  await expect(fetch(url, { method: "POST", body })).rejects.toThrow();
  expect([requestCount, events.filter(({ type }) => type === "request").length]).toEqual([4, 4]);
});

test.each(["modern", "legacy"])("a %s client's trace audits clean after refused streams and 429", async (era) => {
  const handleMcp = createMcpHandler(era, (response, json) =>
    response.writeHead(200, { "content-encoding": "gzip" }).end(zlib.gzipSync(json)),
  );
  let requestCount = 0;
  const { url, events } = await startTap((request, response) => {
    const step = request.method === "POST" ? requestCount++ % 3 : 2;
    if (step === 0) return request.stream.close(constants.NGHTTP2_REFUSED_STREAM);
    return step === 1 ? response.writeHead(429, { "retry-after": "0" }).end("Slow down") : handleMcp(request, response);
  });
  const { client } = await openClient({ url }, { mode: era });
  expect(getResultText(await client.callTool({ name: "write" }))).toBe("done");
  await client.close();
  expect((await audit(toFrames(events))).findings).toEqual([]);
});

describe("cookies", () => {
  const sendRequest = async (url, headers = {}) => text(await sendRawRequest(url, headers, "POST"));

  test("each session returns its own Secure cookie, although the sessions opened concurrently", async () => {
    const pendingResponses = [];
    const { url } = await startTap(({ headers }, response) => {
      if (headers["mcp-session-id"]) return response.end(headers.cookie);
      if (pendingResponses.push(response) < 2) return;
      for (const [index, pending] of pendingResponses.entries()) {
        const cookie = `__Secure-route=${index}; Secure; Domain=example.com`;
        pending.writeHead(200, { "mcp-session-id": `s${index}`, "set-cookie": cookie }).end();
      }
    });
    await Promise.all([sendRequest(url), sendRequest(url)]);
    for (const index of [0, 1])
      expect(await sendRequest(url, { "mcp-session-id": `s${index}` })).toBe(`__Secure-route=${index}`);
  });

  test("a session inherits earlier cookies, the client's own take precedence, and other credentials get none", async () => {
    const { url } = await startTap(
      ({ headers }, response) => {
        if (headers["x-probe"]) response.setHeader("set-cookie", ["route=a", "lang=en"]);
        if (headers["x-initialize"]) response.setHeader("mcp-session-id", "s");
        response.end(headers.cookie);
      },
      {},
      { headers: { Cookie: "gateway=1" } },
    );
    await sendRequest(url, { "x-probe": "1" });
    await sendRequest(url, { "x-initialize": "1" });
    expect(await sendRequest(url, { "mcp-session-id": "s", cookie: "lang=fr" })).toBe("lang=fr; gateway=1; route=a");
    expect(await sendRequest(url, { authorization: "Bearer other" })).toBe("gateway=1");
  });
});
