// The server behind the relay. Like a hosted server, it offers HTTP/2, HTTP/1.1 and gzip, rejects requests of the
// other era, and keeps a legacy session's GET stream open.
import { createSecureServer } from "node:http2";
import { gzipSync } from "node:zlib";

const MODERN_VERSION = "2026-07-28";
const SESSION_ID = "bench";
const MIN_GZIP_BYTES = 1024;

function createRejection(id, error) {
  const body = JSON.stringify({ jsonrpc: "2.0", id, error });
  return { status: 400, headers: { "content-type": "application/json" }, body };
}

/** Returns the JSON-RPC error for a message that does not belong to the server's era. */
function findEraError(isModern, headers, { method, params }) {
  if (isModern) {
    const requested = headers["mcp-protocol-version"] ?? params?.protocolVersion;
    if (requested === MODERN_VERSION) return undefined;
    return { code: -32022, message: "Unsupported protocol version", data: { supported: [MODERN_VERSION], requested } };
  }
  if (method === "initialize" || headers["mcp-session-id"] === SESSION_ID) return undefined;
  return { code: -32000, message: "Bad Request: No valid session ID provided" };
}

/** `createResponse` maps a JSON-RPC message to the chunks of its response. */
export function createDistantServer({ key, cert, createResponse, isModern }) {
  /** Returns `{ status, headers, body }`. Without `body`, the response stays open. */
  function createHttpResponse(method, requestHeaders, requestBody) {
    if (method !== "POST") {
      if (requestHeaders["mcp-session-id"] !== SESSION_ID) return { status: 405, headers: {}, body: "" };
      if (method === "GET") return { status: 200, headers: { "content-type": "text/event-stream" } };
      return { status: 200, headers: {}, body: "" };
    }
    const message = JSON.parse(requestBody);
    const error = findEraError(isModern, requestHeaders, message);
    if (error) return createRejection(message.id, error);
    const body = createResponse(message).join("");
    if (body === "") return { status: 202, headers: {}, body };

    const headers = { "content-type": "application/json" };
    if (message.method === "initialize") headers["mcp-session-id"] = SESSION_ID;
    if (body.length < MIN_GZIP_BYTES || !requestHeaders["accept-encoding"]?.includes("gzip")) {
      return { status: 200, headers, body };
    }
    // Level 1 is nginx's default.
    return { status: 200, headers: { ...headers, "content-encoding": "gzip" }, body: gzipSync(body, { level: 1 }) };
  }

  const options = { key, cert, allowHTTP1: true, noDelay: true };
  return createSecureServer(options, (request, response) => {
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => {
      if (request.aborted) return;
      const { status, headers, body } = createHttpResponse(request.method, request.headers, chunks.join(""));
      response.writeHead(status, headers);
      if (body === undefined) response.flushHeaders();
      else response.end(body);
    });
  });
}
