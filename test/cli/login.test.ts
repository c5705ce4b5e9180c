import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileStore, logIn } from "../../src/auth/index.ts";
import { createChallenge, respondToMcp, startOAuthFixture } from "../auth/support.ts";
import { createTempDirectory, runCli, startCli } from "../support/cli.ts";

function createStateDirectory(files = {}) {
  const cwd = createTempDirectory(files);
  const directory = join(cwd, "erawire", "logins");
  return { options: { cwd, env: { XDG_STATE_HOME: cwd } }, directory, store: fileStore(directory) };
}

test("with no terminal, a command exits with 4 and prints the login command", async () => {
  const { url } = await startOAuthFixture();
  const [tools, login] = await Promise.all([runCli(["tools", "-s", url]), runCli(["login", "-s", url])]);
  expect(tools).toMatchObject({ status: 4, stdout: "", stderr: expect.stringContaining(`erawire login -s ${url}\n`) });
  expect(login).toMatchObject({ status: 4, stderr: expect.stringContaining("--no-browser") });
});

test("a login, a refresh and a logout are traced, with no secret in the traces", async () => {
  const { url, authority } = await startOAuthFixture();
  authority.metadata.token_endpoint_auth_methods_supported = ["client_secret_post"];
  const { options, directory } = createStateDirectory();
  const createTracedArgs = (command: string) => [command, "-s", url, "--wire", "--record", `${command}.jsonl`];

  const login = startCli([...createTracedArgs("login"), "--no-browser", "--dpop"], options);
  await fetch((await login.waitFor(/go to:\s+(http\S+)\n/))[1]);
  const runs = [await login.done];
  authority.access.clear();
  runs.push(await runCli(createTracedArgs("tools"), options), await runCli(createTracedArgs("logout"), options));
  expect(runs.map(({ status }) => status)).toEqual([0, 0, 0]);
  expect([readdirSync(directory), authority.refresh.size]).toEqual([[], 0]);

  const traces = ["login", "tools", "logout"].map((name) => readFileSync(join(options.cwd, `${name}.jsonl`), "utf8"));
  for (const [index, step] of ["=authorization_code", "=refresh_token", "/revoke"].entries()) {
    expect(traces[index]).toContain(step);
  }
  const proofs = authority.getRequests("/token").map(({ headers }) => String(headers.dpop));
  const allOutput = traces.join() + JSON.stringify(runs);
  expect(authority.secrets).toHaveLength(7);
  for (const secret of [...authority.secrets, ...proofs]) expect(allOutput).not.toContain(secret);
});

test("eight processes with an expired single-use refresh token share one refresh", async () => {
  const { url, browser, authority, server } = await startOAuthFixture();
  const { options, store } = createStateDirectory();
  await logIn(url, { store, browser });
  authority.access.clear();

  // No process receives a 401 until all eight have sent it.
  const pendingResponses: (() => void)[] = [];
  server.overrides["/mcp"] = async (_, getDefault) => {
    if (pendingResponses.length < 8) {
      await new Promise<void>((resolve) => {
        if (pendingResponses.push(resolve) === 8) for (const release of pendingResponses) release();
      });
    }
    return getDefault();
  };
  const runs = await Promise.all(
    Array.from({ length: 8 }, () => runCli(["tools", "-s", url, "--mode", "modern"], options)),
  );
  expect(runs.map(({ status, stderr }) => [status, stderr])).toEqual(Array(8).fill([0, ""]));
  expect(authority.getTokenRequests("refresh_token")).toHaveLength(1);
  expect(authority.refresh.has((await store.load(url))?.tokens?.refresh ?? "")).toBe(true);
});

test("after a login with a machine grant, later commands request tokens and scopes automatically", async () => {
  const { url, authority } = await startOAuthFixture();
  const { options, directory } = createStateDirectory({ secret: "hunter2\r\n" });
  const flags = ["--client-credentials", "--client-id", "ci", "--client-secret-file", "secret"];
  expect((await runCli(["login", "-s", url, ...flags], options)).status).toBe(0);
  authority.access.clear();
  expect(await runCli(["call", "write", "-s", url], { env: options.env })).toMatchObject({
    status: 0,
    stdout: "done\n",
  });
  expect(authority.getRequests("/token").at(-1)?.headers.authorization).toBe(`Basic ${btoa("ci:hunter2")}`);
  expect(readFileSync(join(directory, readdirSync(directory)[0]), "utf8")).not.toContain("hunter2");
});

test("a step-up with no terminal prints the command, with the server's scope quoted", async () => {
  const { url, browser, server } = await startOAuthFixture();
  const { options, store } = createStateDirectory();
  await logIn(url, { store, browser });
  server.overrides["/mcp"] = () => createChallenge(403, `Bearer error="insufficient_scope", scope="$(x)'"`);
  const { status, stderr } = await runCli(["tools", "-s", url], options);
  expect([status, stderr]).toEqual([4, expect.stringContaining(`--scope 'read $(x)'\\'''\n`)]);
});

test("a corrupt login is reported by path, and logout removes it", async () => {
  const { url, browser } = await startOAuthFixture();
  const { options, store, directory } = createStateDirectory();
  await logIn(url, { store, browser });
  const path = join(directory, readdirSync(directory)[0]);
  writeFileSync(path, "{");
  expect(await runCli(["tools", "-s", url], options)).toMatchObject({
    status: 4,
    stderr: expect.stringContaining(path),
  });
  expect((await runCli(["logout", "-s", url], options)).status).toBe(0);
  expect(readdirSync(directory)).toEqual([]);
});

test("a server that needs no login leaves nothing on disk", async () => {
  const { url, server } = await startOAuthFixture();
  server.overrides["/mcp"] = respondToMcp;
  const { options } = createStateDirectory();
  expect((await runCli(["tools", "-s", url], options)).status).toBe(0);
  expect(readdirSync(options.cwd)).toEqual([]);
});
