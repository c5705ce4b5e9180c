import { describe, expect, test } from "vitest";
import {
  captureRejection,
  createStdioServer,
  getResultText,
  openClient,
  startHttpServer,
} from "../support/scripted.ts";

describe("a server that is unavailable", () => {
  test.each([429, 502, 503, 504])("for one probe, with HTTP %i, is probed again", async (status) => {
    const rejectFirst = (_, io) => (io.countCall() === 1 ? io.status(status) : io.plain());
    const { client, getSentMethods } = await openClient(startHttpServer("both", { "server/discover": rejectFirst }));
    expect(client.era).toBe("modern");
    expect(getSentMethods()).not.toContain("initialize");
  });

  test("for every probe is tried with initialize", async () => {
    const script = { "server/discover": (_, io) => io.status(502) };
    const { client, getSentMessages } = await openClient(startHttpServer("legacy", script));
    expect([client.era, getSentMessages("server/discover").length]).toEqual(["legacy", 3]);
  });

  test("until initialize, which it rejects, is probed again", async () => {
    const script = {
      "server/discover": (_, io) => (io.countCall() <= 3 ? io.status(503) : io.plain()),
      initialize: (_, io) => io.fail(-32601, "Method not found"),
    };
    expect((await openClient(startHttpServer("modern", script))).client.era).toBe("modern");
  });

  test.each(["auto", "modern", "legacy"])("for every request fails with its status in mode %s", async (mode) => {
    const server = startHttpServer("both", { "*": (_, io) => io.status(503) });
    expect(await captureRejection(openClient(server, { mode }))).toMatchObject({ code: "http_error", status: 503 });
  });
});

describe("a server that rejects a revision without listing its own", () => {
  const rejectWithError = (params, io) =>
    params.protocolVersion === "2025-03-26" ? io.plain() : io.fail(-32000, "Too new");
  const rejectWithStatus = (params, io) =>
    params.protocolVersion === "2025-03-26" ? io.plain() : io.status(400, "Too new");

  test.each([
    ["an error on stdio", createStdioServer, rejectWithError, undefined],
    ["an error on HTTP", startHttpServer, rejectWithError, undefined],
    ["HTTP 400", startHttpServer, rejectWithStatus, undefined],
    ["HTTP 400, with preferredEra", startHttpServer, rejectWithStatus, "legacy"],
  ])("with %s is offered the older revisions", async (_, startServer, initialize, preferredEra) => {
    const { client, getSentMessages } = await openClient(startServer("legacy", { initialize }), { preferredEra });
    const offeredRevisions = getSentMessages("initialize").map(({ params }) => params.protocolVersion);
    expect(offeredRevisions).toEqual(["2025-11-25", "2025-06-18", "2025-03-26"]);
    expect(getResultText(await client.callTool({ name: "write" }))).toBe("done");
  });

  test("is not offered a revision that the mode excludes", async () => {
    const server = startHttpServer("legacy", { initialize: rejectWithError });
    expect(await captureRejection(openClient(server, { mode: "2025-11-25" }))).toMatchObject({
      code: "handshake_failed",
    });
  });

  test("and then exits fails with an error that has the rejection", async () => {
    const initialize = (_, io) => (io.countCall() === 1 ? io.fail(-32603, "No database") : process.exit(1));
    const { message } = await captureRejection(openClient(createStdioServer("legacy", { initialize })));
    expect(message).toContain("No database");
  });
});

test("a response stream that closes after an event with only an id is resumed, and the tool runs once", async () => {
  const script = {
    "tools/call": (_, io) => {
      io.state.callId = io.id;
      io.stream("id: 1\n\n");
      io.res.end();
    },
    GET: (_, io) => {
      if (io.req.headers["last-event-id"] !== "1") return io.status(405);
      io.stream();
      io.send({ id: io.state.callId, result: io.text("resumed") });
    },
  };
  const { client, getSentMessages } = await openClient(startHttpServer("legacy", script));
  expect(getResultText(await client.callTool({ name: "write" }))).toBe("resumed");
  expect(getSentMessages("tools/call")).toHaveLength(1);
});
