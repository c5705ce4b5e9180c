import type { Login, LoginSettings } from "./login.ts";

export interface AuthOptions extends LoginSettings {
  /** A static bearer token. Unless it is empty, the other options are ignored. */
  token?: string;
  /** Settings that apply if neither these options nor the stored login has them. They are never stored. */
  defaults?: LoginSettings;
  /** Runs an interactive login. Without `browser` or `grant`, only a stored login can be used. */
  browser?: Browser;
  /** Persists logins. Without `store`, they stay in memory until the client closes. */
  store?: LoginStore;
  /** The command that an error tells the user to run. `scope` is set if additional scopes are required. */
  loginCommand?(scope?: string): string;
}

/** Prepares one login. The session uses `redirectUri` if that is set and available, and otherwise any URI. */
export type Browser = (redirectUri: string | undefined) => Promise<BrowserSession>;

export interface BrowserSession {
  redirectUri: string;
  /** Sends the user to `url`, and resolves with the query of the authorization server's redirect. */
  visit(url: URL, signal: AbortSignal): Promise<URLSearchParams>;
  close(): Promise<void>;
}

/** Holds one login for each server URL. A login is plain JSON, and contains secrets. */
export interface LoginStore {
  load(server: string): Promise<Login | undefined>;
  save(server: string, login: Login): Promise<void>;
  remove(server: string): Promise<void>;
  /**
   * Runs `operation` exclusively, so that a single-use refresh token is sent once. A store that several processes
   * share must implement it. The clients of one process are serialized without it.
   */
  lock?<T>(server: string, operation: () => Promise<T>, signal: AbortSignal): Promise<T>;
}
