import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { audit } from "../../../src/audit/index.ts";
import { connect } from "../../../src/index.ts";
import { parseJson } from "../../../src/jsonrpc/json.ts";
import { decode, replay } from "../../../src/wire/index.ts";
import { createTempDirectory } from "../../support/cli.ts";
import { importText } from "./render.ts";

const readFixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), "utf8");
const importFrames = async (text) => (await importText(createTempDirectory(), text)).frames;
const listRules = (frames) => audit(frames).findings.map(({ rule }) => rule);
const listMessages = (frames) => decode(frames).map(({ from, json }) => `${from} ${json.method ?? `#${json.id}`}`);
const toLines = (...messages) => messages.map((message) => JSON.stringify({ jsonrpc: "2.0", ...message })).join("\n");

describe.each([
  ["mcp-server-notes.log", "claude-desktop", 40],
  ["mcp.log", "claude-desktop", 40],
  ["vscode.log", "vscode", 40],
  ["vscode-older.log", "vscode", 40],
  ["messages.jsonl", "jsonrpc", 0],
  ["mcpsnoop.jsonl", "mcpsnoop", 40],
])("%s", (name, format, latency) => {
  const text = readFixture(name);

  test("is detected, and yields its messages, redacted and without findings", async () => {
    const { frames, damage } = await importText(createTempDirectory(), text);
    const lines = frames.filter(({ type, server = "notes" }) => type === "line" && server === "notes");
    expect(frames[0]).toMatchObject({ type: "source", format });
    expect(damage).toEqual([]);
    expect(listMessages(lines).slice(0, 5)).toEqual([
      "client initialize",
      "server #0",
      "client notifications/initialized",
      "client tools/call",
      "server #1",
    ]);
    expect(lines[3].text).toContain('"password":"__redacted_1__"');
    expect(lines[4].time - lines[3].time).toBeCloseTo(latency, 2);
    expect(listRules(frames)).toEqual([]);
  });

  test("yields the same frames with CRLF, a BOM and no final line terminator", async () => {
    const importWithoutChannels = async (content) =>
      (await importFrames(content)).map(({ channel, ...frame }) => frame);
    const windowsText = `\uFEFF${text.trimEnd().replaceAll("\n", "\r\n")}`;
    expect(await importWithoutChannels(windowsText)).toEqual(await importWithoutChannels(text));
  });

  test("reports a damaged line by number, and imports the rest", async () => {
    const lines = text.split("\n");
    const index = lines.findIndex((line) => line.includes("notifications/initialized"));
    const damagedText = lines.with(index, lines[index].slice(0, lines[index].indexOf("/initialized"))).join("\n");
    const { frames, damage } = await importText(createTempDirectory(), damagedText);
    expect(damage).toEqual([expect.stringContaining(`line ${index + 1} of`)]);
    expect(listMessages(frames)).toContain("client tools/call");
    expect(listRules(frames)).toEqual([]);
  });

  test("can be replayed", async () => {
    const frames = await importFrames(text);
    await using client = await connect(replay(frames, { server: frames.at(-1).server && "notes" }), { mode: "legacy" });
    const result = await client.request("tools/call", { name: "add", arguments: { a: 2, b: 3, password: "other" } });
    expect(result.content[0].text).toBe("5 (größer als 4)");
  });
});

describe("a Claude Desktop log", () => {
  const log = readFixture("mcp-server-notes.log");
  const formatEntry = (text) => `2026-05-04T10:00:10.000Z [notes] [info] ${text}\n`;

  test("has the command and stderr, but not the host's own output", async () => {
    const frames = await importFrames(log);
    expect(frames[1]).toMatchObject({ type: "start", command: "/usr/local/bin/node", server: "notes" });
    const stderr = frames.filter(({ type }) => type === "stderr").map(({ text }) => text);
    expect(stderr).toEqual(["Notes server is running on stdio\n", "Adding...\n"]);
  });

  test("keeps the id of a truncated response, which replay does not serve", async () => {
    const frames = await importFrames(log);
    expect(frames.at(-1)).toMatchObject({ omitted: "content", text: '{"jsonrpc":"2.0","id":2,"result":{}}' });
    expect(frames.at(-1).excerpt).toContain('"Adds two ...[5217 chars truncated]..."},');
    await using client = await connect(replay(frames), { mode: "legacy" });
    await expect(client.listTools()).rejects.toThrow(/only part of this response/);
  });

  test("omits the parts of a secret that the truncation split", async () => {
    const result = '{"jsonrpc":"2.0","id":3,"result":{"text":"use ghp_Zq81...[9 chars truncated]...Xw52 here"}}';
    const { text, omitted } = (await importFrames(log + formatEntry(`Message from server: ${result}`))).at(-1);
    expect([omitted, JSON.parse(text).result.text]).toEqual(["content", "use ...[21 chars truncated]... here"]);
  });

  test("still proves a violation after a truncated message", async () => {
    const request = formatEntry(
      `Message from client: ${toLines({ id: 3, method: "tools/call", params: { name: "a" } })}`,
    );
    const response = formatEntry(`Message from server: ${toLines({ id: 3, result: { content: "text" } })}`);
    expect(listRules(await importFrames(log + request + response))).toEqual(["server/tool-result"]);
  });

  test("causes no finding if two processes of one server write to it", async () => {
    const running = log.slice(0, log.indexOf("2026-05-04T10:00:02"));
    const oldRequest = formatEntry(`Message from client: ${toLines({ id: 2, method: "tools/list" })}`);
    expect(listRules(await importFrames(running + formatEntry("Initializing server...") + oldRequest))).toEqual([]);
  });

  test("expands a summary to a message with its id and method", async () => {
    const frames = (await importFrames(readFixture("mcp.log"))).filter(({ server }) => server === "My Files");
    expect(listMessages(frames).slice(-2)).toEqual(["client tools/call", "server #1"]);
    expect(frames.at(-1)).toMatchObject({ omitted: "content", excerpt: "id=1 result(2 blocks)" });
  });
});

test("a VS Code log proves that a server wrote other text to stdout, and has its exit status", async () => {
  const entry = '2026-05-04 10:00:00.900 [warning] Failed to parse message: "Listening\\n"';
  const frames = await importFrames(readFixture("vscode.log").replace(/.*Discovered.*/, entry));
  expect(listRules(frames)).toEqual(["server/stdio-only-messages"]);
  expect(frames.at(-1)).toMatchObject({ type: "exit", code: 1 });
});

test("JSON-RPC lines get their direction from the method, or from the message that they refer to", async () => {
  const frames = await importFrames(
    toLines(
      { id: 1, method: "tools/call", params: { name: "t", _meta: { progressToken: "p" } } },
      { method: "notifications/progress", params: { progressToken: "p", progress: 1 } },
      { id: 7, method: "roots/list" },
      { id: 7, result: { roots: [] } },
      { method: "notifications/cancelled", params: { requestId: 1 } },
      { id: 8, method: "ping" },
      { id: 8, result: {} },
    ),
  );
  const directions = frames.slice(1).map(({ from, omitted }) => (omitted ? `${from}?` : from));
  expect(directions).toEqual(["client", "server", "server", "client", "client", "client?", "server?"]);
});

test("a JSON array of requests and responses is a list of messages, not a batch", async () => {
  const text = readFixture("messages.jsonl");
  const frames = await importFrames(`[${text.trim().replaceAll("\n", ",")}]`);
  expect(listMessages(frames)).toEqual(listMessages(await importFrames(text)));
});

describe("indented JSON", () => {
  const text = readFixture("messages.jsonl");
  const messages = text.trim().split("\n").map(parseJson);
  const listValues = (frames) => decode(frames).map(({ from, json }) => [from, json]);
  const indentedMessages = messages.map((message) => JSON.stringify(message, null, 2));

  test.each([
    ["an array", JSON.stringify(messages, null, 2)],
    ["an array with tabs, CRLF and a BOM", `\uFEFF${JSON.stringify(messages, null, "\t").replaceAll("\n", "\r\n")}`],
    ["an array with one element per line", `[\n${text.trim().replaceAll("\n", ",\n")}\n]\n`],
    ["consecutive objects", indentedMessages.join("\n")],
  ])("%s yields the same messages as lines", async (_, content) => {
    const { frames, damage } = await importText(createTempDirectory(), content);
    expect(damage).toEqual([]);
    expect(listValues(frames)).toEqual(listValues(await importFrames(text)));
  });

  test("keeps every digit, and the spaces and braces in a string", async () => {
    const frames = await importFrames('{\n  "jsonrpc": "2.0",\n  "id": 12345678901234567890,\n  "method": " } "\n}\n');
    expect(frames[1].text).toBe('{"jsonrpc": "2.0","id": 12345678901234567890,"method": " } "}');
  });

  test.each([2, messages.length - 1])(
    "reports the lines of truncated message %i, and imports the rest",
    async (index) => {
      const truncated = indentedMessages.with(index, indentedMessages[index].split("\n", 2).join("\n"));
      const { frames, damage } = await importText(createTempDirectory(), truncated.join("\n"));
      const firstLineNumber = truncated.slice(0, index).join("\n").split("\n").length + 1;
      expect(damage).toEqual([expect.stringContaining(`lines ${firstLineNumber} to ${firstLineNumber + 1} of`)]);
      expect(decode(frames)).toHaveLength(messages.length - 1);
      expect(listRules(frames)).toEqual([]);
    },
  );
});

test("an mcpsnoop session keeps every digit, and states the envelopes that were dropped", async () => {
  const session = readFixture("mcpsnoop.jsonl").replace('"a":2', '"a":12345678901234567890');
  const frames = await importFrames(session.replace(/.*"seq":5.*\n/, ""));
  expect(frames.at(-3)).toMatchObject({ type: "gap", text: "Envelope 6 follows envelope 4." });
  expect(frames.at(-2).text).toContain('"a":12345678901234567890');
  expect(listRules(frames)).toEqual([]);
});
