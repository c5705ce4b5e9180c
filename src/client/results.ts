// Validates that a result has the shape of its type. Harmless deviations are corrected in place.

import { isObject, type JsonObject, toObject } from "../jsonrpc/json.ts";
import { ErawireError, type Warn } from "../protocol/errors.ts";
import { removeNullMembers } from "../protocol/normalize.ts";
import type { CallToolResult, CompleteResult, GetPromptResult, ReadResourceResult } from "../protocol/types.ts";

export function toCallToolResult(result: JsonObject, warn: Warn): CallToolResult {
  removeNullMembers(result);
  // An `input_required` result in a legacy session must not become an empty success.
  if (result.content === undefined && (result.resultType ?? "complete") === "complete") {
    warn("missing_field", "A tools/call result has no content. Assuming an empty array.");
    result.content = [];
  }
  getValidArray(result, "content", isContentBlock);
  return result as CallToolResult;
}

export function toReadResourceResult(result: JsonObject): ReadResourceResult {
  removeNullMembers(result);
  getValidArray(result, "contents", isResourceContents);
  return result as ReadResourceResult;
}

export function toGetPromptResult(result: JsonObject): GetPromptResult {
  removeNullMembers(result);
  for (const message of Array.isArray(result.messages) ? result.messages : [])
    if (typeof message?.content === "string") message.content = { type: "text", text: message.content };
  getValidArray(result, "messages", (message) => isObject(message) && isContentBlock(message.content));
  return result as GetPromptResult;
}

export function toCompleteResult(result: JsonObject): CompleteResult {
  removeNullMembers(result);
  getValidArray(toObject(result.completion), "values", (value) => typeof value === "string");
  return result as CompleteResult;
}

export function getValidArray(result: JsonObject, key: string, isValidItem: (member: unknown) => boolean): unknown[] {
  const members = result[key];
  if (!Array.isArray(members))
    throw new ErawireError("invalid_response", `Invalid result: "${key}" is not an array.`, { result });
  const invalidIndex = members.findIndex((member) => !isValidItem(member));
  if (invalidIndex === -1) return members;
  throw new ErawireError("invalid_response", `Invalid result: ${key}[${invalidIndex}] is malformed.`, { result });
}

/** An unknown type is accepted, because a later revision may define it. */
function isContentBlock(block: unknown): boolean {
  if (!isObject(block)) return false;
  if (block.type === "text") return typeof block.text === "string";
  if (block.type === "image" || block.type === "audio") return typeof block.data === "string";
  if (block.type === "resource") return isResourceContents(block.resource);
  if (block.type === "resource_link") return typeof block.uri === "string";
  return typeof block.type === "string";
}

function isResourceContents(contents: unknown): boolean {
  return isObject(contents) && (typeof contents.text === "string" || typeof contents.blob === "string");
}
