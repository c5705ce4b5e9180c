// erawire's own adapter. It uses only the public API, and the runner treats it like any other adapter.
import { createRequire } from "node:module";
import { connect, parseJson } from "erawire";
import { getPreparedAnswer, reportEvent, serveAdapter } from "./serve.mjs";

function reportChange({ type, uri }) {
  if (type === "resource") reportEvent("notifications/resources/updated", { uri });
  else if (type !== "restored") reportEvent(`notifications/${type}/list_changed`);
}

async function receiveEvents(client, { delivery, count, ...params }, options) {
  const result = { events: [], gaps: 0 };
  for await (const { type, event } of client.subscribeToEvents(params, { ...options, delivery })) {
    if (type === "gap") result.gaps++;
    if (type === "event" && result.events.push(event) === count) return result;
  }
}

async function connectClient({ server, mode, capabilities, answers = {}, logLevel, limits, recording }) {
  const createHandler = (method) =>
    method in answers ? (params, { signal }) => getPreparedAnswer(answers, method, params, signal) : undefined;
  const client = await connect(server, {
    mode,
    capabilities,
    limits,
    logLevel,
    onLog: logLevel && ((message) => reportEvent("notifications/message", message)),
    onElicit: createHandler("elicitation/create"),
    onSample: createHandler("sampling/createMessage"),
    roots: answers["roots/list"]?.roots,
    // Not part of the contract: peers/conformance/record.ts uses it to record cases from real servers.
    observer: recording && ((event) => reportEvent("wire", event)),
  });

  return {
    info: () => ({
      serverInfo: client.serverInfo,
      capabilities: client.capabilities,
      instructions: client.instructions,
    }),
    "tools/list": (params, options) => client.listTools(params, options),
    "tools/call": (params, options) => client.callTool(params, options),
    "resources/list": (params, options) => client.listResources(params, options),
    "resources/templates/list": (params, options) => client.listResourceTemplates(params, options),
    "resources/read": (params, options) => client.readResource(params, options),
    "prompts/list": (params, options) => client.listPrompts(params, options),
    "prompts/get": (params, options) => client.getPrompt(params, options),
    "completion/complete": (params, options) => client.complete(params, options),
    "skills/list": (params, options) => client.listSkills(params, options),
    "skills/get": (params, options) => client.getSkill(params, options),
    "skills/read": async ({ uri, path }, options) => {
      const { skill } = await client.getSkill({ uri }, options);
      return { contents: [await client.readSkill({ skill, path }, options)] };
    },
    "events/list": (params, options) => client.listEvents(params, options),
    "events/receive": (params, options) => receiveEvents(client, params, options),
    ping: (_, options) => client.ping(options),
    "set-roots": ({ roots }) => client.setRoots(roots),
    watch: async (filter, { signal }) => {
      const watch = await client.watch(filter, reportChange, { signal });
      return { accepted: watch.accepted };
    },
    close: () => client.close(),
  };
}

serveAdapter({
  name: "erawire",
  version: createRequire(import.meta.url)("erawire/package.json").version,
  supports: [
    ...["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28", "stdio", "http", "sse"],
    ...["info", "tools/list", "tools/call", "resources/list", "resources/templates/list", "resources/read"],
    ...["prompts/list", "prompts/get", "completion/complete", "ping", "set-roots", "watch", "cancel"],
    ...["skills", "skills/list", "skills/get", "skills/read", "events", "events/list", "events/receive"],
    ...["auto", "legacy-only", "modern-only", "sse-fallback", "pagination", "concurrency", "progress", "timeout"],
    ...[
      "logging",
      "elicitation",
      "elicitation-form-only",
      "elicitation-url",
      "elicitation-defaults",
      "sampling",
      "sampling-tools",
      "roots",
    ],
    ...[
      "handler-cancel",
      "request-meta",
      "tasks",
      "size-limit",
      "timeout-limits",
      "resource-limits",
      "headers",
      "cache",
      "resume",
      "restart",
      "output-validation",
      "get-stream",
      "prefetch",
    ],
  ],
  connect: connectClient,
  parseJson,
  getRpcError: (error) => error.rpc,
});
