// Loads the cases in conformance/cases. NAME.json has the steps and expected results, and NAME.jsonl the traffic.
// conformance/case.schema.json describes every field.
import { globSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { type JsonObject, parseJson } from "../jsonrpc/json.ts";
import { ErawireError } from "../protocol/errors.ts";
import type { Revision } from "../protocol/revisions.ts";
import { getErrorMessage } from "../util/errors.ts";
import type { Frame } from "../wire/format.ts";
import { parseTrace } from "../wire/reader.ts";

export const SUITE_DIRECTORY = join(createRequire(import.meta.url).resolve("erawire/package.json"), "../conformance");
export const CASES_DIRECTORY = join(SUITE_DIRECTORY, "cases");

export const LEVELS = ["must", "should", "robustness"] as const;
export const TRANSPORTS = ["stdio", "http", "sse"] as const;
export type Level = (typeof LEVELS)[number];

export interface Case {
  format: 1;
  name: string;
  purpose: string;
  level: Level;
  rules: string[];
  /** Overrides the section of the first rule. See citations.ts. */
  section?: string;
  revision: Revision;
  transport: (typeof TRANSPORTS)[number];
  origin: { kind: "written" | "recorded" | "edited"; from?: string; version?: string; server?: string };
  needs?: string[];
  server?: ServerBehavior;
  connect: JsonObject & { server?: JsonObject };
  steps: Step[];
  sent?: SentCheck[];
  events?: Record<string, unknown[]>;
}

/** Behavior that a trace cannot express. */
export interface ServerBehavior {
  startDelayMs?: number;
  splitCharacters?: boolean;
  contentEncoding?: "gzip" | "gzip-level-0" | "br" | "zstd" | "gzip, br";
  userinfo?: string;
  charsetAsEncoding?: boolean;
  secondPort?: boolean;
  earlyHints?: boolean;
  shellCharacters?: boolean;
  slowReads?: boolean;
  blocksReads?: boolean;
  omitsNewlineAfter?: string;
  uppercaseHeaders?: boolean;
  exclusive?: boolean;
  launcher?: boolean;
  descendant?: boolean;
  ignores?: ("eof" | "SIGTERM")[];
}

export type Command = { do: string; params?: JsonObject; progress?: boolean; timeoutMs?: number };

export type CommandStep = Command & { background?: boolean; expect?: JsonObject; section?: string };

export type Step =
  | CommandStep
  | { waitSent: JsonObject; count?: number }
  | { waitEvent: string; count?: number }
  | { waitAnswers: true }
  | { waitExit: true }
  | { resumeReads: true }
  | { release: JsonObject }
  | { sleepMs: number }
  | { suspendMs: number };

export type SentCheck = { match: JsonObject; min?: number; max?: number; gapMs?: number; section?: string };

export interface CaseFilter {
  /** Each is a case name, a group such as "stdio", or a pattern with "*". */
  names?: string[];
  revision?: string[];
  transport?: string[];
  level?: string[];
}

export function loadCases(): Case[] {
  const files = globSync("**/*.json", { cwd: CASES_DIRECTORY });
  return files.sort().map((file) => loadCase(join(CASES_DIRECTORY, file)));
}

function loadCase(path: string): Case {
  try {
    const text = readFileSync(path, "utf8");
    // JSON.parse throws the syntax error that parseJson does not report.
    return (parseJson(text) ?? JSON.parse(text)) as Case;
  } catch (cause) {
    throw new ErawireError("invalid_argument", `Cannot read the case ${path}: ${getErrorMessage(cause)}`, { cause });
  }
}

/** Replaces `{{port}}` in the trace with `port`, and `{{secondPort}}` with `secondPort`. */
export function loadCaseTrace({ name }: Case, port: number, secondPort = port): Frame[] {
  const text = readFileSync(join(CASES_DIRECTORY, `${name}.jsonl`), "utf8");
  return parseTrace(
    expandRepeats(text.replaceAll("{{port}}", String(port)).replaceAll("{{secondPort}}", String(secondPort))),
  );
}

/** Replaces `{{1000*ab}}` with the text "ab", repeated 1,000 times. */
export function expandRepeats(text: string): string {
  return text.replace(/\{\{(\d+)\*([^{}]+)\}\}/g, (_, count: string, unit: string) => unit.repeat(Number(count)));
}

/** The inverse of `expandRepeats` for a run of one letter or symbol, which keeps reports small. */
export function abbreviateRepeats(text: string): string {
  let abbreviated = "";
  let end = 0;
  // The rest of a run is scanned in a loop, because a longer backreference would overflow the regular expression's stack.
  const runStart = /([\p{L}\p{S}])\1{999}/gu;
  for (let match = runStart.exec(text); match; match = runStart.exec(text)) {
    const unit = match[1] as string;
    abbreviated += text.slice(end, match.index);
    for (end = runStart.lastIndex; text.startsWith(unit, end);) end += unit.length;
    abbreviated += `{{${(end - match.index) / unit.length}*${unit}}}`;
    runStart.lastIndex = end;
  }
  return abbreviated + text.slice(end);
}

export function matchesCaseName({ name }: Case, pattern: string): boolean {
  const parts = pattern.replace(/\/$/, "").split("*");
  return new RegExp(`^${parts.map(RegExp.escape).join(".*")}(/|$)`).test(name);
}

export function selectCases(cases: Case[], { names = [], revision, transport, level }: CaseFilter): Case[] {
  return cases.filter(
    (testCase) =>
      (names.length === 0 || names.some((name) => matchesCaseName(testCase, name))) &&
      (revision?.includes(testCase.revision) ?? true) &&
      (transport?.includes(testCase.transport) ?? true) &&
      (level?.includes(testCase.level) ?? true),
  );
}

/** The values that the `supports` list of an adapter must contain for this case to run. */
export function getRequiredFeatures({ revision, transport, needs = [], steps }: Case): string[] {
  const commands = steps.flatMap((step) => ("do" in step && step.do !== "close" ? [step.do] : []));
  return [...new Set([revision, transport, ...commands, ...needs])];
}
