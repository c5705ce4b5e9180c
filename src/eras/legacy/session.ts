// Detects an expired session (2025-11-25 basic/transports, "Session Management").
//
// The specification reserves HTTP 404 for an expired session, and many servers use 400. But servers also send a tool's
// own error with either status, and sending that call again would run the tool twice. The text of an error is no
// proof, so an ambiguous response is compared with the response to a `ping`.
import { parseJson } from "../../jsonrpc/json.ts";
import { METHOD_NOT_FOUND, parseClientRequestId, toMessage } from "../../jsonrpc/messages.ts";
import { runWithSignals } from "../../protocol/cancellation.ts";
import { ErawireError, hasCode } from "../../protocol/errors.ts";
import type { HttpOptions } from "../../transports/transport.ts";
import type { Connection } from "../connection.ts";

export const SESSION_ID = "mcp-session-id";

/**
 * Drains `connection` if `error` means that the session has expired. Returns the error to throw, which is
 * `session_expired` only if request `id` cannot have run.
 */
export async function checkSession(
  connection: Connection,
  http: HttpOptions,
  error: unknown,
  id?: number,
  signal?: AbortSignal,
): Promise<unknown> {
  if (!http.headers[SESSION_ID] || !mayBeSessionExpiry(error)) return error;
  if (isSessionExpiry(error, id)) {
    connection.drainAndClose(createExpiryError(error));
    return createExpiryError(error);
  }
  const sendPing = (): Promise<unknown> =>
    connection.sendRequest(connection.allocateRequestId(), "ping", "{}", {}, { http, sendsCancelNotification: true });
  const pingError = await runWithSignals(sendPing, signal).then(
    () => undefined,
    (pingError) => pingError,
  );
  // If another request has already proved the expiry, its rejection replaces that of the ping.
  const rejection = hasCode(pingError, "session_expired") ? pingError.cause : pingError;
  if (!mayBeSessionExpiry(rejection)) return error;
  connection.drainAndClose(createExpiryError(rejection));
  return isSameRejection(error, rejection) ? createExpiryError(error) : error;
}

function createExpiryError(cause: ErawireError): ErawireError {
  const message = `Session expired: the server returned HTTP ${cause.status} for the current Mcp-Session-Id.`;
  return new ErawireError("session_expired", message, { cause });
}

function mayBeSessionExpiry(error: unknown): error is ErawireError {
  if (!(error instanceof ErawireError) || error.rpc?.code === METHOD_NOT_FOUND) return false;
  return error.status === 404 || error.status === 400;
}

/** A 404 with no body, or with a JSON-RPC error that is not the response to request `id`. */
function isSessionExpiry({ status, body = "" }: ErawireError, id: number | undefined): boolean {
  if (status !== 404) return false;
  const message = toMessage(parseJson(body));
  return body.trim() === "" || (message?.kind === "error" && parseClientRequestId(message.id) !== id);
}

/** Whether a request was rejected as the `ping` was, and so never reached its handler. */
function isSameRejection(error: ErawireError, pingError: ErawireError): boolean {
  if (error.status !== pingError.status || error.rpc?.code !== pingError.rpc?.code) return false;
  // The body of a 404 may contain a timestamp or a request id.
  return error.status === 404 || error.message === pingError.message;
}
