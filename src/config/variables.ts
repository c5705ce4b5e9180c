import { statSync } from "node:fs";
import { parse } from "dotenv";
import { readText } from "../util/files.ts";

/** A .env file may come from a cloned repository, so it must not redirect traffic or inject code. */
const DOT_ENV_DENYLIST = /^(ANTHROPIC_BASE_URL|\w*_PROXY|NODE_(OPTIONS|PATH|EXTRA_CA_CERTS|TLS_\w+))$/i;

/** Reads a variable from the environment, or else from ./.env. That file never modifies `process.env`. */
export function getVariable(name: string): string | undefined {
  const value = getOwnValue(process.env, name);
  if (value || DOT_ENV_DENYLIST.test(name)) return value;
  return getOwnValue(readDotEnv(), name) ?? value;
}

function readDotEnv(): Record<string, string> {
  // .env is often the directory of a Python virtual environment.
  return statSync(".env", { throwIfNoEntry: false })?.isFile() ? readEnvFile(".env") : {};
}

const CLAUDE_CREDENTIAL_NAME = /^(?:ANTHROPIC|CLAUDE)_(?:\w+_)?(?:KEY|TOKEN|SECRET|CUSTOM_HEADERS)$/i;
/** The prefix of Anthropic's API keys and OAuth tokens. */
const CLAUDE_CREDENTIAL_PREFIX = /(?<![a-z])sk-ant-/;
/** A shorter value, such as "test", occurs as a substring of unrelated values by chance. */
const MIN_SUBSTRING_LENGTH = 8;

export function isClaudeCredentialName(name: string): boolean {
  return CLAUDE_CREDENTIAL_NAME.test(name);
}

/** Compares values, so that a copy of a credential under another name is found. */
export function containsClaudeCredential(text: string): boolean {
  if (CLAUDE_CREDENTIAL_PREFIX.test(text)) return true;
  const variables = Object.entries(process.env);
  try {
    variables.push(...Object.entries(readDotEnv()));
  } catch {
    // An unreadable .env supplies no credential. A placeholder that needs the file reports the error.
  }
  return variables.some(([name, value = ""]) => {
    const credential = value.trim();
    if (!isClaudeCredentialName(name) || credential === "") return false;
    return credential.length < MIN_SUBSTRING_LENGTH ? text.trim() === credential : text.includes(credential);
  });
}

/** Node's own parseEnv loses the variable after a line of spaces, or joins two lines, depending on its version. */
export function readEnvFile(path: string): Record<string, string> {
  return parse(readText(path));
}

export function getOwnValue(variables: NodeJS.Dict<string>, name: string): string | undefined {
  return Object.hasOwn(variables, name) ? variables[name] : undefined;
}
