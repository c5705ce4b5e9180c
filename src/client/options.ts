import type { AuthOptions } from "../auth/options.ts";
import type { RequestOptions } from "../eras/context.ts";
import type { JsonObject } from "../jsonrpc/json.ts";
import type { TlsOptions } from "../net/tls.ts";
import { ErawireError, type Warning } from "../protocol/errors.ts";
import type { CreateMessageParams, CreateMessageResult, ElicitParams, ElicitResult, Root } from "../protocol/input.ts";
import type { Limits } from "../protocol/limits.ts";
import type { EraName, Mode } from "../protocol/revisions.ts";
import type { ClientCapabilities, Implementation, LoggingLevel, LogMessage, Task } from "../protocol/types.ts";
import type { Observer } from "../protocol/wire-event.ts";
import type { StdioServer } from "../transports/stdio.ts";
import type { OpenTransport } from "../transports/transport.ts";

export type { RequestOptions, StdioServer, TlsOptions };

export interface HttpServer {
  url: string | URL;
  headers?: Record<string, string>;
  tls?: TlsOptions;
  /** "sse" tries HTTP+SSE first. By default it is tried last. */
  type?: "http" | "sse";
}

export interface CustomServer {
  transport: OpenTransport;
}

export type Server = StdioServer | HttpServer | CustomServer;

/** `signal` aborts when the input request is cancelled. */
export type InputHandler<Params, Result> = (
  params: Params,
  context: { signal: AbortSignal },
) => Result | Promise<Result>;

export interface ConnectOptions {
  /** "auto" by default. */
  mode?: Mode;
  /** The era to try first, such as `client.era` of an earlier run. Unlike `mode`, it does not exclude the other era. */
  preferredEra?: EraName;
  /** Whether tools/list is sent beside the probe, on HTTP. True by default. */
  prefetchTools?: boolean;
  /** Cancels connecting. It has no effect once `connect` has resolved. */
  signal?: AbortSignal;
  clientInfo?: Implementation;

  /** Fills in a form, or gets the user's consent to open a URL. Defaults are applied and the content is validated. */
  onElicit?: InputHandler<ElicitParams, ElicitResult>;
  onSample?: InputHandler<CreateMessageParams, CreateMessageResult>;
  roots?: Root[];
  /** Refines the capabilities that the handlers imply, such as `{ sampling: { tools: {} } }`, and adds `extensions`. */
  capabilities?: ClientCapabilities;

  /** The minimum level of log messages. With `onLog`, the default is "info". */
  logLevel?: LoggingLevel;
  onLog?(message: LogMessage): void;
  /** Called for each notification that has no other handler, such as an extension's. */
  onNotification?(method: string, params: JsonObject): void;
  /** Called once for each distinct fault from which the client recovered. */
  onWarning?(warning: Warning): void;

  auth?: AuthOptions;
  /** Credentials to redact from errors, warnings and logs, beside those that `server` shows to be secret. */
  secrets?: string[];
  limits?: Partial<Limits>;
  observer?: Observer;
}

export interface CallOptions extends RequestOptions {
  /** If the call becomes a task, called when it starts and after each poll. */
  onTask?(task: Task): void;
}

export interface ReadOptions extends RequestOptions {
  /** Sends the request even if the cache has a fresh result. */
  fresh?: boolean;
}

export interface ListOptions extends ReadOptions {
  /** Returns one page and its `nextCursor`. Passing a `cursor` does the same. */
  onePage?: boolean;
}

export function checkEnumValue<T extends string>(name: string, value: T, allowedValues: readonly T[]): T {
  if (allowedValues.includes(value)) return value;
  throw new ErawireError("invalid_argument", `Invalid ${name} "${value}". Use one of ${allowedValues.join(", ")}.`);
}
