// Builds the one-line summary of a message's params or result.
import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import { METHODS } from "../protocol/methods.ts";
import { truncateText } from "../util/text.ts";

const MAX_SUMMARY_LENGTH = 120;
/** The members that hold the items of a list result. `METHODS` has no rows for roots/list and tasks/list. */
const LIST_FIELDS = [...METHODS.values().flatMap(({ list }) => (list ? [list.field] : [])), "roots", "tasks"];

export function truncateSummary(text: string): string {
  return truncateText(text, MAX_SUMMARY_LENGTH);
}

/** Summarizes any JSON value. A top-level string is not quoted. */
export function summarizeValue(value: unknown): string {
  if (value === undefined) return "";
  return truncateSummary(typeof value === "string" ? value : formatJsonPrefix(value, 0));
}

export function summarizeParams(method: string, params: JsonObject): string {
  if (isObject(params.inputResponses))
    return summarizeValues(params.name ?? params.uri ?? params.taskId, params.inputResponses);
  switch (method) {
    case "initialize":
      return summarizeValues(params.protocolVersion, summarizeImplementation(params.clientInfo));
    case "tools/call":
    case "prompts/get":
      return summarizeValues(params.name, params.arguments);
    case "events/poll":
    case "events/stream":
      return summarizeValues(
        params.name,
        params.arguments,
        params.cursor == null ? "from now" : `after ${summarizeValue(params.cursor)}`,
      );
    case "notifications/events/event":
      return summarizeValues(params.name, params.eventId, params.data);
    case "elicitation/create":
      return summarizeValues(params.message, params.url);
    case "notifications/progress":
      if (params.total === undefined) return summarizeValues(params.progress, params.message);
      return summarizeValues(`${summarizeValue(params.progress)}/${summarizeValue(params.total)}`, params.message);
    case "notifications/message":
      return summarizeValues(params.level, params.data);
    default: {
      const { _meta, ...rest } = params;
      const values = Object.values(rest);
      if (values.length === 0) return "";
      return summarizeValue(values.length === 1 && typeof values[0] === "string" ? values[0] : rest);
    }
  }
}

export function summarizeResult(result: unknown): string {
  if (!isObject(result)) return summarizeValue(result);
  if (result.resultType === "input_required") {
    const requests = isObject(result.inputRequests) ? Object.values(result.inputRequests).slice(0, 20) : [];
    return summarizeValues(...requests.filter(isObject).map(summarizeInputRequest));
  }
  if (result.protocolVersion !== undefined)
    return summarizeValues(result.protocolVersion, summarizeImplementation(result.serverInfo));
  if (Array.isArray(result.supportedVersions)) return summarizeValues(...result.supportedVersions.slice(0, 10));
  if (result.action !== undefined) return summarizeValues(result.action, result.content);
  const task = isObject(result.task) ? result.task : result;
  if (task.taskId !== undefined) return summarizeValues(task.status, task.taskId);

  const content = result.content ?? result.contents ?? result.messages;
  if (content !== undefined && !(Array.isArray(content) && content.length === 0)) return summarizeContent(content);
  if (isObject(result.skill)) return summarizeValue(result.skill.uri);
  const listField = LIST_FIELDS.find((member) => Array.isArray(result[member]));
  if (listField)
    return summarizeList(
      listField,
      result[listField] as unknown[],
      result.nextCursor != null || result.hasMore === true,
    );
  const { _meta, resultType, ...rest } = result;
  return Object.keys(rest).length === 0 ? "" : summarizeValue(rest.structuredContent ?? rest);
}

function summarizeInputRequest({ method, params }: JsonObject): string {
  return summarizeValues(method, isObject(params) ? params.message : undefined);
}

function summarizeList(field: string, items: unknown[], hasMore: boolean): string {
  const names = items
    .slice(0, 20)
    .map((item) => summarizeValue(isObject(item) ? (item.eventId ?? item.name ?? item.uri ?? item.taskId) : item));
  const heading = `${items.length} ${items.length === 1 ? field.slice(0, -1) : field}${hasMore ? " and more" : ""}`;
  return truncateSummary(names.length === 0 ? heading : `${heading}: ${names.join(", ")}`);
}

/** Summarizes MCP or Claude content blocks: the text of each block, or its type if it has no text. */
export function summarizeContent(content: unknown): string {
  const blocks = Array.isArray(content) ? content.slice(0, 20) : [content];
  return summarizeValues(
    ...blocks.map((block) => {
      const inner = isObject(block) && isObject(block.content) ? block.content : block;
      return isObject(inner) ? (inner.text ?? `[${summarizeValue(inner.mimeType ?? inner.type)}]`) : inner;
    }),
  );
}

export function summarizeValues(...values: unknown[]): string {
  let text = "";
  for (const value of values) {
    const summary = summarizeValue(value);
    text = text && summary ? `${text} ${summary}` : text || summary;
  }
  return truncateSummary(text);
}

function summarizeImplementation(implementation: unknown): string {
  return isObject(implementation) ? summarizeValues(implementation.name, implementation.version) : "";
}

/** Serializes `value` until MAX_SUMMARY_LENGTH is exceeded, so the cost does not depend on its size or depth. */
function formatJsonPrefix(value: unknown, usedLength: number): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, MAX_SUMMARY_LENGTH));
  if (!isObject(value) && !Array.isArray(value)) return String(value);
  const isArray = Array.isArray(value);
  let text = isArray ? "[" : "{";
  for (const key in value) {
    if (usedLength + text.length > MAX_SUMMARY_LENGTH) break;
    text += `${text.length > 1 ? "," : ""}${isArray ? "" : `${formatJsonPrefix(key, 0)}:`}`;
    text += formatJsonPrefix((value as JsonObject)[key], usedLength + text.length);
  }
  return text + (isArray ? "]" : "}");
}
