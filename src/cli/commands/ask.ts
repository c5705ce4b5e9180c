import { constants } from "node:os";
import type { Command } from "commander";
import type { Call, CallOutcome } from "../../bridge/calls.ts";
import { getErrorMessage } from "../../util/errors.ts";
import { addClaudeFlags, type ClaudeFlags } from "../claude/flags.ts";
import { readQuestion } from "../claude/question.ts";
import { runWithSession } from "../claude/session.ts";
import { dimText, formatUsage, Transcript } from "../claude/transcript.ts";
import { CliError, EXIT, getStopSignal, handleInterrupt } from "../exit.ts";
import { addExamples } from "../options.ts";
import { redactDiagnostic } from "../secrets.ts";
import { printJson, writeStderr } from "../terminal.ts";

export function registerCommand(program: Command): void {
  const command = program
    .command("ask")
    .description("Have Claude answer one question with the tools of one or more servers. Repeat -s for each.")
    .argument("<question...>", 'the question, to which a redirected stdin is appended, or "-" for stdin alone');
  addClaudeFlags(command)
    .option("--no-stdin", "do not read stdin")
    .option("--json", "print the answer, the tokens used, the calls and the messages as JSON")
    .action(runAsk);
  addExamples(
    command,
    'erawire ask "What does note n1 say?" -s demo --allow get_note',
    `erawire ask "What's in notes.txt?" --yes -- npx -y @modelcontextprotocol/server-filesystem ./sandbox`,
  );
}

async function runAsk(words: string[], flags: ClaudeFlags & { json?: boolean; stdin: boolean }): Promise<void> {
  const question = await readQuestion(words, flags.stdin);
  const transcript = new Transcript(!flags.json);
  await runWithSession(flags, transcript, async ({ createConversation, getApprovalProblem }) => {
    const signal = getStopSignal();
    if (flags.json) interruptOnTermination();
    // `messages` is not sufficient: its results are truncated, and those that were rejected or refused are replaced.
    const calls: (Call & CallOutcome)[] = [];
    let partialText = "";
    const conversation = createConversation((event) => {
      if (event.type === "request") partialText = "";
      if (event.type === "text") partialText += event.text;
      if (event.type === "result" && flags.json) {
        const { call, ran, mayHaveRun, mcpResult } = event;
        calls.push({ ...call, ran, mayHaveRun, mcpResult });
      }
      transcript.printEvent(event);
    });
    const printReport = (text: string, stopReason: string, problem: string | undefined): void => {
      const { usage, messages } = conversation;
      if (flags.json) printJson({ text, stopReason, problem, usage, calls, messages });
    };

    const answer = await conversation.ask(question, { signal }).catch((error) => {
      printReport(partialText, signal.aborted ? "aborted" : "error", redactDiagnostic(getErrorMessage(error)));
      throw error;
    });
    const problem = answer.problem ?? getApprovalProblem();
    printReport(answer.text, answer.stopReason, problem);
    if (!flags.json && process.stderr.isTTY) writeStderr(dimText(formatUsage(answer.usage)));
    if (problem) throw new CliError(problem, EXIT.failed);
  });
}

/** SIGTERM and SIGHUP would end the process before the JSON is printed, so they are handled like SIGINT. */
function interruptOnTermination(): void {
  for (const name of ["SIGTERM", "SIGHUP"] as const) {
    process.on(name, () => {
      handleInterrupt();
      process.on("exit", () => {
        process.exitCode = 128 + constants.signals[name];
      });
    });
  }
}
