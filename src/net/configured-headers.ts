// Validates the headers that a user configures for a server.
import { ErawireError, quoteTruncated } from "../protocol/errors.ts";
import type { HeaderMap } from "../protocol/wire-event.ts";
import { isSecretName } from "../secrets/rules.ts";
import { HOP_HEADER } from "./headers.ts";

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
/** No value, or only an authentication scheme. "Og==" is ":" in base64, which is an empty user and password. */
const EMPTY_CREDENTIAL = /^\s*(?:(?:\w+-)?bearer|basic(?: +Og==)?|dpop|token|api-?key|key|bot)?\s*$/i;

/** Whether the header is for a credential and contains none, such as "Bearer $TOKEN" with the variable unset. */
export function isEmptyCredential(name: string, value: string): boolean {
  return EMPTY_CREDENTIAL.test(value) && isSecretName(name);
}

/** Returns `headers` with lowercase names, and without hop-by-hop headers and empty credentials. */
export function normalizeConfiguredHeaders(headers: Record<string, string> = {}): HeaderMap {
  const normalized: HeaderMap = {};
  for (const [name, value] of Object.entries(headers)) {
    if (!HEADER_NAME.test(name) || typeof value !== "string" || !HEADER_VALUE.test(value.trim())) {
      // The value is not quoted, because it is often a secret.
      throw new ErawireError("invalid_argument", `Header ${quoteTruncated(name)} has a character that HTTP forbids.`);
    }
    if (!HOP_HEADER.test(name) && !isEmptyCredential(name, value)) normalized[name.toLowerCase()] = value.trim();
  }
  return normalized;
}
