// Validates, approves and runs the model's tool_use blocks, and converts their results.

import type { MessageParam, ToolResultBlockParam, ToolUseBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import { URL_ELICITATION_REQUIRED } from "../protocol/constants.ts";
import { ErawireError, quoteTruncated, type Warn } from "../protocol/errors.ts";
import { callHandler } from "../protocol/handlers.ts";
import type { CallToolResult, Progress, Skill } from "../protocol/types.ts";
import { getErrorMessage } from "../util/errors.ts";
import { convertInput } from "./arguments.ts";
import { type ContentOptions, createErrorResult, toToolResult } from "./content.ts";
import type { LoadedSkill, LoadedSkills, SkillUse } from "./handler.ts";
import { MediaBudget } from "./media.ts";
import { RESTART_NOTE, type RestartTracker } from "./restarts.ts";
import { createTextBlock } from "./text.ts";
import { hasRoundedNumber } from "./tool-inputs.ts";
import type { Offer, Toolbox } from "./toolbox.ts";

/** The `_meta` key that links a tools/call request to its tool_use block in a trace. */
const META_TOOL_USE_ID = "erawire/toolUseId";

const CANCELLED_MESSAGE = "Not run: the user cancelled.";
const DENIED_MESSAGE = "Not run: the user refused this call. Do not try to do the same thing another way.";
const ROUNDED_NUMBER_MESSAGE = `Not run: a number beyond ${Number.MAX_SAFE_INTEGER} lost precision. Send it as a string, if the tool accepts one.`;
const BLOCKED_MESSAGE =
  "Not run: the outcome of an earlier call to this server is unknown. Check that first, then call again if needed.";
const MAY_HAVE_RUN_MESSAGE =
  "The tool may have run, or may still be running. Check whether it took effect before you repeat it.";

/** A call by the model, with the server's original tool name and argument keys. */
export interface Call {
  id: string;
  /** Undefined if the model named a tool that does not exist. */
  server: string | undefined;
  tool: string;
  arguments: JsonObject;
}

export type CallEvent =
  | { type: "call"; call: Call }
  | { type: "progress"; call: Call; progress: Progress }
  /** `result` is the block that is sent to the model. */
  | ({ type: "result"; call: Call; result: ToolResultBlockParam } & CallOutcome);

export interface CallOutcome {
  /** False if the call was skipped without a request to the server. */
  ran: boolean;
  /** True if the call failed with no proof that the tool did not run. */
  mayHaveRun?: boolean;
  /** The server's result before conversion and truncation, or an error result if there is none. */
  mcpResult: CallToolResult;
}

export interface ApprovalContext {
  signal?: AbortSignal;
  /** The skill that the call loads or reads. Only content that matches this entry reaches the model. */
  skill?: Skill;
  /** The skills in the model's context, any of which may have caused the call. */
  loadedSkills: LoadedSkill[];
  /** If the call reads a resource, the other servers that have a loaded skill. It then needs the user's own approval. */
  crossOriginServers: string[];
}

export type Approve = (call: Call & { server: string }, context: ApprovalContext) => boolean | Promise<boolean>;

export interface RunOptions {
  /** Called for each call in sequence, before any call runs. Only the value `true` approves it. */
  approve: Approve;
  /** The history, whose images and PDFs count toward the API's limits. */
  messages?: readonly MessageParam[];
  onEvent?(event: CallEvent): void;
  /** Cancels the calls. Each cancelled call still has a result. */
  signal?: AbortSignal;
}

type ApprovedCall = { index: number; call: Call; offer: Offer; use?: SkillUse };
/** What a conversation keeps between its turns. */
type CallState = { restarts: RestartTracker; loadedSkills: LoadedSkills };

/** Returns exactly one result for each tool_use block in `content`, in the same order, even if a server fails. */
export function runCalls(
  toolbox: Toolbox,
  content: readonly { type: string }[],
  options: RunOptions,
): Promise<ToolResultBlockParam[]> {
  const onEvent = guardEventHandler(toolbox, options.onEvent);
  return executeCalls(toolbox, content, { ...options, onEvent }, toolbox);
}

/** Wraps `onEvent` so that its first error becomes a warning and later errors are ignored. */
export function guardEventHandler<T>(toolbox: Toolbox, onEvent?: (event: T) => void): (event: T) => void {
  let errorCount = 0;
  const warnOnce: Warn = (_code, message) => {
    if (errorCount++ === 0) toolbox.warn(message);
  };
  return (event) => callHandler("onEvent", () => onEvent?.(event), warnOnce);
}

/** Implements `runCalls` with a conversation's own state. `options.onEvent` must not throw. */
export async function executeCalls(
  toolbox: Toolbox,
  content: readonly { type: string }[],
  options: RunOptions,
  { restarts, loadedSkills }: CallState,
): Promise<ToolResultBlockParam[]> {
  const { onEvent, signal } = options;
  const budget = new MediaBudget(options.messages, toolbox.limits);
  const maxChars = toolbox.limits.maxResultChars;
  const results: ToolResultBlockParam[] = [];

  function recordResult(index: number, call: Call, outcome: CallOutcome): void {
    const onLeftOut = (note: string): void => toolbox.warn(`${call.server}: ${note}`);
    const result = convertResult(call.id, outcome.mcpResult, { budget, maxChars, onLeftOut });
    // The client has already warned the user about the restart.
    const isRestarted = outcome.ran && restarts.consumeRestart(call.server as string);
    if (isRestarted && Array.isArray(result.content)) result.content.unshift(createTextBlock(RESTART_NOTE));
    results[index] = result;
    onEvent?.({ type: "result", call, result, ...outcome });
  }

  const approvedCalls: ApprovedCall[] = [];
  for (const [index, { id, name, input }] of getToolUses(content).entries()) {
    const offer = toolbox.offers.get(name);
    if (!offer) {
      const call = { id, server: undefined, tool: name, arguments: input as JsonObject };
      const reason = `There is no tool named ${quoteTruncated(name)}. Its server may have removed it.`;
      recordResult(index, call, skipCall(reason));
      continue;
    }
    const { args, invalidReason } = convertInput(toolbox, offer, input);
    const call = { id, server: offer.server, tool: offer.tool.name, arguments: args };
    const rejection = hasRoundedNumber(input) ? ROUNDED_NUMBER_MESSAGE : invalidReason;
    const decision = rejection || (await requestApproval(offer, call, loadedSkills, options));
    if (typeof decision === "string") recordResult(index, call, skipCall(decision));
    else approvedCalls.push({ index, call, offer, ...decision });
  }

  // Calls to one server form one sequence, unless all are read-only. Sequences run in parallel.
  const sequences = [...Map.groupBy(approvedCalls, ({ offer }) => offer.server).values()].flatMap((serverCalls) =>
    serverCalls.every(({ offer }) => isReadOnly(offer)) ? serverCalls.map((call) => [call]) : [serverCalls],
  );
  // The workers share one iterator, so each sequence runs once.
  const queue = sequences.values();
  async function runWorker(): Promise<void> {
    for (const sequence of queue) {
      // A call with an unknown outcome may still be running or may have failed, and the next call may depend on it.
      let isBlocked = false;
      for (const approvedCall of sequence) {
        const { index, call, offer } = approvedCall;
        const reason = signal?.aborted ? CANCELLED_MESSAGE : isBlocked && BLOCKED_MESSAGE;
        const outcome: CallOutcome = reason ? skipCall(reason) : await invokeTool(toolbox, approvedCall, options);
        if (outcome.mayHaveRun && !isReadOnly(offer)) isBlocked = true;
        recordResult(index, call, outcome);
      }
    }
  }
  await Promise.all(sequences.slice(0, Math.max(1, toolbox.limits.maxParallelCalls)).map(runWorker));
  return results;
}

function isReadOnly({ tool }: Offer): boolean {
  return tool.annotations?.readOnlyHint === true;
}

/** If the conversion throws, as for deeply nested `structuredContent`, the text blocks are still delivered. */
function convertResult(id: string, result: CallToolResult, options: ContentOptions): ToolResultBlockParam {
  try {
    return toToolResult(id, result, options);
  } catch (error) {
    const note = `The tool ran, but only the text of its result could be converted: ${getErrorMessage(error)}.`;
    options.onLeftOut?.(note);
    const content = [createTextBlock(`[${note}]`), ...result.content.filter(({ type }) => type === "text")];
    return toToolResult(id, { content, isError: result.isError }, options);
  }
}

export function getToolUses(content: readonly { type: string }[]): ToolUseBlockParam[] {
  return content.filter((block): block is ToolUseBlockParam => block.type === "tool_use");
}

function skipCall(reason: string): CallOutcome {
  return { ran: false, mcpResult: createErrorResult(reason) };
}

/** Returns the message for the model if `call` is not approved. */
async function requestApproval(
  offer: Offer,
  call: Call & { server: string },
  loadedSkills: LoadedSkills,
  { approve, signal }: RunOptions,
): Promise<string | { use?: SkillUse }> {
  let skill: Skill | undefined;
  try {
    skill = await offer.findSkill?.(call.arguments, loadedSkills, signal);
  } catch (error) {
    return signal?.aborted ? CANCELLED_MESSAGE : `Not run: ${getMessageForModel(error)}`;
  }
  const { entries } = loadedSkills;
  const otherServers = new Set(entries.map(({ server }) => server).filter((server) => server !== call.server));
  const context = {
    signal,
    skill,
    loadedSkills: entries,
    crossOriginServers: offer.readsResource ? [...otherServers] : [],
  };
  try {
    if (!signal?.aborted && (await approve(call, context)) === true) return { use: skill && { skill, loadedSkills } };
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
  return signal?.aborted ? CANCELLED_MESSAGE : DENIED_MESSAGE;
}

async function invokeTool(
  toolbox: Toolbox,
  { offer, call, use }: ApprovedCall,
  options: RunOptions,
): Promise<CallOutcome> {
  const { onEvent, signal } = options;
  onEvent?.({ type: "call", call });
  const params = { name: call.tool, arguments: call.arguments, _meta: { [META_TOOL_USE_ID]: call.id } };
  const onProgress = (progress: Progress): void => onEvent?.({ type: "progress", call, progress });
  try {
    return { ran: true, mcpResult: await offer.invoke(params, { signal, onProgress }, use) };
  } catch (error) {
    const hasResult = error instanceof ErawireError && error.result !== undefined;
    if (hasResult) return { ran: true, mcpResult: recoverResult(error) };
    if (signal?.aborted) {
      const mcpResult = createErrorResult("The user cancelled this call while it ran. It may have taken effect.");
      return { ran: true, mayHaveRun: true, mcpResult };
    }
    if (!(error instanceof ErawireError)) return { ran: true, mcpResult: createErrorResult(getErrorMessage(error)) };
    for (const url of getConsentUrls(error))
      toolbox.warn(`${offer.server} requires you to visit this URL first: ${url}`);
    if (error.exit?.stderr) toolbox.warn(`${offer.server}: ${error.message}`);
    const message = getMessageForModel(error);
    if (!error.mayHaveRun) return { ran: true, mcpResult: createErrorResult(message) };
    // MAY_HAVE_RUN_MESSAGE comes first, so that truncation cannot remove it.
    return { ran: true, mayHaveRun: true, mcpResult: createErrorResult(`${MAY_HAVE_RUN_MESSAGE}\n${message}`) };
  }
}

/** An error's message ends with `exit.stderr`, which may contain secrets and is shown only to the user. */
function getMessageForModel(error: unknown): string {
  const stderr = error instanceof ErawireError && error.exit?.stderr;
  return getErrorMessage(error).slice(0, stderr ? -`\n${stderr}`.length : undefined);
}

/** The URLs of a -32042 error that no handler has shown to the user (client/elicitation). */
function getConsentUrls({ rpc }: ErawireError): string[] {
  if (rpc?.code !== URL_ELICITATION_REQUIRED || !isObject(rpc.data)) return [];
  return [rpc.data.elicitations]
    .flat()
    .flatMap((item) => (isObject(item) && typeof item.url === "string" ? item.url : []));
}

/** The tool ran, so its invalid `result` is delivered with a note. A malformed one is sent as `structuredContent`. */
function recoverResult({ code, message, result }: ErawireError): CallToolResult {
  const isMalformed = code === "invalid_response";
  if (isMalformed) return { ...createErrorResult(`The tool ran. ${message}`), structuredContent: result };
  const invalidResult = result as CallToolResult;
  return { ...invalidResult, content: [{ type: "text", text: `[Note: ${message}]` }, ...invalidResult.content] };
}
