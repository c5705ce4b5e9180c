// `open` is mocked and BROWSER is a script, so these tests start no browser.
import { EventEmitter } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import open from "open";
import { afterEach, expect, test, vi } from "vitest";
import { openBrowser } from "../../src/cli/browser.ts";
import { createTempDirectory } from "../support/cli.ts";

vi.mock("open", () => ({ default: vi.fn() }));
afterEach(() => {
  vi.unstubAllEnvs();
  vi.resetAllMocks();
});

const url = new URL("https://a.test/login?a=1&b=$(x);c=d e");

test.skipIf(process.platform === "win32")("BROWSER receives the URL as its only argument", async () => {
  const script = join(createTempDirectory({ "my browser": '#!/bin/sh\necho "$# $1" > "$0.out"\n' }), "my browser");
  chmodSync(script, 0o755);
  vi.stubEnv("BROWSER", script);
  expect(await openBrowser(url)).toBe(true);
  await vi.waitFor(() => expect(readFileSync(`${script}.out`, "utf8")).toBe(`1 ${url.href}\n`), 10_000);
  expect(open).not.toHaveBeenCalled();
});

test("openBrowser returns false if BROWSER does not exist", async () => {
  vi.stubEnv("BROWSER", join(createTempDirectory(), "missing"));
  expect(await openBrowser(url)).toBe(false);
});

test.each([
  [0, true],
  [3, false],
  [null, true],
])("without BROWSER, openBrowser maps the launcher's exit code %s to %s", async (exitCode, expected) => {
  vi.stubEnv("BROWSER", undefined);
  vi.mocked(open).mockImplementation(async () => {
    const launcher = Object.assign(new EventEmitter(), { exitCode: null });
    if (exitCode !== null) setImmediate(() => Object.assign(launcher, { exitCode }).emit("exit", exitCode));
    return launcher;
  });
  expect(await openBrowser(url)).toBe(expected);
  expect(open).toHaveBeenCalledExactlyOnceWith(url.href);
});
