// A server on the official v1 SDK. See README.md.
import { InMemoryTaskMessageQueue, InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks";
import { completable } from "@modelcontextprotocol/sdk/server/completable.js";
import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import * as z from "zod";
import * as shared from "./shared.mjs";

const { NOTES, createTextResult } = shared;
const taskStore = new InMemoryTaskStore();

function createServer() {
  const server = new McpServer(
    { name: "peer-v1", version: "1.0.0" },
    {
      capabilities: {
        logging: {},
        resources: { subscribe: true, listChanged: true },
        tasks: { cancel: {}, requests: { tools: { call: {} } } },
      },
      taskStore,
      taskMessageQueue: new InMemoryTaskMessageQueue(),
    },
  );
  const protocolServer = server.server;
  const registerTool = (name, inputSchema, handler, options) =>
    server.registerTool(name, { inputSchema, ...options }, handler);
  const getRelatedOptions = ({ requestId }) => ({ relatedRequestId: requestId });
  const elicitValue = async (form, options) => {
    const { action, content } = await protocolServer.elicitInput(form, options);
    if (action !== "accept") throw new Error("The user chose not to.");
    return Object.values(content)[0];
  };

  // The SDK's own filter sends logs outside the call's stream, where they can arrive after the result.
  let level = "emergency";
  const getSeverity = (name) => types.LoggingLevelSchema.options.indexOf(name);
  protocolServer.setRequestHandler(types.SetLevelRequestSchema, ({ params }) => {
    level = params.level;
    return {};
  });

  registerTool("add", { a: z.int(), b: z.int() }, ({ a, b }) => createTextResult(a + b));
  registerTool("get_note", { note_id: z.string() }, shared.getNote);
  registerTool("search_notes", { query: z.string() }, shared.searchNotes, {
    outputSchema: { notes: z.array(z.object({ id: z.string(), text: z.string() })) },
  });
  registerTool(
    "count",
    { to: z.int(), delay_ms: z.int().default(0), hang_up: z.boolean().default(false) },
    (args, extra) => {
      const { signal, sendNotification: notify, closeSSEStream: closeStream, _meta } = extra;
      const log = (messageLevel, data) =>
        getSeverity(messageLevel) >= getSeverity(level) &&
        notify({ method: "notifications/message", params: { level: messageLevel, data } });
      return shared.countWithProgress(args, { signal, notify, log, closeStream, progressToken: _meta?.progressToken });
    },
  );
  registerTool("cancellations", {}, shared.getCancellationCount);
  registerTool("ping_client", {}, async () => createTextResult(JSON.stringify(await protocolServer.ping())));
  registerTool("echo_meta", {}, (_, { _meta }) => createTextResult(JSON.stringify(_meta ?? {})));

  registerTool("draft_reminder", {}, async (_, extra) => {
    const id = await elicitValue(shared.NOTE_FORM, getRelatedOptions(extra));
    return createTextResult(
      `In ${await elicitValue(shared.MINUTES_FORM, getRelatedOptions(extra))} minutes: ${NOTES[id]}`,
    );
  });
  registerTool("share_note", {}, async (_, extra) => {
    const { action } = await protocolServer.elicitInput(
      { mode: "url", elicitationId: "share-1", ...shared.SHARE_REQUEST },
      getRelatedOptions(extra),
    );
    return createTextResult(`The user chose to ${action}.`);
  });
  registerTool("summarize_notes", {}, async (_, extra) =>
    createTextResult(
      (await protocolServer.createMessage(shared.SAMPLING_REQUEST, getRelatedOptions(extra))).content.text,
    ),
  );
  registerTool("list_roots", {}, async (_, extra) => {
    const { roots } = await protocolServer.listRoots(undefined, getRelatedOptions(extra));
    return createTextResult(roots.map(({ uri }) => uri).join("\n"));
  });
  registerTool("touch", {}, async () => {
    await protocolServer.sendToolListChanged();
    await protocolServer.sendPromptListChanged();
    await protocolServer.sendResourceListChanged();
    await protocolServer.sendResourceUpdated({ uri: "notes://n1" });
    return createTextResult("Touched.");
  });

  async function exportNotes(taskId) {
    await taskStore.updateTaskStatus(taskId, "input_required");
    const format = await elicitValue(shared.FORMAT_FORM, { relatedTask: { taskId } });
    await taskStore.storeTaskResult(taskId, "completed", createTextResult(`Exported as ${format}.`));
  }
  server.experimental.tasks.registerToolTask(
    "export_notes",
    { inputSchema: {}, execution: { taskSupport: "required" } },
    {
      async createTask(_, extra) {
        const task = await extra.taskStore.createTask({ ttl: 600_000, pollInterval: 20 });
        setImmediate(() => exportNotes(task.taskId).catch((error) => console.error(error.message)));
        return { task };
      },
      getTask: (_, extra) => extra.taskStore.getTask(extra.taskId),
      getTaskResult: (_, extra) => extra.taskStore.getTaskResult(extra.taskId),
    },
  );

  const template = new ResourceTemplate("notes://{note_id}", {
    list: undefined,
    complete: { note_id: shared.completeId },
  });
  server.registerResource("note", template, {}, async (uri, { note_id }, extra) => {
    const id = note_id === "chosen" ? await elicitValue(shared.NOTE_FORM, getRelatedOptions(extra)) : note_id;
    const result = shared.readResource(uri.href, id);
    if (!result) throw new types.McpError(-32002, "Resource not found");
    return result;
  });
  protocolServer.setRequestHandler(types.ListResourcesRequestSchema, shared.listResources);
  protocolServer.setRequestHandler(types.SubscribeRequestSchema, () => ({}));
  protocolServer.setRequestHandler(types.UnsubscribeRequestSchema, () => ({}));

  const argsSchema = { note_id: completable(z.string(), shared.completeId) };
  server.registerPrompt("rewrite_note", { argsSchema }, ({ note_id }) => shared.createPrompt(note_id));
  server.registerPrompt("chosen_note", {}, async (extra) =>
    shared.createPrompt(await elicitValue(shared.NOTE_FORM, getRelatedOptions(extra))),
  );
  return server;
}

if (process.argv[2] === "http") {
  shared.listenOnLoopback("/mcp", shared.createSessionHandler(StreamableHTTPServerTransport, createServer));
} else if (process.argv[2] === "sse") {
  const transports = new Map();
  shared.listenOnLoopback("/sse", async (request, response) => {
    if (request.method === "GET" && request.url === "/sse") {
      const transport = new SSEServerTransport("/messages", response);
      transports.set(`/messages?sessionId=${transport.sessionId}`, transport);
      return createServer().connect(transport);
    }
    const transport = transports.get(request.url);
    return transport ? transport.handlePostMessage(request, response) : response.writeHead(404).end();
  });
} else {
  await createServer().connect(new StdioServerTransport());
  // The task store's timers would keep the process alive.
  process.stdin.on("end", () => taskStore.cleanup());
}
