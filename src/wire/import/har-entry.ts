// Reads one entry of an HTTP Archive (HAR 1.2), including the custom fields of Chrome and Playwright.
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { isObject, type JsonObject, toArray, toObject } from "../../jsonrpc/json.ts";
import type { HeaderMap, HttpVersion } from "../../protocol/wire-event.ts";

export interface HarEntry {
  /** In milliseconds since the epoch. */
  startTime: number;
  responseTime: number;
  endTime: number;
  method: string;
  url: URL;
  requestHeaders: HeaderMap;
  requestBody: string | undefined;
  /** Whether the request had a body that the archive lacks, or has only in part. */
  isRequestIncomplete: boolean;
  /** Undefined if no response arrived. */
  status: number | undefined;
  httpVersion: HttpVersion | undefined;
  responseHeaders: HeaderMap;
  responseBody: string;
  isResponseIncomplete: boolean;
  /** The browser's error, such as "net::ERR_ABORTED". */
  error: string | undefined;
}

/** Returns undefined if `value` lacks a time, a method or a URL. */
export function parseEntry(value: unknown): HarEntry | undefined {
  const entry = toObject(value);
  const request = toObject(entry.request);
  const response = toObject(entry.response);
  const startTime = Date.parse(toText(entry.startedDateTime) ?? "");
  const method = toText(request.method)?.trim().toUpperCase() ?? "";
  const url = URL.parse(toText(request.url) ?? "");
  if (Number.isNaN(startTime) || !/^[A-Z-]+$/.test(method) || !url) return undefined;

  const endTime = startTime + toSize(entry.time);
  const requestHeaders = toHeaderMap(request.headers);
  const requestBody = readPostData(toObject(request.postData));
  const requestSize = Math.max(toSize(request.bodySize), Number(requestHeaders["content-length"]) || 0);
  const content = toObject(response.content);
  const responseHeaders = toHeaderMap(response.headers);
  const contentText = readContent(content);
  const responseBody = contentText || readEventSourceMessages(entry._eventSourceMessages);
  const status = Math.trunc(toSize(response.status)) || undefined;
  const isEmpty = status === undefined || status === 202 || status === 204 || responseHeaders["content-length"] === "0";
  return {
    startTime,
    responseTime: Math.max(startTime, endTime - toSize(toObject(entry.timings).receive)),
    endTime,
    method,
    url,
    requestHeaders,
    requestBody,
    isRequestIncomplete: method === "POST" && (!requestBody || Buffer.byteLength(requestBody) < requestSize),
    status,
    httpVersion: toHttpVersion(toText(response.httpVersion) ?? ""),
    responseHeaders,
    responseBody,
    isResponseIncomplete:
      responseBody === "" ? !isEmpty : contentText !== "" && Buffer.byteLength(contentText) < toSize(content.size),
    error: toText(response._error ?? response._failureText),
  };
}

/** Returns the complete events of an SSE body. */
export function parseEvents(body: string): EventSourceMessage[] {
  const events: EventSourceMessage[] = [];
  createParser({ onEvent: (event) => events.push(event) }).feed(body);
  return events;
}

function readContent({ text, encoding }: JsonObject): string {
  const body = toText(text) ?? "";
  return encoding === "base64" ? Buffer.from(body, "base64").toString() : body;
}

function readPostData(postData: JsonObject): string | undefined {
  const fields = toPairs(postData.params).map(([name, value]) => `${name}=${value}`);
  return readContent(postData) || fields.join("&") || undefined;
}

/** Chrome stores the events of a stream in this field, and may have no body for it. */
function readEventSourceMessages(messages: unknown): string {
  let body = "";
  let lastEventId: unknown;
  for (const { eventName, eventId, data } of toArray(messages).filter(isObject)) {
    if (toText(eventName)) body += `event: ${eventName}\n`;
    // An event without an id has the id of the previous event.
    if (toText(eventId) && eventId !== lastEventId) body += `id: ${eventId}\n`;
    lastEventId = eventId;
    body += `data: ${(toText(data) ?? "").replaceAll("\n", "\ndata: ")}\n\n`;
  }
  return body;
}

/** Omits the pseudo-headers of HTTP/2, such as ":path". */
function toHeaderMap(headers: unknown): HeaderMap {
  const values = new Map<string, string[]>();
  for (const [name, value] of toPairs(headers)) {
    if (!name.startsWith(":")) values.getOrInsert(name.toLowerCase(), []).push(...value.split("\n"));
  }
  return Object.fromEntries(values.entries().map(([name, parts]) => [name, parts.join(", ")]));
}

function toHttpVersion(text: string): HttpVersion | undefined {
  if (/^http\/1\.1$/i.test(text)) return "1.1";
  return /^(?:h2|http\/2(?:\.0)?)$/i.test(text) ? "2" : undefined;
}

function toPairs(value: unknown): [string, string][] {
  return toArray(value)
    .filter(isObject)
    .map((pair) => [toText(pair.name) ?? "", toText(pair.value) ?? ""]);
}

function toText(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** HAR writes -1 for an unknown size or duration. A number in a string is accepted. */
function toSize(value: unknown): number {
  const number = typeof value === "number" || typeof value === "string" ? Number(value) : 0;
  return Number.isFinite(number) ? Math.max(number, 0) : 0;
}
