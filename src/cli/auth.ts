import { fileStore } from "../auth/file-store.ts";
import type { AuthOptions, Browser } from "../auth/options.ts";
import type { NamedServer } from "../config/named-server.ts";
import { escapeToLine } from "../util/text.ts";
import { canPrompt, runDialog } from "./dialog.ts";
import type { ServerFlags } from "./options.ts";
import { redactDiagnostic } from "./secrets.ts";
import { quoteShellArg, writeStderr } from "./terminal.ts";

/** The `auth` option, which only an HTTP server has. */
export function createAuthOptions({ name, server, oauth }: NamedServer, flags: ServerFlags): AuthOptions | undefined {
  if (!("url" in server)) return undefined;
  return {
    defaults: oauth,
    store: fileStore(),
    // Without a terminal there may be no user to approve a login, so the command fails immediately.
    browser: canPrompt() ? createTerminalLogin({ launch: true }) : undefined,
    loginCommand(scope) {
      const scopeFlag = scope ? ` --scope ${quoteShellArg(scope)}` : "";
      return `erawire login ${formatServerArgs(name, String(server.url), flags)}${scopeFlag}`;
    },
  };
}

/** Returns the flags that select this HTTP server, for a message that suggests another command. */
function formatServerArgs(name: string, url: string, flags: ServerFlags): string {
  // A URL's query, userinfo or path may contain a secret.
  const mayContainSecret = /[?@]/.test(url) || redactDiagnostic(url) !== url;
  const isUrl = flags.server?.includes(url);
  const args = ["-s", isUrl && mayContainSecret ? "URL" : quoteShellArg(isUrl ? url : name)];
  for (const flag of ["config", "ca", "cert", "key"] as const) {
    const path = flags[flag];
    if (path !== undefined) args.push(`--${flag}`, quoteShellArg(path));
  }
  return args.join(" ");
}

/** Prints the authorization URL. If `launch` is true, it also opens the URL in a browser. */
export function createTerminalLogin({ launch, timeoutMs }: { launch: boolean; timeoutMs?: number }): Browser {
  async function openLoginPage(url: URL, signal: AbortSignal): Promise<string | undefined> {
    const isOpened = launch && (await (await import("./browser.ts")).openBrowser(url));
    const instruction = isOpened ? "Approve the login in your browser. If it did not open" : "To log in";
    writeStderr(`${instruction}, go to:\n\n  ${escapeToLine(url.href)}\n`);
    return canPrompt() && (!isOpened || process.env.SSH_CONNECTION) ? promptForRedirectUrl(signal) : undefined;
  }
  return async (redirectUri) => {
    const { loopbackLogin } = await import("../auth/loopback-login.ts");
    return loopbackLogin({ open: openLoginPage, timeoutMs })(redirectUri);
  };
}

/** A browser on another machine cannot reach the loopback port, but its address bar has the redirect URL. */
function promptForRedirectUrl(signal: AbortSignal): Promise<string | undefined> {
  return runDialog(async (clack, io) => {
    const redirectUrl = await clack.password({
      ...io,
      message: "Waiting for the redirect. If the final page does not load, paste its URL here",
      validate: (text = "") => (URL.canParse(text) ? undefined : "Paste the complete URL, including http://."),
    });
    return clack.isCancel(redirectUrl) ? undefined : redirectUrl;
  }, signal);
}
