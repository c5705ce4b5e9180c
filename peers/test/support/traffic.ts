import { expect, test } from "vitest";
import { audit } from "../../../src/audit/index.ts";
import type { Party } from "../../../src/protocol/wire-event.ts";
import { decode } from "../../../src/wire/decoder.ts";
import type { Frame } from "../../../src/wire/format.ts";
import { Tracer } from "../../../src/wire/tracer.ts";
import { checkSchemas, SKIPS_SCHEMA_TESTS } from "./schema.ts";

/** Records the frames of several connections, with one trace for each. */
export class Traffic {
  readonly traces: Frame[][] = [];

  createObserver() {
    const frames: Frame[] = [];
    this.traces.push(frames);
    return new Tracer((frame) => frames.push(frame), { redact: false }).observer();
  }

  /** Returns the client's requests and notifications for `method`. */
  getSentMessages(method: string) {
    return this.traces
      .flatMap((frames) => decode(frames))
      .filter(({ from, json }) => from === "client" && json?.method === method);
  }

  /** Defines the schema and audit tests for `party`. Call it after defining the tests that produce the traffic. */
  defineComplianceTests(party: Party) {
    test.skipIf(SKIPS_SCHEMA_TESTS)(`every message from the ${party} validates against its revision's schema`, () => {
      const results = this.traces.map((frames) => checkSchemas(frames, party));
      expect(results.flatMap(({ problems }) => problems)).toEqual([]);
      const expectedDefinition = party === "client" ? "CallToolRequest" : "CallToolResult";
      expect(results.flatMap(({ checkedDefinitions }) => [...checkedDefinitions])).toContain(expectedDefinition);
    });

    test(`the audit has no findings for the ${party}`, () => {
      const reports = this.traces.map((frames) => audit(frames));
      expect(reports.flatMap(({ findings }) => findings.filter((finding) => finding.party === party))).toEqual([]);
      expect(reports[0].rules.some((rule) => rule.party === party && rule.status === "passed")).toBe(true);
    });
  }
}
