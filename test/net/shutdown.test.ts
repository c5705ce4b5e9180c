// However erawire's process exits, a server receives the same shutdown sequence as on close().
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CLI_PATH, createTempDirectory } from "../support/cli.ts";
import { createStdioServer } from "../support/scripted.ts";

/** Writes its pid to "called" on a call. On `trigger` it writes "saving", fills stderr, and writes "saved" 400 ms later. */
function createServer(trigger) {
  const start = (_, io) => {
    const saveState = () => {
      io.fs.writeFileSync("saving", "");
      process.stderr.write(`${"x".repeat(99)}\n`.repeat(5000), () =>
        setTimeout(() => {
          io.fs.writeFileSync("saved", "");
          process.stderr.write("last line\n", () => process.exit(7));
        }, 400),
      );
    };
    const trigger = process.argv[4];
    setTimeout(() => process.exit(), 20_000);
    process.stdin.on("end", () => (trigger === "eof" ? saveState() : io.fs.writeFileSync("eof", "")));
    process.on("SIGTERM", () => trigger === "SIGTERM" && saveState());
  };
  const call = (_, io) => void io.fs.writeFileSync("called", String(process.pid));
  const { command, args } = createStdioServer("modern", { start, "tools/call": call });
  return { command, args: [...args, trigger] };
}

async function startHost(args, input = "") {
  const cwd = createTempDirectory();
  const child = spawn(process.execPath, args, { cwd, env: { PATH: process.env.PATH, HOME: cwd } });
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stdin.write(input);
  child.stderr.resume();
  const exited = once(child, "exit");
  const readFile = (name) => readFileSync(join(cwd, name), "utf8");
  const waitForFile = (name) => vi.waitFor(() => readFile(name), { timeout: 20_000, interval: 10 });
  await vi.waitFor(() => expect(readFile("called")).not.toBe(""), 20_000);

  async function getOutcome() {
    const status = await exited;
    const state = spawnSync("ps", ["-o", "stat=", "-p", readFile("called")], { encoding: "utf8" }).stdout.trim();
    const frames = readFile("trace.jsonl").trim().split("\n").map(JSON.parse);
    const steps = frames
      .filter(({ type, from }) => type === "signal" || type === "exit" || (type === "eof" && from === "client"))
      .map(({ type, signal, code }) => (type === "exit" ? `exit ${signal ?? code}` : (signal ?? type)));
    return {
      status,
      steps,
      isSaved: existsSync(join(cwd, "saved")),
      isRunning: /^[^Z]/.test(state),
      hasLastLine: frames.some(({ type, text }) => type === "stderr" && text.includes("last line")),
    };
  }
  return { child, waitForFile, getOutcome };
}

function startCall({ command, args }) {
  return startHost([CLI_PATH, "call", "write", "--record", "trace.jsonl", "--", command, ...args]);
}

/** The program runs `statement` when its stdin ends. */
function startProgram(server, statement = "") {
  const program = `
    import { connect } from ${JSON.stringify(new URL("../../dist/index.js", import.meta.url))};
    import { record } from ${JSON.stringify(new URL("../../dist/wire.js", import.meta.url))};
    const client = await connect(${JSON.stringify(server)}, { observer: record("trace.jsonl") });
    process.stdin.on("end", () => { ${statement} }).resume();
    await client.callTool({ name: "write" });`;
  return startHost(["--input-type=module", "-e", program]);
}

const SAVED = { isSaved: true, isRunning: false, hasLastLine: true, steps: ["eof", "exit 7"] };

// Elsewhere, a blocking shutdown cannot read the server's exit status.
describe.runIf(process.platform === "linux")("a server that needs 400 ms to save", () => {
  test.each(["SIGTERM", "SIGHUP"])("saves after %s to the command line", async (signal) => {
    const { child, getOutcome } = await startCall(createServer("eof"));
    child.kill(signal);
    expect(await getOutcome()).toEqual({ ...SAVED, status: [null, signal] });
  });

  test("saves on its own SIGTERM, behind a shell, after SIGTERM to the command line", async () => {
    const { command, args } = createServer("SIGTERM");
    const { child, getOutcome } = await startCall({
      command: "sh",
      args: ["-c", '"$@"; true', "sh", command, ...args],
    });
    child.kill("SIGTERM");
    expect(await getOutcome()).toEqual({
      ...SAVED,
      steps: ["eof", "SIGTERM", "exit SIGTERM"],
      status: [null, "SIGTERM"],
    });
  });

  test("saves after a second Ctrl-C", async () => {
    const { child, waitForFile, getOutcome } = await startCall(createServer("SIGTERM"));
    child.kill("SIGINT");
    await waitForFile("eof");
    child.kill("SIGINT");
    expect(await getOutcome()).toEqual({ ...SAVED, steps: ["eof", "SIGTERM", "exit 7"], status: [130, null] });
  });

  test.each([
    ["SIGINT", "process.kill(process.pid, 'SIGINT')", [null, "SIGINT"]],
    ["SIGTERM", "process.kill(process.pid, 'SIGTERM')", [null, "SIGTERM"]],
    ["process.exit", "process.exit(5)", [5, null]],
    ["an uncaught exception", "throw new Error()", [1, null]],
  ])("saves after %s in a program", async (_, statement, status) => {
    const { child, getOutcome } = await startProgram(createServer("eof"), statement);
    child.stdin.end();
    expect(await getOutcome()).toEqual({ ...SAVED, status });
  });

  test("is killed after both grace periods if it never exits, despite a second signal", async () => {
    const { child, waitForFile, getOutcome } = await startProgram(createServer("never"));
    child.kill("SIGINT");
    await waitForFile("eof");
    child.kill("SIGINT");
    const steps = ["eof", "SIGTERM", "SIGKILL", "exit SIGKILL"];
    expect(await getOutcome()).toMatchObject({ steps, isRunning: false, status: [null, "SIGINT"] });
  });

  test.each([
    ["SIGTERM", "SIGTERM", ["SIGTERM", "exit 7"], [7, null]],
    ["SIGALRM", "eof", SAVED.steps, [null, "SIGALRM"]],
  ])("saves after %s to tap", async (signal, trigger, steps, status) => {
    const { command, args } = createServer(trigger);
    const request = `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call" })}\n`;
    const { child, getOutcome } = await startHost(
      [CLI_PATH, "tap", "--record", "trace.jsonl", "--", command, ...args],
      request,
    );
    child.kill(signal);
    expect(await getOutcome()).toEqual({ ...SAVED, steps, status });
  });
});
