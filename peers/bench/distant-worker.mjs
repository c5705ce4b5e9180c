// Runs one client of the distant server in its own process. Each stdin line names a step of a round, and each stdout
// line has that step's duration.
import { createInterface } from "node:readline";
import { WORKLOADS } from "./workloads.mjs";

const setup = JSON.parse(process.argv[2]);
const workload = WORKLOADS[setup.work];
const { openClient } = await import(`./clients/${setup.client}.mjs`);

let client;
const STEPS = {
  async prepare(url) {
    if (workload.includesConnect) return;
    client = await openClient({ url }, setup);
    await client.listTools();
  },
  async run(url) {
    if (workload.includesConnect) client = await openClient({ url }, setup);
    await workload.run(client);
  },
  close: () => client.close(),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { step, url } = JSON.parse(line);
  const startTime = performance.now();
  await STEPS[step](url);
  console.log(JSON.stringify({ ms: performance.now() - startTime }));
}
