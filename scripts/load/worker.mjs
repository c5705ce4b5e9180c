// Runs one scenario on each of its setups. The scenario fails if any handle keeps the process from exiting.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { SCENARIOS } from "./scenarios.mjs";
import { createSeededRandom } from "./support.mjs";

const { name, isShort, seed, tempDirectory } = JSON.parse(process.argv[2]);
const { run, setups, extendedSetups = [] } = SCENARIOS[name];

for (const setup of isShort ? setups : [...setups, ...extendedSetups]) {
  const label = `${name} (${Object.values(setup).join(", ")})`;
  const context = {
    isShort,
    random: createSeededRandom(`${seed}/${label}`),
    directory: mkdtempSync(join(tempDirectory, name)),
  };
  const startTime = performance.now();
  try {
    const summary = await run(setup, context);
    console.log(`ok      ${label}: ${summary} [${((performance.now() - startTime) / 1000).toFixed(1)} s]`);
  } catch (error) {
    console.log(`FAILED  ${label}: ${error.code === "ERR_ASSERTION" ? error.message : error.stack}`);
    process.exitCode = 1;
  }
}

setTimeout(() => {
  console.log(`FAILED  ${name}: the process is kept alive by ${process.getActiveResourcesInfo().join(", ")}`);
  process.exit(1);
}, 2_000).unref();
