// Prints a conversation: the model's text to stdout as it streams, and tool calls to stderr.
import type { Call } from "../../bridge/calls.ts";
import type { ConversationEvent, TokenUse } from "../../bridge/conversation.ts";
import { escapeToLine, truncateText } from "../../util/text.ts";
import { formatProgress } from "../progress.ts";
import { redactDiagnostic } from "../secrets.ts";
import { applyStyle, escapeForStdout, showStatus, writeStderr } from "../terminal.ts";

type CallOrResultEvent = Extract<ConversationEvent, { type: "call" | "result" }>;

export class Transcript {
  readonly #showsText: boolean;
  #isLineOpen = false;

  constructor(showsText: boolean) {
    this.#showsText = showsText;
  }

  printEvent(event: ConversationEvent): void {
    if (event.type === "text") this.#writeText(event.text);
    else this.endLine();
    if (event.type === "request") showStatus(dimText("Waiting for Claude…"));
    if (event.type === "progress") {
      showStatus(`${dimText(escapeToLine(getCallName(event.call)))} ${formatProgress(event.progress)}`);
    }
    for (const block of event.type === "reply" ? event.reply.content : []) {
      if (block.type !== "server_tool_use") continue;
      writeStderr(dimText(formatSingleLine(`⌕ searched the tools for ${JSON.stringify(block.input)}`)));
    }
    if (event.type === "call" || event.type === "result") writeStderr(formatCallEvent(event, process.stderr));
  }

  /** Call this before writing any other output, and after each question, even one that failed. */
  endLine(): void {
    showStatus("");
    if (this.#isLineOpen) process.stdout.write("\n");
    this.#isLineOpen = false;
  }

  #writeText(text: string): void {
    if (!this.#showsText || text === "") return;
    showStatus("");
    process.stdout.write(escapeForStdout(text));
    this.#isLineOpen = !text.endsWith("\n");
  }
}

export function dimText(text: string): string {
  return applyStyle("dim", text, process.stderr);
}

/** Calls run in parallel, so the line for a result repeats the name of its tool. */
export function formatCallEvent(event: CallOrResultEvent, stream: NodeJS.WriteStream, indent = 0): string {
  const name = getCallName(event.call);
  if (event.type === "call") {
    const line = formatSingleLine(`${name} ${JSON.stringify(event.call.arguments)}`, indent + 3);
    return `${applyStyle("cyan", "→", stream)} ${line}`;
  }
  const { content, is_error } = event.result;
  const blocks = Array.isArray(content) ? content : [];
  const parts = blocks.map((block) => (block.type === "text" ? block.text : `[${block.type}]`));
  const mark = is_error ? applyStyle("red", "✗", stream) : applyStyle("green", "←", stream);
  return `${mark} ${applyStyle("dim", formatSingleLine(`${name}: ${parts.join(" ")}`, indent + 3), stream)}`;
}

export function formatUsage({ input, cached, output }: TokenUse): string {
  const formatCount = (tokens: number): string => tokens.toLocaleString("en-US");
  return `${formatCount(input)} tokens in (${formatCount(cached)} cached), ${formatCount(output)} out`;
}

function getCallName({ server, tool }: Call): string {
  return server === undefined ? tool : `${server}/${tool}`;
}

/** Redacts and escapes `text`, and truncates it to the terminal's width minus `margin`. */
export function formatSingleLine(text: string, margin = 4): string {
  const width = Math.max(20, (process.stderr.columns || 120) - margin);
  return truncateText(escapeToLine(redactDiagnostic(text).slice(0, width * 10)), width);
}
