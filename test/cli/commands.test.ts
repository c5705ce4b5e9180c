// The commands that use one server, run through the built executable.

import { execFileSync } from "node:child_process";
import { closeSync, openSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { connect } from "../../src/index.ts";
import { VERSION } from "../../src/protocol/version.ts";
import { serveHttp } from "../../src/server/http.ts";
import { createNotesDefinition } from "../../src/server/notes-server.ts";
import { Server } from "../../src/server/server.ts";
import { CLI_PATH, createTempDirectory, runCli, startCli } from "../support/cli.ts";
import { EDGE_CASE_SERVER } from "./fixtures/edge-case.ts";

let httpServer: Awaited<ReturnType<typeof serveHttp>>;
beforeAll(async () => {
  httpServer = await serveHttp(new Server(createNotesDefinition(), "both"), 0);
});
afterAll(() => httpServer.close());

const runWithHttpServer = (args, options?) => runCli([...args, "-s", httpServer.url], options);
const runWithDemo = (args, options?) => runCli([...args, "-s", "demo"], options);
const runWithEdgeCases = (args, options?) => runCli([...args, ...EDGE_CASE_SERVER], options);

test("--version prints the version, and an unknown command suggests one", async () => {
  expect(await runCli(["--version"])).toEqual({ status: 0, stdout: `${VERSION}\n`, stderr: "" });
  expect(await runCli(["toosl"])).toMatchObject({ status: 2, stderr: expect.stringContaining("Did you mean tools?") });
});

test("every command is in the main help, and has an example in its own", async () => {
  const { Command } = await import("commander");
  const { stdout } = await runCli(["--help"]);
  for (const file of readdirSync(new URL("../../src/cli/commands", import.meta.url))) {
    const name = file.replace(".ts", "");
    let help = "";
    const program = new Command("erawire").configureOutput({
      writeOut: (text) => {
        help += text;
      },
    });
    (await import(`../../src/cli/commands/${name}.ts`)).registerCommand(program);
    program.commands[0].outputHelp();
    expect(stdout).toContain(`\n  ${name} `);
    expect(help).toMatch(new RegExp(`Examples?:\n(.*\n)*.*erawire ${name}`));
  }
});

test("info reports the era that --mode selects", async () => {
  const { stdout } = await runWithDemo(["info", "--json", "--mode", "2025-06-18"]);
  expect(JSON.parse(stdout)).toMatchObject({ era: "legacy", protocolVersion: "2025-06-18", transport: "stdio" });
});

test("tools lists all tools, or shows one with its schema", async () => {
  expect(JSON.parse((await runWithEdgeCases(["tools", "--json"])).stdout).tools[0].name).toBe("echo");
  expect((await runWithDemo(["tools", "add"])).stdout).toMatch(/^add\(a, b\)\n.*b +integer +required.*Input schema:/s);
});

describe("call", () => {
  test("prints only the result, with arguments from name=value and stdin", async () => {
    const result = await runWithDemo(["call", "add", "a=2", "--args", "-"], { input: '{"b": 3}' });
    expect(result).toEqual({ status: 0, stdout: "5\n", stderr: "" });
  });

  test("exits with 1 when the tool fails, and still prints its result", async () => {
    const { status, stdout } = await runWithDemo(["call", "get_note", "note_id=n9", "--json"]);
    expect([status, JSON.parse(stdout).isError]).toEqual([1, true]);
  });

  test("suggests the valid tool name or arguments, and exits with 2", async () => {
    expect(await runWithDemo(["call", "ad"])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('mean "add"?'),
    });
    expect(await runWithDemo(["call", "add", "x=1"])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("add(a, b)"),
    });
  });

  test("prints structuredContent that differs from the text, and a result that violates outputSchema", async () => {
    expect((await runWithEdgeCases(["call", "structured", "text=Done"])).stdout).toBe('Done\n{\n  "n": 1\n}\n');
    expect((await runWithEdgeCases(["call", "structured", 'text:="1"'])).stdout).toBe("1\n");
    expect(await runWithEdgeCases(["call", "invalid_output"])).toMatchObject({
      status: 3,
      stdout: expect.stringMatching(/^it ran\n.*"one"/s),
    });
  });

  test("saves binary content without replacing a file", async () => {
    const cwd = createTempDirectory({ "out/content-1.png": "existing" });
    const { stdout } = await runWithEdgeCases(["call", "image", "--save", "out"], { cwd });
    expect(stdout).toBe(`[image/png, 4 bytes, saved as ${join("out", "content-2.png")}]\n`);
    expect([1, 2].map((index) => readFileSync(join(cwd, "out", `content-${index}.png`), "utf8"))).toEqual([
      "existing",
      "\x1b[2J",
    ]);
  });

  test("does not declare the elicitation capability without a terminal", async () => {
    expect(JSON.parse((await runWithEdgeCases(["call", "capabilities"])).stdout)).toEqual({});
  });

  test("passes the -e variables to the server, but not the API key or .env", async () => {
    const options = {
      cwd: createTempDirectory({ ".env": "OTHER=secret" }),
      env: { ANTHROPIC_API_KEY: "secret", INHERITED: "2" },
    };
    const { stdout } = await runWithEdgeCases(["call", "environment", "-e", "ASSIGNED=1", "-e", "INHERITED"], options);
    expect(JSON.parse(stdout)).toMatchObject({ ASSIGNED: "1", INHERITED: "2" });
    expect(stdout).not.toContain("secret");
  });

  test("exposes --root to the server", async () => {
    const cwd = createTempDirectory();
    expect((await runWithDemo(["call", "list_roots", "--root", "."], { cwd })).stdout).toBe(`${pathToFileURL(cwd)}\n`);
  });

  test("redacts a placeholder's secret from a recording", async () => {
    const [, command, script] = EDGE_CASE_SERVER;
    // biome-ignore lint/suspicious/noTemplateCurlyInString: a config file's placeholder
    const config = JSON.stringify({ mcpServers: { one: { command, args: [script, "${API_TOKEN}"] } } });
    const cwd = createTempDirectory({ ".mcp.json": config, ".env": "API_TOKEN=opensesame" });
    expect(await runCli(["call", "echo", "-s", "one", "--record", "t.jsonl"], { cwd })).toMatchObject({ status: 0 });
    const trace = readFileSync(join(cwd, "t.jsonl"), "utf8");
    expect(trace).toContain("tools/call");
    expect(trace).not.toContain("opensesame");
  });
});

test("a task started by one process is awaited by another", async () => {
  const id = (await runWithHttpServer(["call", "export_notes", "delay_ms=0", "--detach"])).stdout.trim();
  expect(await runWithHttpServer(["task", id])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("n1: Buy milk"),
  });
});

test("a task can be cancelled, and waiting for it then fails", async () => {
  const { task } = JSON.parse(
    (await runWithHttpServer(["call", "export_notes", "delay_ms=600000", "--detach", "--json"])).stdout,
  );
  expect(await runWithHttpServer(["task", task.taskId, "--cancel"])).toMatchObject({ status: 0 });
  expect(await runWithHttpServer(["task", task.taskId])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("cancelled"),
  });
});

test("resources lists every page, and the templates", async () => {
  const { resources, resourceTemplates } = JSON.parse((await runWithDemo(["resources", "--json"])).stdout);
  expect([resources.length, resourceTemplates[0].uriTemplate]).toEqual([4, "notes://{note_id}"]);
});

test("read copies exact bytes to a file, with -o or a redirection", async () => {
  const cwd = createTempDirectory();
  await runWithDemo(["read", "notes://icon.png", "-o", "icon.png"], { cwd });
  expect(readFileSync(join(cwd, "icon.png"), "latin1").slice(0, 4)).toBe("\x89PNG");

  const file = openSync(join(cwd, "note"), "w");
  execFileSync(process.execPath, [CLI_PATH, "read", "notes://n1", "-s", "demo"], { stdio: ["ignore", file, "ignore"] });
  closeSync(file);
  expect(readFileSync(join(cwd, "note"), "utf8")).toBe("Buy milk");
});

test("prompt, complete, ping and request print their results", async () => {
  const prompt = await runWithDemo(["prompt", "rewrite_note", "note_id=n1", "tone=007"]);
  expect(prompt.stdout).toBe("user:\nRewrite this note to sound 007: Buy milk\n");
  expect((await runWithDemo(["complete", "notes://{note_id}", "note_id=n"])).stdout).toBe("n1\nn2\n");
  expect((await runWithDemo(["ping"])).stdout).toMatch(/responded in [\d.]+ ms/);
  const { stdout } = await runWithEdgeCases(["request", "tools/call", "name=echo", 'arguments:={"a": 1}']);
  expect(JSON.parse(stdout).content[0].text).toBe('{"a":1}');
});

test("watch prints a resource change immediately", async () => {
  const { child, done, waitFor } = startCli(["watch", "notes://n2", "--json", "-s", httpServer.url]);
  await waitFor(/Watching/);
  const client = await connect({ url: httpServer.url });
  await client.callTool({ name: "save_note", arguments: { note_id: "n2", text: "Done" } });
  await client.close();
  await waitFor(/"uri"/);
  child.kill("SIGINT");
  const { status, stdout } = await done;
  expect([status, JSON.parse(stdout)]).toMatchObject([130, { type: "resource", uri: "notes://n2" }]);
});
