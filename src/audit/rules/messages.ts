// Rules for basic/index, "Messages".
import { isObject, toArray, toObject } from "../../jsonrpc/json.ts";
import {
  HEADER_MISMATCH,
  META_CLIENT_CAPABILITIES,
  RESOURCE_NOT_FOUND,
  TASKS_EXTENSION,
} from "../../protocol/constants.ts";
import { EVENTS_ERROR_CODES, getMethodRevisions, METHODS, MODERN_ERROR_CODES } from "../methods.ts";
import { getRevisionsSince, isSubset, LEGACY, MODERN, toRevisionSet } from "../revision-set.ts";
import { type CheckResult, INTERNAL, type RuleDefinition } from "../rule.ts";
import { checkShape, expectObject, IDENTIFIER, INTEGER, OBJECT, OPTIONAL_OBJECT, STRING } from "../shape.ts";
import { RESPONSE_TIMEOUT_MS, type RequestOutcome } from "../track/events.ts";
import { isMessage } from "../track/messages.ts";
import { formatValue, getPath, isIdentifier } from "../values.ts";

const ERROR = expectObject({ code: INTEGER, message: STRING });
const BATCHING = toRevisionSet("2025-03-26");

/** For requests that need no user interaction. A timeout is reported only if the connection stayed open that long. */
export function checkResponseTimeout({ request, connection, waitedMs }: RequestOutcome): CheckResult {
  if (request.state.status === "answered") return true;
  // A client's request needs its stream for the response. A server's request needs it only for delivery.
  const endedBy = request.exchange?.stream.end?.by;
  const isInterrupted = endedBy !== undefined && (request.from === "client" || endedBy !== "server");
  const mayBeLost = isInterrupted || request.state.isAmbiguous || !connection.isUnambiguous;
  const isReady = connection.handshake === "done" || connection.probe === "answered";
  if (mayBeLost || !isReady || waitedMs < RESPONSE_TIMEOUT_MS) return undefined;
  return `${formatValue(request.method)} has no response after ${Math.floor(waitedMs / 1000)} s`;
}

export const MESSAGES: RuleDefinition[] = [
  {
    name: "jsonrpc-version",
    party: "both",
    level: "must",
    section: "basic/index#messages",
    text: 'Every message has `"jsonrpc": "2.0"`.',
    on: "message",
    check: ({ json }) => json.jsonrpc === "2.0" || `jsonrpc is ${formatValue(json.jsonrpc)}`,
  },
  {
    name: "message-shape",
    party: "both",
    level: "must",
    section: "basic/index#messages",
    text: "A message has exactly one of `method`, `result` and `error`, and its method is a string.",
    on: "message",
    check({ json: { method, result, error } }) {
      const memberCount = Number(method !== undefined) + Number(result !== undefined) + Number(error !== undefined);
      if (memberCount !== 1) return `the message has ${memberCount} of the members method, result and error`;
      return method === undefined || checkShape(STRING, method, "method");
    },
  },
  {
    name: "params-object",
    party: "both",
    level: "must",
    section: "basic/index#requests",
    text: "`params` is an object, or is omitted.",
    on: "message",
    check: ({ json }) => (json.method === undefined ? undefined : checkShape(OPTIONAL_OBJECT, json.params, "params")),
  },
  {
    name: "request-id-type",
    party: "both",
    level: "must",
    section: "basic/index#requests",
    text: "A request has an id that is a string or an integer, and never null.",
    on: "message",
    check({ json: { method, id } }) {
      if (typeof method !== "string" || method.startsWith("notifications/")) return undefined;
      // Without an id, a custom method may be a notification.
      return id === undefined && !getMethodRevisions(method) ? undefined : checkShape(IDENTIFIER, id, "id");
    },
  },
  {
    name: "request-id-unused",
    party: "both",
    level: "must",
    revisions: LEGACY,
    section: "basic/index#requests",
    text: "A request's id has not been used by the same party earlier in the session.",
    on: "request",
    check({ connection, from, id, method }) {
      // A server without sessions cannot know which ids it has used.
      const isStateless =
        from === "server" && ["http", "unknown"].includes(connection.transport) && connection.sessionId === undefined;
      if (connection.isShared || isStateless || !isIdentifier(id)) return undefined;
      const previous = connection.getRequestState(from, id);
      // A probe or a failed handshake is not part of the session, and a rejected exchange may be repeated.
      if (
        !previous ||
        method === "initialize" ||
        previous.status === "rejected" ||
        !isSubset(previous.revisions, LEGACY)
      )
        return true;
      // An imported log may omit the redirect or the HTTP error after which a request was sent again.
      if (connection.transport === "unknown" && previous.status === "pending" && previous.method === method)
        return undefined;
      return `id ${formatValue(id)} was already used for ${formatValue(previous.method)}`;
    },
  },
  {
    name: "request-id-not-in-flight",
    level: "must",
    revisions: MODERN,
    section: "basic/index#requests",
    text: "A request's id differs from the id of every pending request.",
    on: "request",
    check({ connection, id }) {
      if (!connection.isUnambiguous || !isIdentifier(id)) return undefined;
      const previous = connection.client.pending.get(id);
      if (!previous || previous.state.isAmbiguous) return true;
      return `id ${formatValue(id)} is in use by ${formatValue(previous.method)} in frame ${previous.frame.seq}`;
    },
  },
  {
    name: "notification-without-id",
    party: "both",
    level: "must",
    section: "basic/index#notifications",
    text: "A notification has no id.",
    on: "notification",
    check: ({ json, method }) => json.id === undefined || `${formatValue(method)} has the id ${formatValue(json.id)}`,
  },
  {
    name: "response-id",
    party: "both",
    level: "must",
    section: "basic/index#result-responses",
    text: "A response has the id of a pending request. A notification gets no response, and no request gets two.",
    on: "response",
    check({ isExpected, json }) {
      if (json.method !== undefined) return undefined;
      if (isExpected !== false) return isExpected;
      return json.id === undefined ? "the result has no id" : `no pending request has the id ${formatValue(json.id)}`;
    },
  },
  {
    name: "result-object",
    party: "both",
    level: "must",
    section: "basic/index#result-responses",
    text: "A result is an object.",
    on: "response",
    check: ({ json, error }) =>
      json.result === undefined || error ? undefined : checkShape(OBJECT, json.result, "result"),
  },
  {
    name: "error-shape",
    party: "both",
    level: "must",
    section: "basic/index#error-responses",
    text: "An error has an integer `code` and a string `message`.",
    on: "response",
    check: ({ json, result }) =>
      json.error === undefined || result ? undefined : checkShape(ERROR, json.error, "error"),
  },
  {
    name: "request-answered",
    level: "must",
    revisions: LEGACY,
    section: "basic/index#messages",
    text: "The client responds even to a request for a feature that it does not support, as JSON-RPC requires.",
    on: "requestOutcome",
    check(outcome) {
      const { method } = outcome.request;
      const capability = method.startsWith("tasks/") ? "tasks" : METHODS.get(method)?.clientCapability;
      const capabilities = outcome.connection.getCapabilities("client");
      // A supported request may wait for the user, and so may a custom method.
      const isSupported = capabilities?.[capability ?? "experimental"] !== undefined;
      return method === "ping" || !capabilities || isSupported ? undefined : checkResponseTimeout(outcome);
    },
  },
  {
    name: "result-type",
    party: "server",
    level: "must",
    revisions: MODERN,
    section: "basic/index#resulttype",
    text: 'A result has a `resultType`: "complete", "input_required", or one from an extension that the client declared.',
    on: "response",
    check({ result, request }) {
      if (!result || !request) return undefined;
      const type = result.resultType;
      if (type === "complete" || type === "input_required" || type === "task") return true;
      const extensions = toObject(getPath(request.meta, META_CLIENT_CAPABILITIES, "extensions"));
      const mayBeExtension =
        typeof type === "string" && Object.keys(extensions).some((name) => name !== TASKS_EXTENSION);
      return mayBeExtension ? undefined : `resultType is ${formatValue(type)}`;
    },
  },
  {
    name: "error-codes",
    party: "server",
    level: "must",
    revisions: MODERN,
    section: "basic/index#error-codes",
    text: "Of the codes from -32020 to -32099 only those that the revision or the events extension defines are used, and -32002 is not.",
    on: "error",
    check({ error: { code } }) {
      if (typeof code !== "number") return undefined;
      const isReserved = code === RESOURCE_NOT_FOUND || (code <= HEADER_MISMATCH && code >= -32099);
      return [...MODERN_ERROR_CODES, ...EVENTS_ERROR_CODES].includes(code) || !isReserved || `error.code is ${code}`;
    },
  },
  {
    name: "no-batch",
    party: "both",
    level: "must",
    revisions: getRevisionsSince("2025-06-18"),
    section: "basic/index#messages",
    text: "Messages are sent one at a time. Batches were removed in 2025-06-18.",
    on: "payload",
    check({ payload: { json } }) {
      if (isObject(json)) return true;
      return toArray(json).some(isMessage) ? `the payload is a batch of length ${toArray(json).length}` : undefined;
    },
  },
  {
    name: "batch-shape",
    level: "must",
    revisions: BATCHING,
    transports: ["http"],
    section: "basic/transports#sending-messages-to-the-server",
    text: "A batch contains either only responses, or only requests and notifications.",
    on: "payload",
    check({ payload: { json } }) {
      if (!Array.isArray(json)) return undefined;
      const callCount = json.filter((message) => getPath(message, "method") !== undefined).length;
      return callCount === 0 || callCount === json.length || "the batch mixes responses with requests or notifications";
    },
  },
  {
    name: "batch-accepted",
    party: "both",
    level: "must",
    revisions: BATCHING,
    section: "basic/index#batching",
    text: "A request in a batch is answered like any other request.",
    on: "requestOutcome",
    methods: ["ping", "roots/list", "tools/list", "resources/list", "prompts/list"],
    check: (outcome) => (outcome.request.isBatched ? checkResponseTimeout(outcome) : undefined),
  },
  {
    name: "utf8",
    level: "must",
    section: "basic/transports/index#messages",
    text: "Messages are encoded in UTF-8.",
    hidden: "A trace contains text that the recorder has already decoded.",
  },
  {
    name: "result-type-default",
    level: "must",
    revisions: MODERN,
    section: "basic/index#resulttype",
    text: 'A result without a `resultType` is treated as "complete".',
    hidden: INTERNAL,
  },
  {
    name: "result-type-unknown",
    level: "must",
    revisions: MODERN,
    section: "basic/index#resulttype",
    text: "A result whose `resultType` the client does not recognize is treated as invalid.",
    hidden: INTERNAL,
  },
  {
    name: "error-codes-opaque",
    level: "must",
    revisions: MODERN,
    section: "basic/index#error-codes",
    text: "The client assigns no meaning to the codes from -32000 to -32019, except -32002.",
    hidden: INTERNAL,
  },
  {
    name: "no-deprecated-features",
    level: "should",
    revisions: MODERN,
    section: "deprecated",
    text: "A new client does not adopt roots, sampling, logging, HTTP+SSE or dynamic registration, and an existing client migrates away from them.",
    hidden: "These features remain valid, and a trace does not show whether a client is new.",
  },
];
