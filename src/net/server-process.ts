// A server's process, and its shutdown (basic/transports/stdio, "Shutdown"):
//
//   close stdin --GRACE_MS--> SIGTERM --GRACE_MS--> SIGKILL --KILL_WAIT_MS--> done
//
// The shutdown is done as soon as no process is left. `#advanceShutdown` makes every transition, and `stop` polls it.
//
// Node-specific, and a port can skip them: `#stopAllSync`, `#readExitSync` and `readPipeSync`. An exiting Node process
// has no event loop, so they block and poll from the state that `stop` reached. A port calls `stop` before it exits.
import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readSync } from "node:fs";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import { signals as FATAL_SIGNALS, onExit } from "signal-exit";
import { sleep } from "../protocol/cancellation.ts";
import { ErawireError } from "../protocol/errors.ts";
import { getErrorMessage } from "../util/errors.ts";
import { withTimeout } from "../util/timers.ts";
import { hasRunningMember, readProcessEntry } from "./process-table.ts";

/** How long a server has to exit after its stdin closes, and again after SIGTERM. */
const GRACE_MS = 1_000;
const KILL_WAIT_MS = 100;
const POLL_MS = 10;
const READ_BYTES = 256 * 1024;
const IS_WINDOWS = process.platform === "win32";

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

type SpawnOptions = { env: NodeJS.ProcessEnv; cwd?: string };
type ShutdownEvent =
  { type: "eof"; from: "client" } | { type: "signal"; signal: NodeJS.Signals } | ({ type: "exit" } & Exit);

/** A child process and its descendants. Under `npx`, `uvx` or `sh`, the server is one of the descendants. */
export class ServerProcess {
  static readonly #running = new Set<ServerProcess>();
  static #removeExitHook: (() => void) | undefined;

  readonly child: ChildProcessWithoutNullStreams;
  readonly exited: Promise<Exit>;
  readonly #isGroupLeader: boolean;
  readonly #unsentSignals: NodeJS.Signals[] = ["SIGTERM", "SIGKILL"];
  /** The time at which the current shutdown state ends. */
  #deadline: number | undefined;
  #exitObserver: ((event: ShutdownEvent) => void) | undefined;

  /** `options.env` is the child's whole environment. */
  static async start(command: string, args: string[], options: SpawnOptions): Promise<ServerProcess> {
    // On Windows `npx` is a batch file. cross-spawn locates it and quotes its arguments.
    const spawnProcess = IS_WINDOWS ? (await import("cross-spawn")).spawn : spawn;
    try {
      // `detached` creates a process group, so that one signal reaches all descendants.
      const child = spawnProcess(command, args, { ...options, detached: !IS_WINDOWS, windowsHide: true });
      if (child.pid === undefined) await once(child, "spawn");
      return new ServerProcess(child, true);
    } catch (cause) {
      // `cause` is omitted, because it contains `args`, which can contain a secret.
      const reason = describeSpawnError(cause, command, options.cwd);
      throw new ErawireError("spawn_failed", `Could not start ${JSON.stringify(command)}: ${reason}`);
    }
  }

  /** Registers `child`, which is in this process's group, to be shut down if this process exits first. */
  static adopt(child: ChildProcess): ServerProcess {
    const server = new ServerProcess(child as ChildProcessWithoutNullStreams, false);
    void server.exited.then(() => server.#unregister());
    return server;
  }

  private constructor(child: ChildProcessWithoutNullStreams, isGroupLeader: boolean) {
    this.child = child;
    this.#isGroupLeader = isGroupLeader;
    this.exited = new Promise((resolve) => {
      child.once("exit", (code, signal) => resolve({ code, signal }));
      // cross-spawn reports a missing command with "error" instead of "exit".
      child.on("error", () => resolve({ code: 1, signal: null }));
    });
    // EPIPE is ignored, because the exit status is more informative.
    child.stdin.on("error", () => {});
    ServerProcess.#running.add(this);
    ServerProcess.#removeExitHook ??= onExit(() => ServerProcess.#stopAllSync());
  }

  /** `observer` receives the steps of the shutdown that runs when this process exits. */
  observeExitShutdown(observer: (event: ShutdownEvent) => void): void {
    this.#exitObserver = observer;
  }

  /** Runs the shutdown, and calls `onSignal` for each signal that it sends. */
  async stop(onSignal?: (signal: NodeJS.Signals) => void): Promise<Exit> {
    this.child.stdin.end();
    while (this.#advanceShutdown(onSignal)) {
      // No event reports the exit of a grandchild.
      await (this.#isReaped() ? sleep(POLL_MS) : withTimeout(POLL_MS, this.exited));
    }
    this.#unregister();
    return this.exited;
  }

  /** Sends `signal` to the process tree. Returns false if no process is left. Signal 0 only tests for that. */
  sendSignal(signal: NodeJS.Signals | 0): boolean {
    const pid = Number(this.child.pid);
    try {
      if (!IS_WINDOWS) return process.kill(this.#isGroupLeader ? -pid : pid, signal);
      if (this.#isReaped()) return false;
      return signal === 0 ? process.kill(pid, 0) : spawnSync("taskkill", ["/pid", `${pid}`, "/T", "/F"]).status === 0;
    } catch {
      return false;
    }
  }

  /** Sends the next signal if it is due. Returns false once the shutdown is done. */
  #advanceShutdown(onSignal?: (signal: NodeJS.Signals) => void): boolean {
    if (!this.#isTreeRunning()) return false;
    this.#deadline ??= performance.now() + GRACE_MS;
    if (performance.now() < this.#deadline) return true;
    const signal = this.#unsentSignals.shift();
    if (!signal || !this.sendSignal(signal)) return false;
    this.#deadline = performance.now() + (signal === "SIGTERM" ? GRACE_MS : KILL_WAIT_MS);
    onSignal?.(signal);
    return true;
  }

  #isReaped(): boolean {
    return this.child.exitCode !== null || this.child.signalCode !== null;
  }

  /** On Linux, signal 0 also succeeds for a zombie, and only the event loop reaps the child. */
  #isTreeRunning(): boolean {
    if (!this.sendSignal(0)) return false;
    if (process.platform !== "linux") return true;
    const pid = Number(this.child.pid);
    return readProcessEntry(pid)?.isZombie === false || hasRunningMember(pid);
  }

  /** Both members are null if the status cannot be known without the event loop. */
  #readExitSync(): Exit {
    const entry = this.#isReaped() ? undefined : readProcessEntry(Number(this.child.pid));
    if (!entry?.isZombie) return { code: this.child.exitCode, signal: this.child.signalCode };
    const signal = Object.entries(constants.signals).find(([, number]) => number === (entry.waitStatus & 0x7f))?.[0];
    return signal ? { code: null, signal: signal as NodeJS.Signals } : { code: entry.waitStatus >> 8, signal: null };
  }

  #unregister(): void {
    ServerProcess.#running.delete(this);
    if (ServerProcess.#running.size > 0) return;
    ServerProcess.#removeExitHook?.();
    ServerProcess.#removeExitHook = undefined;
  }

  static #stopAllSync(): void {
    // Removing the hook now would make signal-exit skip the next hook in its list.
    ServerProcess.#removeExitHook = undefined;
    // A second signal would end this process and leave the servers running.
    const ignoreSignal = (): void => {};
    for (const signal of FATAL_SIGNALS) process.on(signal, ignoreSignal);

    const servers = new Set(ServerProcess.#running);
    for (const server of servers) {
      if (server.child.stdin.writable) server.#reportEvent({ type: "eof", from: "client" });
      // Unlike `end`, this closes the descriptor before it returns.
      server.child.stdin.destroy();
    }
    while (servers.size > 0) {
      let hasOutput = false;
      for (const server of servers) {
        const isRunning = server.#advanceShutdown((signal) => server.#reportEvent({ type: "signal", signal }));
        // A server blocks when a pipe is full, and its last output belongs in the trace.
        for (const stream of [server.child.stdout, server.child.stderr]) hasOutput = readPipeSync(stream) || hasOutput;
        if (isRunning) continue;
        // The first read emptied each pipe, and the second reads EOF.
        for (const stream of [server.child.stdout, server.child.stderr]) readPipeSync(stream);
        servers.delete(server);
        server.#reportEvent({ type: "exit", ...server.#readExitSync() });
      }
      if (servers.size > 0 && !hasOutput) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
    }
    for (const signal of FATAL_SIGNALS) process.off(signal, ignoreSignal);
  }

  #reportEvent(event: ShutdownEvent): void {
    try {
      this.#exitObserver?.(event);
    } catch {
      // An exception from the observer must not interrupt the shutdown.
    }
  }
}

/** Emits the buffered data of a child's pipe without the event loop. Returns false if the pipe was empty. */
function readPipeSync(stream: Readable): boolean {
  if (stream.destroyed) return false;
  try {
    // Node has no public accessor for the descriptor, which is non-blocking.
    const { fd } = (stream as Readable & { _handle: { fd: number } })._handle;
    const buffer = Buffer.allocUnsafe(READ_BYTES);
    const byteCount = readSync(fd, buffer);
    if (byteCount > 0) stream.push(buffer.subarray(0, byteCount));
    while (stream.read() !== null);
    if (byteCount === 0) stream.destroy().emit("end");
    return byteCount > 0;
  } catch {
    // EAGAIN, or a listener threw.
    return false;
  }
}

function describeSpawnError(cause: unknown, command: string, cwd: string | undefined): string {
  if (cwd !== undefined && !existsSync(cwd)) return `its working directory ${JSON.stringify(cwd)} does not exist.`;
  const { code } = cause as NodeJS.ErrnoException;
  if (code === "EACCES") return "it is not executable. For a script, use its interpreter as the command.";
  if (code !== "ENOENT") return getErrorMessage(cause);
  if (command.includes(" ")) return "no such command. Pass the command and its arguments separately.";
  return "no such command. Check its spelling and your PATH.";
}
