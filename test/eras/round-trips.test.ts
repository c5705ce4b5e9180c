// A server that withholds one response until another request arrives proves that the two share a round trip.
import { once } from "node:events";
import { createServer } from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { audit } from "../../src/audit/index.ts";
import { connect } from "../../src/index.ts";
import {
  captureRejection,
  createStdioServer,
  getResultText,
  openClient,
  startHttpServer,
} from "../support/scripted.ts";
import { createCertificate } from "../support/tls-server.ts";

const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
const outputSchema = { type: "object", required: ["count"] };
const writeCall = { name: "write", arguments: { region: "eu" } };
const initializeWithoutTasks = (_, io) => ({ ...io.plain(), capabilities: { tools: {} } });

/** Handlers for two methods. `heldMethod` gets its response only after `awaitedMethod` has arrived. */
function holdUntilArrival(heldMethod, awaitedMethod, handlers = {}) {
  const arrival = Promise.withResolvers<void>();
  const runHandler = (method, params, io) => (handlers[method] ?? io.plain)(params, io);
  return {
    ...handlers,
    [heldMethod]: (params, io) => arrival.promise.then(() => runHandler(heldMethod, params, io)),
    [awaitedMethod]: (params, io) => {
      arrival.resolve();
      return runHandler(awaitedMethod, params, io);
    },
  };
}

function auditClient(events) {
  const frames = events.map((event, index) => ({ seq: index + 1, time: index, ...event }));
  return audit(frames).findings.filter(({ party }) => party === "client");
}

describe("a modern HTTP server", () => {
  test.each([
    ["connect and call", false],
    ["connect, list and call", true],
  ])("gets tools/list beside the probe, and only then, for %s", async (_, listsTools) => {
    const script = holdUntilArrival("server/discover", "tools/list", {
      "tools/list": () => ({ tools: [{ name: "write", inputSchema }] }),
    });
    const { client, events, getSentMethods, getSentMessages } = await openClient(startHttpServer("modern", script));
    if (listsTools) expect((await client.listTools()).tools).toHaveLength(1);
    await client.callTool(writeCall);
    expect(getSentMethods()).toEqual(["server/discover", "tools/list", "tools/call"]);
    expect(getSentMessages("tools/call")[0].headers["mcp-param-region"]).toBe("eu");
    expect(auditClient(events)).toEqual([]);
  });

  test("gets both requests on HTTP/2 before it has sent its SETTINGS", async () => {
    const certificate = createCertificate();
    const arrival = Promise.withResolvers<string>();
    const listener = createServer({ ...certificate, ALPNProtocols: ["h2"] }, (socket) => {
      let receivedText = "";
      socket
        .on("error", () => {})
        .on("data", (chunk) => {
          receivedText += chunk;
          if (receivedText.includes('"tools/list"')) arrival.resolve(receivedText);
        });
    });
    await once(listener.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void listener.close());
    const controller = new AbortController();
    const server = { url: `https://127.0.0.1:${listener.address().port}`, tls: { ca: certificate.cert } };
    const failure = captureRejection(connect(server, { mode: "modern", signal: controller.signal }));
    expect(await arrival.promise).toContain('"server/discover"');
    controller.abort();
    expect(await failure).toMatchObject({ code: "aborted" });
  });

  test("that never responds to tools/list does not block connect, and a caller's timeout applies", async () => {
    const { client } = await openClient(startHttpServer("modern", { "tools/list": () => {} }));
    expect(await captureRejection(client.listTools({}, { timeoutMs: 20 }))).toMatchObject({ code: "timeout" });
  });

  test.each([
    [0, "v2"],
    [60_000, "v1"],
  ])("with ttlMs %i gives a later listTools the list %s", async (ttlMs, name) => {
    const listTools = (_, io) => ({ ttlMs, tools: [{ name: `v${io.countCall()}`, inputSchema }] });
    const script = holdUntilArrival("server/discover", "tools/list", { "tools/list": listTools });
    const { client } = await openClient(startHttpServer("modern", script));
    await client.ping();
    expect((await client.listTools()).tools[0].name).toBe(name);
  });

  test("that rejects the prefetched tools/list gets it again", async () => {
    const rejectFirst = (_, io) => (io.countCall() === 1 ? io.status(503) : io.plain());
    const { client, warnings } = await openClient(startHttpServer("modern", { "tools/list": rejectFirst }));
    expect([(await client.listTools()).tools.length, warnings]).toEqual([2, []]);
  });

  test("gets only the probe if prefetchTools is false", async () => {
    const { getSentMethods } = await openClient(startHttpServer("modern"), { prefetchTools: false });
    expect(getSentMethods()).toEqual(["server/discover"]);
  });
});

describe("a legacy HTTP server", () => {
  const startServer = (script) => startHttpServer("legacy", { initialize: initializeWithoutTasks, ...script });

  test("gets the first call beside tools/list, and the result is still validated", async () => {
    const script = holdUntilArrival("tools/list", "tools/call", {
      "tools/list": () => ({ tools: [{ name: "write", inputSchema, outputSchema }] }),
      "tools/call": () => ({ content: [], structuredContent: {} }),
    });
    const { client, events, getSentMessages } = await openClient(startServer(script));
    expect(await captureRejection(client.callTool(writeCall))).toMatchObject({ code: "invalid_output" });
    expect(getSentMessages("tools/call")).toHaveLength(1);
    expect(auditClient(events)).toEqual([]);
  });

  test("that answers the tools/list beside the probe is listed again in its session", async () => {
    const listTools = (params) => ({ tools: [{ name: params._meta ? "anonymous" : "session", inputSchema }] });
    const script = holdUntilArrival("server/discover", "tools/list", { "tools/list": listTools });
    const { client, warnings } = await openClient(startServer(script));
    expect([(await client.listTools()).tools[0].name, warnings]).toEqual(["session", []]);
  });

  test("behind a load balancer keeps the cookie of initialize, although tools/list sets one later", async () => {
    const [listArrival, initializedArrival, listResponse] = [1, 2, 3].map(() => Promise.withResolvers<void>());
    const script = {
      "server/discover": (_, io) => listArrival.promise.then(io.plain),
      "tools/list": async (params, io) => {
        if (!params._meta) return io.plain();
        listArrival.resolve();
        await initializedArrival.promise;
        io.status(400, "", { "set-cookie": "backend=b" });
        listResponse.resolve();
      },
      initialize: (params, io) => {
        io.res.setHeader("set-cookie", "backend=a");
        return initializeWithoutTasks(params, io);
      },
      "notifications/initialized": () => {
        initializedArrival.resolve();
        return listResponse.promise;
      },
      "tools/call": (_, io) => io.text(io.req.headers.cookie),
    };
    const { client } = await openClient(startServer(script));
    expect(getResultText(await client.callTool(writeCall))).toBe("backend=a");
  });

  test("whose tools/list times out still has its result delivered, with a warning", async () => {
    const { client, warnings } = await openClient(startServer({ "tools/list": () => {} }));
    expect(getResultText(await client.callTool(writeCall, { timeoutMs: 1_000 }))).toBe("done");
    expect(warnings.map(({ code }) => code)).toEqual(["unusable_schema"]);
  });

  test.each([
    ["write", "outcome_unknown", 1],
    ["read", "done", 2],
  ])("that loses a first call of %s before the listing ends gives %s", async (name, outcome, callCount) => {
    const loseFirstCall = (_, io) => (io.countCall() === 1 ? void io.res.destroy() : io.plain());
    const script = holdUntilArrival("tools/list", "tools/call", { "tools/call": loseFirstCall });
    const { client, getSentMessages } = await openClient(startServer(script), { mode: "legacy" });
    expect(await client.callTool({ name }).then(getResultText, ({ code }) => code)).toBe(outcome);
    expect(getSentMessages("tools/call")).toHaveLength(callCount);
  });

  test("with tasks is listed before the call, because a tool may require a task", async () => {
    const listTools = () => ({ tools: [{ name: "write", inputSchema, execution: { taskSupport: "required" } }] });
    const script = { "tools/list": listTools, "tools/call": () => ({ task: { taskId: "t", status: "working" } }) };
    const { client, getSentMessages } = await openClient(startHttpServer("legacy", script));
    await client.startTask(writeCall);
    expect(getSentMessages("tools/call").map(({ params }) => params.task)).toEqual([{}]);
  });

  test.each([
    ["accepts an early GET", false, 1],
    ["rejects an early GET", true, 2],
  ])(
    "that %s has its stream open, and gets no request before notifications/initialized",
    async (_, isStrict, getCount) => {
      let isInitialized = false;
      let isStreamOpen = false;
      const script = holdUntilArrival("notifications/initialized", "GET", {
        "notifications/initialized": () => {
          isInitialized = true;
        },
        GET: (_, io) => {
          if (isStrict && !isInitialized) return io.status(400);
          isStreamOpen = true;
          io.stream(":\n\n");
        },
        "tools/call": (_, io) => io.text([isInitialized, isStreamOpen]),
      });
      const { client, getSentMessages } = await openClient(startServer(script), { roots: [] });
      expect(getResultText(await client.callTool(writeCall))).toBe("true,true");
      expect(getSentMessages("GET")).toHaveLength(getCount);
    },
  );
});

test.each([
  ["modern", ["server/discover"]],
  ["legacy", ["server/discover", "initialize", "notifications/initialized"]],
])("a %s stdio server gets only its handshake", async (era, methods) => {
  expect((await openClient(createStdioServer(era))).getSentMethods()).toEqual(methods);
});

describe("preferredEra legacy", () => {
  const options = { preferredEra: "legacy" };

  test("skips the probe, unless the mode excludes the legacy era", async () => {
    const server = await startHttpServer("both");
    expect((await openClient(server, options)).getSentMethods()).not.toContain("server/discover");
    expect((await openClient(server, { ...options, mode: "modern" })).getSentMethods()).not.toContain("initialize");
  });

  test.each([
    ["-32022", (_, io) => io.plain()],
    ["-32601", (_, io) => io.fail(-32601, "Method not found")],
    ["-32020", (_, io) => io.status(400, '{"jsonrpc":"2.0","id":1,"error":{"code":-32020,"message":"No header"}}')],
    ["HTTP 403", (_, io) => io.status(403)],
    ["a closed socket", (_, io) => void io.res.destroy()],
    ["a modern protocolVersion", () => ({ protocolVersion: "2026-07-28" })],
  ])("finds an upgraded server that responds to initialize with %s", async (_, initialize) => {
    const { client, getSentMethods } = await openClient(startHttpServer("modern", { initialize }), options);
    expect([client.era, getSentMethods()]).toEqual(["modern", ["initialize", "server/discover"]]);
  });

  test("reports the failure of initialize if the probe fails too", async () => {
    const server = startHttpServer("legacy", { initialize: (_, io) => io.status(403) });
    expect(await captureRejection(openClient(server, options))).toMatchObject({ code: "unauthorized", status: 403 });
  });
});
