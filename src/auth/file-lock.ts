// An interprocess lock. Node has no flock, so the lock is a directory with one file, whose name identifies the owner.
// The directory is created by a rename, which fails while it contains another owner's file. An owner that has exited
// is evicted by deleting its file by name, so a delayed eviction cannot remove the next owner.
//
// An owner on this host is never evicted while its process exists. A suspended owner may have used the refresh token,
// and a second use makes an authorization server revoke the login (RFC 9700, section 4.14.2).
import { randomUUID } from "node:crypto";
import { mkdir, readdir, rename, rm, rmdir, stat, utimes, writeFile } from "node:fs/promises";
import { hostname, uptime } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readProcessEntry } from "../net/process-table.ts";
import { toAbortError } from "../protocol/errors.ts";
import { createAuthError } from "./login.ts";

const POLL_MS = 20;
const HEARTBEAT_MS = 2_000;
const STALE_MS = 45_000;
const MAX_WAIT_MS = 120_000;
/** After the machine resumes from sleep, an owner needs this long to send a heartbeat. */
const MIN_WAIT_MS = 2 * HEARTBEAT_MS;
/** The error codes of a rename onto a non-empty directory. EPERM is from Windows. */
const LOCK_HELD_CODES = ["ENOTEMPTY", "EEXIST", "EPERM"];

/** Resolves with the function that releases the lock. */
export async function acquireLock(path: string, signal: AbortSignal): Promise<() => Promise<void>> {
  const startTime = readProcessEntry(process.pid)?.startTime ?? "";
  const owner = `${process.pid},${encodeURIComponent(hostname())},${randomUUID()},${startTime}`;
  // `waitedMs` counts polls, so it excludes time while this process is suspended.
  for (let waitedMs = 0; !(await tryAcquireLock(path, owner)); waitedMs += POLL_MS) {
    if (signal.aborted) throw toAbortError(signal);
    if (waitedMs > MAX_WAIT_MS) {
      throw createAuthError(`Cannot acquire the lock ${path} within ${MAX_WAIT_MS} ms. End the process that holds it.`);
    }
    for (const holder of await readdir(path).catch(() => [])) {
      const state = await getOwnerState(path, holder);
      const isStale = state === "unreachable" && waitedMs >= MIN_WAIT_MS;
      if (state === "exited" || isStale) await rm(join(path, holder), { force: true });
      if (state === "suspended" && waitedMs >= MIN_WAIT_MS) {
        const advice = "Resume it (fg, or kill -CONT) so that it can save the login.";
        throw createAuthError(
          `Process ${Number.parseInt(holder, 10)} is suspended and holds the lock ${path}. ${advice}`,
        );
      }
    }
    await removeIfEmpty(path);
    await sleep(POLL_MS);
  }

  const sendHeartbeat = (): Promise<void> => utimes(join(path, owner), new Date(), new Date()).catch(() => {});
  const heartbeat = setInterval(sendHeartbeat, HEARTBEAT_MS).unref();
  return async () => {
    clearInterval(heartbeat);
    await rm(join(path, owner), { force: true });
    await removeIfEmpty(path);
  };
}

async function tryAcquireLock(path: string, owner: string): Promise<boolean> {
  const tempPath = `${path}.${randomUUID()}.tmp`;
  await mkdir(tempPath, { mode: 0o700 });
  try {
    await writeFile(join(tempPath, owner), "", { mode: 0o600 });
    await rename(tempPath, path);
    return true;
  } catch (error) {
    await rm(tempPath, { recursive: true, force: true });
    if (LOCK_HELD_CODES.includes((error as NodeJS.ErrnoException).code ?? "")) return false;
    throw error;
  }
}

/** A process id is valid only on its host. An owner on another host is "unreachable" once its heartbeat stops. */
async function getOwnerState(path: string, owner: string): Promise<"running" | "suspended" | "exited" | "unreachable"> {
  const [pid, host, , startTime] = owner.split(",");
  const file = await stat(join(path, owner)).catch(() => undefined);
  const heartbeatAgeMs = file ? Date.now() - file.mtimeMs : 0;
  if (host !== encodeURIComponent(hostname())) return heartbeatAgeMs > STALE_MS ? "unreachable" : "running";

  if (!isRunning(Number(pid))) return "exited";
  const entry = readProcessEntry(Number(pid));
  // The id has been reused if the start time differs or, where there is none, if the machine has restarted since.
  const isReused = entry && startTime ? entry.startTime !== startTime : heartbeatAgeMs > uptime() * 1000;
  if (isReused || entry?.isZombie) return "exited";
  return heartbeatAgeMs > STALE_MS ? "suspended" : "running";
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}

const removeIfEmpty = (path: string): Promise<void> => rmdir(path).catch(() => {});
