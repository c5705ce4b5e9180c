// The known secrets, in a radix tree, so that the search time is independent of their count. None is evicted.
// The tree, `#anchors` and `#filter` are tuning that a port can skip: any multiple-string search is sufficient.

/** A rolling hash of the last 5 characters: each is shifted out of the 20 bits after 5 steps. */
const updateHash = (hash: number, code: number): number => ((hash << 4) ^ (code * 33)) & 0xfffff;
const hashPrefix = (text: string): number => [0, 1, 2, 3, 4].map((i) => text.charCodeAt(i)).reduce(updateHash, 0);

type TreeNode = { label: string; secret?: string; children?: Map<string | undefined, TreeNode> };
/** `text.slice(start, end)` is an encoding of `secret`. `isSyntax` marks a JSON number or a member name. */
export type Span = { start: number; end: number; secret: string; isSyntax?: boolean };

export class SecretSet {
  size = 0;
  readonly #root: TreeNode = { label: "" };
  /** For each secret, its longest substring that neither JSON escaping nor percent-encoding changes. */
  readonly #anchors = new Set<string>();
  /** Indexed by `hashPrefix`. It is 1 for each secret and each anchor. */
  #filter = new Uint8Array();

  add(encoding: string, secret: string): void {
    let node = this.#root;
    for (let rest = encoding; rest !== ""; rest = rest.slice(node.label.length)) {
      node.children ??= new Map();
      let child = node.children.get(rest[0]) ?? { label: rest };
      let length = 1;
      while (length < child.label.length && child.label[length] === rest[length]) length++;
      const label = child.label.slice(length);
      if (label) child = { label: rest.slice(0, length), children: new Map([[label[0], { ...child, label }]]) };
      node.children.set(rest[0], child);
      node = child;
    }
    if (node.secret) return;
    node.secret = secret;
    if (this.size++ === 0) this.#filter = new Uint8Array(2 ** 20);
    const anchor = encoding
      .split(/[^\w.-]+/, 64)
      .reduce((longest, run) => (run.length > longest.length ? run : longest));
    this.#anchors.add(anchor.length < 5 ? "" : anchor.slice(0, 64));
    this.#filter[hashPrefix(encoding)] = this.#filter[hashPrefix(anchor)] = 1;
  }

  /** False if `text` has no secret in any encoding. For a few secrets, a native search is faster than the filter. */
  mayOccurIn(text: string): boolean {
    if (this.#anchors.size > 8) return this.#anchors.has("") || this.#findCandidate(text, 0) !== -1;
    for (const anchor of this.#anchors) if (text.includes(anchor)) return true;
    return false;
  }

  findAll(text: string): Span[] {
    const spans: Span[] = [];
    for (let start = this.#findCandidate(text, 0), end = start; start !== -1; end = start) {
      let node = this.#root.children?.get(text[start]);
      for (; node && text.startsWith(node.label, end); node = node.children?.get(text[end])) {
        end += node.label.length;
        if (node.secret) spans.push({ start, end, secret: node.secret });
      }
      // Skipping most of a long match keeps the time linear on periodic text.
      start = this.#findCandidate(text, Math.max(start + 1, end - 32));
    }
    return spans;
  }

  #findCandidate(text: string, start: number): number {
    for (let index = start, hash = 0; index < text.length; index++) {
      hash = updateHash(hash, text.charCodeAt(index));
      if (this.#filter[hash] === 1 && index >= start + 4) return index - 4;
    }
    return -1;
  }
}
