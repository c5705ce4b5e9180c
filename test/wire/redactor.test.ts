import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Tracer } from "../../src/wire/index.ts";
import { JSON_TYPE, SSE } from "../support/frames.ts";

const SECRET = "pl4nted-Qx7z9Kw2";

function recordEvents(events, options = {}) {
  const frames = [];
  const tracer = new Tracer((frame) => frames.push(frame), options);
  for (const event of events) tracer.observer()({ channel: 1, ...event });
  tracer.flush();
  return frames;
}

const createStart = (env, args = []) => ({ type: "start", command: "server", args, env });
const createPost = (fields) => ({ type: "request", method: "POST", url: "https://a.test/mcp", headers: {}, ...fields });
const createLine = (text) => ({ type: "line", from: "server", text });
const createResponse = (headers) => ({ type: "response", status: 200, headers });
const splitIntoEvents = (type, text, size = 1) =>
  text.match(new RegExp(`.{1,${size}}`, "gsu")).map((chunk) => ({ type, text: chunk }));
const END = { type: "end", by: "server" };

test.each([
  ["a secret's name", createStart({ API_KEY: SECRET })],
  ["a name that does not indicate a secret", createStart({ WIDGET: SECRET })],
  ["a name that begins like a header's", createStart({ MCP_WIDGET: SECRET })],
  ["a connection string", createStart({ CONNECTION_STRING: `Server=db; User Id=me; Password=${SECRET};` })],
  ["JSON in a variable", createStart({ HEADERS: `{"X-Api-Key": "${SECRET}", "Version": "1"}` })],
  ["a database URL", createStart({ DATABASE_URL: `postgres://me:${SECRET}@db/app` })],
  ["a flag", createStart({}, ["--api-key", SECRET])],
  ["a flag with =", createStart({}, [`--token=${SECRET}`])],
  ["a variable for docker", createStart({}, ["-e", `GITHUB_PAT=${SECRET}`])],
  ["a variable of any name for docker", createStart({}, ["-e", `WIDGET=${SECRET}`])],
  ["a shell command", createStart({}, ["-c", `API_KEY=${SECRET} exec server`])],
  ["a flag in a shell command", createStart({}, ["-c", `exec server --api-key ${SECRET}`])],
  ["a flag with one dash", createStart({}, ["-token", SECRET])],
  ["a user and a password", createStart({}, ["-u", "root", "-p", SECRET])],
  ["a header for mcp-proxy", createStart({}, ["--headers", "X-Widget", SECRET])],
  ["a numbered variable", createStart({ API_TOKEN_2: SECRET })],
  ["Java's options", createStart({ JAVA_OPTS: `-Xmx1g -Ddb.password=${SECRET}` })],
  ["a scheme in JSON", createStart({ HEADERS: `{"Authorization": "Basic ${SECRET}", "Version": "1"}` })],
  ["JSON inside JSON", createStart({}, [JSON.stringify(JSON.stringify({ dbPassword: SECRET }))])],
  [
    "a URL with members after its host",
    createStart({ DATABASE_URL: `sqlserver://db:1433;user=sa;password=${SECRET}` }),
  ],
  ["a URL whose user is an address", createStart({ MAIL: `imaps://me@a.test:${SECRET}@a.test` })],
  ["a URL's user alone", createStart({ REMOTE: `https://${SECRET}@a.test/repo` })],
  ["a data source for Go", createStart({}, [`root:${SECRET}@tcp(db:3306)/app`])],
  ["a Basic user alone", createPost({ headers: { authorization: `Basic ${btoa(`${SECRET}:`)}` } })],
  ["a list of variables in a result", createLine(JSON.stringify({ text: JSON.stringify({ BRAVE_API_KEY: SECRET }) }))],
  ["a query of any name", createPost({ url: `https://a.test/mcp?widget=${SECRET}` })],
  ["a header for a bridge", createStart({}, ["--header", `Authorization: Bearer ${SECRET}`])],
  ["a URL as an argument", createStart({}, [`https://a.test/?key=${SECRET}`])],
  ["a bearer token", createPost({ headers: { authorization: `Bearer ${SECRET}` } })],
  ["Basic credentials", createPost({ headers: { authorization: `Basic ${btoa(`me:${SECRET}`)}` } })],
  ["a header of any name", createPost({ headers: { "x-widget": SECRET } })],
  ["a header with a scheme", createPost({ headers: { "x-widget": `Token ${SECRET}` } })],
  ["a cookie", createPost({ headers: { cookie: `a=1; sid=${SECRET}` } })],
  [
    "a cookie being set",
    createResponse({ "set-cookie": `a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT, sid=${SECRET}; Path=/` }),
  ],
  ["a query", createPost({ url: `https://a.test/mcp?x=1&api_key=${SECRET}` })],
  ["a URL's user part", createPost({ url: `https://me:${SECRET}@a.test/mcp` })],
  ["a redirect", createResponse({ location: `http://127.0.0.1/callback?code=${SECRET}&iss=x` })],
  ["a token request", createPost({ body: `grant_type=authorization_code&code_verifier=${SECRET}` })],
  ["a tool's result", createLine(JSON.stringify({ text: JSON.stringify({ access_token: SECRET }) }))],
])("a secret in %s is redacted there and wherever it reappears", (_, event) => {
  const frames = recordEvents([event, createLine(`The key is ${SECRET}.`)]);
  expect(JSON.stringify(frames)).not.toContain(SECRET);
  expect(frames.at(-1).text).toMatch(/^The key is __redacted_\d+__\.$/);
});

test("keys are detected by their format, in a URL's path and in any text", () => {
  const keys = ["ZjA3b2M4LTk1ZDItNGE1Yi04", `sk-ant-api03-${"aB3".repeat(10)}`, `ghp_${"a1".repeat(18)}`];
  const text = JSON.stringify(
    recordEvents([createPost({ url: `https://a.test/s/${keys[0]}/mcp` }), createLine(keys.join(" "))]),
  );
  for (const key of keys) expect(text).not.toContain(key);
});

test.each([
  ["p@ss/w0rd!", (key) => createStart({ DATABASE_URL: `postgres://me:${key}@db/app` })],
  ["abc1", (key) => createStart({ DATABASE_URL: `postgres://db/app?password=${key}` })],
  ["a1b2c3d4e5f6a7b8c9d0e1f2", (key) => createStart({ LOGIN_SESSION_ID: key })],
  ["a1b2c3d4e5f6a7b8c9d0e1f2", (key) => createStart({}, [`--url=wss://a.test/v2/${key}`])],
  [
    "XyZabcDEFghiJKLmnoPQRs7u",
    (key) => createStart({ BASE: "https://a.test/", HOOK: `https://a.test/services/${key}` }),
  ],
  ["eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2lnbmF0dXJl", (key) => createPost({ url: `https://a.test/${key}/mcp` })],
])("%s is redacted where it was configured (%#)", (key, event) => {
  expect(JSON.stringify(recordEvents([event(key)]))).not.toContain(key.slice(-4));
});

test("each server at one origin may have a key in its path", () => {
  const frames = [];
  const tracer = new Tracer((frame) => frames.push(frame));
  for (const name of ["a", "b"])
    tracer.observer(name)({ channel: 1, ...createPost({ url: `https://a.test/${name}1b2c3d4e5f6a7b8c9d0e1f2/mcp` }) });
  expect(JSON.stringify(frames)).not.toContain("1b2c3");
});

test("a member name that equals a secret, and a cookie value that is a common word, are not redacted in text", () => {
  const frames = recordEvents([
    createStart({ DB_PASSWORD: "content" }),
    createPost({ headers: { cookie: "lang=english" } }),
    createLine('{"content":"english, http://localhost:3000?to=me@a.test"}'),
    createLine('bad password "content": denied'),
  ]);
  expect(frames[2].text).toBe('{"content":"english, http://localhost:3000?to=me@a.test"}');
  expect(frames[3].text).not.toContain("content");
});

test("a cookie is redacted whole in its header, and elsewhere only if it may be a credential", () => {
  const cookies = 'tz=Europe/Berlin; Expires=Wed, 21 Oct 2099 07:28:00 GMT, ids=a,b; Path=/, JSESSIONID="node-1.17"';
  const [, response, line] = recordEvents([
    createPost({}),
    createResponse({ "set-cookie": cookies }),
    createLine("Europe/Berlin a,b node-1.17"),
  ]);
  expect(response.headers["set-cookie"]).toBe(
    "tz=__redacted_1__; Expires=Wed, 21 Oct 2099 07:28:00 GMT, ids=__redacted_2__; Path=/, JSESSIONID=__redacted_3__",
  );
  expect(line.text).toBe("Europe/Berlin a,b __redacted_3__");
});

test("a session id that is later copied to a cookie stays the same in every request", () => {
  const request = createPost({ headers: { "mcp-session-id": SECRET } });
  const [first, , second] = recordEvents([request, createResponse({ "set-cookie": `route=${SECRET}` }), request]);
  expect(second.headers).toEqual(first.headers);
});

test("placeholders are consistent and distinct, and the scheme and parameter names are preserved", () => {
  const [first, second, line] = recordEvents([
    createPost({ headers: { authorization: `Bearer ${SECRET}` } }),
    createPost({
      headers: { authorization: "Bearer another-token" },
      body: `grant_type=refresh_token&refresh_token=${SECRET}`,
    }),
    createLine(SECRET),
  ]);
  expect(first.headers.authorization).toBe(`Bearer ${line.text}`);
  expect(second.body).toBe(`grant_type=refresh_token&refresh_token=${line.text}`);
  expect(second.headers.authorization).toMatch(/^Bearer __redacted_\d+__$/);
  expect(second.headers.authorization).not.toBe(first.headers.authorization);
});

describe("a secret of any characters", () => {
  const escapeJson = (text) => JSON.stringify(text).slice(1, -1);
  const escapeJsonAscii = (text) =>
    escapeJson(text).replace(/[^ -~]|[<>&]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const encodings = [
    String,
    escapeJson,
    escapeJsonAscii,
    (text) => escapeJson(escapeJson(text)),
    (text) => escapeJson(escapeJsonAscii(text)),
    (text) => escapeJson(text).replaceAll("/", "\\/"),
    encodeURIComponent,
    (text) => encodeURIComponent(encodeURIComponent(text)),
    (text) => encodeURIComponent(text).replace(/%../g, (code) => code.toLowerCase()),
    (text) => new URLSearchParams({ a: text }).toString().slice(2),
  ];
  const secrets = fc
    .string({ unit: fc.constantFrom(...'ab9 /\\"+=&%<é😀\t$.*('), maxLength: 12 })
    .map((text) => `Zq1${text}x7W`);

  test.each([
    ["stderr", [], []],
    ["body", [createResponse(SSE)], [END]],
    ["body", [createResponse(JSON_TYPE)], [END]],
  ])("is redacted in any encoding and any chunks of %s (%#)", async (type, before, after) => {
    await fc.assert(
      fc.property(secrets, fc.constantFrom(...encodings), fc.integer({ min: 1, max: 9 }), (secret, encode, size) => {
        const text = `one\ntwo ${encode(secret)} three\n${encode(secret)}`;
        const frames = recordEvents([...before, ...splitIntoEvents(type, text, size), ...after], { secrets: [secret] });
        expect(frames.map((frame) => frame.text ?? "").join("")).toBe("one\ntwo __redacted_1__ three\n__redacted_1__");
      }),
      { seed: 1, numRuns: 100 },
    );
  });
});

test("a token is redacted in the header and the chunks that precede the member that identifies it", () => {
  const body = JSON.stringify(
    { note: `issued ${SECRET}`, token_type: "Bearer", refresh_token: "short", access_token: SECRET },
    null,
    2,
  );
  const frames = recordEvents([
    createPost({ purpose: "oauth" }),
    createResponse({ ...JSON_TYPE, "x-debug": SECRET }),
    ...splitIntoEvents("body", body),
    END,
  ]);
  expect(frames.map(({ type }) => type)).toEqual(["request", "response", "body", "end"]);
  expect(JSON.stringify(frames)).not.toMatch(new RegExp(`${SECRET}|short`));
  expect(JSON.parse(frames[2].text)).toMatchObject({
    token_type: "Bearer",
    access_token: frames[1].headers["x-debug"],
  });
});

test("a secret that Claude repeats in fragments is redacted, and other blocks keep their fragments", () => {
  const formatEvent = (type, delta?) => `event: ${type}\ndata: ${JSON.stringify({ type, index: 0, delta })}\n\n`;
  const formatBlock = (...texts) =>
    texts.map((text) => formatEvent("content_block_delta", { type: "text_delta", text })).join("") +
    formatEvent("content_block_stop");
  const stream = formatBlock("Hel", "lo") + formatBlock('It is "', SECRET.slice(0, 5), SECRET.slice(5), '".');
  const frames = recordEvents(
    [createPost({ purpose: "claude" }), createResponse(SSE), ...splitIntoEvents("body", stream, 9), END],
    {
      secrets: [SECRET],
    },
  );
  expect(frames.map((frame) => frame.text ?? "").join("")).toBe(
    formatBlock("Hel", "lo") + formatBlock('It is "__redacted_1__".', "", "", ""),
  );
});

test("a token response in a form is redacted", () => {
  expect(
    JSON.stringify(recordEvents([createResponse({}), { type: "body", text: `access_token=${SECRET}&scope=a` }, END])),
  ).not.toContain(SECRET);
});

test("each line of a private key is redacted", () => {
  const key = `-----BEGIN KEY-----\n${"MIIE".repeat(16)}\n${"Zz9+".repeat(2000)}\n-----END KEY-----\n`;
  const frames = recordEvents([
    createStart({ PRIVATE_KEY: key }),
    createLine(JSON.stringify(key)),
    ...splitIntoEvents("stderr", key, 50),
  ]);
  expect(JSON.stringify(frames)).not.toMatch(/MIIE|Zz9/);
});

test("a base64 mirror header still matches the redacted body", () => {
  const encodeHeader = (text) => `=?base64?${Buffer.from(text).toString("base64")}?=`;
  const [frame] = recordEvents(
    [createPost({ headers: { "mcp-param-q": encodeHeader(`é ${SECRET}`) }, body: `é ${SECRET}` })],
    {
      secrets: [SECRET],
    },
  );
  expect(frame.headers["mcp-param-q"]).toBe(encodeHeader(frame.body));
  expect(frame.body).not.toContain(SECRET);
});

test("redacting a numeric secret keeps JSON valid and longer numbers unchanged", () => {
  const [, { text }] = recordEvents([createStart({ PIN: "482913" }), createLine('{"pin":482913,"other":14829135}')]);
  expect(JSON.parse(text)).toEqual({ pin: expect.any(Number), other: 14829135 });
  expect(text).not.toContain(":482913");
});

test("non-secret settings do not alter messages", () => {
  const env = {
    DEBUG: "1",
    NODE_ENV: "production",
    AUTH_ENABLED: "true",
    MAX_TOKENS: "100000",
    AWS_REGION: "ap-southeast-2",
    MODEL: "claude-sonnet-5-6",
    WORKSPACE: "/home/me/my-project-2027",
    GOOGLE_APPLICATION_CREDENTIALS: "/home/me/key.json",
    BASE_URL: "https://api.example.com/v1",
    GREETING: "Hello there, world",
    SERVE: "streamable-http",
    DISABLE: "delete_repository,create_issue",
    JIRA_PROJECT_KEY: "PLATFORM",
    SSH_KEY: "/home/me/id_rsa",
    BQ_DATASET: "sales_data_2027",
    SERVER: "db01.internal.a.test",
    INCLUDE: "src/**/*.test.ts",
    SINCE: "2027-01-02T00:00:00Z",
    LANG: "en_US.UTF-8",
    TERM: "xterm-256color",
  };
  const weakSecrets = { DB_PASSWORD: "password", API_KEY: "id", PGPASSWORD: "postgres", TOKEN: "results" };
  const text = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    result: { env, password: 1, about: "postgres and search_results" },
  });
  const [startFrame, line] = recordEvents([
    createStart({ ...env, ...weakSecrets }, ["--no-auth", env.WORKSPACE]),
    createLine(text),
  ]);
  expect(line.text).toBe(text);
  expect(startFrame.env).toMatchObject(env);
  for (const name of Object.keys(weakSecrets)) expect(startFrame.env[name]).toMatch(/^__redacted/);
});

test("a cookie with many backslashes does not cause excessive backtracking", () => {
  const text = '\\\\\\"'.repeat(5_000);
  const [, line] = recordEvents([
    createResponse({ "set-cookie": `a=${'\\"'.repeat(100)}${"\\".repeat(100)}!` }),
    createLine(text + "\\".repeat(5_000)),
  ]);
  expect(line.text).toHaveLength(25_000);
});

test("the protocol's own headers are not redacted", () => {
  const headers = {
    accept: "application/json,text/event-stream",
    "content-type": "application/json",
    "user-agent": "python-httpx/0.28.1",
    connection: "keep-alive",
    "mcp-session-id": "3f2a9c1e-77b0-4d55-9e21-0c8d5a6b4f10",
    "mcp-param-key": "a-tool-argument-42",
    "last-event-id": "stream-1_1735689600000_ab12",
  };
  const challenge = {
    "www-authenticate": 'Bearer resource_metadata="https://a.test/.well-known/oauth-protected-resource"',
  };
  expect(recordEvents([createPost({ headers }), createResponse(challenge)]).map((frame) => frame.headers)).toEqual([
    headers,
    challenge,
  ]);
});

test("an SSE event is emitted as soon as it is complete", () => {
  const frames = [];
  const observe = new Tracer((frame) => frames.push(frame)).observer();
  for (const event of [createResponse(SSE), ...splitIntoEvents("body", "data: 1\n\ndata", 4)])
    observe({ channel: 1, ...event });
  expect(frames.map((frame) => frame.text ?? "").join("")).toBe("data: 1\n\n");
});

test("a bearer token is still redacted after 500 transient cookies", () => {
  const cookies = Array.from({ length: 500 }, (_, index) => createResponse({ "set-cookie": `lb=cookie-${index}` }));
  const frames = recordEvents([
    createPost({ headers: { authorization: `Bearer ${SECRET}` } }),
    ...cookies,
    createLine(SECRET),
  ]);
  expect(JSON.stringify(frames)).not.toMatch(new RegExp(`${SECRET}|cookie-`));
});
