// Each server has its own file, so a failed write or a corrupt file affects only one login.
import { createHash, randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { isObject } from "../jsonrpc/json.ts";
import { ErawireError } from "../protocol/errors.ts";
import { getErrorMessage } from "../util/errors.ts";
import { acquireLock } from "./file-lock.ts";
import { createAuthError, isLogin, LOGIN_VERSION, type Login } from "./login.ts";
import type { LoginStore } from "./options.ts";

/** The platform's state directory for logins. XDG_STATE_HOME overrides it on every platform. */
export function loginFolder(env = process.env, platform = process.platform, home = homedir()): string {
  let stateDirectory = join(home, ".local", "state");
  if (platform === "darwin") stateDirectory = join(home, "Library", "Application Support");
  if (platform === "win32") stateDirectory = env.LOCALAPPDATA || join(home, "AppData", "Local");
  return join(env.XDG_STATE_HOME || stateDirectory, "erawire", "logins");
}

/** Stores logins in `directory`, readable only by their owner. Any number of processes can share it. */
export function fileStore(directory: string = loginFolder()): Required<LoginStore> {
  const getLoginPath = (server: string): string =>
    join(directory, `${createHash("sha256").update(server).digest("hex").slice(0, 32)}.json`);

  async function runWrite<T>(operation: () => Promise<T>): Promise<T> {
    try {
      await mkdir(directory, { recursive: true, mode: 0o700 });
      return await operation();
    } catch (error) {
      if (error instanceof ErawireError) throw error;
      const isDiskFull = ["ENOSPC", "EDQUOT"].includes((error as NodeJS.ErrnoException).code ?? "");
      const advice = isDiskFull ? "the disk is full. Free some space" : `${getErrorMessage(error)}. Make it writable`;
      throw createAuthError(`Cannot write to the login directory ${directory}: ${advice}, then try again.`, error);
    }
  }

  return {
    load: (server) => readLogin(getLoginPath(server)),
    save: (server, login) => runWrite(() => replaceFile(getLoginPath(server), `${JSON.stringify(login, null, 2)}\n`)),
    remove: (server) => runWrite(() => rm(getLoginPath(server), { force: true })),
    async lock(server, operation, signal) {
      const release = await runWrite(() => acquireLock(`${getLoginPath(server)}.lock`, signal));
      return operation().finally(release);
    },
  };
}

async function readLogin(path: string): Promise<Login | undefined> {
  let login: unknown;
  try {
    login = JSON.parse(new TextDecoder().decode(await readFile(path)));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    // A SyntaxError is not reported, because its message quotes the file.
    const isReadError = !(error instanceof SyntaxError);
    if (isReadError) throw createAuthError(`Cannot read a stored login: ${getErrorMessage(error)}.`, error);
  }
  if (isLogin(login)) return login;
  if (isObject(login) && typeof login.version === "number" && login.version > LOGIN_VERSION) {
    throw createAuthError(`The login in ${path} has format version ${login.version}. Upgrade erawire to read it.`);
  }
  throw createAuthError(`The login in ${path} is corrupt. Delete that file, or log in again to replace it.`);
}

/** Replaces `path` atomically, even after a crash or on a full disk. */
async function replaceFile(path: string, text: string): Promise<void> {
  const tempPath = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(tempPath, text, { mode: 0o600, flag: "wx", flush: true });
    await rename(tempPath, path);
  } finally {
    await rm(tempPath, { force: true });
  }
}
