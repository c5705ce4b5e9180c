// The runner's side of the adapter contract (conformance/ADAPTER.md).
import { once } from "node:events";
import { isObject, type JsonObject, parseJson } from "../jsonrpc/json.ts";
import { LineSplitter } from "../jsonrpc/lines.ts";
import { ServerProcess } from "../net/server-process.ts";
import { sleep } from "../protocol/cancellation.ts";
import { quoteTruncated } from "../protocol/errors.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import { withTimeout } from "../util/timers.ts";
import type { Command } from "./cases.ts";
import { createServerError, isServerCommand } from "./server-detection.ts";

const CONTRACT_VERSIONS: unknown[] = [1, 2];
/** How long a process may be silent before it is suspected of being a server. */
const SERVER_PROBE_DELAY_MS = 300;
const STDERR_TAIL_LENGTH = 2_000;

/** The members of the hello line. */
export type AdapterInfo = { name: string; version: string; supports: string[] };

export interface AdapterListener {
  onResponse(id: number, outcome: JsonObject): void;
  onEvent(name: string, params: unknown): void;
  /** The adapter has exited or violated the contract. */
  onFault(): void;
}

export class Adapter {
  info: AdapterInfo | undefined;
  /** The reason that this adapter can no longer be used. */
  fault: string | undefined;
  hasExited = false;
  stderr = "";
  listener: AdapterListener | undefined;
  readonly #process: ServerProcess;
  readonly #startup = Promise.withResolvers<void>();
  #lastId = 0;
  #isServer = false;

  /** Resolves with either `info` or `fault` set. Rejects if `command` cannot be spawned, or is a server. */
  static async start([command = "", ...args]: string[], timeoutMs: number, detectsServer = false): Promise<Adapter> {
    if (/^https?:\/\//i.test(command)) throw createServerError();
    const { ANTHROPIC_API_KEY: _, ...inheritedEnv } = process.env;
    // The cases are served on loopback, which a proxy could not reach.
    const env = { ...inheritedEnv, NO_PROXY: "127.0.0.1,localhost", no_proxy: "127.0.0.1,localhost" };
    const adapter = new Adapter(await ServerProcess.start(command, args, { env }));
    const started = withTimeout(timeoutMs, adapter.#startup.promise).then(() => {});
    if (detectsServer) await withTimeout(SERVER_PROBE_DELAY_MS, started);
    if (detectsServer && !adapter.info && !adapter.fault && (await isServerCommand(command, args, env, started)))
      adapter.#rejectServer();
    await started;
    if (!adapter.info) adapter.fail(`printed no hello line in ${timeoutMs / 1000} s; flush stdout or raise --timeout`);
    if (adapter.#isServer) {
      await adapter.stop();
      throw createServerError();
    }
    return adapter;
  }

  private constructor(process: ServerProcess) {
    this.#process = process;
    const { stdout, stderr } = process.child;
    const { maxMessageBytes } = DEFAULT_LIMITS;
    const lines = new LineSplitter(maxMessageBytes, {
      onLine: (text) => this.#handleLine(text),
      onOverflow: (head) => this.fail(`printed a line longer than ${maxMessageBytes} bytes: ${quoteTruncated(head)}`),
    });
    stdout.on("data", (chunk: Buffer) => this.fault ?? lines.push(chunk)).on("end", () => lines.end());
    stderr.setEncoding("utf8").on("data", (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_TAIL_LENGTH);
    });
    const closed = once(process.child, "close").catch(() => {});
    void process.exited.then(async ({ code, signal }) => {
      // The pipes may still contain output, but a child process of the adapter can keep them open indefinitely.
      await withTimeout(200, closed);
      this.hasExited = true;
      this.fail(signal ? `was terminated by ${signal}` : `exited with status ${code}`);
    });
  }

  /** Returns the id of the command, which its response repeats. */
  send(command: Command): number {
    const id = ++this.#lastId;
    this.#process.child.stdin.write(`${JSON.stringify({ id, ...command })}\n`);
    return id;
  }

  /** Stops the adapter's process for `durationMs`, as Ctrl-Z does. */
  async suspendProcess(durationMs: number): Promise<void> {
    this.#process.sendSignal("SIGSTOP");
    await sleep(durationMs);
    this.#process.sendSignal("SIGCONT");
  }

  fail(reason: string): void {
    if (this.fault) return;
    this.fault = `The adapter ${reason}.`;
    this.#startup.resolve();
    this.listener?.onFault();
  }

  /** Terminates the adapter and its child processes. */
  async stop(): Promise<void> {
    if (this.fault) this.#process.sendSignal("SIGKILL");
    await this.#process.stop();
    this.#process.child.stdout.destroy();
    this.#process.child.stderr.destroy();
  }

  #rejectServer(): void {
    this.#isServer = true;
    this.fail("is an MCP server");
  }

  #handleLine(text: string): void {
    if (this.fault || text.trim() === "") return;
    const line = parseJson(text.trim());
    if (!isObject(line)) {
      this.fail(`printed ${quoteTruncated(text)}, which is not a JSON object; write logs to stderr`);
    } else if (!this.info && line.jsonrpc) {
      this.#rejectServer();
    } else if (!this.info) {
      this.#handleHello(line, text);
    } else if (typeof line.event === "string") {
      this.listener?.onEvent(line.event, line.params ?? {});
    } else if (typeof line.id === "number" && isObject(line.error ?? line.result)) {
      this.listener?.onResponse(line.id, line.error ? { error: line.error } : { result: line.result });
    } else {
      const hint = `a response has its command's "id", and a "result" or "error" that is an object`;
      this.fail(`printed ${quoteTruncated(text)}, which is neither a response nor an event; ${hint}`);
    }
  }

  #handleHello({ contract, name, version, supports }: JsonObject, text: string): void {
    const isKnownContract = CONTRACT_VERSIONS.includes(contract);
    if (typeof contract === "number" && !isKnownContract) {
      this.fail(`implements contract ${contract}, but this runner supports only ${CONTRACT_VERSIONS.join(" and ")}`);
    } else if (!isKnownContract || typeof name !== "string" || !Array.isArray(supports)) {
      this.fail(`printed ${quoteTruncated(text)} instead of {"contract": 2, "name", "version", "supports"}`);
    } else {
      // Contract 1 requires every client to open the GET stream.
      const impliedFeatures = contract === 1 ? ["get-stream"] : [];
      this.info = { name, version: String(version ?? ""), supports: [...supports.map(String), ...impliedFeatures] };
      this.#startup.resolve();
    }
  }
}
