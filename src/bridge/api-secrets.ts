// The API or a gateway may quote a credential in an error response, which the SDK copies into its errors and logs.
import { inspect } from "node:util";
import type { ClientOptions } from "@anthropic-ai/sdk";
import type { MessageRedactor } from "../secrets/message-redactor.ts";

/** The properties of an error that can contain text from the response. */
const REDACTED_PROPERTIES = ["message", "stack", "apiMessage", "error", "details", "type", "errorCode", "requestID"];

/** Redacts `error` and its causes in place, so that each keeps the class and the status that callers branch on. */
export function redactApiError(error: unknown, redactor: MessageRedactor): void {
  for (let current = error; current instanceof Error; current = current.cause) {
    for (const property of REDACTED_PROPERTIES) {
      const original: unknown = Reflect.get(current, property);
      if (original == null) continue;
      const value = redactValue(original, redactor);
      if (value !== original) Object.defineProperty(current, property, { value, writable: true, configurable: true });
    }
  }
}

/** The SDK logs an event that is not JSON. `inspect` also escapes its control characters. */
export function createRedactingLogger(redactor: MessageRedactor): ClientOptions["logger"] {
  const writeLog = (...values: unknown[]) =>
    console.error(values.map((value) => inspect(redactValue(value, redactor))).join(" "));
  return { error: writeLog, warn: writeLog, info: writeLog, debug: writeLog };
}

function redactValue(value: unknown, redactor: MessageRedactor): unknown {
  return typeof value === "string" ? redactor.redactText(value) : redactor.redactJson(value);
}
