// Logins to servers that have a private CA, and that request a client certificate.
import { once } from "node:events";
import { createSecureServer } from "node:http2";
import { expect, test } from "vitest";
import { logIn } from "../../src/auth/index.ts";
import { connect } from "../../src/index.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";
import { createCertificate } from "../support/tls-server.ts";
import { captureRejection, RESOURCE_METADATA, startOAuthFixture } from "./support.ts";

const serverIdentity = createCertificate();
const clientIdentity = createCertificate();
const tls = { ca: serverIdentity.cert, ...clientIdentity };
const machineClient = { client: { id: "ci", secret: "hunter2" }, grant: { type: "client_credentials" } } as const;

/** Both servers use HTTP/2 and request a client certificate. The MCP server requires it. */
async function startTlsFixture() {
  const hasCertificate = { server: new Set(), authority: new Set() };
  const fixture = await startOAuthFixture(async (handler, role) => {
    const options = { ca: clientIdentity.cert, requestCert: true, rejectUnauthorized: role === "server" };
    const listener = createSecureServer({ ...serverIdentity, ...options }, handler);
    const sockets = [];
    listener.on("secureConnection", (socket) => {
      sockets.push(socket);
      hasCertificate[role].add(socket.authorized);
    });
    await once(listener.listen(0, "127.0.0.1"), "listening");
    async function closeListener() {
      for (const socket of sockets) socket.destroy();
      listener.close();
    }
    return { origin: `https://127.0.0.1:${listener.address().port}`, close: closeListener };
  });
  return { ...fixture, hasCertificate };
}

test("tls.ca applies to both origins, and the client certificate only to the server's", async () => {
  const { url, authority, hasCertificate } = await startTlsFixture();
  await (await connect({ url, tls }, { auth: machineClient })).close();
  expect(authority.getRequests("/token")).toHaveLength(1);
  expect(hasCertificate).toEqual({ server: new Set([true]), authority: new Set([false]) });
});

test("login, a renewal and logout use --ca, --cert and --key", async () => {
  const { url, authority, hasCertificate } = await startTlsFixture();
  const cwd = createTempDirectory({ ca: tls.ca, cert: tls.cert, key: tls.key, secret: "hunter2" });
  const runCommand = (...args: string[]) =>
    runCli([...args, "-s", url, "--ca", "ca", "--cert", "cert", "--key", "key"], { cwd, env: { XDG_STATE_HOME: cwd } });
  const login = await runCommand(
    "login",
    "--client-credentials",
    "--client-id",
    "ci",
    "--client-secret-file",
    "secret",
  );
  expect(login).toMatchObject({ status: 0 });
  authority.access.clear();
  expect(await runCommand("call", "open")).toEqual({ status: 0, stdout: "done\n", stderr: "" });
  expect(await runCommand("logout")).toMatchObject({ status: 0, stderr: expect.stringMatching(/^Logged out/) });
  expect([authority.access.size, hasCertificate.authority]).toEqual([0, new Set([false])]);
});

test.each([
  [clientIdentity, "--ca"],
  [{ ca: tls.ca }, "--cert and --key"],
])("a failed handshake names the flag (%#)", async (partialTls, flag) => {
  const { url, store } = await startTlsFixture();
  const { code, message } = await captureRejection(logIn(url, { ...machineClient, store, tls: partialTls }));
  expect([code, message]).toEqual(["connect_failed", expect.stringContaining(flag)]);
});

test("a gateway's page for a missing client certificate names --cert", async () => {
  const { url, store, server } = await startOAuthFixture();
  const page = { status: 400, body: "<h1>No required SSL certificate was sent</h1>" };
  server.overrides["/mcp"] = server.overrides[RESOURCE_METADATA] = () => page;
  expect((await captureRejection(logIn(url, { ...machineClient, store }))).message).toContain("--cert and --key");
});
