import { onTestFinished } from "vitest";
import { Conversation, claude, openToolbox } from "../../src/bridge/index.ts";
import { connect } from "../../src/index.ts";
import { Connection } from "../../src/server/connection.ts";
import { createNotesDefinition } from "../../src/server/notes-server.ts";
import { Server } from "../../src/server/server.ts";
import type { Receiver } from "../../src/transports/transport.ts";
import { startMessagesApi } from "../support/messages-api.ts";

export const createTool = (name, inputSchema = {}) => ({ name, inputSchema: { type: "object", ...inputSchema } });
export const createReadOnlyTool = (name) => ({ ...createTool(name), annotations: { readOnlyHint: true } });
export const createTextResult = (text) => ({ content: [{ type: "text", text }] });
export const createImageBlock = (data, mimeType = "image/png") => ({ type: "image", data, mimeType });

/** An in-process legacy server without validation, so that a test can list any tool and return any result. */
export function createFakeServer(tools, onCall = (_params, _server) => createTextResult("ok"), instructions?) {
  let receiver: Receiver;
  const sendMessage = (message) => receiver.message(JSON.stringify({ jsonrpc: "2.0", ...message }));
  const server = {
    calls: [],
    cancelled: [],
    /** The raw text of each received message, which preserves numeric precision. */
    lines: [],
    setTools(nextTools) {
      tools = nextTools;
      sendMessage({ method: "notifications/tools/list_changed" });
    },
    crash: () => receiver.closed(),
    connect: (options?) => connect({ transport: createTransport }, { mode: "legacy", ...options }),
  };

  async function handleRequest({ method, params }) {
    if (method === "tools/list") return { tools };
    if (method === "tools/call") {
      server.calls.push(params);
      return onCall(params, server);
    }
    const capabilities = { tools: { listChanged: true } };
    return { protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "fake", version: "1" }, instructions };
  }

  function createTransport(transportReceiver) {
    receiver = transportReceiver;
    return {
      send({ text, id }) {
        const message = JSON.parse(text);
        server.lines.push(text);
        if (message.method === "notifications/cancelled") server.cancelled.push(message.params.requestId);
        if (id === undefined) return;
        handleRequest(message).then(
          (result) => sendMessage({ id, result }),
          (error) => sendMessage({ id, error: { code: -32603, message: error.message } }),
        );
      },
      close() {},
    };
  }
  return server;
}

/** The demo server, run in-process. */
export function createNotesServer(era = "modern", options = {}, server = new Server(createNotesDefinition(), era)) {
  const createTransport = (receiver) => {
    const connection = new Connection(server, (text) => receiver.message(text));
    return { send: ({ text }) => void connection.receive(text), close: () => connection.close() };
  };
  return { connect: () => connect({ transport: createTransport }, options) };
}

export async function startApi(script) {
  const api = await startMessagesApi(script);
  onTestFinished(() => api.close());
  return api;
}

/** Starts a conversation that uses the real SDK and the mock API, which replies according to `script`. */
export async function startConversation(servers, script, { limits, model, ...options } = {}) {
  const api = await startApi(script);
  const [warnings, events] = [[], []];
  const clients = Object.fromEntries(Object.entries(servers).map(([name, server]) => [name, server.connect()]));
  const toolbox = await openToolbox(clients, { limits, onWarning: (message) => warnings.push(message) });
  onTestFinished(() => toolbox.close());
  const conversation = new Conversation(toolbox, {
    model: claude({ ...api.options, model }),
    approve: () => true,
    onEvent: (event) => events.push(event),
    ...options,
  });
  const ask = (question = "Go.", signal?) => conversation.ask(question, { signal });
  return { api, toolbox, conversation, warnings, events, ask };
}
