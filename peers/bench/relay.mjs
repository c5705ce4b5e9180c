// A TCP relay on loopback that simulates a distant server: latency, and a bandwidth that all sockets share.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const ROUND_TRIP_MS = 100;
const BYTES_PER_MS = 20_000_000 / 8 / 1000;
/** A chunk is delivered in segments of this size, so that the receiver can process it while the rest is in transit. */
const SEGMENT_BYTES = 8192;
const SOCKET_OPTIONS = { noDelay: true, allowHalfOpen: true };

/** Creates one direction of the network path. The returned function calls `deliver` when `byteCount` bytes arrive. */
function createChannel(relay) {
  let idleTime = 0;
  let lastDelivery = Promise.resolve();
  return (byteCount, deliver) => {
    let arrivalTime = 0;
    if (relay.isDelaying) {
      idleTime = Math.max(idleTime, performance.now()) + byteCount / BYTES_PER_MS;
      arrivalTime = idleTime + ROUND_TRIP_MS / 2;
    }
    lastDelivery = lastDelivery.then(async () => {
      // A timer can fire up to 1 ms early.
      while (performance.now() < arrivalTime) await sleep(Math.max(1, arrivalTime - performance.now()));
      deliver();
    });
  };
}

function forwardData(source, destination, transmit) {
  source.on("data", (chunk) => {
    for (let offset = 0; offset < chunk.length; offset += SEGMENT_BYTES) {
      const segment = chunk.subarray(offset, offset + SEGMENT_BYTES);
      transmit(segment.length, () => destination.write(segment));
    }
  });
  source.on("end", () => transmit(0, () => destination.end()));
  source.on("close", () => transmit(0, () => destination.destroySoon()));
}

/**
 * Calls `callback` with a relay to `serverUrl` on a new port, so that no client has a connection or a TLS session for
 * `relay.url`. The relay counts connections in `socketCount`, and adds no delay until `isDelaying` is set.
 */
export async function withRelay(serverUrl, callback) {
  const url = new URL(serverUrl);
  const target = { host: url.hostname, port: Number(url.port), ...SOCKET_OPTIONS };
  const relay = { isDelaying: false, socketCount: 0 };
  const [upload, download] = [createChannel(relay), createChannel(relay)];
  const sockets = [];
  const listener = createServer(SOCKET_OPTIONS, async (clientSocket) => {
    relay.socketCount++;
    const serverSocket = connect(target);
    // A reset also emits "close", which forwardData handles.
    for (const socket of [clientSocket, serverSocket]) sockets.push(socket.on("error", () => {}));
    // The kernel completes TCP's handshake immediately, so the client's first bytes are delayed by its round trip.
    if (relay.isDelaying) await sleep(ROUND_TRIP_MS);
    forwardData(clientSocket, serverSocket, upload);
    forwardData(serverSocket, clientSocket, download);
  });
  await once(listener.listen(0, url.hostname), "listening");
  url.port = listener.address().port;
  relay.url = url.href;
  try {
    return await callback(relay);
  } finally {
    listener.close();
    for (const socket of sockets) socket.destroy();
  }
}
