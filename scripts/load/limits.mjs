// Checks that a response that would exhaust memory or CPU time is rejected promptly, with the name of the limit.
import assert from "node:assert/strict";
import { assertEcho, callTool, formatMegabytes, MB, withClient } from "./support.mjs";

const REJECTION_TIMEOUT_MS = 10_000;
/** The heap is capped at 256 MB. This limit also covers buffers, which are allocated outside the heap. */
const MAX_RESIDENT_BYTES = 600 * MB;

function assertLimitExceeded(setup, name, args, limit) {
  return withClient(setup, {}, async (client) => {
    const startTime = performance.now();
    const expectedError = { code: "limit_exceeded", limit, message: new RegExp(limit) };
    await assert.rejects(callTool(client, name, args, { timeoutMs: REJECTION_TIMEOUT_MS }), expectedError);
    const elapsedMs = Math.round(performance.now() - startTime);
    assert(
      elapsedMs < REJECTION_TIMEOUT_MS,
      `Rejection took ${elapsedMs} ms; the limit is ${REJECTION_TIMEOUT_MS} ms.`,
    );
    const residentBytes = process.resourceUsage().maxRSS * 1024;
    assert(
      residentBytes < MAX_RESIDENT_BYTES,
      `Peak RSS is ${formatMegabytes(residentBytes)}; the limit is ${formatMegabytes(MAX_RESIDENT_BYTES)}.`,
    );
    // On stdio, no message can follow an unterminated line.
    if (name !== "endless" || setup.reply !== "stdio") await assertEcho(client, "afterwards");
    return `${limit} in ${elapsedMs} ms`;
  });
}

export function runUnterminatedMessage(setup) {
  const filler = setup.shape === "many lines" ? `${"x".repeat(40)}\ndata: ` : "x";
  return assertLimitExceeded(setup, "endless", { filler, includesId: setup.shape !== "no id" }, "maxMessageBytes");
}

export function runCompressionBomb(setup) {
  return assertLimitExceeded(setup, "bomb", { encoding: setup.encoding }, "maxMessageBytes");
}

export function runDeepNesting(setup) {
  return assertLimitExceeded(setup, "nested", { depth: setup.depth }, "maxNesting");
}

export function runExpensiveSchema(setup) {
  // The rows are valid, and uniqueItems takes linear time, so no limit is exceeded.
  if (setup.schema === "quadratic") {
    return withClient(setup, {}, async (client) => {
      const { structuredContent } = await client.callTool({ name: "expensive" }, { timeoutMs: REJECTION_TIMEOUT_MS });
      assert.equal(structuredContent.value.length, 100_000);
      return "100,000 unique rows delivered";
    });
  }
  const limit = { deep: "maxSchemaDepth", wide: "maxSubschemas" }[setup.schema] ?? "schemaTimeoutMs";
  return assertLimitExceeded(setup, "expensive", {}, limit);
}
