// The benchmark's workloads: the timed operation, the check of its result, and the performance goal.
import { createDocument } from "./document.mjs";

export const PEERS = ["v2", "v1", "ai-sdk"];
export const LARGE_BYTES = 16 * 1024 * 1024;
export const ROW_COUNT = 1000;
const LISTED_TOOL_COUNT = 500;
const DISTANT_TOOL_COUNT = 10;
const CONCURRENT_CALL_COUNT = 64;

let callCount = 0;
let lastListSerial = 0;
let expectedDocument;

function assertResult(condition, description) {
  if (!condition) throw new Error(`Unexpected result: ${description}.`);
}

async function callEcho(client) {
  const tag = `call ${++callCount}`;
  const { content } = await client.callTool("echo", { tag });
  assertResult(content[0].text === tag, "the echoed text differs from the request's tag");
}

async function callLarge(client) {
  const tag = `call ${++callCount}`;
  const [{ text }] = (await client.callTool("large", { tag })).content;
  assertResult(
    text.length === tag.length + LARGE_BYTES && text.startsWith(tag) && text.endsWith("OK"),
    "the text has the wrong length, prefix or suffix",
  );
}

async function callDocument(client) {
  expectedDocument ??= createDocument();
  const tag = `call ${++callCount}`;
  const [{ text }] = (await client.callTool("document", { tag })).content;
  assertResult(text.startsWith(tag) && text.slice(tag.length) === expectedDocument, "the tag or the text is wrong");
}

async function callRows(client) {
  const tag = `call ${++callCount}`;
  const output = await client.callStructuredTool("rows", { tag });
  assertResult(
    output.tag === tag && output.rows[ROW_COUNT - 1].id === ROW_COUNT - 1,
    "the tag or the id of the last row is wrong",
  );
}

async function listTools(client, toolCount = LISTED_TOOL_COUNT) {
  const { tools } = await client.listTools();
  const listSerial = Number(tools[0].description);
  assertResult(tools.length === toolCount, "tools/list returned the wrong number of tools");
  assertResult(listSerial > lastListSerial, "tools/list returned a cached result");
  lastListSerial = listSerial;
}

async function listAndCall(client) {
  await listTools(client, DISTANT_TOOL_COUNT);
  await callEcho(client);
}

// On Node 26, every client's CPU time per call drops once more after about 17,000 calls.
const SMALL_CALLS = { run: callEcho, warmUpCallCount: 20_000 };
const createPeerGoal = (ratio) => ({ reference: "peer", ratio });
const createFloorGoal = (ratio) => ({ reference: "floor", ratio });
const applyToBothTransports = (goal) => ({ stdio: [goal], http: [goal] });
const DISTANT_SERVER = { tools: DISTANT_TOOL_COUNT, goals: { distant: [createFloorGoal(0.95)] } };

/**
 * A workload runs on each transport that is a key of `goals`. With `isColdStart`, each round is one run in a new
 * process. With `includesConnect`, connecting is timed. `durationFactor` multiplies the round duration.
 */
export const WORKLOADS = {
  connect: { title: "Connect and call", ...DISTANT_SERVER, run: callEcho, includesConnect: true },
  "connect-list": { title: "Connect, list and call", ...DISTANT_SERVER, run: listAndCall, includesConnect: true },
  burst: {
    title: "64 calls at once",
    ...DISTANT_SERVER,
    run: (client) => Promise.all(Array.from({ length: CONCURRENT_CALL_COUNT }, () => callEcho(client))),
  },
  document: { title: "A 2 MB result", ...DISTANT_SERVER, run: callDocument },
  parallel: {
    title: "64 calls in flight",
    ...SMALL_CALLS,
    concurrency: CONCURRENT_CALL_COUNT,
    goals: {
      stdio: [createFloorGoal(0.9), createPeerGoal(2)],
      http: [createFloorGoal(0.85), createPeerGoal(2)],
      h2: [createPeerGoal(2)],
    },
  },
  serial: {
    title: "Sequential calls",
    ...SMALL_CALLS,
    goals: { stdio: [createFloorGoal(0.85)], http: [createFloorGoal(0.9)], h2: [] },
  },
  start: {
    title: "Import, connect, list, call",
    run: callEcho,
    isColdStart: true,
    goals: { stdio: [createPeerGoal(2.3)], http: [createPeerGoal(2)] },
  },
  large: {
    title: "A 16 MiB result",
    run: callLarge,
    warmUpCallCount: 4,
    durationFactor: 1.5,
    goals: applyToBothTransports(createFloorGoal(0.95)),
  },
  rows: {
    title: "1,000 rows, validated",
    run: callRows,
    warmUpCallCount: 400,
    validatesOutput: true,
    goals: applyToBothTransports(createFloorGoal(0.9)),
  },
  list: {
    title: "Listing 500 tools",
    run: listTools,
    warmUpCallCount: 100,
    tools: LISTED_TOOL_COUNT,
    goals: applyToBothTransports(createFloorGoal(0.85)),
  },
};

/** Returns undefined if the workload `work` does not run with `reply`. */
export const getGoals = ({ work, reply }) => WORKLOADS[work].goals[["json", "sse"].includes(reply) ? "http" : reply];
