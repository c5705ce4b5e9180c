// Tracks rounds of `input_required`. A retry does not contain the id of the original request, so it is matched by
// its target and its `requestState`.
import type { JsonObject } from "../../jsonrpc/json.ts";
import { formatValue } from "../values.ts";
import type { Message, Request } from "./connection.ts";
import type { InputRequest, InputRound } from "./state.ts";

export function addRound(request: Request, requestState: unknown, inputRequests: Map<string, InputRequest>): void {
  const { method, params, id, connection } = request;
  const { roundsByTargetAndState, roundsByTarget, roundsByState } = connection.history;
  const target = getRoundTarget(method, params);
  const key = getRoundKey(target, requestState);
  const pendingCallCount = Math.max(roundsByTargetAndState.get(key)?.pendingCallCount ?? 0, 0) + 1;
  const isAmbiguous = pendingCallCount > 1;
  const round = {
    target,
    id,
    connection,
    requestState,
    inputRequests,
    pendingCallCount,
    isAmbiguous,
    wasRetried: false,
  };
  roundsByTargetAndState.set(key, round);
  roundsByTarget.set(target, round);
  if (typeof requestState === "string") roundsByState.set(requestState, round);
}

/** A request without `inputResponses` and `requestState` may be a new call. */
export function isRetry({ inputResponses, requestState }: JsonObject): boolean {
  return inputResponses !== undefined || requestState !== undefined;
}

/** The round that a request retries. */
export function findRound(
  { connection, exchange }: Message,
  method: string,
  params: JsonObject,
): InputRound | undefined {
  if (method === "tasks/update" || !isRetry(params)) return undefined;
  const { requestState } = params;
  const { roundsByTargetAndState, roundsByTarget, roundsByState } = connection.history;
  const target = getRoundTarget(method, params);
  const exactMatch = roundsByTargetAndState.get(getRoundKey(target, requestState));
  // Over HTTP a response can be lost, so the client may repeat a retry that the trace shows as answered.
  if (exactMatch && (exactMatch.pendingCallCount > 0 || exchange)) return exactMatch;
  if (!roundsByTargetAndState.isComplete) return exactMatch;
  const latestRound = roundsByTarget.get(target);
  if (latestRound && latestRound.pendingCallCount > 0) return latestRound;
  return exactMatch ?? roundsByState.get(requestState);
}

export function getRoundTarget(method: string, params: JsonObject): string {
  return `${method} ${formatValue(params.name ?? params.uri)}`;
}

function getRoundKey(target: string, requestState: unknown): string {
  return `${target}\n${typeof requestState === "string" ? `"${requestState}` : formatValue(requestState)}`;
}
