// The traces in fixtures/0.1.0 were written by erawire 0.1.0, from the demo server. Never regenerate them.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { audit } from "../../src/audit/index.ts";
import { connect } from "../../src/index.ts";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import { loadTrace } from "../../src/wire/index.ts";
import { replayOnHttp } from "../../src/wire/replay/serve.ts";
import { CLI_PATH, runCli } from "../support/cli.ts";

const DIRECTORY = join(import.meta.dirname, "fixtures", "0.1.0");
const KEY = "Zq8vT3mK9xW2pL7r";
const CALLS = [
  ["save_note", { text: `the key is ${KEY}` }, "Saved n3."],
  ["search_notes", { query: KEY }, `{"notes":[{"id":"n3","text":"the key is ${KEY}"}]}`],
  ["add", { a: 73519046, b: 0 }, "73519046"],
  ["draft_reminder", {}, "In 10 minutes: Buy milk"],
];

describe.each(readdirSync(DIRECTORY))("%s of 0.1.0", (name) => {
  const path = join(DIRECTORY, name);

  test("loads completely, passes the audit, and shows every call", async () => {
    const [, ...lines] = readFileSync(path, "utf8").trimEnd().split("\n");
    const frames = await loadTrace(path, { onWarning: expect.unreachable });
    expect(frames).toEqual(lines.map((line) => JSON.parse(line)));
    expect(audit(frames).findings).toEqual([]);

    const { status, stdout, stderr } = await runCli(["show", "--brief", path]);
    expect([status, stderr]).toEqual([0, ""]);
    expect(stdout).toMatch(/save_note.*__redacted_\d+__.*Saved n3.*search_notes.*add.*9990000.*In 10 minutes/s);
  });

  test("replays the live results on stdio and over HTTP", async () => {
    const { handler, path: endpoint } = replayOnHttp(await loadTrace(path), {});
    const listener = await listenOnLoopback(0, handler);
    onTestFinished(listener.close);
    for (const target of [
      { command: process.execPath, args: [CLI_PATH, "replay", path] },
      { url: listener.origin + endpoint },
    ]) {
      await using client = await connect(target, { onElicit: () => ({ action: "accept", content: {} }) });
      for (const [tool, args, text] of CALLS) {
        expect((await client.callTool({ name: tool, arguments: args })).content).toEqual([{ type: "text", text }]);
      }
    }
  });
});
