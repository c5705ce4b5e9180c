// Runs the rules over a trace. The tracker converts frames to events, each rule checks the events that apply to it,
// and the auditor counts the results and groups the findings.
import { getSectionUrl } from "../protocol/spec-links.ts";
import { BoundedMap } from "../util/bounded-map.ts";
import { truncateText } from "../util/text.ts";
import { type DecodedFrame, Decoder } from "../wire/decoder.ts";
import { EmptyTraceError, type Frame } from "../wire/format.ts";
import { RULE_ENTRIES, type RuleEntry } from "./inventory.ts";
import type { Finding, FindingGroup, Report, RuleResult } from "./report.ts";
import { getNewestRevision, isSubset, listRevisions, type RevisionSet } from "./revision-set.ts";
import type { CheckResult } from "./rule.ts";
import type { AuditEvent } from "./track/connection.ts";
import type { Events } from "./track/events.ts";
import { Tracker } from "./track/tracker.ts";

/** The limit on `FindingGroup.seqs`. */
const MAX_SEQ_COUNT = 20;
/** The limit on `FindingGroup.quote`: 300 characters and an ellipsis. */
const MAX_QUOTE_LENGTH = 301;
/** A trace may have any number of custom methods. */
const MAX_SELECTION_COUNT = 100;

interface RuleChecker extends RuleEntry {
  methods: (string | undefined)[] | undefined;
  transports: string[] | undefined;
  check(event: AuditEvent): CheckResult;
  checkCount: number;
  failureCount: number;
}

/** The checkers that apply to one method, with these revisions and on this transport. */
interface Selection {
  revisions: RevisionSet;
  transport: string;
  checkers: RuleChecker[];
}

/** The checkers of one event and party, in the order of the rules. */
interface EventCheckers {
  all: RuleChecker[];
  /** Tuning that a port can skip: the events of one method usually have the same revisions and transport. */
  selectionsByMethod: BoundedMap<string | undefined, Selection>;
}

/** Audits a complete trace. Throws `EmptyTraceError` if the trace contains no MCP traffic. */
export function audit(frames: Iterable<Frame>): Report {
  const auditor = new Auditor();
  for (const frame of frames) auditor.add(frame);
  return auditor.finish();
}

/** Audits a trace frame by frame. It stores only the pending requests and a bounded history. */
export class Auditor {
  readonly #onFinding: ((finding: Finding, frame: Frame) => void) | undefined;
  readonly #decoder = new Decoder();
  readonly #tracker: Tracker;
  readonly #checkers: RuleChecker[] = [];
  readonly #checkersByEvent = { client: new Map<string, EventCheckers>(), server: new Map<string, EventCheckers>() };
  readonly #groups = new Map<string, FindingGroup>();
  #frameCount = 0;

  /** `onFinding` is called for every finding, including repeats. Its `frame` may precede the one being added. */
  constructor(onFinding?: (finding: Finding, frame: Frame) => void) {
    this.#tracker = new Tracker((name, event) => this.#evaluateRules(name, event));
    this.#onFinding = onFinding;
    for (const { rule, definition, revisions } of RULE_ENTRIES) {
      if ("hidden" in definition) continue;
      const { on, methods, transports } = definition;
      const check = definition.check as RuleChecker["check"];
      // The fields are copied because V8 reads them faster from objects that all have the same shape.
      const checker = { rule, definition, revisions, methods, transports, check, checkCount: 0, failureCount: 0 };
      const createCheckers = (): EventCheckers => ({
        all: [],
        selectionsByMethod: new BoundedMap(MAX_SELECTION_COUNT),
      });
      this.#checkersByEvent[rule.party].getOrInsertComputed(on, createCheckers).all.push(checker);
      this.#checkers.push(checker);
    }
  }

  add(frame: Frame): void {
    this.addDecoded(this.#decoder.decodeFrame(frame));
  }

  /** Replaces `add` for a caller that decodes every frame itself. */
  addDecoded(decoded: DecodedFrame): void {
    this.#frameCount++;
    this.#tracker.add(decoded);
  }

  /** Checks what is still pending, and returns the report. Throws `EmptyTraceError` if there was no MCP traffic. */
  finish(): Report {
    this.#tracker.finish();
    if (this.#tracker.messageCount === 0 && !this.#tracker.hasOtherTraffic && this.#groups.size === 0) {
      const cause = this.#frameCount === 0 ? "is empty" : "contains no MCP messages";
      throw new EmptyTraceError(
        `The trace ${cause}, so there is nothing to audit. Check that the client reached the server while it was recorded.`,
      );
    }
    return {
      frames: this.#frameCount,
      messages: this.#tracker.messageCount,
      revisions: listRevisions(this.#tracker.negotiatedRevisions),
      findings: [...this.#groups.values()].sort((a, b) => a.seq - b.seq),
      rules: this.#checkers.map(toRuleResult),
    };
  }

  #evaluateRules(name: keyof Events, event: AuditEvent): void {
    const checkers = this.#checkersByEvent[event.from].get(name);
    if (!checkers) return;
    for (const checker of selectCheckers(checkers, event)) {
      const result = checker.check(event);
      if (result !== undefined) checker.checkCount++;
      if (typeof result === "string") this.#recordFinding(checker, event, result);
    }
  }

  #recordFinding(checker: RuleChecker, { frame, revisions }: AuditEvent, message: string): void {
    const { rule, definition } = checker;
    const { id, party, text } = rule;
    const { seq, server } = frame;
    const level = revisions & (definition.shouldIn ?? 0) ? "should" : rule.level;
    const spec = getSectionUrl(definition.section, getNewestRevision(revisions));
    const finding: Finding = { rule: id, level, party, seq, server, expected: text, message, spec };
    checker.failureCount++;
    this.#onFinding?.(finding, frame);

    const key = `${id} ${level} ${server ?? ""}`;
    const createGroup = (): FindingGroup => ({ ...finding, quote: quoteFrame(frame), count: 0, seqs: [] });
    const group = this.#groups.getOrInsertComputed(key, createGroup);
    group.count++;
    if (group.seqs.length < MAX_SEQ_COUNT && !group.seqs.includes(seq)) group.seqs.push(seq);
  }
}

function selectCheckers(eventCheckers: EventCheckers, { method, revisions, connection }: AuditEvent): RuleChecker[] {
  const { transport } = connection;
  const last = eventCheckers.selectionsByMethod.get(method);
  if (last?.revisions === revisions && last.transport === transport) return last.checkers;
  const checkers = eventCheckers.all.filter(
    (checker) =>
      isSubset(revisions, checker.revisions) &&
      (checker.methods?.includes(method) ?? true) &&
      (checker.transports?.includes(transport) ?? true),
  );
  eventCheckers.selectionsByMethod.set(method, { revisions, transport, checkers });
  return checkers;
}

function toRuleResult({ rule, checkCount, failureCount }: RuleChecker): RuleResult {
  const status = failureCount > 0 ? "failed" : checkCount > 0 ? "passed" : "not-exercised";
  return { rule: rule.id, party: rule.party, status, checks: checkCount, failures: failureCount };
}

export function quoteFrame(frame: Frame): string {
  let text: string = frame.type;
  if ("text" in frame) text = frame.text;
  if (frame.type === "request") text = `${frame.method} ${frame.url} ${frame.body ?? ""}`.trimEnd();
  if (frame.type === "response") text = `HTTP ${frame.status}`;
  if (frame.type === "signal") text = frame.signal;
  return truncateText(text, MAX_QUOTE_LENGTH);
}
