// Runs one client in its own process. Each stdin line is the duration of a round in milliseconds, and each stdout
// line has that round's metrics. A cold-start workload is a single round that includes importing the client.
import { WORKLOADS } from "./workloads.mjs";

const setup = JSON.parse(process.argv[2]);
const { client: name, server, clientCount = 1, profile } = setup;
const workload = WORKLOADS[setup.work];

async function startClient() {
  const { openClient } = await import(`./clients/${name}.mjs`);
  const client = await openClient(server, setup);
  await client.listTools();
  await workload.run(client);
  return client;
}

/** `task` resolves to the number of operations that it completed. */
async function reportMetrics(task) {
  const cpuBefore = process.cpuUsage();
  const startTime = performance.now();
  const operationCount = await task();
  const ms = performance.now() - startTime;
  const { user, system } = process.cpuUsage(cpuBefore);
  const peakMb = process.resourceUsage().maxRSS / 1024;
  console.log(JSON.stringify({ ms: ms / operationCount, cpuMs: (user + system) / 1000 / operationCount, peakMb }));
}

async function repeatWorkload(client, durationMs, minCallCount) {
  const deadline = performance.now() + durationMs;
  let operationCount = 0;
  async function runCallLoop() {
    do {
      await workload.run(client);
      operationCount++;
    } while (operationCount < minCallCount || performance.now() < deadline);
  }
  await Promise.all(Array.from({ length: workload.concurrency ?? 1 }, runCallLoop));
  return operationCount;
}

async function startProfile() {
  return profile ? (await import("./profile.mjs")).startProfile(profile) : () => {};
}

let clients;
let stopProfile;
if (workload.isColdStart) {
  stopProfile = await startProfile();
  await reportMetrics(async () => {
    clients = await Promise.all(Array.from({ length: clientCount }, startClient));
    return 1;
  });
} else {
  const client = await startClient();
  clients = [client];
  if (workload.validatesOutput && !client.skipsValidation) {
    const accepted = await client.callStructuredTool("rows", { tag: "invalid" }).catch(() => undefined);
    if (accepted) throw new Error(`${name} does not validate output: it accepted rows that violate outputSchema.`);
  }
  // The first round is the warm-up. It has a minimum call count, because JIT optimization depends on call counts.
  let minCallCount = setup.warmUpCallCount ?? workload.warmUpCallCount;
  for await (const ms of process.stdin) {
    await reportMetrics(() => repeatWorkload(client, Number(ms), minCallCount));
    minCallCount = 0;
    stopProfile ??= await startProfile();
  }
}
await stopProfile();
await Promise.all(clients.map((client) => client.close()));
