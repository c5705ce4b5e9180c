// Rules for basic/versioning and server/discover, with each transport's "Backward Compatibility".
import {
  META_CLIENT_INFO,
  META_PROTOCOL_VERSION,
  MISSING_REQUIRED_CLIENT_CAPABILITY,
  UNSUPPORTED_PROTOCOL_VERSION,
} from "../../protocol/constants.ts";
import { getMethodRevisions } from "../methods.ts";
import { MODERN, STREAMABLE } from "../revision-set.ts";
import { applyDefaults, INTERNAL } from "../rule.ts";
import { checkShape, expectArray, expectObject, OBJECT, type Shape, STRING } from "../shape.ts";
import { RACE_WINDOW_MS, RESPONSE_TIMEOUT_MS } from "../track/events.ts";
import { formatValue, getPath } from "../values.ts";

const DISCOVER_RESULT = expectObject({ supportedVersions: expectArray(STRING), capabilities: OBJECT });
const ERROR_DATA = new Map<unknown, Shape>([
  [UNSUPPORTED_PROTOCOL_VERSION, expectObject({ supported: expectArray(STRING), requested: STRING })],
  [MISSING_REQUIRED_CLIENT_CAPABILITY, expectObject({ requiredCapabilities: OBJECT })],
]);

const MODERN_ONLY = "A client that does not fall back may support no legacy revision.";

export const VERSIONING = applyDefaults({ revisions: MODERN }, [
  {
    name: "no-fallback-from-modern",
    level: "should",
    section: "basic/versioning#backward-compatibility-with-initialization-based-versions",
    text: "When the probe gets a modern result or a modern error that lists no legacy revision, the client does not fall back to `initialize`.",
    on: "requestAfterProbe",
    check({ request, probeResponse: probe, frame }) {
      if (request.method !== "initialize")
        return getPath(request.meta, META_CLIENT_INFO, "name") === probe.clientName || undefined;
      const elapsedMs = frame.time - probe.answeredAt;
      // After a slow response the probe may have timed out, and a much later `initialize` is a new connection attempt.
      const mayHaveTimedOut = probe.answeredAt - probe.requestedAt > RACE_WINDOW_MS / 2 && elapsedMs <= RACE_WINDOW_MS;
      const isSameClient =
        getPath(request.params, "clientInfo", "name") === probe.clientName && elapsedMs < RESPONSE_TIMEOUT_MS;
      if (probe.hasLegacyVersion || mayHaveTimedOut || !isSameClient) return undefined;
      return "initialize was sent after a modern response to server/discover";
    },
  },
  {
    name: "version-from-supported",
    level: "should",
    section: "basic/versioning#protocol-version-negotiation",
    text: "Once the server has listed its versions, the client uses one of them.",
    on: "request",
    check({ connection, meta, method }) {
      const version = meta[META_PROTOCOL_VERSION];
      const { supported } = connection;
      if (!supported || connection.isShared || typeof version !== "string") return undefined;
      if (supported.versions.has(version)) return true;
      // Requests with the rejected version may have been in flight, and a probe may always be repeated.
      if (
        version === supported.rejectedVersion ||
        (method === "server/discover" && supported.rejectedVersion === undefined)
      )
        return undefined;
      return `protocolVersion ${formatValue(version)} is not in the server's list`;
    },
  },
  {
    name: "era-remembered",
    level: "should",
    transports: ["stdio"],
    section: "basic/versioning#backward-compatibility-with-initialization-based-versions",
    text: "A process that was detected as legacy is not probed again.",
    on: "request",
    methods: ["server/discover"],
    check({ connection: { probe, handshake, isServerModern } }) {
      if (probe === "none") return true;
      if (probe !== "rejected" || handshake !== "done" || isServerModern) return undefined;
      return "the server had already rejected server/discover and accepted initialize";
    },
  },
  {
    name: "no-removed-methods",
    level: "should",
    section: "changelog#major-changes",
    text: "Methods that the revision removed, such as `ping`, `logging/setLevel` and `resources/subscribe`, are not sent.",
    on: "message",
    check({ json: { method } }) {
      const methodRevisions = getMethodRevisions(method);
      return methodRevisions ? (methodRevisions & MODERN) !== 0 || `the method is ${method}` : undefined;
    },
  },
  {
    name: "no-responses",
    level: "must",
    section: "basic/transports/stdio#sending-messages",
    text: "The client sends no responses.",
    on: "message",
    check: ({ json }) =>
      (json.result === undefined && json.error === undefined) ||
      `the client responded to the id ${formatValue(json.id)}`,
  },
  {
    name: "no-requests",
    party: "server",
    level: "must",
    section: "basic/patterns/index",
    text: "The server sends no requests. It requests input with `input_required`.",
    on: "message",
    check: ({ json }) =>
      json.method === undefined || json.id === undefined || `the server sent the request ${formatValue(json.method)}`,
  },
  {
    name: "discover-result",
    party: "server",
    level: "must",
    section: "server/discover#discoverresult",
    text: "The result of `server/discover` lists the supported versions and the capabilities.",
    on: "result",
    methods: ["server/discover"],
    check: ({ result }) => checkShape(DISCOVER_RESULT, result, "result"),
  },
  {
    name: "error-data",
    party: "server",
    level: "must",
    section: "basic/versioning#protocol-version-negotiation",
    text: "Error -32022 has the supported versions and the requested version. Error -32021 lists the missing capabilities.",
    on: "error",
    check({ error }) {
      const shape = ERROR_DATA.get(error.code);
      return shape && checkShape(shape, error.data, "error.data");
    },
  },
  {
    name: "probe-first",
    level: "should",
    transports: ["stdio"],
    section: "basic/transports/stdio#backward-compatibility",
    text: "`server/discover` is the first request to a process whose era is not known.",
    hidden: "A client may cache the era from an earlier run, or probe a second process.",
  },
  {
    name: "fallback-any-error",
    level: "must",
    section: "basic/transports/stdio#backward-compatibility",
    text: "A client that supports both eras falls back to `initialize` on any error that is not a modern error, regardless of its code.",
    hidden: MODERN_ONLY,
  },
  {
    name: "fallback-on-silence",
    level: "should",
    transports: ["stdio"],
    section: "basic/transports/stdio#backward-compatibility",
    text: "A client that supports both eras falls back to `initialize` when its probe gets no response within a reasonable timeout.",
    hidden: MODERN_ONLY,
  },
  {
    name: "sse-fallback",
    level: "should",
    revisions: STREAMABLE,
    transports: ["http", "sse"],
    section: "basic/transports/streamable-http#backward-compatibility",
    text: "A client that supports HTTP+SSE tries it when its first POST gets 400, 404 or 405 without a modern error.",
    hidden: "Support for HTTP+SSE is optional.",
  },
  {
    name: "extension-fallback",
    level: "must",
    section: "basic/versioning#extension-negotiation",
    text: "When the server lacks an extension, the client uses only the core protocol or fails the request.",
    hidden: INTERNAL,
  },
]);
