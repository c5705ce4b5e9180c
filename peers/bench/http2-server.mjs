// A minimal HTTP/2 server (RFC 9113), because node:http2 costs as much as the fastest clients. It never decodes request
// headers and ignores the client's flow control windows, so it serves only responses that fit in one frame.
import { createServer } from "node:tls";

const PREFACE_BYTES = 24;
const FRAME_HEADER_BYTES = 9;
const MAX_PAYLOAD_BYTES = 16_384;
const FRAME_TYPES = { DATA: 0, HEADERS: 1, SETTINGS: 4, PING: 6, WINDOW_UPDATE: 8 };
const FLAGS = { ACK: 1, END_STREAM: 1, END_HEADERS: 4 };

// All bytes are held in latin1 strings.
const encodeUint32 = (value) => String.fromCharCode(value >>> 24, (value >> 16) & 255, (value >> 8) & 255, value & 255);
const encodeString = (text) => String.fromCharCode(text.length) + text;

function encodeFrame(type, flags, streamId, payload = "") {
  if (payload.length > MAX_PAYLOAD_BYTES) throw new Error(`A payload of ${payload.length} bytes exceeds one frame.`);
  return encodeUint32((payload.length << 8) | type) + String.fromCharCode(flags) + encodeUint32(streamId) + payload;
}

/** Encodes literal fields without indexing (RFC 7541, section 6.2.2). */
const encodeHeaders = (headers) =>
  Object.entries(headers)
    .map(([name, value]) => `\0${encodeString(name)}${encodeString(value)}`)
    .join("");

const JSON_HEADERS = encodeHeaders({ ":status": "200", "content-type": "application/json" });
const SESSION_HEADER = encodeHeaders({ "mcp-session-id": "bench" });

const encodeEmptyResponse = (streamId, status) =>
  encodeFrame(
    FRAME_TYPES.HEADERS,
    FLAGS.END_HEADERS | FLAGS.END_STREAM,
    streamId,
    encodeHeaders({ ":status": status }),
  );

function serveSocket(socket, createResponse) {
  const requestBodies = new Map();
  let buffered = Buffer.alloc(0);
  let offset = PREFACE_BYTES;

  function handleData(flags, streamId, payload) {
    const requestBody = (requestBodies.get(streamId) ?? "") + payload;
    if (!(flags & FLAGS.END_STREAM)) {
      requestBodies.set(streamId, requestBody);
      return "";
    }
    requestBodies.delete(streamId);
    const message = JSON.parse(requestBody);
    const body = createResponse(message).join("");
    if (body === "") return encodeEmptyResponse(streamId, "202");
    const headers = message.method === "initialize" ? JSON_HEADERS + SESSION_HEADER : JSON_HEADERS;
    return (
      encodeFrame(FRAME_TYPES.HEADERS, FLAGS.END_HEADERS, streamId, headers) +
      encodeFrame(FRAME_TYPES.DATA, FLAGS.END_STREAM, streamId, body)
    );
  }

  /** Returns the frames to send in response. */
  function handleFrame(type, flags, streamId, payload) {
    if (type === FRAME_TYPES.DATA) return handleData(flags, streamId, payload);
    // A request without a body is a GET or a DELETE.
    if (type === FRAME_TYPES.HEADERS && flags & FLAGS.END_STREAM) return encodeEmptyResponse(streamId, "405");
    if (type === FRAME_TYPES.SETTINGS && !(flags & FLAGS.ACK)) return encodeFrame(type, FLAGS.ACK, 0);
    if (type === FRAME_TYPES.PING && !(flags & FLAGS.ACK)) return encodeFrame(type, FLAGS.ACK, 0, payload);
    return "";
  }

  let unacknowledgedBytes = 0;
  socket.on("error", () => socket.destroy());
  socket.on("data", (chunk) => {
    buffered = Buffer.concat([buffered, chunk]);
    let output = "";
    while (offset + FRAME_HEADER_BYTES <= buffered.length) {
      const start = offset + FRAME_HEADER_BYTES;
      const end = start + buffered.readUIntBE(offset, 3);
      if (end > buffered.length) break;
      const [type, flags, streamId] = [buffered[offset + 3], buffered[offset + 4], buffered.readUInt32BE(offset + 5)];
      if (type === FRAME_TYPES.DATA) unacknowledgedBytes += end - start;
      output += handleFrame(type, flags, streamId, buffered.toString("latin1", start, end));
      offset = end;
    }
    if (offset <= buffered.length) [buffered, offset] = [buffered.subarray(offset), 0];
    if (unacknowledgedBytes > MAX_PAYLOAD_BYTES) {
      output += encodeFrame(FRAME_TYPES.WINDOW_UPDATE, 0, 0, encodeUint32(unacknowledgedBytes));
      unacknowledgedBytes = 0;
    }
    if (output !== "") socket.write(output, "latin1");
  });
  socket.write(encodeFrame(FRAME_TYPES.SETTINGS, 0, 0), "latin1");
}

/** `createResponse` maps a JSON-RPC message to the chunks of its response. */
export function createHttp2Server({ key, cert, createResponse }) {
  return createServer({ key, cert, ALPNProtocols: ["h2"], noDelay: true }, (socket) =>
    serveSocket(socket, createResponse),
  );
}
