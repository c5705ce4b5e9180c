// Compression bombs for the load server: response bodies of at most a few megabytes that decode to 1 GiB.
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { constants, createBrotliCompress, createZstdCompress, gzipSync } from "node:zlib";

const CHUNK = Buffer.alloc(2 ** 20, "x");
const CHUNK_COUNT = 1024;

const compressChunks = (prefix, compressor) =>
  buffer(Readable.from([prefix, ...Array(CHUNK_COUNT).fill(CHUNK)]).pipe(compressor));

/** For each content coding, a function that compresses `prefix` and the filler. */
export const BOMB_FACTORIES = {
  // A gzip body is a series of members (RFC 1952, section 2.2), so the filler is compressed only once.
  gzip: (prefix) => Buffer.concat([gzipSync(prefix), ...Array(CHUNK_COUNT).fill(gzipSync(CHUNK))]),
  br: (prefix) => compressChunks(prefix, createBrotliCompress({ params: { [constants.BROTLI_PARAM_QUALITY]: 1 } })),
  zstd: (prefix) => compressChunks(prefix, createZstdCompress()),
};
