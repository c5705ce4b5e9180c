import type { ClientContext } from "../eras/context.ts";
import { runWithSignals } from "../protocol/cancellation.ts";
import { callHandler } from "../protocol/handlers.ts";
import { DEFAULT_LIMITS, resolveLimits } from "../protocol/limits.ts";
import { MODES } from "../protocol/revisions.ts";
import { LOGGING_LEVELS, type LogMessage } from "../protocol/types.ts";
import { VERSION } from "../protocol/version.ts";
import { MessageRedactor } from "../secrets/message-redactor.ts";
import { Client } from "./client.ts";
import { ConnectionManager } from "./connection-manager.ts";
import { InputRequestHandler } from "./input-handlers.ts";
import { type ConnectOptions, checkEnumValue, type Server } from "./options.ts";
import { ToolRegistry } from "./tool-registry.ts";
import { createTransportFactory } from "./transport-factory.ts";
import { createWarn } from "./warnings.ts";
import { WatchManager } from "./watch-manager.ts";

const FIRST_HANDSHAKES = { modern: "probe", legacy: "initialize" } as const;

/** Connects to a server of either era. On failure, no process or socket is left open. */
export async function connect(server: Server, options: ConnectOptions = {}): Promise<Client> {
  const { observer, onLog, onNotification } = options;
  const limits = resolveLimits(DEFAULT_LIMITS, options.limits);
  const redactor = new MessageRedactor();
  for (const secret of options.secrets ?? []) redactor.addSecret(secret);
  const warn = createWarn(options.onWarning, redactor);
  const input = new InputRequestHandler(options, limits, warn);
  const closeController = new AbortController();
  const logLevel = options.logLevel ?? (onLog && "info");
  const preferredEra = checkEnumValue("preferredEra", options.preferredEra ?? "modern", ["modern", "legacy"]);
  const context: ClientContext = {
    mode: checkEnumValue("mode", options.mode ?? "auto", MODES),
    limits,
    observer: observer && ((event) => callHandler("observer", () => observer(event), warn)),
    warn,
    redactor,
    closeSignal: closeController.signal,
    clientInfo: options.clientInfo ?? { name: "erawire", version: VERSION },
    capabilities: input.capabilities,
    logLevel: logLevel && checkEnumValue("logLevel", logLevel, LOGGING_LEVELS),
    lastRequestId: 0,
    handleInputRequest: (method, params, signal) => input.handleRequest(method, params, signal),
    onChange: (change) => {
      connections.cache.invalidate(change);
      if (change.type === "tools") tools.invalidate();
    },
    invalidateCaches: () => {
      connections.cache.clear();
      tools.invalidate();
    },
    onRequestTimeout: (timeoutMs) => watches.onRequestTimeout(timeoutMs),
    onNotification: (method, params) => {
      if (method !== "notifications/message")
        callHandler("onNotification", () => onNotification?.(method, params), warn);
      else callHandler("onLog", () => onLog?.(redactor.redactJson(params) as LogMessage), warn);
    },
  };

  const transportFactory = await createTransportFactory(server, options, context, redactor);
  const handshakeKind = "url" in server && server.type === "sse" ? "sse" : FIRST_HANDSHAKES[preferredEra];
  const connections = new ConnectionManager(transportFactory, context, closeController, handshakeKind);
  const tools = new ToolRegistry(connections);
  const watches = new WatchManager(connections);
  try {
    await runWithSignals(() => connections.open(options.prefetchTools ?? true), options.signal);
  } catch (error) {
    await connections.close();
    throw error;
  }
  tools.adoptPrefetchedPage();
  return new Client(connections, tools, input, watches);
}
