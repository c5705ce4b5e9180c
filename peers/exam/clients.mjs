// Each client as a host would use it, with its optional features enabled and no workarounds. Each function returns
// { listTools, callTool, close }, plus callTask if the client has a separate API for calling a tool as a task.
import { createMCPClient, ElicitationRequestSchema } from "@ai-sdk/mcp";
import { StdioMCPTransport } from "@ai-sdk/mcp/mcp-stdio";
import * as v2 from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import * as v2Stdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as v1 from "@modelcontextprotocol/sdk/types.js";
import { connect } from "../../dist/index.js";

const INFO = { name: "exam-host", version: "1.0.0" };
const CAPABILITIES = { elicitation: { form: {} }, sampling: {}, roots: {} };
const ROOTS = [{ uri: "file:///project" }];
const SAMPLE = { role: "assistant", model: "none", content: { type: "text", text: "OK." } };
const PROGRESS = { onprogress() {} };

function acceptDefaults({ requestedSchema }) {
  const fields = Object.entries(requestedSchema.properties).map(([name, field]) => [name, field.default]);
  return { action: "accept", content: Object.fromEntries(fields) };
}

/** Follows `nextCursor`, for a library that returns one page per call. */
async function fetchAllPages(listPage) {
  let page = await listPage(undefined);
  while (page.nextCursor !== undefined) page = await listPage({ cursor: page.nextCursor });
}

export const CLIENTS = {
  async v1(server) {
    const client = new Client(INFO, { capabilities: CAPABILITIES });
    client.setRequestHandler(v1.ElicitRequestSchema, ({ params }) => acceptDefaults(params));
    client.setRequestHandler(v1.CreateMessageRequestSchema, () => SAMPLE);
    client.setRequestHandler(v1.ListRootsRequestSchema, () => ({ roots: ROOTS }));
    await client.connect(
      server.url
        ? new StreamableHTTPClientTransport(new URL(server.url))
        : new StdioClientTransport({ ...server, stderr: "ignore" }),
    );
    return {
      listTools: () => fetchAllPages((params) => client.listTools(params)),
      callTool: (params) => client.callTool(params, undefined, PROGRESS),
      async callTask(params) {
        for await (const event of client.experimental.tasks.callToolStream(params, undefined, { task: {} })) {
          if (event.type === "error") throw event.error;
        }
      },
      close: () => client.close(),
    };
  },

  async v2(server) {
    const tasks = new TasksClientExtension();
    const client = new v2.Client(INFO, {
      capabilities: CAPABILITIES,
      versionNegotiation: { mode: "auto" },
      extensions: [tasks],
      listChanged: { tools: { onChanged() {} } },
    });
    client.setRequestHandler("elicitation/create", ({ params }) => acceptDefaults(params));
    client.setRequestHandler("sampling/createMessage", () => SAMPLE);
    client.setRequestHandler("roots/list", () => ({ roots: ROOTS }));
    await client.connect(
      server.url
        ? new v2.StreamableHTTPClientTransport(new URL(server.url))
        : new v2Stdio.StdioClientTransport({ ...server, stderr: "ignore" }),
    );
    return {
      listTools: () => client.listTools(),
      callTool: (params) => client.callTool(params, PROGRESS),
      async callTask(params) {
        if (client.getProtocolEra() !== "modern") return client.callTool(params);
        const { taskId } = (await tasks.callTool(params)).task;
        const answeredKeys = new Set();
        async function onUpdate({ inputRequests = {} }) {
          for (const [key, request] of Object.entries(inputRequests)) {
            if (answeredKeys.has(key)) continue;
            answeredKeys.add(key);
            await tasks.update(taskId, { [key]: acceptDefaults(request.params) });
          }
        }
        return tasks.waitFor(taskId, { onUpdate });
      },
      close: () => client.close(),
    };
  },

  async "ai-sdk"(server) {
    const transport = server.url
      ? { type: "http", url: server.url }
      : new StdioMCPTransport({ ...server, stderr: "ignore" });
    const client = await createMCPClient({ transport, capabilities: { elicitation: {} }, onUncaughtError() {} });
    client.onElicitationRequest(ElicitationRequestSchema, ({ params }) => acceptDefaults(params));
    return {
      listTools: () => client.tools(),
      callTool: (params) => client.callTool(params),
      close: () => client.close(),
    };
  },

  async erawire(server) {
    const client = await connect(server, { onElicit: acceptDefaults, onSample: () => SAMPLE, roots: ROOTS });
    await client.watch({ toolsListChanged: true }, () => client.listTools().catch(() => {}));
    return {
      listTools: () => client.listTools(),
      callTool: (params) => client.callTool(params),
      close: () => client.close(),
    };
  },
};
