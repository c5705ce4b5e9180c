import type { Command } from "commander";
import { checkToolEnabled, filterEnabledTools } from "../../config/named-server.ts";
import type { Tool } from "../../protocol/types.ts";
import { findByName } from "../../util/suggestions.ts";
import { escapeToLine } from "../../util/text.ts";
import { formatParameters, formatSignature } from "../arguments/describe.ts";
import { runWithClient } from "../connection.ts";
import { printListing } from "../listing.ts";
import { addClientFlags, addExamples, type ClientFlags } from "../options.ts";
import { applyStyle, escapeForStdout, formatJson, printJson, writeStdout } from "../terminal.ts";

export function registerCommand(program: Command): void {
  const command = program
    .command("tools")
    .description("List a server's tools, or show one in full.")
    .argument("[tool]", "the tool to show, with its arguments and schemas");
  addClientFlags(command).option("--json", "print { tools }").action(listTools);
  addExamples(command, "erawire tools -s demo", "erawire tools add -s demo");
}

function listTools(name: string | undefined, flags: ClientFlags): Promise<void> {
  return runWithClient({ ...flags, needsTools: true }, async (client, signal, target) => {
    if (name !== undefined) checkToolEnabled(target, name);
    const tools = filterEnabledTools(target, (await client.listTools({}, { signal })).tools);
    const selectedTool = name === undefined ? undefined : findByName("tool", name, tools);
    if (flags.json) printJson({ tools: selectedTool ? [selectedTool] : tools });
    else if (selectedTool) writeStdout(describeTool(selectedTool));
    else printListing("tools", tools, (tool) => formatSignature(tool.name, tool.inputSchema));
  });
}

function describeTool({ name, description, annotations, inputSchema, outputSchema }: Tool): string {
  const hints = Object.entries(annotations ?? {}).map(([hint, value]) => `${hint}: ${value}`);
  const sections = [applyStyle("bold", formatSignature(name, inputSchema))];
  if (typeof description === "string" && description.trim()) sections.push(escapeForStdout(description.trim()));
  const parameters = formatParameters(inputSchema);
  if (parameters) sections.push(`\nArguments:\n${parameters}`);
  if (hints.length > 0) sections.push(`\nThe server's hints:\n  ${escapeToLine(hints.join(", "))}`);
  sections.push(`\nInput schema:\n${escapeForStdout(formatJson(inputSchema))}`);
  if (outputSchema) sections.push(`\nOutput schema:\n${escapeForStdout(formatJson(outputSchema))}`);
  return sections.join("\n");
}
