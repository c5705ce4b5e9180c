// Runs clients against one server in interleaved rounds, so that machine noise affects all of them equally.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { WORKLOADS } from "./workloads.mjs";

/** Much longer than any round, so only a hung process reaches it. */
const PROCESS_TIMEOUT_MS = 600_000;
const OPENSSL_ARGS = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem
  -subj /CN=bench -addext subjectAltName=IP:127.0.0.1`.split(/\s+/);

export const resolvePath = (relativePath) => fileURLToPath(new URL(relativePath, import.meta.url));
export const CLI = resolvePath("../../dist/cli.cjs");

// These would bias the comparison: only some clients use a proxy or pass them to the server, whose start they slow.
const EXCLUDED_VARIABLES = /^(https?_proxy|NODE_EXTRA_CA_CERTS|NODE_OPTIONS)$/i;
export const ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !EXCLUDED_VARIABLES.test(name)),
);

/** Spawns a Node process that exchanges lines on stdin and stdout, and exits when its stdin closes. */
export function spawnNode(args, variables) {
  const child = spawn(process.execPath, args, {
    env: { ...ENVIRONMENT, ...variables },
    stdio: ["pipe", "pipe", "inherit"],
    timeout: PROCESS_TIMEOUT_MS,
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const exited = once(child, "exit");
  const createProcessError = () => new Error(`Process exited early or with a nonzero status: node ${args.join(" ")}`);
  return {
    async request(value) {
      child.stdin.write(`${JSON.stringify(value)}\n`);
      return JSON.parse(await this.read());
    },
    async read() {
      const { done, value } = await lines.next();
      if (done) throw createProcessError();
      return value;
    },
    async end() {
      child.stdin.end();
      const [status] = await exited;
      if (status !== 0) throw createProcessError();
    },
  };
}

export async function withTempDirectory(callback) {
  const directory = mkdtempSync(join(tmpdir(), "erawire-bench-"));
  try {
    return await callback(directory);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

async function withHttpServer(args, callback) {
  const server = spawnNode(args);
  try {
    return await callback({ url: await server.read() });
  } finally {
    await server.end();
  }
}

/**
 * Starts the server if it uses HTTP, and calls `callback` with the `server` argument for `connect`. With TLS, the
 * second argument has the environment variable that makes a client trust the server's certificate.
 */
export function withServer({ era, reply, tools = 4 }, callback) {
  const args = [resolvePath("server.mjs"), era, reply, String(tools)];
  if (reply === "stdio") return callback({ command: process.execPath, args });
  if (reply === "json" || reply === "sse") return withHttpServer(args, callback);
  return withTempDirectory((directory) => {
    execFileSync("openssl", OPENSSL_ARGS, { cwd: directory, stdio: "pipe" });
    const variables = { NODE_EXTRA_CA_CERTS: join(directory, "cert.pem") };
    return withHttpServer([...args, directory], (server) => callback(server, variables));
  });
}

/** Calls `takeSample(name)` for each name in each round, in rotating order. Returns each name's samples, by round. */
export async function sampleInterleaved(names, rounds, takeSample) {
  const samples = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (let offset = 0; offset < names.length; offset++) {
      const name = names[(round + offset) % names.length];
      samples[name].push(await takeSample(name));
    }
  }
  return samples;
}

/** Returns each client's samples: `ms` and `cpuMs` per operation, and `peakMb`. */
export function measureClients(setup, clients, { rounds, duration, profile }) {
  const { work, era, reply } = setup;
  const { isColdStart, tools, durationFactor = 1 } = WORKLOADS[work];
  return withServer({ tools, ...setup }, async (server, variables) => {
    function startWorker(client) {
      const file = profile && resolvePath(`../results/${client}-${work}-${era}-${reply}.cpuprofile`);
      const workerSetup = JSON.stringify({ ...setup, client, server, profile: file });
      // A peer's fetch leaks signal listeners. Printing Node's warnings about them would slow that peer.
      return spawnNode(["--no-warnings", resolvePath("worker.mjs"), workerSetup], variables);
    }

    if (isColdStart) {
      return sampleInterleaved(clients, profile ? 1 : rounds, async (client) => {
        const worker = startWorker(client);
        const metrics = JSON.parse(await worker.read());
        await worker.end();
        return metrics;
      });
    }

    const workers = Object.fromEntries(clients.map((client) => [client, startWorker(client)]));
    // The warm-up is a number of calls, not a duration, so the clients can share the CPU during it.
    await Promise.all(clients.map((client) => workers[client].request(0)));
    // A client that finished its warm-up early may have closed its idle connection, so it reconnects untimed.
    for (const client of clients) await workers[client].request(0);
    const samples = await sampleInterleaved(clients, rounds, (client) =>
      workers[client].request(durationFactor * duration),
    );
    for (const client of clients) await workers[client].end();
    return samples;
  });
}
