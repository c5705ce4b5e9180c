// A loopback mock of the Messages API. It validates each request and streams a scripted reply.
import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { checkRequest, computeSignature, RuleViolation } from "./messages-rules.ts";

export const API_KEY = "sk-ant-loopback-key";

export const createTextBlock = (text) => ({ type: "text", text });
export const createToolUse = (name, input = {}) => ({ type: "tool_use", name, input });
/** The text of each tool result in a request's last user message. */
export const getResultTexts = (request) =>
  request.messages
    .findLast((message) => message.role === "user")
    .content.filter((block) => block.type === "tool_result")
    .map((block) => block.content.map((part) => part.text ?? `<${part.type}>`).join("\n"));

const ERROR_TYPES = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  500: "api_error",
  529: "overloaded_error",
};

/**
 * `script` has one step per request, and its last step repeats. A step is one of these, or a function that returns one:
 * - a string, or a list of blocks;
 * - { content, stop_reason?, stop_details?, fault?, faultMessage? },
 *   where `fault` is "error", "disconnect" or "hang" and replaces the final events;
 * - { status, message?, details?, headers? }, for an error;
 * - { drop: true }, to close the socket without a response.
 * Each reply starts with an empty thinking block, whose signature covers the request as in the real API.
 */
export async function startMessagesApi(script) {
  const requests = [];
  /** The raw body of each request, which preserves numeric precision. */
  const bodies = [];
  /** The error message for each request that violated a rule. */
  const violations = [];
  let toolUseCount = 0;

  const server = createServer(async (incoming, response) => {
    const sendError = ({ status, message = ERROR_TYPES[status], details, headers }) => {
      response.writeHead(status, {
        "content-type": "application/json",
        "request-id": "req_1",
        "retry-after-ms": "1",
        ...headers,
      });
      response.end(
        JSON.stringify({ type: "error", error: { type: ERROR_TYPES[status], message, details }, request_id: "req_1" }),
      );
    };
    const body = await readText(incoming);
    if (incoming.url.split("?")[0] !== "/v1/messages") return sendError({ status: 404 });
    if (incoming.headers.authorization !== `Bearer ${API_KEY}`)
      return sendError({ status: 401, message: "invalid API key" });

    const request = JSON.parse(body);
    try {
      if (Buffer.byteLength(body) > 32_000_000)
        throw Object.assign(new RuleViolation("Request is too large"), { status: 413 });
      checkRequest(request, incoming.headers["anthropic-beta"]);
    } catch (error) {
      violations.push(error.message);
      return sendError({
        status: error.status ?? (error instanceof RuleViolation ? 400 : 500),
        message: error.message,
        details: error.details,
      });
    }

    const step = api.script[Math.min(requests.length, api.script.length - 1)];
    requests.push(request);
    bodies.push(body);
    const stepResult = typeof step === "function" ? await step(request) : step;
    if (stepResult.status) return sendError(stepResult);
    if (stepResult.drop) return void response.destroy();
    const reply = stepResult.content
      ? stepResult
      : { content: typeof stepResult === "string" ? [createTextBlock(stepResult)] : stepResult };
    const content = reply.content.map((block) =>
      block.type === "tool_use" ? { id: `toolu_${++toolUseCount}`, caller: { type: "direct" }, ...block } : block,
    );
    streamReply(response, request, { ...reply, content }, body.length);
  });
  // On a busy machine, closing an idle socket would race with its reuse.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");

  const url = `http://127.0.0.1:${server.address().port}`;
  const api = {
    url,
    script,
    requests,
    bodies,
    violations,
    /** For the Anthropic SDK, and for a command's environment. */
    options: { baseURL: url, apiKey: API_KEY },
    env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: API_KEY },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
  return api;
}

function streamReply(
  response,
  request,
  { content, stop_reason, stop_details = null, fault, faultMessage = "Overloaded" },
  bodyLength,
) {
  const sendEvent = (type, data = {}) =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`);
  const splitIntoChunks = (text) => text.match(/.{1,12}/gsu) ?? [];
  const tokenCount = Math.ceil(bodyLength / 4);
  const cachedTokenCount = request.cache_control && request.messages.length > 1 ? Math.floor(tokenCount * 0.8) : 0;
  const usage = {
    input_tokens: tokenCount - cachedTokenCount,
    cache_read_input_tokens: cachedTokenCount,
    cache_creation_input_tokens: 0,
    output_tokens: 1,
  };
  const message = { id: "msg_1", type: "message", role: "assistant", model: request.model, content: [] };

  response.writeHead(200, { "content-type": "text/event-stream", "request-id": "req_1" });
  sendEvent("message_start", { message: { ...message, stop_reason: null, stop_sequence: null, usage } });
  sendEvent("ping");
  for (const [index, block] of [{ type: "thinking", thinking: "" }, ...content].entries()) {
    const startBlock = (content_block) => sendEvent("content_block_start", { index, content_block });
    const sendDelta = (delta) => sendEvent("content_block_delta", { index, delta });
    if (block.type === "thinking") {
      startBlock({ ...block, signature: "" });
      sendDelta({ type: "signature_delta", signature: computeSignature(request, request.messages) });
    } else if (block.type === "text") {
      startBlock({ ...block, text: "" });
      for (const text of splitIntoChunks(block.text)) sendDelta({ type: "text_delta", text });
    } else if (block.withoutDeltas) {
      // As a gateway may send it: the whole input in the first event.
      startBlock({ ...block, withoutDeltas: undefined });
    } else if (block.input !== undefined) {
      // A string input is sent verbatim, so that a script can send truncated JSON.
      const json = typeof block.input === "string" ? block.input : JSON.stringify(block.input);
      startBlock({ ...block, input: {} });
      for (const partial_json of ["", ...splitIntoChunks(json)]) sendDelta({ type: "input_json_delta", partial_json });
    } else startBlock(block);
    sendEvent("content_block_stop", { index });
  }

  if (fault === "hang") return;
  if (fault === "error") sendEvent("error", { error: { type: "overloaded_error", message: faultMessage } });
  if (fault === undefined) {
    stop_reason ??= content.some((block) => block.type === "tool_use") ? "tool_use" : "end_turn";
    const output_tokens = Math.ceil(JSON.stringify(content).length / 4);
    sendEvent("message_delta", { delta: { stop_reason, stop_sequence: null, stop_details }, usage: { output_tokens } });
    sendEvent("message_stop");
  }
  response.end();
}
