// Interprets an HTTP response that does not hold the expected JSON-RPC result.
import { isObject, parseJson } from "../../jsonrpc/json.ts";
import { encodeError, toMessage } from "../../jsonrpc/messages.ts";
import { getRetryAfterMs } from "../../net/headers.ts";
import { CLIENT_CERTIFICATE_ADVICE } from "../../net/tls.ts";
import { createRpcError, ErawireError, quoteTruncated, redactRpcError } from "../../protocol/errors.ts";
import type { TransportContext } from "../transport.ts";
import type { HttpResponse } from "./exchange.ts";

const MAX_ERROR_BODY_LENGTH = 2_000;

/** Some gateways send their challenge with a redirect to a sign-in page. */
export function isChallenge({ status, headers }: Pick<HttpResponse, "status" | "headers">): boolean {
  return status === 401 || status === 403 || (status >= 300 && status < 400 && "www-authenticate" in headers);
}

export function createResponseError(response: HttpResponse, context: TransportContext): ErawireError {
  const { status, headers } = response;
  const value = parseJson(response.body);
  const message = toMessage(value);
  const rpc = message?.kind === "error" ? redactRpcError(message.error, context.redactor) : undefined;
  const body =
    rpc && message?.kind === "error" ? encodeError(message.id, rpc) : context.redactor.redactText(response.body);
  const details = { status, body: body.slice(0, MAX_ERROR_BODY_LENGTH) };
  if (rpc && !isChallenge(response)) return createRpcError(rpc, details);

  // An `import` of node:http would also load Node's WebSocket client, which takes 20 ms.
  const { STATUS_CODES } = process.getBuiltinModule("node:http");
  let description = `HTTP ${status} ${STATUS_CODES[status] ?? ""}`.trim();
  if (!isObject(value) && /html/i.test(headers["content-type"] ?? "")) description += " with an HTML page";
  else description += body.trim() ? `: ${quoteTruncated(rpc?.message ?? body.trim())}` : " with an empty body";

  const text = `The server returned ${description}.${getAdvice(response)}`;
  if (isChallenge(response)) return new ErawireError("unauthorized", text, { status, rpc });
  return new ErawireError("http_error", text, details);
}

function getAdvice(response: HttpResponse): string {
  const { status, headers, body } = response;
  // nginx completes the TLS handshake, and then rejects a missing certificate with a page.
  if (status >= 400 && /\b(?:SSL|TLS|client) certificate/i.test(body)) return ` ${CLIENT_CERTIFICATE_ADVICE}`;
  if (status === 403) return " Check the credential and its permissions.";
  if (isChallenge(response)) return " Log in, or send a valid Authorization header.";
  const retryAfterMs = getRetryAfterMs(headers);
  return retryAfterMs === undefined ? "" : ` It requests a retry after ${Math.ceil(retryAfterMs / 1000)} s.`;
}
