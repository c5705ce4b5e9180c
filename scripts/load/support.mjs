import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { connect } from "../../dist/index.js";

const SERVER = fileURLToPath(new URL("server.mjs", import.meta.url));

export const MB = 1024 * 1024;
export const formatMegabytes = (bytes) => `${(bytes / MB).toFixed(1)} MB`;

let serverPem;

/** Returns the key and the self-signed certificate of every HTTP/2 server that this process starts. */
function getServerPem() {
  const args = "req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=load -addext subjectAltName=IP:127.0.0.1";
  serverPem ??= execFileSync("openssl", args.split(" "), { encoding: "utf8", stdio: "pipe" });
  return serverPem;
}

/** Returns the `server` argument for `connect`. */
function getHttpServer({ protocol }, port) {
  if (protocol !== "h2") return { url: `http://127.0.0.1:${port}/mcp` };
  const pem = getServerPem();
  return { url: `https://127.0.0.1:${port}/mcp`, tls: { ca: pem.slice(pem.indexOf("-----BEGIN CERTIFICATE")) } };
}

/** Returns a generator of numbers in [0, 1), whose sequence depends only on `seed`. */
export function createSeededRandom(seed) {
  let drawCount = 0;
  return () => createHash("sha256").update(`${seed}/${drawCount++}`).digest().readUInt32BE() / 2 ** 32;
}

/** Returns the reachable heap and external memory after garbage collection. */
export function measureLiveBytes() {
  // Buffers that one collection finds unreachable are counted as freed only after the next.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

export function assertMemoryGrowth(baselineBytes, maxGrowthBytes, currentBytes = measureLiveBytes()) {
  assert(
    currentBytes - baselineBytes < maxGrowthBytes,
    `Memory grew by ${formatMegabytes(currentBytes - baselineBytes)}; the limit is ${formatMegabytes(maxGrowthBytes)}.`,
  );
  return `memory grew by ${formatMegabytes(currentBytes - baselineBytes)}`;
}

/** Calls `task(index)` `count` times, with at most `concurrency` calls pending. */
export async function runConcurrently(count, concurrency, task) {
  let nextIndex = 0;
  async function runWorker() {
    while (nextIndex < count) await task(nextIndex++);
  }
  await Promise.all(Array.from({ length: concurrency }, runWorker));
}

const getServerArgs = ({ era, reply, schema }) => [SERVER, era, reply, ...(schema ? [schema] : [])];

export async function startHttpServer(setup) {
  const env = { ...process.env, LOAD_SERVER_PEM: setup.protocol === "h2" ? getServerPem() : undefined };
  const child = spawn(process.execPath, getServerArgs(setup), { env, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const [port] = await once(child.stdout, "data");
  async function stop() {
    child.kill("SIGKILL");
    await exited;
  }
  return { port: Number(port), exited, stop };
}

export async function listenOnLoopback(setup, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return getHttpServer(setup, server.address().port);
}

/** Starts the server if it uses HTTP, and calls `callback` with the `server` argument for `connect`. */
export async function withServer(setup, callback) {
  if (setup.reply === "stdio") return callback({ command: process.execPath, args: getServerArgs(setup) });
  const { port, stop } = await startHttpServer(setup);
  try {
    return await callback(getHttpServer(setup, port));
  } finally {
    await stop();
  }
}

export async function withConnection(server, options, callback) {
  const client = await connect(server, { onWarning() {}, ...options });
  try {
    return await callback(client);
  } finally {
    await client.close();
  }
}

export const withClient = (setup, options, callback) =>
  withServer(setup, (server) => withConnection(server, options, callback));

export async function callTool(client, name, args = {}, options = {}) {
  const { content } = await client.callTool({ name, arguments: args }, options);
  return content[0]?.text;
}

export async function assertEcho(client, tag, args) {
  assert.equal(
    await callTool(client, "echo", { tag, ...args }),
    tag,
    `The response to "${tag}" has another call's tag.`,
  );
}

export const getServerUsage = async (client) => JSON.parse(await callTool(client, "usage"));
