// A legacy server always sends list changes, and sends a resource's updates after `resources/subscribe`.

import { runWithSignals } from "../../protocol/cancellation.ts";
import type { SubscriptionFilter } from "../../protocol/types.ts";
import type { Era, Subscriber, Subscription } from "../era.ts";
import { type ChangeNotification, matchesFilter } from "../subscription-filter.ts";

export class LegacySubscriptions {
  readonly #era: Era;
  readonly #subscribers = new Set<Subscriber>();
  /** On HTTP a later request can arrive before an earlier one, so `resources/subscribe` waits for this. */
  #unsubscribing: Promise<unknown> | undefined;

  constructor(era: Era) {
    this.#era = era;
  }

  async open(subscriber: Subscriber, signal: AbortSignal): Promise<Subscription> {
    const { filter } = subscriber;
    const { capabilities } = this.#era.server;
    const accepted: SubscriptionFilter = {};
    for (const list of ["tools", "prompts", "resources"] as const) {
      if (filter[`${list}ListChanged`] && capabilities[list]?.listChanged) accepted[`${list}ListChanged`] = true;
    }
    const uris = capabilities.resources?.subscribe ? (filter.resourceSubscriptions ?? []) : [];
    if (uris.length > 0) accepted.resourceSubscriptions = uris;

    const subscribedUris: string[] = [];
    this.#subscribers.add(subscriber);
    try {
      for (const uri of uris) {
        await runWithSignals(async () => this.#unsubscribing, signal);
        await this.#era.request("resources/subscribe", { uri }, { signal });
        subscribedUris.push(uri);
      }
    } catch (error) {
      this.#removeSubscriber(subscriber, subscribedUris);
      throw error;
    }
    const ended = runWithSignals(() => new Promise(() => {}), signal, this.#era.connection.signal);
    return { accepted, ended: ended.catch(() => this.#removeSubscriber(subscriber, subscribedUris)) };
  }

  dispatchChange(change: ChangeNotification): void {
    for (const { filter, onChange } of this.#subscribers) if (matchesFilter(filter, change)) onChange(change);
  }

  /** The GET stream was closed for a while, so notifications may have been missed. */
  reportGap(): void {
    for (const { onChange } of this.#subscribers) onChange({ type: "restored" });
  }

  #removeSubscriber(subscriber: Subscriber, uris: string[]): void {
    this.#subscribers.delete(subscriber);
    const remainingUris = new Set([...this.#subscribers].flatMap(({ filter }) => filter.resourceSubscriptions ?? []));
    const unusedUris = uris.filter((uri) => !remainingUris.has(uri));
    // Errors are ignored: further updates of these URIs match no subscriber.
    const requests = unusedUris.map((uri) => this.#era.request("resources/unsubscribe", { uri }, {}));
    this.#unsubscribing = Promise.allSettled([this.#unsubscribing, ...requests]).then(() => {});
  }
}
