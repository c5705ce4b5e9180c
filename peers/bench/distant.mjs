// Runs library clients against the TLS server through the delaying relay, with a new connection in every round.
import { resolvePath, sampleInterleaved, spawnNode, withServer } from "./measure.mjs";
import { withRelay } from "./relay.mjs";
import { WORKLOADS } from "./workloads.mjs";

/** These rounds run without delay. They load each client's lazy imports, and let the JIT compiler start. */
const WARM_UP_ROUND_COUNT = 3;

function runRound(worker, serverUrl, isDelaying) {
  return withRelay(serverUrl, async (relay) => {
    await worker.request({ step: "prepare", url: relay.url });
    relay.isDelaying = isDelaying;
    const { ms } = await worker.request({ step: "run", url: relay.url });
    const { socketCount } = relay;
    relay.isDelaying = false;
    await worker.request({ step: "close" });
    return { ms, socketCount };
  });
}

/** Returns each client's samples: `ms`, and the `socketCount` from connecting to the last result. */
export function measureDistantClients(setup, clients, { distantRounds }) {
  return withServer({ ...setup, tools: WORKLOADS[setup.work].tools }, async ({ url }, variables) => {
    const workers = {};
    async function startWorker(client) {
      const args = ["--no-warnings", resolvePath("distant-worker.mjs"), JSON.stringify({ ...setup, client })];
      workers[client] = spawnNode(args, variables);
      for (let round = 0; round < WARM_UP_ROUND_COUNT; round++) await runRound(workers[client], url, false);
    }
    await Promise.all(clients.map(startWorker));
    const samples = await sampleInterleaved(clients, distantRounds, (client) => runRound(workers[client], url, true));
    await Promise.all(clients.map((client) => workers[client].end()));
    return samples;
  });
}
