// A token request consumes a single-use credential. The login must stay valid after any interruption before the save.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fileStore, logIn, logOut } from "../../src/auth/index.ts";
import { createTempDirectory, startCli } from "../support/cli.ts";
import { ageLock, captureRejection, createGate, SCALED_TIMERS, startOAuthFixture } from "./support.ts";

/** Time for a signal that would end a process to do so. */
const SIGNAL_DELIVERY_MS = 150;

/** The authorization server processes the next token request at once, and responds on `release`. */
function holdNextTokenResponse(authority) {
  const gate = createGate();
  authority.overrides["/token"] = async (_, getDefault) => {
    delete authority.overrides["/token"];
    const response = getDefault();
    await gate.blockRequest();
    return response;
  };
  return gate;
}

async function startWithFileStore() {
  const fixture = await startOAuthFixture();
  const cwd = createTempDirectory();
  const directory = join(cwd, "erawire", "logins");
  const store = fileStore(directory);
  const options = { cwd, env: { XDG_STATE_HOME: cwd } };
  const getRefreshToken = async () => (await store.load(fixture.url))?.tokens?.refresh;
  const isLoginValid = async () => fixture.authority.refresh.has(await getRefreshToken());
  return { ...fixture, store, directory, options, getRefreshToken, isLoginValid };
}

async function startWithExpiredLogin() {
  const fixture = await startWithFileStore();
  await logIn(fixture.url, fixture);
  fixture.authority.access.clear();
  return { ...fixture, gate: holdNextTokenResponse(fixture.authority) };
}

async function startRefreshingCommand({ url, options, gate }, env = {}) {
  const run = startCli(["call", "open", "-s", url], { ...options, env: { ...options.env, ...env } });
  onTestFinished(() => void run.child.kill("SIGKILL"));
  await gate.reached;
  return run;
}

async function sendSignals(child, signals) {
  for (const signal of signals) {
    child.kill(signal);
    await sleep(SIGNAL_DELIVERY_MS);
  }
}

async function startSuspendedLockOwner(fixture) {
  const run = await startRefreshingCommand(fixture);
  await sendSignals(run.child, ["SIGSTOP"]);
  fixture.gate.release();
  ageLock(fixture.directory);
  return run;
}

describe.skipIf(process.platform === "win32")("the login stays valid after", () => {
  test.each([
    [["SIGTERM"], [null, "SIGTERM"]],
    [["SIGHUP"], [null, "SIGHUP"]],
    [["SIGINT"], [130, null]],
    [
      ["SIGINT", "SIGINT"],
      [130, null],
    ],
  ])("%j during a refresh, and the tool is not called", async (signals, status) => {
    const fixture = await startWithExpiredLogin();
    const { child, done } = await startRefreshingCommand(fixture);
    await sendSignals(child, signals);
    fixture.gate.release();
    await done;
    expect([await fixture.isLoginValid(), child.exitCode, child.signalCode]).toEqual([true, ...status]);
    expect(readdirSync(fixture.directory)).toHaveLength(1);
    expect(fixture.server.requests.map(({ json }) => json.method)).not.toContain("tools/call");
  });

  test.each([
    ["no listener", "", [null, "SIGINT"]],
    ["a recording", 'options.observer = record("trace.jsonl")', [null, "SIGINT"]],
    ["its own listener", "process.once('SIGINT', () => (process.exitCode = 9))", [9, null]],
  ])("SIGINT during a refresh in a program with %s", async (_, statement, status) => {
    const { url, directory, options, gate, isLoginValid } = await startWithExpiredLogin();
    const resolveEntry = (name) => JSON.stringify(new URL(`../../dist/${name}.js`, import.meta.url));
    const program = `
      import { connect } from ${resolveEntry("index")};
      import { fileStore } from ${resolveEntry("auth")};
      import { record } from ${resolveEntry("wire")};
      const options = { auth: { store: fileStore(${JSON.stringify(directory)}) } };
      ${statement};
      await (await connect({ url: "${url}" }, options)).close();`;
    const child = spawn(process.execPath, ["--input-type=module", "-e", program], { cwd: options.cwd, env: {} });
    const exited = once(child, "exit");
    await gate.reached;
    await sendSignals(child, ["SIGINT"]);
    gate.release();
    expect([await exited, await isLoginValid()]).toEqual([status, true]);
  });

  test.each(["SIGINT", "SIGTERM"])("%s during the code exchange", async (signal) => {
    const { url, options, authority, isLoginValid } = await startWithFileStore();
    const gate = holdNextTokenResponse(authority);
    const { child, done, waitFor } = startCli(["login", "-s", url, "--no-browser"], options);
    await fetch((await waitFor(/go to:\s+(http\S+)\n/))[1]);
    await gate.reached;
    await sendSignals(child, [signal]);
    gate.release();
    await done;
    expect(await isLoginValid()).toBe(true);
  });

  test("a suspension longer than the request timeout, with the response in the socket", async () => {
    const fixture = await startWithExpiredLogin();
    const { child, done } = await startRefreshingCommand(fixture, SCALED_TIMERS);
    await sendSignals(child, ["SIGSTOP"]);
    fixture.gate.release();
    await sleep(2_200);
    child.kill("SIGCONT");
    expect([await done, await fixture.isLoginValid()]).toEqual([{ status: 0, stdout: "done\n", stderr: "" }, true]);
  });

  test("Ctrl-Z, which takes effect once the login is stored and unlocked", async () => {
    const fixture = await startWithExpiredLogin();
    const { child, done } = await startRefreshingCommand(fixture);
    await sendSignals(child, ["SIGTSTP"]);
    fixture.gate.release();
    await vi.waitFor(() => expect(readdirSync(fixture.directory)).toHaveLength(1), 10_000);
    expect(await fixture.isLoginValid()).toBe(true);
    await sendSignals(child, ["SIGCONT", "SIGCONT"]);
    expect((await done).status).toBe(0);
  });

  test("a suspension longer than the lock's stale time: no other process reuses the refresh token", async () => {
    const fixture = await startWithExpiredLogin();
    const { child, done } = await startSuspendedLockOwner(fixture);
    const { message } = await captureRejection(fixture.connectClient({ store: fixture.store, browser: undefined }));
    expect(message).toContain(`Process ${child.pid} is suspended`);
    child.kill("SIGCONT");
    expect([(await done).status, await fixture.isLoginValid()]).toEqual([0, true]);
    expect(fixture.authority.getTokenRequests("refresh_token")).toHaveLength(1);
  });

  test("a suspended refresh that resumes after a newer login", async () => {
    const fixture = await startWithExpiredLogin();
    const { child, done } = await startSuspendedLockOwner(fixture);
    const { tokens } = await logIn(fixture.url, fixture);
    child.kill("SIGCONT");
    expect([(await done).status, await fixture.getRefreshToken()]).toEqual([0, tokens.refresh]);
  });
});

describe("during a refresh,", () => {
  async function startRefreshingCall(wrapStore = (store) => store) {
    const fixture = await startOAuthFixture();
    const client = await fixture.connectClient({ store: wrapStore(fixture.store) });
    await client.listTools();
    fixture.authority.access.clear();
    const gate = holdNextTokenResponse(fixture.authority);
    const controller = new AbortController();
    const outcome = client.callTool({ name: "open" }, { signal: controller.signal }).catch((error) => error);
    await gate.reached;
    const isLoginValid = () => fixture.authority.refresh.has(fixture.getStoredLogin().tokens.refresh);
    return { ...fixture, client, gate, controller, outcome, isLoginValid };
  }

  test.each(["closed", "aborted"])(
    "close() resolves only when the tokens are stored, after a call was %s",
    async (code) => {
      const { client, gate, controller, outcome, isLoginValid } = await startRefreshingCall();
      if (code === "aborted") controller.abort();
      if (code === "aborted") await outcome;
      setTimeout(gate.release, 100);
      await client.close();
      expect([isLoginValid(), (await outcome).code]).toEqual([true, code]);
    },
  );

  test("a logout by another process is not undone", async () => {
    const { store, url, gate, outcome, authority, getStoredLogin, visitedUrls } = await startRefreshingCall();
    const [refreshed] = authority.refresh.keys();
    await store.remove(url);
    gate.release();
    await outcome;
    expect([visitedUrls.length, getStoredLogin().tokens.refresh]).toEqual([2, expect.not.stringMatching(refreshed)]);
  });

  test.each([
    ["briefly", 2, 0],
    ["until close()", 4, 1],
  ])("a store that fails %s loses neither the call nor the login", async (_, failureCount, warningCount) => {
    let remainingFailures = 0;
    const { client, gate, outcome, isLoginValid, warnings } = await startRefreshingCall((store) => ({
      ...store,
      save: (url, login) =>
        remainingFailures-- > 0
          ? Promise.reject(new Error(`Cannot insert ${login.tokens.refresh}`))
          : store.save(url, login),
    }));
    remainingFailures = failureCount;
    gate.release();
    expect(await outcome).toMatchObject({ content: [{ text: "done" }] });
    await client.close();
    expect(isLoginValid()).toBe(true);
    expect(warnings).toEqual(Array(warningCount).fill(expect.stringMatching(/not be saved.*insert \[redacted/)));
  });
});

test("two clients that share a store with no lock send a refresh token once", async () => {
  const { connectClient, authority } = await startOAuthFixture();
  const clients = [await connectClient(), await connectClient()];
  authority.access.clear();
  await Promise.all(clients.map((client) => client.listTools()));
  expect(authority.getTokenRequests("refresh_token")).toHaveLength(1);
});

test("the refresh token of a response with no usable access token is kept", async () => {
  const { connectClient, authority, getStoredLogin } = await startOAuthFixture();
  await connectClient();
  authority.access.clear();
  authority.overrides["/token"] = (_, getDefault) => ({ body: { ...getDefault().body, access_token: "a b" } });
  expect((await captureRejection(connectClient())).message).toContain("no access_token");
  expect(authority.refresh.has(getStoredLogin().tokens.refresh)).toBe(true);
});

test("a slow logout does not delete a newer login", async () => {
  const { url, store, browser, authority, getStoredLogin } = await startOAuthFixture();
  await logIn(url, { store, browser });
  const gate = createGate();
  authority.overrides["/revoke"] = (_, getDefault) => gate.blockRequest().then(getDefault);
  // Another process has another store object, and so does not share the in-process lock.
  const loggedOut = logOut(url, { store: { ...store } });
  await gate.reached;
  const { tokens } = await logIn(url, { store, browser });
  gate.release();
  await loggedOut;
  expect(getStoredLogin()?.tokens.refresh).toBe(tokens.refresh);
});
