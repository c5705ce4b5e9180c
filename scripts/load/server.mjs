// The load script's server, for either era, on stdio or on HTTP with JSON or SSE replies. Its tools are in tools.mjs.
// If LOAD_SERVER_PEM holds a key and a certificate, it serves HTTP/2 over TLS.
//
//   node server.mjs ERA stdio|json|sse [SCHEMA]
import { once } from "node:events";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { TOOL_LIST, TOOLS, usage } from "./tools.mjs";

const [era, reply] = process.argv.slice(2);
const pem = process.env.LOAD_SERVER_PEM;
const isModern = era === "modern";
const completeFields = isModern ? { resultType: "complete" } : {};
const cacheFields = isModern ? { ttlMs: 60_000, cacheScope: "private" } : {};
const capabilityFields = { capabilities: { tools: {}, logging: {} } };
const serverInfo = { name: "load", version: "1.0.0" };

const RESULTS = {
  "tools/list": { ...cacheFields, tools: TOOL_LIST },
  ...(isModern
    ? { "server/discover": { ...capabilityFields, ...cacheFields, supportedVersions: ["2026-07-28"] } }
    : { initialize: { ...capabilityFields, serverInfo, protocolVersion: "2025-11-25" }, "logging/setLevel": {} }),
};

/** `channel` has `frameMessage(text)`, `write(text)`, `finish(text)` and `faults`, a function for each kind of fault. */
async function handleRequest({ id, method, params }, channel) {
  const encodeResult = (result) => JSON.stringify({ jsonrpc: "2.0", id, result: { ...completeFields, ...result } });
  if (method === "tools/call") {
    const result = await TOOLS[params.name](params.arguments, { ...channel, id, params, encodeResult });
    if (result) channel.finish(channel.frameMessage(typeof result === "string" ? result : encodeResult(result)));
  } else if (RESULTS[method]) {
    channel.finish(channel.frameMessage(encodeResult(RESULTS[method])));
  } else {
    const error = { code: -32601, message: "Method not found" };
    channel.finish(channel.frameMessage(JSON.stringify({ jsonrpc: "2.0", id, error })));
  }
}

const isRequest = (message) => message.method !== undefined && message.id !== undefined;

/** The returned function resolves when `text` is flushed, so awaiting it applies the client's backpressure. */
const createWriter = (stream) => (text) =>
  new Promise((resolve, reject) => stream.write(text, (error) => (error ? reject(error) : resolve())));

// Write errors are expected when the client disconnects while a tool is writing.
function ignoreDisconnect(error) {
  if (!/^(EPIPE|ECONNRESET|ECANCELED|ERR_STREAM_|ERR_HTTP2_(INVALID_STREAM|STREAM_))/.test(error.code)) throw error;
}

function serveStdio() {
  const channel = {
    frameMessage: (text) => `${text}\n`,
    write: createWriter(process.stdout),
    finish: (text) => process.stdout.write(text),
    faults: { reset: () => process.exit(), end: () => process.exit() },
  };
  process.stdout.on("error", ignoreDisconnect);
  createInterface({ input: process.stdin }).on("line", (line) => {
    const message = JSON.parse(line);
    if (isRequest(message)) handleRequest(message, channel).catch(ignoreDisconnect);
  });
}

const sessionId = `session-${process.pid}`;
/** The undelivered response of each interrupted legacy stream, by the id of the stream's first event. */
const resumableResponses = new Map();
let streamCount = 0;
/** The TCP sockets by remote port. HTTP/2 exposes no way to close a connection without sending GOAWAY. */
const socketsByPort = new Map();

async function serveRequest(request, response, acceptStream) {
  // On HTTP/2, the body of a request that the client cancelled can end early without an error.
  const message = request.method === "POST" ? await json(request).catch(() => null) : undefined;
  const streamFaults = acceptStream(request.stream);
  if (message === null || !streamFaults) return;
  const isHandshake = ["initialize", "server/discover"].includes(message?.method);
  if (!isModern && !isHandshake && request.headers["mcp-session-id"] !== sessionId)
    return response.writeHead(404).end();
  const resumedResponse = resumableResponses.get(request.headers["last-event-id"]);
  if (resumedResponse) return response.writeHead(200, { "content-type": "text/event-stream" }).end(resumedResponse);
  if (!message) return response.writeHead(405).end();
  if (!isRequest(message)) return response.writeHead(202).end();

  response.setHeader("content-type", reply === "sse" ? "text/event-stream" : "application/json");
  if (message.method === "initialize") response.setHeader("mcp-session-id", sessionId);
  const socket = socketsByPort.get(request.socket.remotePort);
  const channel = {
    frameMessage: (text) => (reply === "sse" ? `data: ${text}\n\n` : text),
    write: createWriter(response),
    finish: (text) => response.end(text),
    setHeader: (name, value) => response.setHeader(name, value),
    faults: { reset: () => socket?.destroy(), end: () => response.end(), ...streamFaults },
  };
  if (reply === "sse" && !isModern) {
    channel.enableResumption = (text) => {
      const eventId = `${sessionId}-${++streamCount}`;
      resumableResponses.set(eventId, text);
      return channel.write(`id: ${eventId}\nretry: 5\ndata:\n\n`);
    };
  }
  await handleRequest(message, channel);
}

async function createHttpServer() {
  if (!pem) {
    const { createServer } = await import("node:http");
    return { server: createServer({ keepAliveTimeout: 600_000 }), acceptStream: () => ({}) };
  }
  const { createSecureServer } = await import("node:http2");
  const { acceptStream } = await import("./http2-faults.mjs");
  return { server: createSecureServer({ key: pem, cert: pem }), acceptStream };
}

if (reply === "stdio") {
  serveStdio();
} else {
  const { server, acceptStream } = await createHttpServer();
  server.on("request", (request, response) => serveRequest(request, response, acceptStream).catch(ignoreDisconnect));
  server.on("connection", (socket) => {
    const { remotePort } = socket;
    socketsByPort.set(remotePort, socket);
    usage.peakSockets = Math.max(usage.peakSockets, socketsByPort.size);
    socket.on("close", () => socketsByPort.delete(remotePort));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  console.log(server.address().port);
  process.stdin.resume();
}
process.stdin.on("end", () => process.exit());
