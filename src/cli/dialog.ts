import type * as Clack from "@clack/prompts";
import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import { escapeToLine } from "../util/text.ts";
import { handleInterrupt } from "./exit.ts";
import { setStderrPaused } from "./terminal.ts";

export type Prompts = typeof Clack;

/** Spread into the options of each prompt. */
export interface PromptIo {
  input: NodeJS.ReadStream;
  output: NodeJS.WriteStream;
  signal: AbortSignal | undefined;
}

export function canPrompt(): boolean {
  // Reading `process.stdin` creates a stream, so that check is second.
  return process.stderr.isTTY === true && process.stdin.isTTY === true;
}

let queue: Promise<unknown> = Promise.resolve();

/**
 * Runs `dialog` with exclusive use of the terminal, in call order. Esc and `signal` cancel a prompt (`clack.isCancel`).
 * Ctrl-C cancels it and then calls `handleInterrupt`.
 */
export function runDialog<T>(dialog: (clack: Prompts, io: PromptIo) => Promise<T>, signal?: AbortSignal): Promise<T> {
  const result = queue.then(async () => {
    const clack = await import("@clack/prompts");
    signal?.throwIfAborted();
    process.stdin.on("keypress", handleKeypress);
    setStderrPaused(true);
    try {
      return await dialog(clack, { input: process.stdin, output: process.stderr, signal });
    } finally {
      setStderrPaused(false);
      process.stdin.off("keypress", handleKeypress);
    }
  });
  queue = result.catch(() => {});
  return result;
}

function handleKeypress(character: string | undefined): void {
  // Deferred until the prompt has handled the key and restored the cursor.
  if (character === "\x03") process.nextTick(handleInterrupt);
}

/** Prompts for the value of `input`, a member of "inputs" in a VS Code config file. */
export function promptForInput(input: JsonObject, serverName: string): Promise<string | symbol> {
  const message = escapeToLine(`${serverName}: ${input.description ?? input.id}`);
  const initialValue = typeof input.default === "string" ? input.default : undefined;
  return runDialog(async (clack, io) => {
    if (Array.isArray(input.options) && input.options.length > 0) {
      const options = input.options.map((option) => {
        const { value, label = value }: JsonObject = isObject(option) ? option : { value: option };
        return { value: String(value), label: escapeToLine(label) };
      });
      return clack.select({ ...io, message, options, initialValue });
    }
    if (input.password) return (await clack.password({ ...io, message })) || (initialValue ?? "");
    return clack.text({ ...io, message, initialValue: initialValue && escapeToLine(initialValue) });
  });
}
