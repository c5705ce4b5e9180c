// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of config files
import { join } from "node:path";
import { expect, test } from "vitest";
import { resolveServer } from "../../src/cli/servers.ts";
import { createTempDirectory } from "../support/cli.ts";

async function resolveSettings(fields: object) {
  const text = JSON.stringify({ mcpServers: { one: { url: "http://127.0.0.1/mcp", ...fields } } });
  const config = join(createTempDirectory({ "mcp.json": text }), "mcp.json");
  return (await resolveServer({ server: ["one"], command: [], config })).oauth;
}

const authServerMetadataUrl = "https://login.invalid/.well-known/openid-configuration";
const redirectUri = "http://localhost:7777/oauth/callback";

test.each([
  ["VS Code", { oauth: { clientId: "app" } }, { client: { id: "app" } }],
  [
    "Claude Code",
    { oauth: { clientId: "app", callbackPort: 8080, scopes: "a b", authServerMetadataUrl } },
    { client: { id: "app" }, redirectUri: "http://localhost:8080/callback", scope: "a b", authServerMetadataUrl },
  ],
  [
    "Gemini CLI",
    {
      oauth: { enabled: true, clientId: "app", clientSecret: "s", scopes: ["a", "b"], audiences: ["api"], redirectUri },
    },
    { client: { id: "app", secret: "s" }, scope: "a b", authParams: { audience: "api" }, redirectUri },
  ],
  [
    "Cursor",
    { auth: { CLIENT_ID: "${env:UNSET_ID:-app}", CLIENT_SECRET: "s", scopes: ["a"] } },
    { client: { id: "app", secret: "s" }, scope: "a" },
  ],
  ["an unquoted id", { oauth: { clientId: 1234.5678 } }, { client: { id: "1234.5678" } }],
  ["empty values", { oauth: { clientId: "${UNSET_ID:-}", clientSecret: "", scopes: [], callbackPort: null } }, {}],
  ["a mode", { oauth: false, auth: "oauth" }, undefined],
  ["a disabled section", { oauth: { enabled: false, clientId: "app" } }, undefined],
])("the OAuth fields of %s are read", async (_, fields, expected) => {
  expect(await resolveSettings(fields)).toEqual(expected);
});

test.each([
  [{ clientId: ["app"] }, '"oauth.clientId" must be a string'],
  [{ scopes: [{}] }, '"oauth.scopes" must be a string'],
  [{ callbackPort: 70_000 }, '"oauth.callbackPort" must be a port'],
  [{ redirectUri: "callback" }, "redirectUri (--redirect-uri) must be a URL"],
  [{ clientId: "${UNSET_ID}" }, "UNSET_ID is not set"],
  [{ clientId: "app", clientSecret: "${ANTHROPIC_API_KEY}" }, "is a credential for Claude"],
])("%j is rejected", async (oauth, expected) => {
  await expect(resolveSettings({ oauth })).rejects.toThrow(expected);
});
