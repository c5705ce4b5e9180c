// Serves a case on stdio.
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parseJson } from "../jsonrpc/json.ts";
import { sleep } from "../protocol/cancellation.ts";
import { allocateChannel } from "../protocol/wire-event.ts";
import { createLineRecorder } from "../wire/server-recording.ts";
import { SUITE_DIRECTORY } from "./cases.ts";
import { CHUNK_DELAY_MS, type MockContext, type MockListener, splitCharacters } from "./mock-server.ts";

type RelayHandler = (type: string, value: string) => void;

/** The client starts conformance/relay.cjs, which connects to this listener and authenticates with `token`. */
export async function serveCaseOverStdio(context: MockContext): Promise<MockListener> {
  const { behavior } = context;
  const token = crypto.randomUUID() + (behavior.shellCharacters ? ` "a b" 'c'` : "");
  const sockets = new Set<Socket>();
  const listener = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on("error", () => {}));
    let onRelayMessage: RelayHandler = (type, value) => {
      if (type === "start" && value === token) onRelayMessage = simulateProcess(socket, context);
      else socket.destroy();
    };
    createInterface({ input: socket })
      .on("line", (line) => {
        const message = parseJson(line);
        if (Array.isArray(message)) onRelayMessage(message[0], message[1]);
        else socket.destroy();
      })
      .on("error", () => {});
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");

  const { port } = listener.address() as AddressInfo;
  const flags = [
    behavior.launcher && "--launcher",
    behavior.descendant && "--descendant",
    behavior.slowReads && "--slow-reads",
    behavior.blocksReads && "--blocks-reads",
    behavior.ignores?.includes("SIGTERM") && "--ignore-sigterm",
  ];
  const args = [join(SUITE_DIRECTORY, "relay.cjs"), String(port), token, ...flags.filter(Boolean)];
  const close = async (): Promise<void> => {
    // A relay exits when its socket closes.
    for (const socket of sockets) socket.destroy();
    await once(listener.close(), "close");
  };
  const resumeReads = (): void => {
    for (const socket of sockets) socket.write('["resume"]\n');
  };
  return { server: { command: process.execPath, args }, port, close, resumeReads };
}

/** Simulates one server process, and returns the handler for the messages of its relay. */
function simulateProcess(socket: Socket, { getReplay, traffic, behavior }: MockContext): RelayHandler {
  const channel = allocateChannel();
  const { observe } = traffic;
  const sendToRelay = (type: string, value?: unknown): unknown => socket.write(`${JSON.stringify([type, value])}\n`);
  let code: number | null = null;
  let signal = "SIGKILL";
  const exitProcess = (status: number | null): void => {
    if (code !== null) return;
    code = status ?? 1;
    sendToRelay("exit", code);
  };
  const writeStderr = (text: string): void => {
    observe({ channel, type: "stderr", text });
    sendToRelay("stderr", Buffer.from(text).toString("base64"));
  };
  const writeLine = (text: string): void => {
    if (code !== null) return;
    observe({ channel, type: "line", from: "server", text });
    const line = behavior.omitsNewlineAfter && text.includes(behavior.omitsNewlineAfter) ? text : `${text}\n`;
    for (const chunk of behavior.splitCharacters ? splitCharacters(line) : [Buffer.from(line)]) {
      sendToRelay("stdout", chunk.toString("base64"));
      if (behavior.splitCharacters) sendToRelay("pause", CHUNK_DELAY_MS);
    }
  };

  const closeStdout = (): void => {
    observe({ channel, type: "eof", from: "server" });
    sendToRelay("closeStdout");
  };

  observe({ channel, type: "start", command: "server", args: [] });
  const replaySession = getReplay().openLines({
    write: writeLine,
    stderr: writeStderr,
    eof: closeStdout,
    exit: exitProcess,
  });
  socket.once("close", () => {
    replaySession.close();
    observe({ channel, type: "exit", code, signal: code === null ? signal : null });
  });

  // The client's lines are not processed until `startDelayMs` has elapsed.
  const started = sleep(behavior.startDelayMs ?? 0).then(() => {
    if (!behavior.exclusive || traffic.runningProcessCount === 1) return;
    writeStderr("Another copy holds the lock file.\n");
    exitProcess(1);
  });
  const onLine = (text: string): void => void started.then(() => code === null && replaySession.receive(text));
  const lines = createLineRecorder(observe, { channel, from: "client" }, { onLine, onOverflow: () => exitProcess(1) });

  return (type, value) => {
    if (type === "stdin") {
      const chunk = Buffer.from(value, "base64");
      lines.push(chunk);
      if (behavior.slowReads && !chunk.includes("\n")) traffic.addStdinAction("incomplete");
    } else if (type === "blocked") {
      traffic.addStdinAction("blocked");
    } else if (type === "eof") {
      lines.end();
      if (!behavior.ignores?.includes("eof")) exitProcess(0);
    } else if (type === "signal") {
      observe({ channel, type: "signal", signal: value });
      if (!behavior.ignores?.includes("SIGTERM")) signal = value;
    }
  };
}
