// Between sending a single-use credential and storing the response, this process holds the only copy of the login.
// A signal that would terminate or suspend the process during that interval is deferred until the interval ends.
import { setActiveTimeout } from "./active-timeout.ts";

const DEFERRED_SIGNALS: NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"];
/** Bounds the deferral, in case the store never responds. */
const MAX_SECTION_MS = 90_000;

const openSections = new Set<Promise<void>>();
const pendingSignals = new Set<NodeJS.Signals>();

/** Disposing of the result leaves the section. */
export function enterCriticalSection(): Disposable {
  if (openSections.size === 0) {
    // The listener is prepended, so that `deferSignal` still counts a listener that was added with `once`.
    for (const signal of DEFERRED_SIGNALS) process.prependListener(signal, deferSignal);
    process.on("SIGCONT", cancelSuspension);
  }
  const { promise, resolve } = Promise.withResolvers<void>();
  openSections.add(promise);
  const leaveSection = (): void => {
    clearInterval(timer);
    resolve();
    if (openSections.delete(promise) && openSections.size === 0) raisePendingSignals();
  };
  const timer = setActiveTimeout(leaveSection, MAX_SECTION_MS);
  return { [Symbol.dispose]: leaveSection };
}

export function isInCriticalSection(): boolean {
  return openSections.size > 0;
}

export async function waitForCriticalSections(): Promise<void> {
  while (openSections.size > 0) await Promise.all(openSections);
}

/** Defers `signal`, unless the program has its own listener, which then handles it. */
function deferSignal(signal: NodeJS.Signals): void {
  // signal-exit's listeners are excluded, because they act only if there is no other. All its copies share `count`.
  const signalExit: { count: number } | undefined = Reflect.get(globalThis, Symbol.for("signal-exit emitter"));
  const passiveCount = signal === "SIGTSTP" ? 0 : (signalExit?.count ?? 0);
  if (process.listenerCount(signal) <= passiveCount + 1) pendingSignals.add(signal);
}

function cancelSuspension(): void {
  pendingSignals.delete("SIGTSTP");
}

function raisePendingSignals(): void {
  for (const signal of DEFERRED_SIGNALS) process.off(signal, deferSignal);
  process.off("SIGCONT", cancelSuspension);
  for (const signal of pendingSignals) {
    pendingSignals.delete(signal);
    // `emit` reaches signal-exit synchronously, before the request that waited for the token is sent.
    if (!process.emit(signal, signal)) process.kill(process.pid, signal);
  }
}
