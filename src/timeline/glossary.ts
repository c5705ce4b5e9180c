// The explanation and the specification section for each method and each kind of framing.
import { METHODS } from "../protocol/methods.ts";
import {
  type EraName,
  getEra,
  LEGACY_REVISIONS,
  MODERN_REVISIONS,
  REVISIONS,
  type Revision,
} from "../protocol/revisions.ts";
import { getSectionUrl } from "../protocol/spec-links.ts";

export interface Topic {
  explanation: string;
  /** For a request, the explanation of its result. */
  resultExplanation?: string;
  /** An argument for `getSectionUrl`, or an absolute URL. */
  section?: string;
  /** Replaces `section` in the legacy era, where `getSectionUrl` has no mapping to it. */
  legacySection?: string;
  /** The only era that has the section. */
  era?: EraName;
  /** The first revision that has the section. */
  since?: Revision;
}

const LATEST_REVISIONS = { modern: MODERN_REVISIONS[0], legacy: LEGACY_REVISIONS[0] };
const TASKS = { section: "https://modelcontextprotocol.io/extensions/tasks/overview", since: "2025-11-25" } as const;
const STDIO_OUTPUT = { section: "basic/transports/stdio#receiving-messages", legacySection: "basic/transports#stdio" };
const STDIO_SHUTDOWN = { section: "basic/transports/stdio#shutdown", legacySection: "basic/lifecycle#shutdown" };
const LEGACY_HTTP = { era: "legacy", since: "2025-03-26" } as const;
const HTTP_REQUEST = {
  section: "basic/transports/streamable-http#sending-messages",
  legacySection: "basic/transports#sending-messages-to-the-server",
  since: "2025-03-26",
} as const;
const HTTP_RESPONSE = { ...HTTP_REQUEST, section: "basic/transports/streamable-http#receiving-messages" };

// biome-ignore format: one table row per line
export const METHOD_TOPICS = new Map(Object.entries<Topic>({
  "server/discover": { section: "server/discover", explanation: "Requests the server's revisions and capabilities. The response also identifies the server's era.", resultExplanation: "Lists the server's revisions and capabilities. No session is created." },
  initialize: { section: "basic/lifecycle#initialization", explanation: "Starts the handshake: proposes a revision and declares the client's capabilities.", resultExplanation: "Selects the revision and declares the server's capabilities for the session." },
  "notifications/initialized": { section: "basic/lifecycle#initialization", era: "legacy", explanation: "Completes the handshake. Either side may now send requests." },
  ping: { section: "basic/utilities/ping", explanation: "Checks that the peer is responsive.", resultExplanation: "Confirms that the peer is responsive." },
  "tools/list": { section: "server/tools#listing-tools", explanation: "Requests the tools and their schemas.", resultExplanation: "Lists the tools that a model may call." },
  "tools/call": { section: "server/tools#calling-tools", explanation: "Calls a tool.", resultExplanation: "Returns the tool's output." },
  "resources/list": { section: "server/resources#listing-resources", explanation: "Requests the list of resources.", resultExplanation: "Lists the resources and their URIs." },
  "resources/templates/list": { section: "server/resources#resource-templates", explanation: "Requests the URI templates of the resources.", resultExplanation: "Lists the URI templates." },
  "resources/read": { section: "server/resources#reading-resources", explanation: "Reads a resource by its URI.", resultExplanation: "Returns the resource's contents." },
  "resources/subscribe": { section: "server/resources#subscriptions", explanation: "Subscribes to the updates of a resource.", resultExplanation: "Confirms the subscription." },
  "resources/unsubscribe": { section: "server/resources#subscriptions", explanation: "Unsubscribes from the updates of a resource.", resultExplanation: "Confirms that the subscription has ended." },
  "prompts/list": { section: "server/prompts#listing-prompts", explanation: "Requests the prompt templates.", resultExplanation: "Lists the prompts and their arguments." },
  "prompts/get": { section: "server/prompts#getting-a-prompt", explanation: "Renders a prompt template with the given arguments.", resultExplanation: "Returns the messages to send to a model." },
  "completion/complete": { section: "server/utilities/completion#requesting-completions", explanation: "Requests completions for an argument.", resultExplanation: "Returns the suggested values." },
  "logging/setLevel": { section: "server/utilities/logging#setting-log-level", explanation: "Sets the minimum log level for the session.", resultExplanation: "Confirms the log level." },
  "subscriptions/listen": { section: "basic/patterns/subscriptions#opening-a-stream", explanation: "Opens a long-lived stream for the requested change notifications.", resultExplanation: "Ends the subscription gracefully." },
  "elicitation/create": { section: "client/elicitation#elicitation-requests", since: "2025-11-25", explanation: "The server requests input from the user.", resultExplanation: "Returns the user's action: accept, decline or cancel." },
  "sampling/createMessage": { section: "client/sampling#creating-messages", explanation: "The server requests a message from the client's model.", resultExplanation: "Returns the model's message." },
  "roots/list": { section: "client/roots#listing-roots", explanation: "The server requests the directories that it should operate in.", resultExplanation: "Lists the client's roots." },
  "tasks/get": { ...TASKS, legacySection: "basic/utilities/tasks#getting-tasks", explanation: "Polls a task.", resultExplanation: "Returns the task's status." },
  "tasks/result": { ...TASKS, legacySection: "basic/utilities/tasks#retrieving-task-results", explanation: "Waits for a task's result.", resultExplanation: "Returns the task's result." },
  "tasks/list": { ...TASKS, legacySection: "basic/utilities/tasks#listing-tasks", explanation: "Requests the list of tasks.", resultExplanation: "Lists the tasks." },
  "tasks/cancel": { ...TASKS, legacySection: "basic/utilities/tasks#cancelling-tasks", explanation: "Requests the cancellation of a task.", resultExplanation: "Acknowledges the cancellation request." },
  "tasks/update": { ...TASKS, explanation: "Sends the input that a task requires.", resultExplanation: "Acknowledges the input." },
  "skills/list": { section: "skills-extension#listing-skills", explanation: "Requests the skills, which are instructions for a model.", resultExplanation: "Lists each skill's frontmatter, and the size and digest of each of its files. A file is read only when it is needed." },
  "skills/get": { section: "skills-extension#getting-a-skill", explanation: "Requests the current entry of one skill, which need not be listed.", resultExplanation: "Returns the skill's frontmatter, and the digests that its files must match." },
  "resources/directory/read": { section: "skills-extension#reading-directories", explanation: "Requests the direct children of a directory resource.", resultExplanation: "Lists the files and subdirectories. This does not extend a skill's manifest." },
  "events/list": { section: "events-extension#listing-available-events", explanation: "Requests the event types.", resultExplanation: "Lists the event types, with their arguments and delivery modes." },
  "events/poll": { section: "events-extension#poll-based-delivery", explanation: "Requests the events after the cursor. A null cursor starts from now.", resultExplanation: "Returns the new events and the cursor for the next poll. With truncated, events were skipped." },
  "events/stream": { section: "events-extension#push-based-delivery", explanation: "Opens a long-lived stream of the events after the cursor. A null cursor starts from now.", resultExplanation: "Ends the stream. The client may reopen it from its last cursor." },
  "events/subscribe": { section: "events-extension#webhook-based-delivery", explanation: "Registers or refreshes a webhook, to which the server posts the events.", resultExplanation: "Grants the subscription until refreshBefore." },
  "events/unsubscribe": { section: "events-extension#webhook-based-delivery", explanation: "Removes a webhook.", resultExplanation: "Confirms that the subscription has ended." },
  "notifications/events/active": { section: "events-extension#event-delivery", explanation: "Confirms the stream and grants its heartbeat interval. With truncated, events were skipped." },
  "notifications/events/event": { section: "events-extension#event-occurrences", explanation: "Delivers an event, with the cursor from which to resume after it." },
  "notifications/events/heartbeat": { section: "events-extension#lifecycle", explanation: "Shows that the stream is alive, and advances the cursor without an event." },
  "notifications/events/error": { section: "events-extension#event-delivery", explanation: "Reports a recoverable failure. The subscription continues." },
  "notifications/events/terminated": { section: "events-extension#subscription-termination", explanation: "The server has ended the subscription, for the reason in the error." },
  "notifications/events/list_changed": { section: "events-extension#dynamic-event-types", explanation: "The event types have changed, so the client should list them again." },
  "notifications/tasks": { ...TASKS, explanation: "Reports a change of a task's status." },
  "notifications/tasks/status": { ...TASKS, legacySection: "basic/utilities/tasks#task-status-notification", explanation: "Reports a change of a task's status." },
  "notifications/cancelled": { section: "basic/patterns/cancellation", explanation: "Cancels a pending request." },
  "notifications/progress": { section: "basic/patterns/progress", explanation: "Reports the progress of the request that has this progressToken." },
  "notifications/message": { section: "server/utilities/logging#log-message-notifications", explanation: "A log message from the server." },
  "notifications/subscriptions/acknowledged": { section: "basic/patterns/subscriptions#acknowledgment", era: "modern", explanation: "Lists which of the requested notifications the server will send." },
  "notifications/tools/list_changed": { section: "server/tools#list-changed-notification", explanation: "The tools have changed, so the client should list them again." },
  "notifications/prompts/list_changed": { section: "server/prompts#list-changed-notification", explanation: "The prompts have changed, so the client should list them again." },
  "notifications/resources/list_changed": { section: "server/resources#list-changed-notification", explanation: "The resources have changed, so the client should list them again." },
  "notifications/resources/updated": { section: "server/resources#subscriptions", explanation: "A subscribed resource has changed." },
  "notifications/roots/list_changed": { section: "client/roots#root-list-changes", era: "legacy", explanation: "The client's roots have changed." },
  "notifications/elicitation/complete": { section: "client/elicitation#completion-notifications-for-url-mode-elicitation", era: "legacy", since: "2025-11-25", explanation: "The user has completed a URL-mode elicitation." },
}));
for (const [method, topic] of METHOD_TOPICS) if (!topic.legacySection) topic.era ??= METHODS.get(method)?.era;

// biome-ignore format: one table row per line
export const TOPICS = {
  unknownMethod: { section: "basic#messages", since: "2025-03-26", explanation: "A method that the specification does not define. It may belong to an extension.", resultExplanation: "The result of a method that the specification does not define." },
  unmatchedResponse: { section: "basic#responses", since: "2025-03-26", explanation: "A response whose id matches no pending request." },
  error: { section: "basic#responses", since: "2025-03-26", explanation: "The request failed with a JSON-RPC error." },
  toolError: { section: "server/tools#error-handling", explanation: "The tool failed. The failure is a result with isError, so that a model can read it and retry." },
  nextPage: { section: "server/utilities/pagination", explanation: "Requests the next page, with the nextCursor of the previous page." },
  probeRejected: { section: "basic/versioning#backward-compatibility-with-initialization-based-versions", era: "modern", explanation: "The server rejected server/discover, as a legacy server does. The client may fall back to initialize." },
  unsupportedVersion: { section: "basic/versioning#protocol-version-negotiation", era: "modern", explanation: "The server is modern but does not support this revision. The error lists the supported revisions." },
  headerMismatch: { section: "basic/transports/streamable-http#server-validation", era: "modern", explanation: "An Mcp-* header is missing or does not match the body." },
  missingCapability: { section: "basic#error-codes", era: "modern", explanation: "The request requires a capability that the client did not declare." },
  inputRequired: { section: "basic/patterns/mrtr#inputrequiredresult", era: "modern", explanation: "The server requires input. This request is complete, and the client may retry it with inputResponses." },
  retry: { section: "basic/patterns/mrtr#client-requirements-basic-workflow", era: "modern", explanation: "Retries the request with a new id, the inputResponses and the server's requestState." },
  taskCreated: { ...TASKS, legacySection: "basic/utilities/tasks#creating-tasks", explanation: "The request continues as a task, which the client polls." },
  taskFailed: { ...TASKS, legacySection: "basic/utilities/tasks#task-execution-errors", explanation: "The task failed, so the call that created it has failed." },

  start: { ...STDIO_OUTPUT, section: "basic/transports/stdio#sending-messages", explanation: "The client spawns the server, and exchanges messages on its stdin and stdout." },
  stderr: { ...STDIO_OUTPUT, explanation: "The server's log output. It is not part of the protocol and need not indicate an error." },
  invalidLine: { ...STDIO_OUTPUT, explanation: "The line is not a JSON-RPC message. Only messages may be written to this stream." },
  skipped: { ...STDIO_OUTPUT, explanation: "The line exceeded the size limit and was not recorded." },
  clientEof: { ...STDIO_SHUTDOWN, explanation: "The client closes stdin to request that the server exit." },
  serverEof: { ...STDIO_SHUTDOWN, explanation: "The server closed stdout, so it sends no more messages." },
  signal: { ...STDIO_SHUTDOWN, explanation: "The client sends a signal to the server process." },
  exit: { ...STDIO_SHUTDOWN, explanation: "The server process has exited." },
  killed: { ...STDIO_SHUTDOWN, explanation: "A signal killed the server process, which did not shut down normally." },

  get: { ...LEGACY_HTTP, section: "basic/transports#listening-for-messages-from-the-server", explanation: "Opens an SSE stream for server-initiated messages." },
  resume: { ...LEGACY_HTTP, section: "basic/transports#resumability-and-redelivery", explanation: "Resumes an interrupted stream after the event in Last-Event-ID." },
  noStream: { ...LEGACY_HTTP, section: "basic/transports#listening-for-messages-from-the-server", explanation: "The server does not provide the optional GET stream." },
  delete: { ...LEGACY_HTTP, section: "basic/transports#session-management", explanation: "Terminates the session." },
  sessionExpired: { ...LEGACY_HTTP, section: "basic/transports#session-management", explanation: "The session has expired, so the client must send initialize again." },
  priming: { ...LEGACY_HTTP, section: "basic/transports#resumability-and-redelivery", explanation: "An empty event, whose id allows the client to resume the stream." },
  endpoint: { section: getSectionUrl("basic/transports#http-with-sse", "2024-11-05"), explanation: "Gives the URL to POST messages to in the older HTTP+SSE transport. Responses arrive on this stream." },
  otherRequest: { ...HTTP_REQUEST, explanation: "An HTTP request that contains no JSON-RPC message." },
  accepted: { ...HTTP_REQUEST, explanation: "The server accepted the message. This response contains no JSON-RPC message." },
  jsonResponse: { ...HTTP_RESPONSE, explanation: "The status and headers of a response with a single JSON body." },
  sseResponse: { ...HTTP_RESPONSE, explanation: "The status and headers of a response that is an SSE stream." },
  bodyChunk: { ...HTTP_RESPONSE, explanation: "A body chunk that completes no message, such as an SSE keep-alive comment." },
  invalidBody: { ...HTTP_RESPONSE, explanation: "A body or an event that is not a JSON-RPC message." },
  redirect: { ...HTTP_REQUEST, explanation: "The server redirects the client to another URL." },
  httpError: { ...HTTP_REQUEST, explanation: "The server rejected the HTTP request." },
  end: { ...HTTP_RESPONSE, explanation: "The response is complete." },
  abort: { ...HTTP_REQUEST, section: "basic/transports/streamable-http#cancellation", explanation: "The client closes the response stream. In the modern era, this cancels a pending request." },
  networkError: { ...HTTP_RESPONSE, legacySection: "basic/transports#resumability-and-redelivery", explanation: "The connection failed before the response was complete." },

  unauthorized: { section: "basic/authorization#error-handling", since: "2025-11-25", explanation: "The credential is missing, invalid or insufficient. WWW-Authenticate describes how to obtain one." },
  resourceMetadata: { section: "basic/authorization/authorization-server-discovery#authorization-server-location", since: "2025-11-25", explanation: "Discovers the authorization server of this MCP server." },
  serverMetadata: { section: "basic/authorization/authorization-server-discovery#authorization-server-metadata-discovery", since: "2025-11-25", explanation: "Discovers the authorization server's endpoints." },
  registration: { section: "basic/authorization/client-registration#dynamic-client-registration", since: "2025-11-25", explanation: "Registers the client with the authorization server." },
  authorizationRequest: { section: "basic/authorization#authorization-flow-steps", since: "2025-11-25", explanation: "The user's browser opens the authorization URL, which has the PKCE challenge and the resource." },
  callback: { section: "basic/authorization#authorization-flow-steps", since: "2025-11-25", explanation: "The authorization server redirects the browser to the client, with an authorization code or an error." },
  token: { section: "basic/authorization#authorization-flow-steps", since: "2025-11-25", explanation: "Exchanges a grant for an access token." },
  oauth: { section: "basic/authorization#authorization-flow-steps", since: "2025-11-25", explanation: "A step in obtaining or revoking an access token." },

  source: { explanation: "The trace was imported from another program's capture, which is incomplete evidence." },
  gap: { explanation: "The imported capture lacks some traffic from here on." },
  otherEnd: { explanation: "The end of an HTTP exchange that is not MCP." },
  claudeRequest: { explanation: "Sends the conversation history and the tool definitions to Claude." },
  toolResult: { explanation: "Returns the output of a tool_use to Claude." },
  toolUse: { explanation: "Claude requests a tool call. The client decides whether to make it." },
  claudeText: { explanation: "A text block of Claude's response." },
  claudeFraming: { explanation: "Part of Claude's streamed response." },
  modelFraming: { explanation: "Part of an exchange between the host and the scripted model." },
  claudeError: { explanation: "The Claude API rejected the request or failed." },
} satisfies Record<string, Topic>;

const URL_CACHE = new Map<string, Map<Topic, string | undefined>>(REVISIONS.map((revision) => [revision, new Map()]));

/** Returns the URL of `topic` in `revision`, or in the nearest revision that has it. */
export function getTopicUrl(topic: Topic, revision: string): string | undefined {
  const urls = URL_CACHE.get(revision);
  if (!urls) return getTopicUrl(topic, LATEST_REVISIONS[getEra(revision)]);
  return urls.get(topic) ?? urls.getOrInsert(topic, buildTopicUrl(topic, revision as Revision));
}

function buildTopicUrl({ section, legacySection, era, since }: Topic, revision: Revision): string | undefined {
  const nearest = era && era !== getEra(revision) ? LATEST_REVISIONS[era] : revision;
  const path = getEra(nearest) === "legacy" ? (legacySection ?? section) : section;
  if (path === undefined || path.startsWith("https:")) return path;
  return getSectionUrl(path, since && since > nearest ? since : nearest);
}
