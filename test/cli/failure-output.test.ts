// The output of a command that fails.
import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { createTempDirectory, runCli } from "../support/cli.ts";
import { createStdioServer } from "../support/scripted.ts";

const SECRET = "planted-database-phrase";

/** The secret reaches the server as a bare argument, through a placeholder in a config file. */
function callConfiguredServer(script, env = {}) {
  const { command, args } = createStdioServer("modern", script);
  const config = { mcpServers: { db: { command, args: [...args, `\${DB_PASSWORD}`] } } };
  const cwd = createTempDirectory({ "mcp.json": JSON.stringify(config) });
  return runCli(["call", "write", "-s", "db", "--config", "mcp.json"], { cwd, env: { DB_PASSWORD: SECRET, ...env } });
}

test("a secret in an error's data is redacted although it spans the truncation point", async () => {
  const script = { "tools/call": (_, io) => io.fail(1, "No", `${".".repeat(984)}${process.argv[4]}`) };
  const { status, stderr } = await callConfiguredServer(script);
  expect([status, stderr]).toEqual([3, expect.stringContaining("...[redacted")]);
  expect(stderr).not.toContain("planted");
});

test("a secret that is split by color codes is redacted in an ERAWIRE_DEBUG stack", async () => {
  const script = { "tools/call": (_, io) => io.fail(1, `Bad ${process.argv[4].replace("data", "\x1b[1mdata")}`) };
  const { stderr } = await callConfiguredServer(script, { ERAWIRE_DEBUG: "1" });
  expect(stderr).toMatch(/Bad \[redacted.*\n\s+at /);
  expect(stderr).not.toContain(SECRET);
});

test("an error's result goes to stdout once, even if the command did not print it", () => {
  const resolveSource = (path) => JSON.stringify(new URL(`../../src/${path}`, import.meta.url));
  const program = `
    import { reportFailure } from ${resolveSource("cli/exit.ts")};
    import { ErawireError } from ${resolveSource("protocol/errors.ts")};
    const error = new ErawireError("invalid_output", "No", { result: { rowCount: 3 } });
    reportFailure(error);
    reportFailure(error);`;
  const { status, stdout } = spawnSync(process.execPath, ["--input-type=module", "-e", program], { encoding: "utf8" });
  expect([status, JSON.parse(stdout)]).toEqual([3, { rowCount: 3 }]);
});
