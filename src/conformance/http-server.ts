// Serves a case over HTTP, and records each exchange.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { constants, createBrotliCompress, createGzip, createZstdCompress } from "node:zlib";
import { joinHeaders } from "../net/headers.ts";
import { listenOnLoopback, readBody } from "../net/loopback-server.ts";
import { sleep } from "../protocol/cancellation.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import type { HeaderMap } from "../protocol/wire-event.ts";
import { ExchangeRecorder } from "../wire/server-recording.ts";
import { CHUNK_DELAY_MS, type MockContext, type MockListener, splitCharacters } from "./mock-server.ts";

/** A hint may be wrong, and must not affect how the final response is processed (RFC 8297, section 2). */
const EARLY_HINTS = { link: "</icon.png>; rel=preload; as=image", "content-encoding": "gzip" };

export async function serveCaseOverHttp({ traffic, behavior, getReplay }: MockContext): Promise<MockListener> {
  const handleRequest = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    // Replay also reads the body. This listener is added first, so the request is recorded before its response.
    const recorded = readBody(request, DEFAULT_LIMITS.maxMessageBytes).then((bytes) => {
      const { method = "", url, headers, headersDistinct } = request;
      const head = { method, url: `http://${headers.host}${url}`, headers: joinHeaders(headersDistinct) };
      if (behavior.contentEncoding)
        compressWrites(response, behavior.contentEncoding, headers["accept-encoding"] ?? "");
      if (behavior.charsetAsEncoding) response.setHeader("content-encoding", "utf-8");
      if (behavior.earlyHints) response.writeEarlyHints(EARLY_HINTS);
      if (behavior.splitCharacters) splitWrites(response);
      if (behavior.uppercaseHeaders) uppercaseHeaderNames(response);
      recordWrites(request, response, new ExchangeRecorder(traffic.observe, { ...head, body: bytes?.toString() }));
    });
    await Promise.all([recorded, getReplay().handle(request, response)]);
  };
  const { origin, port, close } = await listenOnLoopback(0, handleRequest);
  const second = behavior.secondPort ? await listenOnLoopback(0, handleRequest) : undefined;
  const closeListeners = async (): Promise<void> => void (await Promise.all([close(), second?.close()]));
  const url = behavior.userinfo ? origin.replace("//", `//${behavior.userinfo}@`) : origin;
  return { server: { url }, port, secondPort: second?.port, close: closeListeners };
}

function recordWrites({ socket }: IncomingMessage, response: ServerResponse, recorder: ExchangeRecorder): void {
  const writeHead = response.writeHead.bind(response);
  const write = response.write.bind(response);
  const end = response.end.bind(response);
  Object.assign(response, {
    writeHead(status: number, headers: HeaderMap = {}) {
      // A newline in a value separates the values of a repeated header.
      const values = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, `${value}`.split("\n")]));
      recorder.recordResponse(status, joinHeaders(values));
      return writeHead(status, values);
    },
    write(text: string) {
      recorder.recordBody(text);
      return write(text);
    },
    end(text?: string) {
      if (text) response.write(text);
      recorder.recordEnd("server");
      return end();
    },
  });

  // If the socket closes without "end" or "error", the case has simulated a network failure.
  const recordClientAbort = (): void => recorder.recordEnd("client");
  socket.prependListener("end", recordClientAbort).prependListener("error", recordClientAbort);
  response.once("close", () => {
    socket.off("end", recordClientAbort).off("error", recordClientAbort);
    recorder.recordEnd("network");
  });
}

function splitWrites(response: ServerResponse): void {
  const write = response.write.bind(response);
  const end = response.end.bind(response);
  let written = Promise.resolve();
  Object.assign(response, {
    write(text: string) {
      for (const chunk of splitCharacters(text))
        written = written.then(() => write(chunk)).then(() => sleep(CHUNK_DELAY_MS));
    },
    end: () => void written.then(() => end()),
  });
}

function uppercaseHeaderNames(response: ServerResponse): void {
  const writeHead = response.writeHead.bind(response);
  Object.assign(response, {
    writeHead: (status: number, headers: HeaderMap) =>
      writeHead(
        status,
        Object.entries(headers).flatMap(([name, value]) => [name.toUpperCase(), value]),
      ),
  });
}

/** Each encoder flushes after each write, so that an event is not delayed. */
function createEncoder(coding: string): Duplex {
  if (coding === "br") return createBrotliCompress({ flush: constants.BROTLI_OPERATION_FLUSH });
  if (coding === "zstd") return createZstdCompress({ flush: constants.ZSTD_e_flush });
  const level = coding === "gzip-level-0" ? 0 : constants.Z_DEFAULT_COMPRESSION;
  return createGzip({ level, flush: constants.Z_SYNC_FLUSH });
}

/** Compresses a response with each coding in `contentEncoding`, if `acceptEncoding` lists all of them. */
function compressWrites(response: ServerResponse, contentEncoding: string, acceptEncoding: string): void {
  const codings = contentEncoding.replace("-level-0", "").split(", ");
  if (!codings.every((coding) => new RegExp(`\\b${coding}\\b`, "i").test(acceptEncoding))) return;
  const writeHead = response.writeHead.bind(response);
  const write = response.write.bind(response);
  const end = response.end.bind(response);
  let encoders: Duplex[] = [];
  Object.assign(response, {
    writeHead(status: number, headers: HeaderMap) {
      encoders = contentEncoding.split(", ").map(createEncoder);
      const output = encoders.reduce((source, target) => source.pipe(target));
      output.on("data", write).on("end", end);
      const repeatedHeader: Record<string, string[]> = { "content-encoding": codings };
      return writeHead(status, { ...headers, ...repeatedHeader });
    },
    write: (text: string) => (encoders[0] ? encoders[0].write(text) : write(text)),
    end: () => (encoders[0] ? encoders[0].end() : end()),
  });
}
