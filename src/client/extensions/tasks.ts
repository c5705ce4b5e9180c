// Polls a task until it has a result. The era converts 2025-11-25 tasks to the shape of the tasks extension.
import type { Era, TaskAnswers } from "../../eras/era.ts";
import { isNumber } from "../../jsonrpc/json.ts";
import { INTERNAL_ERROR } from "../../jsonrpc/messages.ts";
import { sleep } from "../../protocol/cancellation.ts";
import { ErawireError, hasCode, isTransientError, quoteTruncated } from "../../protocol/errors.ts";
import { callHandler } from "../../protocol/handlers.ts";
import type { CallToolResult, Task } from "../../protocol/types.ts";
import { computeBackoffMs } from "../../util/timers.ts";
import type { ConnectionManager } from "../connection-manager.ts";
import type { CallOptions, RequestOptions } from "../options.ts";
import { toCallToolResult } from "../results.ts";
import type { ToolRegistry } from "../tool-registry.ts";

/** Plain JSON, so that another process can wait for the task. With `tool`, the result is validated. */
export interface TaskHandle {
  taskId: string;
  tool?: string;
}

const DEFAULT_POLL_MS = 1_000;
const MIN_POLL_MS = 10;
const CANCEL_TIMEOUT_MS = 1_000;
const MAX_POLL_BACKOFF_MS = 5_000;

/**
 * Waits for the task that a `callTool` became, whose caller has no handle to it. On failure the task has ended, or is
 * cancelled, or the error has its handle (ext-tasks, "Task Polling").
 */
export async function waitForTaskOrCancel(
  tools: ToolRegistry,
  task: Task & TaskHandle,
  options: CallOptions,
): Promise<CallToolResult> {
  const { connections } = tools;
  let { status } = task;
  const onTask = (polledTask: Task): unknown => {
    status = polledTask.status;
    return options.onTask?.(polledTask);
  };
  try {
    reportTask(connections, task, options);
    if (task.status === "working") await waitForNextPoll(connections, task, options);
    return await waitForTask(tools, task, { ...options, onTask });
  } catch (error) {
    if (error instanceof ErawireError && isPollFailure(error)) {
      // The code of a poll's error, such as `connect_failed`, does not describe the tool call.
      const message = `The outcome is unknown: task ${quoteTruncated(task.taskId)} cannot be polled. ${error.message}`;
      throw new ErawireError("outcome_unknown", message, { cause: error, task, exit: error.exit, mayHaveRun: true });
    }
    // In 2025-11-25, a JSON-RPC error from tasks/result is the task's outcome.
    const hasFailed = connections.era.name === "legacy" && hasCode(error, "rpc_error");
    if ((status === "working" || status === "input_required") && !hasFailed)
      await connections.era.cancelTask(task.taskId, { timeoutMs: CANCEL_TIMEOUT_MS }).catch(() => {});
    throw error;
  }
}

/** Each poll is a separate request, so a task can outlast `totalTimeoutMs` and a lost connection. */
export async function waitForTask(
  tools: ToolRegistry,
  handle: TaskHandle,
  options: CallOptions,
): Promise<CallToolResult> {
  const { connections } = tools;
  const { taskId, tool } = handle;
  const requestOptions = { signal: options.signal, timeoutMs: options.timeoutMs };
  const answers: TaskAnswers = new Map();
  for (;;) {
    const task = await retryTaskRequest(connections, (era) => era.getTask(taskId, requestOptions), options, true);
    reportTask(connections, task, options);
    if (task.status === "cancelled") {
      const message = connections.context.redactor.redactText(`The task was cancelled. ${task.statusMessage ?? ""}`);
      throw new ErawireError("task_cancelled", message.trim());
    }
    const advanceTask = (era: Era) => era.advanceTask(task, answers, requestOptions);
    const taskResult = await retryTaskRequest(connections, advanceTask, options, false);
    if (taskResult) {
      const result = toCallToolResult(taskResult, connections.context.warn);
      if (tool === undefined) return result;
      // The task has completed, so its result is returned even if tools/list fails.
      if (!tools.isCurrent) await tools.refresh(options, false).catch(() => {});
      await tools.checkOutput(tool, result, options);
      return result;
    }
    await waitForNextPoll(connections, task, options);
  }
}

/**
 * A task keeps running when a request about it fails, so a transient failure is retried for `timeoutMs`. JSON-RPC error
 * -32603 is transient only if `isPoll`: for `tasks/result` it may be the task's own error.
 */
async function retryTaskRequest<T>(
  connections: ConnectionManager,
  send: (era: Era) => Promise<T>,
  options: RequestOptions,
  isPoll: boolean,
): Promise<T> {
  const { signal, timeoutMs = connections.context.limits.timeoutMs } = options;
  let deadline: number | undefined;
  for (let failureCount = 0; ; failureCount++) {
    try {
      return await connections.runWithRetry(send, true, signal);
    } catch (error) {
      const isInternalError = isPoll && hasCode(error, "rpc_error") && error.rpc?.code === INTERNAL_ERROR;
      deadline ??= performance.now() + timeoutMs;
      if ((isTransientError(error) || isInternalError) && performance.now() < deadline) {
        const delayMs = Math.min(computeBackoffMs(failureCount), MAX_POLL_BACKOFF_MS, deadline - performance.now());
        await sleep(delayMs, signal, connections.context.closeSignal);
      } else if (hasCode(error, "rpc_error") && (isPoll || isTransientError(error))) {
        throw new ErawireError("rpc_error", error.message, { ...error, mayHaveRun: true });
      } else {
        throw error;
      }
    }
  }
}

/** Whether an error is about a request for the task, and not the task's own outcome. */
function isPollFailure(error: ErawireError): boolean {
  if (error.fault === "connection" || error.mayHaveRun || error.limit === "maxRestarts") return true;
  const isConnectFailure = hasCode(error, "handshake_failed", "version_mismatch", "spawn_failed");
  return isConnectFailure || hasCode(error, "http_error", "session_expired", "unauthorized");
}

/** An `onTask` that throws ends the wait, unless that would lose a result. */
function reportTask(connections: ConnectionManager, task: Task, { onTask }: CallOptions): void {
  if (typeof task.statusMessage === "string")
    task.statusMessage = connections.context.redactor.redactText(task.statusMessage);
  if (task.status === "completed") callHandler("onTask", () => onTask?.(task), connections.context.warn);
  else onTask?.(task);
}

function waitForNextPoll(
  connections: ConnectionManager,
  { pollIntervalMs }: Task,
  { signal }: RequestOptions,
): Promise<void> {
  const intervalMs = isNumber(pollIntervalMs) ? Number(pollIntervalMs) : DEFAULT_POLL_MS;
  return sleep(Math.max(intervalMs, MIN_POLL_MS), signal, connections.context.closeSignal);
}
