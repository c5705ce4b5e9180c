import {
  CACHE_HINTS,
  CAPABILITIES_KEY,
  createLegacyTrace,
  createModernTrace,
  getOtherParty,
  OLDEST,
  TEXT,
} from "../trace-builder.ts";

const RELATED_TASK_KEY = "io.modelcontextprotocol/related-task";
const SAMPLING_PARAMS = { messages: [{ role: "user", content: TEXT }], maxTokens: 9 };
const SAMPLING_RESULT = { role: "assistant", model: "m", content: TEXT };
const TOOL_USE = { type: "tool_use", id: "u1", name: "t", input: {} };
const TOOL_RESULT = { type: "tool_result", toolUseId: "u1", content: [] };
const FORM_PARAMS = {
  message: "?",
  requestedSchema: { type: "object", properties: { n: { type: "number", maximum: 5 } }, required: ["n"] },
};
const FORM_RESULT = { action: "accept", content: { n: 3.14 } };
const URL_PARAMS = { mode: "url", message: "?", url: "https://example.com", elicitationId: "e" };
const ROOTS = { roots: [{ uri: "file:///a" }] };
const TIMESTAMPS = { createdAt: "2026-01-01T00:00:00Z", lastUpdatedAt: "2026-01-01T00:00:00Z" };
const TASK = { taskId: "t1", status: "working", ttl: null, pollInterval: 1_000, ...TIMESTAMPS };
const MODERN_TASK = { taskId: "t1", status: "working", ttlMs: null, ...TIMESTAMPS };
const TASK_ID = { taskId: "t1" };

const createToolList = (fields) => ({ tools: [{ name: "t", inputSchema: { type: "object" }, ...fields }] });
const fetchPage = (builder, cursor, nextCursor, hints) =>
  builder.call("tools/list", { cursor }, { tools: [], nextCursor, ...CACHE_HINTS, ...hints });
const createToolLoop = (content) => ({
  ...SAMPLING_PARAMS,
  messages: [
    { role: "assistant", content: TOOL_USE },
    { role: "user", content },
  ],
});
const listTaskTool = (taskSupport) =>
  createLegacyTrace().call("tools/list", {}, createToolList({ execution: { taskSupport } }));

/** A 2025-11-25 task that `party` runs for the other party. */
function startTask(party = "server", fields = {}) {
  const [method, params] =
    party === "server" ? ["tools/call", { name: "t" }] : ["sampling/createMessage", SAMPLING_PARAMS];
  return createLegacyTrace()
    .request(getOtherParty(party), method, { ...params, task: {} })
    .sendResult(party, { task: { ...TASK, ...fields } });
}
const pollTask = (builder, status, party = "server") =>
  builder.request(getOtherParty(party), "tasks/get", TASK_ID).sendResult(party, { ...TASK, status });
const startInputTask = () =>
  createModernTrace()
    .call("tools/call", { name: "t" }, { resultType: "task", ...MODERN_TASK })
    .call("tasks/get", TASK_ID, {
      ...MODERN_TASK,
      status: "input_required",
      inputRequests: { a: { method: "roots/list" } },
    });
const updateTask = (builder, key) => builder.call("tasks/update", { ...TASK_ID, inputResponses: { [key]: ROOTS } }, {});

export const FEATURES = {
  "list-params": (isViolating) =>
    createLegacyTrace().request("client", "tools/list", isViolating ? { cursor: null } : {}),
  "next-cursor": (isViolating) => fetchPage(createLegacyTrace(), undefined, isViolating ? 2 : "2"),
  "cursor-opaque": (isViolating) =>
    fetchPage(fetchPage(createModernTrace(), undefined, "a+b="), isViolating ? "a%2Bb%3D" : "a+b="),
  "cursor-same-session": (isViolating) => {
    const builder = fetchPage(createLegacyTrace(), undefined, "a");
    return fetchPage(isViolating ? builder.open() : builder, "a");
  },
  "empty-cursor-followed": (isViolating) => {
    const builder = fetchPage(fetchPage(createModernTrace(), undefined, "a"), "a", "");
    return (isViolating ? builder : fetchPage(builder, "")).close();
  },

  "ttl-not-polled": (isViolating) => {
    const builder = createModernTrace();
    for (const durationMs of [0, 1, 2, 3, 4])
      fetchPage(builder.wait(60_000 + durationMs * (isViolating ? 1 : 5_000)), undefined, undefined, { ttlMs: 60_000 });
    return builder;
  },
  "invalid-cursor-dropped": (isViolating) =>
    fetchPage(createModernTrace(), undefined, "a")
      .request("client", "tools/list", { cursor: "a" })
      .sendError("server", -32602)
      .request("client", "tools/list", isViolating ? { cursor: "a" } : {}),
  "cache-hints": (isViolating) => fetchPage(createModernTrace(), undefined, undefined, { ttlMs: isViolating ? -1 : 1 }),
  "cache-scope-per-list": (isViolating) =>
    fetchPage(fetchPage(createModernTrace(), undefined, "a"), "a", undefined, isViolating && { cacheScope: "private" }),

  "tool-call-params": (isViolating) =>
    createLegacyTrace().request("client", "tools/call", { name: "t", arguments: isViolating ? "{}" : {} }),
  "tool-list": (isViolating) =>
    createLegacyTrace().call("tools/list", {}, createToolList(isViolating && { inputSchema: null })),
  "tool-result": (isViolating) =>
    createLegacyTrace({}, isViolating ? OLDEST : "2025-03-26").call(
      "tools/call",
      { name: "t" },
      { content: [{ type: "audio", data: "AA==", mimeType: "audio/wav" }] },
    ),
  "structured-content": (isViolating) =>
    createLegacyTrace()
      .call("tools/list", {}, createToolList({ outputSchema: { type: "object" } }))
      .call("tools/call", { name: "t" }, { content: [], ...(!isViolating && { structuredContent: {} }) }),

  "resource-params": (isViolating) =>
    createLegacyTrace().request("client", "resources/read", { [isViolating ? "url" : "uri"]: "a:b" }),
  "resource-results": (isViolating) =>
    createLegacyTrace().call(
      "resources/read",
      { uri: "a:b" },
      { contents: [{ uri: "a:b", blob: isViolating ? "data:,AA==" : "AA==" }] },
    ),
  "prompt-params": (isViolating) =>
    createLegacyTrace().request("client", "prompts/get", { name: "p", arguments: { n: isViolating ? 1 : "1" } }),
  "prompt-results": (isViolating) =>
    createLegacyTrace().call(
      "prompts/get",
      { name: "p" },
      { messages: [{ role: isViolating ? "system" : "user", content: TEXT }] },
    ),
  "completion-params": (isViolating) =>
    createLegacyTrace().request("client", "completion/complete", {
      ref: { type: isViolating ? "prompt" : "ref/prompt", name: "p" },
      argument: { name: "a", value: "" },
    }),
  "completion-result": (isViolating) =>
    createLegacyTrace().call(
      "completion/complete",
      { ref: { type: "ref/prompt", name: "p" }, argument: { name: "a", value: "" } },
      { completion: { values: Array(isViolating ? 101 : 100).fill("v") } },
    ),
  "log-level-params": (isViolating) =>
    createLegacyTrace().request("client", "logging/setLevel", { level: isViolating ? "trace" : "debug" }),
  "log-message": (isViolating) =>
    createLegacyTrace().notify("server", "notifications/message", {
      level: "info",
      [isViolating ? "message" : "data"]: "hello",
    }),
  "log-only-if-asked": (isViolating) =>
    createModernTrace()
      .request("client", "tools/list", { _meta: isViolating ? {} : { "io.modelcontextprotocol/logLevel": "info" } })
      .notify("server", "notifications/message", { level: "info", data: "hello" }),

  "roots-declared": (isViolating) =>
    createLegacyTrace(isViolating ? { client: {} } : {}).requestInput("roots/list", {}, ROOTS),
  "roots-result": (isViolating) =>
    createModernTrace().requestInput("roots/list", {}, isViolating ? { roots: ["file:///a"] } : ROOTS),
  "root-uri": (isViolating) =>
    createLegacyTrace().requestInput("roots/list", {}, isViolating ? { roots: [{ uri: "/home/a" }] } : ROOTS),
  "roots-refusal": (isViolating) =>
    createLegacyTrace({ client: {} }).requestInput("roots/list", {}, new Error(isViolating ? "-32600" : "-32601")),
  "roots-change-declared": (isViolating) =>
    createLegacyTrace({ client: { roots: { listChanged: !isViolating } } }).notify(
      "client",
      "notifications/roots/list_changed",
    ),
  "roots-change-announced": (isViolating) => {
    const builder = createLegacyTrace()
      .requestInput("roots/list", {}, ROOTS)
      .requestInput("roots/list", {}, { roots: [] });
    return (isViolating ? builder : builder.notify("client", "notifications/roots/list_changed")).close();
  },

  "sampling-declared": (isViolating) =>
    createLegacyTrace(isViolating ? { client: {} } : {}).requestInput(
      "sampling/createMessage",
      SAMPLING_PARAMS,
      SAMPLING_RESULT,
    ),
  "sampling-result": (isViolating) =>
    createLegacyTrace({}, isViolating ? "2025-06-18" : undefined).requestInput(
      "sampling/createMessage",
      SAMPLING_PARAMS,
      {
        ...SAMPLING_RESULT,
        content: [TEXT],
      },
    ),
  "sampling-tools-refused": (isViolating) =>
    createLegacyTrace({ client: { sampling: {} } }).requestInput(
      "sampling/createMessage",
      { ...SAMPLING_PARAMS, tools: [] },
      isViolating ? SAMPLING_RESULT : new Error("-32602"),
    ),
  "sampling-tool-choice": (isViolating) =>
    createModernTrace().requestInput(
      "sampling/createMessage",
      { ...SAMPLING_PARAMS, toolChoice: { mode: isViolating ? "none" : "required" } },
      { ...SAMPLING_RESULT, content: [TOOL_USE] },
    ),
  "sampling-invalid-refused": (isViolating) =>
    createLegacyTrace().requestInput(
      "sampling/createMessage",
      createToolLoop(TEXT),
      isViolating ? SAMPLING_RESULT : new Error("-32602"),
    ),
  "sampling-params": (isViolating) =>
    createModernTrace().requestInput(
      "sampling/createMessage",
      { ...SAMPLING_PARAMS, ...(isViolating && { maxTokens: undefined }) },
      SAMPLING_RESULT,
    ),
  "sampling-tools-declared": (isViolating) =>
    createLegacyTrace(isViolating ? { client: { sampling: {} } } : {}).request("server", "sampling/createMessage", {
      ...SAMPLING_PARAMS,
      tools: [],
    }),
  "sampling-tool-results": (isViolating) =>
    createLegacyTrace().request(
      "server",
      "sampling/createMessage",
      createToolLoop(isViolating ? [TOOL_RESULT, TEXT] : [TOOL_RESULT]),
    ),

  "elicitation-declared": (isViolating) =>
    createModernTrace(isViolating ? { client: {} } : {}).requestInput("elicitation/create", FORM_PARAMS, FORM_RESULT),
  "elicitation-result": (isViolating) =>
    createLegacyTrace().requestInput("elicitation/create", FORM_PARAMS, { action: isViolating ? "reject" : "decline" }),
  "elicitation-content": (isViolating) =>
    createModernTrace().requestInput(
      "elicitation/create",
      FORM_PARAMS,
      isViolating ? { action: "accept", content: { n: "3" } } : FORM_RESULT,
    ),
  "elicitation-url-no-content": (isViolating) =>
    createLegacyTrace().requestInput(
      "elicitation/create",
      URL_PARAMS,
      isViolating ? FORM_RESULT : { action: "accept" },
    ),
  "elicitation-mode-refused": (isViolating) =>
    createLegacyTrace({ client: { elicitation: {} } }).requestInput(
      "elicitation/create",
      URL_PARAMS,
      isViolating ? { action: "decline" } : new Error("-32602"),
    ),
  "elicitation-params": (isViolating) =>
    createLegacyTrace().request("server", "elicitation/create", {
      ...URL_PARAMS,
      ...(isViolating && { url: "example.com" }),
    }),
  "elicitation-mode-declared": (isViolating) =>
    createLegacyTrace({ client: { elicitation: {} } }).request(
      "server",
      "elicitation/create",
      isViolating ? URL_PARAMS : FORM_PARAMS,
    ),

  "task-params": (isViolating) =>
    createModernTrace().request("client", "tasks/get", isViolating ? { id: "t1" } : TASK_ID),
  "task-state": (isViolating, party) => startTask(party, isViolating && { ttl: undefined }),
  "task-poll-interval": (isViolating) => {
    const builder = startTask();
    for (let pollCount = 0; pollCount < 4; pollCount++) pollTask(builder.wait(isViolating ? 100 : 1_000), "working");
    return builder;
  },
  "task-cancel-method": (isViolating) => {
    const builder = startTask().wait(3_000);
    return isViolating
      ? builder.notify("client", "notifications/cancelled", { requestId: 2 })
      : builder.request("client", "tasks/cancel", TASK_ID);
  },
  "task-capability": (isViolating) =>
    createLegacyTrace(isViolating ? { server: { tools: {} } } : {}).request("client", "tools/call", {
      name: "t",
      task: {},
    }),
  "task-forbidden": (isViolating) =>
    listTaskTool(isViolating ? undefined : "optional").request("client", "tools/call", { name: "t", task: {} }),
  "task-required": (isViolating) =>
    listTaskTool("required").request("client", "tools/call", { name: "t", ...(!isViolating && { task: {} }) }),
  "task-related-meta": (isViolating, party) => {
    const result = isViolating ? {} : { _meta: { [RELATED_TASK_KEY]: TASK_ID } };
    if (party === "server") return startTask().call("tasks/result", TASK_ID, { content: [], ...result });
    return startTask().requestInput(
      "elicitation/create",
      { ...FORM_PARAMS, _meta: { [RELATED_TASK_KEY]: TASK_ID } },
      { ...FORM_RESULT, ...result },
    );
  },
  "task-meta-omitted": (isViolating) =>
    startTask().request("client", "tasks/get", {
      ...TASK_ID,
      ...(isViolating && { _meta: { [RELATED_TASK_KEY]: TASK_ID } }),
    }),
  "task-result-on-input": (isViolating) => {
    const builder = startTask();
    for (let pollCount = 0; pollCount < 3; pollCount++) pollTask(builder.wait(1_000), "input_required");
    return builder.wait(1_000).request("client", isViolating ? "tasks/get" : "tasks/result", TASK_ID);
  },
  "task-starts-working": (isViolating, party) => startTask(party, isViolating && { status: "completed" }),
  "task-end-final": (isViolating, party) =>
    pollTask(pollTask(startTask(party), "cancelled", party), isViolating ? "completed" : "cancelled", party),
  "task-extension-declared": (isViolating) =>
    createModernTrace().request("client", "tasks/get", {
      ...TASK_ID,
      _meta: isViolating ? { [CAPABILITIES_KEY]: {} } : {},
    }),
  "task-only-if-declared": (isViolating) =>
    createModernTrace().call(
      "tools/call",
      { name: "t", _meta: isViolating ? { [CAPABILITIES_KEY]: {} } : {} },
      { resultType: "task", ...MODERN_TASK },
    ),
  "task-update-keys": (isViolating) => updateTask(startInputTask(), isViolating ? "b" : "a"),
  "task-input-once": (isViolating) =>
    updateTask(isViolating ? updateTask(startInputTask(), "a") : startInputTask(), "a"),
};
