// Parses the chat commands that send a server's prompt: /NAME or /SERVER/NAME, followed by key=value arguments.
import type { ServerPrompt } from "../../bridge/prompts.ts";
import type { Limits } from "../../protocol/limits.ts";
import type { PromptMessage } from "../../protocol/types.ts";
import { UsageError } from "../../util/errors.ts";
import { formatUnknownName } from "../../util/suggestions.ts";
import { addUsage, getPromptSchema } from "../arguments/describe.ts";
import { coerceArguments, readArguments } from "../arguments/parse.ts";

export async function expandPrompt(
  line: string,
  prompts: ServerPrompt[],
  limits: Partial<Limits> | undefined,
  signal: AbortSignal,
): Promise<PromptMessage[]> {
  const { path, client, prompt, command } = findPrompt(line, prompts);
  const schema = getPromptSchema(prompt);
  try {
    const words = splitArguments(line.slice(command.length).trim(), Object.keys(schema.properties as object));
    const rawArguments = await readArguments(words, undefined, limits);
    const args = (await coerceArguments(rawArguments, schema)) as Record<string, string>;
    return (await client.getPrompt({ name: prompt.name, arguments: args }, { signal })).messages;
  } catch (error) {
    throw addUsage(error, path, schema);
  }
}

/** A prompt's name may contain spaces, so the longest `command` that is a prefix of `line` is selected. */
function findPrompt(line: string, prompts: ServerPrompt[]): ServerPrompt & { command: string } {
  const [first, second] = prompts
    .flatMap((entry) => [entry.path, `/${entry.prompt.name}`].map((command) => ({ ...entry, command })))
    .filter(({ command }) => line.startsWith(command) && /^(\s|$)/.test(line.slice(command.length)))
    .sort((a, b) => b.command.length - a.command.length);
  if (!first) {
    const paths = prompts.map(({ path }) => path);
    const message = formatUnknownName("prompt", line.split(/\s/)[0] as string, paths);
    throw new UsageError(`${message}\nType /help for other commands. To send text that starts with "/", indent it.`);
  }
  if (second?.command !== first.command) return first;
  throw new UsageError(`Several servers have the prompt ${first.command}. Type ${first.path} or ${second.path}.`);
}

/** Splits `text` into key=value words. A value may be quoted. If `names` has one element, its key is optional. */
export function splitArguments(text: string, names: string[]): string[] {
  if (names.length === 1 && text !== "" && !text.startsWith(`${names[0]}=`)) return [`${names[0]}=${text}`];
  const words = text.match(/[^\s=]+=(?:"[^"]*"|'[^']*')(?!\S)|\S+/g) ?? [];
  return words.map((word) => word.replace(/^([^=]+=)(["'])(.*)\2$/s, "$1$3"));
}
