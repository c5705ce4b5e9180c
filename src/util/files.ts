import * as fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import { describeFileError, UsageError } from "./errors.ts";

/** The text of a UTF-8 file, without its byte order mark. */
export function readText(path: string): string {
  try {
    return decodeText(fs.readFileSync(path));
  } catch (error) {
    throw new UsageError(`Cannot read ${path}: ${describeFileError(error)}`);
  }
}

export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
}

/**
 * Writes a whole file, or throws and leaves the old one as it was. A symbolic link is followed. An existing file keeps
 * its owner and its permissions, less those that `mode` lacks.
 */
export function replaceFile(path: string, data: string | Uint8Array, mode?: number): void {
  if (/[/\\]$/.test(path)) throw new UsageError(`Cannot use ${path}: it ends with a path separator. Name a file.`);
  try {
    const existing = fs.statSync(path, { bigint: true, throwIfNoEntry: false });
    // Such as /dev/stdout: the shell has opened that file, perhaps for appending, and a rename would detach it.
    const stream = existing && [process.stdout, process.stderr].find(({ fd }) => isSameFile(existing, fd));
    if (stream) stream.write(data);
    else if (existing && (!existing.isFile() || /^\/(?:dev|proc\/self)\/fd\//.test(path)))
      fs.appendFileSync(path, data);
    else writeAndRename(existing ? fs.realpathSync.native(path) : resolveDanglingLinks(path), data, existing, mode);
  } catch (error) {
    throw new UsageError(`Cannot use ${path}: ${describeFileError(error)}`);
  }
}

function isSameFile({ dev, ino }: fs.BigIntStats, fd: number): boolean {
  const other = fs.fstatSync(fd, { bigint: true });
  return dev === other.dev && ino === other.ino;
}

/** `statSync` has already thrown for a cycle of links. */
function resolveDanglingLinks(path: string): string {
  if (!fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return path;
  return resolveDanglingLinks(resolve(fs.realpathSync.native(dirname(path)), fs.readlinkSync(path)));
}

function writeAndRename(path: string, data: string | Uint8Array, existing?: fs.BigIntStats, mode?: number): void {
  // A rename ignores the old file's permissions.
  if (existing) fs.accessSync(path, fs.constants.W_OK);
  const temporaryPath = join(dirname(path), `.erawire-${crypto.randomUUID()}.tmp`);
  try {
    fs.writeFileSync(temporaryPath, data, { flag: "wx", mode: existing ? 0o600 : mode, flush: existing !== undefined });
    if (existing) {
      // Only root can give a file to another user, and anyone else can choose only among their own groups.
      if (process.getuid?.() === 0) fs.chownSync(temporaryPath, Number(existing.uid), Number(existing.gid));
      else if (process.getgroups?.().includes(Number(existing.gid)))
        fs.chownSync(temporaryPath, -1, Number(existing.gid));
      fs.chmodSync(temporaryPath, Number(existing.mode) & (mode ?? 0o777));
    }
    fs.renameSync(temporaryPath, path);
  } finally {
    fs.rmSync(temporaryPath, { force: true });
  }
}
