import type { Client } from "../client/client.ts";
import type { Prompt } from "../protocol/types.ts";
import { getErrorMessage } from "../util/errors.ts";
import type { Toolbox } from "./toolbox.ts";

/** `path` is "/SERVER/NAME". */
export type ServerPrompt = { path: string; client: Client; prompt: Prompt };

/** Lists the prompts of all servers in `toolbox`. A server whose request fails is skipped with a warning. */
export async function listPrompts(toolbox: Toolbox, signal: AbortSignal): Promise<ServerPrompt[]> {
  const lists = [...toolbox.clients].map(async ([server, client]) => {
    try {
      const { prompts } = client.capabilities.prompts ? await client.listPrompts({}, { signal }) : { prompts: [] };
      return prompts.map((prompt) => ({ path: `/${server}/${prompt.name}`, client, prompt }));
    } catch (error) {
      if (signal.aborted) throw error;
      toolbox.warn(`${server}: prompts/list failed. ${getErrorMessage(error)}`);
      return [];
    }
  });
  return (await Promise.all(lists)).flat();
}
