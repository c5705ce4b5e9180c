// Tests the built CLI against a real authorization server (oidc-provider), with logins completed in Chromium.
import { generateKeyPairSync } from "node:crypto";
import { readdirSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Provider from "oidc-provider";
import { expect, onTestFinished, test } from "vitest";
import { fileStore } from "../../src/auth/index.ts";
import { listenOnLoopback, readBody } from "../../src/net/loopback-server.ts";
import { ageLock, createGate, SCALED_TIMERS, startGuardedDemo } from "../../test/auth/support.ts";
import { createTempDirectory, runCli, startCli } from "../../test/support/cli.ts";
import { launchChromium, SKIPS_BROWSER_TESTS } from "./support/chromium.ts";

const machineKeys = generateKeyPairSync("ec", { namedCurve: "P-256" });
const signingKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

// The provider's own development pages load a font from the internet, so these pages replace them.
const PAGES: Record<string, string> = {
  login: '<input name="user" aria-label="User"><button>Sign in</button>',
  consent: '<button>Allow</button><button name="deny" value="1">Deny</button>',
};

async function handleInteraction(provider: Provider, request: IncomingMessage, response: ServerResponse) {
  const { prompt, params, session } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.writeHead(200, { "content-type": "text/html" }).end(`<form method="post">${PAGES[prompt.name]}</form>`);
    return;
  }
  const form = new URLSearchParams(String(await readBody(request, 1000)));
  const finishInteraction = (result: object) => provider.interactionFinished(request, response, result);
  if (prompt.name === "login") return finishInteraction({ login: { accountId: form.get("user") } });
  if (form.has("deny"))
    return finishInteraction({ error: "access_denied", error_description: "The user denied access" });
  const grant = new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, "notes");
  return finishInteraction({ consent: { grantId: await grant.save() } });
}

async function startFixture(era: "legacy" | "modern") {
  const listener = await listenOnLoopback(0, (request, response) =>
    request.url?.startsWith("/interaction/")
      ? handleInteraction(provider, request, response)
      : handleProviderRequest(request, response),
  );
  onTestFinished(listener.close);
  const provider = new Provider(listener.origin, {
    jwks: { keys: [signingKey] },
    cookies: { keys: ["test"] },
    clients: [
      {
        client_id: "machine",
        grant_types: ["client_credentials"],
        response_types: [],
        token_endpoint_auth_method: "private_key_jwt",
        jwks: { keys: [machineKeys.publicKey.export({ format: "jwk" })] },
      },
    ],
    findAccount: (_context: unknown, accountId: string) => ({ accountId, claims: () => ({ sub: accountId }) }),
    renderError(context: { body: string }, error: object) {
      context.body = JSON.stringify(error);
    },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      clientCredentials: { enabled: true },
      dPoP: { enabled: true, nonceSecret: Buffer.alloc(32, 1), requireNonce: () => true },
      resourceIndicators: {
        getResourceServerInfo: (_context: unknown, audience: string) => ({ scope: "notes", audience }),
      },
    },
  });
  let tokenGate: ReturnType<typeof createGate> | undefined;
  provider.use(async (context, next) => {
    await next();
    if (context.path === "/token") await tokenGate?.blockRequest();
  });
  /** The provider rotates the refresh token at once, and responds on `release`. */
  const holdTokenResponse = () => (tokenGate = createGate());
  const handleProviderRequest = provider.callback();
  const grants: string[] = [];
  provider.on("grant.success", ({ oidc }) => grants.push(oidc.params.grant_type));

  const findToken = async (token: string) =>
    (await provider.AccessToken.find(token)) ?? (await provider.ClientCredentials.find(token));
  const origin: string = await startGuardedDemo(era, listener.origin, async (token, { headers }) => {
    const storedToken = await findToken(token);
    return (
      storedToken?.aud === origin && storedToken.scope === "notes" && Boolean(storedToken.jkt) === Boolean(headers.dpop)
    );
  });

  const url = `${origin}/mcp`;
  const cwd = createTempDirectory({ "key.pem": machineKeys.privateKey.export({ type: "pkcs8", format: "pem" }) });
  const options = { cwd, env: { XDG_STATE_HOME: cwd } };
  const directory = join(cwd, "erawire", "logins");
  const loadTokens = async () => (await fileStore(directory).load(url))?.tokens;
  const revokeAccessToken = async () => (await findToken((await loadTokens())?.access ?? "")).destroy();
  const callAdd = () => runCli(["call", "add", "a:=2", "b:=3", "-s", url], options);
  return { provider, grants, url, options, directory, loadTokens, revokeAccessToken, callAdd, holdTokenResponse };
}

/** Runs `erawire login`, signs in, and clicks `buttonName` on the consent page. */
async function logIn(
  { url, options }: Awaited<ReturnType<typeof startFixture>>,
  buttonName: string,
  flags: string[] = [],
) {
  const login = startCli(["login", "-s", url, "--no-browser", ...flags], options);
  await completeBrowserLogin(login, buttonName);
  return login.done;
}

async function completeBrowserLogin(login: ReturnType<typeof startCli>, buttonName: string) {
  // Host resolution is disabled, so neither the pages nor Chromium can connect to another machine.
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"];
  const browser = await launchChromium(args);
  try {
    const page = await browser.newPage();
    const hosts = new Set<string>();
    page.on("request", (request) => hosts.add(new URL(request.url()).hostname));
    await page.goto((await login.waitFor(/go to:\s+(http\S+)\n/))[1]);
    await page.getByLabel("User").fill("user");
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByRole("button", { name: buttonName }).click();
    await page.getByText("You can close this page.").waitFor();
    expect([...hosts]).toEqual(["127.0.0.1"]);
  } finally {
    await browser.close();
  }
}

const EXPECTED_SUM = { status: 0, stdout: "5\n", stderr: "" };

test.skipIf(SKIPS_BROWSER_TESTS).each([
  ["modern", "Bearer", []],
  ["legacy", "DPoP", ["--dpop"]],
] as const)("login, refresh and logout, for a %s server with %s tokens", async (era, type, flags) => {
  const fixture = await startFixture(era);
  const { provider, grants, url, options, directory, loadTokens, revokeAccessToken, callAdd } = fixture;
  expect(await logIn(fixture, "Allow", [...flags])).toMatchObject({ status: 0 });
  expect(await callAdd()).toEqual(EXPECTED_SUM);

  await revokeAccessToken();
  // oidc-provider revokes the whole grant if a refresh token is used twice.
  expect(await Promise.all([callAdd(), callAdd(), callAdd()])).toEqual([EXPECTED_SUM, EXPECTED_SUM, EXPECTED_SUM]);
  expect(grants).toEqual(["authorization_code", "refresh_token"]);

  const lastTokens = await loadTokens();
  expect(lastTokens?.type).toBe(type);
  expect(await provider.RefreshToken.find(lastTokens?.refresh)).toBeDefined();
  const logout = await runCli(["logout", "-s", url], options);
  expect(logout).toMatchObject({ status: 0, stderr: expect.stringMatching(/^Logged out/) });
  expect(await provider.RefreshToken.find(lastTokens?.refresh)).toBeUndefined();
  expect(await provider.AccessToken.find(lastTokens?.access)).toBeUndefined();
  expect(readdirSync(directory)).toEqual([]);
  expect((await callAdd()).status).toBe(4);
});

test.skipIf(SKIPS_BROWSER_TESTS)("a login survives signals and suspensions during its token requests", async () => {
  const { provider, grants, url, options, directory, loadTokens, revokeAccessToken, callAdd, holdTokenResponse } =
    await startFixture("modern");
  async function sendSignals(child, signals, gate) {
    await gate.reached;
    for (const signal of signals) {
      child.kill(signal);
      await sleep(200);
    }
    gate.release();
  }
  async function interruptRefresh(signals: string[], env = {}) {
    await revokeAccessToken();
    const gate = holdTokenResponse();
    const run = startCli(["call", "add", "a:=2", "b:=3", "-s", url], { ...options, env: { ...options.env, ...env } });
    onTestFinished(() => void run.child.kill("SIGKILL"));
    await sendSignals(run.child, signals, gate);
    return run;
  }
  async function expectUnspentRefreshToken() {
    expect(await provider.RefreshToken.find((await loadTokens())?.refresh)).toMatchObject({ isValid: true });
  }

  const exchangeGate = holdTokenResponse();
  const login = startCli(["login", "-s", url, "--no-browser"], options);
  await completeBrowserLogin(login, "Allow");
  await sendSignals(login.child, ["SIGINT"], exchangeGate);
  expect((await login.done).status).toBe(130);
  await expectUnspentRefreshToken();

  for (const signals of [["SIGTERM"], ["SIGHUP"], ["SIGINT", "SIGINT"]]) {
    expect((await (await interruptRefresh(signals)).done).stdout).toBe("");
    await expectUnspentRefreshToken();
  }

  // The suspension outlasts the request timeout and the lock's stale time. A second use would revoke the grant.
  const suspended = await interruptRefresh(["SIGSTOP"], SCALED_TIMERS);
  ageLock(directory);
  expect(await callAdd()).toMatchObject({ status: 4, stderr: expect.stringContaining("is suspended") });
  suspended.child.kill("SIGCONT");
  expect(await suspended.done).toEqual(EXPECTED_SUM);

  await revokeAccessToken();
  expect(await callAdd()).toEqual(EXPECTED_SUM);
  expect(grants).toEqual(["authorization_code", ...Array(5).fill("refresh_token")]);
});

test.skipIf(SKIPS_BROWSER_TESTS)("a denied login exits 4 and stores nothing", async () => {
  const fixture = await startFixture("modern");
  expect(await logIn(fixture, "Deny")).toMatchObject({
    status: 4,
    stderr: expect.stringContaining("The user denied access"),
  });
  expect(await fixture.loadTokens()).toBeUndefined();
});

test("a client-credentials login uses private_key_jwt, and renews its token", async () => {
  const { grants, url, options, revokeAccessToken, callAdd } = await startFixture("modern");
  const flags = ["--client-credentials", "--client-id", "machine", "--private-key", "key.pem"];
  expect(await runCli(["login", "-s", url, ...flags], options)).toMatchObject({ status: 0 });
  await revokeAccessToken();
  expect(await callAdd()).toEqual(EXPECTED_SUM);
  expect(grants).toEqual(["client_credentials", "client_credentials"]);
});
