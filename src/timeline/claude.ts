// Explains traffic with the Claude API, and groups each tool_use with its tools/call and its tool_result.
import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import { BoundedMap } from "../util/bounded-map.ts";
import type { Exchange, Payload } from "../wire/decoder.ts";
import { createEntry, type PartialEntry } from "./framing.ts";
import { TOPICS } from "./glossary.ts";
import { summarizeContent, summarizeValue, summarizeValues } from "./message-summary.ts";

export class ClaudeExplainer {
  readonly #toolUses = new BoundedMap<string, { seq: number; time: number }>();
  /** The content block that each response is streaming, and its concatenated deltas. */
  readonly #openBlocks = new WeakMap<Exchange, { block: JsonObject; streamedText: string }>();

  /** Returns the `seq` of the frame that completed the tool_use `toolUseId`. */
  getToolUseSeq(toolUseId: unknown): number | undefined {
    return typeof toolUseId === "string" ? this.#toolUses.get(toolUseId)?.seq : undefined;
  }

  explainPayload(payload: Payload): PartialEntry[] {
    const json = isObject(payload.json) ? payload.json : {};
    if (payload.from === "client") return this.#explainRequest(json, payload.text);

    const exchange = payload.exchange as Exchange;
    const openBlock = this.#openBlocks.get(exchange);
    if (json.type === "content_block_start" && isObject(json.content_block)) {
      this.#openBlocks.set(exchange, { block: json.content_block, streamedText: "" });
    } else if (json.type === "content_block_delta" && openBlock && isObject(json.delta)) {
      const delta = json.delta.text ?? json.delta.partial_json;
      if (typeof delta === "string") openBlock.streamedText += delta;
    } else if (json.type === "content_block_stop" && openBlock) {
      return this.#explainBlock(openBlock.block, openBlock.streamedText, payload);
    } else if (json.type === "message" && Array.isArray(json.content)) {
      return json.content.filter(isObject).flatMap((block) => this.#explainBlock(block, "", payload));
    } else if (isObject(json.error)) {
      const detail = summarizeValues(json.error.type, json.error.message);
      const entry = createEntry("server", "error", "error", TOPICS.claudeError, detail);
      return [{ ...entry, failed: true, text: payload.text }];
    }
    return [];
  }

  /** Each request repeats the whole conversation, so only its last message is explained. */
  #explainRequest({ messages, model }: JsonObject, text: string): PartialEntry[] {
    const lastMessage: unknown = Array.isArray(messages) ? messages.at(-1) : undefined;
    const content = isObject(lastMessage) ? lastMessage.content : undefined;
    const results = (Array.isArray(content) ? content : [])
      .filter(isObject)
      .filter((block) => block.type === "tool_result");
    if (results.length === 0) {
      const label = `messages ${summarizeValue(model)}`.trim();
      return [{ ...createEntry("client", "request", label, TOPICS.claudeRequest, summarizeContent(content)), text }];
    }
    return results.map((block) => {
      const toolUse = this.#toolUses.get(summarizeValue(block.tool_use_id));
      return {
        from: "client",
        kind: "result",
        label: `tool_result ${summarizeValue(block.tool_use_id)}`,
        detail: summarizeContent(block.content),
        topic: TOPICS.toolResult,
        request: toolUse,
        group: toolUse?.seq,
        failed: block.is_error === true,
        text: JSON.stringify(block),
      };
    });
  }

  #explainBlock(block: JsonObject, streamedText: string, { frame, exchange }: Payload): PartialEntry[] {
    const request = exchange?.request;
    if (block.type === "text") {
      const text = streamedText || (typeof block.text === "string" ? block.text : "");
      return [{ ...createEntry("server", "result", "text", TOPICS.claudeText, text), request, text }];
    }
    if (block.type !== "tool_use") return [];
    this.#toolUses.set(summarizeValue(block.id), { seq: frame.seq, time: frame.time });
    const detail = summarizeValues(block.name, streamedText || block.input);
    const entry = createEntry("server", "request", `tool_use ${summarizeValue(block.id)}`, TOPICS.toolUse, detail);
    return [{ ...entry, request, group: frame.seq, text: streamedText || undefined }];
  }
}
