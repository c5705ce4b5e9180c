// Reads Linux's process table (proc_pid_stat(5)). Unlike signal 0, it shows that a process has exited but has not
// been reaped, or that a process id has been reused. Other platforms have no entries.
import { readdirSync, readFileSync } from "node:fs";

export interface ProcessEntry {
  isZombie: boolean;
  groupId: number;
  /** In clock ticks since boot. */
  startTime: string;
  /** In the format of waitpid(2). Only a zombie has one. */
  waitStatus: number;
}

export function readProcessEntry(pid: number): ProcessEntry | undefined {
  let text: string;
  try {
    text = readFileSync(`/proc/${pid}/stat`, "latin1");
  } catch {
    return undefined;
  }
  // Field 2 is the command's name in parentheses, which can contain any character.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const getField = (fieldNumber: number): string => fields[fieldNumber - 3] ?? "";
  return {
    // The main thread may be a zombie while other threads run. Field 20 counts them all.
    isZombie: getField(3) === "Z" && getField(20) === "1",
    groupId: Number(getField(5)),
    startTime: getField(22),
    waitStatus: Number(getField(52)),
  };
}

export function hasRunningMember(groupId: number): boolean {
  return readdirSync("/proc").some((name) => {
    const entry = /^\d+$/.test(name) ? readProcessEntry(Number(name)) : undefined;
    return entry?.groupId === groupId && !entry.isZombie;
  });
}
