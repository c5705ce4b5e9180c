import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { startApi } from "../../test/bridge/setup.ts";
import { CLI_PATH, createTempDirectory } from "../../test/support/cli.ts";
import { createToolUse, getResultTexts } from "../../test/support/messages-api.ts";

const cwd = fileURLToPath(new URL("../../examples", import.meta.url));

test.each(readdirSync(cwd).filter((name) => name.endsWith(".ts")))("examples/%s runs", async (name) => {
  const api = await startApi([
    [createToolUse("get_note", { note_id: "n1" })],
    (request) => getResultTexts(request).join(),
  ]);
  const args = ["--import", "tsx", name, process.execPath, CLI_PATH, "demo-server"];
  const env = { PATH: process.env.PATH, HOME: createTempDirectory(), ...api.env };
  expect((await promisify(execFile)(process.execPath, args, { cwd, env })).stdout).toContain("Buy milk");
});
