// By step id, the changes that turn erawire into a client that has not reached that step.
//
// step-client.mjs also disables every file that the step is the first to list. So these patches cover only the step's
// code in the files of earlier steps, and the calls from those files into the disabled ones.

/** Replaces the only occurrence of `search` in src/`file`.ts. */
const replaceText = (file, search, replacement) => ({ file: `src/${file}.ts`, search, replacement });
/** Replaces an exported function, or a public method written as "Class.method". `code` runs in the file's scope. */
const replaceFunction = (file, name, code = "() => {}") => ({ file: `src/${file}.ts`, name, code });

/** The one handshake of the configured era, with no fallback and no retry. */
const SINGLE_HANDSHAKE = `async (openConnection, mode) => {
  const connection = await openConnection(false);
  const era = mode === "modern" ? new ModernEra(connection, "2026-07-28") : new LegacyEra(connection);
  connection.handler = era;
  await (mode === "modern" ? era.discover() : era.initialize("2025-11-25"));
  return [era];
}`;

export const PATCHES = {
  lists: [
    replaceText("client/tool-registry", "return this.#listedChangeCount === this.#changeCount;", "return true;"),
    replaceFunction("client/tool-registry", "ToolRegistry.get", "() => UNLISTED_TOOL"),
    replaceFunction("client/tool-registry", "ToolRegistry.adoptPrefetchedPage"),
    replaceFunction("client/results", "toCallToolResult", "(result) => result"),
  ],
  cancellation: [
    replaceText("eras/connection", "options.timeoutMs ?? limits.timeoutMs", "Infinity"),
    replaceText("eras/connection", "if (request.sendsCancelNotification", "if (false"),
    replaceText("eras/modern/modern", "[names.META_LOG_LEVEL]: logLevel,", ""),
    replaceFunction("eras/connection", "reportProgress"),
    replaceFunction("eras/params", "getProgressToken"),
  ],
  input: [replaceText("eras/modern/modern", 'while (result.resultType === "input_required"', "while (false")],
  subscriptions: [
    replaceFunction("client/cache", "ResultCache.getOrFetch", "(_method, _params, _fresh, fetch) => fetch()"),
    replaceFunction("client/cache", "ResultCache.clear"),
    replaceFunction("eras/subscription-filter", "parseChangeNotification"),
  ],
  retry: [
    replaceFunction(
      "client/connection-manager",
      "ConnectionManager.runWithRetry",
      "async function (send) { return send(this.era); }",
    ),
    replaceFunction("client/watch-manager", "WatchManager.onRequestTimeout"),
    replaceText("client/watch-manager", "void this.#resubscribeOnEnd(", "false && this.#resubscribeOnEnd("),
    replaceFunction("transports/http/retries", "RetryState.getRefusedStreamDelayMs"),
    replaceFunction("transports/http/retries", "RetryState.getRateLimitDelayMs"),
  ],
  limits: [
    replaceFunction("jsonrpc/message-limits", "parseJsonWithDepthLimit", "(text) => parseJson(text)"),
    replaceFunction("jsonrpc/message-limits", "exceedsBytes", "() => false"),
    replaceFunction("jsonrpc/damaged-response", "findDamagedResponse"),
    replaceFunction("transports/startup-monitor", "StartupMonitor.handleProgress"),
    // Output that is not a message ends the connection.
    replaceText("eras/connection", "else handleInvalidMessage(", "else if (!replyTo) this.handleClose(); else void ("),
    // Integers keep their digits, as they do in most languages.
    replaceText("jsonrpc/numbers", "const written = String(value);", "return true;"),
    // After stdin is closed, only the child process is killed.
    replaceText("net/server-process", '["SIGTERM", "SIGKILL"]', '["SIGKILL"]'),
    replaceText("net/server-process", "new ServerProcess(child, true)", "new ServerProcess(child, false)"),
    replaceFunction("net/process-table", "readProcessEntry", "() => ({ isZombie: false })"),
  ],
  sessions: [
    replaceFunction("eras/legacy/session", "checkSession", "async (_connection, _http, error) => error"),
    replaceText("eras/legacy/legacy", "isResumable: true", "isResumable: false"),
    replaceFunction("transports/http/streamable-http", "StreamableHttpTransport.terminateSession"),
    replaceFunction("net/cookie-jar", "CookieJar.storeCookies"),
    replaceFunction("net/cookie-jar", "CookieJar.getHeader"),
    replaceFunction("net/cookie-jar", "CookieJar.getValues", "() => []"),
  ],
  "get-stream": [replaceText("eras/legacy/legacy", "this.#openStream(initialized);", "")],
  negotiation: [
    replaceFunction("eras/negotiator", "negotiateEra", SINGLE_HANDSHAKE),
    replaceFunction("eras/negotiation-steps", "getSupportedVersions"),
  ],
  sse: [replaceText("eras/negotiation-steps", 'if (isHttp && getAttempts("sse").length === 0)', "if (false)")],
  tasks: [
    replaceText("eras/modern/modern", "[names.TASKS_EXTENSION]: {},", ""),
    replaceFunction("eras/legacy/legacy", "LegacyEra.needsToolDefinition", "() => false"),
    replaceFunction("eras/legacy/legacy", "LegacyEra.getToolCallSettings", "() => ({})"),
  ],
  prefetch: [replaceText("client/connect", "options.prefetchTools ?? true", "false")],
};
