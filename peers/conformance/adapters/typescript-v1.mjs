// @modelcontextprotocol/sdk 1.x. It leaves following cursors and choosing a transport to the application.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { getPreparedAnswer, reportEvent, serveAdapter } from "../../../conformance/adapters/serve.mjs";
import * as official from "./official.mjs";

const REQUESTS = {
  "elicitation/create": types.ElicitRequestSchema,
  "sampling/createMessage": types.CreateMessageRequestSchema,
  "roots/list": types.ListRootsRequestSchema,
};

const NOTIFICATIONS = [
  types.LoggingMessageNotificationSchema,
  types.ToolListChangedNotificationSchema,
  types.PromptListChangedNotificationSchema,
  types.ResourceListChangedNotificationSchema,
  types.ResourceUpdatedNotificationSchema,
];

function createTransport(server, limits) {
  if (server.command) return new StdioClientTransport({ ...server, maxBufferSize: limits.maxMessageBytes });
  const Transport = server.type === "sse" ? SSEClientTransport : StreamableHTTPClientTransport;
  return new Transport(new URL(server.url), { requestInit: { headers: server.headers } });
}

async function callTool(client, params, options) {
  if (!client.getServerCapabilities().tasks) return client.callTool(params, undefined, options);
  for await (const message of client.experimental.tasks.callToolStream(params, undefined, options)) {
    if (message.type === "error") throw message.error;
    if (message.type === "result") return message.result;
  }
}

async function connect({ server, capabilities, answers = {}, logLevel, limits = {} }) {
  const client = new Client(official.CLIENT_INFO, {
    capabilities: official.enableFormDefaults(capabilities),
    enforceStrictCapabilities: true,
  });
  for (const method of Object.keys(answers)) {
    client.setRequestHandler(REQUESTS[method], ({ params }, { signal }) =>
      getPreparedAnswer(answers, method, params, signal),
    );
  }
  for (const schema of NOTIFICATIONS) {
    client.setNotificationHandler(schema, ({ method, params }) => reportEvent(method, params));
  }
  const transport = createTransport(server, limits);
  await client.connect(transport);
  if (logLevel && client.getServerCapabilities().logging) await client.setLoggingLevel(logLevel);

  return {
    ...official.createCommonCommands(client, transport, answers),
    "tools/call": (params, options) => callTool(client, params, official.toRequestOptions(options)),
    watch: (filter, { signal }) => official.subscribeToResources(client, filter, signal),
  };
}

serveAdapter({
  name: "TypeScript v1",
  version: official.getPackageVersion("@modelcontextprotocol/sdk"),
  supports: [...official.SUPPORTED, "tasks"],
  connect,
  getRpcError: (error) => (error instanceof types.McpError ? error : undefined),
});
