// Benchmarks of the commands, the bridge and the recorder. Each has a `measure` function that performs one run, and a
// `createRow` function that turns the results of all runs into [workload, input, measurement, goal].
import { spawnSync } from "node:child_process";
import { closeSync, openSync, statSync } from "node:fs";
import { join } from "node:path";
import {
  formatDuration,
  formatGoalStatus,
  formatNumber,
  formatPercent,
  formatRange,
  NO_VALUE,
  REPLY_LABELS,
} from "./format.mjs";
import { CLI, ENVIRONMENT, measureClients, sampleInterleaved, withServer, withTempDirectory } from "./measure.mjs";
import { computeMedianMetric, computeOverheadMs, computeSpeedRatio } from "./statistics.mjs";
import { LARGE_BYTES, WORKLOADS } from "./workloads.mjs";

export const TOOLS_HEADER = ["Workload", "Input", "Measured", "Goal"];

const era = "modern";
/** For rows whose rounds are long and that have no ratio goal. */
const MAX_LONG_ROUND_COUNT = 3;

const formatTime = (runs, name) => formatDuration(runs.map((samples) => computeMedianMetric(samples[name])));

/** Times a Node process from spawn to exit. It must exit with status 0 and print at least `minBytes`. */
function timeProcess(args, minBytes, directory) {
  const path = join(directory, "stdout");
  const stdout = openSync(path, "w");
  const startTime = performance.now();
  const { status } = spawnSync(process.execPath, args, { env: ENVIRONMENT, stdio: ["ignore", stdout, "inherit"] });
  const ms = performance.now() - startTime;
  closeSync(stdout);
  if (status !== 0 || statSync(path).size < minBytes)
    throw new Error(`Expected status 0 (got ${status}) and ${minBytes} bytes of output from: node ${args.join(" ")}`);
  return { ms };
}

const createCallBenchmark = ({ label, reply, tools, tool = "echo", bytes = "bench".length, hasGoal }) => ({
  measure: ({ rounds }) =>
    withServer({ era, reply, tools }, ({ url, command, args }) => {
      const target = url ? ["-s", url] : ["--", command, ...args];
      const commands = { erawire: [CLI, "call", tool, "tag=bench", ...target], node: ["-e", "0"] };
      // An HTTP server is already running. A stdio server with an empty stdin exits right after start-up.
      if (!url) commands.server = args;
      return withTempDirectory((directory) =>
        sampleInterleaved(Object.keys(commands), hasGoal ? rounds : Math.min(rounds, MAX_LONG_ROUND_COUNT), (name) =>
          timeProcess(commands[name], name === "erawire" ? bytes : 0, directory),
        ),
      );
    }),
  createRow(runs) {
    const overheads = runs.map(({ erawire, ...references }) =>
      computeOverheadMs(erawire, ...Object.values(references)),
    );
    return [
      "`erawire call`, whole process",
      `${REPLY_LABELS[reply]}, ${label}`,
      `${formatTime(runs, "erawire")}, ${formatDuration(overheads)} over bare Node and the server`,
      hasGoal ? formatGoalStatus("within 60 ms", overheads, (ms) => ms <= 60) : NO_VALUE,
    ];
  },
});

function measureStart(setup, clients, { rounds }) {
  const options = { rounds: Math.min(rounds, MAX_LONG_ROUND_COUNT) };
  return measureClients({ work: "start", era, reply: "stdio", ...setup }, clients, options);
}

const createServersBenchmark = (clientCount) => ({
  measure: (options) => measureStart({ clientCount }, ["erawire", "floor"], options),
  createRow(runs) {
    const ratios = runs.map(({ erawire, floor }) => computeSpeedRatio(erawire, floor));
    const measured = `${formatTime(runs, "erawire")}, ${formatPercent(ratios)} of the floor`;
    return ["Connect, list and call", `${clientCount} stdio servers at once`, measured, NO_VALUE];
  },
});

const createBridgeBenchmark = (tools) => ({
  measure: (options) => measureStart({ tools }, ["erawire", "bridge"], options),
  createRow(runs) {
    const measured = `${formatTime(runs, "bridge")}, against ${formatTime(runs, "erawire")} for the client alone`;
    return ["The bridge, from import to first call", `${formatNumber(tools)} tools`, measured, NO_VALUE];
  },
});

/** Measures two `clients`, of which the second writes a trace. */
function measureTracing(clients, setup, options) {
  return withTempDirectory(async (directory) => {
    const trace = join(directory, "trace.jsonl");
    const samples = await measureClients({ ...setup, era, trace }, clients, options);
    if (statSync(trace).size < 1000) throw new Error(`Expected at least 1000 bytes in the trace ${trace}.`);
    return samples;
  });
}

const formatInput = ({ work, reply }) => `${REPLY_LABELS[reply]}: ${WORKLOADS[work].title}`;

const createRecordingBenchmark = (setup) => ({
  measure: (options) => measureTracing(["erawire", "recording"], setup, options),
  createRow(runs) {
    const ratios = runs.map(({ erawire, recording }) => computeSpeedRatio(recording, erawire));
    return [
      "Recording enabled",
      formatInput(setup),
      `${formatPercent(ratios)} of the speed without recording`,
      formatGoalStatus("50%", ratios, (ratio) => ratio >= 0.5),
    ];
  },
});

const createTapBenchmark = (setup) => ({
  measure: (options) => measureTracing(["floor", "tapped"], setup, options),
  createRow(runs) {
    const overheads = runs.map(({ floor, tapped }) => computeOverheadMs(tapped, floor));
    const goal = setup.work === "serial" ? formatGoalStatus("under 300 µs", overheads, (ms) => ms < 0.3) : NO_VALUE;
    return ["`erawire tap`", formatInput(setup), `${formatDuration(overheads)} added to a call`, goal];
  },
});

/** Records about `frameCount` frames to `trace`. Each small call on stdio produces two. */
async function recordFrames(frameCount, trace) {
  const { connect } = await import("../../dist/index.js");
  const { record } = await import("../../dist/wire.js");
  const observer = record(trace);
  const client = await withServer({ era, reply: "stdio" }, (server) => connect(server, { observer }));
  for (let callCount = 0; callCount < frameCount / 2; callCount += 10) {
    const calls = Array.from({ length: 10 }, (_, index) => ({
      name: "echo",
      arguments: { tag: `${callCount + index}` },
    }));
    await Promise.all(calls.map((params) => client.callTool(params)));
  }
  await client.close();
  observer.close();
}

const createReaderBenchmark = (command, frameCount) => ({
  // A reader is not compared with another process, so each run times it once.
  measure: () =>
    withTempDirectory(async (directory) => {
      const trace = join(directory, "trace.jsonl");
      await recordFrames(frameCount, trace);
      return timeProcess([CLI, command, trace], command === "show" ? frameCount : 1, directory).ms;
    }),
  createRow(durations) {
    const frameRates = durations.map((ms) => (1000 * frameCount) / ms);
    return [
      `\`erawire ${command}\`, whole process`,
      `${formatNumber(frameCount)} small frames`,
      `${formatDuration(durations)}, ${formatRange(frameRates)} frames/s`,
      frameCount > 2000 ? formatGoalStatus("100,000 frames/s", frameRates, (rate) => rate >= 100_000) : NO_VALUE,
    ];
  },
});

export const TOOLS = {
  call: [
    { label: "a small result", reply: "stdio", hasGoal: true },
    { label: "a small result", reply: "json", hasGoal: true },
    { label: "a server of 2,000 tools", reply: "stdio", tools: 2000 },
    { label: "a 16 MiB result", reply: "stdio", tool: "large", bytes: LARGE_BYTES },
  ].map(createCallBenchmark),
  servers: [2, 20].map(createServersBenchmark),
  bridge: [20, 2000].map(createBridgeBenchmark),
  record: [
    { work: "parallel", reply: "stdio" },
    { work: "parallel", reply: "sse" },
    { work: "rows", reply: "stdio" },
  ].map(createRecordingBenchmark),
  tap: [
    { work: "serial", reply: "stdio", warmUpCallCount: 8000 },
    { work: "serial", reply: "sse", warmUpCallCount: 8000 },
    { work: "rows", reply: "stdio" },
  ].map(createTapBenchmark),
  audit: [2000, 200_000].map((frameCount) => createReaderBenchmark("audit", frameCount)),
  show: [2000, 200_000].map((frameCount) => createReaderBenchmark("show", frameCount)),
};
