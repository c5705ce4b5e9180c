const COPY_INTERVAL = 1_000;

/**
 * Tuning that a port can skip: use a plain map. V8 retains the deleted entries of an old-generation Map until the next
 * full collection, which costs a third of a small call, so this map is copied at intervals.
 */
export class ShortLivedMap<Key, Value> {
  #map = new Map<Key, Value>();
  #insertCount = 0;

  get size(): number {
    return this.#map.size;
  }

  get(key: Key): Value | undefined {
    return this.#map.get(key);
  }

  has(key: Key): boolean {
    return this.#map.has(key);
  }

  set(key: Key, value: Value): void {
    if (++this.#insertCount > COPY_INTERVAL + 2 * this.#map.size) {
      this.#map = new Map(this.#map);
      this.#insertCount = 0;
    }
    this.#map.set(key, value);
  }

  delete(key: Key): boolean {
    return this.#map.delete(key);
  }

  values(): MapIterator<Value> {
    return this.#map.values();
  }

  [Symbol.iterator](): Iterator<[Key, Value]> {
    return this.#map.entries();
  }
}
