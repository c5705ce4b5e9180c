import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { fileStore, logIn } from "../../src/auth/index.ts";
import { respondToMcp, startOAuthFixture } from "../auth/support.ts";
import { CLI_PATH, createTempDirectory } from "../support/cli.ts";

const LAZY_LIBRARIES = ["undici", "ajv", "oauth4webapi", "@anthropic-ai/sdk"];

/** Runs `code` in a new process, and returns the members of LAZY_LIBRARIES that its NODE_DEBUG log mentions. */
async function listLoadedLibraries(code) {
  const program = `import { connect } from ${JSON.stringify(new URL("../../dist/index.js", import.meta.url))};${code}`;
  const { stderr } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], {
    env: { ...process.env, NODE_DEBUG: "esm,module" },
    maxBuffer: 2 ** 26,
  });
  return LAZY_LIBRARIES.filter((name) => stderr.includes(`node_modules/${name}/`));
}

test("a call on stdio loads none of the lazily loaded libraries", async () => {
  const server = { command: process.execPath, args: [CLI_PATH, "demo-server"] };
  const code = `const client = await connect(${JSON.stringify(server)});
    await client.callTool({ name: "get_note", arguments: { note_id: "n1" } });
    await client.close();`;
  expect(await listLoadedLibraries(code)).toEqual([]);
});

test("the OAuth library is not loaded if the server requires no login", async () => {
  const { url, server } = await startOAuthFixture();
  server.overrides["/mcp"] = respondToMcp;
  expect(await listLoadedLibraries(`await (await connect({ url: "${url}" }, { auth: {} })).close();`)).toEqual([
    "undici",
  ]);
});

test.each([false, true])("a stored login with dpop=%s needs no OAuth request and no OAuth library", async (dpop) => {
  const { url, browser, server, authority } = await startOAuthFixture();
  const directory = createTempDirectory();
  await logIn(url, { store: fileStore(directory), browser, dpop });
  server.requests.length = authority.requests.length = 0;
  const code = `const { fileStore } = await import(${JSON.stringify(new URL("../../dist/auth.js", import.meta.url))});
    await (await connect({ url: "${url}" }, { auth: { store: fileStore(${JSON.stringify(directory)}) } })).close();`;
  expect(await listLoadedLibraries(code)).toEqual(["undici"]);
  const requests = server.requests.map(({ path, headers }) => `${path} ${headers.authorization?.split(" ")[0]}`);
  expect([...new Set(requests), ...authority.requests]).toEqual([`/mcp ${dpop ? "DPoP" : "Bearer"}`]);
});
