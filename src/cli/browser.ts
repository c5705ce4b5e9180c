import { spawn } from "node:child_process";
import { once } from "node:events";
import { withTimeout } from "../util/timers.ts";

/** If there is no browser, the launcher fails within this time. Otherwise it can run for as long as the browser. */
const LAUNCH_TIMEOUT_MS = 500;

/** Opens `url` with $BROWSER or the default browser, and returns whether that started. The caller validates `url`. */
export async function openBrowser(url: URL): Promise<boolean> {
  try {
    if (process.env.BROWSER) {
      // The `app` option of `open` cannot be used: on macOS it must name an application, not an executable.
      const child = spawn(process.env.BROWSER, [url.href], { stdio: "ignore", detached: true });
      child.unref();
      await once(child, "spawn");
      return true;
    }
    const launcher = await (await import("open")).default(url.href);
    if (launcher.exitCode === null) await withTimeout(LAUNCH_TIMEOUT_MS, once(launcher, "exit"));
    return !launcher.exitCode;
  } catch {
    return false;
  }
}
