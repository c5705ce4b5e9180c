// Rules for basic/patterns/mrtr: multi round-trip requests.

import { toObject } from "../../jsonrpc/json.ts";
import { INPUT_METHODS, METHODS } from "../methods.ts";
import { ALL, LENIENT_NEGOTIATION, MODERN } from "../revision-set.ts";
import { applyDefaults, INTERNAL } from "../rule.ts";
import { allowMissing, checkShape, expectMap, expectObject, expectOneOf, OBJECT, OPTIONAL_STRING } from "../shape.ts";
import type { Request } from "../track/connection.ts";
import { getRoundTarget } from "../track/rounds.ts";
import type { InputRound } from "../track/state.ts";
import { formatValue, isRedacted } from "../values.ts";
import { hasCapability } from "./lifecycle.ts";

const CLIENT_REQUIREMENTS = "basic/patterns/mrtr#client-requirements-basic-workflow";
const SERVER_REQUIREMENTS = "basic/patterns/mrtr#server-requirements-basic-workflow";
const RETRY = expectObject({ inputResponses: allowMissing(expectMap(OBJECT)), requestState: OPTIONAL_STRING });
const INPUT_REQUIRED = expectObject({
  inputRequests: allowMissing(expectMap(expectObject({ method: expectOneOf(...INPUT_METHODS) }))),
  requestState: OPTIONAL_STRING,
});

/** The round that a request retries, if the match is unambiguous and the target is the same. */
function getRetriedRound({ round, method, params, connection }: Request): InputRound | undefined {
  if (!round || round.isAmbiguous || connection.isShared) return undefined;
  return round.target === getRoundTarget(method, params) ? round : undefined;
}

export const INPUT = applyDefaults({ revisions: MODERN }, [
  {
    name: "input-params",
    level: "must",
    section: "basic/patterns/mrtr#inputresponses",
    text: "`inputResponses` maps keys to results, and `requestState` is a string.",
    on: "retry",
    check: ({ params }) => checkShape(RETRY, params, "params"),
  },
  {
    name: "input-complete",
    level: "must",
    section: CLIENT_REQUIREMENTS,
    text: "A retry has a response for every entry of `inputRequests`.",
    on: "retry",
    check(request) {
      const round = getRetriedRound(request);
      if (!round?.inputRequests.size || round.requestState !== request.params.requestState) return undefined;
      const responses = toObject(request.params.inputResponses);
      const missingKey = round.inputRequests.keys().find((key) => !Object.hasOwn(responses, key));
      return missingKey === undefined || `inputResponses lacks the key ${formatValue(missingKey)}`;
    },
  },
  {
    name: "state-echoed",
    level: "must",
    section: CLIENT_REQUIREMENTS,
    text: "A retry returns `requestState` unchanged.",
    on: "retry",
    check(request) {
      const expected = getRetriedRound(request)?.requestState;
      const actual = request.params.requestState;
      if (typeof expected !== "string") return undefined;
      if (actual === expected) return true;
      if (actual !== undefined && (isRedacted(actual) || isRedacted(expected))) return undefined;
      return `requestState is ${formatValue(actual)}, but the server sent ${formatValue(expected)}`;
    },
  },
  {
    name: "state-not-invented",
    level: "must",
    section: CLIENT_REQUIREMENTS,
    text: "A retry has no `requestState` if the server's result had none.",
    on: "retry",
    check(request) {
      const round = getRetriedRound(request);
      const actual = request.params.requestState;
      if (!round || round.requestState !== undefined) return undefined;
      return actual === undefined || `requestState is ${formatValue(actual)}`;
    },
  },
  {
    name: "input-new-id",
    level: "must",
    section: CLIENT_REQUIREMENTS,
    text: "A retry has a different id from the original request.",
    on: "retry",
    check(request) {
      const round = getRetriedRound(request);
      // Ids are scoped to a connection.
      if (!round || round.connection !== request.connection) return undefined;
      return round.id !== request.id || `the request and its retry both have the id ${formatValue(request.id)}`;
    },
  },
  {
    name: "input-same-request",
    level: "must",
    section: CLIENT_REQUIREMENTS,
    text: "`requestState` is used only to retry the request for which it was issued.",
    on: "retry",
    check({ round, method, params }) {
      if (typeof round?.requestState !== "string" || round.requestState !== params.requestState) return undefined;
      return round.target === getRoundTarget(method, params) || `requestState was issued for ${round.target}`;
    },
  },
  {
    name: "input-required-method",
    party: "server",
    level: "must",
    section: "basic/patterns/mrtr#supported-requests",
    text: "Only `tools/call`, `prompts/get` and `resources/read` are answered with `input_required`.",
    on: "inputRequired",
    check({ method }) {
      if (method === undefined) return undefined;
      return METHODS.get(method)?.allowsInput || `the method is ${formatValue(method)}`;
    },
  },
  {
    name: "input-required-shape",
    party: "server",
    level: "must",
    section: SERVER_REQUIREMENTS,
    text: "`input_required` has `inputRequests`, `requestState` or both, and requests only elicitation, sampling or roots.",
    on: "inputRequired",
    check({ result }) {
      if (result.inputRequests === undefined && result.requestState === undefined)
        return "inputRequests and requestState are both missing";
      return checkShape(INPUT_REQUIRED, result, "result");
    },
  },
  {
    name: "input-declared",
    party: "server",
    level: "must",
    shouldIn: LENIENT_NEGOTIATION,
    revisions: ALL,
    section: SERVER_REQUIREMENTS,
    text: "The server requests elicitation, sampling or roots only if the client declared the capability.",
    on: "inputRequest",
    methods: INPUT_METHODS,
    check({ method, capabilities }) {
      const capability = METHODS.get(method)?.clientCapability as string;
      return capabilities && (hasCapability(capabilities, capability) || `the client did not declare ${capability}`);
    },
  },
  {
    name: "state-opaque",
    level: "must",
    section: CLIENT_REQUIREMENTS,
    text: "`requestState` is not inspected, and nothing is assumed about it.",
    hidden: INTERNAL,
  },
]);
