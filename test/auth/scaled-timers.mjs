// Preloaded into a process to make its 30 s timeouts take 2 s, whether they use one timer or count intervals.
const SCALE = 15;
const { setTimeout, setInterval } = globalThis;
globalThis.setTimeout = (callback, ms, ...args) => setTimeout(callback, ms === 30_000 ? ms / SCALE : ms, ...args);
globalThis.setInterval = (callback, ms, ...args) => setInterval(callback, ms / SCALE, ...args);
