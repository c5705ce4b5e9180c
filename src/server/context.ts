// Builds the RequestContext of a tool call. Each era, and each task, supplies its own ClientPeer.
import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import { encodeNotification, isRequestId, RpcError } from "../jsonrpc/messages.ts";
import { MISSING_REQUIRED_CLIENT_CAPABILITY } from "../protocol/constants.ts";
import type { CreateMessageResult, ElicitParams, ElicitResult, Root } from "../protocol/input.ts";
import { getEra } from "../protocol/revisions.ts";
import { type ClientCapabilities, LOGGING_LEVELS, type LoggingLevel, type Progress } from "../protocol/types.ts";
import type { InputKind, InputRequest, RequestContext } from "./definition.ts";
import { applyDefaults, createParamsError, findValidationError } from "./params.ts";
import type { IncomingRequest } from "./server.ts";

export interface ClientPeer {
  revision: string;
  capabilities: ClientCapabilities;
  logLevel: LoggingLevel | undefined;
  /** Resolves with the client's unvalidated result, or with an Error if the client sent an error response. */
  requestInput(input: InputRequest): Promise<unknown>;
  ping?: () => Promise<unknown>;
  /** Replaces notifications/progress. */
  reportProgress?: RequestContext["reportProgress"];
}

const REQUIRED_CAPABILITIES: Record<InputKind, ClientCapabilities> = {
  form: { elicitation: { form: {} } },
  url: { elicitation: { url: {} } },
  sampling: { sampling: {} },
  roots: { roots: {} },
};

function supportsInput({ revision, capabilities }: ClientPeer, kind: InputKind): boolean {
  if (kind === "sampling" || kind === "roots") return isObject(capabilities[kind]);
  const { elicitation } = capabilities;
  if (!isObject(elicitation) || revision < "2025-06-18") return false;
  if (revision === "2025-06-18") return kind === "form";
  // A capability without modes declares form mode only (client/elicitation, "Capabilities").
  return isObject(elicitation[kind]) || (kind === "form" && elicitation.url === undefined);
}

export function createMissingCapabilityError(requiredCapabilities: ClientCapabilities): RpcError {
  const message = `This needs a capability that the client did not declare: ${JSON.stringify(requiredCapabilities)}.`;
  return new RpcError(MISSING_REQUIRED_CLIENT_CAPABILITY, message, { requiredCapabilities });
}

export function checkInputCapability(client: ClientPeer, kind: InputKind): void {
  if (supportsInput(client, kind)) return;
  const error = createMissingCapabilityError(REQUIRED_CAPABILITIES[kind]);
  // The legacy era has no error code for this, so it is reported as a tool error.
  throw getEra(client.revision) === "modern" ? error : new Error(error.message);
}

export function createContext(
  { server, meta, signal, transport }: IncomingRequest,
  client: ClientPeer,
): RequestContext {
  const { revision, logLevel } = client;
  const sendNotification = (method: string, params: object): void => {
    if (!signal.aborted) transport.send(encodeNotification(method, params));
  };
  const sendProgress = ({ progress, total, message }: Progress): void => {
    const params = { progressToken: meta.progressToken, progress, total, ...(revision >= "2025-03-26" && { message }) };
    if (isRequestId(meta.progressToken)) sendNotification("notifications/progress", params);
  };
  const requestInput = async (kind: InputKind, method: string, params: JsonObject): Promise<JsonObject> => {
    checkInputCapability(client, kind);
    const result = await client.requestInput({ kind, method, params });
    if (result instanceof Error) throw result;
    if (isObject(result) && isValidInputResult(kind, result)) return result;
    throw createParamsError(`The answer to ${method} is malformed.`);
  };

  return {
    signal,
    supportsInput: (kind) => supportsInput(client, kind),
    elicit: async (params) => validateFormResult(params, await requestInput(params.mode, "elicitation/create", params)),
    sample: async (params) => (await requestInput("sampling", "sampling/createMessage", params)) as CreateMessageResult,
    listRoots: async () => (await requestInput("roots", "roots/list", {})).roots as Root[],
    reportProgress: client.reportProgress ?? sendProgress,
    log: (level, data) => {
      if (!logLevel || LOGGING_LEVELS.indexOf(level) < LOGGING_LEVELS.indexOf(logLevel)) return;
      sendNotification("notifications/message", { level, logger: server.definition.info.name, data });
    },
    notifyChanges: (...changes) => server.notifyChanges(...changes),
    ping: client.ping,
    endSession: transport.endSession,
    dropStream: transport.dropStream,
  };
}

function isValidInputResult(kind: InputKind, result: JsonObject): boolean {
  if (kind === "roots") return Array.isArray(result.roots) && result.roots.every(isObject);
  if (kind === "sampling") return [result.content].flat().every(isObject);
  return result.action === "accept" || result.action === "decline" || result.action === "cancel";
}

function validateFormResult(params: ElicitParams, result: JsonObject): ElicitResult {
  if (params.mode === "url" || result.action !== "accept") return result as ElicitResult;
  const content = applyDefaults(params.requestedSchema, isObject(result.content) ? result.content : {});
  const validationError = findValidationError(params.requestedSchema, content);
  if (validationError) throw new Error(`The answer does not fit the form: ${validationError}`);
  return { action: "accept", content } as ElicitResult;
}
