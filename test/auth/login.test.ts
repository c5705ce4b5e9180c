import { inspect } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { logIn, logOut, loopbackLogin } from "../../src/auth/index.ts";
import { connect } from "../../src/index.ts";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import {
  captureRejection,
  createChallenge,
  decodeJwtPart,
  RESOURCE_METADATA,
  respondToMcp,
  startAuthServer,
  startGuardedDemo,
  startOAuthFixture,
} from "./support.ts";

const WELL_KNOWN = "/.well-known/oauth-authorization-server";

test("a 401 on the probe causes one login and a second probe, and the next connection reuses the login", async () => {
  const { connectClient, server, visitedUrls } = await startOAuthFixture();
  expect((await connectClient()).era).toBe("modern");
  const methods = server.getRequests("/mcp").map(({ json }) => json.method);
  expect(methods.filter((method) => method !== "tools/list")).toEqual(["server/discover", "server/discover"]);
  await connectClient({ browser: undefined });
  expect(visitedUrls).toHaveLength(1);
});

test.each([
  ["/mcp", "http"],
  ["/sse", "sse"],
])("a legacy server at %s gets one login and one refresh", async (path, transport) => {
  const { authority, browser, visitedUrls } = await startOAuthFixture();
  const origin = await startGuardedDemo("legacy", authority.origin, (token) => authority.access.has(token));
  const client = await connect({ url: origin + path }, { auth: { browser } });
  onTestFinished(() => client.close());
  authority.access.clear();
  expect((await client.callTool({ name: "add", arguments: { a: 2, b: 3 } })).content).toMatchObject([{ text: "5" }]);
  expect([client.transport, visitedUrls.length, authority.getTokenRequests("refresh_token").length]).toEqual([
    transport,
    1,
    1,
  ]);
});

test("an Authorization header or a static token is sent, and disables login", async () => {
  const { url, browser, connectClient, authority, server } = await startOAuthFixture();
  const error = await captureRejection(
    connect({ url, headers: { Authorization: "Bearer mine" } }, { auth: { browser } }),
  );
  expect(error.code).toBe("unauthorized");
  expect((await captureRejection(connectClient({ token: "mine" }))).code).toBe("unauthorized");
  expect(new Set(server.requests.map(({ headers }) => headers.authorization))).toEqual(new Set(["Bearer mine"]));
  expect((await captureRejection(connectClient({ token: "a\r\nb" }))).code).toBe("invalid_argument");
  expect(authority.requests).toEqual([]);
});

test("a 403 without a challenge starts no login, and initialize is tried next", async () => {
  const { connectClient, server, authority } = await startOAuthFixture();
  server.overrides["/mcp"] = () => ({ status: 403 });
  expect((await captureRejection(connectClient())).code).toBe("unauthorized");
  expect(server.requests.map(({ json }) => json.method).sort()).toEqual([
    "initialize",
    "server/discover",
    "tools/list",
  ]);
  expect(authority.requests).toEqual([]);
});

describe("discovery", () => {
  test.each([{ status: 401 }, { status: 500 }, { body: "<html>" }, { body: "x".repeat(2 ** 21) }])(
    "continues after an invalid response (%#)",
    async (response) => {
      const { connectClient, authority, server, resourceMetadata } = await startOAuthFixture();
      server.overrides[RESOURCE_METADATA] = authority.overrides[WELL_KNOWN] = () => response;
      server.overrides["/.well-known/oauth-protected-resource"] = () => ({ status: 302, headers: { location: "/m" } });
      server.overrides["/m"] = () => ({ body: resourceMetadata });
      authority.overrides["/.well-known/openid-configuration"] = () => ({ body: authority.metadata });
      expect((await connectClient({}, { observer: () => {} })).era).toBe("modern");
    },
  );

  test("lists every URL that it tried", async () => {
    const { connectClient, server } = await startOAuthFixture();
    server.overrides["/mcp"] = () => ({ status: 401 });
    server.overrides[RESOURCE_METADATA] = () => ({ status: 500 });
    const { message } = await captureRejection(connectClient());
    expect(message).toContain(`${RESOURCE_METADATA}": HTTP 500`);
    for (const { path } of server.requests.filter(({ path }) => path !== "/mcp"))
      expect(message).toContain(server.origin + path);
    expect(message).toContain("API key");
    expect(server.getRequests(WELL_KNOWN)[0].headers["mcp-protocol-version"]).toBe("2025-03-26");
  });

  test("rejects a mismatched issuer and reports both values, unless it is pinned", async () => {
    const { connectClient, authority, visitedUrls } = await startOAuthFixture();
    authority.metadata.issuer = `${authority.origin}/tenant`;
    const { message } = await captureRejection(connectClient());
    expect(message).toContain(`"${authority.origin}/tenant", but "${authority.origin}" was expected`);
    expect(message).toContain("--issuer");
    await captureRejection(connectClient({ issuer: `${authority.origin}/other` }));
    expect(visitedUrls).toEqual([]);
    await connectClient({ issuer: `${authority.origin}/tenant` });
  });

  test.each([
    [{ authorization_endpoint: "javascript:alert(1)" }, "needs https"],
    [{ authorization_endpoint: "nowhere" }, "not a URL"],
    [{ code_challenge_methods_supported: null }, "PKCE"],
    [{ registration_endpoint: "nowhere" }, "not a URL"],
    [{ registration_endpoint: "" }, "--client-id"],
  ])("opens no page for %o", async (invalidMetadata, advice) => {
    const { connectClient, authority, visitedUrls } = await startOAuthFixture();
    Object.assign(authority.metadata, invalidMetadata);
    expect(await captureRejection(connectClient())).toMatchObject({
      code: "unauthorized",
      message: expect.stringContaining(advice),
    });
    expect(visitedUrls).toEqual([]);
  });

  test("a secret does not follow a redirect to another origin", async () => {
    const { connectClient, authority, server } = await startOAuthFixture();
    authority.overrides["/token"] = () => ({ status: 307, headers: { location: `${server.origin}/token` } });
    expect((await captureRejection(connectClient())).message).toContain("HTTP 307");
    expect(server.getRequests("/token")).toEqual([]);
  });
});

test("registration is retried without scope after HTTP 400", async () => {
  const { connectClient, authority, visitedUrls } = await startOAuthFixture();
  authority.overrides["/register"] = ({ json }, getDefault) => (json.scope ? { status: 400 } : getDefault());
  await connectClient();
  expect(authority.getRequests("/register").map(({ json }) => json.scope)).toEqual(["read", undefined]);
  expect(visitedUrls[0].searchParams.get("scope")).toBe("read");
});

describe("the callback", () => {
  test.each([
    [{ error: "access_denied", error_description: "No\x1b[2J" }, 'The login was denied: "access_denied: No\\u001b[2J"'],
    [{ state: "other" }, 'unexpected "state"'],
    [{ state: "other", error: "forged" }, 'unexpected "state"'],
    [{ iss: "https://other.example", error: "forged" }, '"https://other.example", not "http://127.0.0.1'],
    [{ code: "" }, '"code" parameter is missing'],
  ])("with %o fails with a specific message and no retry", async (changes, expected) => {
    const { connectClient, authority, visitedUrls, getStoredLogin } = await startOAuthFixture();
    authority.overrides["/authorize"] = ({ query: { redirect_uri, state } }) => ({
      status: 302,
      headers: { location: `${redirect_uri}?${new URLSearchParams({ code: "c", state, ...changes })}` },
    });
    const { code, message } = await captureRejection(connectClient());
    expect(message).toContain(expected);
    expect(message).not.toContain("forged");
    expect([code, visitedUrls.length, authority.getRequests("/token"), getStoredLogin()]).toEqual([
      "unauthorized",
      1,
      [],
      undefined,
    ]);
  });

  test("rejects on timeout or abort, and releases its port", async () => {
    const { connectClient } = await startOAuthFixture();
    let port = 0;
    const recordPort = (pageUrl: URL) => {
      port = Number(new URL(pageUrl.searchParams.get("redirect_uri") ?? "").port);
    };
    const timeoutError = await captureRejection(
      connectClient({ browser: loopbackLogin({ open: recordPort, timeoutMs: 20 }) }),
    );
    expect(timeoutError.message).toContain("no redirect within timeoutMs=20");
    await (await listenOnLoopback(port, () => {})).close();

    const controller = new AbortController();
    const browser = loopbackLogin({ open: () => controller.abort() });
    expect((await captureRejection(connectClient({ browser }, { signal: controller.signal }))).code).toBe("aborted");
  });

  test("ignores unrelated requests, and accepts a pasted redirect URL", async () => {
    const { connectClient } = await startOAuthFixture();
    const pasteRedirectUrl = async (pageUrl: URL) => {
      const unrelatedResponse = await fetch(new URL("/favicon.ico", pageUrl.searchParams.get("redirect_uri") ?? ""));
      expect(unrelatedResponse.status).toBe(404);
      return (await fetch(pageUrl, { redirect: "manual" })).headers.get("location");
    };
    expect((await connectClient({ browser: loopbackLogin({ open: pasteRedirectUrl }) })).era).toBe("modern");
  });
});

describe("a second login", () => {
  async function startWithExpiredTokens() {
    const fixture = await startOAuthFixture();
    await fixture.connectClient();
    fixture.authority.access.clear();
    fixture.authority.refresh.clear();
    return fixture;
  }

  test("reuses the client and its port", async () => {
    const { connectClient, authority, visitedUrls } = await startWithExpiredTokens();
    await connectClient();
    expect([authority.getRequests("/register").length, visitedUrls.length]).toEqual([1, 2]);
  });

  test("registers again if the port is in use", async () => {
    const { connectClient, authority, getStoredLogin } = await startWithExpiredTokens();
    onTestFinished(
      (await listenOnLoopback(Number(new URL(getStoredLogin().client.redirectUri ?? "").port), () => {})).close,
    );
    await connectClient();
    expect(authority.getRequests("/register")).toHaveLength(2);
  });

  test("registers again if the client_id is unknown, before the user sees an error page", async () => {
    const { connectClient, authority, visitedUrls } = await startWithExpiredTokens();
    authority.clients.clear();
    await connectClient();
    expect([authority.getRequests("/register").length, visitedUrls.length]).toEqual([2, 2]);
  });

  test("registers again if the refresh returned invalid_client, and the error page has status 200", async () => {
    const { connectClient, authority, getStoredLogin, visitedUrls } = await startWithExpiredTokens();
    const { id } = getStoredLogin().client;
    authority.overrides["/token"] = ({ form }, getDefault) =>
      form.client_id === id ? { status: 401, body: { error: "invalid_client" } } : getDefault();
    authority.overrides["/authorize"] = ({ query }, getDefault) =>
      query.client_id === id ? { body: "Unknown" } : getDefault();
    await connectClient({
      browser: loopbackLogin({ open: (pageUrl) => visitedUrls.push(pageUrl) && fetch(pageUrl), timeoutMs: 10_000 }),
    });
    expect(visitedUrls).toHaveLength(2);
  });

  test("registers again if only the code exchange returns invalid_client", async () => {
    const { connectClient, authority, getStoredLogin } = await startWithExpiredTokens();
    const { id } = getStoredLogin().client;
    authority.overrides["/token"] = ({ form }, getDefault) =>
      form.client_id === id && form.code ? { status: 401, body: { error: "invalid_client" } } : getDefault();
    await connectClient();
    expect(getStoredLogin().client.id).not.toBe(id);
  });

  test("sends a new authorization server no credential from the old one", async () => {
    const { connectClient, authority, current, resourceMetadata, getStoredLogin } = await startOAuthFixture();
    const client = await connectClient();
    const { id } = getStoredLogin().client;
    current.authority = await startAuthServer();
    resourceMetadata.authorization_servers = [current.authority.origin];
    await client.listTools();
    for (const secret of [id, ...authority.secrets])
      expect(JSON.stringify(current.authority.requests)).not.toContain(secret);
  });

  test("does not send a configured client to a new authorization server", async () => {
    const { url, store, browser, connectClient, authority, current, resourceMetadata } = await startOAuthFixture();
    authority.clients.set("app", "any");
    const client = { id: "app", secret: "hush" };
    await logIn(url, { store, browser, client });
    current.authority = await startAuthServer();
    resourceMetadata.authorization_servers = [current.authority.origin];
    for (const attempt of [
      connectClient,
      () => logIn(url, { store, browser }),
      () => logIn(url, { store, browser, client }),
    ]) {
      expect((await captureRejection(attempt())).message).toContain(`"app" belongs to "${authority.origin}"`);
    }
    expect(new Set(current.authority.requests.map(({ path }) => path))).toEqual(new Set([WELL_KNOWN]));
    current.authority.clients.set("app", "any");
    await logIn(url, { store, browser, client: { ...client, issuer: current.authority.origin } });
  });

  test("does not let a new authorization server claim the issuer that was pinned for the old one", async () => {
    const { url, store, browser, connectClient, authority, current, resourceMetadata, visitedUrls } =
      await startOAuthFixture();
    const issuer = `${authority.origin}/tenant`;
    authority.metadata.issuer = issuer;
    await logIn(url, { store, browser, issuer });
    current.authority = await startAuthServer();
    current.authority.metadata.issuer = issuer;
    resourceMetadata.authorization_servers = [current.authority.origin];
    expect((await captureRejection(connectClient())).message).toContain("--issuer");
    expect(visitedUrls).toHaveLength(1);
    await logIn(url, { store, browser, issuer });
  });
});

describe("step-up", () => {
  test("requests the union of scopes once for concurrent calls", async () => {
    const { connectClient, visitedUrls, authority } = await startOAuthFixture();
    authority.metadata.scopes_supported = ["offline_access"];
    const client = await connectClient();
    await Promise.all(["write", "write", "open", "write"].map((name) => client.callTool({ name })));
    const scopes = visitedUrls.map((pageUrl) => pageUrl.searchParams.get("scope"));
    expect(scopes).toEqual(["read offline_access", "read write offline_access"]);
    await Promise.all(["admin", "other"].map((name) => client.callTool({ name })));
    expect(visitedUrls).toHaveLength(4);
  });

  test("does not repeat a request for a scope that was not granted, and keeps the login", async () => {
    const { connectClient, visitedUrls, server } = await startOAuthFixture();
    const client = await connectClient();
    server.overrides["/mcp"] = ({ json }, getDefault) =>
      json.method === "tools/call"
        ? createChallenge(403, 'Bearer error="insufficient_scope", scope="admin"')
        : getDefault();
    for (const _ of [1, 2])
      expect((await captureRejection(client.callTool({ name: "admin" }))).message).toContain('"admin"');
    await client.listTools();
    expect(visitedUrls).toHaveLength(2);
  });

  test("stops after five retries if each challenge has a new scope", async () => {
    const { connectClient, visitedUrls, server } = await startOAuthFixture();
    server.overrides["/mcp"] = () =>
      createChallenge(403, `Bearer error="insufficient_scope", scope="s${visitedUrls.length}"`);
    expect((await captureRejection(connectClient())).message).toContain("rejected one request 6 times");
    expect(visitedUrls).toHaveLength(5);
  });

  test("a denial fails every pending call, after one authorization request", async () => {
    const { connectClient, visitedUrls, authority } = await startOAuthFixture();
    const client = await connectClient();
    await client.listTools();
    authority.overrides["/authorize"] = ({ query }) => ({
      status: 302,
      headers: { location: `${query.redirect_uri}?error=access_denied&state=${query.state}` },
    });
    const errors = await Promise.all(
      Array.from({ length: 20 }, () => captureRejection(client.callTool({ name: "write" }))),
    );
    for (const { message } of errors) expect(message).toContain("denied");
    await client.callTool({ name: "open" });
    expect(visitedUrls).toHaveLength(2);
  });
});

test("a server that rejects a new token causes only one login", async () => {
  const { connectClient, server, visitedUrls } = await startOAuthFixture();
  server.overrides["/mcp"] = () =>
    createChallenge(401, 'Bearer error="invalid_token", error_description="wrong audience"');
  expect((await captureRejection(connectClient())).message).toMatch(/newly issued.*wrong audience/);
  expect(visitedUrls).toHaveLength(1);
});

test("DPoP uses the nonces of both servers, and stores its key with the login", async () => {
  const { connectClient, server, authority, url } = await startOAuthFixture();
  authority.overrides["/token"] = ({ headers }, getDefault) =>
    decodeJwtPart(headers.dpop).nonce === "as"
      ? getDefault()
      : { status: 400, headers: { "dpop-nonce": "as" }, body: { error: "use_dpop_nonce" } };
  server.overrides["/mcp"] = ({ headers }, getDefault) => {
    if (!headers.authorization?.startsWith("DPoP ")) return createChallenge(401, "DPoP");
    if (decodeJwtPart(headers.dpop).nonce === "rs") return getDefault();
    return { status: 401, headers: { "www-authenticate": 'DPoP error="use_dpop_nonce"', "dpop-nonce": "rs" } };
  };
  await connectClient();
  authority.access.clear();
  await connectClient({ browser: undefined });
  const proofs = [
    ...server.getRequests("/mcp").filter(({ headers }) => headers.authorization),
    ...authority.getRequests("/token"),
  ].map(({ headers }) => headers.dpop);
  expect(new Set(proofs.map((proof) => decodeJwtPart(proof, 0).jwk.x)).size).toBe(1);
  expect(new Set(proofs.map((proof) => decodeJwtPart(proof).jti)).size).toBe(proofs.length);
  expect(decodeJwtPart(proofs[0])).toMatchObject({ htm: "POST", htu: url });
});

describe("logIn and logOut", () => {
  test("work for a server that challenges only later, and store their settings", async () => {
    const { url, store, browser, server, authority, visitedUrls } = await startOAuthFixture();
    server.overrides["/mcp"] = respondToMcp;
    authority.metadata.client_id_metadata_document_supported = true;
    const clientMetadataUrl = "https://app.example/client.json";
    authority.clients.set(clientMetadataUrl, "any");
    await logIn(url, { store, browser, clientMetadataUrl, scope: "write" });
    await logIn(url, { store, browser });
    expect(Object.fromEntries(visitedUrls[1].searchParams)).toMatchObject({
      client_id: clientMetadataUrl,
      scope: "write",
    });
  });

  test("a metadata document replaces a stored client", async () => {
    const { url, store, browser, authority, getStoredLogin } = await startOAuthFixture();
    authority.metadata.client_id_metadata_document_supported = true;
    const clientMetadataUrl = "https://app.example/client.json";
    authority.clients.set(clientMetadataUrl, "any").set("app", "any");
    await logIn(url, { store, browser, client: { id: "app" } });
    await logIn(url, { store, browser, clientMetadataUrl });
    expect(getStoredLogin().client.id).toBe(clientMetadataUrl);
  });

  test("logOut does not send the secret of a different client", async () => {
    const { url, store, connectClient, authority } = await startOAuthFixture();
    await connectClient();
    await logOut(url, { store, client: { id: "other", secret: "hush" } });
    expect(authority.getRequests("/revoke").map(({ headers }) => headers.authorization)).toEqual([
      undefined,
      undefined,
    ]);
  });

  test("logIn reports a server that requires no login or is unreachable", async () => {
    const { url, store, browser, server } = await startOAuthFixture();
    server.overrides["/mcp"] = respondToMcp;
    server.overrides[RESOURCE_METADATA] = () => ({ status: 404 });
    expect((await captureRejection(logIn(url, { store, browser }))).message).toContain("did not request a login");

    const brokenServer = await listenOnLoopback(0, (request) => void request.destroy());
    onTestFinished(brokenServer.close);
    expect((await captureRejection(logIn(brokenServer.origin, { store, browser }))).code).toBe("connect_failed");
  });

  test("a failed logIn keeps the earlier login", async () => {
    const { url, store, connectClient, getStoredLogin } = await startOAuthFixture();
    await connectClient();
    const before = getStoredLogin();
    await captureRejection(logIn(url, { store, browser: loopbackLogin({ open: () => {}, timeoutMs: 1 }) }));
    expect(getStoredLogin()).toEqual(before);
  });

  test("logOut revokes both tokens, and deletes them even if revocation fails", async () => {
    const { url, store, connectClient, authority, getStoredLogin } = await startOAuthFixture();
    await connectClient();
    expect([await logOut(url, { store }), await logOut(url, { store })]).toEqual([true, false]);
    expect(authority.access.size + authority.refresh.size).toBe(0);

    await connectClient();
    authority.overrides["/revoke"] = () => ({ status: 503 });
    const warnings: string[] = [];
    await logOut(url, { store, onWarning: ({ message }) => warnings.push(message) });
    expect([getStoredLogin(), ...warnings]).toEqual([undefined, expect.stringContaining("may still accept")]);
  });
});

test("a failed login does not quote a key in the server's URL", async () => {
  const { server, store, browser } = await startOAuthFixture();
  const path = "/s/Zq81x7Wk29vB4n6M3a5Tt/mcp";
  server.overrides[path] = () => createChallenge(401, "Bearer");
  const url = server.origin + path;
  for (const attempt of [() => connect({ url }, { auth: { browser } }), () => logIn(url, { store, browser })]) {
    const logged = inspect(await captureRejection(attempt()));
    expect(logged).toContain("/s/[redacted]/mcp");
    expect(logged).not.toContain("Zq81");
  }
});
