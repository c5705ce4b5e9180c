import type { Command } from "commander";
import { runWithClient } from "../connection.ts";
import { addClientFlags, addExamples, type ClientFlags } from "../options.ts";
import { printJson, writeStdout } from "../terminal.ts";

export function registerCommand(program: Command): void {
  const command = program.command("ping").description("Check that a server responds, and time one round trip.");
  addClientFlags(command).option("--json", "print { roundTripMs }").action(pingServer);
  addExamples(command, "erawire ping -s demo");
}

function pingServer(flags: ClientFlags): Promise<void> {
  return runWithClient(flags, async (client, signal) => {
    const startTime = performance.now();
    await client.ping({ signal });
    const roundTripMs = Number((performance.now() - startTime).toFixed(2));
    if (flags.json) printJson({ roundTripMs });
    else writeStdout(`The server responded in ${roundTripMs} ms.`);
  });
}
