// Decodes a compressed HTTP body as a stream (RFC 9110, section 8.4).
import type { Duplex } from "node:stream";

export const ACCEPT_ENCODING = "gzip, br, zstd";
const KNOWN_CODING = /\b(?:gzip|deflate|br|zstd)\b/g;
const CHUNK_BYTES = 64 * 1024;

/** Returns undefined if there is nothing to decode. Like `fetch`, it ignores an unknown coding, such as "utf-8". */
export function createContentDecoder(contentEncoding: string | undefined): Duplex | undefined {
  const [inner, outer] = contentEncoding?.toLowerCase().match(KNOWN_CODING) ?? [];
  if (!inner) return undefined;
  // A proxy can compress a body again. A third coding is not decoded, and fails as invalid data.
  if (outer) return process.getBuiltinModule("node:stream").compose(createDecoder(outer), createDecoder(inner));
  return createDecoder(inner);
}

/** With `finishFlush`, a body that ends early yields the bytes that arrived. The caller detects an incomplete message. */
function createDecoder(coding: string): Duplex {
  const zlib = process.getBuiltinModule("node:zlib");
  const { BROTLI_OPERATION_FLUSH, ZSTD_e_flush, Z_SYNC_FLUSH } = zlib.constants;
  const chunkSize = CHUNK_BYTES;
  if (coding === "br") return zlib.createBrotliDecompress({ chunkSize, finishFlush: BROTLI_OPERATION_FLUSH });
  if (coding === "zstd") return zlib.createZstdDecompress({ chunkSize, finishFlush: ZSTD_e_flush });
  return zlib.createUnzip({ chunkSize, finishFlush: Z_SYNC_FLUSH });
}
