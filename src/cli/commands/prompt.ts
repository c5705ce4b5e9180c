import type { Command } from "commander";
import { UsageError } from "../../util/errors.ts";
import { findByName } from "../../util/suggestions.ts";
import { escapeToLine } from "../../util/text.ts";
import { addUsage, getPromptSchema } from "../arguments/describe.ts";
import { addArgumentFlags, coerceArguments, readArguments } from "../arguments/parse.ts";
import { runWithClient } from "../connection.ts";
import { addContentFlags, type ContentFlags, renderBlock } from "../content.ts";
import { addClientFlags, addExamples, type ClientFlags } from "../options.ts";
import { showProgress } from "../progress.ts";
import { applyStyle, printJson, writeStdout } from "../terminal.ts";

type Flags = ClientFlags & ContentFlags & { args?: string };

export function registerCommand(program: Command): void {
  const command = program.command("prompt").description("Get a prompt.").argument("<prompt>", "the prompt's name");
  addContentFlags(addClientFlags(addArgumentFlags(command))).action(getPrompt);
  addExamples(command, "erawire prompt rewrite_note note_id=n1 tone=formal -s demo");
}

async function getPrompt(name: string, assignments: string[], flags: Flags): Promise<void> {
  const rawArguments = await readArguments(assignments, flags.args, flags.limit);
  for (const [key, value] of rawArguments.values) {
    if (typeof value !== "string") throw new UsageError(`Invalid argument ${key}: a prompt accepts only strings.`);
  }
  await runWithClient(flags, async (client, signal) => {
    const schema = getPromptSchema(findByName("prompt", name, (await client.listPrompts({}, { signal })).prompts));
    try {
      const params = { name, arguments: (await coerceArguments(rawArguments, schema)) as Record<string, string> };
      const result = await client.getPrompt(params, { signal, onProgress: showProgress });
      if (flags.json) return printJson(result);
      const messages = result.messages.map(
        ({ role, content }) => `${applyStyle("bold", `${escapeToLine(role)}:`)}\n${renderBlock(content, flags)}`,
      );
      writeStdout(messages.join("\n\n"));
    } catch (error) {
      throw addUsage(error, name, schema);
    }
  });
}
