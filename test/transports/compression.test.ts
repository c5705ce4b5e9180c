import { randomBytes } from "node:crypto";
import * as zlib from "node:zlib";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { captureRejection, getResultText, openClient, startHttpServer } from "../support/scripted.ts";
import { startTlsServer } from "../support/tls-server.ts";

const writeCall = { name: "write" };
const compressBrotli = (data) =>
  zlib.brotliCompressSync(data, { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 2 } });
const CODINGS = [
  ["gzip", zlib.gzipSync, zlib.createGzip],
  ["br", compressBrotli, zlib.createBrotliCompress],
  ["zstd", zlib.zstdCompressSync, zlib.createZstdCompress],
];
const encodeResponse = (io, text) => JSON.stringify({ jsonrpc: "2.0", id: io.id, result: io.text(text) });
const createHeaders = (coding, contentType = "application/json") => ({
  "content-type": contentType,
  "content-encoding": coding,
});

describe.each(["2", "1.1"])("on HTTP/%s", (httpVersion) => {
  const openCompressingServer = async (handleCall, options?) =>
    openClient((await startTlsServer(httpVersion, "modern", { "tools/call": handleCall })).server, options);

  describe.each(CODINGS)("%s", (coding, compress, createCompressor) => {
    test("is requested, and a large body is decoded for the caller and the trace", async () => {
      const text = `é世😀${randomBytes(1_000_000).toString("base64")}`;
      const { client, events, getSentMessages } = await openCompressingServer((_, io) =>
        io.status(200, compress(encodeResponse(io, text)), createHeaders(coding)),
      );
      for (let callCount = 0; callCount < 2; callCount++)
        expect(getResultText(await client.callTool(writeCall)) === text).toBe(true);
      expect(getSentMessages("tools/call")[0].headers["accept-encoding"]).toContain(coding);
      expect(events.some((event) => event.type === "body" && event.text.includes(text))).toBe(true);
    });

    test("delivers each event before the stream ends", async () => {
      const progressReceived = Promise.withResolvers();
      const { client } = await openCompressingServer(async (_, io) => {
        const compressor = createCompressor();
        compressor.pipe(io.res.writeHead(200, createHeaders(coding, "text/event-stream")));
        const progress = { method: "notifications/progress", params: { progressToken: io.id, progress: 1 } };
        compressor.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...progress })}\n\n`);
        compressor.flush();
        await progressReceived.promise;
        compressor.write(`data: ${encodeResponse(io, "done")}\n\n`);
        // The response is delivered although the connection fails directly after it.
        compressor.flush(() => setTimeout(() => io.res.destroy(new Error("reset")), 5));
      });
      expect(getResultText(await client.callTool(writeCall, { onProgress: progressReceived.resolve }))).toBe("done");
    });

    test.each(["application/json", "text/event-stream"])("stops a bomb in %s at maxMessageBytes", async (type) => {
      const bomb = compress(Buffer.alloc(30_000_000, "x"));
      const { client } = await openCompressingServer(
        ({ name }, io) => (name === "read" ? io.plain() : io.status(200, bomb, createHeaders(coding, type))),
        { limits: { maxMessageBytes: 100_000 } },
      );
      expect(await captureRejection(client.callTool(writeCall))).toMatchObject({ limit: "maxMessageBytes" });
      expect(getResultText(await client.callTool({ name: "read" }))).toBe("done");
    });

    test("reports corrupt data by its coding", async () => {
      const { client } = await openCompressingServer((_, io) =>
        io.status(200, Buffer.alloc(100, 0xff), createHeaders(coding)),
      );
      const error = await captureRejection(client.callTool(writeCall));
      expect(error).toMatchObject({ code: "invalid_response", mayHaveRun: true });
      expect(error.message).toContain(`not valid "${coding}"`);
    });
  });
});

test.each(CODINGS)(
  "a %s body that ends at any byte gives the result or an unknown outcome",
  async (coding, compress) => {
    const text = randomBytes(60).toString("hex");
    const truncateBody = (params, io) =>
      io.status(200, compress(encodeResponse(io, text)).subarray(0, params.arguments.length), createHeaders(coding));
    const { client } = await openClient(startHttpServer("modern", { "tools/call": truncateBody }));
    const property = fc.asyncProperty(fc.nat(220), async (length) => {
      const call = client.callTool({ name: "write", arguments: { length } });
      expect([text, "outcome_unknown"]).toContain(await call.then(getResultText, ({ code }) => code));
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  },
);

test.each([
  ["GZIP", zlib.gzipSync],
  ["x-gzip", zlib.gzipSync],
  ["deflate", zlib.deflateSync],
  ["gzip, br", (text) => compressBrotli(zlib.gzipSync(text))],
  ["identity", String],
  ["utf-8", String],
])("Content-Encoding: %s is read, also in an error", async (coding, compress) => {
  const handleCall = ({ name }, io) =>
    name === "write"
      ? io.status(200, compress(encodeResponse(io, "done")), createHeaders(coding))
      : io.status(500, compress("out of memory"), createHeaders(coding, "text/plain"));
  const { client } = await openClient(startHttpServer("modern", { "tools/call": handleCall }));
  expect(getResultText(await client.callTool(writeCall))).toBe("done");
  expect((await captureRejection(client.callTool({ name: "read" }))).message).toContain("out of memory");
});
