// Legal traffic that resembles a violation. A false finding is the auditor's most serious defect.
import { describe, expect, test } from "vitest";
import { audit } from "../../src/audit/index.ts";
import { toFrames } from "../../src/wire/format.ts";
import { createLoginTrace, createSseTrace } from "./examples/http.ts";
import {
  CACHE_HINTS,
  CLIENT_INFO_KEY,
  createLegacyHttpTrace,
  createLegacyTrace,
  createMessage,
  createModernHttpTrace,
  createModernTrace,
  HttpTraceBuilder,
  LEGACY,
  MODERN,
  OLDEST,
  StdioTraceBuilder,
  TEXT,
  URL,
  VERSION_KEY,
} from "./trace-builder.ts";

const INITIALIZED = "notifications/initialized";
const CANCELLED = "notifications/cancelled";
const NO_TOOLS = { tools: [], ...CACHE_HINTS };
const DISCOVER_RESPONSE = new StdioTraceBuilder(MODERN).createResponse(
  "probe",
  new StdioTraceBuilder(MODERN).getHandshake()[2],
);
const [, INIT_PARAMS, INIT_RESULT] = new StdioTraceBuilder(LEGACY).getHandshake();

const createProbe = (id = "probe") => new StdioTraceBuilder(MODERN).createRequest("server/discover", {}, id);
const sendProbe = (id) => new StdioTraceBuilder(LEGACY).start().send("client", createProbe(id));
const initializeLegacy = (builder) =>
  builder.call("initialize", INIT_PARAMS, INIT_RESULT).notify("client", INITIALIZED).call("tools/list", {}, NO_TOOLS);
const sendHttpProbe = () =>
  new HttpTraceBuilder(LEGACY).post(createProbe(1), {
    "mcp-protocol-version": MODERN,
    "mcp-method": "server/discover",
  });
const requireInput = (builder, id, requestState, key) =>
  builder.sendResult(
    "server",
    { resultType: "input_required", requestState, inputRequests: { [key]: { method: "roots/list" } } },
    id,
  );
const sendRetry = (builder, requestState, key) =>
  builder.request("client", "tools/call", { name: "t", requestState, inputResponses: { [key]: { roots: [] } } });
const sendTwoCalls = () =>
  createModernTrace().request("client", "tools/call", { name: "t" }).request("client", "tools/call", { name: "t" });
const createHeaderToolList = (header) => ({
  tools: [
    { name: "t", inputSchema: { type: "object", properties: { a: { type: "string", "x-mcp-header": header } } } },
  ],
  ...CACHE_HINTS,
});

const LEGAL_TRACES = {
  "a probe that a legacy server rejects with any code": () =>
    initializeLegacy(sendProbe().sendError("server", -32002, undefined, "probe")),
  "a probe that a legacy server answers with an empty result": () =>
    initializeLegacy(sendProbe().sendResult("server", {}, "probe")),
  "a probe that is never answered": () => initializeLegacy(sendProbe().wait(5_000)).wait(60_000).close(),
  "a probe that is canceled": () =>
    initializeLegacy(sendProbe().wait(5_000).notify("client", CANCELLED, { requestId: "probe" })),
  "a probe and an initialize with one id, sequentially": () =>
    initializeLegacy(sendProbe(1).sendError("server", -32601, undefined, 1)),
  "a probe and an initialize with one id, overlapping": () =>
    sendProbe(1)
      .wait(5_000)
      .request("client", "initialize", INIT_PARAMS)
      .sendError("server", -32601)
      .sendResult("server", INIT_RESULT)
      .notify("client", INITIALIZED)
      .call("ping"),
  "a slow response to the probe that races with initialize": () =>
    sendProbe()
      .wait(5_000)
      .send("server", DISCOVER_RESPONSE)
      .request("client", "initialize", INIT_PARAMS)
      .sendError("server", -32022, { supported: [MODERN], requested: LEGACY }),
  "a slow server that accepts both, and a client that continues as modern": () =>
    sendProbe()
      .wait(5_000)
      .request("client", "initialize", INIT_PARAMS)
      .send("server", DISCOVER_RESPONSE)
      .sendResult("server", INIT_RESULT)
      .send("client", new StdioTraceBuilder(MODERN).createRequest("tools/list", {}, 9))
      .wait(9_000)
      .close(),
  "a slow server that accepts both, and a client that continues as legacy": () =>
    sendProbe()
      .wait(5_000)
      .request("client", "initialize", INIT_PARAMS)
      .send("server", DISCOVER_RESPONSE)
      .sendResult("server", INIT_RESULT)
      .notify("client", INITIALIZED)
      .call("ping")
      .requestInput("roots/list", {}, { roots: [] }),
  "a legacy revision chosen from the versions that a modern server lists": () =>
    initializeLegacy(
      sendProbe().sendError("server", -32022, { supported: ["2099-01-01", LEGACY], requested: MODERN }, "probe"),
    ),
  "a probe on a separate process": () => sendProbe().add({ type: "exit", code: 1 }).open().call("ping"),
  "a modern request to a process that was never probed": () =>
    new StdioTraceBuilder(MODERN).start().call("tools/list", {}, NO_TOOLS),
  "a modern request that a legacy server answers with a legacy result": () =>
    new StdioTraceBuilder(MODERN)
      .start()
      .request("client", "tools/list")
      .send("server", createMessage({ id: 1, result: { tools: [] } })),
  "a revision that erawire does not know": () =>
    new StdioTraceBuilder(LEGACY)
      .start()
      .request("client", "tools/list", { _meta: { [VERSION_KEY]: "2099-01-01" } })
      .sendResult("server", { tools: [], resultType: "new" }),
  "a legacy server that pings during the probe": () =>
    initializeLegacy(sendProbe().request("server", "ping").sendResult("client", {})),
  "a ping before initialize": () => initializeLegacy(new StdioTraceBuilder(LEGACY).start().call("ping")),
  "a server that negotiates an older revision": () =>
    new StdioTraceBuilder(LEGACY)
      .start()
      .call("initialize", INIT_PARAMS, { ...INIT_RESULT, protocolVersion: OLDEST, capabilities: {} })
      .notify("client", INITIALIZED)
      .request("client", "completion/complete", {
        ref: { type: "ref/prompt", name: "p" },
        argument: { name: "a", value: "" },
      }),
  "a restart, after which ids restart": () =>
    Object.assign(createLegacyTrace().request("client", "ping").add({ type: "exit", code: 1 }), { lastId: 0 })
      .open()
      .call("ping"),
  "server output after its exit frame": () =>
    createLegacyTrace().request("client", "ping").add({ type: "exit", code: 0 }).sendResult("server", {}),
  "both parties using one id": () =>
    createLegacyTrace()
      .request("client", "ping", {}, 5)
      .request("server", "ping", {}, 5)
      .sendResult("client", {}, 5)
      .sendResult("server", {}, 5),
  "ids too large to parse exactly": () =>
    createLegacyTrace()
      .send("client", '{"jsonrpc":"2.0","id":9007199254740992,"method":"ping"}')
      .send("client", '{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}'),
  "a cancellation that races with its response": () =>
    createLegacyTrace().call("ping").notify("client", CANCELLED, { requestId: 2 }),
  "a response and progress that race with their cancellation": () =>
    createModernTrace()
      .request("client", "tools/call", { name: "t", _meta: { progressToken: 2 } })
      .notify("client", CANCELLED, { requestId: 2 })
      .notify("server", "notifications/progress", { progressToken: 2, progress: 1 })
      .sendResult("server", { content: [] }),
  "progress of a canceled request that races with the next use of its token": () =>
    createLegacyTrace()
      .request("client", "ping", { _meta: { progressToken: 0 } })
      .notify("client", CANCELLED, { requestId: 2 })
      .request("client", "ping", { _meta: { progressToken: 0 } })
      .notify("server", "notifications/progress", { progressToken: 0, progress: 9 })
      .notify("server", "notifications/progress", { progressToken: 0, progress: 1 }),
  "a ping that races with the end of stdin": () =>
    createLegacyTrace()
      .close()
      .request("server", "ping")
      .wait(9_000)
      .notify("server", "notifications/message", { level: "info", data: "" }),
  "a user who responds after an hour": () =>
    createLegacyTrace()
      .request("server", "sampling/createMessage", { messages: [], maxTokens: 1 })
      .wait(3_600_000)
      .call("ping")
      .close(),
  "a signal recorded before the end of stdin": () =>
    createLegacyTrace().add({ type: "signal", signal: "SIGTERM" }).wait(5).close(),
  "Ctrl-C in the terminal": () => createLegacyTrace().add({ type: "signal", signal: "SIGINT" }),
  "a message too large to record": () =>
    createLegacyTrace().add({ type: "skipped", from: "client", bytes: 1e8 }).sendResult("server", {}, 77),
  "blank lines and CRLF": () =>
    createLegacyTrace()
      .send("server", "")
      .send("client", `${JSON.stringify(createMessage({ id: 5, method: "ping" }))}\r`),
  "rounds of two concurrent calls, answered out of order": () =>
    sendRetry(sendRetry(requireInput(requireInput(sendTwoCalls(), 2, "x", "a"), 3, "y", "b"), "y", "b"), "x", "a"),
  "rounds of two concurrent calls, with one state": () =>
    sendRetry(sendRetry(requireInput(requireInput(sendTwoCalls(), 2, "x", "a"), 3, "x", "b"), "x", "a"), "x", "b"),
  "a round that is abandoned, and a new call": () =>
    requireInput(createModernTrace().request("client", "tools/call", { name: "t" }), 2, "x", "a").request(
      "client",
      "tools/call",
      {
        name: "t",
      },
    ),
  "a round that began before the trace": () => sendRetry(createModernTrace(), "x", "a"),
  "a round that continues in a new process": () =>
    sendRetry(
      Object.assign(requireInput(createModernTrace().request("client", "tools/call", { name: "t" }), 2, "x", "a"), {
        lastId: 0,
      }).open(),
      "x",
      "a",
    ),
  "a retry that is sent again after its response was lost": () => {
    const inputRequired = { resultType: "input_required", requestState: "x" };
    const retryParams = { name: "t", requestState: "x" };
    return createModernHttpTrace()
      .call("tools/call", { name: "t" }, inputRequired)
      .request("tools/call", retryParams)
      .openStream()
      .end("network")
      .call("tools/call", retryParams, { content: [] });
  },
  "a state that was redacted only once it was known as a secret": () =>
    sendRetry(
      requireInput(createModernTrace().request("client", "tools/call", { name: "t" }), 2, "hunter2x", "a"),
      "__redacted_1__",
      "a",
    ),
  "a cursor from before the trace": () => createModernTrace().request("client", "tools/list", { cursor: "a" }),
  "a client that never paginates, given an empty cursor": () =>
    createModernTrace()
      .call("tools/list", {}, { ...NO_TOOLS, nextCursor: "" })
      .wait(9_000)
      .close(),
  "a client that stops at a repeated cursor": () =>
    createModernTrace()
      .call("tools/list", {}, { ...NO_TOOLS, nextCursor: "" })
      .call("tools/list", { cursor: "" }, { ...NO_TOOLS, nextCursor: "" })
      .close(),

  "a probe over HTTP that a gateway rejects": () =>
    sendHttpProbe().sendStatus(500, { "content-type": "text/html" }).sendBody("<h1>No</h1>").end().open().call("ping"),
  "a probe over HTTP rejected with an unrelated id": () =>
    sendHttpProbe()
      .sendJson(createMessage({ id: "server-error", error: { code: -32600, message: "" } }), 400)
      .open(),
  "a probe over HTTP that a legacy server rejects in a 200": () =>
    sendHttpProbe()
      .sendJson(createMessage({ id: 1, error: { code: -32601, message: "" } }))
      .open(),
  "a fallback from Streamable HTTP to HTTP+SSE, with one id": () => {
    const builder = sendHttpProbe()
      .sendStatus(405)
      .end()
      .request("initialize", INIT_PARAMS)
      .sendStatus(405)
      .end()
      .get()
      .openStream()
      .sendBody("event: endpoint\ndata: /mcp\n\n");
    const streamChannel = builder.currentChannel;
    const postMessage = (message) => builder.fetch("POST", URL, {}, message).sendStatus(202).sendBody("Accepted").end();
    postMessage(builder.createRequest("initialize", INIT_PARAMS, 1))
      .selectChannel(streamChannel)
      .sendEvent(builder.createResponse(1, INIT_RESULT));
    return postMessage(createMessage({ method: INITIALIZED }));
  },
  "a redirected HTTP+SSE endpoint": () => {
    const builder = createSseTrace("/messages?session=1").sendStatus(307, { location: "/messages/?session=1" }).end();
    return builder.fetch(
      "POST",
      "https://mcp.example/messages/?session=1",
      {},
      builder.createRequest("initialize", INIT_PARAMS, 1),
    );
  },
  "a request sent again after 401": () =>
    createLegacyHttpTrace().request("ping").sendStatus(401).end().request("ping", {}, {}, 2).sendResult({}),
  "a response sent again after 401": () => {
    const builder = createLegacyHttpTrace()
      .get()
      .openStream()
      .sendEvent(createMessage({ id: 1, method: "ping" }));
    return builder
      .post(createMessage({ id: 1, result: {} }))
      .sendStatus(401)
      .end()
      .post(createMessage({ id: 1, result: {} }))
      .sendStatus(202)
      .end();
  },
  "a request sent again after it failed to connect": () =>
    createLegacyHttpTrace().request("ping").end("network").request("ping", {}, {}, 2),
  "a redirect of every request": () => {
    const builder = new HttpTraceBuilder(LEGACY);
    const postWithRedirect = (message) => {
      builder.url = URL;
      builder.post(message).sendStatus(307, { location: "/mcp/" }).end().url = `${URL}/`;
      return builder.post(message);
    };
    postWithRedirect(builder.createRequest("initialize", INIT_PARAMS)).sendJson(
      builder.createResponse(1, INIT_RESULT),
      200,
      {
        "mcp-session-id": "s1",
      },
    );
    builder.headers = { "mcp-session-id": "s1", "mcp-protocol-version": LEGACY };
    postWithRedirect(createMessage({ method: INITIALIZED }))
      .sendStatus(202)
      .end();
    return postWithRedirect(builder.createRequest("ping")).sendResult({});
  },
  "a request and a GET recorded before notifications/initialized": () => {
    const builder = new HttpTraceBuilder(LEGACY)
      .request("initialize", INIT_PARAMS)
      .sendJson(createMessage({ id: 1, result: INIT_RESULT }), 200, { "mcp-session-id": "s1" });
    builder.headers = { "mcp-session-id": "s1", "mcp-protocol-version": LEGACY };
    return builder.get().sendStatus(405).end().call("tools/list", {}, NO_TOOLS).notify(INITIALIZED);
  },
  "a cancellation recorded before its request": () =>
    createLegacyHttpTrace().notify(CANCELLED, { requestId: 2 }).request("ping").end("client").wait(9_000).call("ping"),
  "requests that were in flight when the session expired": () =>
    createLegacyHttpTrace()
      .request("ping")
      .sendStatus(404)
      .end()
      .request("ping")
      .sendStatus(404)
      .end()
      .open("s2")
      .request("ping", {}, {}, 2)
      .sendResult({}, 2),
  "a client that disconnects after its session has expired": () =>
    createLegacyHttpTrace()
      .request("ping")
      .sendStatus(404)
      .end()
      .wait(9_000)
      .post(undefined, {}, "DELETE")
      .sendStatus(404)
      .end(),
  "a late response to the expired session, after a new one has begun": () =>
    createLegacyHttpTrace()
      .get()
      .openStream()
      .sendEvent(createMessage({ id: 1, method: "ping" }))
      .request("ping")
      .sendStatus(404)
      .end()
      .open("s2")
      .wait(3_000)
      .post(createMessage({ id: 1, result: {} }), { "mcp-session-id": "s1" })
      .sendStatus(404)
      .end(),
  "a redirect to another origin, which gets no token": () => {
    const builder = createLoginTrace()
      .request("tools/list")
      .sendStatus(307, { location: "https://other.example/mcp" })
      .end();
    return Object.assign(builder, { url: "https://other.example/mcp", headers: {} }).request("tools/list", {}, {}, 2);
  },
  "a server without sessions whose ids restart with each call": () => {
    const answerPing = (builder) =>
      builder
        .request("ping")
        .openStream()
        .sendEvent(createMessage({ id: 0, method: "ping" }))
        .post(createMessage({ id: 0, result: {} }));
    return answerPing(answerPing(new HttpTraceBuilder(LEGACY).open("")));
  },
  "404 for a GET, from a server that has no such route": () =>
    createLegacyHttpTrace().get().sendStatus(404).end().wait(9_000).call("ping"),
  "a resumed stream that repeats the response": () =>
    createLegacyHttpTrace()
      .request("ping")
      .openStream()
      .sendEvent(undefined, "e1")
      .sendEvent(createMessage({ id: 2, result: {} }), "e2")
      .end("network")
      .get({ "last-event-id": "e1" })
      .openStream()
      .sendEvent(createMessage({ id: 2, result: {} }), "e2"),
  "resuming from an event that had no data": () =>
    createLegacyHttpTrace().get().openStream().sendBody("id: e1\n\n").end().get({ "last-event-id": "e1" }),
  "heartbeats, comments and events of other names": () =>
    createLegacyHttpTrace().get().openStream().sendBody(": hello\n\nevent: ping\ndata: tick\n\ndata:\n\n"),
  "a body truncated by a network error": () =>
    createLegacyHttpTrace()
      .request("ping")
      .sendStatus(200, { "content-type": "application/json" })
      .sendBody('{"jsonrpc":')
      .end("network"),
  "2024-11-05 over Streamable HTTP, without a version header": () =>
    createLegacyHttpTrace(OLDEST).call("ping", {}, {}, { "mcp-protocol-version": undefined }),
  "two concurrent sessions, with the same ids": () => {
    const builder = Object.assign(createLegacyHttpTrace().request("ping").openStream(), { lastId: 0 }).open("s2");
    return builder
      .call("ping")
      .selectChannel(3)
      .sendEvent(createMessage({ id: 2, result: {} }));
  },
  "two clients of a server without sessions": () => {
    const builder = Object.assign(new HttpTraceBuilder(LEGACY).open("").call("ping"), { lastId: 0 }).open("");
    return builder.call("ping").request("ping", {}, {}, 2);
  },
  "two modern clients, with the same ids": () => {
    const subscribe = (builder) => builder.request("subscriptions/listen", { notifications: {} }).openStream();
    return subscribe(Object.assign(subscribe(createModernHttpTrace()), { lastId: 0 }).open());
  },
  "two modern clients that do not probe, with the same ids": () =>
    new HttpTraceBuilder(MODERN).request("tools/list", {}, {}, 1).request("tools/list", {}, {}, 1),
  "two modern clients that do not probe, with the same progress tokens": () =>
    new HttpTraceBuilder(MODERN)
      .request("tools/list", { _meta: { progressToken: 0 } })
      .request("tools/list", { _meta: { progressToken: 0 } }),
  "a second modern client, identified only by its name": () =>
    createModernHttpTrace()
      .request("tools/list", {}, {}, 5)
      .request("tools/list", { _meta: { [CLIENT_INFO_KEY]: { name: "other", version: "1" } } }, {}, 5),
  "a modern client that restarts after its stream was interrupted": () =>
    new HttpTraceBuilder(MODERN)
      .request("tools/list", {}, {}, 1)
      .openStream()
      .end("network")
      .wait(60_000)
      .request("tools/list", {}, {}, 1),
  "a client without a session or a version header, started before the trace": () =>
    new HttpTraceBuilder("2025-03-26").request("tools/list", {}, {}, 7).sendResult(NO_TOOLS, 7),
  "a client without a session, started before the trace, and another that initializes": () =>
    new HttpTraceBuilder(LEGACY)
      .request("tools/list", {}, { "mcp-protocol-version": LEGACY }, 7)
      .sendResult(NO_TOOLS, 7)
      .request("initialize", INIT_PARAMS)
      .request("tools/list", {}, { "mcp-protocol-version": LEGACY }, 8),
  "two clients that are given one session id": () =>
    createLegacyHttpTrace().open().request("ping", {}, {}, 7).sendResult({}, 7).request("ping", {}, {}, 7),
  "a ping that races with a slow response to initialize": () =>
    new HttpTraceBuilder(LEGACY)
      .request("initialize", INIT_PARAMS)
      .wait(5_000)
      .sendJson(createMessage({ id: 1, result: INIT_RESULT }), 200, { "mcp-session-id": "s1" })
      .request("ping"),
  "two instances of one client at one URL, the second restricted to the legacy era": () =>
    createModernHttpTrace().post(createMessage({ id: 1, method: "initialize", params: INIT_PARAMS })),
  "a modern client and a legacy one at one URL": () =>
    Object.assign(createModernHttpTrace(), { isModern: false, revision: LEGACY }).wait(60_000).open().call("ping"),
  "a session that began before the trace": () => {
    const builder = Object.assign(new HttpTraceBuilder(LEGACY), {
      headers: { "mcp-session-id": "s0", "mcp-protocol-version": LEGACY },
    });
    return builder
      .call("tools/list", { cursor: "a" }, NO_TOOLS)
      .post(createMessage({ id: 4, result: {} }))
      .sendStatus(202)
      .end()
      .get({ "last-event-id": "e9" });
  },
  "a call that races with a change to its tool": () =>
    createModernHttpTrace()
      .call("tools/list", {}, createHeaderToolList("Old"))
      .call("tools/list", {}, createHeaderToolList("New"))
      .request("tools/call", { name: "t", arguments: { a: "x" } }, { "mcp-param-old": "x" }),
  "a header that is encoded unnecessarily": () =>
    createModernHttpTrace().request("tools/call", { name: "t" }, { "mcp-name": "=?base64?dA==?=" }),
  "a browser's preflight, a favicon and Claude's API": () =>
    createLegacyHttpTrace()
      .fetch("OPTIONS", URL)
      .sendStatus(204)
      .end()
      .fetch("GET", "https://mcp.example/favicon.ico")
      .sendStatus(404)
      .end()
      .fetch("POST", "https://api.example/v1/messages", {}, { messages: [TEXT] }, "claude")
      .sendJson({ id: "m", error: {} }),
  "a login recorded by a tap, without a purpose field": () => {
    const builder = createLoginTrace();
    for (const event of builder.events) event.purpose = undefined;
    return builder;
  },
  "a login checked against the older revision that was then negotiated": () =>
    createLoginTrace({
      revision: "2025-03-26",
      token: { resource: undefined },
      metadata: { code_challenge_methods_supported: undefined },
    }),
};

describe("no finding", () => {
  test.each(Object.keys(LEGAL_TRACES))("%s", (name) => {
    expect(audit(LEGAL_TRACES[name]().frames).findings).toEqual([]);
  });

  test("a trace whose beginning is missing, up to any frame", () => {
    const { frames } = createLegacyTrace()
      .requestInput("roots/list", {}, { roots: [] })
      .call("tools/list", {}, { ...NO_TOOLS, nextCursor: "a" })
      .request("client", "tools/list", { cursor: "a" })
      .notify("client", CANCELLED, { requestId: 4 })
      .call("ping");
    for (let startIndex = 1; startIndex < frames.length; startIndex++)
      expect(audit(frames.slice(startIndex)).findings).toEqual([]);
  });

  test("all legal traces combined, each with its own server label", () => {
    const events = Object.entries(LEGAL_TRACES).flatMap(([server, buildTrace], index) =>
      buildTrace().frames.map((frame) => ({ ...frame, seq: undefined, server, channel: frame.channel + index * 100 })),
    );
    expect(audit(toFrames(events)).findings).toEqual([]);
  });
});

test("a server gets no finding for responding to a malformed message", () => {
  for (const message of [
    createMessage({ id: 9, method: "notifications/own" }),
    createMessage({ id: 9, method: 1 }),
    { id: 9 },
  ]) {
    const { findings } = audit(
      createLegacyTrace().send("client", message).sendError("server", -32600, undefined, 9).frames,
    );
    expect(findings.map(({ party }) => party)).toEqual(["client"]);
  }
});

describe("the negotiated revision", () => {
  test.each([
    [OLDEST, "should"],
    [LEGACY, "must"],
  ])("in %s, using an undeclared capability violates a %s, and links to that revision", (revision, level) => {
    const { findings } = audit(createLegacyTrace({ server: {} }, revision).request("client", "prompts/list").frames);
    const spec = `https://modelcontextprotocol.io/specification/${revision}/basic/lifecycle#operation`;
    expect(findings).toMatchObject([{ rule: "client/capability-negotiated", party: "client", level, seq: 5, spec }]);
  });

  test("an id may be used again in the modern era, and not in the legacy one", () => {
    const reuseId = (builder) =>
      audit(builder.request("client", "prompts/list", {}, 1).frames).findings.map(({ rule }) => rule);
    expect(reuseId(createModernTrace())).toEqual([]);
    expect(reuseId(createLegacyTrace())).toEqual(["client/request-id-unused"]);
  });
});
