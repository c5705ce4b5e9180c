// Authorization servers that depart from the specification, and the settings that accommodate them.
import { describe, expect, test } from "vitest";
import { type AuthOptions, logIn, loopbackLogin } from "../../src/auth/index.ts";
import { captureRejection, type MockResponse, type RecordedRequest, startOAuthFixture } from "./support.ts";

const machineClient = { client: { id: "ci", secret: "hunter2" }, grant: { type: "client_credentials" } } as const;

function redirectWithError({ query }: RecordedRequest, error: Record<string, string>): MockResponse {
  const location = `${query.redirect_uri}?${new URLSearchParams({ ...error, state: query.state })}`;
  return { status: 302, headers: { location } };
}

describe("metadata without code_challenge_methods_supported", () => {
  test("is rejected with the flag's name, and a stored assumePkce applies to a step-up", async () => {
    const { url, store, browser, authority, connectClient, visitedUrls } = await startOAuthFixture();
    delete authority.metadata.code_challenge_methods_supported;
    expect((await captureRejection(connectClient())).message).toContain("--assume-pkce");
    expect(authority.getRequests("/register")).toEqual([]);

    await logIn(url, { store, browser, assumePkce: true });
    await (await connectClient()).callTool({ name: "write" });
    expect(visitedUrls.map(({ searchParams }) => searchParams.get("code_challenge_method"))).toEqual(["S256", "S256"]);
  });

  test("assumePkce does not override a list that lacks S256", async () => {
    const { authority, connectClient } = await startOAuthFixture();
    authority.metadata.code_challenge_methods_supported = ["plain"];
    expect((await captureRejection(connectClient({ assumePkce: true }))).message).toMatch(/lacks "S256"\.$/);
  });
});

describe("a rejected resource parameter", () => {
  const errors = [
    { error: "invalid_target" },
    { error: "invalid_resource" },
    { error: "invalid_request", error_description: "The 'resource' request parameter is not supported." },
  ];

  test.each(errors)("names --no-resource for %o, from either endpoint and for a machine grant", async (body) => {
    const { authority, connectClient } = await startOAuthFixture();
    authority.overrides["/token"] = () => ({ status: 400, body });
    expect((await captureRejection(connectClient())).message).toContain("--no-resource");
    expect((await captureRejection(connectClient(machineClient))).message).toContain("--no-resource");
    authority.overrides["/authorize"] = (request) => redirectWithError(request, body);
    expect((await captureRejection(connectClient())).message).toContain("--no-resource");
    // The parameter is not the cause if it was not sent.
    expect((await captureRejection(connectClient({ omitResource: true }))).message).not.toContain("--no-resource");
  });

  test("names --no-resource in a refresh, and keeps the refresh token", async () => {
    const { authority, connectClient } = await startOAuthFixture();
    await connectClient();
    authority.access.clear();
    authority.overrides["/token"] = ({ form }, getDefault) =>
      form.resource ? { status: 400, body: { error: "invalid_target" } } : getDefault();
    expect((await captureRejection(connectClient())).message).toMatch(/could not be renewed.*--no-resource/);
    expect((await connectClient({ browser: undefined, omitResource: true })).era).toBe("modern");
  });

  test("starts a new login if the server has since published another resource", async () => {
    const { authority, server, resourceMetadata, connectClient, getStoredLogin } = await startOAuthFixture();
    await connectClient();
    authority.access.clear();
    resourceMetadata.resource = server.origin;
    authority.overrides["/token"] = ({ form }, getDefault) =>
      form.resource === server.origin ? getDefault() : { status: 400, body: { error: "invalid_target" } };
    await connectClient();
    expect(getStoredLogin().resource).toBe(server.origin);
  });

  test.each<[string, AuthOptions]>([
    ["a dynamic client", {}],
    ["a configured client", { client: { id: "app" } }],
    ["a machine grant", machineClient],
  ])("omitResource is stored for the refreshes and step-ups of %s", async (_, auth) => {
    const { authority, connectClient } = await startOAuthFixture();
    authority.clients.set("app", "any");
    await connectClient({ ...auth, omitResource: true });
    authority.access.clear();
    await (await connectClient(auth)).callTool({ name: "write" });
    expect(authority.getRequests("/token")).toHaveLength(3);
    expect(authority.requests.filter(({ form, query }) => "resource" in { ...form, ...query })).toEqual([]);
  });
});

describe("prompt=consent", () => {
  async function startRejectingPrompt(error: Record<string, string>) {
    const fixture = await startOAuthFixture();
    const { authority } = fixture;
    authority.metadata.scopes_supported = ["offline_access"];
    authority.overrides["/authorize"] = (request, getDefault) =>
      request.query.prompt ? redirectWithError(request, error) : getDefault();
    return { ...fixture, getPrompts: () => authority.getRequests("/authorize").map(({ query }) => query.prompt) };
  }

  test.each<Record<string, string>>([
    { error: "consent_required" },
    { error: "interaction_required" },
    { error: "invalid_request" },
    { error: "invalid_request", error_description: "Unsupported prompt value" },
  ])("is omitted after %o, in the same browser tab and in a step-up", async (error) => {
    const { connectClient, visitedUrls, getPrompts, authority } = await startRejectingPrompt(error);
    await connectClient();
    expect([getPrompts(), visitedUrls.length]).toEqual([["consent", undefined], 1]);
    const [first, second] = authority.getRequests("/authorize").map(({ query }) => query);
    expect([first.state === second.state, first.code_challenge === second.code_challenge]).toEqual([false, false]);
    await (await connectClient()).callTool({ name: "write" });
    expect(getPrompts()).toEqual(["consent", undefined, undefined]);
  });

  test("is omitted in a second URL if the user pasted the redirect", async () => {
    const { connectClient, getPrompts } = await startRejectingPrompt({ error: "consent_required" });
    const open = async (pageUrl: URL) => (await fetch(pageUrl, { redirect: "manual" })).headers.get("location");
    await connectClient({ browser: loopbackLogin({ open }) });
    expect(getPrompts()).toEqual(["consent", undefined]);
  });

  test("is retried only once, and the browser receives the final page", async () => {
    const { connectClient, authority, getPrompts } = await startRejectingPrompt({});
    authority.overrides["/authorize"] = (request) => redirectWithError(request, { error: "consent_required" });
    let page: Promise<string> | undefined;
    const open = (pageUrl: URL) => {
      page = fetch(pageUrl).then((response) => response.text());
    };
    const { message } = await captureRejection(connectClient({ browser: loopbackLogin({ open }) }));
    expect([message, getPrompts()]).toEqual([expect.stringContaining("consent_required"), ["consent", undefined]]);
    expect(await page).toContain("You can close this page.");
  });

  test.each<[string, AuthOptions]>([
    ["access_denied", {}],
    ["consent_required", { authParams: { prompt: "consent" } }],
  ])("is not retried after %s with %o", async (error, auth) => {
    const { connectClient, getPrompts } = await startRejectingPrompt({ error });
    expect((await captureRejection(connectClient(auth))).message).toContain(error);
    expect(getPrompts()).toEqual(["consent"]);
  });

  test("is omitted if authParams has an empty prompt", async () => {
    const { connectClient, getPrompts } = await startRejectingPrompt({ error: "server_error" });
    await connectClient({ authParams: { prompt: "" } });
    expect(getPrompts()).toEqual([undefined]);
  });
});

describe("authParams", () => {
  test("are sent in each authorization request, and in no token request", async () => {
    const { url, store, browser, authority, connectClient, visitedUrls } = await startOAuthFixture();
    await logIn(url, { store, browser, authParams: { access_type: "offline", login_hint: "a&b=é" } });
    await (await connectClient()).callTool({ name: "write" });
    await logIn(url, { store, browser });
    expect(visitedUrls.map(({ searchParams }) => searchParams.get("login_hint"))).toEqual(Array(3).fill("a&b=é"));
    expect(JSON.stringify(authority.getRequests("/token"))).not.toContain("access_type");
  });

  test("are sent in the token request of a machine grant", async () => {
    const { authority, connectClient } = await startOAuthFixture();
    await connectClient({ ...machineClient, authParams: { audience: "api" } });
    expect(authority.getRequests("/token")[0].form.audience).toBe("api");
  });

  test.each(
    [{ state: "x" }, { redirect_uri: "x" }, { code_challenge_method: "plain" }, { a: 1 }, ["a=b"]].map((value) => [
      value,
    ]),
  )("%o is rejected before any request", async (authParams) => {
    const { server, connectClient } = await startOAuthFixture();
    const error = await captureRejection(connectClient({ authParams } as AuthOptions));
    expect([error.code, error.message, server.requests]).toEqual([
      "invalid_argument",
      expect.stringContaining("authParams"),
      [],
    ]);
  });
});

describe("a server that registers only redirect URIs on localhost", () => {
  const LOCALHOST_URI = /^http:\/\/localhost:\d+\/callback$/;

  test.each<MockResponse>([
    { status: 400, body: { error: "invalid_redirect_uri" } },
    { status: 400, body: { error: "invalid_client_metadata" } },
    { status: 422, body: { detail: "Host is not allowed" } },
    { status: 403, body: "<h1>Forbidden</h1>" },
  ])("accepts the login after %o, and the client is reused", async (rejection) => {
    const { authority, connectClient, getStoredLogin } = await startOAuthFixture();
    authority.overrides["/register"] = ({ json }, getDefault) =>
      LOCALHOST_URI.test(String(json.redirect_uris)) ? getDefault() : rejection;
    await (await connectClient()).callTool({ name: "write" });
    expect([getStoredLogin().client.redirectUri, authority.clients.size]).toEqual([
      expect.stringMatching(LOCALHOST_URI),
      1,
    ]);
    expect(authority.getRequests("/register").at(-1)?.json.scope).toBe("read");
  });

  test("accepts the login if it replaces the host in its response", async () => {
    const { authority, connectClient, getStoredLogin } = await startOAuthFixture();
    authority.overrides["/register"] = ({ json }, getDefault) => {
      json.redirect_uris = [String(json.redirect_uris).replace("127.0.0.1", "localhost")];
      return getDefault();
    };
    await connectClient();
    expect(getStoredLogin().client.redirectUri).toMatch(LOCALHOST_URI);
  });

  test.each(["invalid_redirect_uri", "invalid_request"])("names --redirect-uri if both hosts get %s", async (error) => {
    const { authority, connectClient } = await startOAuthFixture();
    authority.overrides["/register"] = () => ({ status: 400, body: { error } });
    expect((await captureRejection(connectClient())).message).toMatch(/--redirect-uri.*--client-id/);
  });

  test("names --redirect-uri if its error page never redirects", async () => {
    const { connectClient } = await startOAuthFixture();
    const browser = loopbackLogin({ open: (pageUrl) => fetch(pageUrl), timeoutMs: 200 });
    expect((await captureRejection(connectClient({ browser, client: { id: "app" } }))).message).toContain(
      "--redirect-uri",
    );
  });

  test("a redirectUri whose userinfo looks like a loopback host is rejected", async () => {
    const { connectClient, visitedUrls } = await startOAuthFixture();
    const error = await captureRejection(
      connectClient({ redirectUri: "http://localhost:1@app.invalid:8123/callback" }),
    );
    expect([error.message, visitedUrls]).toEqual([expect.stringContaining("Cannot listen"), []]);
  });
});

test("authServerMetadataUrl replaces the authorization servers that the resource lists", async () => {
  const { authority, resourceMetadata, server, connectClient } = await startOAuthFixture();
  resourceMetadata.authorization_servers = [`${server.origin}/absent`];
  authority.overrides["/custom.json"] = () => ({ body: authority.metadata });
  const authServerMetadataUrl = `${authority.origin}/custom.json`;
  const error = await captureRejection(connectClient({ authServerMetadataUrl, issuer: server.origin }));
  expect(error.message).toContain("its issuer is");
  expect((await connectClient({ authServerMetadataUrl })).era).toBe("modern");
});
