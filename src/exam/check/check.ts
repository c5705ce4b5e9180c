// Sends valid and deliberately invalid requests to a server, in each era that it implements. It judges nothing: the
// auditor finds the violations in the trace.
import { NONEXISTENT_NAME, NONEXISTENT_REVISION } from "../../audit/reserved-names.ts";
import { getPath } from "../../audit/values.ts";
import type { Server } from "../../client/options.ts";
import { createRawClient, type RawClient, type RawOptions, type RawOutcome } from "../../client/raw-client.ts";
import { findHeaderParams, type HeaderParam } from "../../eras/modern/headers.ts";
import { isObject, type JsonObject } from "../../jsonrpc/json.ts";
import { ErawireError, quoteTruncated } from "../../protocol/errors.ts";
import { DEFAULT_LIMITS } from "../../protocol/limits.ts";
import { getAllowedRevisions, getEra, type Mode } from "../../protocol/revisions.ts";
import { exerciseFeatures, INVALID_REQUEST_TIMEOUT_MS } from "./features.ts";
import { exerciseLegacyEra, initializeSession, terminateSession } from "./legacy.ts";
import { discoverServer, exerciseModernEra } from "./modern.ts";
import { Requester } from "./requester.ts";

export interface CheckOptions extends RawOptions {
  /** "auto" checks both eras. */
  mode: Mode;
  signal: AbortSignal;
  /** Returns the one call that the user allows, given the server's tools. Without it, no tool is called. */
  selectCall?(tools: JsonObject[]): Promise<{ tool: JsonObject; arguments: JsonObject }>;
}

/** Rejects if the server completes a handshake in neither era. */
export async function checkServer(server: Server, options: CheckOptions): Promise<void> {
  const client = await createRawClient(server, options);
  options.signal.addEventListener("abort", () => void client.close());
  try {
    await new ServerCheck(client, options).run("url" in server && server.type === "sse");
  } finally {
    await client.close();
  }
}

class ServerCheck {
  readonly #client: RawClient;
  readonly #options: CheckOptions;
  readonly #timeoutMs: number;
  readonly #handshakeFailures: string[] = [];
  #hasConnected = false;
  /** A legacy server may ignore `server/discover`, so its timeout is only a little longer than `initialize` took. */
  #discoverTimeoutMs: number;

  constructor(client: RawClient, options: CheckOptions) {
    this.#client = client;
    this.#options = options;
    this.#timeoutMs = options.limits?.timeoutMs ?? DEFAULT_LIMITS.timeoutMs;
    this.#discoverTimeoutMs = this.#timeoutMs;
  }

  async run(isHttpSse: boolean): Promise<void> {
    const { mode } = this.#options;
    const [legacyRevision] = getAllowedRevisions(mode, "legacy");
    const [modernRevision] = getAllowedRevisions(mode, "modern");
    if (legacyRevision) await this.#checkLegacyEra(legacyRevision, isHttpSse);
    if (modernRevision) await this.#checkModernEra(modernRevision);
    if (this.#hasConnected) return;
    const message = `The server completed no handshake.\n${this.#handshakeFailures.join("\n")}`;
    throw new ErawireError("handshake_failed", message);
  }

  async #checkLegacyEra(revision: string, isHttpSse: boolean): Promise<void> {
    const startedAt = performance.now();
    const requester = await this.#openRequester(revision, isHttpSse);
    const outcome = await initializeSession(requester);
    if (!requester.capabilities) {
      await this.#abandonHandshake(requester, isHttpSse ? "initialize over HTTP+SSE" : "initialize", outcome);
      // basic/transports, "Backwards Compatibility"
      const mayBeHttpSse = !isHttpSse && [400, 404, 405].includes(outcome.error?.status ?? 0);
      return mayBeHttpSse ? this.#checkLegacyEra(revision, true) : undefined;
    }
    this.#hasConnected = true;
    this.#discoverTimeoutMs = performance.now() - startedAt + INVALID_REQUEST_TIMEOUT_MS;

    const tools = await exerciseFeatures(requester);
    await exerciseLegacyEra(requester);
    await this.#callTool(requester, tools);
    if (await terminateSession(requester))
      await requester.sendRequest("ping", {}, { timeoutMs: INVALID_REQUEST_TIMEOUT_MS });
    await requester.connection.close();

    const secondRequester = await this.#openRequester(revision, isHttpSse);
    await initializeSession(secondRequester, this.#discoverTimeoutMs, NONEXISTENT_REVISION);
    await terminateSession(secondRequester);
    await secondRequester.connection.close();
  }

  async #checkModernEra(revision: string): Promise<void> {
    const requester = await this.#openRequester(revision, false);
    const outcome = await discoverServer(requester, this.#discoverTimeoutMs);
    if (!requester.capabilities) return this.#abandonHandshake(requester, "server/discover", outcome);
    this.#hasConnected = true;
    const tools = await exerciseFeatures(requester);
    await this.#callTool(requester, tools);
    await exerciseModernEra(requester);
    await requester.connection.close();
  }

  #openRequester(revision: string, isHttpSse: boolean): Promise<Requester> {
    const onWarning = (message: string): void => {
      if (!this.#options.signal.aborted) this.#options.onWarning?.({ code: "not_delivered", message });
    };
    return Requester.open({ client: this.#client, revision, isHttpSse, timeoutMs: this.#timeoutMs, onWarning });
  }

  async #abandonHandshake(requester: Requester, label: string, { response, error }: RawOutcome): Promise<void> {
    await requester.connection.close();
    // These failures do not depend on the era.
    if (error?.code === "unauthorized" || error?.code === "connect_failed") throw error;
    const { redactor } = requester.connection.context;
    const reason = error?.message ?? quoteTruncated(redactor.redactText(JSON.stringify(response?.error ?? response)));
    this.#handshakeFailures.push(`${label}: ${reason}`);
  }

  async #callTool(requester: Requester, tools: JsonObject[]): Promise<void> {
    const call = await this.#options.selectCall?.(tools);
    if (!call) return;
    const params = { name: call.tool.name, arguments: call.arguments };
    const headerParams = getEra(requester.revision) === "modern" ? listHeaderParams(call.tool) : [];
    await requester.sendRequest("tools/call", params, { headerParams, meta: { progressToken: "call" } });

    // A server that does not validate headers would run the tool again, which only these annotations make safe.
    const isRepeatable = ["readOnlyHint", "idempotentHint"].some(
      (hint) => getPath(call.tool, "annotations", hint) === true,
    );
    if (!isRepeatable || !requester.isStreamableHttp || getEra(requester.revision) !== "modern") return;
    for (const name of ["mcp-name", ...headerParams.map(({ header }) => header)])
      await requester.sendRequest("tools/call", params, { headerParams, headers: { [name]: NONEXISTENT_NAME } });
  }
}

function listHeaderParams({ inputSchema }: JsonObject): HeaderParam[] {
  try {
    return isObject(inputSchema) ? findHeaderParams(inputSchema) : [];
  } catch {
    // The auditor reports an invalid annotation.
    return [];
  }
}
