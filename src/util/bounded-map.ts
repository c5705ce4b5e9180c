import { ShortLivedMap } from "./short-lived-map.ts";

/** Evicts its older half when it is full, so that entries that a trace never completes cannot exhaust memory. */
export class BoundedMap<Key, Value> extends ShortLivedMap<Key, Value> {
  readonly #capacity: number;

  constructor(capacity = 10_000) {
    super();
    this.#capacity = capacity;
  }

  override set(key: Key, value: Value): void {
    if (this.size >= this.#capacity) for (const [oldKey] of [...this].slice(0, this.size / 2)) this.delete(oldKey);
    super.set(key, value);
  }

  /** Also makes the entry the newest, which keeps a key that is in use from being evicted. */
  getOrInsertAsNewest(key: Key, createValue: () => Value): Value {
    const value = this.get(key) ?? createValue();
    this.delete(key);
    this.set(key, value);
    return value;
  }
}
