// Lints the cases: validates them against the schema, and checks what the schema cannot express.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { audit, RULES } from "../../src/audit/index.ts";
import {
  CASES_DIRECTORY,
  getRequiredFeatures,
  loadCases,
  loadCaseTrace,
  SUITE_DIRECTORY,
  TRANSPORTS,
} from "../../src/conformance/cases.ts";
import { matchesPattern } from "../../src/conformance/pattern.ts";
import { REVISIONS } from "../../src/protocol/revisions.ts";

const cases = loadCases();
const files = readdirSync(CASES_DIRECTORY, { recursive: true, encoding: "utf8" }).filter((file) => file.includes("."));
const validate = new Ajv2020({ strict: false }).compile(
  JSON.parse(readFileSync(join(SUITE_DIRECTORY, "case.schema.json"), "utf8")),
);
const contract = readFileSync(join(SUITE_DIRECTORY, "ADAPTER.md"), "utf8");
const rules = new Map(RULES.map((rule) => [rule.id, rule]));

function lintCase(testCase) {
  if (!validate(testCase)) return validate.errors.map((error) => `${error.instancePath} ${error.message}`);
  const { level, revision, steps, sent = [], connect } = testCase;
  const problems = [];

  for (const id of testCase.rules) if (!rules.has(id)) problems.push(`no rule is named ${id}`);
  // Era detection is specified in the modern revision, so its rules apply whichever revision is negotiated.
  const applicableRevisions = connect.mode === "auto" ? [revision, REVISIONS[0]] : [revision];
  const justifiesLevel = (rule) =>
    rule?.revisions.some((ruleRevision) => applicableRevisions.includes(ruleRevision)) &&
    (level === "should" || rule.level === "must");
  if (level !== "robustness" && !testCase.rules.map((id) => rules.get(id)).some(justifiesLevel)) {
    problems.push(`no rule makes this a ${level} in ${revision}`);
  }
  for (const feature of getRequiredFeatures(testCase)) {
    if (feature !== revision && !contract.includes(`\`${feature}\``)) problems.push(`ADAPTER.md has no ${feature}`);
  }

  const expectsResult = steps.some((step) => Object.keys(step.expect?.result ?? {}).length > 0);
  const expectsTraffic = sent.some((check) => check.min) || steps.some((step) => step.waitSent || step.waitEvent);
  if (!expectsResult && !expectsTraffic) problems.push("a client that never reached the server could pass");

  const frames = loadCaseTrace(testCase, 80);
  for (const { release } of steps) {
    if (release && !frames.some((frame) => matchesPattern(release, frame))) problems.push("a release matches no frame");
  }
  if (frames.some((frame) => frame.type === "line") !== (testCase.transport === "stdio")) {
    problems.push("the trace is of another transport");
  }
  const hasMessages = frames.some((frame) => frame.type === "line" || frame.body);
  for (const finding of hasMessages ? audit(frames).findings : []) {
    if (finding.party === "client") problems.push(`the trace's own client violates ${finding.rule}`);
  }
  return problems;
}

test("every case passes the lint", () => {
  expect(cases.flatMap((testCase) => lintCase(testCase).map((problem) => `${testCase.name}: ${problem}`))).toEqual([]);
});

test.each([
  [{ level: "maybe" }, /allowed values/],
  [{ steps: [{ do: "ping", expects: {} }] }, /unevaluated/],
  [{ rules: ["client/made-up"] }, /no rule is named/],
  [{ rules: ["client/timeouts"] }, /no rule makes this a must/],
  [{ needs: ["unknown-feature"] }, /has no unknown-feature/],
  [{ steps: [{ do: "tools/list", expect: { error: {} } }] }, /never reached the server/],
  [{ steps: [{ release: { label: "none" } }] }, /matches no frame/],
  [{ transport: "http" }, /another transport/],
])("the lint rejects %j", (change, problem) => {
  const validCase = cases.find(({ name }) => name === "pagination/empty-cursor");
  expect(lintCase({ ...validCase, ...change }).join("\n")).toMatch(problem);
});

test("each case has a .json and a .jsonl file with its name, and a unique purpose", () => {
  const expected = cases.flatMap(({ name }) => [`${name}.json`, `${name}.jsonl`]);
  expect(files.map((file) => file.replaceAll("\\", "/")).sort()).toEqual(expected.sort());
  expect(new Set(cases.map((testCase) => testCase.purpose)).size).toBe(cases.length);
});

test("no recording contains a local file path", () => {
  const localPathPattern = /\/(home|Users|root|tmp|usr|opt)\/|node_modules|site-packages|[A-Z]:\\\\/;
  expect(files.filter((file) => localPathPattern.test(readFileSync(join(CASES_DIRECTORY, file), "utf8")))).toEqual([]);
});

test("the suite covers every revision and transport, with recordings from three SDKs", () => {
  const recorded = cases.filter(({ origin }) => origin.kind === "recorded");
  expect(cases.length).toBeGreaterThanOrEqual(150);
  expect(recorded.length).toBeGreaterThanOrEqual(40);
  expect(new Set(recorded.map(({ origin }) => origin.from)).size).toBe(3);
  expect(new Set(cases.map((testCase) => testCase.revision))).toEqual(new Set(REVISIONS));
  expect(new Set(cases.map((testCase) => testCase.transport))).toEqual(new Set(TRANSPORTS));
});

test("the suite covers every kind of client against every kind of server", () => {
  const names = cases.map((testCase) => testCase.name);
  for (const client of ["legacy-only", "modern-only", "dual-era"]) {
    for (const server of ["legacy", "modern", "dual-era"]) expect(names).toContain(`eras/${client}-meets-${server}`);
  }
});
