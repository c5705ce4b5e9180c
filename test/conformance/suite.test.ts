import { expect, test } from "vitest";
import { loadCases } from "../../src/conformance/cases.ts";
import { runCli } from "../support/cli.ts";

test("erawire passes every case, and violates no SHOULD rule", { timeout: 300_000 }, async () => {
  // A passing case never reaches the timeout, so a long timeout adds no time and tolerates a loaded machine.
  const { status, stdout } = await runCli(["conformance", "--json", "--timeout", "60"]);
  const score = JSON.parse(stdout);

  expect(score.cases.filter((verdict) => verdict.status !== "passed" || verdict.remarks.length > 0)).toEqual([]);
  expect(score).toMatchObject({ passed: loadCases().length, failed: 0, skipped: 0, ok: true });
  expect(status).toBe(0);
});
