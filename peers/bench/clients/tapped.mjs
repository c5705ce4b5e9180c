// The baseline client, connected to the server through `erawire tap`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { CLI } from "../measure.mjs";
import { openClient as openFloor } from "./floor.mjs";

export async function openClient(server, setup) {
  const tap = [CLI, "tap", "--record", setup.trace];
  if (!server.url) {
    return openFloor({ command: process.execPath, args: [...tap, "--", server.command, ...server.args] }, setup);
  }
  const child = spawn(process.execPath, [...tap, "--listen", "0", "-s", server.url]);
  process.on("exit", () => child.kill());
  const [url] = await once(child.stdout, "data");
  const client = await openFloor({ url: String(url).trim() }, setup);
  async function close() {
    await client.close();
    child.kill("SIGINT");
  }
  return { ...client, close };
}
