/**
 * Tuning that a port can skip: use a plain map. Request ids usually increase, and an insertion into a large Map misses
 * the CPU's cache, so each number that exceeds all earlier keys is appended to a sorted array instead.
 */
export class AscendingKeyMap<Key, Value> {
  readonly #sortedKeys: number[] = [];
  readonly #sortedValues: Value[] = [];
  readonly #otherEntries = new Map<Key, Value>();
  #maxKey = -Infinity;

  get(key: Key): Value | undefined {
    if (typeof key === "number" && key > this.#maxKey) return undefined;
    const index = this.#findIndex(key);
    return index < 0 ? this.#otherEntries.get(key) : this.#sortedValues[index];
  }

  set(key: Key, value: Value): void {
    if (typeof key === "number" && key > this.#maxKey) {
      this.#maxKey = key;
      this.#sortedKeys.push(key);
      this.#sortedValues.push(value);
      return;
    }
    const index = this.#findIndex(key);
    if (index < 0) this.#otherEntries.set(key, value);
    else this.#sortedValues[index] = value;
  }

  *keys(): Generator<Key> {
    yield* this.#sortedKeys as Key[];
    yield* this.#otherEntries.keys();
  }

  /** A binary search. Returns -1 if `key` is not in `#sortedKeys`. */
  #findIndex(key: Key): number {
    if (typeof key !== "number") return -1;
    let low = 0;
    let high = this.#sortedKeys.length - 1;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#sortedKeys[middle] as number) < key) low = middle + 1;
      else high = middle;
    }
    return this.#sortedKeys[low] === key ? low : -1;
  }
}
