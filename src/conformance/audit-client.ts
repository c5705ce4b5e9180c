import { audit, type Report } from "../audit/index.ts";
import { EmptyTraceError, type Frame } from "../wire/format.ts";

/** Audits `frames` against the client rules only. Returns undefined if they contain no MCP message. */
export function auditClient(frames: Frame[]): Report | undefined {
  try {
    const report = audit(frames);
    const isClientParty = ({ party }: { party: string }): boolean => party === "client";
    return { ...report, findings: report.findings.filter(isClientParty), rules: report.rules.filter(isClientParty) };
  } catch (error) {
    if (error instanceof EmptyTraceError) return undefined;
    throw error;
  }
}
