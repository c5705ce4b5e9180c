// Runs `erawire exam` on third-party clients, and prints each report.
//
//   npm run build && npm --prefix peers run exam -- [CLIENT...] [--out DIRECTORY]
//
// The Python SDK needs ERAWIRE_PYTHON to name a Python that has `mcp` installed.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const resolvePath = (path) => fileURLToPath(new URL(path, import.meta.url));
const CLI = resolvePath("../../dist/cli.cjs");
const PYTHON = process.env.ERAWIRE_PYTHON;

const getPackageVersion = (path) => JSON.parse(readFileSync(resolvePath(`${path}/package.json`), "utf8")).version;
const formatPackageName = (name) => `${name} ${getPackageVersion(`../node_modules/${name}`)}`;
const BOTH_ERAS = ["legacy", "modern"];
const CLIENTS = {
  v1: { eras: ["legacy"], getTitle: () => formatPackageName("@modelcontextprotocol/sdk") },
  v2: { eras: BOTH_ERAS, getTitle: () => formatPackageName("@modelcontextprotocol/client") },
  "ai-sdk": { eras: BOTH_ERAS, getTitle: () => formatPackageName("@ai-sdk/mcp") },
  python: {
    eras: ["legacy"],
    getTitle: () =>
      `Python mcp ${execFileSync(PYTHON, ["-c", "from importlib.metadata import version; print(version('mcp'), end='')"])}`,
  },
  erawire: { eras: BOTH_ERAS, getTitle: () => `erawire ${getPackageVersion("../..")}` },
};

/** Returns the calls that the prompt of `erawire exam --setup` requests. */
function parsePromptCalls() {
  const setup = execFileSync(process.execPath, [CLI, "exam", "--setup"], { encoding: "utf8" });
  const [, greeting, steps] = /greeting "(.+?)".*one at a time: (.+?)\./.exec(setup);
  const calls = steps.split(", ").map((step) => ({ name: "exam", arguments: { step, greeting } }));
  return [{ name: "exam_task", arguments: {} }, ...calls];
}

/** Returns the report, followed by the host's stderr. */
async function runExam(name, era, transport, directory, calls) {
  mkdirSync(directory, { recursive: true });
  const args = [CLI, "exam", "--era", era, "--record", join(directory, "trace.jsonl")];
  let server = { command: process.execPath, args };
  const listener =
    transport === "http" &&
    spawn(process.execPath, [...args, "--listen", "0"], { stdio: ["ignore", "pipe", "ignore"] });
  if (listener) server = { url: String((await once(listener.stdout, "data"))[0]).trim() };

  // retryDelayMs simulates a model's latency, and is long enough for the auditor to rule out a race.
  const plan = JSON.stringify({ server, calls, timeoutMs: 12_000, retryDelayMs: 2_500 });
  const [command, ...hostArgs] =
    name === "python" ? [PYTHON, resolvePath("host.py")] : [process.execPath, resolvePath("host.mjs"), name];
  const host = spawn(command, [...hostArgs, plan], { stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  host.stderr.setEncoding("utf8").on("data", (text) => {
    log += text;
  });
  const [status] = await once(host, "close");
  if (listener) {
    listener.kill("SIGTERM");
    await once(listener, "close");
  }

  // A client that probes in a separate process leaves a second, short trace.
  const traces = readdirSync(directory)
    .filter((file) => file.endsWith(".jsonl"))
    .map((file) => join(directory, file));
  const [largestTrace] = traces.sort((a, b) => statSync(b).size - statSync(a).size);
  const report = readFileSync(largestTrace.replace(/jsonl$/, "report.txt"), "utf8");
  const problemSections = report.split("\n\n").filter((part) => !/^(Passed|Not exercised) \(/.test(part));
  if (status !== 0) process.exitCode = 1;
  return `${problemSections.join("\n\n")}${log && `\nThe host printed:\n${log}`}`;
}

const { values, positionals } = parseArgs({ options: { out: { type: "string" } }, allowPositionals: true });
const unknown = positionals.find((name) => !Object.hasOwn(CLIENTS, name));
if (unknown) {
  console.error(`Unknown client "${unknown}". The clients are: ${Object.keys(CLIENTS).join(", ")}.`);
  process.exit(2);
}
const parentDirectory = resolve(process.env.INIT_CWD ?? ".", values.out ?? tmpdir());
mkdirSync(parentDirectory, { recursive: true });
const outputDirectory = mkdtempSync(join(parentDirectory, "erawire-exam-"));
const calls = parsePromptCalls();

for (const name of positionals.length > 0 ? positionals : Object.keys(CLIENTS)) {
  if (name === "python" && !PYTHON) {
    console.log("Skipped the Python SDK: set ERAWIRE_PYTHON.\n");
    continue;
  }
  // Sequential, because a client's probe timeout may be as short as one second, including the server's start.
  for (const era of CLIENTS[name].eras) {
    for (const transport of ["stdio", "http"]) {
      const report = await runExam(name, era, transport, join(outputDirectory, `${name}-${era}-${transport}`), calls);
      console.log(`===== ${CLIENTS[name].getTitle()}, ${era} server, ${transport}\n${report}`);
    }
  }
}
