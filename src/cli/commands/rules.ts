import { type Command, Option } from "commander";
import { RULES } from "../../audit/index.ts";

import { REVISIONS, type Revision } from "../../protocol/revisions.ts";
import type { Party } from "../../protocol/wire-event.ts";
import { addExamples } from "../options.ts";
import { findRules, formatMarkdown, formatRule, formatRuleList } from "../rule-reference.ts";
import { printJson, writeStdout } from "../terminal.ts";

interface RulesFlags {
  party?: Party;
  revision?: Revision;
  checked?: boolean;
  json?: boolean;
  markdown?: boolean;
}

export function registerCommand(program: Command): void {
  const command = program
    .command("rules")
    .description("List what the specification requires of clients and servers, or explain one rule.")
    .argument("[id]", "a rule, such as client/initialize-first")
    .addOption(new Option("--party <party>", "only the rules for this party").choices(["client", "server"]))
    .addOption(new Option("--revision <revision>", "only the rules of this revision").choices(REVISIONS))
    .option("--checked", "only the rules that `erawire audit` checks")
    .option("--json", "print { rules } as JSON")
    .addOption(new Option("--markdown", "print the rule reference").conflicts("json"))
    .action(printRules);
  addExamples(command, "erawire rules client/initialize-first", "erawire rules --party client --revision 2026-07-28");
}

function printRules(id: string | undefined, { party, revision, checked, json, markdown }: RulesFlags): void {
  const rules = (id === undefined ? RULES : findRules(id)).filter(
    (rule) =>
      (!party || rule.party === party) && (!revision || rule.revisions.includes(revision)) && !(checked && rule.hidden),
  );
  if (json) printJson({ rules });
  else if (markdown) writeStdout(formatMarkdown(rules));
  else if (id !== undefined && rules.length > 0) writeStdout(rules.map(formatRule).join("\n\n"));
  else writeStdout(formatRuleList(rules));
}
