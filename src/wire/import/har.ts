// An HTTP Archive from a browser or a proxy. It has the start and the end of each response, but not the time of each
// SSE event.
import { isObject, parseJson, toObject } from "../../jsonrpc/json.ts";
import { allocateChannel, type WireEvent } from "../../protocol/wire-event.ts";
import { getErrorMessage, UsageError } from "../../util/errors.ts";
import { extractMessages, isEventStream } from "../decoder.ts";
import type { CaptureSink, DocumentFormat } from "./capture.ts";
import { type HarEntry, parseEntry, parseEvents } from "./har-entry.ts";
import { type SelectedEntry, selectEntries } from "./har-selection.ts";

export const HAR: DocumentFormat = {
  name: "har",
  description: "HTTP Archive",
  omits: [],
  advice: "Export the archive with its content, after the page has sent an MCP request.",
  /** The archive is one JSON value, which is parsed in memory. */
  maxBytes: 256 * 1024 * 1024,
  isMatch: (head) => /^\s*\{\s*"log"\s*:\s*\{/.test(head),
  parseDocument,
};

interface TimedEvent {
  event: WireEvent;
  time: number;
}

function parseDocument(text: string, sink: CaptureSink): void {
  const selected = selectEntries(readEntries(text, sink));
  orderHandshakes(selected);
  const labels = assignLabels(selected);
  const lineChannels = new Map<string, number>();
  const events = selected.flatMap((entry, index) => {
    const server = labels.get(entry.serverKey);
    if (entry.lacksStream) {
      const channel = lineChannels.getOrInsertComputed(entry.url.href, allocateChannel);
      return [{ event: toLineEvent(entry, channel), time: entry.startTime, server }];
    }
    const channel = allocateChannel();
    const isOverlapped = (selected[index + 1]?.startTime ?? Infinity) < entry.endTime;
    return toExchangeEvents(entry, channel, isOverlapped).map((timedEvent) => ({ ...timedEvent, server }));
  });
  for (const { event, time, server } of events.sort((a, b) => a.time - b.time)) sink.emit(event, time, server);
}

function readEntries(text: string, sink: CaptureSink): HarEntry[] {
  let archive: unknown;
  try {
    archive = JSON.parse(text);
  } catch (error) {
    // The message of a syntax error may quote the text, which may contain a secret.
    const position = /line \d+ column \d+/.exec(getErrorMessage(error))?.[0];
    throw new UsageError(`it is not valid JSON${position ? ` at ${position}` : ""}. Export the archive again.`);
  }
  const values = isObject(archive) && isObject(archive.log) ? archive.log.entries : undefined;
  if (!Array.isArray(values)) throw new UsageError("it has no log.entries array, so it is not an HTTP Archive.");
  const entries: HarEntry[] = [];
  for (const [index, value] of values.entries()) {
    const entry = parseEntry(value);
    if (entry) entries.push(entry);
    else sink.reportDamage(`entry ${index + 1}`, "its startedDateTime, request.method or request.url is invalid");
  }
  return entries.sort((a, b) => a.startTime - b.startTime);
}

/**
 * An archive's durations are approximate, so `initialize` can appear to end after the next request has started. That
 * order would be a violation, which such times do not prove.
 */
function orderHandshakes(entries: SelectedEntry[]): void {
  for (const serverEntries of Map.groupBy(entries, ({ serverKey }) => serverKey).values()) {
    for (const [index, entry] of serverEntries.entries()) {
      const next = serverEntries[index + 1];
      if (!next || toObject(parseJson(entry.requestBody ?? "")).method !== "initialize") continue;
      entry.endTime = Math.min(entry.endTime, next.startTime);
      entry.responseTime = Math.min(entry.responseTime, entry.endTime);
    }
  }
}

/** Labels the servers if there are several. A label omits the path, which may contain a secret. */
function assignLabels(entries: SelectedEntry[]): Map<string, string> {
  const keys = new Set(entries.map(({ serverKey }) => serverKey));
  const labels = new Map<string, string>();
  if (keys.size === 1) return labels;
  for (const [host, hostKeys] of Map.groupBy(keys, (key) => URL.parse(key)?.host ?? "")) {
    for (const [index, key] of hostKeys.entries()) labels.set(key, index === 0 ? host : `${host}-${index + 1}`);
  }
  return labels;
}

/** Without the `endpoint` event, the auditor would apply the rules of Streamable HTTP, so the transport is omitted. */
function toLineEvent({ requestBody = "", isRequestIncomplete, status }: HarEntry, channel: number): WireEvent {
  if (!isRequestIncomplete && status === 202) return { type: "line", channel, from: "client", text: requestBody };
  return { type: "gap", channel, omitted: "messages", text: "An HTTP+SSE request failed, or its body is incomplete." };
}

/** `isOverlapped` is whether another request started before this exchange ended. */
function toExchangeEvents(entry: SelectedEntry, channel: number, isOverlapped: boolean): TimedEvent[] {
  const { method, status, httpVersion, responseHeaders, responseBody, error, startTime, responseTime, endTime } = entry;
  const events: TimedEvent[] = [];
  const addEvent = (time: number, event: WireEvent): void => void events.push({ event, time });
  addEvent(startTime, {
    type: "request",
    channel,
    method,
    url: entry.url.href,
    headers: entry.requestHeaders,
    body: entry.requestBody,
    purpose: entry.isOAuth ? "oauth" : undefined,
    omitted: entry.isRequestIncomplete ? "content" : undefined,
  });
  if (status) addEvent(responseTime, { type: "response", channel, status, headers: responseHeaders, httpVersion });

  const isStream = isEventStream(responseHeaders);
  // An archive that was exported during a transfer has the start of the JSON, and no error.
  const hasDeclaredLength = Number(responseHeaders["content-length"]) === Buffer.byteLength(responseBody);
  const mayBeIncomplete = entry.isResponseIncomplete || (/^\s*[{[]/.test(responseBody) && !hasDeclaredLength);
  const isIncomplete = mayBeIncomplete && (isStream || parseJson(responseBody) === undefined);
  if (isIncomplete) {
    const text = `The archive has ${responseBody === "" ? "none" : "only part"} of the response body.`;
    addEvent(responseTime, { type: "gap", channel, omitted: "messages", text });
  }
  const finalIndex = !isStream ? 0 : method === "POST" ? findFinalResponse(responseBody) : responseBody.length;
  if (finalIndex > 0) {
    const text = "The archive does not order these events relative to the requests that overlap them.";
    if (isOverlapped || method === "GET") addEvent(responseTime, { type: "gap", channel, omitted: "order", text });
    addEvent(responseTime, { type: "body", channel, text: responseBody.slice(0, finalIndex) });
  }
  const finalText = responseBody.slice(finalIndex);
  if (finalText !== "") addEvent(endTime, { type: "body", channel, text: finalText });

  if (error) addEvent(endTime, { type: "end", channel, by: error.includes("ABORTED") ? "client" : "network", error });
  // Without an error, the archive does not show whether a stream had ended when it was exported.
  else if (status && (!isStream || finalText !== "")) addEvent(endTime, { type: "end", channel, by: "server" });
  else
    addEvent(endTime, {
      type: "gap",
      channel,
      omitted: "messages",
      text: "The archive does not show how this exchange ended.",
    });
  return events;
}

/** Returns the index of the last event of an SSE body if that is a response, which ends the stream, or else its length. */
function findFinalResponse(body: string): number {
  let index = 0;
  for (const separator of body.trimEnd().matchAll(/\r\n\r\n|\n\n|\r\r/g)) index = separator.index + separator[0].length;
  const data = parseEvents(`${body.slice(index)}\n\n`)[0]?.data ?? "";
  const isResponse = extractMessages(parseJson(data)).some(({ kind }) => kind === "result" || kind === "error");
  return isResponse ? index : body.length;
}
