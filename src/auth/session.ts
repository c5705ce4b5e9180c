import type { TlsOptions } from "../net/dispatcher.ts";
import { sleep } from "../protocol/cancellation.ts";
import { ErawireError, toAbortError, type Warn } from "../protocol/errors.ts";
import type { HeaderMap, Observer } from "../protocol/wire-event.ts";
import { MessageRedactor } from "../secrets/message-redactor.ts";
import { getErrorMessage } from "../util/errors.ts";
import { enterCriticalSection } from "./critical-section.ts";
import type { Login, LoginSettings } from "./login.ts";
import type { AuthOptions, LoginStore } from "./options.ts";
import { applyDefaults, mergeStoredSettings, validateSettings } from "./settings.ts";
import { guardStore } from "./store-guard.ts";

/** The delays between attempts to save new tokens, during which the lock is still held. */
const SAVE_RETRY_DELAYS_MS = [50, 250, 1_000];
const BACKGROUND_SAVE_INTERVAL_MS = 5_000;
const SAVE_LOCK_TIMEOUT_MS = 2_000;

export interface AuthContext {
  observer: Observer | undefined;
  warn: Warn;
  /** Aborted when the client closes or `connect` is cancelled. */
  signal: AbortSignal;
  /** The server's configured headers, with lowercase names. They are sent only to the server's origin. */
  headers?: HeaderMap;
  /** `ca` applies to every OAuth request, and the client certificate only to the server's origin. */
  tls?: TlsOptions;
}

/** The login to one server. It is held in memory, and synchronized with `store` if there is one. */
export class Session {
  readonly server: URL;
  readonly options: AuthOptions;
  readonly context: AuthContext;
  /** Redacts every credential of this login, and any key in the server's URL. */
  readonly redactor = new MessageRedactor();
  readonly store: Required<LoginStore> | undefined;
  login: Login | undefined;
  /** The stored login as of the last read or write, and its access token. */
  #storedJson: string | undefined;
  #storedAccessToken: string | undefined;
  /** Whether the stored login is for a different client or grant than `options` specifies. */
  #isStoredLoginForeign = false;
  /** Whether `login` has tokens that the store does not have yet. */
  #isUnsaved = false;
  #saveTimer: NodeJS.Timeout | undefined;
  #criticalSection: Promise<void> | undefined;

  constructor(url: string | URL, options: AuthOptions, context: AuthContext) {
    const settingsError = validateSettings(options) ?? validateSettings(options.defaults ?? {});
    if (settingsError) throw new ErawireError("invalid_argument", settingsError);
    this.server = new URL(url);
    this.server.hash = this.server.username = this.server.password = "";
    this.options = options;
    this.redactor.addText(this.server.href);
    this.store = options.store && guardStore(options.store, this.redactor);
    this.redactor.addSettings(context.headers ?? {});
    const { observer, warn } = context;
    this.context = {
      ...context,
      observer: observer && ((event) => void callIgnoringErrors(() => observer(event))),
      warn: (code, message) => void callIgnoringErrors(() => warn(code, this.redactor.redactText(message))),
    };
  }

  get settings(): LoginSettings {
    return applyDefaults(mergeStoredSettings(this.login?.settings, this.options), this.options.defaults);
  }

  /** Loads the login that another process has stored. Returns true if that changes the access token. */
  async reload(): Promise<boolean> {
    const login = await this.store?.load(this.server.href);
    if (this.#isUnsaved && !this.#isNewerLogin(login)) return false;
    this.#isUnsaved = false;
    if (JSON.stringify(login) === this.#storedJson) return false;
    this.#recordStoredLogin(login);
    const previousAccessToken = this.login?.tokens?.access;
    this.#isStoredLoginForeign = login !== undefined && !this.#matchesSettings(login);
    this.login = this.#isStoredLoginForeign ? undefined : login;
    return this.login?.tokens !== undefined && this.login.tokens.access !== previousAccessToken;
  }

  async #save(login: Login): Promise<void> {
    this.login = login;
    // A machine grant can be repeated at any time, so it does not overwrite a login that may need a user.
    if (this.store && !(login.grant && this.#isStoredLoginForeign)) {
      await this.store.save(this.server.href, login);
      this.#recordStoredLogin(login);
    }
    this.#isUnsaved = false;
  }

  /** Throws if a save would fail. It skips unsaved tokens, because a refresh cannot make those less durable. */
  async checkStoreWritable(login: Login): Promise<void> {
    if (!this.#isUnsaved) await this.#save(login);
  }

  /**
   * Saves the successor of the login that was last read, unless another process has since replaced or removed that.
   * If the store fails, the login is used from memory and saved later.
   */
  async updateLogin(login: Login): Promise<void> {
    this.login = login;
    this.#isUnsaved = true;
    try {
      await retrySave(() => this.#saveUnlessReplaced());
    } catch (error) {
      const summary = "The new tokens could not be saved. The save is retried until the client closes.";
      this.context.warn("authorization", `${summary} ${getErrorMessage(error)}`);
      this.#saveTimer ??= setInterval(() => this.#saveInBackground(), BACKGROUND_SAVE_INTERVAL_MS).unref();
    }
  }

  /** Saves a new login, overwriting any stored one. */
  replaceLogin(login: Login): Promise<void> {
    return this.lockForSave(async () => {
      await this.reload().catch(() => {});
      await this.updateLogin(login);
    });
  }

  withLock<T>(operation: () => Promise<T>, signal: AbortSignal = this.context.signal): Promise<T> {
    return this.store ? this.store.lock(this.server.href, operation, signal) : operation();
  }

  /** Runs `save` even if the lock times out. The lock's owner checks for a newer login before it writes. */
  async lockForSave(save: () => Promise<void>): Promise<void> {
    let savePromise: Promise<void> | undefined;
    await this.withLock(() => (savePromise = save()), AbortSignal.timeout(SAVE_LOCK_TIMEOUT_MS)).catch(() => {});
    await (savePromise ?? save());
  }

  /** Defers signals and `close` until the result is disposed of. */
  enterCriticalSection(): Disposable {
    if (this.context.signal.aborted) throw toAbortError(this.context.signal);
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#criticalSection = promise;
    const section = new DisposableStack();
    section.use(enterCriticalSection());
    section.defer(resolve);
    return section;
  }

  /** The `resource` parameter of every authorization request and token request. */
  getResourceParameter({ resource }: Pick<Login, "resource">): string | undefined {
    return this.settings.omitResource ? undefined : resource;
  }

  getLoginCommand(scope?: string): string | undefined {
    try {
      return this.options.loginCommand?.(scope);
    } catch (error) {
      this.context.warn("handler_failed", `auth.loginCommand threw: ${getErrorMessage(error)}`);
      return undefined;
    }
  }

  /** Call it once `context.signal` has aborted, so that no token request can begin. */
  async close(): Promise<void> {
    await this.#criticalSection;
    clearInterval(this.#saveTimer);
    await this.#saveInBackground();
  }

  async #saveInBackground(): Promise<void> {
    // `updateLogin` has reported the failure.
    if (this.#isUnsaved) await this.lockForSave(() => this.#saveUnlessReplaced()).catch(() => {});
  }

  async #saveUnlessReplaced(): Promise<void> {
    // If the stored login is unreadable, the valid one in memory replaces it.
    await this.reload().catch(() => {});
    if (this.#isUnsaved && this.login) await this.#save(this.login);
  }

  /** Whether `login`, from the store, shows a logout or other tokens since the last read or write. */
  #isNewerLogin(login: Login | undefined): boolean {
    if (!login) return this.#storedJson !== undefined;
    return login.tokens !== undefined && login.tokens.access !== this.#storedAccessToken;
  }

  #recordStoredLogin(login: Login | undefined): void {
    const { tokens, client } = login ?? {};
    this.#storedJson = JSON.stringify(login);
    this.#storedAccessToken = tokens?.access;
    for (const secret of [tokens?.access, tokens?.refresh, tokens?.dpopKey?.d, client?.secret]) {
      if (typeof secret === "string") this.redactor.addSecret(secret);
    }
  }

  /** Whether `login` was created with the client, the issuer and the grant type that the settings specify. */
  #matchesSettings(login: Login): boolean {
    const settings = mergeStoredSettings(login.settings, this.options);
    const configuredId = login.client.kind === "configured" ? login.client.id : undefined;
    // A default client replaces a dynamic one at the next login, and does not invalidate its tokens.
    const { client, grant } = configuredId ? applyDefaults(settings, this.options.defaults) : settings;
    if (client?.issuer && client.issuer !== login.authority.id) return false;
    return configuredId === client?.id && login.grant === grant?.type;
  }
}

export async function retrySave(save: () => Promise<void>): Promise<void> {
  for (const delayMs of SAVE_RETRY_DELAYS_MS) {
    try {
      return await save();
    } catch {
      await sleep(delayMs);
    }
  }
  await save();
}

/** A callback that throws or rejects must not interrupt a token request, or end the process. */
async function callIgnoringErrors(callback: () => unknown): Promise<void> {
  try {
    await callback();
  } catch {
    // The error cannot be reported, because the failed callback is the reporting channel.
  }
}
