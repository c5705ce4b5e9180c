import { constants, homedir } from "node:os";
import { resolve } from "node:path";
import type { Command } from "commander";
import type { HttpServer, StdioServer } from "../../client/options.ts";
import type { NamedServer } from "../../config/named-server.ts";
import type { Limits } from "../../protocol/limits.ts";
import { getErrorMessage, UsageError } from "../../util/errors.ts";
import { escapeControlCharacters } from "../../util/text.ts";
import { type Recording, record } from "../../wire/recorder.ts";
import { setInterruptHandler, waitUntilStopped } from "../exit.ts";
import { addExamples, addServerFlags, parseLimit, parsePort, type ServerFlags } from "../options.ts";
import { getSecrets } from "../secrets.ts";
import { resolveServer } from "../servers.ts";
import { printWarning, writeStderr, writeStdout } from "../terminal.ts";

const FORWARDED_SIGNALS: NodeJS.Signals[] = ["SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR2"];

interface TapFlags extends ServerFlags {
  record: string;
  listen?: number;
  overwrite?: boolean;
  login: boolean;
  limit?: Partial<Limits>;
}

export function registerCommand(program: Command): void {
  const command = program
    .command("tap")
    .description(
      "Forward the traffic between any client and a server unchanged, and record it with secrets redacted. " +
        "For stdio, have the client launch this instead of the server. For HTTP, pass --listen and the server's URL.",
    );
  addServerFlags(command)
    .requiredOption("--record <file>", "the trace to write; if it exists, FILE-2 is written, and so on")
    .option("--overwrite", "replace FILE instead")
    .option("--listen <port>", "run an HTTP reverse proxy on loopback (0 selects a free port)", parsePort)
    .option("--no-login", "with --listen, do not use the login that erawire login stored")
    .option("--limit <name=number>", "with --listen, override maxMessageBytes", parseLimit)
    .action(runTap);
  addExamples(
    command,
    "erawire tap --record ~/files.jsonl -- npx -y @modelcontextprotocol/server-filesystem .",
    "erawire tap --record remote.jsonl --listen 4000 -s https://example.com/mcp",
  );
}

async function runTap(flags: TapFlags): Promise<void> {
  const { name, server, oauth, isToolEnabled } = await resolveServer(flags);
  if (isToolEnabled) {
    throw new UsageError(
      `The config of the server "${name}" restricts its tools, and tap forwards all traffic unchanged. ` +
        "Put tap in the entry's command instead, so that the host enforces the restriction.",
    );
  }
  const { maxMessageBytes, ...otherLimits } = flags.limit ?? {};
  if (Object.keys(otherLimits).length > 0 || (maxMessageBytes !== undefined && !("url" in server))) {
    throw new UsageError("tap accepts only --limit maxMessageBytes=NUMBER, and only for an HTTP server.");
  }
  if ("url" in server) {
    if (flags.listen === undefined) throw new UsageError("The server has a URL, so tap requires --listen PORT.");
    return tapUrl({ name, server, oauth }, flags.listen, flags);
  }
  if (flags.listen !== undefined) throw new UsageError("--listen requires a server URL. Omit it to tap on stdio.");
  return tapCommand(server, flags);
}

async function tapCommand(server: StdioServer, flags: TapFlags): Promise<void> {
  const { tapStdio } = await import("../../wire/tap/stdio.ts");
  // The host passes the server's `env` in this process's environment.
  const recording = startRecording(flags, process.env);
  // The server handles a closed stdout itself, as it would without the tap.
  process.stdout.removeAllListeners("error");
  const { sendSignal, exited } = tapStdio({ ...server, secrets: getSecrets() }, process, (event) => recording?.(event));
  setInterruptHandler(() => sendSignal("SIGINT"));
  for (const name of FORWARDED_SIGNALS) process.on(name, () => sendSignal(name));

  const { code, signal } = await exited.finally(() => recording?.close());
  process.exitCode = code ?? 128 + constants.signals[signal ?? "SIGKILL"];
  if (!signal) return;
  // Terminate with the server's signal, after all output has been flushed to the host.
  process.once("beforeExit", () => process.removeAllListeners(signal).kill(process.pid, signal));
}

async function tapUrl(target: NamedServer & { server: HttpServer }, port: number, flags: TapFlags): Promise<void> {
  const { server } = target;
  const [{ tapHttp }, { createAuthOptions }] = await Promise.all([
    import("../../wire/tap/http.ts"),
    import("../auth.ts"),
  ]);
  let recording: Recording | undefined;
  const proxy = await tapHttp(server, port, (event) => recording?.(event), {
    auth: flags.login ? createAuthOptions(target, flags) : undefined,
    maxMessageBytes: flags.limit?.maxMessageBytes,
    onWarning: printWarning,
  });
  // Register the secrets in the URL now, because the first request may be for another path, such as a login.
  recording = startRecording(flags, { url: String(server.url) });
  writeStdout(proxy.url);
  writeStderr("Connect the client to this URL. Press Ctrl-C to stop.");
  await waitUntilStopped();
  await proxy.close();
  recording?.close();
}

/** Prints a warning and returns undefined on failure, so that the host's server still works. */
function startRecording({ record: path, overwrite }: TapFlags, env: NodeJS.ProcessEnv): Recording | undefined {
  try {
    // A host starts the tap without a shell, so "~" is not yet expanded.
    const file = resolve(path.replace(/^~(?=[\\/])/, homedir));
    const ifExists = overwrite ? "overwrite" : "number";
    const recording = record(file, { env, secrets: getSecrets(), ifExists, onError: printWarning });
    writeStderr(`erawire tap: recording to ${escapeControlCharacters(recording.path)}`);
    return recording;
  } catch (error) {
    printWarning(`${getErrorMessage(error)} Traffic is forwarded but not recorded.`);
    return undefined;
  }
}
