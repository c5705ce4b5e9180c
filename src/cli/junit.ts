// JUnit XML, which CI systems display as a list of tests.
import { escapeMarkup } from "../util/markup.ts";

export interface JunitTest {
  group: string;
  name: string;
  seconds?: number;
  failure?: { message: string; details: string };
  /** The reason that the test was skipped. */
  skipped?: string;
}

export function formatJunit(suite: string, tests: JunitTest[]): string {
  const cases = tests.map(({ group, name, seconds = 0, failure, skipped }) => {
    let body = skipped === undefined ? "" : `<skipped message="${escapeMarkup(skipped)}"/>`;
    if (failure)
      body = `<failure message="${escapeMarkup(failure.message)}">${escapeMarkup(failure.details)}</failure>`;
    return `    <testcase classname="${escapeMarkup(group)}" name="${escapeMarkup(name)}" time="${seconds}">${body}</testcase>`;
  });
  const failureCount = tests.filter((test) => test.failure).length;
  const skippedCount = tests.filter((test) => !test.failure && test.skipped !== undefined).length;
  const counts = `tests="${tests.length}" failures="${failureCount}" errors="0" skipped="${skippedCount}"`;
  return `<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${counts}>
  <testsuite name="${escapeMarkup(suite)}" ${counts}>
${cases.join("\n")}
  </testsuite>
</testsuites>
`;
}
