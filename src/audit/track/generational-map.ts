// Bounds the auditor's memory, however long the trace is. Unlike BoundedMap, these maps share one budget (each
// connection has several), keep the entries that are read, and report eviction. Eviction must never cause a finding,
// so a rule that reports a key as unknown checks `isComplete` first.
import { AscendingKeyMap } from "../../util/ascending-key-map.ts";

/** An entry is kept for at least this many writes, counted across all maps. */
const WRITES_PER_GENERATION = 50_000;

export class MemoryBudget {
  readonly #maps = new Set<GenerationalMap<unknown, unknown>>();
  #writeCount = 0;

  recordWrite(writtenMap: GenerationalMap<unknown, unknown>): void {
    this.#maps.add(writtenMap);
    if (++this.#writeCount % WRITES_PER_GENERATION !== 0) return;
    for (const map of this.#maps) if (!map.startGeneration()) this.#maps.delete(map);
  }
}

/** A map that evicts the entries that were neither read nor written for two generations. */
export class GenerationalMap<Key, Value> {
  readonly #memory: MemoryBudget;
  #young: AscendingKeyMap<Key, Value> | undefined;
  #old: AscendingKeyMap<Key, Value> | undefined;
  /** False once an entry has been evicted. */
  isComplete = true;

  constructor(memory: MemoryBudget) {
    this.#memory = memory;
  }

  get(key: Key): Value | undefined {
    const youngValue = this.#young?.get(key);
    if (youngValue !== undefined) return youngValue;
    const oldValue = this.#old?.get(key);
    if (oldValue !== undefined) this.set(key, oldValue);
    return oldValue;
  }

  set(key: Key, value: Value): void {
    this.#young ??= new AscendingKeyMap();
    this.#young.set(key, value);
    this.#memory.recordWrite(this);
  }

  /** Evicts the old generation, and returns whether any entries remain. */
  startGeneration(): boolean {
    if (this.#old?.keys().some((key) => this.#young?.get(key) === undefined)) this.isComplete = false;
    this.#old = this.#young;
    this.#young = undefined;
    return this.#old !== undefined;
  }
}
