// Runs the load and fault scenarios on loopback. docs/performance.md describes what each one checks.
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { SCENARIOS } from "./scenarios.mjs";
import { runConcurrently } from "./support.mjs";

const WORKER = fileURLToPath(new URL("worker.mjs", import.meta.url));

const USAGE = `Usage: npm run load -- [--short] [--seed SEED] [SCENARIO...]

  --short      smaller counts and a fixed seed, for CI
  --seed SEED  repeat the random choices of an earlier run
  SCENARIO     ${Object.keys(SCENARIOS).join(", ")}

Example: npm run load -- --short --seed 7 chaos`;

function parseOptions() {
  const { values, positionals } = parseArgs({
    options: { short: { type: "boolean" }, seed: { type: "string" }, help: { type: "boolean" } },
    allowPositionals: true,
  });
  const unknown = positionals.find((name) => !Object.hasOwn(SCENARIOS, name));
  if (unknown !== undefined) throw new Error(`Unknown scenario "${unknown}".`);
  const seed = values.seed ?? (values.short ? 1 : randomInt(1e9));
  return {
    ...values,
    isShort: values.short,
    seed,
    names: positionals.length > 0 ? positionals : Object.keys(SCENARIOS),
  };
}

async function runScenarios({ names, isShort, seed }) {
  // All traffic is on loopback, and loading extra certificates slows the start of every server process.
  const excludedVariables = /^(https?_proxy|NODE_EXTRA_CA_CERTS)$/i;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !excludedVariables.test(name)));
  const timeout = isShort ? 120_000 : 900_000;
  const tempDirectory = mkdtempSync(join(tmpdir(), "erawire-load-"));
  const failedNames = [];
  await runConcurrently(names.length, 2, async (index) => {
    const name = names[index];
    const args = [
      "--expose-gc",
      "--max-old-space-size=256",
      WORKER,
      JSON.stringify({ name, isShort, seed, tempDirectory }),
    ];
    const child = spawn(process.execPath, args, { env, stdio: "inherit", timeout, killSignal: "SIGKILL" });
    const [status, signal] = await once(child, "exit");
    if (signal)
      console.log(
        `FAILED  ${name}: ${child.killed ? `timed out after ${timeout / 1000} s` : `terminated by ${signal}`}`,
      );
    if (status !== 0) failedNames.push(name);
  });
  rmSync(tempDirectory, { recursive: true });

  if (failedNames.length === 0) return console.log(`\nEvery scenario passed, with seed ${seed}.`);
  console.log(
    `\nTo repeat the failed scenarios: npm run load -- ${isShort ? "--short " : ""}--seed ${seed} ${failedNames.join(" ")}`,
  );
  process.exitCode = 1;
}

let options;
try {
  options = parseOptions();
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}
if (options.help) console.log(USAGE);
else await runScenarios(options);
