// Routes each change notification to its `subscriptions/listen` request (basic/patterns/subscriptions).
import { isObject, type JsonObject } from "../../jsonrpc/json.ts";
import { parseClientRequestId } from "../../jsonrpc/messages.ts";
import { META_SUBSCRIPTION_ID } from "../../protocol/constants.ts";
import { ErawireError } from "../../protocol/errors.ts";
import { removeNullMembers } from "../../protocol/normalize.ts";
import type { SubscriptionFilter } from "../../protocol/types.ts";
import type { Subscriber, Subscription } from "../era.ts";
import { type ChangeNotification, matchesFilter } from "../subscription-filter.ts";

interface ListenRequest extends Subscriber {
  onAcknowledged(accepted: SubscriptionFilter): void;
}

export class ModernSubscriptions {
  readonly #requestsById = new Map<number, ListenRequest>();

  /** `send` sends request `id`, whose response arrives only when the subscription ends. */
  async open(id: number, subscriber: Subscriber, send: () => Promise<unknown>): Promise<Subscription> {
    const acknowledgment = Promise.withResolvers<SubscriptionFilter>();
    this.#requestsById.set(id, { ...subscriber, onAcknowledged: acknowledgment.resolve });
    const response = Promise.try(send).finally(() => this.#requestsById.delete(id));
    const accepted = await Promise.race([acknowledgment.promise, response.then(() => undefined)]);
    if (accepted) return { accepted, ended: response.catch(() => {}) };
    throw new ErawireError("invalid_response", "subscriptions/listen got its response before an acknowledgment.");
  }

  has(id: number): boolean {
    return this.#requestsById.has(id);
  }

  handleAcknowledgment(params: JsonObject): void {
    removeNullMembers(params);
    const accepted = isObject(params.notifications) ? params.notifications : {};
    for (const listen of this.#findRecipients(params)) listen.onAcknowledged(accepted);
  }

  dispatchChange(change: ChangeNotification, params: JsonObject): void {
    for (const { filter, onChange } of this.#findRecipients(params))
      if (matchesFilter(filter, change)) onChange(change);
  }

  /** The subscription whose id is in `_meta`, or all subscriptions if there is no id. */
  #findRecipients({ _meta }: JsonObject): ListenRequest[] {
    const id = isObject(_meta) ? _meta[META_SUBSCRIPTION_ID] : undefined;
    if (id == null) return [...this.#requestsById.values()];
    const listen = this.#requestsById.get(parseClientRequestId(id));
    return listen ? [listen] : [];
  }
}
