// Records a response body while the tap forwards it, and bounds the size of its messages.
import type { ExchangeRecorder } from "../server-recording.ts";

/** The blank line that ends a server-sent event, with any line terminator. */
const EVENT_END = /\n[\r\n]|\r\r/;

/** The returned function records one chunk. It throws if the body, or with `hasEvents` one event, exceeds `maxBytes`. */
export function createBodyRecorder(
  recorder: ExchangeRecorder,
  hasEvents: boolean,
  maxBytes: number,
): (chunk: Buffer) => void {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let byteCount = 0;
  let lastCharacter = "";
  return (chunk) => {
    const text = decoder.decode(chunk, { stream: true });
    // A chunk that ends an event is not counted, so an event can exceed the limit by the size of two chunks.
    byteCount = hasEvents && EVENT_END.test(lastCharacter + text) ? 0 : byteCount + chunk.length;
    lastCharacter = text.slice(-1);
    if (byteCount > maxBytes) throw new Error(`A message exceeds the tap's maxMessageBytes, ${maxBytes}.`);
    recorder.recordBody(text);
  };
}
