import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startApi } from "../bridge/setup.ts";
import { CLI_PATH, createTempDirectory, runCli, startCli } from "../support/cli.ts";
import { API_KEY, createTextBlock, createToolUse, getResultTexts } from "../support/messages-api.ts";
import { createStdioServer } from "../support/scripted.ts";

const GET_NOTE = createToolUse("get_note", { note_id: "n1" });
const NOTE_CALL = { tool: "get_note", ran: true, mcpResult: { content: [createTextBlock("Buy milk")] } };
const ASK = ["ask", "Summarize this", "-s", "demo"];
const getQuestion = (api) => api.requests[0].messages[0].content[0].text;
const writeConfig = (server) => createTempDirectory({ "mcp.json": JSON.stringify({ mcpServers: { s: server } }) });

describe("--json prints the calls that ran", () => {
  test.each([
    ["a later request fails", { status: 404 }, 3, "error"],
    ["the model refuses their results", { content: [], stop_reason: "refusal" }, 1, "refusal"],
  ])("when %s", async (_, step, expectedStatus, stopReason) => {
    const api = await startApi([[GET_NOTE], step]);
    const { status, stdout } = await runCli([...ASK, "-y", "--json"], { env: api.env });
    const report = JSON.parse(stdout);
    expect(report).toMatchObject({ stopReason, problem: expect.any(String), calls: [NOTE_CALL] });
    expect(report.usage.output).toBeGreaterThan(0);
    expect(status).toBe(expectedStatus);
  });

  test.each([
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ])("after %s", async (signal, expectedStatus) => {
    const api = await startApi([[GET_NOTE], { content: [], fault: "hang" }]);
    const { child, done } = startCli([...ASK, "-y", "--json"], { env: api.env });
    child.stdin.end();
    await expect.poll(() => api.requests.length, { timeout: 20_000 }).toBe(2);
    child.kill(signal);
    const { status, stdout } = await done;
    expect(JSON.parse(stdout)).toMatchObject({ stopReason: "aborted", calls: [NOTE_CALL], messages: { length: 3 } });
    expect(status).toBe(expectedStatus);
  });

  test("with full numeric precision", async () => {
    const server = createStdioServer("modern", {
      "tools/call": () => ({ content: [], structuredContent: { next: JSON.rawJSON("1844674407370955162") } }),
    });
    const api = await startApi([[createToolUse("write", '{"id":1844674407370955161}')], "Done."]);
    const args = ["ask", "Go.", "-y", "--json", "--config", "mcp.json"];
    const { stdout } = await runCli(args, { cwd: writeConfig(server), env: api.env });
    expect(stdout.match(/"id": 1844674407370955161\b/g)).toHaveLength(2);
    expect(stdout).toContain('"next": 1844674407370955162');
  });
});

describe("stdin", () => {
  /** Runs `script` in a shell, where "$@" is the command line. */
  async function runInShell(script, api) {
    const cwd = createTempDirectory({ "file.txt": "Line 1\r\né\n" });
    const env = { PATH: process.env.PATH, HOME: cwd, ...api.env };
    const child = spawn("sh", ["-c", script, "sh", process.execPath, CLI_PATH, ...ASK], { cwd, env, stdio: "ignore" });
    onTestFinished(() => void child.kill());
    return (await once(child, "close"))[0];
  }

  test.skipIf(process.platform === "win32").each([
    ['"$@" < file.txt', "Summarize this\n\nLine 1\r\né\n"],
    ['"$@" < /dev/null', "Summarize this"],
    ['"$@" --no-stdin < file.txt', "Summarize this"],
    // The writer starts only after erawire prints its notice.
    [
      '(until grep -qs Waiting log || ! test -e file.txt; do sleep 0.1; done; echo late) | "$@" 2> log',
      "Summarize this\n\nlate\n",
    ],
  ])("is appended to the question: %s", async (script, expected) => {
    const api = await startApi(["Done."]);
    expect([await runInShell(script, api), getQuestion(api)]).toEqual([0, expected]);
  });

  test.each([
    ["not UTF-8", () => Buffer.from([0xff, 0xfe, 0x41])],
    ["larger than 32000000 bytes", () => Buffer.alloc(32_000_001, "x")],
  ])("is a usage error if it is %s", async (message, createInput) => {
    const api = await startApi(["Done."]);
    const run = await runCli(ASK, { env: api.env, input: createInput() });
    expect([run.status, run.stderr, api.requests]).toEqual([2, expect.stringContaining(message), []]);
  });

  test.skipIf(process.platform === "win32")("that a parent process leaves idle does not hang", async () => {
    const api = await startApi(["Done.", "Done."]);
    const [idle, ignored] = await Promise.all(
      [ASK, [...ASK, "--no-stdin"]].map((args) => startCli(args, { env: api.env }).done),
    );
    expect(idle).toMatchObject({ status: 0, stderr: expect.stringMatching(/warning: stdin had no data.*--no-stdin/) });
    expect([ignored.status, api.requests.length]).toEqual([0, 2]);
  });
});

test.each([
  ["ask", [...ASK, "--json"]],
  ["chat", ["chat", "-s", "demo"]],
])("%s exits with 1 when every call was denied because there is no terminal", async (_, args) => {
  const api = await startApi([[GET_NOTE], "I could not."]);
  expect(await runCli(args, { env: api.env, input: "Hi\n" })).toEqual({
    status: 1,
    stdout: expect.stringContaining("I could not."),
    stderr: expect.stringMatching(/error: No tool ran.*--allow/),
  });
});

test("the API's error is printed without the key or a server's credential", async () => {
  const password = "Zq8vLm2Xw9Rt4Kp7";
  const api = await startApi([{ status: 403, message: `Denied for ${API_KEY} and ${password}` }]);
  const cwd = writeConfig(createStdioServer("modern", {}, { env: { DB_PASSWORD: password } }));
  const { stdout, stderr } = await runCli(["ask", "Go.", "--json", "--config", "mcp.json"], { cwd, env: api.env });
  expect(stderr).toContain("Denied for");
  for (const secret of [API_KEY, password]) expect(stdout + stderr).not.toContain(secret);
});

test.each([
  ["ask", ["ask", "Go."]],
  ["chat", ["chat"]],
])("%s neither offers nor runs a tool in disabledTools", async (_, args) => {
  const api = await startApi([[createToolUse("write")], "Done."]);
  const cwd = writeConfig(createStdioServer("modern", {}, { disabledTools: ["write"] }));
  await runCli([...args, "-y", "--config", "mcp.json"], { cwd, env: api.env, input: "Hi\n" });
  expect(api.requests[0].tools.map(({ name }) => name)).toEqual(["read", "list_resources", "read_resource"]);
  expect(getResultTexts(api.requests[1])).toEqual([expect.stringMatching(/no tool named "write"/)]);
});

test("the stderr lines for a call contain no credential", async () => {
  const password = "Zq8vLm2Xw9Rt4Kp7";
  const script = { "tools/call": (_, io) => io.text(`Logged in with ${process.env.DB_PASSWORD}`) };
  const cwd = writeConfig(createStdioServer("modern", script, { env: { DB_PASSWORD: password } }));
  const api = await startApi([[createToolUse("write", { text: password })], "Done."]);
  const { stderr } = await runCli(["ask", "Go.", "-y", "--config", "mcp.json"], { cwd, env: api.env });
  expect(stderr).toContain("Logged in with");
  expect(stderr).not.toContain(password);
});

test("a server restart between two calls is reported to both the user and Claude", async () => {
  const server = createStdioServer("modern", { "tools/call": (_, io) => io.text(process.pid) });
  const killServer = async (request) => {
    const pid = Number(getResultTexts(request)[0]);
    process.kill(pid);
    // The pid exists until erawire has reaped the process.
    await vi.waitFor(() => expect(() => process.kill(pid, 0)).toThrow(), { timeout: 20_000 });
    return [createToolUse("read")];
  };
  const api = await startApi([[createToolUse("write")], killServer, "Done."]);
  const args = ["ask", "Go.", "-y", "--config", "mcp.json"];
  const { stderr } = await runCli(args, { cwd: writeConfig(server), env: api.env });
  expect(stderr).toMatch(/warning: s: .*restarted/);
  expect(getResultTexts(api.requests[2])).toEqual([expect.stringMatching(/restarted.*is gone.*\n\d+$/s)]);
});
