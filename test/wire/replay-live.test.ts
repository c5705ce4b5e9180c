import { fileURLToPath } from "node:url";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/index.ts";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import { serveHttp } from "../../src/server/http.ts";
import { formatTrace, parseTrace, replay, Tracer } from "../../src/wire/index.ts";
import { replayOnHttp } from "../../src/wire/replay/serve.ts";
import { createTempDirectory, startCli } from "../support/cli.ts";
import { createAccountServer, PASSWORD } from "./fixtures/account-server.ts";

const STDIO_SERVER = {
  command: process.execPath,
  args: [fileURLToPath(new URL("fixtures/account-server.ts", import.meta.url))],
};
const SETUPS = [
  ["modern", "stdio"],
  ["legacy", "stdio"],
  ["modern", "/mcp"],
  ["legacy", "/mcp"],
  ["legacy", "/sse"],
];

/** Runs `runScenario` against a new server. `runScenario` receives a function that connects a client. */
async function recordScenario(era, transport, runScenario) {
  const frames = [];
  const tracer = new Tracer((frame) => frames.push(frame));
  const httpServer = transport === "stdio" ? undefined : await serveHttp(createAccountServer(era), 0);
  const target = httpServer ? { url: new URL(transport, httpServer.url) } : STDIO_SERVER;
  const mode = transport === "/sse" ? "auto" : era;
  const live = await runScenario((options) => connect(target, { mode, observer: tracer.observer(), ...options }));
  tracer.flush();
  const trace = formatTrace(frames);
  await httpServer?.close();
  return {
    live,
    trace,
    replayInProcess() {
      const target = replay(parseTrace(trace));
      return runScenario((options) => connect(target, { mode, ...options }));
    },
    async listen() {
      const { handler, path } = replayOnHttp(parseTrace(trace), {});
      const listener = await listenOnLoopback(0, handler);
      onTestFinished(listener.close);
      return (options?) => connect({ url: listener.origin + path }, { mode, ...options });
    },
  };
}

async function callTool(client, name, args = {}) {
  return (await client.callTool({ name, arguments: args })).content[0].text;
}

async function callCountThreeTimes(connectClient) {
  await using client = await connectClient();
  return [await callTool(client, "count"), await callTool(client, "count"), await callTool(client, "count")];
}

describe.each(SETUPS)("a %s trace of %s", (era, transport) => {
  test("replay equals the live run", async () => {
    const SECRETS = [PASSWORD, "wrong-Pw-5521y", 'two "words" & \\7730z/é', "7351904628"];
    const secret = fc.constantFrom(...SECRETS);
    const integer = fc.bigInt(1844674407370955160n, 1844674407370955163n).map((value) => JSON.rawJSON(String(value)));
    const url = fc
      .tuple(secret, fc.constantFrom("", "&page=2"))
      .map(([token, query]) => `https://a.test/?token=${encodeURIComponent(token)}${query}`);
    const call = fc.oneof(
      fc.constantFrom(["ping"], ["count", {}]),
      fc.tuple(fc.constant("login"), fc.record({ password: secret })),
      fc.tuple(fc.constant("echo"), fc.record({ id: integer, password: secret }, { requiredKeys: ["id"] })),
      fc.tuple(fc.constant("fetch"), fc.record({ url })),
    );
    const batches = fc.array(fc.array(call, { minLength: 1, maxLength: 4 }), { minLength: 6, maxLength: 10 });

    const property = fc.asyncProperty(batches, async (sequence) => {
      async function runScenario(connectClient) {
        await using client = await connectClient();
        const sendCall = ([name, args]) => (args ? client.callTool({ name, arguments: args }) : client.ping());
        const results = [];
        for (const batch of sequence) results.push(await Promise.all(batch.map(sendCall)));
        return JSON.stringify(results);
      }
      const { live, trace, replayInProcess, listen } = await recordScenario(era, transport, runScenario);
      for (const value of SECRETS) expect(trace).not.toContain(value.slice(-7));
      expect(await replayInProcess()).toBe(live);
      expect(await runScenario(await listen())).toBe(live);
    });
    await fc.assert(property, { seed: 13, numRuns: transport === "stdio" ? 4 : 8, endOnFailure: true });
  });

  test("two clients of one listener each have their own position", async () => {
    const connectClient = await (await recordScenario(era, transport, callCountThreeTimes)).listen();
    await using first = await connectClient();
    const results = [await callTool(first, "count")];
    await using second = await connectClient();
    for (const client of [first, second, second, first, second]) results.push(await callTool(client, "count"));
    expect(results).toEqual(["1", "2", "1", "2", "3", "3"]);
    const expected = ["1", "2", "3"];
    expect(await Promise.all([connectClient, connectClient, connectClient].map(callCountThreeTimes))).toEqual([
      expected,
      expected,
      expected,
    ]);
  });

  test("a ping that was not recorded leaves the position unchanged", async () => {
    const { trace, listen } = await recordScenario(era, transport, callCountThreeTimes);
    for (const connectClient of [() => connect(replay(parseTrace(trace))), await listen()]) {
      await using client = await connectClient();
      const results = [];
      for (let index = 0; index < 3; index++) {
        results.push(await callTool(client, "count"));
        await client.ping();
      }
      expect(results).toEqual(["1", "2", "3"]);
    }
  });

  test("two recorded clients each get their own responses", async () => {
    async function runScenario(connectClient) {
      const createOptions = (action) => ({ onElicit: () => ({ action, content: {} }) });
      await using first = await connectClient(createOptions("accept"));
      await using second = await connectClient(createOptions("decline"));
      const results = [];
      for (const client of [first, second, second, first]) results.push(await callTool(client, "count"));
      results.push(await callTool(first, "login", { password: "wrong-Pw-5521y" }));
      results.push(await callTool(second, "login", { password: PASSWORD }));
      return [...results, await callTool(second, "confirm"), await callTool(first, "confirm")];
    }
    const { live, replayInProcess, listen } = await recordScenario(era, transport, runScenario);
    expect(await replayInProcess()).toEqual(live);
    expect(await runScenario(await listen())).toEqual(live);
  });
});

test("a client keeps its position when its session expires", async () => {
  async function runScenario(connectClient) {
    await using client = await connectClient({ onWarning: () => {} });
    const results = [];
    for (const name of ["count", "end_session", "count", "count"]) results.push(await callTool(client, name));
    return results;
  }
  const { live, replayInProcess, listen } = await recordScenario("legacy", "/mcp", runScenario);
  const connectClient = await listen();
  expect(live).toEqual(["1", "ended", "2", "3"]);
  expect([await replayInProcess(), await runScenario(connectClient), await runScenario(connectClient)]).toEqual([
    live,
    live,
    live,
  ]);
});

test("two clients of replay --listen each have their own position and their own secrets", async () => {
  const { trace } = await recordScenario("modern", "/mcp", async (connectClient) => {
    await using client = await connectClient();
    for (const _ of [1, 2]) await callTool(client, "login", { password: "wrong-Pw-5521y" });
  });
  const cli = startCli(["replay", "trace.jsonl", "--listen", "0"], {
    cwd: createTempDirectory({ "trace.jsonl": trace }),
  });
  const [url] = await cli.waitFor(/http:\S+/);
  await using first = await connect({ url });
  await using second = await connect({ url });
  const results = [];
  for (const [client, password] of [
    [first, "one"],
    [second, "two"],
    [second, "two"],
    [first, "one"],
  ]) {
    results.push(await callTool(client, "login", { password }));
  }
  expect(results).toEqual([1, 1, 2, 2].map((attempt) => `denied, attempt ${attempt}`));
});

test("concurrent modern clients with different calls get their own response or an error", async () => {
  async function runScenario(connectClient, firstCall = "count") {
    await using client = await connectClient();
    const results = [];
    for (const name of [firstCall, "count", "count"]) results.push(await callTool(client, name).catch(String));
    return results;
  }
  const { listen } = await recordScenario("modern", "/mcp", async (connectClient) => {
    await using client = await connectClient();
    for (const name of ["echo", "count", "count", "count"]) await callTool(client, name);
  });
  const connectClient = await listen();
  const results = (await Promise.all([runScenario(connectClient), runScenario(connectClient, "echo")])).flat();
  for (const [index, expected] of ["1", "2", "3", "{}", "1", "2"].entries()) {
    expect(results[index]).toBeOneOf([expected, expect.stringContaining("Give each client its own name")]);
  }
  const createNamedConnector = (name) => () => connectClient({ clientInfo: { name, version: "1" } });
  expect(
    (
      await Promise.all([runScenario(createNamedConnector("a")), runScenario(createNamedConnector("b"), "echo")])
    ).flat(),
  ).toEqual(["1", "2", "3", "{}", "1", "2"]);
});
