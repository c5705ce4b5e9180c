// Selects the recorded response to each live request, so that a case accepts any conforming client.
import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import type { Message } from "../jsonrpc/messages.ts";
import { sleep } from "../protocol/cancellation.ts";
import { META_PROTOCOL_VERSION } from "../protocol/constants.ts";
import { METHODS } from "../protocol/methods.ts";
import { getEra } from "../protocol/revisions.ts";
import type { Frame } from "../wire/format.ts";
import type { ReplayHooks } from "../wire/replay/replay.ts";
import { type ClientMessage, getMethod, getRequests, getSessionId, type Interaction } from "../wire/replay/script.ts";
import { getMeta } from "../wire/request-index.ts";
import type { Case } from "./cases.ts";
import { matchesPattern } from "./pattern.ts";
import { getRequestTarget, type Traffic, type UnexpectedRequest } from "./traffic.ts";

/** The parameters that identify a request. The case's patterns and the auditor check the others. */
const IDENTIFYING_PARAMS = ["name", "uri", "arguments", "cursor", "ref", "argument", "taskId", "requestState"];

export class ReplayMatcher implements ReplayHooks {
  readonly literalHeaders = ["set-cookie", "content-encoding", "date"];
  #interactions: readonly Interaction[] = [];
  readonly #case: Case;
  readonly #traffic: Traffic;
  readonly #usedInteractions = new Set<Interaction>();
  readonly #gates = new Map<JsonObject, PromiseWithResolvers<void>>();

  constructor(testCase: Case, traffic: Traffic) {
    this.#case = testCase;
    this.#traffic = traffic;
    for (const step of testCase.steps) if ("release" in step) this.#gates.set(step.release, Promise.withResolvers());
  }

  release(pattern: JsonObject): void {
    this.#gates.get(pattern)?.resolve();
  }

  readonly beforeFrame = async (frame: Frame & { delayMs?: number }): Promise<void> => {
    for (const [pattern, gate] of this.#gates) if (matchesPattern(pattern, frame)) await gate.promise;
    if (frame.delayMs) await sleep(frame.delayMs);
  };

  /** Replay does not find an id in invalid JSON, so a case writes it as {{id}}. */
  readonly transformText = (text: string, live: ClientMessage): string =>
    text.replaceAll("{{id}}", () => JSON.stringify(getRequests(live)[0]?.id));

  readonly selectInteraction = (live: ClientMessage, interactions: readonly Interaction[]): Interaction | undefined => {
    this.#interactions = interactions;
    let candidates = interactions.filter((recorded) => isSameRequest(recorded, live));
    // A client need not start with server/discover. If that is the only modern request recorded, any other matches it.
    const modernRequests = interactions.filter(isModern);
    const hasOnlyDiscovery = modernRequests.every((recorded) => getMethod(recorded) === "server/discover");
    if (isModern(live) && hasOnlyDiscovery) candidates = modernRequests;
    const sessionMatches = candidates.filter((recorded) => getSessionId(recorded) === getSessionId(live));
    if (sessionMatches.length > 0) candidates = sessionMatches;
    if (getMethod(live) !== "tools/call") candidates = this.#filterByCallIndex(candidates, interactions);

    const selected = candidates.find((candidate) => !this.#usedInteractions.has(candidate)) ?? candidates.at(-1);
    if (selected) this.#usedInteractions.add(selected);
    return selected;
  };

  readonly unmatched = (live: ClientMessage): JsonObject | undefined => {
    const [message] = live.messages;
    if (message?.kind !== "request" || isModern(live) !== (getEra(this.#case.revision) === "modern")) return undefined;
    const isLivePath = ({ http }: ClientMessage) =>
      getRequestTarget(http?.url ?? "") === getRequestTarget(live.http?.url ?? "");
    if (!this.#interactions.some((recorded) => recorded.messages.length > 0 && isLivePath(recorded)))
      this.#traffic.misdirectedRequest ??= this.#describeUnexpectedRequest(live, message.method);
    const result = message.params.cursor == null ? getDefaultResult(message.method) : undefined;
    if (result) {
      const modernFields = isModern(live) && { resultType: "complete", ttlMs: 0, cacheScope: "private" };
      return { jsonrpc: "2.0", id: message.id, result: { ...result, ...modernFields } };
    }
    // Without this, the error that replay sends could satisfy a step that expects an error.
    if (this.#case.steps.some((step) => "do" in step && step.do === message.method))
      this.#traffic.unexpectedRequest ??= this.#describeUnexpectedRequest(live, message.method);
    return undefined;
  };

  #describeUnexpectedRequest(live: ClientMessage, method: string): UnexpectedRequest {
    const candidates = this.#interactions.filter((recorded) => getMethod(recorded) === method);
    const nearest = candidates.find((candidate) => !this.#usedInteractions.has(candidate)) ?? candidates.at(-1);
    const seq = this.#traffic.actions.findLast(({ text }) => text === live.text)?.seq;
    return { seq, method, live: getRequestIdentity(live), recorded: nearest && getRequestIdentity(nearest) };
  }

  /** Only tools/call changes server state, so keeps the `candidates` recorded between the same two tool calls. */
  #filterByCallIndex(candidates: Interaction[], interactions: readonly Interaction[]): Interaction[] {
    const calls = interactions.filter((recorded) => getMethod(recorded) === "tools/call");
    const countCallsBefore = (recorded: Interaction): number =>
      calls.filter((call) => call.frame.seq < recorded.frame.seq).length;
    const callCount = calls.findLastIndex((call) => this.#usedInteractions.has(call)) + 1;
    const latest = candidates.findLast((recorded) => countCallsBefore(recorded) <= callCount) ?? candidates[0];
    return candidates.filter((recorded) => countCallsBefore(recorded) === countCallsBefore(latest as Interaction));
  }
}

/** The result for a request that a client may send on its own initiative, if the trace has no response to it. */
function getDefaultResult(method: string): JsonObject | undefined {
  const list = METHODS.get(method)?.list;
  if (list) return { [list.field]: [] };
  return method === "resources/unsubscribe" || method === "logging/setLevel" ? {} : undefined;
}

function isSameRequest(recorded: Interaction, live: ClientMessage): boolean {
  const [recordedMessage, liveMessage] = [recorded.messages[0], live.messages[0]];
  if (getHttpTargetKey(recorded) !== getHttpTargetKey(live)) return false;
  if (!recordedMessage || !liveMessage) return recordedMessage === liveMessage;
  // A response matches by id alone, so that the case continues and its checks can evaluate the content.
  if (!("method" in recordedMessage))
    return !("method" in liveMessage) && String(liveMessage.id) === String(recordedMessage.id);
  if (!("method" in liveMessage) || isModern(recorded) !== isModern(live)) return false;
  return (
    matchesPattern({ $exactly: getRequestIdentity(recorded) }, getRequestIdentity(live)) &&
    // A client may subscribe to additional notifications to invalidate its cache.
    matchesPattern(recordedMessage.params.notifications, liveMessage.params.notifications)
  );
}

/** Omits a parameter that is null or an empty object, which a client may send for one that is absent. */
function getRequestIdentity({ http, messages }: ClientMessage): JsonObject {
  const { method, params } = messages[0] as Extract<Message, { method: string }>;
  const isPresent = (value: unknown): boolean => (isObject(value) ? Object.keys(value).length > 0 : value != null);
  return {
    ...(http && { path: getRequestTarget(http.url) }),
    method,
    params: Object.fromEntries(
      IDENTIFYING_PARAMS.filter((key) => isPresent(params[key])).map((key) => [key, params[key]]),
    ),
    hasInputResponses: isPresent(params.inputResponses),
    isTask: method === "tools/call" && isObject(params.task),
  };
}

function getHttpTargetKey({ http }: ClientMessage): string | undefined {
  return http && `${http.method} ${getRequestTarget(http.url)} ${http.headers["last-event-id"] ?? ""}`;
}

function isModern({ messages: [message] }: ClientMessage): boolean {
  return message?.kind === "request" && META_PROTOCOL_VERSION in getMeta(message.params);
}
