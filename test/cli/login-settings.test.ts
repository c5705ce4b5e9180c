// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of config files
// The flags of `erawire login` that later commands use, and the OAuth fields of config entries.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import { RESOURCE_METADATA, startOAuthFixture } from "../auth/support.ts";
import { createTempDirectory, runCli, startCli } from "../support/cli.ts";

const DONE = { status: 0, stdout: "done\n", stderr: "" };

async function startFixture(env: Record<string, string> = {}) {
  const fixture = await startOAuthFixture();
  const cwd = createTempDirectory({ secret: "from-file" });
  const options = { cwd, env: { XDG_STATE_HOME: cwd, ...env } };
  const runCommand = (...args: string[]) => runCli(args, options);
  /** Runs `erawire login`, and requests the URL that it prints. */
  async function runLogin(...args: string[]) {
    const login = startCli(["login", "--no-browser", ...args], options);
    const match = await login.waitFor(/go to:\s+(http\S+)\n/).catch(() => undefined);
    if (match) await fetch(match[1]);
    return login.done;
  }
  const writeEntry = (entry: object) =>
    writeFileSync(join(cwd, ".mcp.json"), JSON.stringify({ mcpServers: { one: { url: fixture.url, ...entry } } }));
  const directory = join(cwd, "erawire", "logins");
  const readLoginFile = () => readFileSync(join(directory, readdirSync(directory)[0]), "utf8");
  return { ...fixture, cwd, runCommand, runLogin, writeEntry, readLoginFile };
}

async function findFreePort() {
  const listener = await listenOnLoopback(0, () => {});
  await listener.close();
  return listener.port;
}

test("each error names its flag, and later commands and logins use the stored flags", async () => {
  const { url, authority, runCommand, runLogin } = await startFixture();
  delete authority.metadata.code_challenge_methods_supported;
  authority.overrides["/token"] = ({ form }, getDefault) => {
    if (form.resource) return { status: 400, body: { error: "invalid_target" } };
    const isOffline = authority.getRequests("/authorize").at(-1)?.query.access_type === "offline";
    return { body: { ...Object(getDefault().body), ...(!isOffline && { refresh_token: undefined }) } };
  };
  expect(await runLogin("-s", url)).toMatchObject({ status: 4, stderr: expect.stringContaining("--assume-pkce") });
  expect(await runLogin("-s", url, "--assume-pkce")).toMatchObject({
    status: 4,
    stderr: expect.stringContaining("--no-resource"),
  });
  const redirectUri = `http://localhost:${await findFreePort()}/done`;
  expect(await runLogin("-s", url, "--assume-pkce", "--no-resource", "--redirect-uri", redirectUri)).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("--auth-param access_type=offline"),
  });
  const { status, stderr } = await runLogin("-s", url, "--auth-param", "access_type=offline", "--auth-param", "a=b=c");
  expect([status, stderr]).toEqual([0, expect.not.stringContaining("warning")]);
  expect(authority.getRequests("/authorize").at(-1)?.query).toMatchObject({ a: "b=c", redirect_uri: redirectUri });

  authority.access.clear();
  expect(await runCommand("call", "open", "-s", url)).toEqual(DONE);
});

test.each(["offline", "=x", "state=x"])("--auth-param %s is a usage error", async (value) => {
  const { url, runLogin } = await startFixture();
  expect(await runLogin("-s", url, "--auth-param", value)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("--auth-param"),
  });
});

test("the client of a config entry is used, with the stored flags, and its secret is not stored", async () => {
  const { authority, runCommand, runLogin, writeEntry, readLoginFile } = await startFixture({ APP: "hunter2-x7" });
  const callbackPort = await findFreePort();
  authority.clients.set("app", `http://localhost:${callbackPort}/callback`);
  writeEntry({ oauth: { clientId: "app", clientSecret: "${APP}", callbackPort, scopes: "read write" } });
  expect(await runLogin("-s", "one", "--no-resource")).toMatchObject({ status: 0 });
  authority.access.clear();
  expect(await runCommand("call", "write", "-s", "one")).toEqual(DONE);
  expect(readLoginFile()).not.toContain("hunter2");
  expect(await runCommand("logout", "-s", "one")).toMatchObject({ status: 0 });

  const posts = [...authority.getRequests("/token"), ...authority.getRequests("/revoke")];
  const expected = [`Basic ${btoa("app:hunter2-x7")}`, undefined];
  expect(posts.map(({ headers, form }) => [headers.authorization, form.resource])).toEqual(Array(4).fill(expected));
  expect(authority.getRequests("/register")).toEqual([]);
});

test("a client that is added to the entry keeps a dynamic login, and a changed client needs a new login", async () => {
  const { url, authority, runCommand, runLogin, writeEntry } = await startFixture({ ERAWIRE_CLIENT_SECRET: "other" });
  await runLogin("-s", url);
  authority.clients.set("app", "any");
  writeEntry({ oauth: { clientId: "app" } });
  expect(await runCommand("call", "open", "-s", "one")).toEqual(DONE);
  await runLogin("-s", "one");
  const { form, headers } = authority.getRequests("/token")[1];
  expect([form.client_id, headers.authorization]).toEqual(["app", undefined]);

  writeEntry({ oauth: { clientId: "new" } });
  expect(await runCommand("call", "open", "-s", "one")).toMatchObject({
    status: 4,
    stderr: expect.stringContaining("erawire login -s one"),
  });
});

test.each([
  ["app", ["--client-secret-file", "secret"]],
  ["app", ["--client-secret-file", "secret", "--client-credentials"]],
  ["mine", ["--client-secret-file", "secret", "--client-id", "mine"]],
])("later commands use the client %s after a login with %j", async (id, flags) => {
  const { authority, runCommand, runLogin, writeEntry } = await startFixture();
  authority.clients.set(id, "any");
  writeEntry({ oauth: { clientId: "app" } });
  expect(await runLogin("-s", "one", ...flags)).toMatchObject({ status: 0 });
  authority.access.clear();
  expect(await runCommand("call", "open", "-s", "one")).toEqual(DONE);
  expect(authority.getRequests("/token")[1].headers.authorization).toBe(`Basic ${btoa(`${id}:from-file`)}`);
});

test("an empty credential in an entry or in -H permits a login, and other headers pass the gateway", async () => {
  const { url, server, cwd, runCommand, runLogin, writeEntry } = await startFixture();
  server.overrides[RESOURCE_METADATA] = ({ headers }, getDefault) =>
    headers["x-gateway-key"] ? getDefault() : { status: 403 };
  writeEntry({ headers: { Authorization: "Bearer ${TOKEN:-}", "X-Gateway-Key": "k7Qx92mZp4" } });
  const login = await runLogin("-s", "one", "--wire", "--record", "login.jsonl");
  expect(login.status).toBe(0);
  expect(login.stderr + readFileSync(join(cwd, "login.jsonl"), "utf8")).not.toContain("k7Qx92mZp4");
  expect(await runCommand("call", "open", "-s", "one")).toEqual(DONE);
  expect(await runCommand("call", "open", "-s", url, "-H", "Authorization: Bearer ")).toEqual(DONE);
});

test("a 302 with a challenge exits with 4 and prints the login command, which then succeeds", async () => {
  const { url, server, runCommand, runLogin } = await startFixture();
  server.overrides["/mcp"] = (_, getDefault) => {
    const response = getDefault();
    return response.status === 401 ? { status: 302, headers: { ...response.headers, location: "/sign-in" } } : response;
  };
  expect(await runCommand("tools", "-s", url)).toMatchObject({
    status: 4,
    stderr: expect.stringContaining(`erawire login -s ${url}\n`),
  });
  expect(await runLogin("-s", url)).toMatchObject({ status: 0 });
  expect(await runCommand("call", "open", "-s", url)).toEqual(DONE);
});
