export { Auditor, audit } from "./auditor.ts";
export { RULES, type Rule } from "./inventory.ts";
export type { Finding, FindingGroup, Level, Report, RuleResult } from "./report.ts";
