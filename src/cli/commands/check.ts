import type { Command } from "commander";
import { Auditor } from "../../audit/index.ts";
import { checkToolEnabled, type NamedServer } from "../../config/named-server.ts";
import { type CheckOptions, checkServer } from "../../exam/check/check.ts";
import type { JsonObject } from "../../jsonrpc/json.ts";
import { toObject } from "../../jsonrpc/json.ts";
import { UsageError } from "../../util/errors.ts";
import { findByName } from "../../util/suggestions.ts";
import { addArgumentFlags, coerceArguments, readArguments } from "../arguments/parse.ts";
import { type AuditOutputFlags, AuditPrinter, addAuditOutputOptions } from "../audit-output.ts";
import { createAuthOptions } from "../auth.ts";
import { startTracing } from "../connection.ts";
import { getStopSignal } from "../exit.ts";
import { addClientFlags, addExamples, type ClientFlags } from "../options.ts";
import { getSecrets } from "../secrets.ts";
import { resolveServer } from "../servers.ts";
import { printWarning } from "../terminal.ts";

type Flags = ClientFlags & AuditOutputFlags & { tool?: string; args?: string };

export function registerCommand(program: Command): void {
  const command = program
    .command("check")
    .description(
      "Send a server valid and deliberately invalid requests, in each era that it implements, and audit its responses. " +
        "No tool is called unless --tool names one. The exit status is 1 if a MUST is violated.",
    );
  addClientFlags(addArgumentFlags(command)).option("--tool <name>", "also call this tool, once in each era");
  addAuditOutputOptions(command).action(runCheck);
  addExamples(
    command,
    "erawire check -- node server.js",
    "erawire check --tool add a=2 b=3 -s http://localhost:3000/mcp --record check.jsonl",
  );
}

async function runCheck(assignments: string[], flags: Flags): Promise<void> {
  const unusedFlag = (["answer", "root", "logLevel"] as const).find((name) => flags[name] !== undefined);
  if (unusedFlag)
    throw new UsageError("check declares no client capability, so it takes no --answer, --root or --log-level.");
  const printer = new AuditPrinter({ ...flags, party: "server" });
  const target = await resolveServer(flags);
  const selectCall = await createCallSelector(target, assignments, flags);
  const auditor = new Auditor();
  const tracing = await startTracing(flags, (frame) => auditor.add(frame));
  const signal = getStopSignal();
  try {
    await checkServer(target.server, {
      mode: flags.mode,
      signal,
      selectCall,
      limits: { timeoutMs: flags.timeout, ...flags.limit },
      secrets: getSecrets(),
      auth: createAuthOptions(target, flags),
      observer: tracing.createObserver(),
      onWarning: ({ message }) => printWarning(message),
    });
  } finally {
    tracing.close();
  }
  signal.throwIfAborted();
  printer.addReport(auditor.finish());
  printer.finish("erawire check");
}

async function createCallSelector(
  target: NamedServer,
  assignments: string[],
  flags: Flags,
): Promise<CheckOptions["selectCall"]> {
  const { tool: name } = flags;
  if (name === undefined) {
    if (assignments.length === 0 && flags.args === undefined) return undefined;
    throw new UsageError("Arguments need --tool NAME. To select a server, use -s URL, -s NAME or -- COMMAND.");
  }
  checkToolEnabled(target, name);
  const rawArguments = await readArguments(assignments, flags.args, flags.limit);
  return async (tools) => {
    const namedTools = tools.filter((tool): tool is JsonObject & { name: string } => typeof tool.name === "string");
    const tool = findByName("tool", name, namedTools);
    return { tool, arguments: await coerceArguments(rawArguments, toObject(tool.inputSchema)) };
  };
}
