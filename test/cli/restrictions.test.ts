// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of config files
// Restrictions and secrets in config files, tested through the built executable.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import { matchesWildcard } from "../../src/util/wildcard.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";
import { RAW_SERVER_PATH } from "./fixtures/raw.ts";

const ENTRY = { command: process.execPath, args: [RAW_SERVER_PATH] };
const formatConfig = (fields, rootFields = {}) => JSON.stringify({ mcpServers: { one: fields }, ...rootFields });
const runWithFiles = (args, files, options = {}) =>
  runCli([...args, "-s", "one"], { cwd: createTempDirectory(files), ...options });
const createRejection = (message) => ({ status: 2, stdout: "", stderr: expect.stringContaining(message) });

describe("Claude's credentials", () => {
  const CREDENTIAL = "claude-credential-1234";

  test.each([
    ["${ANTHROPIC_API_KEY}", { ANTHROPIC_API_KEY: CREDENTIAL }, ""],
    ["${env:ANTHROPIC_AUTH_TOKEN}", { ANTHROPIC_AUTH_TOKEN: CREDENTIAL }, ""],
    ["${CLAUDE_CODE_OAUTH_TOKEN}", { CLAUDE_CODE_OAUTH_TOKEN: CREDENTIAL }, ""],
    ["${UNSET:-${ANTHROPIC_API_KEY}}", {}, `ANTHROPIC_API_KEY=${CREDENTIAL}`],
    ["${ALIAS}", { ALIAS: `x${CREDENTIAL}`, ANTHROPIC_API_KEY: "other" }, `ANTHROPIC_API_KEY=${CREDENTIAL}`],
    ["${input:key}", { ERAWIRE_INPUT_KEY: CREDENTIAL, ANTHROPIC_API_KEY: CREDENTIAL }, ""],
    ["${MY_KEY}", { MY_KEY: `sk-ant-${CREDENTIAL}` }, ""],
  ])("are not sent through %s", async (placeholder, env, dotEnv) => {
    const requests = [];
    const server = await listenOnLoopback(0, (request, response) => {
      requests.push(request.url);
      response.writeHead(500).end();
    });
    onTestFinished(() => server.close());
    for (const entry of [
      { url: server.origin, headers: { Authorization: `Bearer ${placeholder}` } },
      { url: `${server.origin}/${placeholder}` },
    ]) {
      const result = await runWithFiles(["tools"], { ".mcp.json": formatConfig(entry), ".env": dotEnv }, { env });
      expect(result).toEqual(createRejection("is a credential for Claude"));
      expect(result.stderr).not.toContain(CREDENTIAL);
    }
    expect(requests).toEqual([]);
  });
});

describe("a server is rejected", () => {
  test.each([
    [{ sandboxEnabled: true }, '"sandboxEnabled" requires a sandbox'],
    [{ sandbox: { network: {} } }, '"sandbox" requires a sandbox'],
    [{ disabled: true }, 'disabled by "disabled": true'],
    [{ enabled: false }, 'disabled by "enabled": false'],
    [{ enabled: "no" }, '"enabled" must be true or false'],
    [{ disabledTools: "delete_all" }, "must be an array of strings"],
    [{ tools: { exclude: ["delete_all"] } }, "must be an array of strings"],
    [{ disabledTools: ["delete_???"] }, "the wildcard is *"],
  ])("for %j", async (fields, message) => {
    const files = { ".vscode/mcp.json": formatConfig({ ...ENTRY, ...fields }) };
    expect(await runWithFiles(["tools"], files)).toEqual(createRejection(message));
  });

  test.each([
    ["disabledMcpServers", ".claude.json"],
    ["disabledMcpServers", ".mcp.json"],
    ["disabledMcpjsonServers", ".mcp.json"],
  ])("for %s in its project of ~/.claude.json, when defined in %s", async (key, file) => {
    const cwd = createTempDirectory({ ".mcp.json": file === ".mcp.json" ? formatConfig(ENTRY) : "" });
    const projects = { [cwd]: { [key]: ["one"] } };
    writeFileSync(join(cwd, ".claude.json"), formatConfig(ENTRY, { projects }));
    mkdirSync(join(cwd, "src"));
    const options = { cwd: join(cwd, "src"), env: { HOME: cwd, USERPROFILE: cwd } };
    expect(await runCli(["tools", "-s", "one", "--config", `../${file}`], options)).toEqual(createRejection(key));
    const { servers } = JSON.parse((await runCli(["servers", "--json", "--config", file], { cwd })).stdout);
    expect(servers).toMatchObject([{ name: "one", disabled: true }]);
  });

  test.each([
    [{ disabledMcpjsonServers: ["one"] }, ENTRY, "disabledMcpjsonServers"],
    [{ deniedMcpServers: [{ serverName: "one" }] }, ENTRY, "deniedMcpServers"],
    [{ deniedMcpServers: [{ serverCommand: [ENTRY.command, ...ENTRY.args] }] }, ENTRY, "deniedMcpServers"],
    [{ allowedMcpServers: [{ serverName: "one" }, { serverCommand: ["other"] }] }, ENTRY, "allowedMcpServers"],
    ["not an object", ENTRY, "settings.local.json"],
  ])("for Claude Code's settings (%#)", async (settings, entry, message) => {
    const files = { ".mcp.json": formatConfig(entry), ".claude/settings.local.json": JSON.stringify(settings) };
    expect(await runWithFiles(["tools"], files)).toEqual(createRejection(message));
  });

  test("for a denied URL pattern", async () => {
    const server = await listenOnLoopback(0, (_, response) => void response.writeHead(500).end());
    onTestFinished(() => server.close());
    const settings = JSON.stringify({ deniedMcpServers: [{ serverUrl: "http://127.0.0.1:*/*" }] });
    const files = { ".mcp.json": formatConfig({ url: `${server.origin}/mcp` }), ".claude/settings.json": settings };
    expect(await runWithFiles(["tools"], files)).toEqual(createRejection("deniedMcpServers"));
  });

  test("for a restriction on its copy in another file", async () => {
    const files = { ".mcp.json": formatConfig({ ...ENTRY, disabled: true }), ".claude.json": formatConfig(ENTRY) };
    expect(await runWithFiles(["tools"], files)).toEqual(createRejection(".mcp.json"));
  });
});

test("tap accepts a server whose settings restrict nothing", async () => {
  const fields = { disabled: false, sandboxEnabled: false, sandbox: {}, tools: ["*"], disabledTools: [] };
  const deny = ["Bash(rm:*)", "WebFetch", "mcp__two", "mcp__one-more__*"];
  const files = {
    ".mcp.json": formatConfig({ ...ENTRY, ...fields }),
    ".claude.json": JSON.stringify({ projects: { "/other": { disabledMcpServers: ["one"] } } }),
    ".claude/settings.json": JSON.stringify({ permissions: { deny }, allowedMcpServers: [{ serverName: "one" }] }),
  };
  expect(await runWithFiles(["tap", "--record", "t.jsonl"], files)).toMatchObject({ status: 0 });
});

describe("a disabled tool", () => {
  const listToolNames = async (args, files) =>
    JSON.parse((await runWithFiles(args, files)).stdout).tools.map(({ name }) => name);

  test.each([
    [{ disabledTools: ["delete_all", "flood", "leak"] }, [], ["result", "echo"]],
    [{ includeTools: ["echo", "delete_all"], excludeTools: ["delete_*"] }, [], ["echo"]],
    [{ enabledTools: ["e*o"] }, [], ["echo"]],
    [{ tools: [] }, [], []],
    [{}, ["mcp__one__delete_all", "mcp__*__flood"], ["result", "echo", "leak"]],
    [{}, ["mcp__one"], []],
  ])("is not listed with %j and the deny rules %j", async (fields, deny, expected) => {
    const settings = JSON.stringify({ permissions: { deny } });
    const files = { ".mcp.json": formatConfig({ ...ENTRY, ...fields }), ".claude/settings.json": settings };
    expect(await listToolNames(["tools", "--json"], files)).toEqual(expected);
  });

  test("is rejected by tools, call, request and tap", async () => {
    const files = { ".mcp.json": formatConfig({ ...ENTRY, disabledTools: ["delete_all"] }) };
    for (const command of ["tools delete_all", "call delete_all", "request tools/call name=delete_all"]) {
      expect(await runWithFiles(command.split(" "), files)).toEqual(createRejection('"delete_all" is disabled'));
    }
    expect(await runWithFiles(["request", "tools/call", 'name:=["delete_all"]'], files)).toMatchObject({ status: 2 });
    expect(await runWithFiles(["tap", "--record", "t.jsonl"], files)).toEqual(createRejection("restricts its tools"));
    expect(await listToolNames(["request", "tools/list"], files)).not.toContain("delete_all");
    expect(await runWithFiles(["call", "echo"], files)).toMatchObject({ status: 0 });
  });

  test("matches a wildcard as a regular expression would", async () => {
    const createText = (units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
    const property = fc.property(createText("ab*"), createText("ab"), (pattern, text) => {
      expect(matchesWildcard(pattern, text)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(text));
    });
    await fc.assert(property, { seed: 1, numRuns: 1_000 });
  });
});

describe("a ${DB_PASSWORD} in args", () => {
  const PASSWORD = 'correct "horse" 42';
  const files = {
    ".mcp.json": formatConfig({ ...ENTRY, args: [RAW_SERVER_PATH, "${DB_PASSWORD}"] }),
    ".env": `DB_PASSWORD='${PASSWORD}'`,
  };

  test("is redacted from logs, progress and errors", async () => {
    const { stderr } = await runWithFiles(["call", "leak", "--log-level", "info"], files, { terminals: ["stderr"] });
    expect(stderr.match(/using /g)).toHaveLength(4);
    expect(stderr).not.toContain("horse");
  });

  test("is redacted from the trace of tap", async () => {
    const cwd = createTempDirectory(files);
    await runCli(["tap", "--record", "t.jsonl", "-s", "one"], { cwd });
    const trace = readFileSync(join(cwd, "t.jsonl"), "utf8");
    expect(trace).toContain("raw-server.mjs");
    expect(trace).not.toContain("horse");
  });
});
