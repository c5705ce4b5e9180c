// Makes the calls that the exam's prompt requests: node host.mjs CLIENT PLAN, where PLAN is JSON from run.mjs.
import { setTimeout as sleep } from "node:timers/promises";
import { CLIENTS } from "./clients.mjs";

const { server, calls, timeoutMs, retryDelayMs } = JSON.parse(process.argv[3]);
const client = await CLIENTS[process.argv[2]](server);
await client.listTools();

for (const call of calls) {
  const sendCall = (call.name === "exam_task" && client.callTask) || client.callTool;
  for (const attempt of [1, 2]) {
    const timeout = sleep(timeoutMs, undefined, { ref: false }).then(() =>
      Promise.reject(new Error(`no response within timeoutMs=${timeoutMs}`)),
    );
    const error = await Promise.race([sendCall(call), timeout]).then(
      () => undefined,
      (failure) => failure,
    );
    if (!error) break;
    console.error(`${call.arguments.step ?? call.name} failed: ${error.message}`);
    if (attempt === 1) await sleep(retryDelayMs);
  }
}
await client.close();
// A real host keeps running after close(), so the server's stdin must not be closed by this process's exit.
await sleep(1_000);
process.exit();
