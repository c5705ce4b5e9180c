// Builds the question for `ask` from its arguments and stdin.
import { isUtf8 } from "node:buffer";
import { fstatSync } from "node:fs";
import { isBlank } from "../../bridge/text.ts";
import { UsageError } from "../../util/errors.ts";
import { printWarning, writeStderr } from "../terminal.ts";

/** The API's limit on the size of a request. */
const MAX_STDIN_BYTES = 32_000_000;
const STDIN_NOTICE_DELAY_MS = 2_000;
const IDLE_SOCKET_TIMEOUT_MS = 5_000;

export async function readQuestion(words: string[], usesStdin: boolean): Promise<string> {
  const argument = words.join(" ");
  if (argument === "-" && !usesStdin) throw new UsageError('The question "-" reads stdin, which --no-stdin forbids.');
  const parts = argument === "-" ? [await readStdin()] : [argument];
  if (argument !== "-" && usesStdin && !process.stdin.isTTY) parts.push(await readImplicitStdin());
  const question = parts.filter((part) => !isBlank(part)).join("\n\n");
  if (question === "") throw new UsageError("The question is empty. Pass it as an argument or on stdin.");
  return question;
}

/**
 * An unused stdin is indistinguishable from a slow writer. A shell pipeline is a FIFO, which is read without a timeout.
 * Node's `spawn` and `execFile` leave a socket open by default, so a socket that stays idle is treated as empty.
 */
async function readImplicitStdin(): Promise<string> {
  const idleError = new Error(`stdin had no data within ${IDLE_SOCKET_TIMEOUT_MS} ms, so it is ignored.`);
  const timer = fstatSync(0).isSocket()
    ? setTimeout(() => process.stdin.destroy(idleError), IDLE_SOCKET_TIMEOUT_MS)
    : setTimeout(writeStderr, STDIN_NOTICE_DELAY_MS, "Waiting for input on stdin. If there is none, pass --no-stdin.");
  try {
    return await readStdin(() => clearTimeout(timer));
  } catch (error) {
    if (error !== idleError) throw error;
    printWarning(`${idleError.message} --no-stdin skips this wait, and "ask -" waits without a timeout.`);
    return "";
  } finally {
    clearTimeout(timer);
  }
}

async function readStdin(onData?: () => void): Promise<string> {
  // Node presents a directory as an empty stream.
  if (fstatSync(0).isDirectory()) throw new UsageError("stdin is a directory. Redirect it from a file.");
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of process.stdin) {
    onData?.();
    byteCount += chunk.length;
    if (byteCount > MAX_STDIN_BYTES) {
      throw new UsageError(`stdin is larger than ${MAX_STDIN_BYTES} bytes, the API's limit. Shorten the input.`);
    }
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  if (!isUtf8(bytes)) throw new UsageError("stdin is not UTF-8 text. Convert it, or pass --no-stdin.");
  return new TextDecoder().decode(bytes);
}
