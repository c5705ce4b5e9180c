// Rules for basic/patterns/progress. In the modern era, only the client requests progress and only the server sends it.
import type { RequestId } from "../../jsonrpc/messages.ts";
import { LEGACY } from "../revision-set.ts";
import { INTERNAL, type RuleDefinition } from "../rule.ts";
import { allowMissing, checkShape, expectObject, IDENTIFIER, NUMBER, OPTIONAL_STRING } from "../shape.ts";
import type { MethodCall } from "../track/connection.ts";
import { getOtherParty, RACE_WINDOW_MS } from "../track/events.ts";
import type { RequestState } from "../track/state.ts";
import { compareNumbers, formatValue, isIdentifier, isRedacted } from "../values.ts";

const PAGE = "basic/patterns/progress";
const PROGRESS_METHOD = ["notifications/progress"];
const PARAMS = expectObject({
  progressToken: IDENTIFIER,
  progress: NUMBER,
  total: allowMissing(NUMBER),
  message: OPTIONAL_STRING,
});

/** The request that sent `params.progressToken`. */
function getTokenOwner({ connection, from, params }: MethodCall): RequestState | undefined {
  if (connection.isShared) return undefined;
  return connection[getOtherParty(from)].progressTokens.get(params.progressToken as RequestId);
}

export const PROGRESS: RuleDefinition[] = [
  {
    name: "progress-token-type",
    party: "both",
    level: "must",
    section: `${PAGE}#progress-flow`,
    text: "A progress token is a string or an integer.",
    on: "request",
    check: ({ meta: { progressToken } }) =>
      progressToken === undefined ? undefined : checkShape(IDENTIFIER, progressToken, "progressToken"),
  },
  {
    name: "progress-token-unique",
    party: "both",
    level: "must",
    section: `${PAGE}#progress-flow`,
    text: "No two active requests have the same progress token.",
    on: "request",
    check({ connection, from, meta: { progressToken: token } }) {
      if (!isIdentifier(token) || !connection.isUnambiguous) return undefined;
      const owner = connection[from].progressTokens.get(token);
      // Over HTTP, the cancellation of the other request may be in flight.
      if (owner?.status === "pending" && (owner.isAmbiguous || owner.isAborted)) return undefined;
      return owner?.status !== "pending" || `${formatValue(token)} is in use by ${formatValue(owner.method)}`;
    },
  },
  {
    name: "progress-params",
    party: "both",
    level: "must",
    clientRevisions: LEGACY,
    section: `${PAGE}#progress-flow`,
    text: "A progress notification has a token and a numeric `progress`. Its optional `total` is a number.",
    on: "notification",
    methods: PROGRESS_METHOD,
    check: ({ params }) => checkShape(PARAMS, params, "params"),
  },
  {
    name: "progress-known-token",
    party: "both",
    level: "must",
    clientRevisions: LEGACY,
    section: `${PAGE}#behavior-requirements`,
    text: "Progress is reported only for a token that was sent in a request.",
    on: "notification",
    methods: PROGRESS_METHOD,
    check(notification) {
      const { connection, from, params } = notification;
      if (getTokenOwner(notification)) return true;
      const hasAllTokens = connection.isUnambiguous && connection[getOtherParty(from)].progressTokens.isComplete;
      const token = params.progressToken;
      if (!hasAllTokens || !isIdentifier(token) || isRedacted(token)) return undefined;
      return `no request has the progressToken ${formatValue(token)}`;
    },
  },
  {
    name: "progress-increases",
    party: "both",
    level: "must",
    clientRevisions: LEGACY,
    section: `${PAGE}#progress-flow`,
    text: "`progress` increases with each notification.",
    on: "notification",
    methods: PROGRESS_METHOD,
    check(notification) {
      const state = getTokenOwner(notification);
      const previous = state?.isTokenReused ? undefined : state?.progress;
      const { progress } = notification.params;
      // Order is guaranteed only within one stream.
      if (!previous || previous.channel !== notification.frame.channel) return undefined;
      const order = compareNumbers(progress, previous.value);
      if (Number.isNaN(order)) return undefined;
      return order > 0 || `progress is ${progress}, and was previously ${previous.value}`;
    },
  },
  {
    name: "progress-stops",
    party: "both",
    level: "must",
    clientRevisions: LEGACY,
    section: `${PAGE}#implementation-notes`,
    text: "Progress stops once the request has been answered, or its task has ended.",
    on: "notification",
    methods: PROGRESS_METHOD,
    check(notification) {
      const state = getTokenOwner(notification);
      if (state?.status !== "answered" || state.isTokenReused) return state?.status === "pending" || undefined;
      const { channel, time } = notification.frame;
      const endedAt = state.task?.terminalFrame?.time ?? Infinity;
      if (state.task) return time - endedAt <= RACE_WINDOW_MS || "the task has already ended";
      const isOrdered = state.responseChannel === channel || time - state.endedAt > RACE_WINDOW_MS;
      return isOrdered ? `${formatValue(state.method)} was already answered` : undefined;
    },
  },
  {
    name: "progress-tracked",
    level: "should",
    section: `${PAGE}#implementation-notes`,
    text: "The client tracks active tokens, and rate-limits progress to prevent flooding.",
    hidden: INTERNAL,
  },
];
