// The status line that a terminal displays during a long-running request.
import type { Progress, Task } from "../protocol/types.ts";
import { escapeToLine } from "../util/text.ts";
import { redactDiagnostic } from "./secrets.ts";
import { showStatus } from "./terminal.ts";

const BAR_WIDTH = 24;

export function formatProgress({ progress, total, message }: Progress): string {
  const text = escapeToLine(redactDiagnostic(String(message ?? "")));
  if (!total || total < 0) return `… ${progress} ${text}`.trimEnd();
  const fraction = Math.min(Math.max(progress / total, 0), 1);
  const bar = "█".repeat(Math.round(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, "░");
  return `${bar} ${Math.floor(fraction * 100)}% ${text}`.trimEnd();
}

export function showProgress(progress: Progress): void {
  showStatus(formatProgress(progress));
}

export function formatTask({ taskId, status, statusMessage }: Task): string {
  const suffix = statusMessage ? ` (${redactDiagnostic(String(statusMessage))})` : "";
  return escapeToLine(`Task ${taskId}: ${status}${suffix}`);
}

export function showTask(task: Task): void {
  showStatus(formatTask(task));
}
