// A private CA and a client certificate, and the advice for errors that they resolve.
import type { SecureContext } from "node:tls";
import { ErawireError } from "../protocol/errors.ts";
import { getErrorMessage } from "../util/errors.ts";

/** Certificates and keys are PEM text, not file names. */
export interface TlsOptions {
  /** Trusted in addition to the default certificate authorities. */
  ca?: string | Buffer;
  /** The client's certificate, followed by any intermediate certificates. */
  cert?: string | Buffer;
  key?: string | Buffer;
  /** Decrypts `key`. */
  passphrase?: string;
}

export function createTlsContext({ ca, cert, key, passphrase }: TlsOptions): SecureContext {
  const tls = process.getBuiltinModule("node:tls");
  // Node ignores both of these mistakes, and the handshake would fail later for no visible reason.
  if (ca !== undefined && !String(ca).includes("CERTIFICATE-----"))
    throw new ErawireError("invalid_argument", "server.tls.ca must be the text of a PEM certificate.");
  if ((cert === undefined) !== (key === undefined))
    throw new ErawireError("invalid_argument", "server.tls.cert and server.tls.key must be given together.");
  try {
    return tls.createSecureContext({ ca: ca && [...tls.getCACertificates(), ca], cert, key, passphrase });
  } catch (cause) {
    const message = `The client certificate, its key or the passphrase is invalid: ${getErrorMessage(cause)}.`;
    throw new ErawireError("invalid_argument", message, { cause });
  }
}

export const CLIENT_CERTIFICATE_ADVICE =
  "If the server requires a client certificate, pass one that it trusts with --cert and --key (server.tls in the library).";
const CA_ADVICE = "If the server has a private CA, pass its certificate with --ca (server.tls.ca in the library).";

/** Returns advice if `code` shows that the TLS handshake failed, so that the server received no request. */
export function getTlsAdvice(code = ""): string | undefined {
  if (/SELF_SIGNED_CERT|^UNABLE_TO_(?:GET_ISSUER_CERT|VERIFY_LEAF)/.test(code)) return CA_ADVICE;
  if (/_ALERT_(?:\w*CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE)/.test(code)) return CLIENT_CERTIFICATE_ADVICE;
  if (/^(?:ERR_TLS_)?CERT_/.test(code)) return "Check the URL, the server's certificate and this machine's clock.";
  return undefined;
}
