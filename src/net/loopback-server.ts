// The listener for all of erawire's HTTP servers.
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { ErawireError } from "../protocol/errors.ts";
import { getErrorMessage } from "../util/errors.ts";

const ADDRESS = "127.0.0.1";
/** Replay identifies a modern client by its connections, so an idle connection stays open. */
const KEEP_ALIVE_TIMEOUT_MS = 600_000;
const LOOPBACK = String.raw`(localhost|127\.0\.0\.1|\[::1\])(:\d+)?`;
const LOOPBACK_HOST = new RegExp(`^${LOOPBACK}$`, "i");
const LOOPBACK_ORIGIN = new RegExp(`^https?://${LOOPBACK}$`, "i");

export type HttpHandler = (request: IncomingMessage, response: ServerResponse) => void | Promise<void>;

export interface Listener {
  /** Such as "http://127.0.0.1:3000". */
  origin: string;
  port: number;
  /** Stops listening and closes every open connection. */
  close(): Promise<void>;
}

/**
 * Returns the reason to reject a request, if any. A web page can reach loopback directly, with its own `Origin`,
 * or by DNS rebinding, with its own `Host` (basic/transports/streamable-http, "Security & Endpoint").
 */
export function getRejectionReason({ host, origin }: IncomingHttpHeaders): string | undefined {
  if (!LOOPBACK_HOST.test(host ?? "")) return "The Host header must be localhost or 127.0.0.1.";
  if (origin !== undefined && !LOOPBACK_ORIGIN.test(origin)) return "The Origin header must be a localhost origin.";
  return undefined;
}

/** `port` 0 selects any free port. If `handler` throws, the response has status 500. */
export async function listenOnLoopback(port: number, handler: HttpHandler): Promise<Listener> {
  // An `import` of node:http would also load Node's WebSocket client, which takes 20 ms.
  const { createServer } = process.getBuiltinModule("node:http");
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_TIMEOUT_MS }, async (request, response) => {
    const rejectionReason = getRejectionReason(request.headers);
    if (rejectionReason) return sendText(response, 403, rejectionReason);
    try {
      await handler(request, response);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else sendText(response, 500, getErrorMessage(error));
    }
  });

  await new Promise<void>((resolve, reject) => server.on("error", reject).listen(port, ADDRESS, resolve)).catch(
    (cause: NodeJS.ErrnoException) => {
      const reason = cause.code === "EADDRINUSE" ? "it is in use" : cause.message;
      const message = `Cannot listen on port ${port}: ${reason}. Choose another, or 0 for any free port.`;
      throw new ErawireError("invalid_argument", message, { cause });
    },
  );

  const boundPort = (server.address() as AddressInfo).port;
  return {
    origin: `http://${ADDRESS}:${boundPort}`,
    port: boundPort,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}

export function sendText(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" });
  response.end(`${text}\n`);
}

/** The body of a request, or undefined if it is longer than `maxBytes`. */
export function readBody(request: IncomingMessage, maxBytes: number): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let byteCount = 0;
    request.on("data", (chunk: Buffer) => {
      byteCount += chunk.length;
      if (byteCount <= maxBytes) chunks.push(chunk);
      else resolve(undefined);
    });
    request.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}
