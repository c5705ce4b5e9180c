// The result of an audit.
import type { Revision } from "../protocol/revisions.ts";
import type { Party } from "../protocol/wire-event.ts";

export type Level = "must" | "should";

/** One violation of one rule. */
export interface Finding {
  rule: string;
  /** The rule's level in the revision that applies to the frame. */
  level: Level;
  party: Party;
  /** The frame that proves the violation. */
  seq: number;
  /** The label of the server, where the trace has one. */
  server?: string;
  expected: string;
  /** What was observed. It quotes the trace, so escape it before writing it to a terminal or a page. */
  message: string;
  /** A link to the section, in the revision that applies to the frame. */
  spec: string;
}

/** The first finding of one rule against one server's traffic, with the number of occurrences. */
export interface FindingGroup extends Finding {
  count: number;
  /** The start of that frame's text. Like `message`, it is untrusted text. */
  quote: string;
  /** The first 20 frames, including `seq`. */
  seqs: number[];
}

export interface RuleResult {
  rule: string;
  party: Party;
  /** "not-exercised" means that the rule applied to no event. */
  status: "passed" | "failed" | "not-exercised";
  /** How often the rule applied, including failures. */
  checks: number;
  failures: number;
}

export interface Report {
  frames: number;
  /** The number of JSON-RPC messages in those frames. */
  messages: number;
  /** The revisions in which a request succeeded. */
  revisions: Revision[];
  /** In the order of their frames. */
  findings: FindingGroup[];
  /** Every checked rule. */
  rules: RuleResult[];
}
