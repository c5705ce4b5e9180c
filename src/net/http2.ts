// Node-specific: a port can skip this file, provided that its HTTP library never resends a POST by itself.
// undici negotiates HTTP/2 on https, and then resends a POST without a trace event, despite `idempotent: false`.
import type { Dispatcher } from "undici";
import type { HeaderMap, HttpVersion } from "../protocol/wire-event.ts";

/** RFC 9113, section 7. */
const REFUSED_STREAM = 0x7;
const UPLOAD_CHUNK_BYTES = 64 * 1024;

/**
 * undici cannot resend a body that is an iterable. An iterable also reports the progress of a large upload, through
 * `onChunk`. A small body on plain HTTP needs neither, and is faster as a string.
 */
export function createRequestBody(
  url: URL,
  headers: HeaderMap,
  text: string | undefined,
  onChunk: () => void,
): Pick<Dispatcher.DispatchOptions, "headers" | "body"> {
  const canSendString = text === undefined || (url.protocol === "http:" && text.length <= UPLOAD_CHUNK_BYTES);
  if (canSendString) return { headers, body: text };
  const bytes = Buffer.from(text);
  // undici's types omit the iterable that its documentation allows.
  const body = splitUpload(bytes, onChunk) as unknown as Dispatcher.DispatchOptions["body"];
  return { headers: { ...headers, "content-length": String(bytes.length) }, body };
}

function* splitUpload(bytes: Buffer, onChunk: () => void): Generator<Buffer> {
  for (let offset = 0; offset < bytes.length; offset += UPLOAD_CHUNK_BYTES) {
    if (offset > 0) onChunk();
    yield bytes.subarray(offset, offset + UPLOAD_CHUNK_BYTES);
  }
}

/** undici has no code for these: a stream above the last stream id of a GOAWAY, and HEADERS that were never sent. */
const UNPROCESSED_STREAM = /^HTTP\/2: (?:"GOAWAY" frame received|"frameError" received - type 1,)/;

/** Whether HTTP/2 guarantees that the server did not process the request (RFC 9113, section 8.7). */
export function isRefusedStream(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { http2ErrorCode } = error as { http2ErrorCode?: number };
  return http2ErrorCode === REFUSED_STREAM || UNPROCESSED_STREAM.test(error.message);
}

/** undici reports no version, but its raw headers are an array only on HTTP/1.1. */
export function getHttpVersion({ rawHeaders }: Dispatcher.DispatchController): HttpVersion {
  return Array.isArray(rawHeaders) ? "1.1" : "2";
}
