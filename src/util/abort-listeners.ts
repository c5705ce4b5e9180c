const callbacksBySignal = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `callback` when `signal` aborts, until the returned function is called. Tuning that a port can skip: thousands
 * of requests may share one signal, and `addEventListener` is slow and warns above ten listeners.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const callbacks = callbacksBySignal.getOrInsertComputed(signal, () => new Set());
  if (callbacks.size === 0) signal.addEventListener("abort", runCallbacks);
  callbacks.add(callback);
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) signal.removeEventListener("abort", runCallbacks);
  };
}

function runCallbacks(this: AbortSignal): void {
  for (const callback of callbacksBySignal.get(this) ?? []) callback();
}
