// Runs the steps of one case against one adapter, and stops at the first failed check.
import type { JsonObject } from "../jsonrpc/json.ts";
import { sleep } from "../protocol/cancellation.ts";
import type { Adapter } from "./adapter.ts";
import type { Case, CommandStep, SentCheck, Step } from "./cases.ts";
import { getCitationUrl } from "./citations.ts";
import type { Evidence, Failure } from "./failures.ts";
import * as failures from "./failures.ts";
import { quoteJson } from "./mismatch.ts";
import type { MockServer } from "./mock-server.ts";
import { matchesPattern } from "./pattern.ts";
import type { ClientAction } from "./traffic.ts";

const MAX_EVENTS = 10_000;
/** How long to wait for the server processes to exit after the client has closed. */
const DRAIN_TIMEOUT_MS = 1_000;

/** `section` overrides the one that the case cites. */
type Check = { name: string; section?: string };

/** `actionIndex` is the number of client actions before the command. */
type SentCommand = { id: number; check: Check; step: CommandStep; actionIndex: number };

/** Ends a case. */
class CheckError extends Error {
  readonly check: Check;
  readonly evidence: Evidence;

  constructor(check: Check, evidence: Evidence) {
    super(evidence.cause);
    this.check = check;
    this.evidence = evidence;
  }
}

export class CaseRunner {
  readonly #adapter: Adapter;
  readonly #mockServer: MockServer;
  readonly #timeoutMs: number;
  readonly #outcomes = new Map<number, JsonObject>();
  readonly #events: { name: string; params: unknown }[] = [];
  readonly #backgroundCommands: SentCommand[] = [];
  /** The target of `cancel`: the latest `watch` or background command. */
  #cancellableId: number | undefined;
  /** A client may connect lazily, so a connection failure counts as the outcome of every step. */
  #connectFailure: JsonObject | undefined;
  #isClosed = false;
  #notifyWaiter = (): void => {};

  constructor(adapter: Adapter, mockServer: MockServer, timeoutMs: number) {
    this.#adapter = adapter;
    this.#mockServer = mockServer;
    this.#timeoutMs = timeoutMs;
    mockServer.traffic.onChange = () => this.#notifyWaiter();
    adapter.stderr = "";
    adapter.listener = {
      onResponse: (id, outcome) => {
        this.#outcomes.set(id, outcome);
        this.#notifyWaiter();
      },
      onEvent: (name, params) => {
        if (this.#events.push({ name, params }) > MAX_EVENTS) adapter.fail(`reported over ${MAX_EVENTS} events`);
        this.#notifyWaiter();
      },
      onFault: () => this.#notifyWaiter(),
    };
  }

  /** Resolves with the first failure, or with undefined if every check passes. */
  async run(testCase: Case): Promise<Failure | undefined> {
    try {
      await this.#runSteps(testCase);
      return undefined;
    } catch (error) {
      if (!(error instanceof CheckError)) throw error;
      const { check, evidence } = error;
      // If no single frame is at fault, the failure follows the last one.
      const seq = evidence.seq ?? this.#mockServer.traffic.frames.at(-1)?.seq;
      return { check: check.name, ...evidence, spec: getCitationUrl(testCase, check.section), seq };
    }
  }

  async #runSteps({ connect, steps, sent = [], events = {} }: Case): Promise<void> {
    const { traffic, server } = this.#mockServer;
    const params = { ...connect, server: { ...server, ...connect.server } };
    const outcome = await this.#waitForResponse(this.#sendCommand({ name: "connect" }, { do: "connect", params }));
    if (outcome.error) this.#connectFailure = outcome;

    for (const [index, step] of steps.entries()) await this.#runStep(step, `step ${index + 1}`);
    await this.#waitForBackgroundResponses();
    for (const { match, min, section } of sent)
      await this.#waitForActions({ name: "traffic", section }, match, min ?? 0);
    for (const [name, { length }] of Object.entries(events))
      await this.#waitForEvents({ name: "events" }, name, length);
    if (!this.#isClosed) await this.#runCommand({ name: "close" }, { do: "close" });
    await this.#waitUntil(() => traffic.runningProcessCount === 0, DRAIN_TIMEOUT_MS);

    for (const check of sent) checkSent(check, traffic.actions);
    for (const [name, patterns] of Object.entries(events)) {
      const received = this.#getEventParams(name);
      if (matchesPattern(patterns, received)) continue;
      throw new CheckError({ name }, failures.explainEvents(name, patterns, received, traffic.frames));
    }
    this.#checkNoUnexpectedRequest({ name: "traffic" });
  }

  async #runStep(step: Step, name: string): Promise<void> {
    if ("do" in step) return this.#runCommand({ name: `${name} (${step.do})`, section: step.section }, step);
    if ("waitSent" in step) return this.#waitForActions({ name }, step.waitSent, step.count ?? 1);
    if ("waitEvent" in step) return this.#waitForEvents({ name }, step.waitEvent, step.count ?? 1);
    if ("waitAnswers" in step) return this.#waitForBackgroundResponses();
    if ("release" in step) return this.#mockServer.release(step.release);
    if ("resumeReads" in step) return this.#mockServer.resumeReads?.();
    if ("sleepMs" in step) return sleep(step.sleepMs);
    if ("suspendMs" in step) return this.#adapter.suspendProcess(step.suspendMs);
    if (await this.#waitUntil(() => this.#mockServer.traffic.runningProcessCount === 0)) return;
    const cause = "the client left the server process running";
    this.#failWait({ name }, { cause, expected: "the server process has exited", seen: "it is still running" });
  }

  async #runCommand(check: Check, step: CommandStep): Promise<void> {
    if (this.#connectFailure) {
      if (!step.expect || matchesPattern(step.expect, this.#connectFailure)) return;
      const name = `${check.name}, after connect failed`;
      const { misdirectedRequest } = this.#mockServer.traffic;
      if (misdirectedRequest?.recorded)
        throw new CheckError({ ...check, name }, failures.explainUnexpectedRequest(misdirectedRequest));
      throw new CheckError({ ...check, name }, failures.explainOutcome(step.expect, this.#connectFailure));
    }
    const params = step.do === "cancel" ? { id: this.#cancellableId } : step.params;
    const command = this.#sendCommand(check, { ...step, params });
    if (step.do === "close") this.#isClosed = true;
    if (step.background || step.do === "watch") this.#cancellableId = command.id;
    if (step.background) this.#backgroundCommands.push(command);
    else await this.#waitForResponse(command);
  }

  #sendCommand(check: Check, step: CommandStep): SentCommand {
    // The members are copied by name so that `expect` cannot reach the adapter.
    const { params = {}, progress, timeoutMs } = step;
    const actionIndex = this.#mockServer.traffic.actions.length;
    return { id: this.#adapter.send({ do: step.do, params, progress, timeoutMs }), check, step, actionIndex };
  }

  async #waitForResponse({ id, check, step, actionIndex }: SentCommand): Promise<JsonObject> {
    await this.#waitUntil(() => this.#outcomes.has(id));
    const outcome = this.#outcomes.get(id);
    if (outcome && (!step.expect || matchesPattern(step.expect, outcome))) return outcome;

    const { actions, frames } = this.#mockServer.traffic;
    const seq = failures.findCommandFrame(step, actions.slice(actionIndex), frames);
    if (outcome && step.expect) {
      // The error is then the mock server's own, and the request is its cause.
      if (outcome.error) this.#checkNoUnexpectedRequest(check);
      throw new CheckError(check, { ...failures.explainOutcome(step.expect, outcome), seq });
    }
    this.#adapter.fail(`sent no response to ${step.do} within ${this.#timeoutMs / 1000} s (--timeout)`);
    const expected = step.expect ? quoteJson(step.expect) : "a response";
    throw new CheckError(check, { cause: String(this.#adapter.fault), expected, seen: "no response", seq });
  }

  async #waitForBackgroundResponses(): Promise<void> {
    for (const command of this.#backgroundCommands.splice(0)) await this.#waitForResponse(command);
  }

  async #waitForActions(check: Check, pattern: JsonObject, count: number): Promise<void> {
    const { actions } = this.#mockServer.traffic;
    if (await this.#waitUntil(() => actions.filter((action) => matchesPattern(pattern, action)).length >= count))
      return;
    this.#failWait(check, failures.explainMissingAction(pattern, count, actions));
  }

  async #waitForEvents(check: Check, name: string, count: number): Promise<void> {
    if (await this.#waitUntil(() => this.#getEventParams(name).length >= count)) return;
    const { frames } = this.#mockServer.traffic;
    this.#failWait(check, failures.explainMissingEvent(name, count, this.#getEventParams(name), frames));
  }

  /** A fault of the adapter ends a wait early, and is then the cause. */
  #failWait(check: Check, evidence: Evidence): never {
    throw new CheckError(check, { ...evidence, cause: this.#adapter.fault ?? evidence.cause });
  }

  #checkNoUnexpectedRequest(check: Check): void {
    const { unexpectedRequest } = this.#mockServer.traffic;
    if (unexpectedRequest) throw new CheckError(check, failures.explainUnexpectedRequest(unexpectedRequest));
  }

  #getEventParams(name: string): unknown[] {
    return this.#events.filter((event) => event.name === name).map((event) => event.params);
  }

  /** Resolves with false if `timeoutMs` expires or the adapter faults before `condition` is true. */
  async #waitUntil(condition: () => boolean, timeoutMs = this.#timeoutMs): Promise<boolean> {
    let isTimedOut = false;
    const timer = setTimeout(() => {
      isTimedOut = true;
      this.#notifyWaiter();
    }, timeoutMs);
    while (!condition() && !isTimedOut && !this.#adapter.fault)
      await new Promise<void>((resolve) => (this.#notifyWaiter = resolve));
    clearTimeout(timer);
    return condition();
  }
}

function checkSent({ match, max = Infinity, gapMs = 0, section }: SentCheck, actions: ClientAction[]): void {
  const matched = actions.filter((action) => matchesPattern(match, action));
  if (matched.length > max)
    throw new CheckError({ name: "traffic", section }, failures.explainExcessAction(match, max, matched));
  for (const [index, action] of matched.entries()) {
    const previous = matched[index - 1];
    if (!previous || action.time - previous.time >= gapMs) continue;
    throw new CheckError({ name: "timing", section }, failures.explainShortGap(match, gapMs, previous, action));
  }
}
