import { getEventListeners } from "node:events";
import * as fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { Connection } from "../../src/eras/connection.ts";
import { DEFAULT_LIMITS } from "../../src/protocol/limits.ts";
import { MessageRedactor } from "../../src/secrets/message-redactor.ts";

afterEach(() => vi.useRealTimers());

const action = fc.record({
  kind: fc.constantFrom(
    "send",
    "send",
    "send",
    "result",
    "error",
    "progress",
    "cancel",
    "wait",
    "wait",
    "suspend",
    "close",
  ),
  callIndex: fc.nat(5),
});

test("every request settles once, with the first of response, cancellation, timeout and close", async () => {
  vi.useFakeTimers();
  const limits = { ...DEFAULT_LIMITS, timeoutMs: 250, totalTimeoutMs: 650 };

  const property = fc.asyncProperty(fc.array(action, { maxLength: 40, size: "max" }), async (actions) => {
    const cancelledIds = [];
    const connection = new Connection({
      limits,
      lastRequestId: 0,
      warn: () => {},
      redactor: new MessageRedactor(),
      onRequestTimeout() {},
    });
    const send = ({ text, id }) => void (id === undefined && cancelledIds.push(JSON.parse(text).params.requestId));
    await connection.open(() => ({ send, close: () => {} }));
    const receiveMessage = (fields) => connection.receiveMessage(JSON.stringify({ jsonrpc: "2.0", ...fields }));

    // `expected` is the reference model: it records the first event that settles each request.
    const calls = [];
    let isClosed = false;
    let resumeTimeouts: (() => void) | undefined;
    for (const { kind, callIndex } of [...actions, { kind: "close", callIndex: 0 }]) {
      const call = calls[callIndex % calls.length];
      if (kind === "send") {
        const abortController = new AbortController();
        const id = connection.allocateRequestId();
        const newCall = {
          id,
          abortController,
          idleMs: 0,
          ageMs: 0,
          outcomes: [],
          expected: isClosed ? "closed" : undefined,
        };
        connection
          .sendRequest(id, "m", "{}", { signal: abortController.signal }, { sendsCancelNotification: true })
          .then(
            (result) => newCall.outcomes.push(result.for),
            (error) => newCall.outcomes.push(error.code),
          );
        calls.push(newCall);
      } else if (kind === "wait") {
        await vi.advanceTimersByTimeAsync(100);
        for (const trackedCall of calls) {
          trackedCall.ageMs += 100;
          trackedCall.idleMs += resumeTimeouts ? 0 : 100;
          if (trackedCall.idleMs > 250 || trackedCall.ageMs > 650) trackedCall.expected ??= "timeout";
        }
      } else if (kind === "suspend") {
        const pendingResume = resumeTimeouts;
        resumeTimeouts = undefined;
        if (pendingResume) pendingResume();
        else void connection.suspendTimeouts(new Promise((resolve) => (resumeTimeouts = resolve)));
      } else if (kind === "close" && callIndex === 0) {
        await connection.close();
        isClosed = true;
        for (const trackedCall of calls) trackedCall.expected ??= "closed";
      } else if (kind === "result" && call) {
        receiveMessage({ id: call.id, result: { for: call.id } });
        call.expected ??= call.id;
      } else if (kind === "error" && call) {
        receiveMessage({ id: call.id, error: { code: 1, message: "no" } });
        call.expected ??= "rpc_error";
      } else if (kind === "progress" && call) {
        receiveMessage({ method: "notifications/progress", params: { progressToken: call.id, progress: 1 } });
        call.idleMs = 0;
      } else if (kind === "cancel" && call) {
        call.abortController.abort();
        call.expected ??= "aborted";
      }
      await vi.advanceTimersByTimeAsync(0);
      expect(calls.map((trackedCall) => trackedCall.outcomes)).toEqual(
        calls.map((trackedCall) => (trackedCall.expected ? [trackedCall.expected] : [])),
      );
    }

    const expectedCancelledIds = calls
      .filter((call) => ["aborted", "timeout"].includes(call.expected))
      .map((call) => call.id);
    expect(cancelledIds.sort()).toEqual(expectedCancelledIds.sort());
    expect(calls.flatMap((call) => getEventListeners(call.abortController.signal, "abort"))).toEqual([]);
    expect(vi.getTimerCount()).toBe(0);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
