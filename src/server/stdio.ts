import type { Readable, Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { encodeError, INVALID_REQUEST } from "../jsonrpc/messages.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import { allocateChannel, type Observer } from "../protocol/wire-event.ts";
import { createLineRecorder } from "../wire/server-recording.ts";
import { Connection } from "./connection.ts";
import type { Server } from "./server.ts";

/** Serves one client. Resolves when `stdin` ends or either stream fails. */
export async function serveStdio(
  server: Server,
  stdin: Readable,
  stdout: Writable,
  observer?: Observer,
): Promise<void> {
  const channel = allocateChannel();
  const send = (text: string): void => {
    observer?.({ type: "line", channel, from: "server", text });
    stdout.write(`${text}\n`);
  };
  const connection = new Connection(server, send);
  const lines = createLineRecorder(
    observer,
    { channel, from: "client" },
    {
      onLine: (text) => text.trim() !== "" && connection.receive(text),
      onOverflow(_head, tail) {
        const message = `A message may have ${DEFAULT_LIMITS.maxMessageBytes} bytes.`;
        if (tail !== undefined) send(encodeError(undefined, { code: INVALID_REQUEST, message }));
      },
    },
  );

  await new Promise((resolve) => {
    stdin.on("data", lines.push).on("end", resolve).on("error", resolve);
    stdout.on("error", resolve);
  });
  stdin.destroy();
  lines.end();
  // Two event loop iterations let the last requests finish. Any that would keep the process alive are cancelled.
  await setImmediate();
  await setImmediate();
  connection.close();
  server.tasks.cancelAll();
}
