// Opens a client connection with the options from the shared flags.
import { accessSync, constants, mkdirSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Client } from "../client/client.ts";
import type { ConnectOptions } from "../client/options.ts";
import type { NamedServer } from "../config/named-server.ts";
import type { Root } from "../protocol/input.ts";
import { DEFAULT_LIMITS, type Limits } from "../protocol/limits.ts";
import type { LogMessage } from "../protocol/types.ts";
import type { Observer } from "../protocol/wire-event.ts";
import type { RemoteSession } from "../sessions/remote-session.ts";
import { UsageError } from "../util/errors.ts";
import { escapeToLine } from "../util/text.ts";
import type { Frame } from "../wire/format.ts";
import type { ScriptedAnswers } from "./answers.ts";
import { canPrompt } from "./dialog.ts";
import { loadEra, saveEra } from "./era-cache.ts";
import { getStopSignal } from "./exit.ts";
import type { ClientFlags } from "./options.ts";
import { getSecrets, redactDiagnostic } from "./secrets.ts";
import { resolveServers } from "./servers.ts";
import { printDiagnostic, printWarning, showStatus } from "./terminal.ts";

/** Less than a distant round trip, and enough for a gateway to forward DELETE before it sees the connection close. */
const TERMINATE_TIMEOUT_MS = 25;

/** The requirements of a command that affect how it connects. */
interface CommandNeeds {
  /** It lists the tools, so tools/list is sent beside the probe. */
  needsTools?: boolean;
  /** It reports the server's era, so a remembered one is not used. */
  needsProbe?: boolean;
}

export interface Target extends NamedServer {
  /** Present for -s @NAME. */
  session?: RemoteSession;
  /** The targets of a command share one list. */
  answers?: ScriptedAnswers;
}

/** Like `resolveServers`, for a command that calls `connectToServer` and so can use sessions and --answer. */
export async function resolveTargets(flags: ClientFlags, count: "one" | "many" = "many"): Promise<Target[]> {
  const findSession = async (name: string) => (await import("./session-connection.ts")).findSession(name, flags);
  const targets: Target[] = await resolveServers(flags, count, findSession);
  if (!flags.answer) return targets;
  const answers = await (await import("./answers.ts")).readAnswers(flags.answer, flags.limit);
  return targets.map((target) => ({ ...target, answers }));
}

/** Connects to the single server in `flags`, runs `callback`, and closes the client. `signal` aborts on Ctrl-C. */
export async function runWithClient(
  flags: ClientFlags & CommandNeeds & { save?: string },
  callback: (client: Client, signal: AbortSignal, target: Target, tracing: Tracing) => Promise<void>,
): Promise<void> {
  // The --save directory is checked before any request is sent, so that an invalid path cannot lose a result.
  if (flags.save !== undefined) {
    mkdirSync(flags.save, { recursive: true });
    accessSync(flags.save, constants.W_OK);
  }
  const [target] = (await resolveTargets(flags, "one")) as [Target];
  // undici parses HTTP in WebAssembly, and at exit Node would wait 50 ms for the optimizing compiler to finish.
  if ("url" in target.server && !target.session) (await import("node:v8")).setFlagsFromString("--liftoff-only");
  const tracing = await startTracing(flags);
  let client: Client | undefined;
  try {
    client = await connectToServer(target, flags, tracing, { prefetchTools: flags.needsTools ?? false });
    const running = callback(client, getStopSignal(), target, tracing);
    await (target.session ? target.session.runUntilLost(running) : running);
  } finally {
    showStatus("");
    await client?.close();
    tracing.close();
  }
}

/** `overrides` takes precedence over the options derived from `flags` and the terminal. */
export async function connectToServer(
  target: Target,
  flags: ClientFlags & CommandNeeds,
  tracing: Tracing,
  overrides: ConnectOptions = {},
): Promise<Client> {
  const { server, session, answers } = target;
  const options = createCommandOptions(target, flags, tracing);
  if (session) {
    const { attachToSession } = await import("./session-connection.ts");
    return attachToSession(session, { ...options, ...overrides }, !answers && canPrompt());
  }
  if ("url" in server) options.auth = (await import("./auth.ts")).createAuthOptions(target, flags);
  // A pinned mode or transport neither needs the cache nor shows which era the server prefers.
  const cacheUrl =
    "url" in server && server.type !== "sse" && (flags.mode ?? "auto") === "auto" ? server.url : undefined;
  // A recording has the probe, so that it does not depend on earlier commands.
  if (cacheUrl && !flags.needsProbe && flags.record === undefined) options.preferredEra = loadEra(cacheUrl);
  const { connect } = await import("../client/connect.ts");
  const client = await connect(server, { ...options, ...overrides });
  // An entry that was used is not renewed, so that it expires. On HTTP+SSE an entry would save no request.
  if (cacheUrl && client.transport === "http" && client.era !== options.preferredEra) saveEra(cacheUrl, client.era);
  return client;
}

/** Returns the options that come from the flags and the terminal. */
export function createCommandOptions(target: Target, flags: ClientFlags, tracing: Tracing): ConnectOptions {
  const { name } = target;
  return {
    mode: flags.mode,
    signal: getStopSignal(),
    limits: getLimits(flags),
    secrets: getSecrets(),
    roots: flags.root?.map(toRoot),
    observer: tracing.createObserver(name),
    logLevel: flags.logLevel,
    onLog: flags.logLevel && ((message) => printLogMessage(name, message)),
    onWarning: ({ message }) => printWarning(`${name}: ${message}`),
    onElicit: createElicitationHandler(target),
  };
}

/** Without a handler, the elicitation capability is not declared. A session has already declared it. */
function createElicitationHandler({ name, session, answers }: Target): ConnectOptions["onElicit"] {
  if (answers) return (params) => answers.takeAnswer(name, params);
  if (canPrompt()) {
    return async (params, { signal }) => (await import("./elicit.ts")).promptForElicitation(name, params, signal);
  }
  return session && (async (params) => new (await import("./answers.ts")).ScriptedAnswers([]).takeAnswer(name, params));
}

export function getLimits({ timeout, limit, wire, record }: ClientFlags): Partial<Limits> {
  // Only a trace has a use for the response to DELETE.
  const limits = { terminateTimeoutMs: wire || record !== undefined ? undefined : TERMINATE_TIMEOUT_MS, ...limit };
  if (timeout === undefined) return limits;
  return { timeoutMs: timeout, totalTimeoutMs: Math.max(timeout, DEFAULT_LIMITS.totalTimeoutMs), ...limits };
}

function toRoot(path: string): Root {
  if (!statSync(path, { throwIfNoEntry: false })) throw new UsageError(`--root ${path}: no such directory.`);
  return { uri: pathToFileURL(path).href, name: basename(resolve(path)) };
}

function printLogMessage(server: string, { level, logger, data }: LogMessage): void {
  const source = escapeToLine(redactDiagnostic([server, logger, level].filter(Boolean).join(" ")));
  printDiagnostic("dim", `[${source}]`, typeof data === "string" ? data : JSON.stringify(data ?? null));
}

/** The output of --wire and --record. Several servers can share one instance. */
export interface Tracing {
  createObserver(name?: string): Observer | undefined;
  close(): void;
}

/** Call this after the servers are resolved, so that the secrets in their placeholders are redacted. */
export async function startTracing(flags: Partial<ClientFlags>, onFrame?: (frame: Frame) => void): Promise<Tracing> {
  if (!flags.wire && flags.record === undefined && !onFrame)
    return { createObserver: () => undefined, close: () => {} };
  const { observeWire } = await import("./tracing.ts");
  const wire = await observeWire(flags, getSecrets(), onFrame);
  const isSingleServer = (flags.server?.length ?? 0) + (flags.command?.length ? 1 : 0) === 1;
  return { createObserver: (name) => wire.getObserver(isSingleServer ? undefined : name), close: () => wire.close() };
}
