import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Auditor, audit } from "../../src/audit/index.ts";
import { GenerationalMap, MemoryBudget } from "../../src/audit/track/generational-map.ts";
import { AscendingKeyMap } from "../../src/util/ascending-key-map.ts";
import { toFrames } from "../../src/wire/format.ts";
import { CHECKED_RULES, createExample } from "./examples/index.ts";
import { CACHE_HINTS, createLegacyTrace, createMessage, createModernTrace } from "./trace-builder.ts";

describe("the report", () => {
  test("marks a rule that applied to no event as not-exercised", () => {
    const { rules, revisions, messages } = audit(createLegacyTrace().frames);
    expect({ revisions, messages }).toEqual({ revisions: ["2025-11-25"], messages: 3 });
    expect(rules).toContainEqual({
      rule: "client/initialize-first",
      party: "client",
      status: "passed",
      checks: 1,
      failures: 0,
    });
    expect(rules).toContainEqual({
      rule: "client/cursor-opaque",
      party: "client",
      status: "not-exercised",
      checks: 0,
      failures: 0,
    });
  });

  test("groups repeated findings, and calls onFinding for each", () => {
    const builder = createLegacyTrace();
    for (let line = 0; line < 30; line++) builder.send("server", `log ${line}`);
    const reportedSeqs = [];
    const auditor = new Auditor((finding) => reportedSeqs.push(finding.seq));
    for (const frame of builder.frames) auditor.add(frame);
    expect(auditor.finish().findings).toMatchObject([
      { seq: 5, count: 30, seqs: reportedSeqs.slice(0, 20), quote: "log 0" },
    ]);
    expect(reportedSeqs).toHaveLength(30);
  });

  test.each([
    [[], "is empty"],
    [
      [
        { type: "start", command: "server" },
        { type: "stderr", text: "No." },
        { type: "eof", from: "client" },
        { type: "exit", code: 1 },
      ],
      "contains no MCP",
    ],
  ])("throws if the trace has no MCP messages", (events, cause) => {
    expect(() => audit(toFrames(events))).toThrow(cause);
  });
});

describe("memory", () => {
  test("AscendingKeyMap agrees with Map", () => {
    const key = fc.oneof(fc.integer({ min: -3, max: 30 }), fc.constantFrom(1.5, -0, Number.NaN, "1", "a", undefined));
    const property = fc.property(fc.array(fc.tuple(key, key), { maxLength: 60, size: "max" }), (steps) => {
      const actual = new AscendingKeyMap();
      const expected = new Map();
      for (const [index, [writtenKey, readKey]] of steps.entries()) {
        actual.set(writtenKey, index);
        expected.set(writtenKey, index);
        expect(actual.get(readKey)).toBe(expected.get(readKey));
      }
      expect(new Set(actual.keys())).toEqual(new Set(expected.keys()));
      expect([...actual.keys()]).toHaveLength(expected.size);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("GenerationalMap evicts unused entries, keeps used entries, and clears isComplete", () => {
    const map = new GenerationalMap(new MemoryBudget());
    map.set("old", 1);
    map.set("used", 1);
    for (let key = 0; key < 150_000; key++) {
      map.set(key, 1);
      if (key % 10_000 === 0) map.get("used");
    }
    expect([map.get("old"), map.get("used"), map.get(149_999), map.isComplete]).toEqual([undefined, 1, 1, false]);
  });

  test("eviction causes no finding, and a pending request is still matched to its response", () => {
    const builder = createLegacyTrace()
      .request("client", "ping", {}, "slow")
      .call("tools/list", {}, { tools: [], nextCursor: "a" });
    // Each call is stored twice: by its id and by its token.
    for (let token = 0; token < 51_000; token++)
      builder.request("client", "own/method", { _meta: { progressToken: token } }).sendResult("server", {});
    builder
      .notify("client", "notifications/cancelled", { requestId: 2 })
      .request("client", "tools/list", { cursor: "a" });
    const { findings } = audit(builder.sendResult("server", { pong: true }, "slow").frames);
    expect(findings.map(({ rule }) => rule)).toEqual(["server/ping-result"]);
  });
});

test("exceeding MAX_IN_FLIGHT causes no finding when an evicted request is answered and its token is reused", () => {
  const builder = createLegacyTrace();
  for (let token = 0; token <= 10_000; token++) builder.request("client", "ping", { _meta: { progressToken: token } });
  builder.sendResult("server", {}, 2).request("client", "ping", { _meta: { progressToken: 0 } });
  expect(audit(builder.frames).findings).toEqual([]);
});

describe("arbitrary input", () => {
  const traces = CHECKED_RULES.flatMap((rule) => [createExample(rule, false), createExample(rule, true)]);
  const unusualValue = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom(
      null,
      "",
      "__proto__",
      "constructor",
      "toString",
      "initialize",
      "2026-07-28",
      -1,
      2 ** 60,
      [null],
      [[]],
    ),
    fc.constant({ toString: null, valueOf: null }),
  );

  /** Every [parent, key] pair in `value`, at any depth. */
  function listSlots(value, slots = []) {
    for (const key of typeof value === "object" && value ? Object.keys(value) : []) {
      slots.push([value, key]);
      listSlots(value[key], slots);
    }
    return slots;
  }

  function mutateFrame(frame, choice, value) {
    const field = frame.body === undefined ? "text" : "body";
    const names = Object.keys(frame.headers ?? {});
    if (frame.headers && choice % 3 === 0)
      return {
        ...frame,
        headers: { ...frame.headers, [names[choice % names.length] ?? "location"]: JSON.stringify(value) },
      };
    if (frame.url && choice % 7 === 0) return { ...frame, url: JSON.stringify(value) };
    if (frame[field] === undefined) return frame;
    const [, before, json, after] = /^([^[{]*)(.*[\]}])(\s*)$/s.exec(frame[field]) ?? [];
    const root = [json && JSON.parse(json)];
    const slots = listSlots(root);
    const [parent, key] = slots[choice % slots.length];
    parent[key] = structuredClone(value);
    return { ...frame, [field]: `${before ?? ""}${JSON.stringify(root[0])}${after ?? ""}` };
  }

  const expectReport = (frames) => {
    // This frame guarantees a finding, so that audit() does not throw EmptyTraceError.
    const allFrames = [...frames, { type: "line", channel: 999, from: "client", text: "{}" }];
    for (const { message } of audit(toFrames(allFrames.map((frame) => ({ ...frame, seq: undefined })))).findings) {
      expect(message.length).toBeLessThan(3_000);
    }
  };

  test("a trace with arbitrary values substituted produces a report", async () => {
    const edits = fc.array(fc.tuple(fc.nat(), unusualValue), { minLength: 1, maxLength: 3 });
    const property = fc.property(fc.constantFrom(...traces), edits, (trace, changes) => {
      const frames = [...trace];
      for (const [index, [choice, value]] of changes.entries()) {
        const frameIndex = Math.max(0, trace.length - 1 - ((choice >> 8) % 4) - index * 4);
        frames[frameIndex] = mutateFrame(trace[frameIndex], choice, value);
      }
      expectReport(frames);
    });
    await fc.assert(property, { seed: 6, numRuns: 1_500 });
  });

  test("frames from any traces, in any order, produce a report", async () => {
    const frame = fc.oneof(
      { weight: 9, arbitrary: fc.constantFrom(...traces.flat()) },
      fc.record({
        type: fc.constantFrom("line", "body"),
        from: fc.constantFrom("client", "server"),
        text: fc.string({ unit: "binary" }),
      }),
    );
    await fc.assert(fc.property(fc.array(frame, { maxLength: 60, size: "max" }), expectReport), {
      seed: 6,
      numRuns: 300,
    });
  });

  test("values nested deeper than the call stack produce a report", () => {
    const nestedObjects = `${'{"properties":{"a":'.repeat(20_000)}1${"}}".repeat(20_000)}`;
    const nestedArrays = `${"[".repeat(40_000)}${"]".repeat(40_000)}`;
    const listResponse = JSON.stringify(
      createMessage({
        id: 2,
        result: { resultType: "complete", tools: [{ name: "t", inputSchema: 0 }], ...CACHE_HINTS },
      }),
    );
    const builder = createModernTrace()
      .request("client", "tools/list")
      .send(
        "server",
        listResponse.replace('"inputSchema":0', `"inputSchema":{"anyOf":${nestedArrays},"not":${nestedObjects}}`),
      );
    const { findings } = audit(
      builder
        .send("client", `{"jsonrpc":${nestedObjects},"id":${nestedArrays},"method":"tools/list"}`)
        .send("client", nestedArrays).frames,
    );
    expect(findings.map(({ rule }) => rule)).toEqual(
      expect.arrayContaining(["server/tool-list", "client/request-id-type", "client/stdio-only-messages"]),
    );
  });
});
