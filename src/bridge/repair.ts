// Removes content that the API rejected for a reason that cannot be checked locally, such as a corrupt image.
// Otherwise every later request would be rejected too.
import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { quoteTruncated } from "../protocol/errors.ts";
import type { ApiRejection } from "./api-errors.ts";
import { getBlocks, type History } from "./history.ts";
import type { ModelRequest } from "./model.ts";
import { getText } from "./text.ts";
import type { Offer, Toolbox } from "./toolbox.ts";

/** Shorter results are kept when a request is too large. */
const MIN_LARGE_TEXT_CHARS = 1_000;

/** Warns about each change. Returns true if the next request will differ from `request`. */
export function repairRequest(error: ApiRejection, request: ModelRequest, history: History, toolbox: Toolbox): boolean {
  const reason = `Claude's API returned the error ${quoteTruncated(error.message)}.`;
  const offer = findRejectedTool(error, request, toolbox);
  if (offer) {
    toolbox.withhold(offer, reason);
    if (error.kind === "tool") history.removeBoundBlocks();
    return true;
  }

  const firstChangedIndex = omitRejectedContent(error, history);
  if (firstChangedIndex !== undefined) {
    if (history.messages.slice(firstChangedIndex).some(({ role }) => role === "assistant")) history.removeBoundBlocks();
    toolbox.warn(`Part of a tool result was omitted. ${reason}`);
    return true;
  }

  // Some models and gateways reject tool changes in system messages.
  const hasToolChanges = request.messages.some(({ role }) => role === "system");
  if (error.kind !== "history" && !hasToolChanges) return false;
  const isChanged = history.removeBoundBlocks() || hasToolChanges;
  if (isChanged) toolbox.warn(`Any earlier thinking blocks were removed from the history. ${reason}`);
  return isChanged;
}

/** Returns the index of the first changed message, if any. Later replies have invalid signatures. */
function omitRejectedContent(rejection: ApiRejection, history: History): number | undefined {
  const note = `[Omitted, because Claude's API rejected it: ${rejection.message}]`;
  const isMedia = ({ type }: ContentBlockParam): boolean => type === "image" || type === "document";
  const isInToolResult = (_: ContentBlockParam, path: string): boolean => path.split(".content.").length > 2;

  if (rejection.kind === "media") {
    const isRejected = (_: ContentBlockParam, path: string): boolean => rejection.paths.includes(path);
    return [...history.messages.keys()].filter((index) => history.replaceBlocks(index, isRejected, note))[0];
  }
  if (rejection.kind === "message") {
    const { index } = rejection;
    if (history.replaceBlocks(index, isMedia, note) || history.replaceBlocks(index, isInToolResult, note)) return index;
  }
  if (rejection.kind === "size") {
    const isLarge = (block: ContentBlockParam, path: string): boolean =>
      isInToolResult(block, path) && (isMedia(block) || getText([block]).length >= MIN_LARGE_TEXT_CHARS);
    if (history.replacePendingBlocks(isLarge, `${note} Request less data.`)) return history.messages.length - 1;
  }
  return undefined;
}

/** Finds the tool that `rejection` refers to, either in `request.tools` or in a tool_addition block. */
export function findRejectedTool(rejection: ApiRejection, request: ModelRequest, toolbox: Toolbox): Offer | undefined {
  let definition: object | undefined;
  if (rejection.kind === "tool") definition = request.tools?.[rejection.index];
  if (rejection.kind === "message" && rejection.blockIndex !== undefined) {
    const message = request.messages[rejection.index];
    definition = Object(message && getBlocks(message)[rejection.blockIndex]).tool?.definition;
  }
  return toolbox.offers.get(Object(definition).name);
}
