// A modern-only server on the official v2 SDK, with a tool for each kind of content.
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { createTextResult, listenOnLoopback, SAMPLING_REQUEST } from "../../servers/shared.mjs";

const CONTENT = {
  picture: { type: "image", data: "iVBORw0KGgo=", mimeType: "image/png" },
  sound: { type: "audio", data: "UklGRg==", mimeType: "audio/wav" },
  link: { type: "resource_link", uri: "notes://n1", name: "n1" },
  embed: { type: "resource", resource: { uri: "notes://n1", text: "Buy milk" } },
};

function createServer() {
  const server = new McpServer({ name: "gallery", version: "1.0.0" }, { instructions: "Shows each kind of content." });
  for (const [name, block] of Object.entries(CONTENT)) {
    const title = name[0].toUpperCase() + name.slice(1);
    server.registerTool(name, { title, annotations: { readOnlyHint: true } }, () => ({ content: [block] }));
  }
  server.registerTool("delegate", {}, ({ mcpReq }) => {
    const response = mcpReq.inputResponses?.answer;
    if (response) return createTextResult(`The model chose ${response.content.at(-1).name}.`);
    const tools = [{ name: "lookup", inputSchema: { type: "object" } }];
    return inputRequired({ inputRequests: { answer: inputRequired.createMessage({ ...SAMPLING_REQUEST, tools }) } });
  });
  return server;
}

if (process.argv[2] === "http")
  listenOnLoopback("/mcp", toNodeHandler(createMcpHandler(createServer, { legacy: "reject" })));
else serveStdio(createServer, { legacy: "reject" });
