// Tool calls that outlive their request. legacy.ts and modern.ts each convert a RunningTask to their own wire format.
import type { JsonObject } from "../jsonrpc/json.ts";
import { INTERNAL_ERROR, RpcError } from "../jsonrpc/messages.ts";
import type { CallToolResult, Progress, Task } from "../protocol/types.ts";
import { getErrorMessage } from "../util/errors.ts";
import type { InputRequest } from "./definition.ts";
import { createParamsError, getStringParam } from "./params.ts";

export const TASK_TTL_MS = 10 * 60_000;
export const POLL_INTERVAL_MS = 100;
const MAX_TASKS = 10_000;

type TaskBody = (task: RunningTask) => Promise<CallToolResult>;

export function toRpcError(error: unknown): RpcError {
  return error instanceof RpcError ? error : new RpcError(INTERNAL_ERROR, getErrorMessage(error));
}

/** Emits "update" whenever its state changes. */
export class RunningTask extends EventTarget {
  readonly state: Task;
  /** The input requests that have no response yet. A key is never reused. */
  readonly pendingInputs = new Map<string, { input: InputRequest; resolve(result: unknown): void }>();
  result?: CallToolResult;
  error?: RpcError;
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  #inputCount = 0;

  constructor() {
    super();
    const now = new Date().toISOString();
    this.state = { taskId: crypto.randomUUID(), status: "working", createdAt: now, lastUpdatedAt: now };
  }

  get isFinished(): boolean {
    return this.state.status !== "working" && this.state.status !== "input_required";
  }

  async run(body: TaskBody): Promise<void> {
    try {
      this.result = await body(this);
      this.#setStatus("completed");
    } catch (error) {
      this.error = toRpcError(error);
      this.#setStatus("failed", this.error.message);
    }
  }

  readonly reportProgress = ({ message }: Progress): void => this.#setStatus(this.state.status, message);

  readonly requestInput = (input: InputRequest): Promise<unknown> => {
    const { promise, resolve } = Promise.withResolvers();
    this.pendingInputs.set(`${input.kind}-${++this.#inputCount}`, { input, resolve });
    this.#setStatus("input_required");
    return promise;
  };

  /** Ignores a `key` that is not pending. */
  resolveInput(key: string, result: unknown): void {
    const pendingInput = this.pendingInputs.get(key);
    if (!pendingInput) return;
    this.pendingInputs.delete(key);
    pendingInput.resolve(result);
    if (this.pendingInputs.size === 0) this.#setStatus("working");
  }

  cancel(): void {
    this.#setStatus("cancelled");
    this.#controller.abort();
  }

  #setStatus(status: Task["status"], statusMessage?: string): void {
    if (this.isFinished) return;
    Object.assign(this.state, { status, statusMessage, lastUpdatedAt: new Date().toISOString() });
    this.dispatchEvent(new Event("update"));
  }
}

/** Tasks are not bound to a connection: any client that knows the random `taskId` can resume one. */
export class TaskStore {
  readonly #tasks = new Map<string, RunningTask>();

  start(body: TaskBody): RunningTask {
    if (this.#tasks.size >= MAX_TASKS) throw new Error(`This server keeps at most ${MAX_TASKS} tasks. Try later.`);
    const task = new RunningTask();
    this.#tasks.set(task.state.taskId, task);
    setTimeout(() => {
      task.cancel();
      this.#tasks.delete(task.state.taskId);
    }, TASK_TTL_MS).unref();
    // The first reported status must be "working", so `body` runs after the response has been encoded.
    setImmediate(() => task.run(body));
    return task;
  }

  find(params: JsonObject): RunningTask {
    const task = this.#tasks.get(getStringParam(params, "taskId"));
    if (!task) throw createParamsError("Unknown task. It may have expired.");
    return task;
  }

  cancelAll(): void {
    for (const task of this.#tasks.values()) task.cancel();
  }
}
