import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Server } from "../../../src/client/options.ts";

export type PeerName = "v2" | "v1" | "python" | "everything";
export type TransportName = "stdio" | "http" | "sse";

/** A Python interpreter that has the `mcp` package. Without it, its tests are skipped, except in CI. */
export const PYTHON = process.env.ERAWIRE_PYTHON;

export const DEMO_SERVER = {
  command: process.execPath,
  args: [fileURLToPath(new URL("../../../dist/cli.cjs", import.meta.url)), "demo-server"],
};

/** Returns the `server` argument for `connect`. An HTTP server from peers/servers is started first. */
export async function startPeer(name: PeerName, transport: TransportName): Promise<{ server: Server; stop(): void }> {
  if (name === "python" && !PYTHON) throw new Error("ERAWIRE_PYTHON is not set. Set it to a Python that has mcp.");
  const file = new URL(`../../servers/${name}.${name === "python" ? "py" : "mjs"}`, import.meta.url);
  const command = name === "python" ? PYTHON : process.execPath;
  const args = [fileURLToPath(file), transport];
  if (transport === "stdio") return { server: { command, args }, stop() {} };

  const child = spawn(command, args, { env: { PATH: process.env.PATH }, stdio: ["ignore", "pipe", "pipe"] });
  let stderr = "";
  child.stderr.on("data", (text) => {
    stderr += text;
  });
  const url = await new Promise<string>((resolve, reject) => {
    createInterface(child.stdout).on("line", (line) => line.startsWith("http://127.0.0.1:") && resolve(line));
    once(child, "close").then(() => reject(new Error(`${name} exited before it printed its URL:\n${stderr}`)), reject);
  });
  return { server: { url }, stop: () => void child.kill("SIGKILL") };
}
