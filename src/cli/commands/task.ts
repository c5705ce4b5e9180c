import { type Command, Option } from "commander";
import { runWithClient } from "../connection.ts";
import { addContentFlags, type ContentFlags, printToolResult } from "../content.ts";
import { addClientFlags, addExamples, type ClientFlags } from "../options.ts";
import { formatTask, showProgress, showTask } from "../progress.ts";
import { printJson, writeStderr, writeStdout } from "../terminal.ts";

type Flags = ClientFlags & ContentFlags & { status?: boolean; cancel?: boolean };

export function registerCommand(program: Command): void {
  const command = program
    .command("task")
    .description("Wait for a task that `call --detach` started, handle its input requests, and print its result.")
    .argument("<id>", "the task's id");
  addContentFlags(addClientFlags(command))
    .option("--status", "print its status and do not wait")
    .addOption(new Option("--cancel", "ask the server to cancel it").conflicts("status"))
    .action(runTaskCommand);
  addExamples(command, 'erawire task "$(erawire call export_notes --detach -s "$URL")" -s "$URL"');
}

function runTaskCommand(taskId: string, flags: Flags): Promise<void> {
  return runWithClient(flags, async (client, signal) => {
    if (flags.cancel) {
      await client.cancelTask({ taskId }, { signal });
      writeStderr("Cancellation of the task was requested.");
    } else if (flags.status) {
      const task = await client.getTask({ taskId }, { signal });
      if (flags.json) printJson({ task });
      else writeStdout(formatTask(task));
    } else {
      const result = await client.waitForTask({ taskId }, { signal, onProgress: showProgress, onTask: showTask });
      printToolResult(result, flags);
    }
  });
}
