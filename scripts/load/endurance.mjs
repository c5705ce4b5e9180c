// Checks that long runs leak no memory, timers, handles or listeners.
import assert from "node:assert/strict";
import { createHook } from "node:async_hooks";
import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  assertMemoryGrowth,
  callTool,
  getServerUsage,
  MB,
  measureLiveBytes,
  runConcurrently,
  withClient,
  withConnection,
  withServer,
} from "./support.mjs";

export function runCalls(setup, { isShort }) {
  const callCount = (setup.reply === "stdio" ? 1_000_000 : 200_000) / (isShort ? 50 : 1);
  // Callers often pass one long-lived signal to every call.
  const { signal } = new AbortController();
  return withClient(setup, {}, async (client) => {
    async function callOnce(index) {
      const tag = `call ${index}`;
      const options = index % 16 === 0 ? { signal, onProgress() {} } : {};
      assert.equal(await callTool(client, "echo", { tag }, options), tag);
    }
    await runConcurrently(callCount / 5, 64, callOnce);
    const baselineBytes = measureLiveBytes();
    await runConcurrently(callCount, 64, callOnce);
    assert.equal(getEventListeners(signal, "abort").length, 0, "Abort listeners remain on the caller's signal.");
    return `${callCount} calls, ${assertMemoryGrowth(baselineBytes, 2 * MB)}`;
  });
}

/** Counts the process's timers, handles and listeners, including unref'd ones. */
function trackResources() {
  const timers = new Set();
  const hook = createHook({
    init: (id, type) => type === "Timeout" && timers.add(id),
    destroy: (id) => timers.delete(id),
  }).enable();
  process.report.excludeNetwork = true;
  return {
    stop: () => hook.disable(),
    async countResources() {
      // Closing a handle takes one or two iterations of the event loop.
      await sleep(50);
      return {
        timers: timers.size,
        handles: process.report.getReport().libuv.filter(({ type }) => /^(tcp|pipe|process)$/.test(type)).length,
        listeners: process.eventNames().reduce((sum, name) => sum + process.listenerCount(name), 0),
      };
    },
  };
}

export function runCycles(setup, { isShort }) {
  const cycleCount = isShort ? 24 : 1_000;
  return withServer(setup, async (server) => {
    async function runCycle() {
      const { pid } = await withConnection(server, {}, getServerUsage);
      if (server.command)
        assert.throws(() => process.kill(pid, 0), { code: "ESRCH" }, `Server process ${pid} is running after close().`);
    }
    const tracker = trackResources();
    try {
      const initialCounts = await tracker.countResources();
      await runConcurrently(cycleCount / 4, 4, runCycle);
      const baselineBytes = measureLiveBytes();
      await runConcurrently(cycleCount, 4, runCycle);
      const finalCounts = await tracker.countResources();
      // undici keeps one unref'd timer for the whole process.
      if (server.url) initialCounts.timers++;
      for (const kind of Object.keys(finalCounts)) {
        assert(finalCounts[kind] <= initialCounts[kind], `${finalCounts[kind] - initialCounts[kind]} ${kind} leaked.`);
      }
      return `${cycleCount} cycles, ${assertMemoryGrowth(baselineBytes, 2 * MB)}`;
    } finally {
      tracker.stop();
    }
  });
}
