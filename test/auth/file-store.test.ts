import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { acquireLock } from "../../src/auth/file-lock.ts";
import { fileStore, type Login, loginFolder } from "../../src/auth/index.ts";
import { createTempDirectory } from "../support/cli.ts";
import { captureRejection } from "./support.ts";

vi.mock("node:fs/promises", { spy: true });

const idleSignal = new AbortController().signal;
const login: Login = {
  version: 1,
  server: "a",
  resource: "a",
  authority: { id: "i", metadata: { issuer: "i", token_endpoint: "t" } },
  client: { kind: "dynamic", id: "c" },
  scopes: [],
  tokens: { type: "Bearer", access: "hunter2" },
};

async function createStoreWithTwoLogins() {
  const directory = join(createTempDirectory(), "erawire", "logins");
  const store = fileStore(directory);
  await store.save("a", login);
  const path = join(directory, readdirSync(directory)[0]);
  await store.save("b", login);
  return { directory, store, path };
}

test("loginFolder follows each platform's convention", () => {
  expect(loginFolder({}, "linux", "/h")).toBe(join("/h/.local/state/erawire/logins"));
  expect(loginFolder({}, "darwin", "/h")).toBe(join("/h/Library/Application Support/erawire/logins"));
  expect(loginFolder({ LOCALAPPDATA: "/l" }, "win32", "/h")).toBe(join("/l/erawire/logins"));
  expect(loginFolder({ XDG_STATE_HOME: "/x" }, "darwin", "/h")).toBe(join("/x/erawire/logins"));
});

test.skipIf(process.platform === "win32")("only the owner can read a login", async () => {
  const { directory, path } = await createStoreWithTwoLogins();
  expect([directory, path].map((target) => statSync(target).mode & 0o777)).toEqual([0o700, 0o600]);
});

test.each([
  ["", "is corrupt"],
  ['{"tokens": hunter2', "is corrupt"],
  [JSON.stringify({ ...login, client: null }), "is corrupt"],
  [JSON.stringify({ ...login, tokens: { access: "hunter2\r\nx: y" } }), "is corrupt"],
  [JSON.stringify({ ...login, settings: { scope: 1 } }), "is corrupt"],
  ['{"version": 2}', "has format version 2"],
])("an invalid file is reported by path, is not quoted, and affects no other login (%#)", async (text, expected) => {
  const { store, path } = await createStoreWithTwoLogins();
  writeFileSync(path, text);
  const { message } = await captureRejection(store.load("a"));
  expect(message).toContain(`${path} ${expected}`);
  expect(message).not.toContain("hunter2");
  expect(await store.load("b")).toEqual(login);
});

test("a file with a BOM and CRLF line endings loads", async () => {
  const { store, path } = await createStoreWithTwoLogins();
  writeFileSync(path, `\ufeff${readFileSync(path, "utf8").replaceAll("\n", "\r\n")}`);
  expect(await store.load("a")).toEqual(login);
});

test("ENOSPC during a write leaves every login unchanged", async () => {
  const { store, directory } = await createStoreWithTwoLogins();
  vi.mocked(writeFile).mockImplementationOnce(async (path, text) => {
    writeFileSync(String(path), String(text).slice(0, 20));
    throw Object.assign(new Error("no space left on device"), { code: "ENOSPC" });
  });
  expect((await captureRejection(store.save("a", { ...login, scopes: ["new"] }))).message).toContain(
    "the disk is full",
  );
  expect([await store.load("a"), await store.load("b"), readdirSync(directory).length]).toEqual([login, login, 2]);
});

test.each(["exited", "unreachable"])(
  "the lock is exclusive after the eviction of an owner that is %s",
  async (ownerState) => {
    const directory = createTempDirectory();
    const path = join(directory, "lock");
    const owner =
      ownerState === "exited" ? `${spawnSync(process.execPath, ["-v"]).pid},${hostname()},x` : "1,elsewhere,x";
    mkdirSync(path);
    writeFileSync(join(path, owner), "");
    if (ownerState === "unreachable") utimesSync(join(path, owner), 1, 1);

    let holderCount = 0;
    const holdLock = async () => {
      const release = await acquireLock(path, idleSignal);
      expect(++holderCount).toBe(1);
      await setImmediate();
      holderCount--;
      await release();
    };
    await Promise.all(Array.from({ length: 12 }, holdLock));
    expect(readdirSync(directory)).toEqual([]);
  },
);

test.runIf(process.platform === "linux")("a lock whose owner's process id has been reused is acquired", async () => {
  const path = join(createTempDirectory({ [`lock/${process.pid},${hostname()},x,1`]: "" }), "lock");
  const release = await acquireLock(path, AbortSignal.timeout(10_000));
  expect(readdirSync(path)).toEqual([expect.not.stringContaining(",x,")]);
  await release();
});

test("waiting for a lock can be cancelled", async () => {
  const { store } = await createStoreWithTwoLogins();
  const waitForLock = () => captureRejection(store.lock("a", async () => {}, AbortSignal.abort()));
  expect((await store.lock("a", waitForLock, idleSignal)).code).toBe("aborted");
});
