// The messages of authorization errors, and the handling of callbacks that throw.
import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { logIn, logOut, loopbackLogin } from "../../src/auth/index.ts";
import { captureRejection, createChallenge, startOAuthFixture } from "./support.ts";

/** Puts `secret` across the 200th character, where quoted text is truncated. */
const padToTruncationPoint = (secret) => `${".".repeat(165)}${secret}`;

function expectNoSecret(value, secrets) {
  const text = inspect(value, { depth: null });
  expect(text).toContain("[redacted");
  for (const secret of secrets) expect(text).not.toContain(secret.slice(0, 12));
}

describe("no credential is quoted from", () => {
  test("a token endpoint's error code", async () => {
    const { connectClient, authority, getStoredLogin, warnings } = await startOAuthFixture();
    await connectClient();
    getStoredLogin().tokens.renewAt = 1;
    authority.access.clear();
    authority.overrides["/token"] = ({ form }) => ({ status: 503, body: { error: form.refresh_token } });
    expectNoSecret([await captureRejection(connectClient()), warnings], authority.secrets);
  });

  test("a token endpoint that echoes the encoded client secret", async () => {
    const { connectClient, authority } = await startOAuthFixture();
    const secret = "example/client+secret=1";
    const encodings = [encodeURIComponent(secret), btoa(`ci:${encodeURIComponent(secret)}`)];
    const body = { error: "invalid_client", error_description: encodings.join(" or ") };
    authority.overrides["/token"] = () => ({ status: 401, body });
    expectNoSecret(
      await captureRejection(connectClient({ grant: { type: "client_credentials" }, client: { id: "ci", secret } })),
      encodings,
    );
  });

  test("a challenge that echoes the access token", async () => {
    const { connectClient, server, authority } = await startOAuthFixture();
    server.overrides["/mcp"] = ({ headers }) =>
      createChallenge(
        401,
        `Bearer error_description="${padToTruncationPoint(`.....${headers.authorization?.slice(7)}`)}"`,
      );
    expectNoSecret(await captureRejection(connectClient()), authority.secrets);
  });

  test("an authorization response that has both a code and an error", async () => {
    const { connectClient, authority } = await startOAuthFixture();
    authority.overrides["/authorize"] = (_, getDefault) => {
      const location = `${getDefault().headers.location}&error=server_error&error_description=`;
      return { status: 302, headers: { location: location + padToTruncationPoint(authority.secrets.at(-1)) } };
    };
    expectNoSecret(await captureRejection(connectClient()), authority.secrets);
  });

  test("a revocation endpoint", async () => {
    const { url, store, browser, authority } = await startOAuthFixture();
    await logIn(url, { store, browser });
    authority.overrides["/revoke"] = ({ form }) => ({ status: 400, body: { error: padToTruncationPoint(form.token) } });
    const warnings = [];
    await logOut(url, { store, onWarning: (warning) => warnings.push(warning) });
    expectNoSecret(warnings, authority.secrets);
  });

  test("a store's error", async () => {
    const { url, store, browser, authority } = await startOAuthFixture();
    const save = (_, row) => Promise.reject(Object.assign(new Error(`Bad row ${row.tokens.access}`), { row }));
    expectNoSecret(await captureRejection(logIn(url, { store: { ...store, save }, browser })), authority.secrets);
  });
});

describe.each([
  ["throws", () => JSON.parse("callback failure")],
  ["rejects", () => Promise.reject(new Error("callback failure"))],
])("a callback that %s", (_, fail) => {
  test("does not stop a login or a logout, as observer, onWarning or a browser's close", async () => {
    const { url, store, browser, authority, getStoredLogin } = await startOAuthFixture();
    const callbacks = { store, observer: fail, onWarning: fail };
    async function failOnClose(redirectUri) {
      const session = await browser(redirectUri);
      return { ...session, close: () => session.close().then(fail) };
    }
    await logIn(url, { ...callbacks, browser: failOnClose });
    expect(authority.refresh.has(getStoredLogin().tokens.refresh)).toBe(true);
    authority.overrides["/revoke"] = () => ({ status: 503 });
    expect([await logOut(url, callbacks), getStoredLogin()]).toEqual([true, undefined]);
  });

  test("fails only the connection, as browser, open, secret or store", async () => {
    const { connectClient, store } = await startOAuthFixture();
    for (const auth of [
      { browser: fail },
      { browser: loopbackLogin({ open: fail }) },
      { grant: { type: "client_credentials" }, client: { id: "ci", secret: fail } },
      { store: { ...store, load: fail } },
    ]) {
      expect(await captureRejection(connectClient(auth))).toBeInstanceOf(Error);
    }
  });
});

test("a loginCommand that throws does not replace the error that a login is required", async () => {
  const { connectClient } = await startOAuthFixture();
  const error = await captureRejection(connectClient({ browser: undefined, loginCommand: () => JSON.parse("") }));
  expect(error).toMatchObject({ code: "unauthorized", message: expect.stringContaining("requires a login") });
});
