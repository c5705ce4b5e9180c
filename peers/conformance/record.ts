// Regenerates the traces of the "recorded" cases, by running each case's steps with erawire against its real server.
// npm run record [-- NAME...]
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { Adapter, type AdapterListener } from "../../src/conformance/adapter.ts";
import { CaseRunner } from "../../src/conformance/case-runner.ts";
import { CASES_DIRECTORY, type Case, loadCases, selectCases } from "../../src/conformance/cases.ts";
import { ERAWIRE_ADAPTER_COMMAND } from "../../src/conformance/run.ts";
import { Traffic } from "../../src/conformance/traffic.ts";
import { ServerProcess } from "../../src/net/server-process.ts";
import { getEra } from "../../src/protocol/revisions.ts";
import type { WireEvent } from "../../src/protocol/wire-event.ts";
import type { Frame } from "../../src/wire/format.ts";
import { getPackageVersion } from "./adapters/official.mjs";
import { formatCaseTrace } from "./trace-text.ts";

const TIMEOUT_MS = 60_000;
const PYTHON = process.env.ERAWIRE_PYTHON ?? "python3";
const SERVERS: Record<string, { file: string; from: string }> = {
  v1: { file: "../servers/v1.mjs", from: "@modelcontextprotocol/sdk" },
  v2: { file: "../servers/v2.mjs", from: "@modelcontextprotocol/server" },
  python: { file: "../servers/python.py", from: "mcp (Python)" },
  gallery: { file: "servers/gallery.mjs", from: "@modelcontextprotocol/server" },
  stateless: { file: "servers/stateless.py", from: "mcp (Python)" },
};

/** Headers whose values depend on the run or on the recording client. */
const OMITTED_HEADERS = [
  "date",
  "user-agent",
  "host",
  "connection",
  "keep-alive",
  "content-length",
  "transfer-encoding",
];

async function recordCase(testCase: Case, command: string, file: string): Promise<Frame[]> {
  const args = [file, testCase.transport];
  const httpServer =
    testCase.transport === "stdio" ? undefined : await ServerProcess.start(command, args, { env: process.env });
  const adapter = await Adapter.start(ERAWIRE_ADAPTER_COMMAND, TIMEOUT_MS);
  try {
    httpServer?.child.stderr.resume();
    const server = httpServer
      ? { url: (await once(createInterface(httpServer.child.stdout), "line"))[0] }
      : { command, args };
    const traffic = new Traffic();
    const runner = new CaseRunner(adapter, { server, traffic, release: () => {}, close: async () => {} }, TIMEOUT_MS);
    const listener = adapter.listener as AdapterListener;
    adapter.listener = {
      ...listener,
      onEvent: (name, params) =>
        name === "wire" ? traffic.observe(params as WireEvent) : listener.onEvent(name, params),
    };

    // A server accepts the revision that the client offers, so an older revision must be pinned.
    const isPinned = testCase.connect.mode === "legacy" && getEra(testCase.revision) === "legacy";
    const connect = { ...testCase.connect, ...(isPinned && { mode: testCase.revision }), recording: true };
    const failure = await runner.run({ ...testCase, connect });
    if (failure) throw new Error(`${failure.check}: expected ${failure.expected}, observed ${failure.seen}`);
    return traffic.frames.flatMap(toPortableFrames);
  } finally {
    httpServer?.sendSignal("SIGKILL");
    await Promise.all([adapter.stop(), httpServer?.stop()]);
  }
}

/** Removes machine-specific data: the command, the port, and stderr lines with paths, such as stack traces. */
function toPortableFrames(frame: Frame): Frame[] {
  if (frame.type === "start") return [{ ...frame, command: "server", args: [] }];
  if (frame.type === "stderr") return /(^|[\s"'(])(\/|[A-Z]:\\)\w/.test(frame.text) ? [] : [frame];
  if (frame.type !== "request" && frame.type !== "response") return [frame];
  const headers = Object.fromEntries(Object.entries(frame.headers).filter(([name]) => !OMITTED_HEADERS.includes(name)));
  return [{ ...frame, headers, ...(frame.type === "request" && { url: frame.url.replace(/:\d+/, "") }) }];
}

function getPythonSdkVersion(): string {
  const script = "from importlib.metadata import version; print(version('mcp'))";
  return execFileSync(PYTHON, ["-c", script], { encoding: "utf8" }).trim();
}

for (const testCase of selectCases(loadCases(), { names: process.argv.slice(2) })) {
  const { kind, server = "" } = testCase.origin;
  if (kind !== "recorded") continue;
  try {
    const { file, from } = SERVERS[server];
    const isPython = file.endsWith(".py");
    const origin = { kind, from, version: isPython ? getPythonSdkVersion() : getPackageVersion(from), server };
    const frames = await recordCase(
      testCase,
      isPython ? PYTHON : process.execPath,
      fileURLToPath(new URL(file, import.meta.url)),
    );

    const path = join(CASES_DIRECTORY, `${testCase.name}.json`);
    const originJson = JSON.stringify(origin, null, 1).replace(/\s+/g, " ");
    writeFileSync(path, readFileSync(path, "utf8").replace(/(?<="origin": )\{[^}]*\}/, originJson));
    writeFileSync(`${path}l`, formatCaseTrace(frames));
    console.log(`recorded ${testCase.name}`);
  } catch (error) {
    console.error(`FAILED ${testCase.name}, whose files are unchanged: ${(error as Error).message}`);
    process.exitCode = 1;
  }
}
