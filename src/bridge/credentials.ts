import { ErawireError } from "../protocol/errors.ts";
import { getErrorMessage } from "../util/errors.ts";
import { API_KEY_HINT, NO_CREDENTIALS_MESSAGE } from "./api-errors.ts";

/** `getVariable` may also read a .env file. ANTHROPIC_AUTH_TOKEN in the environment overrides a key in that file. */
export function findApiKey(getVariable: (name: string) => string | undefined): string | undefined {
  if (process.env.ANTHROPIC_AUTH_TOKEN && !process.env.ANTHROPIC_API_KEY) return undefined;
  const key = getVariable("ANTHROPIC_API_KEY")?.trim();
  // The SDK's error for an invalid header value would quote the key.
  if (key && /[^!-~]/.test(key)) {
    throw new ErawireError("unauthorized", "ANTHROPIC_API_KEY contains a space or non-ASCII character. Copy it again.");
  }
  return key || undefined;
}

/** Throws unless there is an `apiKey`, or the SDK can authenticate with ANTHROPIC_AUTH_TOKEN or a profile. */
export async function requireCredentials(apiKey: string | undefined): Promise<void> {
  if (apiKey || process.env.ANTHROPIC_AUTH_TOKEN?.trim()) return;
  const { loadConfig } = await import("@anthropic-ai/sdk/core/credentials");
  const profile = await loadConfig().catch((error) => {
    throw new ErawireError("unauthorized", getErrorMessage(error));
  });
  if (!profile) throw new ErawireError("unauthorized", `${NO_CREDENTIALS_MESSAGE}\n${API_KEY_HINT}`);
}
