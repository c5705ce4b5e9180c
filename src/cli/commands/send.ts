import type { Command } from "commander";
import { sendFrameSequence } from "../../client/frame-sequence.ts";
import { createRawClient, type RawFrame } from "../../client/raw-client.ts";
import type { NamedServer } from "../../config/named-server.ts";
import { runWithSignals } from "../../protocol/cancellation.ts";
import { DEFAULT_LIMITS, type Limits } from "../../protocol/limits.ts";
import { UsageError } from "../../util/errors.ts";
import { readTextArgument } from "../arguments/parse.ts";
import { createAuthOptions } from "../auth.ts";
import { startTracing } from "../connection.ts";
import { getStopSignal } from "../exit.ts";
import { addExamples, addServerFlags, type ClientFlags, parseDuration, parseLimit } from "../options.ts";
import { RawResponsePrinter } from "../raw-responses.ts";
import { getSecrets } from "../secrets.ts";
import { resolveServer } from "../servers.ts";
import { printWarning } from "../terminal.ts";

/** How long to wait for a response to a line that is not a JSON-RPC message. */
const SILENCE_TIMEOUT_MS = 5_000;

export function registerCommand(program: Command): void {
  const command = program
    .command("send")
    .description("Send exact bytes and headers, with no probe, handshake or correction, and print the raw responses.")
    .argument("<frame...>", "any text, @FILE, or - for stdin; a line on stdio, and the body of a POST on HTTP");
  addServerFlags(command)
    .option("--timeout <seconds>", "how long to wait for each response (default: 60)", parseDuration)
    .option("--limit <name=number>", "override a limit, such as maxMessageBytes (repeatable)", parseLimit)
    .option("--wire", "print the live traffic on stderr")
    .option("--record <file>", "save the traffic as a trace")
    .option("--overwrite", "let --record replace an existing file")
    .option("--json", "print { responses }")
    .action(runSend);
  addExamples(
    command,
    `erawire send '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' 'not JSON' -s demo`,
    "erawire send @request.json -H 'Mcp-Method: wrong' -H 'Accept:' -s http://127.0.0.1:3000/mcp",
  );
}

async function runSend(args: string[], flags: ClientFlags): Promise<void> {
  const limits = { ...DEFAULT_LIMITS, timeoutMs: flags.timeout ?? DEFAULT_LIMITS.timeoutMs, ...flags.limit };
  const target = await resolveServer(flags);
  const { name, server, isToolEnabled } = target;
  if (isToolEnabled) {
    throw new UsageError(`The config of "${name}" restricts its tools, and send does not inspect frames. Use request.`);
  }
  const frames: RawFrame[] = [];
  for (const arg of args) for (const frame of await readFrames(arg, target, limits)) frames.push(frame);

  const tracing = await startTracing(flags);
  const traceEvent = tracing.createObserver(name);
  const printer = new RawResponsePrinter(name, flags);
  const client = await createRawClient(server, {
    limits,
    secrets: getSecrets(),
    auth: createAuthOptions(target, flags),
    onWarning: ({ message }) => printWarning(message),
    observer(event) {
      traceEvent?.(event);
      printer.addEvent(event);
    },
  });
  const silenceTimeoutMs = flags.timeout ?? SILENCE_TIMEOUT_MS;
  const sendFrames = (): Promise<void> =>
    sendFrameSequence(client, frames, {
      isHttpSse: "url" in server && server.type === "sse",
      silenceTimeoutMs,
      onSilence: (index) => printWarning(`Frame ${index + 1} got no response within ${silenceTimeoutMs} ms.`),
      isResponseComplete: () => printer.isResponseComplete,
    });
  let isSent = false;
  try {
    await runWithSignals(sendFrames, getStopSignal());
    isSent = true;
  } finally {
    await client.close();
    tracing.close();
    printer.finish(isSent);
  }
}

async function readFrames(arg: string, { server }: NamedServer, limits: Limits): Promise<RawFrame[]> {
  const { text } = await readTextArgument(arg, "frame", limits, { keepsByteOrderMark: true });
  if ("url" in server) {
    const headers = Object.entries(server.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
    return [{ text, headers: Object.fromEntries(headers) }];
  }
  // The transport terminates each line, so the bytes stay the same.
  const lines = text.replace(/\n$/, "").split("\n");
  if (/^\s*[{[]\s*$/.test(lines[0] as string) && lines.length > 1) {
    throw new UsageError(
      "On stdio each line is a frame, so indented JSON cannot be sent. Compact it, as `jq -c` does.",
    );
  }
  return lines.map((line) => ({ text: line }));
}
