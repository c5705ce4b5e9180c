import { generateKeyPairSync, verify } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createAuthorizer } from "../../src/auth/authorizer.ts";
import { type AuthOptions, logIn } from "../../src/auth/index.ts";
import { createTempDirectory } from "../support/cli.ts";
import { captureRejection, decodeJwtPart, respondToMcp, startAuthServer, startOAuthFixture } from "./support.ts";

describe("refresh", () => {
  test("happens once for many calls, with the resource exactly as published", async () => {
    const { connectClient, authority, resourceMetadata, server, visitedUrls } = await startOAuthFixture();
    resourceMetadata.resource = server.origin.replace("http", "HTTP");
    const client = await connectClient();
    await client.listTools();
    authority.access.clear();
    await Promise.all(Array.from({ length: 30 }, () => client.callTool({ name: "open" })));
    const sent = [
      visitedUrls[0].searchParams.get("resource"),
      ...authority.getRequests("/token").map(({ form }) => form.resource),
    ];
    expect(sent).toEqual(Array(3).fill(resourceMetadata.resource));
  });

  test("precedes a known expiry, with no 401 and no discovery", async () => {
    const { connectClient, authority, server, getStoredLogin } = await startOAuthFixture();
    await connectClient();
    getStoredLogin().tokens.renewAt = 1;
    authority.requests.length = server.requests.length = 0;
    await connectClient();
    expect([...authority.requests, ...server.requests].map(({ path }) => path)).toEqual(["/token", "/mcp"]);
  });

  test("suspends the request's timeouts while it runs", async () => {
    const { connectClient, getStoredLogin, store, url } = await startOAuthFixture();
    await connectClient();
    getStoredLogin().tokens.renewAt = 1;
    const accessTokens = [getStoredLogin().tokens.access];
    const suspendTimeouts = <T>(promise: Promise<T>) =>
      promise.finally(() => accessTokens.push(getStoredLogin().tokens.access));
    const context = { observer: undefined, warn() {}, signal: new AbortController().signal };
    const authorizer = createAuthorizer(new URL(url), { store }, context);
    for (const _ of [1, 2]) await authorizer.getHeaders("POST", new URL(url), { suspendTimeouts });
    expect([accessTokens.length, new Set(accessTokens).size]).toEqual([2, 2]);
  });

  test("keeps the refresh token if the response omits it, and ignores unused fields", async () => {
    const { connectClient, authority, getStoredLogin } = await startOAuthFixture();
    authority.overrides["/register"] = (_, getDefault) => ({
      body: { client_id: Object(getDefault().body).client_id, client_secret: "", redirect_uris: null },
    });
    await connectClient();
    const { refresh } = getStoredLogin().tokens;
    authority.access.clear();
    authority.overrides["/token"] = (_, getDefault) => ({
      body: {
        ...Object(getDefault().body),
        refresh_token: null,
        token_type: "",
        expires_in: "60",
        scope: [],
        id_token: "x",
      },
    });
    await connectClient({ browser: undefined });
    expect(getStoredLogin().tokens).toMatchObject({ refresh, renewAt: expect.any(Number) });
  });

  test("leaves the login unchanged after HTTP 503", async () => {
    const { connectClient, authority, getStoredLogin, visitedUrls, warnings } = await startOAuthFixture();
    await connectClient();
    getStoredLogin().tokens.renewAt = 1;
    const before = structuredClone(getStoredLogin());
    authority.overrides["/token"] = () => ({ status: 503 });
    await (await connectClient()).listTools();
    expect([authority.getTokenRequests("refresh_token").length, ...warnings]).toEqual([
      1,
      expect.stringContaining("HTTP 503"),
    ]);
    authority.access.clear();
    const { message } = await captureRejection(connectClient({ loginCommand: () => "log-in" }));
    expect(message).toMatch(/could not be renewed.*HTTP 503.*later, or log in again: log-in$/);
    expect([getStoredLogin(), visitedUrls.length]).toEqual([before, 1]);
  });

  test("discovers a token endpoint that has moved", async () => {
    const { connectClient, authority, getStoredLogin } = await startOAuthFixture();
    const tokenEndpoint = authority.metadata.token_endpoint;
    authority.metadata.token_endpoint = `${authority.origin}/old`;
    authority.overrides["/old"] = () => ({ status: 307, headers: { location: "/token" } });
    await connectClient();
    delete authority.overrides["/old"];
    authority.metadata.token_endpoint = tokenEndpoint;
    authority.access.clear();
    expect((await (await connectClient()).listTools()).tools).toHaveLength(3);
    expect(authority.getRequests("/old").map(({ form }) => form.grant_type)).toEqual([
      "authorization_code",
      "refresh_token",
    ]);
    expect(getStoredLogin().authority.metadata.token_endpoint).toBe(tokenEndpoint);
  });

  test("keeps the new refresh token despite an unknown token_type", async () => {
    const { connectClient, authority, getStoredLogin } = await startOAuthFixture();
    await connectClient();
    authority.access.clear();
    authority.overrides["/token"] = (_, getDefault) => ({ body: { ...Object(getDefault().body), token_type: "user" } });
    await connectClient({ browser: undefined });
    expect(authority.refresh.has(getStoredLogin().tokens.refresh ?? "")).toBe(true);
  });

  test("warns of an expired login if the server accepts anonymous requests", async () => {
    const { connectClient, authority, server, getStoredLogin, warnings } = await startOAuthFixture();
    await connectClient();
    getStoredLogin().tokens.renewAt = 1;
    authority.refresh.clear();
    server.overrides["/mcp"] = respondToMcp;
    await connectClient();
    expect(warnings).toEqual([expect.stringContaining("has expired")]);
  });

  test("loads another client's tokens instead of reusing a refresh token", async () => {
    const { connectClient, authority } = await startOAuthFixture();
    const [first, second] = [await connectClient(), await connectClient()];
    authority.access.clear();
    await first.listTools();
    await second.listTools();
    expect(authority.getTokenRequests("refresh_token")).toHaveLength(1);
  });

  test("does not erase the tokens of a concurrent refresh after invalid_grant, even with no lock", async () => {
    const { connectClient, authority, getStoredLogin } = await startOAuthFixture();
    await connectClient();
    authority.access.clear();
    authority.overrides["/token"] = (_, getDefault) => {
      const concurrentTokens = Object(getDefault().body);
      getStoredLogin().tokens = {
        type: "Bearer",
        access: concurrentTokens.access_token,
        refresh: concurrentTokens.refresh_token,
      };
      return getDefault();
    };
    await connectClient({ browser: undefined });
    expect(authority.refresh.has(getStoredLogin().tokens.refresh ?? "")).toBe(true);
  });

  test("is not sent while the store is not writable", async () => {
    const { connectClient, authority, store } = await startOAuthFixture();
    await connectClient();
    authority.access.clear();
    const { message } = await captureRejection(
      connectClient({ store: { ...store, save: () => Promise.reject(new Error("read-only")) } }),
    );
    expect(message).toContain("read-only");
    expect(authority.getTokenRequests("refresh_token")).toEqual([]);
    await connectClient({ browser: undefined });
  });
});

describe("machine grants", () => {
  const grant = { type: "client_credentials" } as const;

  test("client credentials are declared, renewed, and never stored by connect", async () => {
    const { connectClient, authority, server, getStoredLogin, visitedUrls } = await startOAuthFixture();
    const client = await connectClient({ grant, client: { id: "a-b", secret: "x_y:z" } });
    authority.access.clear();
    await client.listTools();
    const sent = authority.getTokenRequests("client_credentials").map(({ headers }) => headers.authorization);
    expect(sent).toEqual(Array(2).fill(`Basic ${btoa("a-b:x_y%3Az")}`));
    expect(JSON.stringify(server.getRequests("/mcp")[0].json)).toContain(
      "io.modelcontextprotocol/oauth-client-credentials",
    );
    expect(JSON.stringify(getStoredLogin())).not.toContain("x_y");
    expect(visitedUrls).toEqual([]);
  });

  test("a stored grant is declared too", async () => {
    const { connectClient, server, url, store } = await startOAuthFixture();
    await logIn(url, { store, grant, client: { id: "ci", secret: "s" } });
    await connectClient();
    expect(JSON.stringify(server.requests.at(-1)?.json)).toContain("io.modelcontextprotocol/oauth-client-credentials");
  });

  test("a machine grant neither uses nor replaces an interactive login, except through logIn", async () => {
    const { connectClient, authority, getStoredLogin, url, store } = await startOAuthFixture();
    await connectClient();
    const before = getStoredLogin();
    const machine = { grant, client: { id: "ci", secret: "s" } };
    const client = await connectClient(machine);
    authority.access.clear();
    await client.listTools();
    expect([authority.getTokenRequests("client_credentials").length, getStoredLogin()]).toEqual([2, before]);
    await logIn(url, { store, ...machine });
    expect(getStoredLogin().grant).toBe("client_credentials");
  });

  const rsa = generateKeyPairSync("rsa", { modulusLength: 2048 });
  test.each([
    ["ES256", generateKeyPairSync("ec", { namedCurve: "P-256" }), "sec1", {}],
    ["Ed25519", generateKeyPairSync("ed25519"), "pkcs8", {}],
    ["RS256", rsa, "pkcs1", {}],
    ["PS256", rsa, "pkcs8", { padding: 6 }],
  ] as const)("private_key_jwt signs with %s, from a file saved on Windows", async (alg, keys, type, padding) => {
    const { connectClient, authority } = await startOAuthFixture();
    const pem = String(keys.privateKey.export({ type, format: "pem" }));
    const file = join(createTempDirectory({ key: `\ufeff${pem.replaceAll("\n", "\r\n")}` }), "key");
    await connectClient({
      grant,
      client: { id: "ci", privateKey: { file }, keyId: "k", algorithm: alg === "PS256" ? alg : undefined },
    });
    const jwt = authority.getRequests("/token")[0].form.client_assertion;
    const [header, claims, signature] = jwt.split(".");
    expect([decodeJwtPart(jwt, 0), decodeJwtPart(jwt).aud]).toEqual([{ alg, kid: "k" }, authority.origin]);
    const key = { key: keys.publicKey, dsaEncoding: "ieee-p1363", ...padding } as const;
    const hash = alg === "Ed25519" ? null : "sha256";
    expect(verify(hash, Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, "base64url"))).toBe(true);
  });

  test("a stored JWT bearer login reads its file again for each token", async () => {
    const { url, store, connectClient, authority } = await startOAuthFixture();
    const file = join(createTempDirectory({ jwt: "first\n" }), "jwt");
    await logIn(url, { store, client: { id: "pod" }, grant: { type: "jwt_bearer", assertion: { file } } });
    writeFileSync(file, "second");
    authority.access.clear();
    await connectClient();
    expect(authority.getRequests("/token").map(({ form }) => form.assertion)).toEqual(["first", "second"]);
  });

  test("the enterprise grant sends the ID token only to the identity provider", async () => {
    const { connectClient, authority, url } = await startOAuthFixture();
    const provider = await startAuthServer();
    const issued_token_type = "urn:ietf:params:oauth:token-type:id-jag";
    provider.overrides["/token"] = () => ({ body: { access_token: "jag", token_type: "N_A", issued_token_type } });
    await connectClient({
      client: { id: "app", secret: "s" },
      grant: { type: "enterprise", issuer: provider.origin, client: { id: "sso" }, idToken: async () => "the-id" },
    });
    const exchange = { subject_token: "the-id", audience: authority.origin, resource: url, client_id: "sso" };
    expect(provider.getRequests("/token")[0].form).toMatchObject(exchange);
    expect(authority.getRequests("/token")[0].form.assertion).toBe("jag");
    expect(JSON.stringify(authority.requests)).not.toContain("the-id");
  });

  test("a rejected grant is not retried, and its secret is redacted in the message", async () => {
    const { connectClient, authority } = await startOAuthFixture();
    const body = { error: "invalid_client", error_description: "hunter2 is wrong" };
    authority.overrides["/token"] = () => ({ status: 401, body });
    const { message } = await captureRejection(connectClient({ grant, client: { id: "ci", secret: "hunter2" } }));
    expect(message).toContain("invalid_client: [redacted] is wrong");
    expect(authority.getRequests("/token")).toHaveLength(1);
  });

  test.each<[AuthOptions, string]>([
    [{ grant }, "client.id (--client-id) is required"],
    [{ grant, client: { id: "ci" } }, "client.secret (--client-secret-file) or client.privateKey"],
    [{ grant, client: { id: "ci", privateKey: "nonsense" } }, "PEM"],
    [{ grant, client: { id: "ci", secret: { file: "missing" } } }, "Cannot read the client secret"],
    [{ clientMetadataUrl: "http://app.example/c.json" }, "must be an https URL"],
  ])("%o rejects with invalid_argument", async (auth, expected) => {
    const { connectClient } = await startOAuthFixture();
    expect(await captureRejection(connectClient(auth))).toMatchObject({
      code: "invalid_argument",
      message: expect.stringContaining(expected),
    });
  });
});
