import type { Command } from "commander";
import { formatSignature, getPromptSchema } from "../arguments/describe.ts";
import { runWithClient } from "../connection.ts";
import { printListing } from "../listing.ts";
import { addClientFlags, addExamples, type ClientFlags } from "../options.ts";
import { printJson } from "../terminal.ts";

export function registerCommand(program: Command): void {
  const command = program.command("prompts").description("List a server's prompts.");
  addClientFlags(command).option("--json", "print { prompts }").action(listPrompts);
  addExamples(command, "erawire prompts -s demo");
}

function listPrompts(flags: ClientFlags): Promise<void> {
  return runWithClient(flags, async (client, signal) => {
    const { prompts } = await client.listPrompts({}, { signal });
    if (flags.json) printJson({ prompts });
    else printListing("prompts", prompts, (prompt) => formatSignature(prompt.name, getPromptSchema(prompt)));
  });
}
