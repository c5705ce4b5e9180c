import { expect, test, vi } from "vitest";
import { ResultCache } from "../../src/client/cache.ts";
import { captureRejection, createStdioServer, openClient, startHttpServer } from "../support/scripted.ts";

const waitUntil = (assertion) => vi.waitFor(assertion, 10_000);
const serveCountedResource = ({ uri }, io) => ({ contents: [{ uri, text: `${io.countCall()}` }], ttlMs: 60_000 });
const readText = async (client, uri = "a", options = {}) =>
  (await client.readResource({ uri }, options)).contents[0].text;

test("a cached result is reused until a change notification, even if a caller mutates its copy", async () => {
  const notifyUpdate = (_, io) => {
    io.stream();
    io.notify("notifications/resources/updated", { uri: "a" });
    return io.plain();
  };
  const { client } = await openClient(
    startHttpServer("modern", { "resources/read": serveCountedResource, "tools/call": notifyUpdate }),
  );
  for (let readIndex = 0; readIndex < 2; readIndex++) (await client.readResource({ uri: "a" })).contents.pop();
  expect([await readText(client), await readText(client, "b"), await readText(client, "a", { fresh: true })]).toEqual([
    "1",
    "2",
    "3",
  ]);
  await client.callTool({ name: "write" });
  expect(await readText(client)).toBe("4");
});

test("a result that followed input_required is not cached", async () => {
  const requireInputOnce = (params, io) =>
    params.requestState ? serveCountedResource(params, io) : { resultType: "input_required", requestState: "s" };
  const { client } = await openClient(startHttpServer("modern", { "resources/read": requireInputOnce }));
  expect([await readText(client), await readText(client)]).toEqual(["1", "2"]);
});

test("an expired cursor in a cached page restarts the list from the first page", async () => {
  let cursor = "old";
  const listPage = (params, io) => {
    if (!params.cursor) return { prompts: [], nextCursor: cursor, ttlMs: 60_000 };
    return params.cursor === cursor ? { prompts: [{ name: cursor }] } : io.fail(-32602, "Bad cursor");
  };
  const { client } = await openClient(startHttpServer("modern", { "prompts/list": listPage }));
  await client.listPrompts();
  cursor = "new";
  expect((await client.listPrompts()).prompts).toEqual([{ name: "new" }]);
});

test("the cache expires entries, evicts the least recently used, and omits a result invalidated during its fetch", async () => {
  const cache = new ResultCache(700);
  let fetchCount = 0;
  const getCached = async (key, ttlMs = 60_000, onFetch = () => {}) =>
    (
      await cache.getOrFetch("tools/list", { key }, false, async () => {
        onFetch();
        return { ttlMs, n: ++fetchCount };
      })
    ).n;
  expect([
    await getCached("a"),
    await getCached("b"),
    await getCached("a"),
    await getCached("c"),
    await getCached("a"),
    await getCached("b"),
  ]).toEqual([1, 2, 1, 3, 1, 4]);
  expect([await getCached("d", 60_000, () => cache.clear()), await getCached("d")]).toEqual([5, 6]);
  await getCached("e", 1);
  await new Promise((resolve) => setTimeout(resolve, 5));
  expect(await getCached("e")).toBe(8);
});

const subscriptionScript = {
  "subscriptions/listen": ({ notifications }, io) => {
    io.state.meta = { "io.modelcontextprotocol/subscriptionId": io.id };
    io.notify("notifications/subscriptions/acknowledged", { _meta: io.state.meta, notifications });
  },
  "tools/call": ({ name }, io) => {
    if (name === "exit") process.exit(1);
    io.notify("notifications/prompts/list_changed", { _meta: io.state.meta });
    for (const uri of ["ab", "a"]) io.notify("notifications/resources/updated", { _meta: io.state.meta, uri });
    return io.plain();
  },
};

test.each(["legacy", "modern"])(
  "a %s watch receives only matching changes, and is restored after a restart",
  async (era) => {
    const { client, getSentMessages } = await openClient(createStdioServer(era, subscriptionScript));
    const changes = [];
    const filter = { toolsListChanged: true, resourceSubscriptions: ["a"] };
    const watch = await client.watch(filter, (change) => changes.push(change.uri ?? change.type));
    expect(watch.accepted).toEqual(filter);
    await client.callTool({ name: "write" });
    await captureRejection(client.callTool({ name: "exit" }));
    await waitUntil(() => expect(changes).toEqual(["a", "restored"]));
    await client.callTool({ name: "write" });
    watch.close();
    await client.callTool({ name: "write" });
    expect(changes).toEqual(["a", "restored", "a"]);
    expect(getSentMessages(era === "modern" ? "subscriptions/listen" : "resources/subscribe")).toHaveLength(2);
    expect(getSentMessages(era === "modern" ? "notifications/cancelled" : "resources/unsubscribe")).toHaveLength(1);
  },
);

test("a dropped GET stream is resumed with Last-Event-ID, and an expired session is replaced", async () => {
  const lastEventIds = [];
  const { client, getSentMessages } = await openClient(
    startHttpServer("legacy", {
      initialize: (_, io) => {
        io.res.setHeader("mcp-session-id", `s${io.countCall()}`);
        return io.plain();
      },
      GET: (_, io) => {
        lastEventIds.push(io.req.headers["last-event-id"]);
        if (io.req.headers["mcp-session-id"] === "s2") return io.stream(":\n\n");
        if (io.countCall() > 1) return io.status(404);
        io.stream("id: e1\ndata:\n\n");
        io.state.stream = io.res;
      },
      ping: (_, io) => {
        io.state.stream.end();
        return {};
      },
    }),
  );
  const changes = [];
  await client.watch({ toolsListChanged: true }, (change) => changes.push(change.type));
  await client.ping();
  await waitUntil(() => expect(changes).toEqual(["restored"]));
  expect([lastEventIds[1], getSentMessages("initialize").length]).toEqual(["e1", 2]);
});
