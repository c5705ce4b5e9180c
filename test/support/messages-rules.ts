// The conditions for HTTP 400 from the Messages API, per its documentation and SDK.
// This file shares no code with src/bridge.
import { createHash } from "node:crypto";
import { Ajv2020 } from "ajv/dist/2020.js";

export class RuleViolation extends Error {
  details;
  constructor(message, details?) {
    super(message);
    this.details = details;
  }
}

function assertRule(condition, message, details?) {
  if (!condition) throw new RuleViolation(message, details);
}

const ajv = new Ajv2020({ strict: false });
const getBlocks = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []));
const getBlocksByType = (message, type) => getBlocks(message?.content).filter((block) => block.type === type);
const isCustom = (tool) => !tool.type || tool.type === "custom";
const hasSmallContext = (model) => /-4-5/.test(model);

function* walkObjects(value) {
  if (typeof value !== "object" || value === null) return;
  yield value;
  for (const member of Object.values(value)) yield* walkObjects(member);
}

export function checkRequest(request, betas = "") {
  for (const node of walkObjects(request)) {
    const texts = Object.entries(node).flat();
    assertRule(!texts.some((text) => typeof text === "string" && !text.isWellFormed()), "no low surrogate in string");
  }
  checkParameters(request);
  checkTools(request.tools ?? []);
  checkCache(request);
  checkOrder(request.messages, betas);
  checkBlocks(request);
  checkThinking(request);
}

function checkParameters(request) {
  const { model, tool_choice, thinking } = request;
  assertRule(Number.isInteger(request.max_tokens) && request.max_tokens > 0, "max_tokens: must be at least 1");
  assertRule(
    request.max_tokens <= (hasSmallContext(model) ? 64_000 : 128_000),
    "max_tokens: above the model's maximum",
  );
  for (const name of ["temperature", "top_p", "top_k"]) assertRule(!(name in request), `${name}: is not supported`);
  assertRule(!["any", "tool"].includes(tool_choice?.type), "tool_choice: forced tool use is not supported");
  assertRule(!tool_choice || request.tools?.length, "tool_choice: may only be given with tools");
  assertRule(!thinking || thinking.type === "adaptive", "thinking.type: only adaptive is supported");
  for (const stop of request.stop_sequences ?? [])
    assertRule(stop.trim(), "stop_sequences: must contain non-whitespace");
  for (const block of getBlocks(request.system))
    assertRule(block.text.trim(), "system: text must contain non-whitespace");
}

function checkTool(tool, path) {
  if (!isCustom(tool)) {
    return assertRule(/^tool_search_tool_(regex|bm25)_20251119$/.test(tool.type), `${path}: unknown type`);
  }
  const schema = tool.input_schema;
  const location = `${path}.custom.input_schema`;
  assertRule(/^[a-zA-Z0-9_-]{1,128}$/.test(tool.name), `${path}.custom.name: String should match pattern`);
  assertRule(schema?.type === "object", `${location}.type: Input should be 'object'`);
  assertRule(
    !(schema.oneOf || schema.anyOf || schema.allOf),
    `${location}: does not support oneOf, allOf, or anyOf at the top level`,
  );
  const { $schema, ...unlabeledSchema } = schema;
  assertRule(
    ajv.validateSchema(unlabeledSchema),
    `${location}: JSON schema is invalid. It must match JSON Schema draft 2020-12`,
  );
  for (const key of Object.keys(schema.properties ?? {})) {
    assertRule(/^[a-zA-Z0-9_.-]{1,64}$/.test(key), `${location}.properties: Property keys should match pattern`);
  }
  assertRule(!(tool.defer_loading && tool.cache_control), `${path}: a deferred tool cannot have cache_control`);
  if (!tool.strict) return;
  for (const node of walkObjects(schema)) {
    assertRule(
      node.type !== "object" || node.additionalProperties === false,
      `${location}: strict needs additionalProperties false`,
    );
    assertRule(node.$ref !== "#", `${location}: strict forbids recursion`);
    assertRule(
      !Object.keys(node).some((key) => /^(min|max)(imum|Length)$/.test(key)),
      `${location}: strict forbids bounds`,
    );
    assertRule(
      !Object.keys(node).some((key) => key.startsWith("x-")),
      `${location}: strict forbids nonstandard keywords`,
    );
  }
}

function checkTools(tools) {
  for (const [index, tool] of tools.entries()) checkTool(tool, `tools.${index}`);
  assertRule(new Set(tools.map((tool) => tool.name)).size === tools.length, "tools: Tool names must be unique.");
  const deferredCount = tools.filter((tool) => tool.defer_loading).length;
  assertRule(
    deferredCount === 0 || deferredCount < tools.length,
    "tools: At least one tool must have defer_loading=false.",
  );
  const limit = { error_code: "available_tools_limit_exceeded" };
  assertRule(deferredCount <= 10_000, "tools: too many deferred tools", limit);
  assertRule(Buffer.byteLength(JSON.stringify(tools)) <= 4_000_000, "tools: too much tool text", limit);

  const strictTools = tools.filter((tool) => tool.strict);
  const parts = [...walkObjects(strictTools)];
  const optionalKeys = parts.flatMap((node) =>
    Object.keys(node.properties ?? {}).filter((key) => !node.required?.includes(key)),
  );
  assertRule(strictTools.length <= 20, "tools: too many strict tools");
  assertRule(optionalKeys.length <= 24, "tools: too many optional parameters in strict tools");
  assertRule(parts.filter((node) => node.anyOf).length <= 16, "tools: too many unions in strict tools");
}

function checkCache(request) {
  const blocks = request.messages.flatMap((message) => getBlocks(message.content));
  const marked = [...(request.tools ?? []), ...getBlocks(request.system), ...blocks, request];
  const ttls = marked.filter((part) => part.cache_control).map((part) => part.cache_control.ttl ?? "5m");
  assertRule(ttls.length <= 4, "A maximum of 4 blocks with cache_control may be provided.");
  assertRule(!ttls.join().includes("5m,1h"), "cache_control: a ttl of 1h must not come after one of 5m");
}

function checkOrder(messages, betas) {
  assertRule(messages[0]?.role === "user", "messages: the first message must be the user's");
  const ids = new Set();
  for (const [index, message] of messages.entries()) {
    const location = `messages.${index}`;
    const [previous, next] = [messages[index - 1], messages[index + 1]];
    const blocks = getBlocks(message.content);
    assertRule(blocks.length > 0, `${location}: all messages must have non-empty content`);

    if (message.role === "system") {
      assertRule(previous.role === "user", `${location}: a system message must directly follow a user message`);
      assertRule(!next || next.role === "assistant", `${location}: a system message must precede an assistant message`);
      const hasToolChanges = blocks.some((block) => block.type !== "text");
      assertRule(
        !hasToolChanges || betas.includes("inline-tools-2026-09-15"),
        `${location}: tool changes need the inline-tools beta`,
      );
    }

    const resultIds = getBlocksByType(next, "tool_result").map((block) => block.tool_use_id);
    for (const { id, name } of getBlocksByType(message, "tool_use")) {
      assertRule(/^[a-zA-Z0-9_-]+$/.test(id), `${location}: tool_use.id should match pattern`);
      assertRule(/^[a-zA-Z0-9_-]{1,128}$/.test(name), `${location}: tool_use.name should match pattern`);
      assertRule(!ids.has(id), `${location}: tool_use ids must be unique`);
      assertRule(
        resultIds.includes(id),
        `${location}: tool_use ids were found without tool_result blocks immediately after`,
      );
      ids.add(id);
    }

    const results = getBlocksByType(message, "tool_result");
    const toolUseIds = new Set(getBlocksByType(previous, "tool_use").map((block) => block.id));
    for (const { tool_use_id } of results)
      assertRule(toolUseIds.delete(tool_use_id), `${location}: unexpected tool_use_id in tool_result`);
    const leadingBlocks = blocks.slice(0, results.length);
    assertRule(
      leadingBlocks.every((block) => block.type === "tool_result"),
      `${location}: tool_result blocks must come first`,
    );
  }

  // While a server tool is pending, user messages may contain only tool_result blocks.
  const pendingIds = new Set();
  for (const [index, { role, content }] of messages.entries()) {
    for (const block of getBlocks(content)) {
      if (block.type === "server_tool_use") pendingIds.add(block.id);
      if (block.type === "tool_search_tool_result") pendingIds.delete(block.tool_use_id);
      assertRule(
        pendingIds.size === 0 || role === "assistant" || block.type === "tool_result",
        `messages.${index}: a server tool is unresolved`,
      );
    }
  }
  assertRule(
    messages.at(-1).role !== "assistant" || pendingIds.size > 0,
    "This model does not support assistant message prefill.",
  );
}

function checkBlocks(request) {
  const toolNames = new Set((request.tools ?? []).map((tool) => tool.name));
  const media = [];

  function checkBlock(block, path, role, isInResult) {
    const allowed = ["text", "image", "document", "search_result", "tool_reference", "browser_state"];
    assertRule(!isInResult || allowed.includes(block.type), `${path}: a tool_result cannot contain ${block.type}`);
    assertRule(!isInResult || !block.cache_control, `${path}: cache_control is not allowed within tool_result.content`);
    if (block.type === "text") {
      assertRule(block.text.trim(), `${path}: text content blocks must contain non-whitespace text`);
      assertRule(role !== "user" || !block.citations?.length, `${path}: citations are not allowed on user text`);
    }
    if (block.type === "image" || block.type === "document") {
      assertRule(role === "user", `${path}: ${block.type} blocks are not permitted within assistant turns`);
      media.push({ path, ...block });
    }
    if (block.type === "tool_addition") {
      checkTool(block.tool.definition, `${path}.tool.definition`);
      toolNames.add(block.tool.definition.name);
    }
    const references = block.content?.tool_references ?? (block.type === "tool_reference" ? [block] : []);
    for (const name of [
      ...references.map((reference) => reference.tool_name),
      ...(block.type === "tool_removal" ? [block.tool.name] : []),
    ]) {
      assertRule(toolNames.has(name), `${path}: Tool reference '${name}' not found`, {
        error_code: "tool_reference_unresolved",
      });
    }
    if (block.type !== "tool_result") return;
    const inner = getBlocks(block.content);
    assertRule(!(block.status && "is_error" in block), `${path}: status and is_error cannot be sent together`);
    assertRule(!block.is_error || inner.length > 0, `${path}: content cannot be empty if is_error is true`);
    assertRule(
      !block.is_error || inner.every(({ type }) => type === "text"),
      `${path}: all content must be text if is_error is true`,
    );
    for (const [index, part] of inner.entries()) checkBlock(part, `${path}.content.${index}`, role, true);
  }

  for (const [messageIndex, { role, content }] of request.messages.entries()) {
    for (const [blockIndex, block] of getBlocks(content).entries())
      checkBlock(block, `messages.${messageIndex}.content.${blockIndex}`, role, false);
  }
  checkMedia(media, hasSmallContext(request.model) ? 100 : 600);
}

/** Media that contains this marker simulates corruption that only a full decoder would detect. */
export const CORRUPTION_MARKER = "CORRUPT";

function getImageSize(type, bytes) {
  const text = bytes.toString("latin1");
  if (bytes.length < 30 || text.includes(CORRUPTION_MARKER)) return undefined;
  if (type === "image/png" && text.startsWith("\x89PNG") && text.includes("IEND")) {
    return [bytes.readUInt32BE(16), bytes.readUInt32BE(20)];
  }
  if (type === "image/gif" && text.startsWith("GIF8")) return [bytes.readUInt16LE(6), bytes.readUInt16LE(8)];
  const frameOffset = text.indexOf("\xff\xc0");
  if (type === "image/jpeg" && text.startsWith("\xff\xd8") && frameOffset > 0) {
    return [bytes.readUInt16BE(frameOffset + 7), bytes.readUInt16BE(frameOffset + 5)];
  }
  if (type === "image/webp" && text.startsWith("WEBPVP8X", 8))
    return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
  return undefined;
}

function checkMedia(media, maxCount) {
  const imageCount = media.filter(({ type }) => type === "image").length;
  const maxDimension = imageCount > 20 ? 2000 : 8000;
  const [corruptPaths, oversizedPaths] = [[], []];
  let pageCount = 0;
  assertRule(imageCount <= maxCount, `messages: at most ${maxCount} images`);

  for (const { type, source, path } of media) {
    if (type === "document" && source.type === "text") continue;
    const bytes = Buffer.from(source.data, "base64");
    assertRule(bytes.toString("base64") === source.data, `${path}: invalid base64 data`);
    if (type === "image") {
      assertRule(/^image\/(jpeg|png|gif|webp)$/.test(source.media_type), `${path}: unsupported media_type`);
      assertRule(source.data.length <= 10_000_000, `${path}: image exceeds 10 MB maximum`);
      const size = getImageSize(source.media_type, bytes);
      if (!size || size.includes(0)) corruptPaths.push(path);
      else if (Math.max(...size) > maxDimension) oversizedPaths.push(path);
    } else {
      const text = bytes.toString("latin1");
      assertRule(source.media_type === "application/pdf", `${path}: unsupported media_type`);
      if (!/^%PDF-.*%%EOF/s.test(text) || text.includes("/Encrypt") || text.includes(CORRUPTION_MARKER))
        corruptPaths.push(path);
      pageCount += Number(/\/Count (\d+)/.exec(text)?.[1] ?? 0);
    }
  }
  assertRule(corruptPaths.length === 0, "Could not process media", {
    error_code: "media_processing_failed",
    paths: corruptPaths,
  });
  const details = {
    error_code: "image_dimensions_too_large",
    max_side_length_pixels: maxDimension,
    paths: oversizedPaths,
  };
  assertRule(oversizedPaths.length === 0, "Image dimensions exceed the maximum", details);
  assertRule(pageCount <= maxCount, `A maximum of ${maxCount} PDF pages may be provided.`);
}

/** Hashes everything before a thinking block, except key order, cache_control and unreferenced deferred tools. */
export function computeSignature(request, messages) {
  const referenced = new Set([...walkObjects(messages)].map((node) => node.tool_name));
  const tools = (request.tools ?? []).filter((tool) => !tool.defer_loading || referenced.has(tool.name));
  const toCanonicalValue = (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(
          Object.entries(value)
            .filter(([key]) => key !== "cache_control")
            .sort(([a], [b]) => (a < b ? -1 : 1)),
        )
      : value;
  return createHash("sha256")
    .update(JSON.stringify([request.system, tools, messages], toCanonicalValue))
    .digest("base64");
}

function checkThinking(request) {
  for (const [index, message] of request.messages.entries()) {
    for (const block of getBlocksByType(message, "thinking")) {
      const isValid = block.signature === computeSignature(request, request.messages.slice(0, index));
      assertRule(
        isValid,
        `messages.${index}.content.0: Invalid signature in thinking block. The block is bound to a different conversation.`,
      );
    }
  }
}
