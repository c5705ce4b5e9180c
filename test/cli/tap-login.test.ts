import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request as requestHttp1 } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { audit } from "../../src/audit/index.ts";
import { fileStore, logIn } from "../../src/auth/index.ts";
import { loadTrace } from "../../src/wire/index.ts";
import { RESOURCE_METADATA, startOAuthFixture } from "../auth/support.ts";
import { createTempDirectory, startCli } from "../support/cli.ts";
import { getResultText, openClient } from "../support/scripted.ts";

const LIST_TOOLS = { method: "POST", body: '{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{}}' };

async function startTap({ isLoggedIn = true, flags = [], settings = {} } = {}) {
  const fixture = await startOAuthFixture();
  const cwd = createTempDirectory();
  const store = fileStore(join(cwd, "erawire", "logins"));
  const storeLogin = () => logIn(fixture.url, { store, browser: fixture.browser, ...settings });
  if (isLoggedIn) await storeLogin();
  const args = ["tap", "--record", "t.jsonl", "--listen", "0", "-s", fixture.url, ...flags];
  const tap = startCli(args, { cwd, env: { XDG_STATE_HOME: cwd } });
  const [, tapUrl] = await tap.waitFor(/^(http\S+)\n/);
  const stopTap = () => tap.child.kill("SIGINT") && tap.done;
  const getLastHeaders = () => fixture.server.requests.at(-1).headers;
  return { ...fixture, tap, tapUrl, stopTap, storeLogin, getLastHeaders, tracePath: join(cwd, "t.jsonl") };
}

test.skipIf(process.platform === "win32").each([{}, { dpop: true }])(
  "a client without credentials uses the stored login %j, which is refreshed once",
  async (settings) => {
    const { tapUrl, authority, stopTap, tracePath } = await startTap({ settings });
    const { client, events } = await openClient({ url: tapUrl });
    await client.listTools();
    authority.access.clear();
    const results = await Promise.all([1, 2, 3].map(() => client.callTool({ name: "open" })));
    expect(results.map(getResultText)).toEqual(["done", "done", "done"]);
    expect(authority.getTokenRequests("refresh_token")).toHaveLength(1);

    const allOutput = JSON.stringify([await stopTap(), events]) + readFileSync(tracePath, "utf8");
    for (const secret of authority.secrets) expect(allOutput).not.toContain(secret);
    const { findings } = await audit(await loadTrace(tracePath));
    expect(findings.filter(({ party }) => party === "client")).toEqual([]);
  },
);

test("the client's own Authorization header is forwarded, and its rejection starts no refresh", async () => {
  const { tapUrl, authority, getLastHeaders } = await startTap();
  const { status } = await fetch(tapUrl, { ...LIST_TOOLS, headers: { authorization: "Bearer own" } });
  expect([status, getLastHeaders().authorization]).toEqual([401, "Bearer own"]);
  expect(authority.getTokenRequests("refresh_token")).toEqual([]);
});

test("an empty credential does not replace the login, and configured headers reach the OAuth endpoints", async () => {
  const flags = ["-H", "Authorization: Bearer ", "-H", "X-Gateway: 1"];
  const { tapUrl, authority, server, getLastHeaders } = await startTap({ flags });
  expect((await fetch(tapUrl, { ...LIST_TOOLS, headers: { authorization: "Bearer" } })).status).toBe(200);
  authority.access.clear();
  authority.refresh.clear();
  await fetch(tapUrl, LIST_TOOLS);
  expect([server.requests.at(-1).path, getLastHeaders()["x-gateway"]]).toEqual([RESOURCE_METADATA, "1"]);
});

test("--no-login sends no token", async () => {
  const { tapUrl, getLastHeaders } = await startTap({ flags: ["--no-login"] });
  expect([(await fetch(tapUrl, LIST_TOOLS)).status, getLastHeaders().authorization]).toEqual([401, undefined]);
});

test("without a login the challenge is forwarded, and a later login is used without a restart", async () => {
  const { url, tapUrl, tap, server, storeLogin } = await startTap({ isLoggedIn: false });
  const { status, headers } = await fetch(tapUrl, LIST_TOOLS);
  expect([status, headers.get("www-authenticate"), server.requests.length]).toEqual([401, expect.any(String), 1]);
  await tap.waitFor(new RegExp(`erawire login -s ${url}`));
  await storeLogin();
  expect((await fetch(tapUrl, LIST_TOOLS)).status).toBe(200);
});

test("a revoked login starts no interactive login", async () => {
  const { tapUrl, tap, authority } = await startTap();
  authority.access.clear();
  authority.refresh.clear();
  expect((await fetch(tapUrl, LIST_TOOLS)).status).toBe(401);
  await tap.waitFor(/requires a login. Run this in a terminal: erawire login/);
  expect(authority.getRequests("/authorize")).toHaveLength(1);
});

test("a token that an error response quotes is masked", async () => {
  const { tapUrl, server } = await startTap();
  server.overrides["/mcp"] = ({ headers: { authorization } }) => ({
    status: 400,
    headers: { "x-error": authorization },
    body: `Invalid: ${authorization}`,
  });
  const response = await fetch(tapUrl, LIST_TOOLS);
  const masked = `Bearer ${"*".repeat(36)}`;
  expect([response.headers.get("x-error"), await response.text()]).toEqual([masked, `Invalid: ${masked}`]);
});

test("the login is not used for a foreign Origin or Host, a cross-site GET, or TRACE", async () => {
  const { tapUrl, server, getLastHeaders } = await startTap();
  const getStatus = async (options) => (await once(requestHttp1(tapUrl, options).end(), "response"))[0].statusCode;
  const requestCount = server.requests.length;
  for (const headers of [{ origin: "https://a.test" }, { host: "a.test" }, { "sec-fetch-site": "cross-site" }])
    expect(await getStatus({ headers })).toBe(403);
  expect(server.requests).toHaveLength(requestCount);
  expect([await getStatus({ method: "TRACE" }), getLastHeaders().authorization]).toEqual([401, undefined]);
});
