// A scripted server for each transport, for testing behavior that must be the same on all of them.
import { text } from "node:stream/consumers";
import { createStdioServer, startHttpServer, startListener } from "./scripted.ts";
import { createResponder } from "./scripted-server.mjs";

export async function startSseServer(script) {
  const streams = [];
  const respond = createResponder("legacy", script);
  const { origin } = await startListener(async (req, res) => {
    if (req.method === "GET") {
      res.writeHead(200, { "content-type": "text/event-stream" });
      return res.write(`event: endpoint\ndata: /post?${streams.push(res) - 1}\n\n`);
    }
    const stream = streams[req.url.split("?")[1]];
    const message = JSON.parse(await text(req));
    res.writeHead(202).end();
    respond(message, { res: stream, write: (json) => stream.write(`data: ${json}\n\n`) });
  });
  return { url: `${origin}/sse`, type: "sse" };
}

function createCustomServer(script) {
  const respond = createResponder("modern", script);
  const transport = (receiver) => ({
    send: ({ text }) => respond(JSON.parse(text), { write: (json) => receiver.message(json) }),
    close() {},
  });
  return { transport };
}

function startStreamingServer(script) {
  const handleCall = (params, io) => {
    io.stream();
    return script["tools/call"](params, io);
  };
  return startHttpServer("modern", { ...script, "tools/call": handleCall });
}

/** Each function takes a script that has a `tools/call` handler. */
export const TRANSPORTS = [
  ["stdio", (script) => createStdioServer("modern", script)],
  ["HTTP with JSON", (script) => startHttpServer("modern", script)],
  ["HTTP with events", startStreamingServer],
  ["HTTP+SSE", startSseServer],
  ["a custom transport", createCustomServer],
];
