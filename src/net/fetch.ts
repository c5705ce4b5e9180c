// The `fetch` that the OAuth and Claude libraries use.
import { fetch as undiciFetch } from "undici";
import { allocateChannel, type HeaderMap, type Observer, type Purpose } from "../protocol/wire-event.ts";
import { getErrorMessage } from "../util/errors.ts";
import { createDispatcher, type DispatcherOptions } from "./dispatcher.ts";
import { USER_AGENT } from "./headers.ts";

interface FetchOptions extends DispatcherOptions {
  purpose: Purpose;
  observer?: Observer;
}

/** Creates a `fetch` that uses the same proxies as MCP traffic, and reports its traffic to `observer`. */
export function createFetch({ purpose, observer, lookup, tls }: FetchOptions): typeof fetch {
  const dispatcher = createDispatcher({ lookup, tls });
  // Node's types for fetch come from its own copy of undici, and differ from this one's in name only.
  const sendRequest = (url: string, init: RequestInit | undefined, headers: HeaderMap): Promise<Response> =>
    undiciFetch(url, { ...(init as object), headers, dispatcher }) as Promise<unknown> as Promise<Response>;

  return async (input, init) => {
    const url = String(input);
    const headers = { "user-agent": USER_AGENT, ...Object.fromEntries(new Headers(init?.headers)) };
    if (!observer) return sendRequest(url, init, headers);

    const channel = allocateChannel();
    const body = init?.body == null ? undefined : String(init.body);
    observer({ type: "request", channel, purpose, method: init?.method ?? "GET", url, headers, body });
    const reportError = (error: unknown): void => {
      const by = init?.signal?.aborted ? "client" : "network";
      observer({ type: "end", channel, by, error: getErrorMessage(error) });
    };

    const response = await sendRequest(url, init, headers).catch((error) => {
      reportError(error);
      throw error;
    });
    observer({ type: "response", channel, status: response.status, headers: Object.fromEntries(response.headers) });
    reportBody(response.clone(), channel, observer).catch(reportError);
    return response;
  };
}

async function reportBody(response: Response, channel: number, observer: Observer): Promise<void> {
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    observer({ type: "body", channel, text });
  }
  observer({ type: "end", channel, by: "server" });
}
