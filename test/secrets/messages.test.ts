import { PassThrough } from "node:stream";
import { inspect } from "node:util";
import { expect, test } from "vitest";
import { connect } from "../../src/index.ts";
import { parseJson } from "../../src/jsonrpc/json.ts";
import { ErawireError } from "../../src/protocol/errors.ts";
import { MessageRedactor } from "../../src/secrets/message-redactor.ts";
import { tapStdio } from "../../src/wire/tap/stdio.ts";
import { captureRejection } from "../support/scripted.ts";

test("redactJson keeps the shape and the numbers of a value", () => {
  const redactor = new MessageRedactor();
  redactor.addSettings({ DB_PASSWORD: "482913", TOKEN: 'a "quoted" one' });
  const encode = (text, password) =>
    `{"id":1844674407370955161,"count":482913,"list":["${text}",null],"password":${password}}`;
  const redacted = redactor.redactJson(parseJson(encode('bad a \\"quoted\\" one', 482913)));
  expect(JSON.stringify(redacted)).toBe(encode("bad [redacted]", 999000000001));
});

test("redactError keeps the details of an error, and drops a cause that has a secret", () => {
  const redactor = new MessageRedactor();
  redactor.addSecret("example-one");
  const details = { status: 504, mayHaveRun: true };
  const error = redactor.redactError(new ErawireError("http_error", "Failed.", { ...details, cause: ["example-one"] }));
  expect(error).toMatchObject({ code: "http_error", message: "Failed.", ...details });
  expect(inspect(error)).not.toContain("example");
});

test("a known secret in a command line is in no spawn error", async () => {
  const secrets = ["two words"];
  const server = { command: "/missing/two words", args: ["two words"] };
  const host = { stdin: new PassThrough(), stdout: new PassThrough(), stderr: new PassThrough() };
  for (const attempt of [
    () => connect(server, { secrets }),
    () => tapStdio({ ...server, secrets }, host, () => {}).exited,
  ]) {
    const error = await captureRejection(attempt());
    expect(error.code).toBe("spawn_failed");
    expect(inspect(error, { depth: null })).not.toContain("two words");
  }
});

test("a quoted string in a sentence is neither a member name nor a token", () => {
  const redactor = new MessageRedactor();
  redactor.addSecret("example-one");
  expect(redactor.redactText('Cannot fetch "/a/example-one": HTTP 404')).toBe('Cannot fetch "/a/[redacted]": HTTP 404');
  const message = 'The server gave no token: "the grant expired"';
  expect(redactor.redactText(message)).toBe(message);
});
