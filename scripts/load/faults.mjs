// Checks calls under server crashes, truncated responses, HTTP/2 stream faults and round-robin load balancing.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createHttpServer, request } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { setImmediate } from "node:timers/promises";
import {
  assertEcho,
  callTool,
  listenOnLoopback,
  runConcurrently,
  startHttpServer,
  withClient,
  withConnection,
  withServer,
} from "./support.mjs";

/** The faults that guarantee that the request was not processed (RFC 9113, section 8.7). */
const UNPROCESSED_FAULTS = ["refused_stream", "goaway_unprocessed"];
const STREAM_RESET_FAULTS = ["rst_cancel", "rst_internal_error", "rst_no_error"];
const HTTP2_FAULTS = [...UNPROCESSED_FAULTS, "goaway_graceful", ...STREAM_RESET_FAULTS];

/** Restarts the server whenever it exits. A TCP relay keeps the port constant and queues connections meanwhile. */
async function withSupervisedServer(setup, callback) {
  let isStopped = false;
  let currentServer;
  function restartServer() {
    if (isStopped) return;
    currentServer = startHttpServer(setup);
    currentServer.then(({ exited }) => exited).then(restartServer);
  }
  restartServer();
  async function relayConnection(socket) {
    const { port, exited } = await currentServer;
    const upstream = connect({ port, host: "127.0.0.1", noDelay: true });
    try {
      await once(upstream, "connect");
      pipeline(socket, upstream, socket, () => {});
    } catch {
      // The client can reconnect before the supervisor receives the server's exit event.
      await exited;
      await setImmediate();
      if (isStopped) socket.destroy();
      else await relayConnection(socket);
    }
  }
  const relay = createServer({ noDelay: true }, (socket) => relayConnection(socket.on("error", () => {})));
  try {
    return await callback(await listenOnLoopback(setup, relay));
  } finally {
    isStopped = true;
    relay.close();
    await (await currentServer).stop();
  }
}

/** Chooses the tool of each call, and the calls into which the server injects a fault. */
function planCalls({ count, killCount, faultCount, faultKinds }, random) {
  const pickRandom = (choices) => choices[Math.floor(random() * choices.length)];
  const plan = Array.from({ length: count }, (_, index) => ({
    name: pickRandom(["echo", "charge"]),
    tag: `call-${index}`,
    delayMs: pickRandom([0, 0, 1, 3]),
  }));
  const injectFault = (kind) => {
    const phase = UNPROCESSED_FAULTS.includes(kind) ? "unprocessed" : pickRandom(["before", "after", "replying"]);
    pickRandom(plan).fault = { kind, phase, fraction: random(), isResumable: random() < 0.5 };
  };
  for (let index = 0; index < faultCount; index++) injectFault(pickRandom(faultKinds));
  for (let index = 0; index < killCount; index++) injectFault("kill");
  return plan;
}

/** Counts the lost requests by which the client checks that a tool is still idempotent before it retries a call. */
function trackLostListings() {
  const channels = new Set();
  const tracker = {
    lostCount: 0,
    observer({ type, channel, body, by }) {
      if (type === "request" && /"method":"(tools\/list|initialize)"/.test(body)) channels.add(channel);
      if (type === "end" && channels.delete(channel) && by === "network") tracker.lostCount++;
    },
  };
  return tracker;
}

/** Sends the calls of `plan`, sets the `outcome` of each, and checks the outcomes against the server's execution log. */
async function runPlannedCalls(client, plan, directory, listings) {
  await runConcurrently(plan.length, 16, async (index) => {
    const { name, ...args } = plan[index];
    const initialLostCount = listings?.lostCount;
    plan[index].outcome = await callTool(client, name, { ...args, directory }).then(
      (text) => (text === args.tag ? "answered" : "mismatched_response"),
      (error) => {
        plan[index].errorMessage = error.message;
        plan[index].hasLostListing = listings?.lostCount > initialLostCount;
        return error.code ?? error.stack;
      },
    );
  });
  await assertEcho(client, "afterwards");
  return verifyOutcomes(plan, readFileSync(join(directory, "executions"), "utf8").trimEnd().split("\n"));
}

const describeCall = ({ name, tag, fault, outcome, errorMessage }) =>
  `${tag} (${name}, ${JSON.stringify(fault) ?? "no fault"}) ended as ${outcome}${errorMessage ? ` (${errorMessage})` : ""}`;

export function runChaos(setup, { isShort, random, directory }) {
  const isStdio = setup.reply === "stdio";
  const count = isShort ? 1_000 : 20_000;
  const faultKinds = ["reset", "end", ...(setup.protocol === "h2" ? HTTP2_FAULTS : [])];
  const faultCount = count / (isStdio ? 1_000 : 20);
  const plan = planCalls({ count, killCount: isShort ? 4 : 60, faultCount, faultKinds }, random);
  // On HTTP/2, the fault of another call can close the connection that carries tools/list.
  const listings = setup.protocol === "h2" ? trackLostListings() : undefined;
  const options = { limits: { maxRestarts: count }, observer: listings?.observer };
  return (isStdio ? withServer : withSupervisedServer)(setup, (server) =>
    withConnection(server, options, (client) => runPlannedCalls(client, plan, directory, listings)),
  );
}

/** No connection is lost here, so the only call that may fail is one with side effects whose own stream is reset. */
export function runStreamFaults(setup, { isShort, random, directory }) {
  const count = isShort ? 1_000 : 20_000;
  const plan = planCalls({ count, killCount: 0, faultCount: count / 8, faultKinds: HTTP2_FAULTS }, random);
  return withClient(setup, {}, async (client) => {
    const summary = await runPlannedCalls(client, plan, directory);
    for (const call of plan) {
      const { name, fault, outcome } = call;
      const isResumable =
        setup.era === "legacy" && setup.reply === "sse" && fault?.phase === "replying" && fault.isResumable;
      const isInterrupted = name === "charge" && STREAM_RESET_FAULTS.includes(fault?.kind);
      const expected = isInterrupted && !isResumable ? "outcome_unknown" : "answered";
      assert.equal(outcome, expected, `${describeCall(call)}; expected ${expected}.`);
    }
    return summary;
  });
}

/** For each allowed outcome of a call, the allowed numbers of executions of its side effect. */
const ALLOWED_EXECUTION_COUNTS = {
  answered: [1],
  outcome_unknown: [0, 1],
  connection_lost: [0],
  connect_failed: [0],
  // Occurs after two kills in quick succession, because a call is retried in a new session only once.
  session_expired: [0],
};

function verifyOutcomes(plan, executionLog) {
  const executedTags = new Set(executionLog);
  assert.equal(executionLog.length - executedTags.size, 0, "A tool with side effects ran twice.");
  const outcomeCounts = {};
  for (const call of plan) {
    const { name, tag, outcome } = call;
    const description = describeCall(call);
    assert(outcome in ALLOWED_EXECUTION_COUNTS, `${description}.`);
    if (name === "charge")
      assert(
        ALLOWED_EXECUTION_COUNTS[outcome].includes(Number(executedTags.has(tag))),
        `${description}, which contradicts the execution log.`,
      );
    else
      assert(outcome !== "outcome_unknown" || call.hasLostListing, `${description}, although the tool is idempotent.`);
    outcomeCounts[outcome] = (outcomeCounts[outcome] ?? 0) + 1;
  }
  assert(outcomeCounts.outcome_unknown > 0, "No call ended as outcome_unknown, so no fault was tested.");
  assert(
    outcomeCounts.answered > 0.8 * plan.length,
    `Only ${outcomeCounts.answered} of ${plan.length} calls were answered.`,
  );
  return Object.entries(outcomeCounts)
    .map(([outcome, count]) => `${count} ${outcome}`)
    .join(", ");
}

export async function runLoadBalanced(setup, { isShort, random }) {
  const count = isShort ? 300 : 10_000;
  const servers = await Promise.all([setup, setup, setup].map(startHttpServer));
  let requestCount = 0;
  const proxy = createHttpServer((incoming, outgoing) => {
    const { port } = servers[requestCount++ % servers.length];
    const { method, headers, url: path } = incoming;
    const forwarded = request({ host: "127.0.0.1", port, method, path, headers }, (response) =>
      response.pipe(outgoing.writeHead(response.statusCode, response.headers)),
    );
    incoming.pipe(forwarded);
  });
  const onElicit = ({ message }) => ({ action: "accept", content: { answer: message } });

  async function runCalls(client) {
    let distributedCallCount = 0;
    await runConcurrently(count, 32, async (index) => {
      const rounds = Math.floor(random() * 4);
      const { answers, pids } = JSON.parse(await callTool(client, "ask_questions", { tag: index, rounds }));
      const expected = Array.from({ length: rounds }, (_, round) => `${index}/${round}`);
      assert.deepEqual(answers, expected);
      if (new Set(pids).size === servers.length) distributedCallCount++;
    });
    assert(distributedCallCount > 0, "No call had rounds on all three processes.");
    return `${count} calls in ${requestCount} requests, ${distributedCallCount} of them on all three processes`;
  }
  try {
    return await withConnection(await listenOnLoopback(setup, proxy), { onElicit }, runCalls);
  } finally {
    proxy.close();
    await Promise.all(servers.map(({ stop }) => stop()));
  }
}
