// The fixtures are the files that `erawire login` 0.1.0 wrote for the mock servers in support.ts. Each keeps its
// name, with ".txt" added so that the formatter does not change its bytes.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fileStore } from "../../src/auth/index.ts";
import { createTempDirectory } from "../support/cli.ts";
import { decodeJwtPart, startOAuthFixture } from "./support.ts";

function readFixture(kind) {
  const directory = new URL(`fixtures/0.1.0/${kind}/`, import.meta.url);
  const [name] = readdirSync(directory);
  const text = readFileSync(new URL(name, directory), "utf8");
  return { fileName: basename(name, ".txt"), text, login: JSON.parse(text) };
}

describe.each([
  ["authorization-code", "refresh_token"],
  ["dpop", "refresh_token"],
  ["client-credentials", "client_credentials"],
])("a 0.1.0 login of kind %s", (kind, grantType) => {
  const { fileName, text, login } = readFixture(kind);

  test("is found under its file name and loads unchanged", async () => {
    expect(await fileStore(createTempDirectory({ [fileName]: text })).load(login.server)).toEqual(login);
  });

  test("is used until it expires, and then refreshed", async () => {
    const { connectClient, url, server, authority } = await startOAuthFixture();
    const { access, refresh, renewAt, type, dpopKey } = login.tokens;
    authority.access.set(access, "read");
    authority.refresh.set(refresh, "read");
    // Only the ports differ from the fixture, and the file name that derives from one.
    const origins = { [new URL(login.server).origin]: server.origin, [login.authority.id]: authority.origin };
    const movedText = text.replace(/http:\/\/127\.0\.0\.1:\d+/g, (origin) => origins[origin] ?? origin);
    const movedName = `${createHash("sha256").update(url).digest("hex").slice(0, 32)}.json`;
    const store = fileStore(createTempDirectory({ [movedName]: movedText }));
    onTestFinished(() => vi.useRealTimers());

    vi.setSystemTime(renewAt - 1);
    const client = await connectClient({ store, browser: undefined });
    expect([server.getRequests("/mcp")[0].headers.authorization, authority.requests]).toEqual([
      `${type} ${access}`,
      [],
    ]);

    vi.setSystemTime(renewAt);
    expect((await client.callTool({ name: "open" })).content).toEqual([{ type: "text", text: "done" }]);
    const [{ form, headers }, ...otherRequests] = authority.requests;
    expect([form.grant_type, form.refresh_token, otherRequests]).toEqual([grantType, refresh, []]);
    expect(form.client_secret).toBe(login.client.secret);
    expect(headers.authorization).toBe(login.grant && `Basic ${btoa("ci:fixture-secret")}`);
    expect(headers.dpop && decodeJwtPart(headers.dpop, 0).jwk.x).toBe(dpopKey?.x);

    const saved = await store.load(url);
    expect(saved).toEqual({ ...JSON.parse(movedText), tokens: expect.objectContaining({ type }) });
    expect([saved.tokens.access, saved.tokens.dpopKey]).toEqual([[...authority.access.keys()][1], dpopKey]);
  });
});
