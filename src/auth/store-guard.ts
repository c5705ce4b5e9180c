// Wraps the caller's LoginStore: adds an in-process lock if it has no `lock`, and redacts its errors.
import { randomUUID } from "node:crypto";
import { ErawireError, toAbortError } from "../protocol/errors.ts";
import type { MessageRedactor } from "../secrets/message-redactor.ts";
import { getErrorMessage } from "../util/errors.ts";
import { createAuthError } from "./login.ts";
import type { LoginStore } from "./options.ts";

const storeIds = new WeakMap<LoginStore, string>();

export function guardStore(store: LoginStore, redactor: MessageRedactor): Required<LoginStore> {
  async function callStore<T>(method: string, call: () => Promise<T>): Promise<T> {
    try {
      return await call();
    } catch (error) {
      if (error instanceof ErawireError) throw error;
      // `cause` is omitted, because a parser's error quotes its input and a database's error can contain the row.
      const reason = error instanceof SyntaxError ? error.name : redactor.redactText(getErrorMessage(error));
      throw createAuthError(`auth.store.${method} failed: ${reason}.`);
    }
  }

  /** Serializes the clients of this process. */
  async function lockInProcess<T>(server: string, operation: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const name = `erawire ${storeIds.getOrInsertComputed(store, () => randomUUID())} ${server}`;
    try {
      return await navigator.locks.request(name, { signal }, operation);
    } catch (error) {
      throw signal.aborted && error === signal.reason ? toAbortError(signal) : error;
    }
  }

  return {
    load: (server) => callStore("load", () => store.load(server)),
    save: (server, login) => callStore("save", () => store.save(server, login)),
    remove: (server) => callStore("remove", () => store.remove(server)),
    lock: store.lock?.bind(store) ?? lockInProcess,
  };
}
