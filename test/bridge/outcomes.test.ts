// The order of calls, and how each outcome is reported to the model and the caller.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { Conversation, claude, openToolbox, runCalls } from "../../src/bridge/index.ts";
import { connect } from "../../src/index.ts";
import { createToolUse, getResultTexts } from "../support/messages-api.ts";
import { createStdioServer, startHttpServer } from "../support/scripted.ts";
import { createFakeServer, createReadOnlyTool, createTextResult, createTool, startConversation } from "./setup.ts";

const joinResults = (request) => getResultTexts(request).join(" | ");
const wrapServer = (server, options?) => ({ connect: async () => connect(await server, options) });
const approve = () => true;

describe("order", () => {
  test("calls to one server run in order if any of them may write", async () => {
    const steps = [];
    const server = createFakeServer(
      [createTool("write"), createReadOnlyTool("read")],
      async ({ arguments: { index } }) => {
        steps.push(`start ${index}`);
        await sleep(10 - index * 3);
        steps.push(`end ${index}`);
        return createTextResult("ok");
      },
    );
    const calls = ["read", "write", "write", "read"].map((name, index) => createToolUse(name, { index }));
    await (await startConversation({ s: server }, [calls, "Done."])).ask();
    expect(steps).toEqual([0, 1, 2, 3].flatMap((index) => [`start ${index}`, `end ${index}`]));
  });

  test("different servers run in parallel", async () => {
    const { promise, resolve } = Promise.withResolvers();
    const a = createFakeServer([createTool("t")], () => promise);
    const b = createFakeServer([createTool("t")], () => resolve(createTextResult("a")) ?? createTextResult("b"));
    const { ask } = await startConversation({ a, b }, [
      [createToolUse("a__t"), createToolUse("a__t"), createToolUse("b__t")],
      joinResults,
    ]);
    expect((await ask()).text).toBe("a | a | b");
  });

  test("a tool's own error does not stop the next call", async () => {
    const server = createFakeServer([createTool("t")], () => ({ ...createTextResult("No."), isError: true }));
    const { ask } = await startConversation({ s: server }, [[createToolUse("t"), createToolUse("t")], joinResults]);
    expect((await ask()).text).toBe("No. | No.");
  });
});

describe("an unknown outcome", () => {
  const script = { "tools/call": (_, io) => io.status(504) };

  test("after a 504, the model is told that the tool may have run, and later calls to that server do not run", async () => {
    const servers = { a: wrapServer(startHttpServer("modern", script)), b: createFakeServer([createTool("t")]) };
    const calls = [
      createToolUse("a__write"),
      createToolUse("a__write"),
      createToolUse("a__read"),
      createToolUse("b__t"),
    ];
    const { api, ask, events } = await startConversation(servers, [calls, "Done."]);
    await ask();
    const notRun = expect.stringMatching(/^Not run: .*earlier call.*unknown/);
    expect(getResultTexts(api.requests[1])).toEqual([
      expect.stringMatching(/may have run.*504/s),
      notRun,
      notRun,
      "ok",
    ]);
    expect(events.filter(({ type, call }) => type === "call" && call.server === "a")).toHaveLength(1);
    expect(events.filter(({ mayHaveRun }) => mayHaveRun)).toHaveLength(1);
  });

  test("after a timeout, the model is told that the tool may have run", async () => {
    const server = createFakeServer([createTool("t")], () => new Promise(() => {}));
    const servers = { s: { connect: () => server.connect({ limits: { timeoutMs: 200 } }) } };
    const { ask } = await startConversation(servers, [[createToolUse("t")], joinResults]);
    expect((await ask()).text).toMatch(/may have run/);
  });

  test("of a read-only call does not stop the next", async () => {
    const server = startHttpServer("modern", {
      "tools/call": ({ name }, io) => (name === "read" ? io.status(504) : io.plain()),
    });
    const { ask } = await startConversation({ s: wrapServer(server) }, [
      [createToolUse("read"), createToolUse("write")],
      joinResults,
    ]);
    expect((await ask()).text).toMatch(/504.* \| done$/s);
  });

  test("after a crash, the server's stderr goes to the user and not to the model", async () => {
    const server = createStdioServer("modern", {
      "tools/call": (_, io) => {
        io.fs.writeSync(2, "private line 1\nprivate line 2\n");
        process.exit(7);
      },
    });
    const { ask, warnings } = await startConversation({ s: wrapServer(server) }, [
      [createToolUse("write")],
      joinResults,
    ]);
    const answer = await ask();
    expect(answer.text).toMatch(/may have run.*7/s);
    expect(answer.text).not.toMatch(/private|line/);
    expect(warnings).toContainEqual(expect.stringContaining("private line 1\nprivate line 2"));
  });

  test("an error that only resembles a crash reaches the model unmodified", async () => {
    const server = createFakeServer([createTool("t")], () =>
      Promise.reject(new Error("make failed. Its stderr ended with: E42")),
    );
    const { ask } = await startConversation({ s: server }, [[createToolUse("t")], joinResults]);
    expect((await ask()).text).toContain("E42");
  });
});

describe("a restart", () => {
  const restarted = expect.stringMatching(/restarted.*is gone.*\nok$/s);

  test("is reported to the user and once to each conversation", async () => {
    const server = createFakeServer([createTool("t")]);
    const script = [(request) => (getResultTexts(request).length > 0 ? joinResults(request) : [createToolUse("t")])];
    const warningCodes = [];
    const onWarning = ({ code }) => warningCodes.push(code);
    const { api, ask, toolbox } = await startConversation(
      { s: { connect: () => server.connect({ onWarning }) } },
      script,
    );
    const second = new Conversation(toolbox, { model: claude(api.options), approve });
    expect((await ask()).text).toBe("ok");
    server.crash();
    expect([(await ask()).text, (await ask()).text]).toEqual([restarted, "ok"]);
    expect(warningCodes).toEqual(["server_restarted"]);
    expect((await second.ask("Go.")).text).toEqual(restarted);
    server.crash();
    expect((await ask()).text).toEqual(restarted);
    expect(api.violations).toEqual([]);
  });

  test("is reported by runCalls", async () => {
    const server = createFakeServer([createTool("t")]);
    await using toolbox = await openToolbox({ s: server.connect({ onWarning() {} }) });
    server.crash();
    const content = await runCalls(toolbox, [{ ...createToolUse("t"), id: "a" }], { approve });
    expect(getResultTexts({ messages: [{ role: "user", content }] })).toEqual([restarted]);
  });
});

describe("a result that arrived is delivered", () => {
  const throwError = () => {
    throw new Error("Handler bug");
  };

  test.each([
    ["throws", throwError],
    ["rejects", async () => throwError()],
  ])("if onEvent %s", async (_, onEvent) => {
    const script = [[createToolUse("t"), createToolUse("t")], joinResults];
    const { ask, toolbox, warnings } = await startConversation({ s: createFakeServer([createTool("t")]) }, script, {
      onEvent,
    });
    expect((await ask()).text).toBe("ok | ok");
    expect(warnings).toEqual([expect.stringMatching(/onEvent.*Handler bug/)]);
    expect(await runCalls(toolbox, [{ ...createToolUse("t"), id: "a" }], { approve, onEvent })).toMatchObject([
      createTextResult("ok"),
    ]);
  });

  test("if onWarning throws", async () => {
    const server = createFakeServer([createTool("t")], () => ({ content: [{ type: "audio", data: "AAAA" }] }));
    await using toolbox = await openToolbox({ s: server.connect() }, { onWarning: throwError });
    const results = await runCalls(toolbox, [{ ...createToolUse("t"), id: "a" }], { approve });
    expect(results).toMatchObject([createTextResult(expect.stringMatching(/Audio/))]);
  });

  test("if approve throws in a later turn", async () => {
    const server = createFakeServer([createTool("t")]);
    const options = { approve: (call) => !call.arguments.fails || throwError() };
    const script = [[createToolUse("t")], [createToolUse("t"), createToolUse("t", { fails: true })]];
    const { ask, conversation } = await startConversation({ s: server }, script, options);
    await expect(ask()).rejects.toThrow("Handler bug");
    expect([server.calls.length, getResultTexts(conversation)]).toEqual([1, ["ok"]]);
    expect(conversation.usage.output).toBeGreaterThan(0);
  });

  test("if it cannot be converted", async () => {
    await using toolbox = await openToolbox({ s: createFakeServer([createTool("t")]).connect() }, { onWarning() {} });
    // JSON.stringify throws on it, as on a value that is nested too deeply.
    const mcpResult = { ...createTextResult("Created."), structuredContent: { id: 1n } };
    toolbox.offers.get("t").invoke = async () => mcpResult;
    const events = [];
    const onEvent = (event) => events.push(event);
    const results = await runCalls(toolbox, [{ ...createToolUse("t"), id: "a" }], { approve, onEvent });
    expect(results).toMatchObject([createTextResult(expect.stringMatching(/The tool ran.*\nCreated\.$/))]);
    expect(events.at(-1).mcpResult).toBe(mcpResult);
  });
});
