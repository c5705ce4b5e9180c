const TICK_MS = 1_000;

/** Like `setTimeout`, but excludes time while the process is suspended: an interval fires only once on resumption. */
export function setActiveTimeout(onTimeout: () => void, timeoutMs: number): NodeJS.Timeout {
  let elapsedMs = 0;
  const timer = setInterval(() => {
    elapsedMs += TICK_MS;
    if (elapsedMs < timeoutMs) return;
    clearInterval(timer);
    onTimeout();
  }, TICK_MS);
  return timer;
}
