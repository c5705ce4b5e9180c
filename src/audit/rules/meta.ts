// Rules for basic/index, "_meta".

import { isObject, toObject } from "../../jsonrpc/json.ts";
import {
  META_CLIENT_CAPABILITIES,
  META_CLIENT_INFO,
  META_LOG_LEVEL,
  META_PROTOCOL_VERSION,
  META_SERVER_INFO,
  TASKS_EXTENSION,
} from "../../protocol/constants.ts";
import { getRevisionsSince, MODERN } from "../revision-set.ts";
import { applyDefaults, INTERNAL } from "../rule.ts";
import {
  allowMissing,
  checkShape,
  expectMap,
  expectObject,
  OBJECT,
  OPTIONAL_OBJECT,
  OPTIONAL_STRING,
  STRING,
} from "../shape.ts";
import { formatValue, isRedacted } from "../values.ts";
import { LOG_LEVEL } from "./features.ts";

export const IMPLEMENTATION = expectObject({ name: STRING, version: STRING });
const TRACE_CONTEXT = expectObject({ tracestate: OPTIONAL_STRING, baggage: OPTIONAL_STRING });
const TRACEPARENT = /^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}(?:$|-)/;
export const CLIENT_CAPABILITIES = expectObject({
  roots: OPTIONAL_OBJECT,
  sampling: OPTIONAL_OBJECT,
  elicitation: OPTIONAL_OBJECT,
  experimental: OPTIONAL_OBJECT,
  extensions: allowMissing(expectMap(OBJECT)),
});

/** A fast path: almost every key is one of these, so it need not be parsed. */
const COMMON_KEYS = new Set([
  "progressToken",
  META_PROTOCOL_VERSION,
  META_CLIENT_CAPABILITIES,
  META_CLIENT_INFO,
  META_SERVER_INFO,
  TASKS_EXTENSION,
]);

function isMetaKey(key: string): boolean {
  if (COMMON_KEYS.has(key) || isRedacted(key)) return true;
  const slashIndex = key.indexOf("/");
  const labels = slashIndex < 0 ? [] : key.slice(0, slashIndex).split(".");
  const name = key.slice(slashIndex + 1);
  const hasValidLabels = labels.every((label) => /^[a-z]/i.test(label) && !/[^a-z\d-]|-$/i.test(label));
  return hasValidLabels && !/^[._-]|[^\w.-]|[._-]$/.test(name);
}

export const META = applyDefaults({ revisions: MODERN }, [
  {
    name: "meta-keys",
    party: "both",
    level: "must",
    revisions: getRevisionsSince("2025-06-18"),
    section: "basic/index#meta",
    text: "`_meta` is an object. Each key is an optional prefix of dotted labels and a slash, then a name that begins and ends with a letter or a digit.",
    on: "message",
    check({ json }) {
      const meta = toObject(json.params ?? json.result)._meta;
      if (meta === undefined) return undefined;
      if (!isObject(meta)) return `_meta is ${formatValue(meta)}`;
      for (const key in meta) if (!isMetaKey(key)) return `_meta has the key ${formatValue(key)}`;
      return true;
    },
  },
  {
    name: "meta-protocol-version",
    level: "must",
    section: "basic/index#meta",
    text: `Every request declares its revision in \`${META_PROTOCOL_VERSION}\`.`,
    on: "request",
    check: ({ meta }) => checkShape(STRING, meta[META_PROTOCOL_VERSION], "protocolVersion"),
  },
  {
    name: "meta-capabilities",
    level: "must",
    section: "basic/index#meta",
    text: `Every request declares the client's capabilities in \`${META_CLIENT_CAPABILITIES}\`.`,
    on: "request",
    check: ({ meta }) => checkShape(CLIENT_CAPABILITIES, meta[META_CLIENT_CAPABILITIES], "clientCapabilities"),
  },
  {
    name: "meta-client-info",
    level: "should",
    section: "basic/index#meta",
    text: `Every request includes the client's name and version in \`${META_CLIENT_INFO}\`, unless the client is configured not to.`,
    on: "request",
    check: ({ meta }) => checkShape(IMPLEMENTATION, meta[META_CLIENT_INFO], "clientInfo"),
  },
  {
    name: "meta-log-level",
    level: "must",
    section: "basic/index#meta",
    text: `\`${META_LOG_LEVEL}\` is one of the eight levels.`,
    on: "request",
    check: ({ meta }) =>
      meta[META_LOG_LEVEL] === undefined ? undefined : checkShape(LOG_LEVEL, meta[META_LOG_LEVEL], "logLevel"),
  },
  {
    name: "meta-trace-context",
    level: "must",
    section: "basic/index#meta",
    text: "`traceparent` has the W3C Trace Context format, and `tracestate` and `baggage` are strings.",
    on: "message",
    check({ meta: { traceparent, tracestate, baggage } }) {
      if (traceparent === undefined && tracestate === undefined && baggage === undefined) return undefined;
      const isValidParent = typeof traceparent === "string" && TRACEPARENT.test(traceparent);
      if (traceparent !== undefined && !isValidParent && !isRedacted(traceparent))
        return `traceparent is ${formatValue(traceparent)}`;
      return checkShape(TRACE_CONTEXT, { tracestate, baggage }, "_meta");
    },
  },
  {
    name: "extension-ids",
    party: "both",
    level: "must",
    section: "basic/versioning#extension-negotiation",
    text: "An extension is named like a `_meta` key, and has a prefix.",
    on: "message",
    check({ from, meta, json }) {
      const capabilities = from === "client" ? meta[META_CLIENT_CAPABILITIES] : toObject(json.result).capabilities;
      if (!isObject(capabilities)) return undefined;
      const names = Object.keys(toObject(capabilities.extensions));
      if (names.length === 0) return undefined;
      const invalidKey = names.find((name) => !name.includes("/") || !isMetaKey(name));
      return invalidKey === undefined || `an extension is named ${formatValue(invalidKey)}`;
    },
  },
  {
    name: "meta-reserved-keys",
    level: "must",
    revisions: getRevisionsSince("2025-06-18"),
    section: "basic/index#meta",
    text: "Nothing is assumed about the values of reserved `_meta` keys.",
    hidden: INTERNAL,
  },
  {
    name: "meta-reverse-dns",
    level: "should",
    revisions: getRevisionsSince("2025-11-25"),
    section: "basic/index#meta",
    text: "The prefix of a `_meta` key uses reverse DNS notation.",
    hidden: "Almost any label can be a top-level domain, so the order cannot be determined.",
  },
  {
    name: "server-info-inert",
    level: "should",
    section: "basic/index#meta",
    text: "The name and version that a server reports affect neither the client's behavior nor its trust decisions.",
    hidden: INTERNAL,
  },
]);
