import { execFileSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadTrace, record } from "../../src/wire/index.ts";
import { createTempDirectory } from "../support/cli.ts";

const WIRE = new URL("../../dist/wire.js", import.meta.url).href;
const LINE = { type: "line", channel: 1, from: "client", text: "hello" } as const;
const isWindows = process.platform === "win32";

test("frames are numbered, timed and labeled, in a file that only its owner can read", async () => {
  const recording = record(join(createTempDirectory(), "t.jsonl"));
  recording(LINE);
  recording.server("notes")({ type: "start", channel: 2, command: "x", args: [] });
  recording.server("notes")({ type: "stderr", channel: 2, text: "unterminated line" });
  recording.close();
  recording.close();
  expect(await loadTrace(recording.path)).toMatchObject([
    { ...LINE, seq: 1, time: expect.any(Number) },
    { seq: 2, server: "notes" },
    { seq: 3, server: "notes", text: "unterminated line" },
  ]);
  if (!isWindows) expect(statSync(recording.path).mode & 0o777).toBe(0o600);
});

test("frames reach the file while it is open", async () => {
  using recording = record(join(createTempDirectory(), "t.jsonl"));
  recording(LINE);
  await expect.poll(() => loadTrace(recording.path)).toHaveLength(1);
});

test("an existing file is never overwritten", () => {
  const path = join(createTempDirectory({ "t.jsonl": "mine", "t-2.jsonl": "" }), "t.jsonl");
  expect(() => record(path)).toThrow(/already exists\. Delete it, or record to another file/);
  using recording = record(path, { ifExists: "number" });
  expect(recording.path).toMatch(/t-3\.jsonl$/);
  expect(readFileSync(path, "utf8")).toBe("mine");
});

test("the error for a missing directory names the cause", () => {
  expect(() => record(join(createTempDirectory(), "no", "t.jsonl"))).toThrow(/its directory does not exist/);
});

test("frames are flushed when the process exits without close()", async () => {
  const cwd = createTempDirectory();
  const script = `(await import("${WIRE}")).record("t")(${JSON.stringify(LINE)}); process.exit()`;
  execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd });
  expect(await loadTrace(join(cwd, "t"))).toHaveLength(1);
});

test.skipIf(isWindows)("a write failure is reported once, and the caller continues", () => {
  const script = `
    process.on("SIGXFSZ", () => {});
    const recording = (await import("${WIRE}")).record("t", { onError: console.log });
    for (let count = 0; count < 5000; count++) recording(${JSON.stringify(LINE)});
    console.log("continued");`;
  const args = ["-c", 'ulimit -f 1; exec "$@"', "sh", process.execPath, "--input-type=module", "-e", script];
  expect(execFileSync("sh", args, { cwd: createTempDirectory(), encoding: "utf8" })).toMatch(
    /^Recording to t has stopped: .*\ncontinued\n$/,
  );
});
