import type { Client } from "../client/client.ts";

export const RESTART_NOTE =
  "[Note: this server was restarted. Whatever it kept in memory from earlier calls (sessions, handles, a working " +
  "directory, unsaved changes) is gone. Set up again what you need, and tell the user if anything was lost.]";

/** Records which restarts were reported to the model. Conversations can share a server, so each has its own. */
export class RestartTracker {
  readonly #clients: ReadonlyMap<string, Client>;
  readonly #reportedCounts = new Map<string, number | undefined>();

  constructor(clients: ReadonlyMap<string, Client>) {
    this.#clients = clients;
    for (const [server, client] of clients) this.#reportedCounts.set(server, client.restartCount);
  }

  /** Whether `server` was restarted since the last call of this method for it. */
  consumeRestart(server: string): boolean {
    const restartCount = this.#clients.get(server)?.restartCount;
    const isRestarted = restartCount !== this.#reportedCounts.get(server);
    this.#reportedCounts.set(server, restartCount);
    return isRestarted;
  }
}
