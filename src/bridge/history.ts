// The signature of each thinking block covers `system`, `tools` and all earlier messages. The history is therefore
// append-only, except that messages may be removed from its end.
import type { BetaRequestToolAdditionBlock, BetaRequestToolRemovalBlock } from "@anthropic-ai/sdk/resources/beta";
import type * as Api from "@anthropic-ai/sdk/resources/messages";
import type { ModelRequest } from "./model.ts";
import { createTextBlock, getText } from "./text.ts";
import type { Offer, Toolbox } from "./toolbox.ts";

/** `path` has the format of the API's errors, such as "messages.2.content.0.content.1". */
type BlockPredicate = (block: Api.ContentBlockParam, path: string) => boolean;
type ToolChange = BetaRequestToolAdditionBlock | BetaRequestToolRemovalBlock;

/** These blocks are bound: they are valid only with the `tools` and the earlier messages of their own request. */
const BOUND_BLOCK_TYPES = new Set(["thinking", "redacted_thinking", "server_tool_use", "tool_search_tool_result"]);
const EPHEMERAL = { type: "ephemeral" } as const;

export class History {
  messages: Api.MessageParam[] = [];
  /** The number of replies appended, including any that were removed later. */
  replyCount = 0;
  readonly #toolbox: Toolbox;
  readonly #system: string | undefined;
  #prefix: { system: Api.TextBlockParam[]; tools: Api.ToolUnion[]; offers: Map<string, Offer> } | undefined;

  constructor(toolbox: Toolbox, system: string | undefined) {
    this.#toolbox = toolbox;
    this.#system = system;
  }

  /** If the tools have changed, the request ends with a system message of changes, which `appendReply` stores. */
  createRequest(maxTokens: number): ModelRequest {
    if (!this.#prefix || this.replyCount === 0) {
      const system = createTextBlock([this.#system, this.#toolbox.system].filter(Boolean).join("\n\n"));
      const { tools, offers } = this.#toolbox;
      this.#prefix = { system: [{ ...system, cache_control: EPHEMERAL }], tools, offers: new Map(offers) };
    }
    const { system, tools, offers } = this.#prefix;
    // The API accepts tool changes only after a user message, and while no tool search is pending.
    const canChangeTools = this.messages.at(-1)?.role === "user" && !this.#hasPendingSearch();
    const { removed, added } = canChangeTools ? this.#diffTools(offers) : { removed: [], added: [] };
    // A tool that is added in a message cannot use `defer_loading`, so a large change requires a new `tools` list.
    if (this.#toolbox.needsSearch(added)) {
      this.#toolbox.warn(`${added.length} tools changed, so earlier thinking blocks were removed from the history.`);
      this.removeBoundBlocks();
      return this.createRequest(maxTokens);
    }
    const changes: ToolChange[] = [];
    for (const name of removed) changes.push({ type: "tool_removal", tool: { type: "tool_reference", name } });
    for (const { definition } of added) {
      changes.push({ type: "tool_addition", tool: { type: "tool_definition", definition } });
    }
    const messages = [...this.messages];
    // The SDK has types for these blocks only on its beta endpoint.
    if (changes.length > 0) messages.push({ role: "system", content: changes as unknown as Api.TextBlockParam[] });
    // The breakpoint in `system` caches the prefix for all conversations. This one caches up to the last message.
    return { max_tokens: maxTokens, system, ...(tools.length > 0 && { tools }), messages, cache_control: EPHEMERAL };
  }

  /** Appends a reply together with the `results` of its calls, so that every tool_use has a tool_result. */
  appendReply(request: ModelRequest, content: Api.ContentBlockParam[], results?: Api.ToolResultBlockParam[]): void {
    if (content.length === 0) return;
    this.messages = [...request.messages, { role: "assistant", content }];
    if (results) this.messages.push({ role: "user", content: results });
    this.replyCount += 1;
  }

  appendQuestion(messages: Api.MessageParam[]): void {
    // Only tool results may follow a pending tool search.
    if (this.#hasPendingSearch()) this.removeBoundBlocks();
    this.messages = [...this.messages, ...messages];
  }

  /** The documented recovery when sent content must change. Also resets `tools`. Returns true if it removed any. */
  removeBoundBlocks(): boolean {
    const isUnbound = ({ type }: Api.ContentBlockParam): boolean => !BOUND_BLOCK_TYPES.has(type);
    const initialBlockCount = this.messages.flatMap(getBlocks).length;
    this.messages = this.messages
      .filter(({ role }) => role !== "system")
      .map((message) => ({ role: message.role, content: getBlocks(message).filter(isUnbound) }) as Api.MessageParam)
      .filter(({ content }) => content.length > 0);
    this.#prefix = undefined;
    return this.messages.flatMap(getBlocks).length < initialBlockCount;
  }

  /** Applies `replaceBlocks` to every message after the last reply. There are several if a request failed. */
  replacePendingBlocks(isSelected: BlockPredicate, note: string): boolean {
    let isChanged = false;
    for (let index = this.messages.length - 1; this.messages[index]?.role === "user"; index--) {
      if (this.replaceBlocks(index, isSelected, note)) isChanged = true;
    }
    return isChanged;
  }

  /** Replaces the selected blocks of user message `index` with `note`. Returns true if it replaced any. */
  replaceBlocks(index: number, isSelected: BlockPredicate, note: string): boolean {
    let isChanged = false;
    const visitBlocks = (blocks: Api.ContentBlockParam[], parentPath: string): Api.ContentBlockParam[] =>
      blocks.map((block, blockIndex) => {
        const path = `${parentPath}.content.${blockIndex}`;
        if (block.type === "tool_result" && Array.isArray(block.content)) {
          return { ...block, content: visitBlocks(block.content as typeof blocks, path) as Api.TextBlockParam[] };
        }
        if (!isSelected(block, path) || getText([block]) === note) return block;
        isChanged = true;
        return createTextBlock(note);
      });
    const message = this.messages[index];
    if (message?.role !== "user") return false;
    const content = visitBlocks(getBlocks(message), `messages.${index}`);
    this.messages = this.messages.with(index, { role: "user", content });
    return isChanged;
  }

  #diffTools(initialOffers: Map<string, Offer>): { removed: string[]; added: Offer[] } {
    const definitions = new Map<string, unknown>([...initialOffers].map(([name, offer]) => [name, offer.definition]));
    for (const message of this.messages.filter(({ role }) => role === "system")) {
      for (const { tool } of message.content as unknown as ToolChange[]) {
        if (tool.type === "tool_definition") definitions.set((tool.definition as Api.Tool).name, tool.definition);
        if (tool.type === "tool_reference") definitions.delete(tool.name);
      }
    }
    const { offers } = this.#toolbox;
    return {
      removed: [...definitions.keys()].filter((name) => !offers.has(name)),
      added: [...offers.values()].filter(({ definition }) => definitions.get(definition.name) !== definition),
    };
  }

  /** Whether a server_tool_use block has no result yet, as happens after `pause_turn`. */
  #hasPendingSearch(): boolean {
    const pendingIds = new Set<string>();
    for (const block of this.messages.flatMap(getBlocks)) {
      if (block.type === "server_tool_use") pendingIds.add(block.id);
      else if ("tool_use_id" in block) pendingIds.delete(block.tool_use_id);
    }
    return pendingIds.size > 0;
  }
}

export function getBlocks({ content }: Api.MessageParam): Api.ContentBlockParam[] {
  return typeof content === "string" ? [createTextBlock(content)] : content;
}
