// Each example builds a trace that satisfies its rule or, if `isViolating`, a trace that violates it.
import {
  BATCHING,
  CACHE_HINTS,
  CAPABILITIES_KEY,
  CLIENT_INFO_KEY,
  createLegacyHttpTrace,
  createLegacyTrace,
  createMessage,
  createModernTrace,
  getOtherParty,
  INFO,
  LEGACY,
  MODERN,
  OLDEST,
  StdioTraceBuilder,
  SUBSCRIPTION_KEY,
  VERSION_KEY,
} from "../trace-builder.ts";

const sendPing = (party, fields) =>
  createLegacyTrace().send(party, createMessage({ id: "a", method: "ping", ...fields }));
const receivePing = (party) => createLegacyTrace().request(getOtherParty(party), "ping");
const listTools = (meta) => createModernTrace().request("client", "tools/list", { _meta: meta });
const sendProgress = (builder, party, progress, extraParams) =>
  builder.notify(party, "notifications/progress", { progressToken: "p", progress, ...extraParams });
const requestProgress = (party) =>
  createLegacyTrace().request(getOtherParty(party), "ping", { _meta: { progressToken: "p" } });
const sendCancel = (builder, party, requestId, reason) =>
  builder.notify(party, "notifications/cancelled", { requestId, reason });
const sendSignal = (builder, signal) => builder.add({ type: "signal", signal });
const subscribe = (notifications = { toolsListChanged: true }) =>
  createModernTrace().request("client", "subscriptions/listen", { notifications });
const notifySubscriber = (builder, name, id = builder.lastId) =>
  builder.notify("server", `notifications/${name}`, { _meta: { [SUBSCRIPTION_KEY]: id } });
const ROOTS = { method: "roots/list" };
const startRound = (result) =>
  createModernTrace().call("tools/call", { name: "t" }, { resultType: "input_required", ...result });
const sendRetry = (builder, params, id) => builder.request("client", "tools/call", { name: "t", ...params }, id);

/** A legacy client that has not yet sent `initialize`. */
function startProcess(revision = LEGACY) {
  const builder = new StdioTraceBuilder(revision).start();
  const [, params, result] = builder.getHandshake();
  return { builder, params, result };
}

export const BASIC = {
  "jsonrpc-version": (isViolating, party) => sendPing(party, { jsonrpc: isViolating ? "1.0" : "2.0" }),
  "message-shape": (isViolating, party) =>
    createLegacyTrace()
      .request(getOtherParty(party), "own/method")
      .send(party, createMessage({ id: 2, result: {}, ...(isViolating && { error: { code: 1, message: "" } }) })),
  "params-object": (isViolating, party) => sendPing(party, { params: isViolating ? [] : {} }),
  "request-id-type": (isViolating, party) => sendPing(party, { id: isViolating ? null : 0 }),
  "request-id-unused": (isViolating, party) =>
    sendPing(party)
      .sendResult(getOtherParty(party), {}, "a")
      .request(party, "ping", {}, isViolating ? "a" : "b"),
  "request-id-not-in-flight": (isViolating) => listTools().request("client", "prompts/list", {}, isViolating ? 2 : 1),
  "notification-without-id": (isViolating, party) =>
    createLegacyTrace().send(party, createMessage({ method: "notifications/own", ...(isViolating && { id: 9 }) })),
  "response-id": (isViolating, party) => receivePing(party).sendResult(party, {}, isViolating ? "2" : 2),
  "result-object": (isViolating, party) => receivePing(party).sendResult(party, isViolating ? "pong" : {}),
  "error-shape": (isViolating, party) =>
    createLegacyTrace()
      .request(getOtherParty(party), "own/method")
      .sendError(party, isViolating ? "E1" : -32601),
  "request-answered": (isViolating) => {
    const builder = createLegacyTrace({ client: {} }).request("server", "own/method");
    return (isViolating ? builder : builder.sendError("client", -32601)).wait(6_000).close();
  },
  "result-type": (isViolating) =>
    listTools().sendResult("server", { tools: [], ...CACHE_HINTS, resultType: isViolating ? undefined : "complete" }),
  "error-codes": (isViolating) =>
    createModernTrace()
      .request("client", "resources/read", { uri: "a:b" })
      .sendError("server", isViolating ? -32002 : -32602),
  "no-batch": (isViolating, party) =>
    createLegacyTrace().send(
      party,
      isViolating ? [createMessage({ id: 7, method: "ping" })] : createMessage({ id: 7, method: "ping" }),
    ),
  "batch-shape": (isViolating) => {
    const builder = createLegacyHttpTrace(BATCHING)
      .get()
      .openStream()
      .sendEvent(createMessage({ id: 1, method: "ping" }));
    return builder.post([
      createMessage({ id: 7, method: "ping" }),
      createMessage(isViolating ? { id: 1, result: {} } : { id: 8, method: "ping" }),
    ]);
  },
  "batch-accepted": (isViolating, party) => {
    const [method, result] = party === "client" ? ["roots/list", { roots: [] }] : ["tools/list", { tools: [] }];
    const builder = createLegacyTrace({}, BATCHING).send(getOtherParty(party), [createMessage({ id: 7, method })]);
    return (isViolating ? builder : builder.send(party, [createMessage({ id: 7, result })])).wait(6_000).close();
  },

  "meta-keys": (isViolating, party) =>
    sendPing(party, { params: { _meta: { [isViolating ? "com.example/trace id" : "com.example/trace-id"]: 1 } } }),
  "meta-protocol-version": (isViolating) => listTools(isViolating && { [VERSION_KEY]: undefined }),
  "meta-capabilities": (isViolating) => listTools(isViolating && { [CAPABILITIES_KEY]: undefined }),
  "meta-client-info": (isViolating) => listTools(isViolating && { [CLIENT_INFO_KEY]: undefined }),
  "meta-log-level": (isViolating) =>
    listTools({ "io.modelcontextprotocol/logLevel": isViolating ? "warn" : "warning" }),
  "meta-trace-context": (isViolating) =>
    listTools({ traceparent: isViolating ? "abc" : `00-${"a".repeat(32)}-${"b".repeat(16)}-01` }),
  "extension-ids": (isViolating, party) => {
    const capabilities = { extensions: { [isViolating ? "ui" : "com.example/ui"]: {} } };
    return party === "client"
      ? listTools({ [CAPABILITIES_KEY]: capabilities })
      : createModernTrace({ server: capabilities });
  },
  "meta-required": (isViolating) => {
    const builder = listTools({ [CAPABILITIES_KEY]: undefined });
    return isViolating
      ? builder.sendResult("server", { tools: [], ...CACHE_HINTS })
      : builder.sendError("server", -32602);
  },

  "initialize-first": (isViolating) =>
    (isViolating ? startProcess().builder : createLegacyTrace()).request("client", "tools/list"),
  "initialize-params": (isViolating) => {
    const { builder, params } = startProcess();
    return builder.request("client", "initialize", { ...params, ...(isViolating && { clientInfo: { name: "test" } }) });
  },
  "initialize-result": (isViolating) => {
    const { builder, params, result } = startProcess();
    return builder.call("initialize", params, { ...result, ...(isViolating && { serverInfo: undefined }) });
  },
  "initialize-not-batched": (isViolating) => {
    const { builder, params } = startProcess(BATCHING);
    const message = builder.createRequest("initialize", params);
    return builder.send("client", isViolating ? [message] : message);
  },
  "wait-for-initialize": (isViolating) => {
    const { builder, params } = startProcess();
    return (isViolating ? builder.request("client", "initialize", params) : createLegacyTrace()).request(
      "client",
      "tools/list",
    );
  },
  "initialized-sent": (isViolating) => {
    const { builder, params, result } = startProcess();
    return (isViolating ? builder.call("initialize", params, result) : createLegacyTrace()).request(
      "client",
      "tools/list",
    );
  },
  "initialized-after-result": (isViolating) => {
    const { builder, params } = startProcess();
    return isViolating
      ? builder.request("client", "initialize", params).notify("client", "notifications/initialized")
      : createLegacyTrace();
  },
  "revision-respected": (isViolating, party) => {
    const builder = createLegacyTrace({}, isViolating ? OLDEST : LEGACY);
    if (party === "client") return builder.request(party, "tasks/get", { taskId: "t" });
    return builder.notify(party, "notifications/elicitation/complete", { elicitationId: "e" });
  },
  "capability-negotiated": (isViolating, party) => {
    const builder = createLegacyTrace({ server: { resources: { subscribe: !isViolating } } });
    if (party === "client") return builder.request(party, "resources/subscribe", { uri: "a:b" });
    return builder.notify(party, "notifications/resources/updated", { uri: "a:b" });
  },
  "capability-declared": (isViolating) =>
    createModernTrace({ server: isViolating ? {} : { tools: {} } }).call("tools/call", { name: "t" }, { content: [] }),

  "no-fallback-from-modern": (isViolating) => {
    const params = { protocolVersion: LEGACY, capabilities: {}, clientInfo: INFO };
    return isViolating
      ? createModernTrace().send("client", createMessage({ id: 2, method: "initialize", params }))
      : listTools();
  },
  "version-from-supported": (isViolating) =>
    new StdioTraceBuilder(MODERN)
      .start()
      .request("client", "tools/list", { _meta: { [VERSION_KEY]: "2099-01-01" } })
      .sendError("server", -32022, { supported: [MODERN], requested: "2099-01-01" })
      .request("client", "tools/list", { _meta: { [VERSION_KEY]: isViolating ? "2098-01-01" : MODERN } }),
  "era-remembered": (isViolating) => {
    const { builder, params, result } = startProcess();
    const sendProbe = (id) =>
      builder
        .send("client", new StdioTraceBuilder(MODERN).createRequest("server/discover", {}, id))
        .sendError("server", -32601, undefined, id);
    sendProbe("a").call("initialize", params, result).notify("client", "notifications/initialized");
    return isViolating ? sendProbe("b") : builder;
  },
  "no-removed-methods": (isViolating) => createModernTrace().request("client", isViolating ? "ping" : "tools/list"),
  "no-responses": (isViolating) =>
    isViolating ? createModernTrace().request("server", "ping").sendResult("client", {}) : createModernTrace(),
  "no-requests": (isViolating) =>
    isViolating ? createModernTrace().request("server", "roots/list") : createModernTrace(),
  "discover-result": (isViolating) =>
    new StdioTraceBuilder(MODERN)
      .start()
      .call(
        "server/discover",
        {},
        { supportedVersions: [MODERN], ...CACHE_HINTS, ...(!isViolating && { capabilities: {} }) },
      ),
  "error-data": (isViolating) =>
    listTools().sendError("server", -32021, isViolating ? undefined : { requiredCapabilities: { roots: {} } }),

  "stdio-only-messages": (isViolating, party) =>
    isViolating ? createLegacyTrace().send(party, "Listening…") : createLegacyTrace(),
  "shutdown-closes-stdin": (isViolating) =>
    sendSignal(isViolating ? createLegacyTrace() : createLegacyTrace().close(), "SIGTERM"),
  "shutdown-term-before-kill": (isViolating) =>
    sendSignal(createLegacyTrace().close(), isViolating ? "SIGKILL" : "SIGTERM"),

  "cancel-params": (isViolating, party) =>
    sendCancel(sendPing(party), party, "a", isViolating ? { text: "late" } : "late"),
  "cancel-known-request": (isViolating, party) => sendCancel(sendPing(party), party, isViolating ? "b" : "a"),
  "cancel-in-progress": (isViolating) =>
    sendCancel(
      isViolating ? receivePing("server").sendResult("server", {}).wait(6_000) : receivePing("server"),
      "client",
      2,
    ),
  "initialize-not-cancelled": (isViolating) => sendCancel(receivePing("server"), "client", isViolating ? 1 : 2),
  "cancel-only-subscriptions": (isViolating) => sendCancel(isViolating ? listTools() : subscribe(), "server", 2),

  "progress-token-type": (isViolating, party) =>
    sendPing(party, { params: { _meta: { progressToken: isViolating ? 1.5 : 1 } } }),
  "progress-token-unique": (isViolating, party) =>
    requestProgress(getOtherParty(party)).request(party, "ping", { _meta: { progressToken: isViolating ? "p" : "q" } }),
  "progress-params": (isViolating, party) => sendProgress(requestProgress(party), party, isViolating ? "50%" : 50),
  "progress-known-token": (isViolating, party) =>
    sendProgress(requestProgress(party), party, 1, isViolating && { progressToken: "q" }),
  "progress-increases": (isViolating, party) =>
    sendProgress(sendProgress(requestProgress(party), party, 1), party, isViolating ? 1 : 1.5),
  "progress-stops": (isViolating, party) =>
    sendProgress(isViolating ? requestProgress(party).sendResult(party, {}) : requestProgress(party), party, 1),

  "ping-answered": (isViolating, party) =>
    (isViolating ? receivePing(party) : receivePing(party).sendResult(party, {})).wait(6_000).close(),
  "ping-result": (isViolating, party) =>
    isViolating ? receivePing(party).sendError(party, -32601) : receivePing(party).sendResult(party, { _meta: {} }),

  "input-params": (isViolating) => sendRetry(createModernTrace(), { inputResponses: isViolating ? [] : {} }),
  "input-complete": (isViolating) =>
    sendRetry(startRound({ inputRequests: { a: ROOTS, b: ROOTS } }), {
      inputResponses: { a: { roots: [] }, ...(!isViolating && { b: { roots: [] } }) },
    }),
  "state-echoed": (isViolating) =>
    sendRetry(startRound({ requestState: '{"a": 1}' }), { requestState: isViolating ? '{"a":1}' : '{"a": 1}' }),
  "state-not-invented": (isViolating) =>
    sendRetry(startRound({ inputRequests: { a: ROOTS } }), {
      inputResponses: { a: { roots: [] } },
      ...(isViolating && { requestState: "" }),
    }),
  "input-new-id": (isViolating) =>
    sendRetry(startRound({ requestState: "s" }), { requestState: "s" }, isViolating ? 2 : 3),
  "input-same-request": (isViolating) =>
    sendRetry(startRound({ requestState: "s" }), { requestState: "s", name: isViolating ? "u" : "t" }),
  "input-required-method": (isViolating) =>
    createModernTrace().call(
      isViolating ? "prompts/list" : "prompts/get",
      { name: "p" },
      { resultType: "input_required", requestState: "s" },
    ),
  "input-required-shape": (isViolating) => startRound(isViolating ? {} : { inputRequests: { a: ROOTS } }),
  "input-declared": (isViolating) =>
    createLegacyTrace({ client: isViolating ? {} : { roots: {} } }).request("server", "roots/list"),

  "listen-params": (isViolating) => subscribe({ resourceSubscriptions: isViolating ? true : ["a:b"] }),
  "subscription-id": (isViolating) => notifySubscriber(subscribe(), "subscriptions/acknowledged", isViolating ? 9 : 2),
  "subscription-acknowledged": (isViolating) =>
    notifySubscriber(
      isViolating ? subscribe() : notifySubscriber(subscribe(), "subscriptions/acknowledged"),
      "tools/list_changed",
    ),
  "subscription-filter": (isViolating) =>
    notifySubscriber(
      notifySubscriber(subscribe(), "subscriptions/acknowledged"),
      `${isViolating ? "prompts" : "tools"}/list_changed`,
    ),
};
