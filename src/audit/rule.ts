// The form of a rule definition, and what the definitions share.
import type { Party } from "../protocol/wire-event.ts";
import type { Level } from "./report.ts";
import type { RevisionSet } from "./revision-set.ts";
import type { AuditEvent, ObligationOutcome, TransportName } from "./track/connection.ts";
import { type Events, RACE_WINDOW_MS } from "./track/events.ts";

/** True for a pass, a description of the observed value for a violation, and undefined if the event proves neither. */
export type CheckResult = true | string | undefined;

interface Requirement {
  /** Permanent. The rule's id is `${party}/${name}`. */
  name: string;
  /** Default: "client". "both" creates one rule for each party. */
  party?: Party | "both";
  level: Level;
  /** Revisions in which a "must" is only a "should". */
  shouldIn?: RevisionSet;
  /** Default: all revisions. */
  revisions?: RevisionSet;
  /** Replaces `revisions` for the client, in a rule for both parties. */
  clientRevisions?: RevisionSet;
  transports?: TransportName[];
  /** The page and heading in the newest revision that has the rule. spec-links.ts maps it to older revisions. */
  section: string;
  /** The requirement, paraphrased. */
  text: string;
}

/** `check` receives the events named by `on` whose `from` is the rule's party, filtered by `methods`. */
type Check = {
  [Name in keyof Events]: { on: Name; methods?: string[]; check(event: Events[Name]): CheckResult };
}[keyof Events];

export type RuleDefinition = Requirement & (Check | { /** Why a trace cannot show a violation. */ hidden: string });

type Defaults = Pick<Requirement, "revisions" | "transports"> & { methods?: string[] };

export const ALL_TRANSPORTS: TransportName[] = ["stdio", "http", "sse"];

/** Common values of `hidden`. */
export const INTERNAL = "The behavior is internal to the client.";
export const USER_INTERFACE = "The requirement concerns the user interface.";
export const BROWSER = "The authorization request and its response pass through a browser, outside the trace.";
export const CACHE_HIT = "A cache hit produces no traffic.";

/** Applies `defaults` to each of `definitions` that does not set the field itself. */
export function applyDefaults(defaults: Defaults, definitions: RuleDefinition[]): RuleDefinition[] {
  return definitions.map((definition) => ({ ...defaults, ...definition }));
}

/** Whether the client had time to fulfill an obligation: it was active after RACE_WINDOW_MS, or it closed. */
export function isOverdue({ connection: { client }, frame }: AuditEvent): boolean {
  return client.lastMessageAt - frame.time > RACE_WINDOW_MS || (client.closeFrame?.seq ?? 0) > frame.seq;
}

export function checkObligation(outcome: ObligationOutcome, message: string): CheckResult {
  return outcome.isFulfilled || (isOverdue(outcome) ? message : undefined);
}
