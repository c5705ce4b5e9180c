import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const SCRIPT_PATH = fileURLToPath(new URL("../scripts/check-layers.mjs", import.meta.url));

/** Writes `sourceByPath` to a temporary directory, and runs the layer check on that directory. */
function checkLayers(sourceByPath: Record<string, string>) {
  using directory = mkdtempDisposableSync(join(tmpdir(), "erawire-layers-"));
  for (const [path, source] of Object.entries(sourceByPath)) {
    const filePath = join(directory.path, path);
    mkdirSync(dirname(filePath), { recursive: true });
    writeFileSync(filePath, source);
  }
  return spawnSync(process.execPath, [SCRIPT_PATH, directory.path], { encoding: "utf8" });
}

test("imports within a layer and to lower layers pass, even if two paths reach one file", () => {
  const { status, stdout, stderr } = checkLayers({
    "client/client.ts": 'import { a } from "./cache.ts";\nimport type { B } from "../util/text.ts";',
    "client/cache.ts": 'import { b } from "../util/text.ts";',
    "util/text.ts": 'import { inspect } from "node:util";',
  });
  expect([status, stderr]).toEqual([0, ""]);
  expect(stdout).toContain("3 files");
});

test.each([
  ["an import", 'import { a } from "../client/client.ts";'],
  ["a type import", 'import type { A } from "../client/client.ts";'],
  ["a dynamic import", 'await import("../client/client.ts");'],
  ["a re-export", 'export { a } from "../client/client.ts";'],
])("%s from a higher layer fails", (_, source) => {
  const { status, stderr } = checkLayers({ "client/client.ts": "", "util/text.ts": source });
  expect([status, stderr]).toEqual([1, "util/text.ts must not import client/client.ts.\n"]);
});

test("a directory that is not in LAYERS fails", () => {
  const { status, stderr } = checkLayers({ "unlisted/file.ts": "" });
  expect([status, stderr]).toEqual([1, "unlisted/file.ts: add unlisted to LAYERS.\n"]);
});

test("a cycle of type imports within one layer fails", () => {
  const { status, stderr } = checkLayers({
    "eras/a.ts": 'import type { B } from "./b.ts";',
    "eras/b.ts": 'import type { A } from "./a.ts";',
  });
  expect(status).toBe(1);
  expect(stderr).toMatch(/^Import cycle: (eras\/[ab]\.ts) -> eras\/[ab]\.ts -> \1\n$/);
});

test("an import from audit to client fails, although client is a lower layer", () => {
  const { status, stderr } = checkLayers({
    "audit/auditor.ts": 'import { a } from "../client/client.ts";',
    "client/client.ts": "",
  });
  expect([status, stderr]).toEqual([1, "audit/auditor.ts must not import client/client.ts.\n"]);
});
