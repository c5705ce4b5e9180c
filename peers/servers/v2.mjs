// A server on the official v2 SDK, in both eras. See README.md.
import { json } from "node:stream/consumers";
import { NodeStreamableHTTPServerTransport, toNodeHandler, toWebRequest } from "@modelcontextprotocol/node";
import {
  acceptedContent,
  completable,
  createMcpHandler,
  inputRequired,
  isLegacyRequest,
  McpServer,
  ResourceNotFoundError,
  ResourceTemplate,
} from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import * as shared from "./shared.mjs";

const { NOTES, createTextResult } = shared;
const store = new InMemoryTaskStore();
const CACHE_HINT = { ttlMs: 60_000, cacheScope: "private" };

/** Returns a handler that sends the input `request` and then calls `onResponse`. The SDK adapts it to both eras. */
function createInputHandler(request, onResponse) {
  return (...args) => {
    const response = args.at(-1).mcpReq.inputResponses?.answer;
    return response ? onResponse(response) : inputRequired({ inputRequests: { answer: request } });
  };
}

/** `notifier` is set when each request has its own server instance, which has no subscribers to notify. */
function createServer(notifier) {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 20 });
  const server = new McpServer(
    { name: "peer-v2", version: "1.0.0" },
    {
      capabilities: { logging: {}, resources: { subscribe: true, listChanged: true } },
      cacheHints: { "tools/list": CACHE_HINT, "resources/list": CACHE_HINT, "resources/read": CACHE_HINT },
      extensions: [tasks],
    },
  );
  const registerTool = (name, shape, handler, options) =>
    server.registerTool(name, { inputSchema: z.object(shape), ...options }, handler);

  registerTool("add", { a: z.int(), b: z.int() }, ({ a, b }) => createTextResult(a + b));
  registerTool("get_note", { note_id: z.string() }, shared.getNote);
  registerTool("search_notes", { query: z.string().meta({ "x-mcp-header": "Query" }) }, shared.searchNotes, {
    outputSchema: z.object({ notes: z.array(z.object({ id: z.string(), text: z.string() })) }),
  });
  registerTool(
    "count",
    { to: z.int(), delay_ms: z.int().default(0), hang_up: z.boolean().default(false) },
    (args, ctx) => {
      const { signal, notify, log, _meta } = ctx.mcpReq;
      return shared.countWithProgress(args, {
        signal,
        notify,
        log,
        progressToken: _meta?.progressToken,
        closeStream: ctx.http?.closeSSE,
      });
    },
  );
  registerTool("cancellations", {}, shared.getCancellationCount);
  registerTool("ping_client", {}, async () => createTextResult(JSON.stringify(await server.server.ping())));
  registerTool("echo_meta", {}, (_, { mcpReq }) => createTextResult(JSON.stringify(mcpReq._meta ?? {})));

  registerTool("draft_reminder", {}, (_, { mcpReq }) => {
    const id = mcpReq.requestState() ?? acceptedContent(mcpReq.inputResponses, "which")?.note_id;
    const minutes = acceptedContent(mcpReq.inputResponses, "when")?.minutes;
    if (!id && mcpReq.inputResponses) return { ...createTextResult("The user chose not to."), isError: true };
    if (!id) return inputRequired({ inputRequests: { which: inputRequired.elicit(shared.NOTE_FORM) } });
    if (!minutes)
      return inputRequired({ inputRequests: { when: inputRequired.elicit(shared.MINUTES_FORM) }, requestState: id });
    return createTextResult(`In ${minutes} minutes: ${NOTES[id]}`);
  });
  registerTool(
    "share_note",
    {},
    createInputHandler(inputRequired.elicitUrl(shared.SHARE_REQUEST), ({ action }) =>
      createTextResult(`The user chose to ${action}.`),
    ),
  );
  registerTool(
    "summarize_notes",
    {},
    createInputHandler(inputRequired.createMessage(shared.SAMPLING_REQUEST), ({ content }) =>
      createTextResult(content.text),
    ),
  );
  registerTool(
    "list_roots",
    {},
    createInputHandler(inputRequired.listRoots(), ({ roots }) =>
      createTextResult(roots.map(({ uri }) => uri).join("\n")),
    ),
  );

  registerTool("touch", {}, async () => {
    if (notifier) {
      notifier.toolsChanged();
      notifier.promptsChanged();
      notifier.resourcesChanged();
      notifier.resourceUpdated("notes://n1");
    } else {
      await server.server.sendToolListChanged();
      await server.server.sendPromptListChanged();
      await server.server.sendResourceListChanged();
      await server.server.sendResourceUpdated({ uri: "notes://n1" });
    }
    return createTextResult("Touched.");
  });

  registerTool("export_notes", {}, async (_, ctx) => {
    const task = await tasks.create(ctx, { ttlMs: 600_000 });
    const handle = store.handle(task.taskId);
    handle
      .requireInput({ format: inputRequired.elicit(shared.FORMAT_FORM) })
      .then(({ format }) => handle.complete(createTextResult(`Exported as ${format.content?.format}.`)))
      .catch((error) => handle.fail({ code: -32603, message: error.message }));
    return task;
  });

  const noteRequest = inputRequired.elicit(shared.NOTE_FORM);
  const template = new ResourceTemplate("notes://{note_id}", {
    list: undefined,
    complete: { note_id: shared.completeId },
  });
  const readChosenNote = createInputHandler(noteRequest, ({ content }) =>
    shared.readResource("notes://chosen", content.note_id),
  );
  server.registerResource("note", template, {}, (uri, { note_id }, ctx) => {
    const result = note_id === "chosen" ? readChosenNote(ctx) : shared.readResource(uri.href, note_id);
    if (!result) throw new ResourceNotFoundError(uri.href);
    return result;
  });
  server.server.setRequestHandler("resources/list", shared.listResources);
  server.server.setRequestHandler("resources/subscribe", () => ({}));
  server.server.setRequestHandler("resources/unsubscribe", () => ({}));

  const argsSchema = z.object({ note_id: completable(z.string(), shared.completeId) });
  server.registerPrompt("rewrite_note", { argsSchema }, ({ note_id }) => shared.createPrompt(note_id));
  server.registerPrompt(
    "chosen_note",
    {},
    createInputHandler(noteRequest, ({ content }) => shared.createPrompt(content.note_id)),
  );
  return server;
}

if (process.argv[2] === "http") {
  const handler = createMcpHandler(() => createServer(handler.notify), { legacy: "reject" });
  const handleModern = toNodeHandler(handler);
  // The handler's own legacy mode is stateless, so it could neither request input nor send change notifications.
  const handleLegacy = shared.createSessionHandler(NodeStreamableHTTPServerTransport, createServer);
  shared.listenOnLoopback("/mcp", async (request, response) => {
    const body = request.method === "POST" ? await json(request).catch(() => null) : undefined;
    const isLegacy = await isLegacyRequest(await toWebRequest(request, body), body);
    await (isLegacy ? handleLegacy : handleModern)(request, response, body);
  });
} else {
  serveStdio(() => createServer());
}
