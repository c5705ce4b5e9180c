// Checks that queues and socket counts stay bounded when either side is overloaded, and that the connection recovers.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  assertEcho,
  assertMemoryGrowth,
  callTool,
  getServerUsage,
  MB,
  measureLiveBytes,
  runConcurrently,
  withClient,
} from "./support.mjs";

/** The default of `limits.maxSockets`, and the additional sockets for notifications and the GET stream. */
const MAX_SOCKETS = 256;
const CONTROL_SOCKETS = 16;

export function runBurst(setup, { random }) {
  const count = 10_000;
  return withClient(setup, {}, async (client) => {
    // Random delays reorder the responses.
    await runConcurrently(count, count, (index) =>
      assertEcho(client, `call ${index}`, { delayMs: Math.floor(random() * 8) }),
    );
    const { calls, peakSockets } = await getServerUsage(client);
    assert.equal(calls, count, `The server received ${calls} calls; expected ${count}.`);
    const maxSockets = setup.protocol === "h2" ? 1 : MAX_SOCKETS + (setup.era === "legacy" ? CONTROL_SOCKETS : 0);
    assert(peakSockets <= maxSockets, `${peakSockets} sockets were open at once; the limit is ${maxSockets}.`);
    return `${count} calls at once, ${peakSockets} sockets`;
  });
}

/** Sends large calls to a server that does not read. The client must release the memory of timed-out calls. */
export function runBlockedServer(setup, { isShort, directory }) {
  const count = isShort ? 1_200 : 4_000;
  const padding = "x".repeat(256 * 1024);
  // undici keeps a request whose socket is still connecting, as text and as bytes, until the attempt ends.
  const connectingBytes = setup.reply === "stdio" ? 0 : MAX_SOCKETS * 2 * padding.length;
  const resumeFile = join(directory, "resume");
  return withClient(setup, {}, async (client) => {
    await callTool(client, "freeze", { resumeFile });
    const baselineBytes = measureLiveBytes();
    let timeoutCount = 0;
    let growth;
    try {
      await runConcurrently(count, 100, () =>
        callTool(client, "echo", { tag: "unread", padding }, { timeoutMs: 100 }).catch((error) => {
          if (error.code !== "timeout") throw error;
          timeoutCount++;
        }),
      );
      assert(timeoutCount > count / 2, `Only ${timeoutCount} of ${count} calls timed out; expected over half.`);
      growth = assertMemoryGrowth(baselineBytes, connectingBytes + 16 * MB);
    } finally {
      writeFileSync(resumeFile, "");
    }
    await assertEcho(client, "after resuming");
    return `${timeoutCount} calls of 256 KiB timed out, ${growth}`;
  });
}

export function runNotificationFlood(setup, { isShort }) {
  const count = isShort ? 100_000 : 2_000_000;
  let receivedCount = 0;
  let outOfOrderCount = 0;
  let peakBytes = 0;
  function onNotification(index) {
    if (index !== receivedCount++) outOfOrderCount++;
    if (receivedCount % (count / 4) === 0) peakBytes = Math.max(peakBytes, measureLiveBytes());
  }
  return withClient(setup, { onLog: ({ data }) => onNotification(data) }, async (client) => {
    await assertEcho(client, "before");
    const baselineBytes = measureLiveBytes();
    const floodCall = callTool(client, "notify", { count }, { onProgress: ({ progress }) => onNotification(progress) });
    await Promise.all([floodCall, assertEcho(client, "meanwhile")]);
    assert.deepEqual({ receivedCount, outOfOrderCount }, { receivedCount: count, outOfOrderCount: 0 });
    return `${count} notifications, ${assertMemoryGrowth(baselineBytes, 4 * MB, peakBytes)}`;
  });
}

/** The server sends requests and reads no responses. The client may throttle or fail, but its queue is bounded. */
export function runUnreadResponses(setup, { isShort }) {
  const count = isShort ? 200_000 : 2_000_000;
  return withClient(setup, {}, async (client) => {
    await assertEcho(client, "before");
    const baselineBytes = measureLiveBytes();
    const outcome = await callTool(client, "send_pings", { count }, { timeoutMs: isShort ? 1_000 : 20_000 }).catch(
      (error) => {
        if (error.code !== "timeout" && error.code !== "limit_exceeded") throw error;
        return error.code;
      },
    );
    return `${count} pings (${outcome}), ${assertMemoryGrowth(baselineBytes, 32 * MB)}`;
  });
}
