import { onTestFinished } from "vitest";
import { META_CLIENT_CAPABILITIES, META_PROTOCOL_VERSION } from "../../src/protocol/constants.ts";
import { Connection } from "../../src/server/connection.ts";
import { serveHttp } from "../../src/server/http.ts";
import { createNotesDefinition } from "../../src/server/notes-server.ts";
import { Server } from "../../src/server/server.ts";

export function createMeta(capabilities = {}, extraMeta = {}) {
  return { [META_PROTOCOL_VERSION]: "2026-07-28", [META_CLIENT_CAPABILITIES]: capabilities, ...extraMeta };
}

export function createInitializeParams(protocolVersion = "2025-11-25", capabilities = {}) {
  return { protocolVersion, capabilities, clientInfo: { name: "test", version: "1" } };
}

/** Sends raw JSON-RPC to `server`, so that the tests do not depend on erawire's client. */
export function createRawClient(server = new Server(createNotesDefinition(), "both")) {
  const received = [];
  const waiters = new Set<() => void>();
  const connection = new Connection(server, (text) => {
    received.push(JSON.parse(text));
    for (const checkReceived of waiters) checkReceived();
  });
  onTestFinished(() => connection.close());
  let lastId = 100;

  const send = (message) => connection.receive(JSON.stringify({ jsonrpc: "2.0", ...message }));
  const waitForMessage = (predicate) =>
    new Promise((resolve) => {
      const checkReceived = () => received.some(predicate) && resolve(received.find(predicate));
      waiters.add(checkReceived);
      checkReceived();
    });
  async function request(method, params = {}) {
    const id = ++lastId;
    await send({ id, method, params });
    return received.find((message) => message.id === id && !message.method);
  }
  async function initialize(revision?, capabilities?) {
    const { result } = await request("initialize", createInitializeParams(revision, capabilities));
    await send({ method: "notifications/initialized" });
    return result;
  }
  return { connection, received, send, waitForMessage, request, initialize };
}

export async function startHttpServer(era = "both", observer?) {
  const httpServer = await serveHttp(new Server(createNotesDefinition(), era), 0, observer);
  onTestFinished(httpServer.close);
  return httpServer.url;
}
