// Builds traces for the auditor's tests. With default arguments, a trace satisfies every rule.
import { type Frame, toFrames } from "../../src/wire/format.ts";

export const OLDEST = "2024-11-05";
export const BATCHING = "2025-03-26";
export const LEGACY = "2025-11-25";
export const MODERN = "2026-07-28";
export const URL = "https://mcp.example/mcp";

export const VERSION_KEY = "io.modelcontextprotocol/protocolVersion";
export const CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities";
export const CLIENT_INFO_KEY = "io.modelcontextprotocol/clientInfo";
export const SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId";
export const TASKS = "io.modelcontextprotocol/tasks";

export const INFO = { name: "test", version: "1" };
export const CACHE_HINTS = { ttlMs: 0, cacheScope: "public" };
export const TEXT = { type: "text", text: "hello" };
export const STREAM_HEADERS = { "content-type": "text/event-stream" };

const CLIENT_CAPABILITIES = {
  roots: { listChanged: true },
  sampling: { tools: {} },
  elicitation: { form: {}, url: {} },
};
const SERVER_CAPABILITIES = {
  tools: { listChanged: true },
  resources: { subscribe: true },
  prompts: {},
  logging: {},
  completions: {},
  tasks: { cancel: {}, requests: { tools: { call: {} } } },
};

export const getOtherParty = (party) => (party === "client" ? "server" : "client");
export const createMessage = (fields) => ({ jsonrpc: "2.0", ...fields });

class TraceBuilder {
  events = [];
  time = 0;
  lastId = 0;

  constructor(revision, { client = CLIENT_CAPABILITIES, server = SERVER_CAPABILITIES } = {}) {
    Object.assign(this, { revision, client, server, isModern: revision === MODERN });
  }

  get frames(): Frame[] {
    return toFrames(this.events);
  }

  add(event) {
    this.events.push({ time: this.time, ...event });
    return this;
  }

  wait(durationMs) {
    this.time += durationMs;
    return this;
  }

  /** A request of the client. In the modern era it includes the required `_meta`. */
  createRequest(method, params = {}, id = ++this.lastId) {
    const capabilities = { ...this.client, extensions: { [TASKS]: {} } };
    const meta = { [VERSION_KEY]: MODERN, [CAPABILITIES_KEY]: capabilities, [CLIENT_INFO_KEY]: INFO, ...params._meta };
    return createMessage({ id, method, params: this.isModern ? { ...params, _meta: meta } : params });
  }

  createResponse(id, result = {}) {
    return createMessage({ id, result: this.isModern ? { resultType: "complete", ...result } : result });
  }

  /** The method, params and result of the handshake request. */
  getHandshake() {
    if (this.isModern)
      return ["server/discover", {}, { supportedVersions: [MODERN], capabilities: this.server, ...CACHE_HINTS }];
    const protocolVersion = this.revision;
    const params = { protocolVersion, capabilities: this.client, clientInfo: INFO };
    return ["initialize", params, { protocolVersion, capabilities: this.server, serverInfo: INFO }];
  }
}

export class StdioTraceBuilder extends TraceBuilder {
  channel = 0;

  start() {
    return this.add({ type: "start", channel: ++this.channel, command: "server" });
  }

  open() {
    this.start().call(...this.getHandshake());
    return this.isModern ? this : this.notify("client", "notifications/initialized");
  }

  send(from, text) {
    return this.add({ type: "line", channel: this.channel, from, text });
  }

  /** `id` defaults to the next id, which becomes `lastId`. */
  request(from, method, params = {}, id = ++this.lastId) {
    return this.send(
      from,
      from === "client" ? this.createRequest(method, params, id) : createMessage({ id, method, params }),
    );
  }

  notify(from, method, params) {
    return this.send(from, createMessage({ method, params }));
  }

  sendResult(from, result, id = this.lastId) {
    return this.send(from, this.createResponse(id, result));
  }

  sendError(from, code, data, id = this.lastId) {
    return this.send(from, createMessage({ id, error: { code, message: "No.", data } }));
  }

  /** A request of the client, and its result. */
  call(method, params, result) {
    return this.request("client", method, params).sendResult("server", result);
  }

  /** The server requests input as its era defines, and the client responds. An Error's message is sent as the code. */
  requestInput(method, params, result) {
    if (!this.isModern) {
      this.request("server", method, params);
      return result instanceof Error
        ? this.sendError("client", Number(result.message))
        : this.sendResult("client", result);
    }
    this.call("tools/call", { name: "t" }, { resultType: "input_required", inputRequests: { k: { method, params } } });
    return this.call("tools/call", { name: "t", inputResponses: { k: result } }, { content: [] });
  }

  close() {
    return this.add({ type: "eof", from: "client", channel: this.channel });
  }
}

export class HttpTraceBuilder extends TraceBuilder {
  channel = 0;
  url = URL;
  /** Sent with every request. */
  headers = {};

  open(session = "s1") {
    const [method, params, result] = this.getHandshake();
    const { "mcp-session-id": _session, "mcp-protocol-version": _version, ...persistentHeaders } = this.headers;
    this.headers = persistentHeaders;
    const sessionHeaders = session && !this.isModern ? { "mcp-session-id": session } : {};
    this.request(method, params).sendJson(this.createResponse(this.lastId, result), 200, sessionHeaders);
    if (this.isModern) return this;
    this.headers = { ...persistentHeaders, ...sessionHeaders, "mcp-protocol-version": this.revision };
    return this.notify("notifications/initialized");
  }

  /** Starts an exchange. Later frames use its channel, until the next `fetch` or `selectChannel`. */
  fetch(method, url, headers = {}, body = undefined, purpose = undefined) {
    const definedHeaders = Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));
    this.currentChannel = ++this.channel;
    return this.add({
      type: "request",
      channel: this.currentChannel,
      method,
      url,
      headers: definedHeaders,
      body,
      purpose,
    });
  }

  selectChannel(channel) {
    this.currentChannel = channel;
    return this;
  }

  post(body, headers = {}, method = "POST") {
    const accept = "application/json, text/event-stream";
    return this.fetch(method, this.url, { accept, ...this.headers, ...headers }, body);
  }

  get(headers = {}) {
    return this.fetch("GET", this.url, { accept: "text/event-stream", ...this.headers, ...headers });
  }

  request(method, params = {}, headers = {}, id = ++this.lastId) {
    const name = params.name ?? params.uri ?? params.taskId;
    const mirroredHeaders = this.isModern
      ? { "mcp-protocol-version": MODERN, "mcp-method": method, "mcp-name": name }
      : {};
    return this.post(this.createRequest(method, params, id), { ...mirroredHeaders, ...headers });
  }

  notify(method, params) {
    return this.post(createMessage({ method, params })).sendStatus(202).end();
  }

  call(method, params, result, headers) {
    return this.request(method, params, headers).sendResult(result);
  }

  sendStatus(status, headers = {}) {
    return this.add({ type: "response", channel: this.currentChannel, status, headers });
  }

  sendBody(text) {
    return this.add({ type: "body", channel: this.currentChannel, text });
  }

  sendJson(body, status = 200, headers = {}) {
    return this.sendStatus(status, { "content-type": "application/json", ...headers })
      .sendBody(body)
      .end();
  }

  sendResult(result, id = this.lastId) {
    return this.sendJson(this.createResponse(id, result));
  }

  sendError(status, code, data, message = "No.") {
    return this.sendJson(createMessage({ id: this.lastId, error: { code, message, data } }), status);
  }

  openStream() {
    return this.sendStatus(200, STREAM_HEADERS);
  }

  sendEvent(message, id) {
    return this.sendBody(`${id === undefined ? "" : `id: ${id}\n`}data: ${message ? JSON.stringify(message) : ""}\n\n`);
  }

  end(by = "server") {
    return this.add({ type: "end", channel: this.currentChannel, by });
  }
}

export const createLegacyTrace = (options, revision = LEGACY) => new StdioTraceBuilder(revision, options).open();
export const createModernTrace = (options) => new StdioTraceBuilder(MODERN, options).open();
export const createLegacyHttpTrace = (revision = LEGACY) => new HttpTraceBuilder(revision).open();
export const createModernHttpTrace = () => new HttpTraceBuilder(MODERN).open();
