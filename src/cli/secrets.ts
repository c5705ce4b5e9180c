// The credentials known to this process. Diagnostics are redacted, and results never are.
import type { HttpServer, StdioServer } from "../client/options.ts";
import { MessageRedactor } from "../secrets/message-redactor.ts";

const secrets = new Set<string>();
const redactor = new MessageRedactor();

/** Registers a credential that cannot be detected by position or format, such as a placeholder's value in a URL. */
export function registerSecret(secret: string): void {
  secrets.add(secret);
  redactor.addSecret(secret);
}

/** Returns the value for the `secrets` option of `connect` and `record`. */
export function getSecrets(): string[] {
  return [...secrets];
}

export function registerServerSecrets(server: StdioServer | HttpServer): void {
  redactor.addText("url" in server ? String(server.url) : [server.command, ...(server.args ?? [])].join(" "));
  redactor.addSettings(("url" in server ? server.headers : server.env) ?? {});
}

/** Call this before `text` is escaped or truncated, after which a secret would no longer match. */
export function redactDiagnostic(text: string): string {
  return redactor.redactText(text);
}
