import type { Command } from "commander";
import type { Change, SubscriptionFilter } from "../../protocol/types.ts";
import { escapeToLine } from "../../util/text.ts";
import { runWithClient } from "../connection.ts";
import { CliError, EXIT, waitUntilStopped } from "../exit.ts";
import { addClientFlags, addExamples, type ClientFlags } from "../options.ts";
import { OutputQueue } from "../output-queue.ts";
import { applyStyle, escapeForStdout, printWarning, writeStderr } from "../terminal.ts";

export function registerCommand(program: Command): void {
  const command = program
    .command("watch")
    .description("Print changes to a server's tools, prompts and resources, until Ctrl-C.")
    .argument("[uris...]", "resources whose contents to watch as well");
  addClientFlags(command).option("--json", "print one JSON object per line").action(watchChanges);
  addExamples(command, "erawire watch notes://n1 -s http://127.0.0.1:3000/mcp");
}

function watchChanges(uris: string[], flags: ClientFlags): Promise<void> {
  const output = new OutputQueue("stdout", (message) => {
    printWarning(message);
    process.exitCode = EXIT.failed;
  });
  function printChange(change: Change): void {
    const time = new Date().toISOString();
    if (flags.json) output.writeLine(escapeForStdout(JSON.stringify({ time, ...change })));
    else output.writeLine(`${applyStyle("dim", time)} ${formatChange(change)}`);
  }

  return runWithClient(flags, async (client, signal) => {
    const filter: SubscriptionFilter = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
    if (uris.length > 0) filter.resourceSubscriptions = uris;
    const { accepted } = await client.watch(filter, printChange, { signal });

    const watchedUris = accepted.resourceSubscriptions ?? [];
    for (const uri of uris) if (!watchedUris.includes(uri)) printWarning(`Subscription to ${uri} was not accepted.`);
    const watchedNames = [
      accepted.toolsListChanged && "tools",
      accepted.promptsListChanged && "prompts",
      accepted.resourcesListChanged && "resources",
      ...watchedUris,
    ].filter(Boolean);
    if (watchedNames.length === 0) throw new CliError("The server supports no change notifications.", EXIT.failed);
    writeStderr(`Watching ${escapeToLine(watchedNames.join(", "))}. Press Ctrl-C to stop.`);
    await waitUntilStopped();
  });
}

function formatChange(change: Change): string {
  if (change.type === "resource") return `${escapeToLine(change.uri)} changed`;
  if (change.type === "restored") return "connection restored; changes while disconnected were missed";
  return `the list of ${change.type} changed`;
}
