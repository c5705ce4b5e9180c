import { readFileSync } from "node:fs";
import { join } from "node:path";

import { describe, expect, test } from "vitest";
import { matchesToolPattern } from "../../src/bridge/tool-patterns.ts";
import { escapeInvisibleCharacters } from "../../src/cli/claude/approval.ts";
import { splitArguments } from "../../src/cli/claude/prompts.ts";
import { startApi } from "../bridge/setup.ts";
import { createTempDirectory, runCli, startCli } from "../support/cli.ts";
import { API_KEY, createTextBlock, createToolUse, getResultTexts } from "../support/messages-api.ts";

const joinResults = (request) => getResultTexts(request).join(" | ");
const createGetNoteCall = (note_id, name = "get_note") => createToolUse(name, { note_id });

describe("demo", () => {
  test("without a key, prints a notice, both handshakes and the tool loop", async () => {
    const { status, stdout, stderr } = await runCli(["demo"]);
    expect([status, stderr]).toEqual([0, ""]);
    const [intro, legacy, modern] = stdout.split(/^A (?:legacy|modern) server/m);
    expect(intro).toMatch(/scripted model, not Claude/);
    expect(legacy).toMatch(/server\/discover.*-32601.*initialize.*notifications\/initialized/s);
    expect(modern).toMatch(/server\/discover.*supportedVersions.*tools\/list\n.*protocolVersion/s);
    expect(modern).not.toContain("initialize");
    for (const part of [legacy, modern])
      expect(part).toMatch(/"n1".*Buy milk.*"n9".*Known notes.*Scripted .*Buy milk/s);
  });

  test("with a key in .env, uses Claude", async () => {
    const api = await startApi([
      (request) => (request.messages.length === 1 ? [createGetNoteCall("n2")] : joinResults(request)),
    ]);
    const cwd = createTempDirectory({ ".env": `ANTHROPIC_API_KEY=${API_KEY}\n` });
    const { stdout } = await runCli(["demo"], { cwd, env: { ANTHROPIC_BASE_URL: api.url } });
    expect(stdout.match(/Claude +Call the bank/g)).toHaveLength(2);
    expect(stdout).not.toMatch(/scripted/i);
  });
});

describe("ask", () => {
  test("without credentials, explains how to set them and starts no server", async () => {
    // If the check regresses, the request still goes only to the loopback mock.
    const env = { ANTHROPIC_BASE_URL: (await startApi([])).url };
    const run = await runCli(["ask", "Hi", "--", "erawire-no-such-command"], { env });
    expect(run).toEqual({
      status: 4,
      stdout: "",
      stderr: expect.stringMatching(/no credentials.*ANTHROPIC_API_KEY.*\.env/s),
    });
  });

  test("runs allowed calls, skips a failed server, writes piped text unchanged, and records a valid trace without the key", async () => {
    const calls = [createGetNoteCall("n1", "demo__get_note"), createToolUse("demo__add", { a: 1, b: 2 })];
    const api = await startApi([[createTextBlock("Looking.\x1b[2J"), ...calls], joinResults]);
    const cwd = createTempDirectory();
    const args = [
      "ask",
      "-",
      "-s",
      "demo",
      "--allow",
      "demo/get_*",
      "--record",
      "t.jsonl",
      "--",
      "erawire-no-such-command",
    ];
    const { status, stdout, stderr } = await runCli(args, { cwd, env: api.env, input: "From stdin" });

    expect(status).toBe(0);
    expect(stdout.split("\n")).toEqual([
      "Looking.\x1b[2J",
      expect.stringMatching(/^Buy milk \| Not run: the user refused/),
      "",
    ]);
    expect(stderr).toMatch(/erawire-no-such-command is skipped.*Add --allow '?demo\/add/s);
    expect(api.requests[0].messages[0].content).toEqual([createTextBlock("From stdin")]);
    const trace = readFileSync(join(cwd, "t.jsonl"), "utf8");
    expect(trace).toMatch(/"purpose":"claude".*erawire\/toolUseId/s);
    expect(trace).not.toContain(API_KEY);
    const audit = await runCli(["audit", "t.jsonl", "--json"], { cwd });
    expect([audit.status, JSON.parse(audit.stdout).findings]).toEqual([0, []]);
  });

  test("an incomplete answer exits with 1, also with --json", async () => {
    const api = await startApi([[createGetNoteCall("n1")]]);
    const run = await runCli(["ask", "Hi", "-s", "demo", "-y", "--json", "--max-turns", "2", "--model", "m"], {
      env: api.env,
    });
    expect(run).toMatchObject({ status: 1, stderr: expect.stringMatching(/limit of 2 turns/) });
    expect(JSON.parse(run.stdout)).toMatchObject({ stopReason: "max_turns", messages: { length: 5 } });
    expect(api.requests[0].model).toBe("m");
  });

  test("a rejected key exits with 4 and no stack trace", async () => {
    const { env } = await startApi([]);
    const run = await runCli(["ask", "Hi", "-s", "demo"], { env: { ...env, ANTHROPIC_API_KEY: "wrong" } });
    expect(run).toEqual({
      status: 4,
      stdout: "",
      stderr: expect.stringMatching(/^error: .*401.*\n.*ANTHROPIC_API_KEY.*\n$/),
    });
  });
});

test("chat from a pipe continues after Ctrl-C and after an error, sends prompts, and resets the history on /clear", async () => {
  const api = await startApi([
    "One.",
    { content: [createTextBlock("Endless")], fault: "hang" },
    { status: 404 },
    "Rewritten.",
    "Fresh.",
  ]);
  const { child, waitFor, done } = startCli(["chat", "-s", "demo"], { env: api.env });
  child.stdin.write("first\nsecond\n");
  await waitFor(/Endless/);
  child.kill("SIGINT");
  child.stdin.end("third\n/prompts\n/rewrite_nte\n/rewrite_note\n/rewrite_note note_id=n2\n/clear\nlast\n");

  const { status, stdout, stderr } = await done;
  expect(stdout).toBe("One.\nEndless\nRewritten.\nFresh.\n");
  expect(stderr).toMatch(
    /tokens in.*Cancelled.*404.*\(note_id, tone\?\).*Did you mean.*Missing required arguments: note_id/s,
  );
  expect(status).not.toBe(0);
  expect(JSON.stringify(api.requests[3].messages)).toMatch(/first.*One\..*Call the bank/);
  expect(api.requests[4].messages).toHaveLength(1);
  expect(api.violations).toEqual([]);
});

test.each([
  ["read_*", "files", "read_file", true],
  ["files/*", "files", "a/b", true],
  ["acme/notes/add", "acme/notes", "add", true],
  ["*/add", "demo", "add", true],
  ["read", "files", "read_and_delete", false],
  ["a.b", "s", "axb", false],
  ["files/*", "evil", "files/read", false],
])("--allow %s on %s, %s: %s", (pattern, server, tool, expected) => {
  expect(matchesToolPattern(pattern, server, tool)).toBe(expected);
});

test("escapeInvisibleCharacters escapes zero-width and control characters", () => {
  expect(escapeInvisibleCharacters("é😀\u{e0041}\u200b\x1b")).toBe("é😀\\u{e0041}\\u{200b}\\u001b");
});

test.each([
  ["", ["a"], []],
  [`a=it's b="two words" c='x="y"'`, ["a", "b", "c"], ["a=it's", "b=two words", 'c=x="y"']],
  ["what is x=1?", ["a"], ["a=what is x=1?"]],
  ["a=New York", ["a"], ["a=New", "York"]],
])("splitArguments parses %j", (text, names, expected) => {
  expect(splitArguments(text, names)).toEqual(expected);
});
