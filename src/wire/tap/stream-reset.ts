// Node-specific: a port can skip this file, provided that its HTTP library reports every RST_STREAM as an error.
// Node reports a reset with the code NO_ERROR or CANCEL as the normal end of the body, and undici hides the stream.
import { subscribe } from "node:diagnostics_channel";

/** `ended` is true once END_STREAM has arrived. `readableEnded` is true only after the body has also been read. */
type Http2Stream = { _readableState: { ended: boolean } };

const streamsByHeaders = new WeakMap<object, Http2Stream>();
const resetStreams = new WeakSet<Http2Stream>();

subscribe("http2.client.stream.finish", (message) => {
  const { stream, headers } = message as { stream: Http2Stream; headers: object };
  streamsByHeaders.set(headers, stream);
});
subscribe("http2.client.stream.close", (message) => {
  const { stream } = message as { stream: Http2Stream };
  if (!stream._readableState.ended) resetStreams.add(stream);
});

/** Whether the HTTP/2 response with these `rawHeaders`, from undici's controller, was closed without END_STREAM. */
export function isStreamReset(rawHeaders: object | null | undefined): boolean {
  const stream = rawHeaders && streamsByHeaders.get(rawHeaders);
  return stream ? resetStreams.has(stream) : false;
}
