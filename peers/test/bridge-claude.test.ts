// Tests `ask` and `chat` with third-party servers, the real Anthropic SDK and the loopback Messages API.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { startApi } from "../../test/bridge/setup.ts";
import { CLI_PATH, createTempDirectory, runCli } from "../../test/support/cli.ts";
import { createTextBlock, createToolUse, getResultTexts } from "../../test/support/messages-api.ts";

const PEERS = fileURLToPath(new URL("..", import.meta.url));
const getEntryPath = (name) => join(PEERS, "node_modules/@modelcontextprotocol", name, "dist/index.js");
const reportResults = (request) => `Results: ${getResultTexts(request).join(" | ")}`;

function createWorkspace() {
  const createServerConfig = (name, ...args) => ({ command: process.execPath, args: [getEntryPath(name), ...args] });
  const mcpServers = {
    files: createServerConfig("server-filesystem", "sandbox"),
    everything: createServerConfig("server-everything"),
  };
  return createTempDirectory({
    "sandbox/notes.txt": "The spare key is under the gnome.",
    "mcp.json": JSON.stringify({ mcpServers }),
  });
}

test("ask reads a real file through npx and the filesystem server", async () => {
  const sandbox = join(createWorkspace(), "sandbox");
  const api = await startApi([[createToolUse("read_text_file", { path: join(sandbox, "notes.txt") })], reportResults]);
  const command = ["npx", "-y", "@modelcontextprotocol/server-filesystem", sandbox];
  // In this directory npx resolves the pinned package, so it downloads nothing.
  const run = await runCli(
    ["ask", "What's in notes.txt?", "--yes", "-e", "npm_config_offline=true", "--", ...command],
    {
      cwd: PEERS,
      env: { ...api.env, HOME: createTempDirectory() },
    },
  );
  expect(run).toMatchObject({ status: 0, stdout: "Results: The spare key is under the gnome.\n" });
});

test("edits of one file in one reply all take effect on the filesystem server, in the model's order", async () => {
  const cwd = createWorkspace();
  const path = join(cwd, "sandbox/list.txt");
  writeFileSync(path, "one\ntwo\n");
  const createEditCall = (oldText, newText) =>
    createToolUse("files__edit_file", { path, edits: [{ oldText, newText }] });
  const calls = [
    createEditCall("one", "first"),
    createEditCall("two", "second"),
    createEditCall("first", "1st"),
    createToolUse("files__read_text_file", { path }),
  ];
  const api = await startApi([calls, "Done."]);
  const run = await runCli(["ask", "Go.", "--yes", "--config", "mcp.json"], { cwd, env: api.env });
  expect(readFileSync(path, "utf8")).toBe("1st\nsecond\n");
  expect([run.status, getResultTexts(api.requests[1]).at(-1)]).toEqual([0, "1st\nsecond\n"]);
});

test("each kind of result from the everything server reaches the model, and its sampling is answered", async () => {
  const calls = Object.entries({
    "get-tiny-image": {},
    "get-resource-links": { count: 2 },
    "get-resource-reference": { resourceType: "Blob" },
    "get-structured-content": { location: "Chicago" },
    "get-annotated-message": { messageType: "error", includeImage: true },
    "trigger-sampling-request": { prompt: "Say a word." },
    list_resources: {},
  }).map(([name, input]) => createToolUse(`everything__${name}`, input));
  const api = await startApi([calls, "Marzipan", "Done."]);
  const run = await runCli(["ask", "Go.", "--yes", "--sampling", "--config", "mcp.json"], {
    cwd: createWorkspace(),
    env: api.env,
  });

  expect(run).toMatchObject({ status: 0, stdout: "Done.\n", stderr: expect.not.stringContaining("warning") });
  expect(api.violations).toEqual([]);
  expect(api.requests[0].system[0].text).toContain('<server_instructions server="everything">');
  const expected = [
    /<image>/,
    /Link to resource/,
    /base64 blob/,
    /^\{"temperature[^\n]*$/,
    /<image>/,
    /Marzipan/,
    /uriTemplate/,
  ];
  expect(getResultTexts(api.requests[2])).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

/** Starts a private tmux server, with one window that runs the CLI and then prints its exit status. */
function openTerminal(args, cwd, variables) {
  const env = { PATH: process.env.PATH, HOME: cwd, LANG: "C.UTF-8", ...variables };
  const runTmux = (...tmuxArgs) =>
    execFileSync("tmux", ["-u", "-S", join(cwd, "tmux"), ...tmuxArgs], { cwd, env, encoding: "utf8" });
  const script = 'trap : INT; "$@"; echo "status $?"; exec cat';
  runTmux("new-session", "-d", "-x", "110", "-y", "300", "sh", "-c", script, "sh", process.execPath, CLI_PATH, ...args);
  onTestFinished(() => void runTmux("kill-server"));
  const captureScreen = () => runTmux("capture-pane", "-p").trimEnd();
  return {
    captureScreen,
    pressKeys: (...keys) => runTmux("send-keys", ...keys),
    /** Waits until the screen contents match `pattern`. */
    waitForScreen: (pattern) => expect.poll(captureScreen, { timeout: 30_000, interval: 100 }).toMatch(pattern),
  };
}

test.skipIf(!process.env.CI && spawnSync("tmux", ["-V"]).error)(
  "chat on a terminal: an approval, a denial, an elicitation, a prompt and Ctrl-C",
  { timeout: 180_000 },
  async () => {
    const cwd = createWorkspace();
    const api = await startApi([]);
    const { pressKeys, waitForScreen, captureScreen } = openTerminal(["chat", "--config", "mcp.json"], cwd, api.env);
    const [READY, APPROVAL] = [/\n>$/, /● Yes, once\n.*always for this tool.*\n.*No\n[^>]*$/];
    const read = createToolUse("files__read_text_file", { path: join(cwd, "sandbox/notes.txt") });
    const write = createToolUse("files__write_file", { path: join(cwd, "sandbox/new.txt"), content: "\x1b[2J" });
    async function typeMessage(message, ...steps) {
      await waitForScreen(READY);
      api.script = [...api.requests.map(() => ""), ...steps];
      pressKeys(message, "Enter");
    }
    /** Waits until the next question is drawn. A key pressed between two questions would answer the next one. */
    async function answerPrompt(...keys) {
      const answeredCount = captureScreen().split("◇").length;
      pressKeys(...keys);
      await waitForScreen(new RegExp(`^(?:[^◇]*◇){${answeredCount},}[^◇]*◆[^◇]*└[^◇]*$`));
    }

    await typeMessage("What is in notes.txt?", [createTextBlock("Let me look.\x1b[2J"), read], [read], reportResults);
    await waitForScreen(APPROVAL);
    expect(captureScreen()).toMatch(/call read_text_file on files\n.*\n.*"path": ".*notes.txt"/);
    expect(captureScreen()).toContain("Let me look.\\u001b[2J");
    pressKeys("Down", "Enter");
    await waitForScreen(/Results: The spare key is under the gnome\.\n[\d,]+ tokens in \([\d,]+ cached\), \d+ out/);

    // The Enter is typed before the question appears, so it approves nothing.
    await typeMessage("Write a file.", () => pressKeys("Enter") || [write], reportResults);
    await waitForScreen(APPROVAL);
    expect(captureScreen()).toContain("\\u001b[2J");
    pressKeys("Up", "Enter");
    await waitForScreen(/Results: Not run: the user refused/);

    await typeMessage("Ask me something.", [createToolUse("everything__trigger-elicitation-request")], reportResults);
    await waitForScreen(APPROVAL);
    pressKeys("Enter");
    await waitForScreen(/The server everything asks:.*● Answer/s);
    pressKeys("Enter");
    await waitForScreen(/legal name/);
    await answerPrompt("Ada", "Enter");
    while (!/● Send/.test(captureScreen())) await answerPrompt("Enter");
    pressKeys("Enter");
    await waitForScreen(/Results: .*Name: Ada/s);

    await typeMessage("Tell a long story.", { content: [createTextBlock("Once upon a time")], fault: "hang" });
    await waitForScreen(/Once upon a time$/);
    pressKeys("C-c");
    await waitForScreen(/Once upon a time.*\nCancelled\.\n\n>$/);

    await typeMessage("Write it anyway.", [write]);
    await waitForScreen(APPROVAL);
    pressKeys("C-c");

    await typeMessage("Do something slow.", [
      createToolUse("everything__trigger-long-running-operation", { duration: 600, steps: 3000 }),
    ]);
    await waitForScreen(APPROVAL);
    pressKeys("Enter");
    await waitForScreen(/operation [█░]+ \d+%$/);
    pressKeys("C-c");

    await typeMessage("/args-prompt city=Oslo", (request) => `You asked: ${request.messages.at(-1).content[0].text}`);
    await waitForScreen(/You asked: .*Oslo/);

    await typeMessage("First line\rsecond line", (request) => JSON.stringify(request.messages.at(-1).content[0].text));
    await waitForScreen(/"First line\\nsecond line"/);

    await waitForScreen(READY);
    pressKeys("C-d");
    await waitForScreen(/status 0$/);
    expect(api.violations).toEqual([]);
    expect(existsSync(write.input.path)).toBe(false);
    if (process.env.SHOW_SCREEN) console.log(captureScreen());
  },
);
