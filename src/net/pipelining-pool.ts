// Tuning that a port can skip if its HTTP/2 library opens several streams before the server's SETTINGS, as RFC 9113,
// section 3.4 allows. undici's Pool sends one request on a new connection, and delays the others by a round trip.
import type { Dispatcher } from "undici";
import Client from "undici/lib/dispatcher/client.js";
import Pool from "undici/lib/dispatcher/pool.js";

export interface PipelinedDispatchOptions extends Dispatcher.DispatchOptions {
  /**
   * Sends the request on the TLS connection that is being opened, if there is one. Its body must be a string or a Buffer. On
   * HTTP/1.1 it then waits for the response to that connection's first request.
   */
  isPipelined?: boolean;
}

export class PipeliningPool extends Pool {
  readonly #connectingClients: Set<Client>;

  constructor(origin: string | URL, options: object) {
    const connectingClients = new Set<Client>();
    const createClient = (url: URL, clientOptions: object): Client => {
      const client = new Client(url, clientOptions);
      const removeClient = (): void => void connectingClients.delete(client);
      if (url.protocol === "https:") connectingClients.add(client);
      return client.once("connect", removeClient).once("connectionError", removeClient);
    };
    super(origin, { ...options, factory: createClient });
    this.#connectingClients = connectingClients;
  }

  override dispatch(options: PipelinedDispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const [client] = options.isPipelined ? this.#connectingClients : [];
    return client ? client.dispatch(options, handler) : super.dispatch(options, handler);
  }
}
