// Connects the client to a scripted server in a child process or on a loopback socket.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { connect } from "../../src/index.ts";
import { createResponder } from "./scripted-server.mjs";

const SERVER_PATH = fileURLToPath(new URL("scripted-server.mjs", import.meta.url));

/** `script` is passed to the child process as source text, so its functions cannot use the test's variables. */
export function createStdioServer(era, script = {}, settings = {}) {
  const handlerSources = Object.entries(script).map(([method, handler]) => `${JSON.stringify(method)}: ${handler}`);
  return { command: process.execPath, args: [SERVER_PATH, era, `{${handlerSources.join(",")}}`], ...settings };
}

export async function startListener(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { server, origin: `http://127.0.0.1:${server.address().port}` };
}

/** Responds with JSON, or with SSE after `io.stream()`. `script.GET` and `script.DELETE` handle those HTTP methods. */
export function createHttpHandler(era, script) {
  const respond = createResponder(era, {
    GET: (_, io) => io.status(405),
    DELETE: (_, io) => io.status(200),
    ...script,
  });
  return async (req, res) => {
    const message = req.method === "POST" ? JSON.parse(await text(req)) : { method: req.method };
    const status = (code, body = "", headers = {}) => void res.writeHead(code, headers).end(body);
    const stream = (initialText = "") =>
      void res.writeHead(200, { "content-type": "text/event-stream" }).write(initialText);
    const write = (json) => {
      if (!res.headersSent) return status(200, json, { "content-type": "application/json" });
      res.write(`data: ${json}\n\n`);
      if (!("method" in JSON.parse(json))) res.end();
    };
    await respond(message, { req, res, status, stream, write });
    if (req.method === "POST" && !res.headersSent && !(message.method && "id" in message)) status(202);
  };
}

export async function startHttpServer(era, script = {}) {
  const { origin } = await startListener(createHttpHandler(era, script));
  return { url: `${origin}/mcp` };
}

/** Connects a client that is closed when the test ends, and records its wire events and warnings. */
export async function openClient(server, options = {}) {
  const events = [];
  const warnings = [];
  const observer = (event) => events.push(event);
  const client = await connect(await server, { observer, onWarning: (warning) => warnings.push(warning), ...options });
  onTestFinished(() => client.close());
  const getSentMessages = (method?) =>
    events
      .filter((event) => (event.type === "line" && event.from === "client") || event.type === "request")
      .map((event) => ({
        ...JSON.parse(event.text ?? event.body ?? `{"method":"${event.method}"}`),
        headers: event.headers,
      }))
      .filter((message) => !method || (message.method ?? "response") === method);
  return {
    client,
    events,
    warnings,
    getSentMessages,
    getSentMethods: () => getSentMessages().map((message) => message.method),
  };
}

export const getResultText = (result) => result.content[0].text;

export const captureRejection = (promise) =>
  promise.then(
    (value) =>
      Promise.reject(new Error(`Expected the promise to reject, but it resolved with ${JSON.stringify(value)}`)),
    (error) => error,
  );
