// Handles the cases in which the loop stops without a complete answer.
import type { ContentBlockParam, ToolResultBlockParam, ToolUseBlockParam } from "@anthropic-ai/sdk/resources/messages";
import type { Reply } from "./model.ts";
import { createTextBlock } from "./text.ts";

export function describeStopReason({ stop_reason, stop_details }: Reply): string {
  if (stop_reason === "refusal") {
    const category = stop_details?.category ? ` (${stop_details.category})` : "";
    return `Claude declined${category}. ${stop_details?.explanation ?? "Try rephrasing the question."}`;
  }
  if (stop_reason === "max_tokens") return "The reply was truncated at maxTokens. Request less, or raise that limit.";
  if (stop_reason === "model_context_window_exceeded") {
    return "The reply was truncated because the model's context window is full. Start a new conversation.";
  }
  return `The reply is incomplete (stop_reason ${stop_reason}), so none of its calls ran. Try again.`;
}

/** Returns the blocks of an incomplete reply up to the last text block before its first tool_use. */
export function getCompletedBlocks(content: ContentBlockParam[]): ContentBlockParam[] {
  const firstCallIndex = content.findIndex(({ type }) => type === "tool_use");
  const leadingBlocks = firstCallIndex === -1 ? content : content.slice(0, firstCallIndex);
  return leadingBlocks.slice(0, leadingBlocks.findLastIndex(({ type }) => type === "text") + 1);
}

/**
 * Detects a retry loop, as when a server returns the same message for every exception. It counts only consecutive
 * turns in which all calls fail, so parallel failures, or failures that alternate with successes, are not a loop.
 */
export class FailureTracker {
  readonly #maxSameFailures: number;
  #toolNames: string[] = [];
  #failureKey = "";
  #turnCount = 0;

  constructor(maxSameFailures: number) {
    this.#maxSameFailures = maxSameFailures;
  }

  isBlocked(name: string): boolean {
    return this.#turnCount >= this.#maxSameFailures && this.#toolNames.includes(name);
  }

  /** When the count reaches `maxSameFailures`, appends a warning for the model to each of `results`. */
  recordTurn(toolUses: ToolUseBlockParam[], results: ToolResultBlockParam[]): void {
    const hasFailed = results.every(({ is_error }) => is_error);
    this.#toolNames = hasFailed ? toolUses.map(({ name }) => name) : [];
    const failureKey = hasFailed ? JSON.stringify([this.#toolNames, results.map(({ content }) => content)]) : "";
    this.#turnCount = failureKey === this.#failureKey ? this.#turnCount + 1 : 1;
    this.#failureKey = failureKey;
    if (!hasFailed || this.#turnCount !== this.#maxSameFailures) return;
    const warning = `This tool has failed in this way ${this.#turnCount} times. Do not call it again. Tell the user.`;
    for (const { content } of results) if (Array.isArray(content)) content.push(createTextBlock(warning));
  }
}
