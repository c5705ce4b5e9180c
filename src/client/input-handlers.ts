// Handles elicitation, sampling and roots, whether they arrive as server requests or in an `input_required` result.

import { cloneJson, isObject, type JsonObject } from "../jsonrpc/json.ts";
import { INVALID_PARAMS, METHOD_NOT_FOUND, RpcError } from "../jsonrpc/messages.ts";
import { ErawireError, hasCode, quoteTruncated, type Warn } from "../protocol/errors.ts";
import type { CreateMessageParams, ElicitFormParams, ElicitParams, ElicitResult, Root } from "../protocol/input.ts";
import type { Limits } from "../protocol/limits.ts";
import { removeNullMembers } from "../protocol/normalize.ts";
import { compileSchema } from "../protocol/schema.ts";
import type { ClientCapabilities } from "../protocol/types.ts";
import { getErrorMessage } from "../util/errors.ts";
import type { ConnectOptions, InputHandler } from "./options.ts";

export class InputRequestHandler {
  /** The capabilities to declare: only those that have a handler. */
  readonly capabilities: ClientCapabilities;
  readonly #options: ConnectOptions;
  readonly #limits: Limits;
  readonly #warn: Warn;
  #roots: Root[] = [];

  constructor(options: ConnectOptions, limits: Limits, warn: Warn) {
    this.#options = options;
    this.#limits = limits;
    this.#warn = warn;
    const { elicitation, sampling, experimental, extensions = {} } = options.capabilities ?? {};
    this.capabilities = {
      ...(options.onElicit && { elicitation: elicitation ?? { form: {}, url: {} } }),
      ...(options.onSample && { sampling: sampling ?? {} }),
      ...(options.roots && { roots: {} }),
      ...(Object.keys(extensions).length > 0 && { extensions }),
      ...(experimental && { experimental }),
    };
    if (options.roots) this.setRoots(options.roots);
  }

  setRoots(roots: Root[]): void {
    if (!this.capabilities.roots)
      throw new ErawireError("invalid_argument", "Pass `roots` to connect() before changing them.");
    if (!Array.isArray(roots) || !roots.every((root) => String(root?.uri).startsWith("file://"))) {
      throw new ErawireError("invalid_argument", 'roots must be [{ uri: "file:///…" }]. Use pathToFileURL for a path.');
    }
    this.#roots = structuredClone(roots);
  }

  async handleRequest(method: string, params: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    const { onElicit, onSample } = this.#options;
    removeNullMembers(params);
    if (method === "roots/list" && this.capabilities.roots) return { roots: this.#roots };
    if (method === "elicitation/create" && onElicit) return this.#handleElicitation(onElicit, params, signal);
    if (method === "sampling/createMessage" && onSample) return this.#handleSampling(onSample, params, signal);
    throw new RpcError(METHOD_NOT_FOUND, `The client has no handler for ${quoteTruncated(method)}.`);
  }

  /** client/elicitation */
  async #handleElicitation(
    onElicit: NonNullable<ConnectOptions["onElicit"]>,
    rawParams: JsonObject,
    signal: AbortSignal,
  ): Promise<ElicitResult> {
    const params = {
      ...rawParams,
      mode: rawParams.mode ?? "form",
      message: typeof rawParams.message === "string" ? rawParams.message : "",
    } as ElicitParams;
    const { form, url } = this.capabilities.elicitation as NonNullable<ClientCapabilities["elicitation"]>;
    if (params.mode === "url" && url) {
      // Other schemes can start programs or read files.
      if (typeof params.url !== "string" || !/^https?:$/.test(URL.parse(params.url)?.protocol ?? "")) {
        throw new RpcError(INVALID_PARAMS, "params.url must be an http or https URL.");
      }
    } else if (params.mode === "form" && (form || !url)) {
      if (!isObject(params.requestedSchema)) throw new RpcError(INVALID_PARAMS, "The form has no requestedSchema.");
      params.requestedSchema.properties ??= {};
    } else {
      throw new RpcError(INVALID_PARAMS, `The client did not declare elicitation mode ${quoteTruncated(params.mode)}.`);
    }

    const { action, content } = await callInputHandler("onElicit", onElicit, cloneJson(params), signal);
    if (!["accept", "decline", "cancel"].includes(action)) {
      throw new ErawireError("handler_failed", 'onElicit must return an action: "accept", "decline" or "cancel".');
    }
    if (action !== "accept" || params.mode === "url") return { action };
    return { action, content: this.#completeForm(params.requestedSchema, content) };
  }

  /** Keeps only the properties of `schema`, applies their defaults and validates the content. */
  #completeForm(
    schema: ElicitFormParams["requestedSchema"],
    userContent: ElicitResult["content"],
  ): ElicitResult["content"] {
    const userValues = new Map(Object.entries(userContent ?? {}));
    const content: ElicitResult["content"] = {};
    for (const [name, field] of Object.entries(schema.properties)) {
      const value = userValues.get(name) ?? field?.default;
      if (value != null) content[name] = cloneJson(value);
    }
    let validationError: string | undefined;
    try {
      validationError = compileSchema(schema, this.#limits, { formats: true })(content);
    } catch (error) {
      if (hasCode(error, "limit_exceeded")) throw error;
      this.#warn(
        "unusable_schema",
        `Form content is not validated: invalid requestedSchema. ${getErrorMessage(error)}`,
      );
    }
    if (validationError)
      throw new ErawireError(
        "handler_failed",
        `The content from onElicit does not match requestedSchema: ${validationError}.`,
      );
    return content;
  }

  /** client/sampling */
  async #handleSampling(
    onSample: NonNullable<ConnectOptions["onSample"]>,
    params: JsonObject,
    signal: AbortSignal,
  ): Promise<JsonObject> {
    if (!Array.isArray(params.messages)) throw new RpcError(INVALID_PARAMS, "The sampling request has no messages.");
    if ((params.tools || params.toolChoice) && !this.capabilities.sampling?.tools) {
      throw new RpcError(INVALID_PARAMS, "The client did not declare the sampling.tools capability.");
    }
    const result = await callInputHandler("onSample", onSample, params as CreateMessageParams, signal);
    if (!result.content || !result.role || typeof result.model !== "string") {
      throw new ErawireError("handler_failed", "onSample must return a role, content and a model.");
    }
    // Revisions before 2025-11-25 allow only a single block, and later ones allow it too.
    const blocks = [result.content].flat();
    if (blocks.length === 1) return { ...result, content: blocks[0] };
    if (!blocks.every((block) => block.type === "text")) return result;
    return { ...result, content: { type: "text", text: blocks.map((block) => block.text).join("") } };
  }
}

async function callInputHandler<Params, Result>(
  name: string,
  handler: InputHandler<Params, Result>,
  params: Params,
  signal: AbortSignal,
): Promise<Result> {
  try {
    return { ...(await handler(params, { signal })) };
  } catch (cause) {
    throw new ErawireError("handler_failed", `${name} threw: ${getErrorMessage(cause)}`, { cause });
  }
}
