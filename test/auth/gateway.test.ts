// Logins through a gateway: configured headers, empty credentials and redirects to a sign-in page.
import { describe, expect, onTestFinished, test } from "vitest";
import { logIn, logOut } from "../../src/auth/index.ts";
import { connect } from "../../src/index.ts";
import { isEmptyCredential } from "../../src/net/configured-headers.ts";
import { captureRejection, RESOURCE_METADATA, startOAuthFixture } from "./support.ts";

describe("configured headers", () => {
  const headers = { "X-Gateway-Key": "k7Qx92mZp4", "Content-Type": "application/json", Accept: "text/event-stream" };

  test("go to every OAuth endpoint on the server's origin, and to no other origin", async () => {
    const { url, store, browser, server, authority } = await startOAuthFixture();
    for (const [field, path] of Object.entries({ token: "/token", registration: "/register", revocation: "/revoke" })) {
      authority.metadata[`${field}_endpoint`] = server.origin + path;
      server.overrides[path] = authority.handleRequest;
    }
    await logIn(url, { store, browser, headers });
    authority.access.clear();
    await (await connect({ url, headers }, { auth: { store } })).close();
    await logOut(url, { store, headers });

    const paths = new Set(server.requests.map(({ path }) => path));
    expect(paths).toEqual(new Set(["/mcp", RESOURCE_METADATA, "/register", "/token", "/revoke"]));
    expect(new Set(server.requests.map(({ headers }) => headers["x-gateway-key"]))).toEqual(new Set(["k7Qx92mZp4"]));
    expect(server.getRequests("/token")[1].headers).toMatchObject({
      accept: "application/json",
      "content-type": expect.stringContaining("application/x-www-form-urlencoded"),
      "user-agent": expect.stringMatching(/^erawire\//),
    });
    expect(JSON.stringify(authority.requests)).not.toContain("k7Qx92mZp4");
  });

  test("follow a redirect only while it is on the server's origin", async () => {
    const { url, browser, server, authority, resourceMetadata } = await startOAuthFixture();
    const createRedirect = (location: string) => () => ({ status: 302, headers: { location } });
    server.overrides[RESOURCE_METADATA] = createRedirect("/first");
    server.overrides["/first"] = createRedirect(`${authority.origin}/second`);
    authority.overrides["/second"] = createRedirect(`${server.origin}/third`);
    server.overrides["/third"] = () => ({ body: resourceMetadata });
    await (await connect({ url, headers }, { auth: { browser } })).close();
    const hops = [server.getRequests("/first"), authority.getRequests("/second"), server.getRequests("/third")];
    expect(hops.map(([{ headers }]) => headers["x-gateway-key"])).toEqual(["k7Qx92mZp4", undefined, "k7Qx92mZp4"]);
  });

  test("are redacted if an OAuth endpoint echoes them", async () => {
    const { url, store, browser, server, authority } = await startOAuthFixture();
    authority.metadata.registration_endpoint = `${server.origin}/register`;
    server.overrides["/register"] = () => ({ status: 401, body: { error: "rejected k7Qx92mZp4" } });
    expect((await captureRejection(logIn(url, { store, browser, headers }))).message).toContain("rejected [redacted]");
  });
});

describe("an empty credential", () => {
  test.each([
    ["Authorization", "", true],
    ["authorization", " bearer  ", true],
    ["Authorization", "Basic Og==", true],
    ["Authorization", "Token", true],
    ["X-API-Key", "", true],
    ["X-Auth-Token", "Bearer ", true],
    ["Authorization", "Bearer a", false],
    ["Authorization", "rawkey", false],
    ["X-Toolsets", "", false],
    ["X-Plan", "basic", false],
  ])("%s: %j is %s", (name, value, expected) => {
    expect(isEmptyCredential(name, value)).toBe(expected);
  });

  test("is not sent, and does not disable the login", async () => {
    const { url, browser, server } = await startOAuthFixture();
    const headers = { Authorization: "Bearer ", "X-API-Key": "" };
    const client = await connect({ url, headers }, { auth: { browser, token: " " } });
    onTestFinished(() => client.close());
    const firstHeaders = server.requests[0].headers;
    expect([client.era, firstHeaders.authorization, firstHeaders["x-api-key"]]).toEqual([
      "modern",
      undefined,
      undefined,
    ]);
  });
});

describe.each([
  [302, "Bearer"],
  [302, "Cloudflare-Access"],
  [307, "Bearer"],
])("a %i to a sign-in page with a %s challenge", (status, scheme) => {
  async function startRedirectingGateway() {
    const fixture = await startOAuthFixture();
    const { server, resourceMetadata } = fixture;
    const challenge = `${scheme} resource_metadata="${server.origin}/metadata"`;
    const redirect = { status, headers: { location: "/sign-in", "www-authenticate": challenge } };
    server.overrides["/metadata"] = () => ({ body: resourceMetadata });
    server.overrides[RESOURCE_METADATA] = () => redirect;
    server.overrides["/mcp"] = (_, getDefault) => {
      const response = getDefault();
      return response.status === 401 ? redirect : response;
    };
    return { ...fixture, redirect };
  }

  test("starts a login or a refresh, and is not followed", async () => {
    const { url, store, browser, server, authority, connectClient, visitedUrls } = await startRedirectingGateway();
    await connectClient();
    await logIn(url, { store, browser });
    authority.access.clear();
    await connectClient();
    expect([visitedUrls.length, authority.getTokenRequests("refresh_token").length]).toEqual([2, 1]);
    expect(server.getRequests("/sign-in")).toEqual([]);
  });

  test("opens the browser only once if the new token is rejected too", async () => {
    const { server, redirect, connectClient, visitedUrls } = await startRedirectingGateway();
    server.overrides["/mcp"] = () => redirect;
    expect((await captureRejection(connectClient())).message).toContain("rejected a newly issued access token");
    const probes = server.getRequests("/mcp").filter(({ json }) => json.method === "server/discover");
    expect([visitedUrls.length, probes.length]).toEqual([1, 2]);
  });

  test("suggests the login command, even if discovery fails", async () => {
    const { server, redirect, connectClient } = await startRedirectingGateway();
    const auth = { browser: undefined, loginCommand: () => "erawire login -s x" };
    const expected = { code: "unauthorized", message: expect.stringContaining("erawire login -s x") };
    expect(await captureRejection(connectClient(auth))).toMatchObject(expected);
    server.overrides["/metadata"] = () => redirect;
    expect(await captureRejection(connectClient(auth))).toMatchObject(expected);
  });
});
