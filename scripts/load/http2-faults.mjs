// The HTTP/2 faults of the load server. The server follows RFC 9113, section 8.7: it never processes a stream that it
// refused, or whose id exceeds the last stream id of its GOAWAY.
import { constants } from "node:http2";

/** For each session, the highest id of an accepted stream, and the last stream id of its GOAWAY. */
const sessionStates = new WeakMap();

/** Returns the function for each kind of fault on `stream`, or undefined if `stream` must not be processed. */
export function acceptStream(stream) {
  const { session, id } = stream;
  if (stream.closed || stream.destroyed) return undefined;
  const state = sessionStates.getOrInsert(session, { lastAcceptedId: 0, goawayId: Infinity });
  if (id > state.goawayId) return undefined;
  const previousId = state.lastAcceptedId;
  state.lastAcceptedId = Math.max(previousId, id);

  // Node's compatibility API always waits for trailers, and aborts the process if the stream is destroyed meanwhile.
  const respond = stream.respond.bind(stream);
  stream.respond = (headers, options) => respond(headers, { ...options, waitForTrailers: false });

  function sendGoaway(lastStreamId) {
    if (session.destroyed) return;
    state.goawayId = Math.min(state.goawayId, lastStreamId);
    // The client closes the connection. session.close() would send another GOAWAY with a higher last stream id.
    session.goaway(constants.NGHTTP2_NO_ERROR, state.goawayId);
  }
  const refuseStream = () => stream.close(constants.NGHTTP2_REFUSED_STREAM);
  // Node treats a last stream id of 0 as omitted, and a GOAWAY must cover every accepted stream.
  const canExcludeStream = previousId > 0 && previousId < id;

  return {
    refused_stream: refuseStream,
    goaway_unprocessed: () => (canExcludeStream ? sendGoaway(previousId) : refuseStream()),
    goaway_graceful: () => sendGoaway(state.lastAcceptedId),
    rst_cancel: () => stream.close(constants.NGHTTP2_CANCEL),
    rst_internal_error: () => stream.close(constants.NGHTTP2_INTERNAL_ERROR),
    rst_no_error: () => stream.close(constants.NGHTTP2_NO_ERROR),
  };
}
