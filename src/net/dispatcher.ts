import { createRequire } from "node:module";
import type { LookupFunction } from "node:net";
import type { Dispatcher, Pool } from "undici";
// Tuning that a port can skip: undici's index takes three times as long to load as this module. The path
// is not documented, so package.json allows patch releases only.
import Agent from "undici/lib/dispatcher/agent.js";
import { ErawireError } from "../protocol/errors.ts";
import { PipeliningPool } from "./pipelining-pool.ts";
import { createTlsContext, type TlsOptions } from "./tls.ts";

export type { TlsOptions };

export interface DispatcherOptions extends Pick<Pool.Options, "headersTimeout"> {
  tls?: TlsOptions;
  /** Replaces the DNS lookup, so that the caller can reject an address when the socket connects. */
  lookup?: LookupFunction;
}

const HTTP2_OPTIONS = {
  // The server's own limit still applies. undici opens another connection for the streams beyond it.
  maxConcurrentStreams: 10_000,
  // A window bounds the bytes per round trip. undici's default would allow 20 Mbit/s at 100 ms.
  initialWindowSize: 8 * 2 ** 20,
  connectionWindowSize: 16 * 2 ** 20,
  // undici would end the connection, and lose every response on it, if the server is too busy to answer a PING.
  pingInterval: 0,
};

/** Creates a dispatcher for any origin. It prefers HTTP/2, and uses HTTP_PROXY or HTTPS_PROXY if either is set. */
export function createDispatcher({ tls, lookup, headersTimeout = 0 }: DispatcherOptions = {}): Dispatcher {
  const connect = { preferH2: true, lookup, secureContext: tls && createTlsContext(tls) };
  // A stream can be idle indefinitely, so only erawire's own timeouts apply.
  const dispatcherOptions = { headersTimeout, bodyTimeout: 0, h2Options: HTTP2_OPTIONS, connect };
  const { env } = process;
  if (!(env.http_proxy || env.HTTP_PROXY || env.https_proxy || env.HTTPS_PROXY))
    return new Agent({ ...dispatcherOptions, factory: (origin, options) => new PipeliningPool(origin, options) });

  const undici: typeof import("undici") = createRequire(import.meta.url)("undici");
  // A proxy cannot reach this machine's loopback, and would receive the credentials in plain text.
  let noProxy = env.no_proxy ?? env.NO_PROXY;
  if (noProxy !== "" && noProxy !== "*") noProxy = `${noProxy ?? ""},localhost,127.0.0.1,[::1]`;
  // Without `factory`, undici omits `dispatcherOptions` when it forwards a request.
  const createPool = (origin: string | URL, poolOptions: object): Pool =>
    new undici.Pool(origin, { ...dispatcherOptions, ...poolOptions });
  try {
    // Most proxies allow CONNECT to port 443 only, so plain HTTP is forwarded, not tunneled.
    const proxyOptions = { noProxy, factory: createPool, proxyTunnel: false, requestTls: connect };
    return new undici.EnvHttpProxyAgent({ ...dispatcherOptions, ...proxyOptions });
  } catch {
    // undici's error quotes the variable, which can contain a password.
    throw new ErawireError("invalid_argument", "HTTP_PROXY and HTTPS_PROXY must be URLs, such as http://proxy:3128.");
  }
}
