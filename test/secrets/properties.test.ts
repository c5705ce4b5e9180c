import { generateKeyPairSync, hash } from "node:crypto";
import { inspect } from "node:util";
import { lintSource } from "@secretlint/core";
import { creator as preset } from "@secretlint/secretlint-rule-preset-recommend";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatTrace } from "../../src/wire/index.ts";
import { JSON_TYPE, SSE } from "../support/frames.ts";
import { captureRejection, openClient, startHttpServer } from "../support/scripted.ts";
import { createLine, encodeCall, encodeResult, joinText, recordEvents, splitIntoChunks } from "./support.ts";

const END = { type: "end", by: "server" };
const createStart = (fields) => ({ type: "start", command: "server", args: [], ...fields });
const createRequest = (fields) => ({ type: "request", method: "POST", url: "https://a.test/", headers: {}, ...fields });
const createResponse = (headers) => ({ type: "response", status: 200, headers });
const encodeBase64 = (text) => Buffer.from(text).toString("base64");

/** No encoding changes the markers, so either one in a trace is a leak, even of a part of the secret. */
const MARKERS = /Zq1|x7W/;
const createSecrets = (characters) =>
  fc.string({ unit: fc.constantFrom(...characters), maxLength: 12 }).map((text) => `Zq1${text}x7W`);
const PRINTABLE = [...Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index)), ..."é😀\t \"'\\"];
/** Every printable character, except those that end a value in the syntax under test. */
const createSecretsWithout = (delimiters) =>
  createSecrets(PRINTABLE.filter((character) => !delimiters.includes(character)));

const CARRIERS = [
  (text) => [createLine(encodeResult(text))],
  (text) => [createLine(encodeResult(JSON.stringify({ text })))],
  (text, size) => splitIntoChunks("stderr", `${text}\n`, size),
  (text, size) => [createResponse(SSE), ...splitIntoChunks("body", `data: ${encodeResult(text)}\n\n`, size), END],
  (text, size) => [createResponse(JSON_TYPE), ...splitIntoChunks("body", encodeResult(text), size), END],
];
const embedInText = (format) => (secret, createEvents) => createEvents(format(secret));

test.each([
  ["an authorization header", " \t", (secret) => [createRequest({ headers: { authorization: `Bearer ${secret}` } })]],
  [
    "Basic credentials",
    "\t",
    (secret) => [createRequest({ headers: { authorization: `Basic ${encodeBase64(`me:${secret}`)}` } })],
  ],
  ["a cookie", ";", (secret) => [createRequest({ headers: { cookie: `a=1; sid=${secret}` } })]],
  ["an OAuth form", "", (code) => [createRequest({ body: String(new URLSearchParams({ a: "1", code })) })]],
  ["a variable", "", (secret) => [createStart({ env: { DB_PASSWORD_ROOT: secret } })]],
  ["an argument", "", (secret) => [createStart({ args: ["--api-key", secret] })]],
  ["a tool argument", "", (token) => [createLine(encodeCall({ token }))]],
  ["a JSON member in text", "", embedInText((secret) => JSON.stringify({ Api_Key: secret }, null, 2))],
  ["a .env file", "#=-&/", embedInText((secret) => `A=1\nDB_PASSWORD=${secret}\nB=2`)],
  ["a quoted variable", "", embedInText((secret) => `export TOKEN=${JSON.stringify(secret)}`)],
  ["a quoted YAML value", "'", embedInText((secret) => `db:\n  password: '${secret}'`)],
  ["a YAML value", "#=", embedInText((secret) => `db:\n  password: ${secret}\n  port: 1`)],
  ["a query", "", embedInText((token) => `GET /a?${new URLSearchParams({ token, page: "2" })}`)],
  ["a URL's password", "", embedInText((secret) => `postgres://me:${encodeURIComponent(secret)}@db/app`)],
  ["a connection string", ";", embedInText((secret) => `Server=db;Password=${secret};Encrypt=true`)],
])("a secret in %s is redacted there and at a later occurrence", async (_, delimiters, embedSecret) => {
  const carriers = fc.constantFrom(...CARRIERS);
  const sizes = fc.integer({ min: 1, max: 40 });
  const property = fc.property(
    createSecretsWithout(delimiters),
    carriers,
    carriers,
    sizes,
    (secret, first, second, size) => {
      const sourceEvents = embedSecret(secret, (text) => first(text, size));
      const echo = second(`rejected ${secret}!`, size).map((event) => ({ ...event, channel: 2 }));
      expect(formatTrace(recordEvents([...sourceEvents, ...echo]))).not.toMatch(MARKERS);
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 100 });
});

test("a configured secret is in no error, warning or log message", async () => {
  let tools = [];
  const server = await startHttpServer("modern", {
    "tools/list": () => ({ tools }),
    "tools/call": ({ arguments: { echo } }, io) => {
      io.stream();
      const params = { level: "error", data: { text: JSON.stringify({ echo }) } };
      io.write(JSON.stringify({ jsonrpc: "2.0", method: "notifications/message", params }));
      io.fail(1, `rejected ${echo}`, { url: `/?q=${encodeURIComponent(echo)}`, count: 1 });
    },
  });
  const property = fc.asyncProperty(createSecretsWithout(""), async (echo) => {
    const logs = [];
    // The client warns of a duplicate tool, and quotes its name.
    tools = [echo, echo, "write"].map((name) => ({ name, inputSchema: { type: "object" } }));
    const options = { secrets: [echo], logLevel: "debug", onLog: (log) => logs.push(log) };
    const { client, warnings } = await openClient(server, options);
    await client.listTools();
    const error = await captureRejection(client.callTool({ name: "write", arguments: { echo } }));
    expect([error.rpc.data, logs.length, warnings.length]).toEqual([{ url: "/?q=[redacted]", count: 1 }, 1, 1]);
    expect(inspect([error, logs, warnings], { depth: null })).not.toMatch(MARKERS);
  });
  await fc.assert(property, { seed: 13, numRuns: 25 });
});

test("traffic with no secret is recorded byte for byte", async () => {
  const words = fc.constantFrom(
    "token",
    "password",
    "api_key=cfg.api_key",
    "Bearer",
    "123456",
    "\\",
    "%41",
    '"',
    "a:b",
  );
  const texts = fc.array(fc.oneof(words, fc.string({ unit: "grapheme" }), fc.json())).map((parts) => parts.join(" | "));
  const property = fc.property(
    texts,
    fc.constantFrom(...CARRIERS),
    fc.integer({ min: 1, max: 40 }),
    (text, createEvents, size) => {
      const events = createEvents(text, size);
      const frames = recordEvents(events, { secrets: ["123456", 'p@ "w!', "Zq1-absent-x7W"] });
      expect(joinText(frames)).toBe(joinText(events));
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 300 });
});

test("secretlint finds generated credentials in the traffic, and none in the trace", async () => {
  let seed = 0;
  const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const HEX = "0123456789abcdef";
  const generateString = (length, alphabet = `${LETTERS}0123456789`) =>
    Array.from({ length }, () => alphabet[hash("sha256", String(++seed), "buffer")[0] % alphabet.length]).join("");
  const credentials = [
    ...Object.entries({
      ghp: 36,
      github_pat: 82,
      npm: 36,
      gsk: 52,
      lin_api: 40,
      shpat: 32,
      sk_live: 24,
      vcp: 24,
      dckr_pat: 27,
      figd: 40,
      glc: 40,
    }).map(([prefix, length]) => `${prefix}_${generateString(length)}`),
    `hf_${generateString(34, LETTERS)}`,
    `ntn_${generateString(11, "0123456789")}${generateString(35)}`,
    `cfut_${generateString(40)}${generateString(8, HEX)}`,
    `dapi${generateString(32, HEX)}`,
    `glpat-${generateString(20)}`,
    `hvs.${generateString(95)}`,
    `xoxb-${generateString(12, "0123456789")}-${generateString(24)}`,
    `tskey-auth-${generateString(12)}-${generateString(32)}`,
    `sk-ant-api03-${generateString(93)}AA`,
    `sk-proj-${generateString(74)}${btoa("OpenAI")}${generateString(74)}`,
    `SG.${generateString(22)}.${generateString(43)}`,
    `AWS_SECRET_ACCESS_KEY=${generateString(40)}`,
    `https://hooks.slack.com/services/T${generateString(8)}/B${generateString(8)}/${generateString(24)}`,
    generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs8", format: "pem" }),
  ];
  const urls = ["https", "postgres", "mysql", "mongodb"].map(
    (scheme) => `${scheme}://admin:${generateString(16)}@db.a.test/app`,
  );
  const findLeaks = async (content) => {
    const config = { rules: [{ id: "@secretlint/secretlint-rule-preset-recommend", rule: preset }] };
    const source = { content, filePath: "trace.txt", contentType: "text" };
    const { messages } = await lintSource({ source, options: { config } });
    // secretlint reports whatever is between ":" and "@" in a URL, even a placeholder.
    const findings = messages.map(({ range }) => content.slice(...range));
    return findings.filter((finding) => !/:\/\/admin:__redacted_\d+__@/.test(finding));
  };
  for (const credential of [...credentials, ...urls]) {
    const text = `found ${credential} here`;
    expect(await findLeaks(text), credential).not.toEqual([]);
    const trace = CARRIERS.map((createEvents) => formatTrace(recordEvents(createEvents(text, 7)))).join("");
    expect(await findLeaks(trace), credential).toEqual([]);
    expect(trace).not.toContain(credential.match(/[A-Za-z\d]{16,}/)[0]);
  }
});
