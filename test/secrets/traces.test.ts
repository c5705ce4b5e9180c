import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { SSE } from "../support/frames.ts";
import {
  createLine,
  encodeCall,
  encodeResult,
  joinText,
  recordEvents,
  redactLine,
  redactResult,
  splitIntoChunks,
} from "./support.ts";

const createStart = (env, args = []) => ({ type: "start", command: "server", args, env });

describe("leaks", () => {
  test.each(["token", "API_KEY", "Password", "apiKey", "x-api-key", "DB_PASSWORD_ROOT", "dbPasswordRoot", "DB_PASS"])(
    "a tool argument named %s is redacted",
    (name) => {
      for (const value of ["abc", "correct horse battery", 'qu"o\\te', "é\n😀", "$ecret{1}"])
        expect(redactLine(encodeCall({ [name]: value, n: 1 }))).toBe(encodeCall({ [name]: "__redacted_1__", n: 1 }));
    },
  );

  test.each([
    ["DB_PASSWORD=§\nPORT=5432", "correct horse battery"],
    ["A=1\r\nexport DB_PASSWORD_ROOT=§\r\n", "p\"a'ss;x=1&y=(2"],
    ["API_KEY=§ # production", "abc.def"],
    ["SECRET_KEY_BASE=§", "swordfish"],
    ["db_password=§\n", "swordfish"],
    ["     2→SMTP_PASS=§\n", "two words"],
    ['PRIVATE_KEY="§"\nB=2', "first line\nsecond line"],
    ["PASSWORD='§'", 'a "b" c'],
    ["CI_TOKEN_PROD=§", "Qx7z9Kw2Lm4v"],
    ["STRIPE_KEY=§", "Qx7z9Kw2Lm4v"],
    ["PGPASSWORD=§ psql -h db", "hunter2"],
    ["db:\n  password: §\n  port: 1", "correct horse"],
    ["db:\n  password: §\n  port: 1", "!Tr0ub4dor&3"],
    ["[db]\npassword = §\n", "swordfish"],
    ["Server=db;Password=§;Encrypt=true", "two words"],
    ["host=db password=§ dbname=app", "swordfish"],
    ["login failed, token: §, retrying", "abc123def"],
    ["GET /a?access_token=§&page=2", "a%20b"],
    ["redis://:§@db:6379/0", "p@ss"],
    ["run --password § --verbose", "hunter2"],
    ['["--token","§"]', "abc"],
    ["curl -H 'Authorization: Bearer §' a.test", "abcdef"],
    ["{'password': '§', 'user': 'me'}", "a b"],
    ['{"name":"DB_PASSWORD","value":"§"}', "a b"],
  ])("the value in %j is redacted completely", (template, secret) => {
    const [text, expected] = [secret, "__redacted_1__"].map((value) => template.replace("§", () => value));
    expect(redactResult(text)).toBe(expected);
    expect(redactResult(JSON.stringify({ text }))).toBe(JSON.stringify({ text: expected }));
  });

  test.each([
    [".NET", String.raw`"{\u0022password\u0022:\u0022§\u0022}"`],
    ["Gson", String.raw`"DB_PASSWORD\u003d§\n"`],
    ["Go", String.raw`"/a?b=1\u0026token=§\u0026c=2"`],
    ["PHP", String.raw`"mysql:\/\/me:§@db\/app"`],
  ])("a secret is redacted in JSON as %s escapes it", (_, template) => {
    expect(redactLine(template.replace("§", "abc"))).toBe(template.replace("§", "__redacted_1__"));
  });

  test("a configured DB_PASSWORD_ROOT is redacted where it is given and where it reappears", () => {
    const frames = recordEvents([
      createStart({ DB_PASSWORD_ROOT: "two words" }),
      createLine(encodeResult("two words!")),
    ]);
    expect(JSON.stringify(frames)).not.toContain("two words");
  });

  test("a short known secret is redacted in the arguments that contain it", () => {
    const [{ args }] = recordEvents([createStart({}, ["1234", "-p1234", "x=1234", "51234"])], { secrets: ["1234"] });
    expect(args).toEqual(["999000000001", "-p999000000001", "x=999000000001", "51234"]);
  });

  test.each([100, 20_000])("a secret is still redacted after %i others", (count) => {
    const calls = Array.from({ length: count + 1 }, (_, index) =>
      createLine(encodeCall({ password: `pass-${index}-x` })),
    );
    const frames = recordEvents([...calls, createLine("pass-0-x pass-10-x")]);
    expect(frames.at(-1).text).toBe("__redacted_1__ __redacted_11__");
    expect(new Set(frames.map(({ text }) => text)).size).toBe(count + 2);
  });

  describe.each([
    ["rsa", { modulusLength: 1024 }, "pkcs1"],
    ["ec", { namedCurve: "P-256" }, "sec1"],
    ["ed25519", {}, "pkcs8"],
  ])("a PEM private key of type %s", (type, options, format) => {
    const key = generateKeyPairSync(type, options).privateKey.export({ type: format, format: "pem" });
    const lines = key.trim().split("\n");
    test.each([
      ["in a result", [createLine(encodeResult(key))]],
      ["escaped twice", [createLine(encodeResult(JSON.stringify({ file: key })))]],
      ["with escaped slashes", [createLine(encodeResult(key).replaceAll("/", "\\/"))]],
      ["in an array of lines", [createLine(JSON.stringify({ lines }))]],
      ["with line numbers", [createLine(encodeResult(lines.map((line, index) => `${index}\t${line}`).join("\n")))]],
      ["on stdout", lines.map(createLine)],
      ["in log messages", lines.map((data) => createLine(JSON.stringify({ params: { level: "info", data } })))],
      ["on stderr", splitIntoChunks("stderr", key, 7)],
      ["on stderr with a prefix", lines.map((line) => ({ type: "stderr", text: `[info] ${line}\n` }))],
      [
        "in SSE chunks",
        [
          { type: "response", status: 200, headers: SSE },
          ...splitIntoChunks("body", `data: ${encodeResult(key)}\n\n`, 9),
        ],
      ],
    ])("is redacted %s", (_, events) => {
      const text = joinText(recordEvents(events)).replaceAll("\\/", "/");
      for (const line of lines.slice(1, -1)) expect(text).not.toContain(line);
      expect(text).toContain("END");
    });
  });

  test("headers that mirror a secret argument agree with the body", () => {
    const encode = (text) => `=?base64?${Buffer.from(text).toString("base64")}?=`;
    const headers = {
      "mcp-param-a": "abc",
      "mcp-param-b": encode("é"),
      "mcp-param-c": "1234",
      "mcp-param-token": "eu",
    };
    const body = encodeCall({ token: "abc", db: { password: "é", secret: 1234 }, region: "eu" });
    const [frame] = recordEvents([{ type: "request", method: "POST", url: "https://a.test/", headers, body }]);
    const { token, db } = JSON.parse(frame.body).params.arguments;
    expect([token, db]).toEqual(["__redacted_1__", { password: "__redacted_2__", secret: 999000000003 }]);
    expect(Object.values(frame.headers)).toEqual([token, encode(db.password), String(db.secret), "eu"]);
  });
});

describe("corruption", () => {
  test.each([
    "client = Client(api_key=cfg.api_key)",
    "api_key=cfg.api_key",
    "url = f'https://a.test/?api_key={key}&token=' + token + '&x=1'",
    "get('/a?api_key=cfg.api_key')",
    "connect(password=password, token=get_token(), secret=args.secret)",
    'API_KEY = os.environ["API_KEY"]\nTOKEN=process.env.TOKEN\nPASSWORD=$PASSWORD\nSECRET=$(cat secret)',
    // biome-ignore lint/suspicious/noTemplateCurlyInString: source code as data
    "headers: { Authorization: `Bearer ${token}` }, url: `postgres://me:${password}@db`",
    "interface Login {\n  password: string;\n  token?: Token\n  apiKey: string | undefined\n}",
    "const token = await getToken();\nif (token === other) password = next;\nconst f = token => token;",
    "def login(password: str, token: Optional[str] = None):\n    password: The password of the user.",
    'console.log("Password: " + password + ", token: " + token);',
    "Invalid token: expired. Basic authentication and Bearer tokens are supported.",
    'const HEADER = "-----BEGIN PRIVATE KEY-----";',
  ])("source code is unchanged: %s", (source) => {
    expect(redactResult(source)).toBe(source);
  });

  test.each(["acme/widget-service2", "my-awesome-repository-name", "k8s-operator-v2"])(
    "the repository name %s from env is unchanged",
    (name) => {
      const events = [createStart({ GITHUB_REPOSITORY: name, TARGET: name }), createLine(encodeResult(name))];
      expect(recordEvents(events)).toMatchObject(events);
    },
  );

  test("a generated value with a public name is unchanged", () => {
    const env = { GIT_SHA: "5d1852b3ec09a5b208bff73bf26a53b2bc9f064b", PROJECT_ID: "a1b2c3d4e5f6a7b8" };
    const args = ["--project-id", env.PROJECT_ID, `https://a.test/?project_id=${env.PROJECT_ID}`];
    const events = [createStart(env, args), createLine(JSON.stringify(env))];
    expect(recordEvents(events)).toMatchObject(events);
  });

  test.each(["123456", "48291375", "482913751234"])("numbers equal to the password %s are unchanged", (password) => {
    const text = `{"id":${password},"big":1844674407370955161,"rows":[${password}, 1.50],"text":"9${password} rows"}`;
    const [start, line] = recordEvents([createStart({ DB_PASSWORD: password }), createLine(text)]);
    expect([start.env.DB_PASSWORD, line.text]).toEqual(["999000000001", text]);
  });

  test("schemas, member names, pagination tokens and map keys are unchanged", () => {
    const jwt = ["header", "payload", "signature"].map((part) => btoa(`{"${part}":1}`).replaceAll("=", "")).join(".");
    const text = JSON.stringify({
      properties: { password: { type: "string", description: "password: the password of the user" } },
      required: ["password", "token"],
      pages: { nextPageToken: jwt, page_token: "a1b2c3d4", cursor: jwt, nextCursor: jwt, NextToken: "a1b2c3d4" },
      account: { token_budget: 200000, password_expires: 1735689600, passwordLastSet: "2027-01-02T00:00:00Z" },
      _meta: { progressToken: "a1b2c3d4" },
      usage: { max_tokens: 4096, token_type: "Bearer", token_endpoint: "https://a.test/token", password: null },
      entry: { key: "user:a1b2c3d4e5f6", cacheKey: "a1b2c3d4e5f6", signature: "a1b2c3d4e5f6" },
    });
    expect(redactLine(text, { secrets: ["properties"] })).toBe(text);
  });

  test("only the bytes of the secret change", () => {
    const encode = (value) =>
      `{ "n" : 1844674407370955161e0,\t"a":"\\u00e9\\/\\nTOKEN=${value}\\n\\u00e9", "token" : "${value}" }`;
    expect(redactLine(encode("\\u0061b\\\\c"))).toBe(encode("__redacted_1__"));
  });

  test("a secret that looks like JSON syntax leaves later messages intact", () => {
    const text = encodeCall({ a: [1, 2, 3, 4, 5] });
    const calls = ['0","id":1,"m', "[1,2,3,4,5]"].map((token) => createLine(encodeCall({ token })));
    expect(recordEvents([...calls, createLine(text)]).at(-1).text).toBe(text);
  });
});

test("the example in docs/redaction.md is what the recorder writes", () => {
  const page = readFileSync(new URL("../../docs/redaction.md", import.meta.url), "utf8");
  const [original, expected] = page.match(/(?<=```json\n)[^`]+(?=\n```)/g).map((block) => block.split("\n"));
  expect(recordEvents(original.map(createLine)).map(({ text }) => text)).toEqual(expected);
});
