import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { readTlsFlags } from "../../src/cli/tls.ts";
import { runCli } from "../support/cli.ts";
import { createCertificates, createMcpHandler, startTlsServer } from "./fixtures/tls-server.ts";

const PASSPHRASE = "correct horse";

test("a server with a private CA and a client certificate is called, and the key is not in the trace", async () => {
  const { url, directory: cwd, runOpenssl, readPem } = await startTlsServer(createMcpHandler("modern"));
  runOpenssl("pkey -in client.key -aes256 -passout pass:Qx7z9Kw2 -out encrypted.key");
  writeFileSync(join(cwd, "combined.pem"), readPem("client.key").trim() + readPem("client.pem"));
  const runCall = (flags: string, env?) => runCli(["call", "write", "-s", url, ...flags.split(" ")], { cwd, env });

  const runs = await Promise.all([
    runCall("--ca ca.pem --cert client.pem --key client.key --wire --record t.jsonl"),
    runCall("--ca ca.pem --cert combined.pem"),
    runCall("--ca ca.pem --cert client.pem --key encrypted.key", { ERAWIRE_KEY_PASSPHRASE: "Qx7z9Kw2" }),
  ]);
  for (const run of runs) expect(run).toMatchObject({ status: 0, stdout: "done\n" });
  expect(runs[0].stderr).toContain("HTTP/2 200 JSON");
  expect(runs[0].stderr + readFileSync(join(cwd, "t.jsonl"))).not.toContain(readPem("client.key").split("\n")[1]);
  expect(await runCall("--cert combined.pem")).toMatchObject({ status: 3, stderr: expect.stringContaining("--ca") });
});

test("the TLS flags are rejected for a stdio server", async () => {
  const { status, stderr } = await runCli(["tools", "-s", "demo", "--ca", "ca.pem"]);
  expect([status, stderr]).toEqual([2, expect.stringContaining("apply only to an HTTP server")]);
});

test.each([
  [{ ca: "missing.pem" }, /^Cannot read --ca \S+missing.pem: there is no such file/],
  [{ ca: "." }, /^Cannot read --ca \S+: it is a directory/],
  [{ ca: "ca.der" }, /^--ca \S+ca.der contains no PEM certificate/],
  [{ ca: "ca.key" }, /^--ca \S+ca.key contains no PEM certificate/],
  [{ ca: "truncated.pem" }, /^Certificate 2 in --ca \S+ is not valid PEM/],
  [{ key: "client.key" }, /^--key requires --cert/],
  [{ cert: "client.pem" }, /contains no PEM private key. Pass the key with --key/],
  [{ cert: "client.pem", key: "client.pem" }, /^--key \S+ contains no PEM private key/],
  [{ cert: "client.pem", key: "server.key" }, /server.key does not match the first certificate in --cert/],
  [{ cert: "client.pem", key: "truncated.key" }, /truncated.key is not a valid PEM key/],
  [{ cert: "client.pem", key: "encrypted.key" }, /is encrypted. Set ERAWIRE_KEY_PASSPHRASE/],
])("%j is rejected with %s", (fileNames, expectedMessage) => {
  const { directory, runOpenssl, readPem } = createCertificates();
  runOpenssl("x509 -in ca.pem -outform der -out ca.der");
  runOpenssl("pkey -in client.key -aes256 -passout pass:Qx7z9Kw2 -out encrypted.key");
  writeFileSync(join(directory, "truncated.pem"), readPem("ca.pem") + readPem("server.pem").slice(0, 200));
  writeFileSync(join(directory, "truncated.key"), readPem("client.key").slice(0, 60));
  const flags = Object.fromEntries(Object.entries(fileNames).map(([flag, name]) => [flag, join(directory, name)]));
  expect(() => readTlsFlags(flags)).toThrow(expectedMessage);
});

test("the error for a wrong passphrase names the variable and not its value", () => {
  const { directory, runOpenssl } = createCertificates();
  runOpenssl("pkey -in client.key -aes256 -passout pass:Qx7z9Kw2 -out encrypted.key");
  vi.stubEnv("ERAWIRE_KEY_PASSPHRASE", PASSPHRASE);
  onTestFinished(() => void vi.unstubAllEnvs());
  const flags = { cert: join(directory, "client.pem"), key: join(directory, "encrypted.key") };
  expect(() => readTlsFlags(flags)).toThrow(/encrypted.key cannot be decrypted with ERAWIRE_KEY_PASSPHRASE\.$/);
});

test.each(["\r\n", "\r"])("a byte order mark, text between blocks and the terminator %j are accepted", (terminator) => {
  const { directory, readPem } = createCertificates();
  const path = join(directory, "windows.pem");
  const pem = `\ufeff${readPem("client.pem")}Bag Attributes: é\n${readPem("client.key")}`;
  writeFileSync(path, pem.replaceAll("\n", terminator));
  const { cert, key } = readTlsFlags({ cert: path });
  expect([cert, key]).toEqual(["client.pem", "client.key"].map(readPem));
});
