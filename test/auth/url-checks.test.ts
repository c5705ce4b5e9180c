// These tests open no socket and send no DNS query.
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checkAddress, checkUrl, createGuardedLookup } from "../../src/auth/addresses.ts";
import { isOAuthChallenge, parseChallenge } from "../../src/auth/challenge.ts";
import { getResourceMetadataUrls, getServerMetadataUrls, isResourceForServer } from "../../src/auth/discovery.ts";

describe("the network policy", () => {
  const remote = { server: new URL("https://mcp.example.com/mcp") };
  const createUrlCheck = (policy: Parameters<typeof checkUrl>[0], url: string) => () => checkUrl(policy, new URL(url));

  test.each([
    ["loopback", ["127.0.0.1", "127.9.9.9", "2130706433", "0x7f.1", "0.0.0.0", "[::1]", "[::]", "[::ffff:127.0.0.1]"]],
    ["loopback", ["localhost", "LOCALHOST.", "app.localhost", "[64:ff9b::7f00:1]"]],
    [
      "private",
      ["10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.1.1", "100.64.0.1", "[fd00::1]", "[::ffff:a00:1]"],
    ],
    ["link-local", ["169.254.1.1", "[fe80::1]"]],
  ])("a remote server cannot refer to a %s address", (scope, hosts) => {
    for (const host of hosts) expect(createUrlCheck(remote, `https://${host}/`), host).toThrow(`is a ${scope} address`);
  });

  test("a remote server can refer to public hosts, over https only", () => {
    for (const host of ["login.example.org", "localhost.example.org", "172.32.0.1", "[2001:db8::1]"]) {
      expect(createUrlCheck(remote, `https://${host}/`), host).not.toThrow();
    }
    for (const url of ["http://mcp.example.com/", "javascript:alert(1)", "file:///x", "app://localhost/x"]) {
      expect(createUrlCheck(remote, url), url).toThrow("needs https");
    }
  });

  test("a server can refer to its own scope, and allowPrivateNetwork adds only private addresses", () => {
    const local = { server: new URL("http://localhost:3000/mcp") };
    const intranet = { server: new URL("https://10.1.1.1/mcp") };
    const allowed = { ...remote, allowPrivateNetwork: true };
    expect(createUrlCheck(local, "http://127.0.0.1:9000/")).not.toThrow();
    for (const policy of [local, intranet, allowed]) {
      expect(createUrlCheck(policy, "https://10.0.0.1/")).not.toThrow();
      expect(createUrlCheck(policy, "http://10.0.0.1/")).toThrow("needs https");
      expect(createUrlCheck(policy, "https://169.254.1.1/")).toThrow("link-local");
    }
    for (const policy of [intranet, allowed]) expect(createUrlCheck(policy, "https://127.0.0.1/")).toThrow("loopback");
  });

  test("the configured host may resolve to any address", () => {
    expect(() => checkAddress(remote, "mcp.example.com", "10.0.0.1")).not.toThrow();
  });

  test("a host is rejected if any of its addresses is forbidden", async () => {
    const lookUpHost = (addresses: string[], all: boolean) =>
      new Promise((resolve) => {
        const lookup = createGuardedLookup(remote, async () => addresses.map((address) => ({ address, family: 4 })));
        lookup("login.example.org", { all }, (error, result) => resolve(error?.message ?? result));
      });
    expect(await lookUpHost(["203.0.113.1"], false)).toBe("203.0.113.1");
    expect(await lookUpHost(["203.0.113.1"], true)).toEqual([{ address: "203.0.113.1", family: 4 }]);
    expect(await lookUpHost(["203.0.113.1", "10.0.0.1"], true)).toMatch(
      /login.example.org \(10.0.0.1\).*--allow-private/,
    );
  });
});

describe("a challenge", () => {
  test("is parsed among other schemes, and without commas or quotes", () => {
    expect(parseChallenge('Negotiate abc==, Basic scope="no", bearer Scope = "a b",error=invalid_token')).toEqual({
      schemes: ["negotiate", "basic", "bearer"],
      scope: "a b",
      error: "invalid_token",
    });
    expect(parseChallenge('Bearer scope="" resource_metadata=https://a.example/x?y=1')).toEqual({
      schemes: ["bearer"],
      resourceMetadata: "https://a.example/x?y=1",
    });
    expect(["", "DPoP", 'Basic realm="Bearer"'].map((header) => isOAuthChallenge(parseChallenge(header)))).toEqual([
      true,
      true,
      false,
    ]);
  });

  test("preserves any quoted value", async () => {
    const property = fc.property(fc.string({ minLength: 1 }), (description) => {
      const header = `Bearer error_description="${description.replace(/["\\]/g, "\\$&")}", scope="read"`;
      expect(parseChallenge(header)).toEqual({ schemes: ["bearer"], errorDescription: description, scope: "read" });
    });
    await fc.assert(property, { seed: 1 });
  });
});

test("well-known URLs are in the specification's order", () => {
  expect(getResourceMetadataUrls(new URL("https://a.example/x/mcp"), { schemes: [], resourceMetadata: "/m" })).toEqual([
    "https://a.example/m",
    "https://a.example/.well-known/oauth-protected-resource/x/mcp",
    "https://a.example/.well-known/oauth-protected-resource",
  ]);
  expect(getServerMetadataUrls("https://a.example/t/")).toEqual([
    "https://a.example/.well-known/oauth-authorization-server/t",
    "https://a.example/.well-known/openid-configuration/t",
    "https://a.example/t/.well-known/openid-configuration",
  ]);
  expect(getServerMetadataUrls("https://a.example")).toHaveLength(2);
});

test("a resource must be the server or a parent of it", () => {
  const server = new URL("https://a.example/team/mcp?x=1");
  for (const validResource of ["https://A.example", "https://a.example/team/", "https://a.example/team/mcp/"]) {
    expect(isResourceForServer(validResource, server), validResource).toBe(true);
  }
  for (const invalidResource of [
    "https://b.example/team/mcp",
    "http://a.example",
    "https://a.example/te",
    "a.example",
  ]) {
    expect(isResourceForServer(invalidResource, server), invalidResource).toBe(false);
  }
});
