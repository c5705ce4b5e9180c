// Reads chat messages from the terminal or from a pipe.
import { createInterface } from "node:readline";
import { canPrompt } from "../dialog.ts";
import { handleInterrupt } from "../exit.ts";
import { applyStyle } from "../terminal.ts";

/** Lines that arrive within this interval are treated as pasted, and form one message. */
const PASTE_GAP_MS = 20;

/** Yields messages until the end of input, or until `signal` aborts. From a pipe, each line is a message. */
export async function* readMessages(signal: AbortSignal, getCompletions: () => string[]): AsyncGenerator<string> {
  if (!canPrompt()) return yield* createInterface({ input: process.stdin, signal });
  const history: string[] = [];
  while (!signal.aborted) {
    const message = await readMessage(history, getCompletions(), signal);
    if (message === undefined) return;
    yield message;
  }
}

/** The readline interface is closed after each message, so that approval prompts can use the terminal. */
function readMessage(history: string[], completions: string[], signal: AbortSignal): Promise<string | undefined> {
  const reader = createInterface({
    input: process.stdin,
    output: process.stderr,
    prompt: `${applyStyle("cyan", ">", process.stderr)} `,
    completer: (line: string) => [completions.filter((command) => line !== "" && command.startsWith(line)), line],
    history,
    signal,
  });
  const lines: string[] = [];
  let message: string | undefined;
  let timer: NodeJS.Timeout | undefined;

  reader.on("line", (line) => {
    lines.push(line);
    clearTimeout(timer);
    timer = setTimeout(() => {
      // If the pasted text has no final newline, the message continues until Enter.
      if (reader.line !== "") return;
      message = lines.join("\n");
      reader.close();
    }, PASTE_GAP_MS);
  });
  reader.on("SIGINT", () => {
    if (reader.line === "" && lines.length === 0) return handleInterrupt();
    message = "";
    reader.close();
  });
  reader.prompt();
  return new Promise((resolve) =>
    reader.on("close", () => {
      clearTimeout(timer);
      if (!message && lines.length === 0) process.stderr.write("\n");
      resolve(message);
    }),
  );
}
