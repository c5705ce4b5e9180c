import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ExactNumber, parseJson } from "../../src/index.ts";
import { parseJsonWithDepthLimit } from "../../src/jsonrpc/message-limits.ts";
import { captureRejection, createStdioServer, openClient, startHttpServer } from "../support/scripted.ts";
import { TRANSPORTS } from "../support/transports.ts";

const UNSAFE_INTEGER = "1844674407370955161";

/** Returns the JSON number `text` scaled by 10^1000, as a bigint. It is independent of the parser under test. */
function toFraction(text) {
  const [, integerPart, fraction = "", exponent = "0"] = /^(-?\d+)(?:\.(\d+))?(?:e([-+]?\d+))?$/i.exec(text);
  return BigInt(integerPart + fraction) * 10n ** BigInt(1_000 + Number(exponent) - fraction.length);
}

test("every JSON number keeps its value at any offset in the text", async () => {
  const number = fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?([eE][-+]?[0-4]?\d{1,2})?$/, { size: "medium" });
  const property = fc.property(
    number,
    fc.string({ maxLength: 20 }),
    fc.constantFrom("", " "),
    (text, padding, space) => {
      const json = `[${JSON.stringify(padding)},${text}${space}]`;
      for (const value of [parseJson(json)[1], parseJsonWithDepthLimit(json, 2_000)[1], parseJson(text)]) {
        expect(toFraction(JSON.stringify(value))).toBe(toFraction(text));
        expect(toFraction(String(value))).toBe(toFraction(text));
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 3_000 });
});

test("a number that a float can represent is parsed as a number", async () => {
  const double = fc.double({ noNaN: true, min: -Number.MAX_SAFE_INTEGER, max: Number.MAX_SAFE_INTEGER });
  const property = fc.property(
    fc.oneof(double, fc.maxSafeInteger()),
    (value) => typeof parseJson(`[${value}]`)[0] === "number",
  );
  await fc.assert(property, { seed: 1, numRuns: 1_000 });
  expect(parseJson(`[1.50, 6.022e23, "${UNSAFE_INTEGER}"]`)).toEqual([1.5, 6.022e23, UNSAFE_INTEGER]);
});

test("an ExactNumber compares and converts exactly", () => {
  const [first, second] = parseJson(`[${UNSAFE_INTEGER}, ${UNSAFE_INTEGER}]`);
  expect([first === second, first instanceof ExactNumber, BigInt(first), `${first}`]).toEqual([
    true,
    true,
    BigInt(UNSAFE_INTEGER),
    UNSAFE_INTEGER,
  ]);
  expect(first).not.toEqual(parseJson("1844674407370955162"));
  expect(parseJson("0.10000000000000001") + 1).toBe(1.1);
});

describe.each(TRANSPORTS)("on %s", (_, startServer) => {
  test("a result and arguments keep their digits", async () => {
    const handleCall = (_, io) =>
      io.write(
        `{"jsonrpc":"2.0","id":${io.id},"result":{"content":[],"structuredContent":{"id":1844674407370955161}}}`,
      );
    const { client, events } = await openClient(startServer({ "tools/call": handleCall }));
    // The first call waits for tools/list, so it takes the code path that copies the arguments.
    const { structuredContent } = await client.callTool({ name: "write", arguments: { id: BigInt(UNSAFE_INTEGER) } });
    await client.callTool({ name: "write", arguments: structuredContent });
    expect(String(structuredContent.id)).toBe(UNSAFE_INTEGER);
    const requests = events.map((event) => event.body ?? event.text).filter((text) => text?.includes("tools/call"));
    expect(requests).toEqual(Array(2).fill(expect.stringContaining(`"arguments":{"id":${UNSAFE_INTEGER}}`)));
  });
});

test("the response to a server's request has its exact id", async () => {
  const { client, events } = await openClient(
    createStdioServer("legacy", {
      "tools/call": (_, io) => {
        io.state.call = io;
        io.write('{"jsonrpc":"2.0","id":1844674407370955161,"method":"ping"}');
      },
      response: (_, { state: { call } }) => call.send({ id: call.id, result: call.text("done") }),
    }),
  );
  await client.callTool({ name: "write" });
  expect(events.map(({ text }) => text)).toContain(`{"jsonrpc":"2.0","id":${UNSAFE_INTEGER},"result":{}}`);
});

test("the cache and an error's data keep their digits", async () => {
  const { client, getSentMessages } = await openClient(
    startHttpServer("modern", {
      "resources/read": () => ({
        contents: [],
        ttlMs: JSON.rawJSON(UNSAFE_INTEGER),
        size: JSON.rawJSON(UNSAFE_INTEGER),
      }),
      "tools/call": (_, io) => io.fail(1, "No", { id: JSON.rawJSON(UNSAFE_INTEGER) }),
    }),
  );
  await client.readResource({ uri: "a:b" });
  expect([String((await client.readResource({ uri: "a:b" })).size), getSentMessages("resources/read").length]).toEqual([
    UNSAFE_INTEGER,
    1,
  ]);
  expect(String((await captureRejection(client.callTool({ name: "write" }))).rpc.data.id)).toBe(UNSAFE_INTEGER);
});

test("a result that is nested too deeply to parse exactly fails with maxNesting", async () => {
  const value = `${"[".repeat(50_000)}${UNSAFE_INTEGER}${"]".repeat(50_000)}`;
  const handleCall = (_, io) =>
    io.write(`{"jsonrpc":"2.0","id":${io.id},"result":{"content":[],"structuredContent":${value}}}`);
  const { client } = await openClient(startHttpServer("modern", { "tools/call": handleCall }), {
    limits: { maxNesting: 100_000 },
  });
  expect((await captureRejection(client.callTool({ name: "write" }))).limit).toBe("maxNesting");
});
