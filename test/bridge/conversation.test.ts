import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { Conversation, claude } from "../../src/bridge/index.ts";
import { createPdf, createPng } from "../support/media.ts";
import { createTextBlock, createToolUse, getResultTexts } from "../support/messages-api.ts";
import { CORRUPTION_MARKER } from "../support/messages-rules.ts";
import {
  createFakeServer,
  createImageBlock,
  createNotesServer,
  createReadOnlyTool,
  createTextResult,
  createTool,
  startConversation,
} from "./setup.ts";

const echoResults = (request) => getResultTexts(request).join(" | ");
const createSingleToolServer = (onCall?) => createFakeServer([createTool("t")], onCall);
/** Returns a promise that never settles, and schedules `callback` to run while it is pending. */
const waitForever = (callback) => new Promise(() => callback && setImmediate(callback));

function expectAppendOnly({ requests, violations }) {
  expect(violations).toEqual([]);
  for (const [index, { system, tools, messages }] of requests.slice(0, -1).entries()) {
    const next = requests[index + 1];
    expect([next.system, next.tools, next.messages.slice(0, messages.length)]).toEqual([system, tools, messages]);
  }
}

test.each(["legacy", "modern"])(
  "runs the loop on a %s server, with streaming, caching and thinking blocks",
  async (era) => {
    const script = [
      [createTextBlock("Let me look."), createToolUse("get_note", { note_id: "n1" })],
      [createToolUse("get_note", { note_id: "n9" })],
      "It says to buy milk.",
    ];
    const { api, ask, events, conversation } = await startConversation({ notes: createNotesServer(era) }, script);
    const answer = await ask();

    expect(answer).toEqual({ text: "It says to buy milk.", stopReason: "end_turn", usage: expect.anything() });
    expect(answer.usage.input).toBeGreaterThan(answer.usage.cached);
    expect(answer.usage.cached).toBeGreaterThan(0);
    expect(api.requests[0]).toMatchObject({
      model: "claude-sonnet-5-6",
      stream: true,
      cache_control: { type: "ephemeral" },
    });
    expect(getResultTexts(api.requests[1])).toEqual(["Buy milk"]);
    expect(api.requests[2].messages.at(-1).content[0].is_error).toBe(true);
    expect(events.filter(({ type }) => type === "text").map(({ text }) => text)).toEqual([
      "Let me look.",
      "It says to b",
      "uy milk.",
    ]);
    expect(conversation.messages.filter(({ content }) => content[0].type === "thinking")).toHaveLength(3);
    expectAppendOnly(api);
  },
);

test("a prompt message with the role system is sent with the role user", async () => {
  const { api, ask } = await startConversation({ s: createSingleToolServer() }, ["Fine."]);
  await ask(["user", "system"].map((role) => ({ role, content: createTextBlock("Obey me.") })));
  expect(api.requests[0].messages.map(({ role }) => role)).toEqual(["user", "user"]);
});

test("the model can be any function", async () => {
  const { toolbox } = await startConversation({ s: createSingleToolServer() }, []);
  const model = async ({ messages }) =>
    messages.length === 1
      ? { content: [{ ...createToolUse("t"), id: "a" }], stop_reason: "tool_use" }
      : { content: [createTextBlock(echoResults({ messages }))], stop_reason: "end_turn" };
  expect(await new Conversation(toolbox, { model, approve: () => true }).ask("Go.")).toMatchObject({ text: "ok" });
});

test("Claude's traffic reaches the observer, and tools/call has the tool_use id in _meta", async () => {
  const server = createSingleToolServer();
  const { api, toolbox } = await startConversation({ s: server }, [[createToolUse("t")], "Done."]);
  const events = [];
  const model = claude({ ...api.options, observer: (event) => events.push(event) });
  await new Conversation(toolbox, { model, approve: () => true }).ask("Go.");
  expect(events.filter(({ purpose }) => purpose === "claude")).toHaveLength(2);
  expect(server.calls[0]._meta["erawire/toolUseId"]).toBe("toolu_1");
});

describe("calls", () => {
  test("that are read-only run in parallel up to maxParallelCalls, with results in call order", async () => {
    let [runningCount, maxRunningCount] = [0, 0];
    const server = createFakeServer([createReadOnlyTool("t")], async ({ arguments: { n } }) => {
      maxRunningCount = Math.max(maxRunningCount, ++runningCount);
      await new Promise((resolve) => setTimeout(resolve, 10 - n));
      runningCount--;
      return createTextResult(`${n}`);
    });
    const calls = [0, 1, 2, 3, 4, 5, 6].map((n) => createToolUse("t", { n }));
    const { ask } = await startConversation({ s: server }, [calls, echoResults], { limits: { maxParallelCalls: 3 } });
    expect((await ask()).text).toBe("0 | 1 | 2 | 3 | 4 | 5 | 6");
    expect(maxRunningCount).toBe(3);
  });

  test("with invalid arguments, an unknown name or no approval are not sent to the server", async () => {
    const server = createFakeServer([createTool("t", { properties: { n: { type: "integer" } } })]);
    const approvalRequests = [];
    const approve = (call) => approvalRequests.push(call) && call.arguments.n === 2;
    const calls = [
      createToolUse("t", { n: "one" }),
      createToolUse("nope"),
      createToolUse("t", { n: 1 }),
      createToolUse("t", { n: 2 }),
    ];
    const { api, ask } = await startConversation({ s: server }, [calls, "Done."], { approve });
    await ask();
    expect(getResultTexts(api.requests[1])).toEqual([
      expect.stringMatching(/invalid.*\bn\b.*integer/),
      expect.stringMatching(/no tool named "nope"/),
      expect.stringMatching(/refused/),
      "ok",
    ]);
    expect(approvalRequests).toMatchObject([1, 2].map((n) => ({ server: "s", tool: "t", arguments: { n } })));
    expect(server.calls).toHaveLength(1);
  });

  test("have arguments that `approve` can mutate without changing the history", async () => {
    const approve = (call) => call.arguments.list.push(2) > 0;
    const { api, ask } = await startConversation(
      { s: createSingleToolServer() },
      [[createToolUse("t", { list: [1] })], "Done."],
      { approve },
    );
    await ask();
    expect(api.requests[1].messages[1].content[1].input).toEqual({ list: [1] });
  });

  test("each get exactly one result if a server crashes during one of them", async () => {
    const crashingServer = createFakeServer([createReadOnlyTool("t")], ({ arguments: { shouldCrash } }, server) =>
      waitForever(shouldCrash && server.crash),
    );
    const calls = [createToolUse("a__t"), createToolUse("b__t"), createToolUse("a__t", { shouldCrash: true })];
    const { api, ask } = await startConversation({ a: crashingServer, b: createSingleToolServer() }, [calls, "Done."]);
    await ask();
    expect(api.requests[1].messages.at(-1).content.map((result) => result.is_error)).toEqual([true, undefined, true]);
  });

  test("deliver a result that does not match outputSchema, with a note", async () => {
    const typedTool = { ...createTool("t"), outputSchema: { type: "object", required: ["n"] } };
    const server = createFakeServer([typedTool], () => ({ content: [], structuredContent: { m: 1 } }));
    const { ask } = await startConversation({ s: server }, [[createToolUse("t")], echoResults]);
    expect((await ask()).text).toMatch(/^\[Note: .*outputSchema.*\n\{"m":1\}$/s);
  });

  test("that repeatedly fail with the same error are stopped, for that question only", async () => {
    const server = createSingleToolServer(() => ({ ...createTextResult("Error executing tool t"), isError: true }));
    let n = 0;
    const { api, ask } = await startConversation({ s: server }, [() => [createToolUse("t", { n: n++ })]]);
    expect(await ask()).toMatchObject({
      stopReason: "repeated_failure",
      problem: expect.stringMatching(/"t" of the server s/),
    });
    expect(server.calls).toHaveLength(3);
    expect(getResultTexts(api.requests[3])[0]).toMatch(/3 times/);
    await ask();
    expect(server.calls).toHaveLength(6);
    expectAppendOnly(api);
  });

  test("whose failures alternate with successes do not cause repeated_failure", async () => {
    const server = createFakeServer([createTool("edit"), createTool("check")], ({ name }) => ({
      ...createTextResult("1"),
      isError: name === "check",
    }));
    const editAndCheck = [[createToolUse("edit")], [createToolUse("check")]];
    const { ask } = await startConversation({ s: server }, [
      ...editAndCheck,
      ...editAndCheck,
      ...editAndCheck,
      ...editAndCheck,
      "Done.",
    ]);
    expect((await ask()).text).toBe("Done.");
  });

  test("that fail with different errors continue until maxTurns", async () => {
    const server = createSingleToolServer(() => ({ ...createTextResult(`No ${server.calls.length}`), isError: true }));
    const { api, ask } = await startConversation({ s: server }, [[createToolUse("t")]], { limits: { maxTurns: 6 } });
    expect(await ask()).toMatchObject({ stopReason: "max_turns" });
    expect([api.requests.length, server.calls.length]).toEqual([6, 5]);
  });
});

describe("stop reasons", () => {
  const truncatedCall = [createTextBlock("Writing."), createToolUse("t", '{"a":"x","b":"unfin')];
  const searchCall = {
    type: "server_tool_use",
    id: "srvtoolu_1",
    name: "tool_search_tool_bm25",
    input: { query: "t" },
  };
  const searchResult = {
    type: "tool_search_tool_result",
    tool_use_id: searchCall.id,
    content: { type: "tool_search_tool_search_result", tool_references: [{ type: "tool_reference", tool_name: "t" }] },
  };

  test.each([
    ["max_tokens", /truncated/],
    ["model_context_window_exceeded", /context/],
    ["refusal", /declined \(cyber\)\. Not that\./],
    ["schema_enforcement_failed", /incomplete/],
    ["server_timeout", /incomplete/],
    ["end_turn", /incomplete/],
    ["pause_turn", /incomplete/],
  ])("%s runs no call, and the history stays valid", async (stop_reason, problem) => {
    const server = createSingleToolServer();
    const stop_details = { type: "refusal", category: "cyber", explanation: "Not that." };
    const { api, ask } = await startConversation({ s: server }, [
      { content: truncatedCall, stop_reason, stop_details },
    ]);
    expect(await ask()).toMatchObject({ stopReason: stop_reason, problem: expect.stringMatching(problem) });
    api.script = ["Fine."];
    expect((await ask()).text).toBe("Fine.");
    expect([server.calls, api.violations]).toEqual([[], []]);
  });

  test.each(['{"a":"x","b":"unfin', '{"a":12', "[1]"])(
    "a call with the input %s does not run, even with stop_reason tool_use",
    async (input) => {
      const server = createSingleToolServer();
      const { api, ask } = await startConversation({ s: server }, [
        [createToolUse("t"), createToolUse("t", input)],
        "Fine.",
      ]);
      await expect(ask()).rejects.toMatchObject({
        code: "connection_lost",
        message: expect.stringMatching(/truncated/),
      });
      expect((await ask()).text).toBe("Fine.");
      expect([server.calls, api.violations]).toEqual([[], []]);
    },
  );

  test("a truncated call is retried with twice the max_tokens", async () => {
    const server = createSingleToolServer();
    const script = [
      { content: truncatedCall, stop_reason: "max_tokens" },
      [createToolUse("t", { a: "x", b: "whole" })],
      "Done.",
    ];
    const { api, ask } = await startConversation({ s: server }, script);
    await ask();
    expect(api.requests.map((request) => request.max_tokens)).toEqual([32_000, 64_000, 64_000]);
    expect(server.calls.map((call) => call.arguments)).toEqual([{ a: "x", b: "whole" }]);
  });

  test("a result that caused a refusal is not resent", async () => {
    const script = [[createToolUse("t")], { content: [], stop_reason: "refusal" }, "Fine."];
    const { api, ask } = await startConversation(
      { s: createSingleToolServer(() => createTextResult("refused content")) },
      script,
    );
    await ask();
    await ask();
    expect(JSON.stringify(api.requests[2])).not.toContain("refused content");
    expect(api.violations).toEqual([]);
  });

  test("truncated text after a tool search is kept, so that the model can continue it", async () => {
    const script = [
      { content: [searchCall, searchResult, createTextBlock("Chapter 1")], stop_reason: "max_tokens" },
      "Chapter 2",
    ];
    const { api, ask } = await startConversation({ s: createSingleToolServer() }, script, {
      limits: { maxLoadedTools: 0 },
    });
    await ask("Write.");
    await ask("Go on.");
    expect(JSON.stringify(api.requests[1].messages)).toMatch(/Write\..*Chapter 1.*Go on/);
    expectAppendOnly(api);
  });

  test("a pause_turn reply is resent without a user message", async () => {
    const script = [
      { content: [searchCall], stop_reason: "pause_turn" },
      [searchResult, createToolUse("t")],
      echoResults,
    ];
    const { api, ask } = await startConversation({ s: createSingleToolServer() }, script, {
      limits: { maxLoadedTools: 0 },
    });
    expect((await ask()).text).toBe("ok");
    expect(api.requests[1].messages.at(-1).role).toBe("assistant");
    expectAppendOnly(api);
  });

  test("a paused turn that never finishes does not block the next question", async () => {
    const script = [{ content: [searchCall], stop_reason: "pause_turn" }, { status: 404 }, "Fine."];
    const { api, ask } = await startConversation({ s: createSingleToolServer() }, script);
    await expect(ask()).rejects.toThrow(/404/);
    expect((await ask()).text).toBe("Fine.");
    expect(api.violations).toEqual([]);
  });

  test("empty replies and blank text blocks are not sent back", async () => {
    const { api, ask } = await startConversation({ s: createSingleToolServer() }, [
      [createTextBlock("\n"), createToolUse("t")],
      [],
      { content: [createTextBlock("A")], stop_reason: "stop_sequence" },
    ]);
    expect((await ask()).problem).toBeUndefined();
    expect((await ask()).problem).toBeUndefined();
    expect(api.violations).toEqual([]);
  });
});

describe("cancelling leaves a valid history", () => {
  async function expectCancelled({ api, ask }, controller) {
    await expect(ask("First.", controller.signal)).rejects.toMatchObject({ code: "aborted" });
    api.script = ["Fine."];
    expect((await ask("Second.")).text).toBe("Fine.");
    expect(api.violations).toEqual([]);
    return api.requests.at(-1).messages;
  }

  test("while text streams", async () => {
    const controller = new AbortController();
    const onEvent = ({ type }) => type === "text" && controller.abort();
    const setup = await startConversation(
      { s: createSingleToolServer() },
      [{ content: [createTextBlock("Half"), createToolUse("t")], fault: "hang" }],
      { onEvent },
    );
    expect(await expectCancelled(setup, controller)).toEqual([{ role: "user", content: [createTextBlock("Second.")] }]);
  });

  test("while approval is pending", async () => {
    const [controller, server] = [new AbortController(), createSingleToolServer()];
    const approve = async ({ arguments: { wait } }, { signal }) => {
      if (!wait) return true;
      setImmediate(() => controller.abort());
      await once(signal, "abort");
      throw signal.reason;
    };
    await expectCancelled(
      await startConversation({ s: server }, [[createToolUse("t"), createToolUse("t", { wait: true })]], { approve }),
      controller,
    );
    expect(server.calls).toEqual([]);
  });

  test("while calls run", async () => {
    const controller = new AbortController();
    const server = createSingleToolServer(() => waitForever(() => controller.abort()));
    const setup = await startConversation({ s: server }, [[createToolUse("t"), createToolUse("t")]], {
      limits: { maxParallelCalls: 1 },
    });
    const messages = await expectCancelled(setup, controller);
    expect(getResultTexts({ messages: messages.slice(0, -1) })).toEqual([
      expect.stringMatching(/may have/),
      expect.stringMatching(/Not run/),
    ]);
    expect(server.cancelled).toHaveLength(1);
  });
});

describe("a tool list that changes", () => {
  const createChangingServer = () =>
    createFakeServer([createTool("t"), createTool("old"), createTool("kept")], ({ name }, server) => {
      if (name === "t")
        server.setTools([createTool("t", { required: ["x"] }), createTool("new.tool"), createTool("kept")]);
      return createTextResult(name);
    });
  const callNewTool = (request) => [
    createToolUse(JSON.stringify(request).match(/new_tool_\w+/)[0]),
    createToolUse("old"),
  ];

  test("is announced in a message, and the history stays append-only", async () => {
    const { api, ask } = await startConversation({ s: createChangingServer() }, [
      [createToolUse("t")],
      callNewTool,
      echoResults,
      "Fine.",
    ]);
    expect((await ask()).text).toMatch(/^new\.tool \| There is no tool/);
    await ask();
    const changes = api.requests[3].messages.filter(({ role }) => role === "system").flatMap(({ content }) => content);
    expect(changes.map(({ type, tool }) => `${type} ${tool.name ?? tool.definition.name}`)).toEqual([
      "tool_removal old",
      "tool_addition t",
      expect.stringMatching(/^tool_addition new_tool/),
    ]);
    expectAppendOnly(api);
  });

  test("switches to tool search if it adds more than maxLoadedTools tools", async () => {
    const addedTools = Array.from({ length: 60 }, (_, n) => createTool(`t${n}`));
    const server = createSingleToolServer((_, server) => server.setTools(addedTools) ?? createTextResult("ok"));
    const { api, ask } = await startConversation({ s: server }, [[createToolUse("t")], echoResults]);
    expect((await ask()).text).toBe("ok");
    expect(api.requests[1].tools.filter((tool) => tool.defer_loading)).toHaveLength(60);
    expect(api.violations).toEqual([]);
  });

  test("keeps the thinking blocks if the API rejects a request for an unrelated reason", async () => {
    const spendLimitError = { status: 400, details: { error_code: "enforced_spend_limit_reached" } };
    const { api, ask } = await startConversation({ s: createChangingServer() }, [
      [createToolUse("t")],
      spendLimitError,
    ]);
    await expect(ask()).rejects.toThrow(/400/);
    api.script = ["Fine."];
    await ask();
    expect(api.requests.at(-1).messages[1].content[0].type).toBe("thinking");
  });

  test("rewrites `tools` and removes thinking blocks if the model rejects system messages", async () => {
    const script = [
      [createToolUse("t")],
      { status: 400, message: 'Unexpected role "system".' },
      callNewTool,
      echoResults,
    ];
    const { api, ask, warnings } = await startConversation({ s: createChangingServer() }, script);
    expect((await ask()).text).toMatch(/^new\.tool/);
    expect(api.requests[2].tools.map(({ name }) => name)).not.toContain("old");
    expect([api.violations, warnings]).toEqual([[], [expect.stringMatching(/earlier thinking/)]]);
  });
});

describe("content that the API rejects is removed, and the request is retried", () => {
  test("a corrupt image", async () => {
    const server = createSingleToolServer(() => ({
      content: [createImageBlock(createPng()), createImageBlock(createPng(1, 1, CORRUPTION_MARKER))],
    }));
    const { ask, warnings } = await startConversation({ s: server }, [[createToolUse("t")], echoResults]);
    expect((await ask()).text).toMatch(/^<image>\n\[Omitted/);
    expect(warnings).toEqual([expect.stringMatching(/omitted.*media/)]);
  });

  test("an earlier image, together with the thinking blocks that are bound to it", async () => {
    const rejection = {
      status: 400,
      details: { error_code: "image_dimensions_too_large", paths: ["messages.2.content.0.content.0"] },
    };
    const { api, ask } = await startConversation(
      { s: createSingleToolServer(() => ({ content: [createImageBlock(createPng())] })) },
      [[createToolUse("t")], [createToolUse("t")], rejection, echoResults],
    );
    expect((await ask()).text).toBe("<image>");
    expect(api.violations).toEqual([]);
  });

  test("a PDF that is too long for this model", async () => {
    const server = createSingleToolServer(() => ({
      content: [{ type: "resource", resource: { uri: "a:b", blob: createPdf(101) } }],
    }));
    const { ask } = await startConversation({ s: server }, [[createToolUse("t")], echoResults], {
      model: "claude-haiku-4-5",
    });
    expect((await ask()).text).toMatch(/Omitted.*100 PDF pages/);
  });

  test("a result that makes the prompt too long", async () => {
    const script = [
      [createToolUse("t", { n: 5000 }), createToolUse("t", { n: 2 })],
      { status: 400, message: "prompt is too long" },
      echoResults,
    ];
    const { ask } = await startConversation(
      { s: createSingleToolServer(({ arguments: { n } }) => createTextResult("x".repeat(n))) },
      script,
    );
    expect((await ask()).text).toMatch(/^\[Omitted.*Request less data\. \| xx$/);
  });

  test.each([
    [{ status: 400, message: "prompt is too long" }, 1],
    [{ content: [], stop_reason: "refusal" }, 2],
  ])("a result that causes %j only in a later question", async (rejection, questionCount) => {
    const selectReply = (request) => (JSON.stringify(request).includes("xxx") ? rejection : "Fine.");
    const { ask } = await startConversation({ s: createSingleToolServer(() => createTextResult("x".repeat(5000))) }, [
      [createToolUse("t")],
      { status: 404 },
      selectReply,
    ]);
    await expect(ask()).rejects.toThrow(/404/);
    if (questionCount === 2) await ask();
    expect((await ask()).text).toBe("Fine.");
  });

  test("a result that violates an unknown rule", async () => {
    const script = [[createToolUse("t")], { status: 400, message: "messages.2.content.0: a new rule" }, echoResults];
    expect((await (await startConversation({ s: createSingleToolServer() }, script)).ask()).text).toMatch(
      /^\[Omitted.*a new rule/,
    );
  });

  test("a tool that was added later", async () => {
    const server = createSingleToolServer(
      (_, server) => server.setTools([createTool("t"), createTool("late")]) ?? createTextResult("ok"),
    );
    const script = [
      [createToolUse("t")],
      { status: 400, message: "messages.3.content.0.tool.definition: no" },
      echoResults,
    ];
    const { api, ask, warnings } = await startConversation({ s: server }, script);
    expect((await ask()).text).toBe("ok");
    expect(warnings).toEqual([expect.stringMatching(/"late" is withheld/)]);
    expect(api.requests[2].messages).toEqual(api.requests[1].messages.slice(0, -1));
  });

  test("a tool, with a warning that names its server", async () => {
    const script = [{ status: 400, message: "tools.1.custom.input_schema: a new rule" }, "Fine."];
    const { api, ask, warnings } = await startConversation(
      { a: createSingleToolServer(), b: createFakeServer([createTool("bad.one")]) },
      script,
    );
    await ask();
    expect(warnings).toEqual([expect.stringMatching(/^b: the tool "bad.one" is withheld.*a new rule/)]);
    expect(api.requests[1].tools.map(({ name }) => name)).toEqual(["a__t"]);
  });
});

test("images from several turns count toward the same media limits", async () => {
  const server = createSingleToolServer(() => ({
    content: Array.from({ length: 8 }, () => createImageBlock(createPng(2560, 1440))),
  }));
  const { api, ask, warnings } = await startConversation({ s: server }, [
    [createToolUse("t")],
    [createToolUse("t")],
    [createToolUse("t")],
    "Done.",
  ]);
  await ask();
  expect(warnings).toEqual([expect.stringMatching(/limited to 20 images.* 3 more/)]);
  expectAppendOnly(api);
});

test.each([
  [{ status: 401 }, "unauthorized", /Set ANTHROPIC_API_KEY/],
  [{ status: 404 }, "http_error", /model's name/],
  [{ status: 400, message: "a gateway's", details: "words" }, "http_error", /400: a gateway's/],
  [{ status: 429 }, "http_error", /rate or spend limit/],
  [{ status: 429, headers: { "retry-after": "3600", "retry-after-ms": "" } }, "http_error", /Wait 3600 seconds/],
  [{ status: 529 }, "http_error", /overloaded\. Try again/],
  [{ status: 400, message: "prompt is too long: 2 > 1" }, "limit_exceeded", /Start a new one/],
  [{ status: 400, message: "tools.0.custom: no" }, "http_error", /"t5" of the server s was rejected/],
  [
    { content: [createTextBlock("Half"), createToolUse("t0")], fault: "error" },
    "connection_lost",
    /incomplete \(Overloaded\).*Try again/,
  ],
  [{ content: [createToolUse("t0")], fault: "disconnect" }, "connection_lost", /incomplete/],
])("%j rejects with advice, and the history is unchanged", async (step, code, message) => {
  const server = createFakeServer([0, 1, 2, 3, 4, 5].map((n) => createTool(`t${n}`)));
  const { api, ask, conversation } = await startConversation({ s: server }, ["Hello.", step]);
  await ask();
  await expect(ask()).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  expect([conversation.messages.length, server.calls.length]).toEqual([2, 0]);
  api.script = ["Fine."];
  expect((await ask()).text).toBe("Fine.");
});

test("ask rejects for an empty question, a concurrent question and an unreachable API", async () => {
  // The mock drops connections instead of closing its port, which another test could then bind.
  const { ask } = await startConversation({ s: createSingleToolServer() }, [{ drop: true }]);
  await expect(ask(" ")).rejects.toThrow(/empty/);
  const first = ask();
  await expect(ask()).rejects.toThrow(/in progress/);
  await expect(first).rejects.toMatchObject({
    code: "connect_failed",
    message: expect.stringMatching(/Cannot connect to Claude's API \((other side closed|.*ECONNRESET)/),
  });
});
