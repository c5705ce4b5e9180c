import { EDGE_BYTES } from "../jsonrpc/lines.ts";
import { exceedsBytes } from "../jsonrpc/message-limits.ts";
import { runWithSignals } from "../protocol/cancellation.ts";
import { ErawireError } from "../protocol/errors.ts";
import { allocateChannel } from "../protocol/wire-event.ts";
import { getErrorMessage } from "../util/errors.ts";
import { skipOversizedMessage } from "./oversized-messages.ts";
import type { OpenTransport, Receiver, Transport, TransportListener } from "./transport.ts";

/** Wraps a custom transport, to enforce `maxMessageBytes` and to report its messages to the observer as lines. */
export async function openCustomTransport(open: OpenTransport, listener: TransportListener): Promise<Transport> {
  const { limits, observer, closeSignal } = listener.context;
  const channel = allocateChannel();
  const receiveMessage = (text: string): void => {
    if (exceedsBytes(text, limits.maxMessageBytes)) {
      const bytes = Buffer.byteLength(text);
      observer?.({ type: "skipped", channel, from: "server", bytes });
      skipOversizedMessage(listener, text.slice(0, EDGE_BYTES), text.slice(-EDGE_BYTES), bytes);
      return;
    }
    observer?.({ type: "line", channel, from: "server", text });
    listener.receiveMessage(text);
  };
  const receiver: Receiver = { limits, message: receiveMessage, closed: (error) => listener.handleClose(error) };
  const pendingTransport = Promise.try(open, receiver);
  try {
    const transport = await runWithSignals(() => pendingTransport, closeSignal);
    return {
      send: (outgoing) => {
        observer?.({ type: "line", channel, from: "client", text: outgoing.text });
        return transport.send(outgoing);
      },
      close: () => transport.close(),
      abandon: transport.abandon?.bind(transport),
    };
  } catch (cause) {
    // If the client closed first, the transport may still open later.
    pendingTransport.then((lateTransport) => lateTransport.close()).catch(() => {});
    if (cause instanceof ErawireError) throw cause;
    throw new ErawireError("connect_failed", `The custom transport failed to open: ${getErrorMessage(cause)}`, {
      cause,
    });
  }
}
