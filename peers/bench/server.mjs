// A server with minimal overhead, so that the client dominates the measurement. It inserts the id into serialized
// responses, and writes HTTP directly to the socket because node:http costs as much as the fastest clients.
//
//   node server.mjs ERA stdio|json|sse|h2|distant TOOLS [CERTIFICATE_DIRECTORY]
import { createDocument } from "./document.mjs";
import { LARGE_BYTES, ROW_COUNT } from "./workloads.mjs";

const [era, reply, toolCount, directory] = process.argv.slice(2);
const isModern = era === "modern";
const completeFields = isModern ? { resultType: "complete" } : {};
// ttlMs=0 prevents clients from using a cached result.
const uncachedFields = isModern ? { ...completeFields, ttlMs: 0, cacheScope: "private" } : {};
const serverInfo = { name: "bench", version: "1.0.0" };
const capabilities = { tools: {} };

const createObjectSchema = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const inputSchema = createObjectSchema({ tag: { type: "string" } });
const rowSchema = createObjectSchema({
  id: { type: "integer" },
  name: { type: "string" },
  score: { type: "number" },
  active: { type: "boolean" },
  labels: { type: "array", items: { type: "string" } },
});
const outputSchema = createObjectSchema({ tag: { type: "string" }, rows: { type: "array", items: rowSchema } });

const createArray = (length, createItem) => Array.from({ length }, (_, index) => createItem(index));
const createTextResult = (value) => ({ ...completeFields, content: [{ type: "text", text: value }] });

/** Replaced by a per-request value, so that the caller can verify that the response is its own and not cached. */
const PLACEHOLDER = "@slot@";

const RESULTS = {
  echo: () => createTextResult(PLACEHOLDER),
  large: () =>
    createTextResult(
      PLACEHOLDER + "The quick brown fox jumps over the lazy dog, again and again. OK".repeat(LARGE_BYTES / 64),
    ),
  document: () => createTextResult(PLACEHOLDER + createDocument()),
  rows: () => ({
    ...createTextResult("The rows are in structuredContent."),
    structuredContent: {
      tag: PLACEHOLDER,
      rows: createArray(ROW_COUNT, (id) => ({
        id,
        name: `Row ${id}`,
        score: id / 8,
        active: id % 2 === 0,
        labels: ["a", "b"],
      })),
    },
  }),
  invalid: () => ({
    ...createTextResult("A row lacks its fields."),
    structuredContent: { tag: PLACEHOLDER, rows: [{}] },
  }),
  list: () => ({
    ...uncachedFields,
    tools: [
      { name: "echo", description: PLACEHOLDER, inputSchema },
      { name: "large", inputSchema },
      { name: "document", inputSchema },
      { name: "rows", inputSchema, outputSchema },
      ...createArray(toolCount - 4, (index) => ({
        name: `search_records_${index}`,
        description: `Searches collection ${index} and returns the records that match, best first. `.repeat(3),
        inputSchema: createObjectSchema({
          query: { type: "string", description: "The words to look for." },
          limit: { type: "integer", minimum: 1, maximum: 100, description: "How many records to return." },
          order: { type: "string", enum: ["relevance", "newest", "oldest"] },
          fields: { type: "array", items: { type: "string" }, description: "The fields to include." },
        }),
        annotations: { readOnlyHint: true },
      })),
    ],
  }),
};

const templates = new Map();
let listCount = 0;

/** Returns the response as chunks. A suffix over 4096 characters is a shared Buffer, to avoid copying it. */
function renderTemplate(id, name, tag) {
  if (!templates.has(name)) {
    const [prefix, suffix] = JSON.stringify(RESULTS[name]()).split(PLACEHOLDER);
    templates.set(name, [prefix, suffix.length > 4096 ? Buffer.from(suffix) : suffix]);
  }
  const [prefix, suffix] = templates.get(name);
  return [`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${prefix}${tag}`, suffix, "}"];
}

function createResponse({ id, method, params }) {
  if (id === undefined) return [];
  if (method === "tools/call") {
    const { tag } = params.arguments;
    return renderTemplate(id, tag === "invalid" ? tag : params.name, tag);
  }
  if (method === "tools/list") return renderTemplate(id, "list", ++listCount);

  let outcome = { error: { code: -32601, message: "Method not found" } };
  if (isModern && method === "server/discover") {
    const _meta = { "io.modelcontextprotocol/serverInfo": serverInfo };
    outcome = { result: { ...uncachedFields, supportedVersions: ["2026-07-28"], capabilities, _meta } };
  } else if (!isModern && method === "initialize") {
    outcome = { result: { protocolVersion: "2025-11-25", capabilities, serverInfo } };
  }
  return [JSON.stringify({ jsonrpc: "2.0", id, ...outcome })];
}

function writeChunks(stream, chunks) {
  let joined = "";
  stream.cork();
  for (const chunk of chunks) {
    if (typeof chunk === "string") {
      joined += chunk;
    } else {
      stream.write(joined);
      stream.write(chunk);
      joined = "";
    }
  }
  stream.write(joined);
  stream.uncork();
}

function serveStdio() {
  let buffered = "";
  process.stdin.setEncoding("latin1").on("data", (chunk) => {
    const lines = (buffered + chunk).split("\n");
    buffered = lines.pop();
    const output = [];
    for (const line of lines) {
      const chunks = createResponse(JSON.parse(line));
      if (chunks.length > 0) output.push(...chunks, "\n");
    }
    writeChunks(process.stdout, output);
  });
}

function createHttpResponse(head, body) {
  if (!head.startsWith("POST")) return ["HTTP/1.1 405 Method Not Allowed\r\ncontent-length: 0\r\n\r\n"];
  const message = JSON.parse(body);
  const chunks = createResponse(message);
  if (chunks.length === 0) return ["HTTP/1.1 202 Accepted\r\ncontent-length: 0\r\n\r\n"];

  // Every response is ASCII, so its length in characters equals its length in bytes.
  const byteCount = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  const sessionHeader = message.method === "initialize" ? "mcp-session-id: bench\r\n" : "";
  const headPrefix = `HTTP/1.1 200 OK\r\nkeep-alive: timeout=600\r\n${sessionHeader}content-type: `;
  if (reply === "json") return [`${headPrefix}application/json\r\ncontent-length: ${byteCount}\r\n\r\n`, ...chunks];
  const event = "event: message\ndata: ";
  const size = (event.length + byteCount + 2).toString(16);
  const eventPrefix = `${headPrefix}text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n${size}\r\n${event}`;
  return [eventPrefix, ...chunks, "\n\n\r\n0\r\n\r\n"];
}

function serveSocket(socket) {
  let buffered = "";
  socket.on("error", () => socket.destroy());
  socket.on("data", (chunk) => {
    buffered += chunk.toString("latin1");
    for (let headEnd = buffered.indexOf("\r\n\r\n"); headEnd !== -1; headEnd = buffered.indexOf("\r\n\r\n")) {
      const head = buffered.slice(0, headEnd);
      const end = headEnd + 4 + Number(/\r\ncontent-length: *(\d+)/i.exec(head)?.[1] ?? 0);
      if (buffered.length < end) return;
      writeChunks(socket, createHttpResponse(head, buffered.slice(headEnd + 4, end)));
      buffered = buffered.slice(end);
    }
  });
}

async function readCertificate() {
  const { readFileSync } = await import("node:fs");
  return { key: readFileSync(`${directory}/key.pem`), cert: readFileSync(`${directory}/cert.pem`) };
}

function listenOnLoopback(server, scheme) {
  server.listen(0, "127.0.0.1", () => console.log(`${scheme}://127.0.0.1:${server.address().port}/mcp`));
  process.stdin.resume().on("end", () => process.exit());
}

if (reply === "stdio") {
  serveStdio();
} else if (reply === "h2") {
  const { createHttp2Server } = await import("./http2-server.mjs");
  listenOnLoopback(createHttp2Server({ ...(await readCertificate()), createResponse }), "https");
} else if (reply === "distant") {
  const { createDistantServer } = await import("./distant-server.mjs");
  listenOnLoopback(createDistantServer({ ...(await readCertificate()), createResponse, isModern }), "https");
} else {
  const { createServer } = await import("node:net");
  listenOnLoopback(createServer({ noDelay: true }, serveSocket), "http");
}
