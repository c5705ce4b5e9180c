// Rules for basic/transports/streamable-http, "Request Metadata".

import { toArray } from "../../jsonrpc/json.ts";
import { META_PROTOCOL_VERSION } from "../../protocol/constants.ts";
import { EVENT_SUBSCRIPTION_METHODS, listMethods, METHODS } from "../methods.ts";
import { MODERN } from "../revision-set.ts";
import { ALL_TRANSPORTS, applyDefaults, type CheckResult, checkObligation, INTERNAL } from "../rule.ts";
import type { Request } from "../track/connection.ts";
import { RACE_WINDOW_MS } from "../track/events.ts";
import { findHeaderParameters } from "../track/tools.ts";
import { formatValue, getPath, isRedacted } from "../values.ts";

const PAGE = "basic/transports/streamable-http";

function isEncoded(header: string): boolean {
  return header.startsWith("=?base64?") && header.endsWith("?=");
}

function decodeHeader(header: string): string {
  return isEncoded(header) ? Buffer.from(header.slice("=?base64?".length, -2), "base64").toString() : header;
}

function needsEncoding(value: string): boolean {
  return /[^\t -~]|^[\t ]|[\t ]$/.test(value) || isEncoded(value);
}

/** Checks that the header `name` equals `value` from the body. The rule header-encoding checks its encoding. */
export function checkMirroredHeader(request: Request, name: string, value: unknown): CheckResult {
  const header = request.exchange?.headers[name.toLowerCase()];
  const isPrimitive = typeof value === "string" || typeof value === "boolean" || Number.isSafeInteger(value);
  if (!isPrimitive || request.isBatched) return undefined;
  if (header === undefined) return `${name} is missing`;
  const text = decodeHeader(header);
  if (text === String(value).toWellFormed() || (typeof value === "number" && text !== "" && Number(text) === value))
    return true;
  const isMisencoded = typeof value === "string" && needsEncoding(value) && (header === value || !isEncoded(header));
  if (isMisencoded || isRedacted(text) || isRedacted(value)) return undefined;
  return `${name} is ${formatValue(text)}, but the body has ${formatValue(value)}`;
}

/** The name of each Mcp-Param-* header of the called tool, with the argument that it must repeat. */
function getHeaderArguments({ tool, params }: Request): [string, unknown][] {
  return (tool?.headers ?? []).map(({ header, path }) => [header, getPath(params.arguments, ...path)]);
}

/** Returns the first violation, or else true if any check passed. */
function combineResults(results: CheckResult[]): CheckResult {
  return results.find((result) => typeof result === "string") ?? results.find((result) => result);
}

function checkVersionHeader(request: Request): CheckResult {
  const version = request.meta[META_PROTOCOL_VERSION];
  return typeof version === "string" ? checkMirroredHeader(request, "MCP-Protocol-Version", version) : undefined;
}

function checkMethodHeader(request: Request): CheckResult {
  return checkMirroredHeader(request, "Mcp-Method", request.method);
}

function checkNameHeader(request: Request): CheckResult {
  const member = METHODS.get(request.method)?.nameParam;
  return member && checkMirroredHeader(request, "Mcp-Name", request.params[member]);
}

/** The server may have changed a tool without a notification, unless it has only just listed it. */
function wasJustListed({ connection, method, frame }: Request): boolean {
  const page = connection.lists.get(method.replace(/\/.*/, "/list"))?.firstPage;
  return page !== undefined && frame.time - page.time <= RACE_WINDOW_MS;
}

/** Describes the first header of a modern request that is missing or does not match the body, if there is one. */
export function findHeaderMismatch(request: Request): string | undefined {
  if (request.connection.transport !== "http") return undefined;
  const results = [checkVersionHeader(request), checkMethodHeader(request), checkNameHeader(request)];
  const headerArguments = getHeaderArguments(request);
  if (headerArguments.length > 0 && wasJustListed(request))
    for (const [name, value] of headerArguments) results.push(checkMirroredHeader(request, name, value));
  return results.find((result) => typeof result === "string");
}

export const HEADERS = applyDefaults({ revisions: MODERN, transports: ["http"] }, [
  {
    name: "header-protocol-version",
    level: "must",
    section: `${PAGE}#protocol-version-header`,
    text: "Every request has an `MCP-Protocol-Version` header that matches the version in its `_meta`.",
    on: "request",
    check: checkVersionHeader,
  },
  {
    name: "header-method",
    level: "must",
    section: `${PAGE}#standard-request-headers`,
    text: "Every request has an `Mcp-Method` header that matches its method.",
    on: "request",
    check: checkMethodHeader,
  },
  {
    name: "header-name",
    level: "must",
    section: `${PAGE}#standard-request-headers`,
    text: "`tools/call`, `prompts/get` and `resources/read` have an `Mcp-Name` header that matches the name or the URI.",
    on: "request",
    check: checkNameHeader,
  },
  {
    name: "header-params",
    level: "must",
    section: `${PAGE}#custom-headers-from-tool-parameters`,
    text: "Each argument that the tool or the event type annotates with `x-mcp-header` is repeated in its `Mcp-Param-*` header.",
    on: "request",
    methods: ["tools/call", ...EVENT_SUBSCRIPTION_METHODS],
    check: (request) =>
      combineResults(getHeaderArguments(request).map(([name, value]) => checkMirroredHeader(request, name, value))),
  },
  {
    name: "header-params-omitted",
    level: "must",
    section: `${PAGE}#server-behavior-for-custom-headers`,
    text: "An argument that is missing or null has no `Mcp-Param-*` header.",
    on: "request",
    methods: ["tools/call", ...EVENT_SUBSCRIPTION_METHODS],
    check(request) {
      const headers = request.exchange?.headers;
      const omitted = getHeaderArguments(request).filter(([, value]) => value === undefined || value === null);
      return combineResults(omitted.map(([name]) => headers?.[name] === undefined || `${name} is present`));
    },
  },
  {
    name: "header-encoding",
    level: "must",
    section: `${PAGE}#value-encoding`,
    text: "A value that is not plain ASCII, has leading or trailing whitespace, or matches the encoded form is sent as `=?base64?…?=`.",
    on: "request",
    methods: listMethods((info) => info.nameParam),
    check(request) {
      const name = request.params[METHODS.get(request.method)?.nameParam as string];
      const results = [["mcp-name", name] as const, ...getHeaderArguments(request)].map(([header, value]) => {
        const actual = request.exchange?.headers[header];
        if (actual === undefined || typeof value !== "string" || !needsEncoding(value)) return undefined;
        return (isEncoded(actual) && actual !== value) || `${header} is ${formatValue(actual)}`;
      });
      return combineResults(results);
    },
  },
  {
    name: "header-mismatch-relists",
    level: "should",
    section: `${PAGE}#client-behavior`,
    text: "When a call is rejected because of its `Mcp-Param-*` headers, the client sends `tools/list` again.",
    on: "obligation",
    methods: ["relist-tools"],
    check: (outcome) => checkObligation(outcome, "no tools/list request followed this error"),
  },
  {
    name: "header-annotations",
    party: "server",
    level: "must",
    transports: ALL_TRANSPORTS,
    section: `${PAGE}#schema-extension`,
    text: "`x-mcp-header` is a unique header name, on a string, integer or boolean property that is reachable through `properties` only.",
    on: "result",
    methods: ["tools/list"],
    check({ result }) {
      const results = toArray(result.tools).map((tool) => {
        const parameters = findHeaderParameters(getPath(tool, "inputSchema"));
        if (typeof parameters !== "string") return parameters.length > 0 || undefined;
        return `in the tool ${formatValue(getPath(tool, "name"))}, ${parameters}`;
      });
      return combineResults(results);
    },
  },
  {
    name: "invalid-header-tool-dropped",
    level: "must",
    section: `${PAGE}#schema-extension`,
    text: "A tool with an invalid `x-mcp-header` is excluded from the list, and a warning should be logged.",
    hidden: "The application can still call a tool that the client excluded.",
  },
  {
    name: "header-names-case",
    level: "must",
    section: `${PAGE}#case-sensitivity`,
    text: "Header names are compared case-insensitively.",
    hidden: INTERNAL,
  },
]);
