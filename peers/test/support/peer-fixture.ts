import { afterAll, beforeAll } from "vitest";
import { type Client, type ConnectOptions, connect } from "../../../src/index.ts";
import { type Nginx, startNginx } from "./nginx.ts";
import { type PeerName, startPeer, type TransportName } from "./servers.ts";
import { Traffic } from "./traffic.ts";

export const ROOTS = [{ uri: "file:///project", name: "project" }];

export const HANDLERS: ConnectOptions = {
  onElicit: () => ({ action: "accept" }),
  onSample: () => ({ role: "assistant", model: "test", content: { type: "text", text: "Errands." } }),
  roots: ROOTS,
};

/** Options for `expect.poll`. The timeout is long enough for a slow machine. */
export const POLL_OPTIONS = { timeout: 30_000, interval: 10 };

export interface PeerOptions extends ConnectOptions {
  /** Whether clients connect through nginx, with TLS, HTTP/2 and gzip. */
  usesNginx?: boolean;
}

/** Starts a peer for the enclosing `describe`, with one client whose handlers record their arguments. */
export function setUpPeer(name: PeerName, transport: TransportName, { usesNginx, ...options }: PeerOptions = {}) {
  let peer: Awaited<ReturnType<typeof startPeer>>;
  const clients: Client[] = [];
  const state = {
    client: undefined as Client,
    nginx: undefined as Nginx | undefined,
    traffic: new Traffic(),
    warnings: [],
    logs: [],
    elicitations: [],
    /** The queue of results for `onElicit`. When it is empty, `onElicit` accepts with the form's defaults. */
    elicitResults: [],

    /** The peer's own URL, also when clients connect through nginx. */
    get url() {
      return peer.server.url;
    },

    async connectClient(overrides: ConnectOptions = {}) {
      // The header attributes each entry of the access log to its client.
      const headers = { "x-client-index": String(state.traffic.traces.length) };
      const client = await connect(state.nginx ? { ...state.nginx.server, headers } : peer.server, {
        ...HANDLERS,
        onElicit(params) {
          state.elicitations.push(params);
          return state.elicitResults.shift() ?? { action: "accept" };
        },
        onLog: (message) => state.logs.push(message),
        onWarning: (warning) => state.warnings.push(warning),
        observer: state.traffic.createObserver(),
        ...options,
        ...overrides,
      });
      clients.push(client);
      return client;
    },

    /** Calls `tool` and returns the text of its result. */
    async callTool(tool: string, args = {}, callOptions = {}) {
      const { content } = await state.client.callTool({ name: tool, arguments: args }, callOptions);
      return content.map((block) => block.text).join("\n");
    },

    closeAll: () => Promise.all(clients.map((client) => client.close())),
  };

  beforeAll(async () => {
    peer = await startPeer(name, transport);
    if (usesNginx) state.nginx = await startNginx(peer.server.url);
    state.client = await state.connectClient();
  });
  afterAll(async () => {
    await state.closeAll();
    await state.nginx?.stop();
    peer?.stop();
  });
  return state;
}
