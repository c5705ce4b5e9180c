import { describe, expect, test } from "vitest";
import { toFrames } from "../../src/wire/index.ts";
import { replayOnLines } from "../../src/wire/replay/serve.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";
import { buildTrace, createClientLine, createRequest, createResult, createServerLine } from "../support/frames.ts";

const [P1, P2] = ["__redacted_1__", "__redacted_2__"];
const MISMATCH = expect.stringMatching(/^The trace has no /);
const AMBIGUOUS = expect.stringMatching(/^The requests in frames \d+ and \d+ differ only in a redacted secret/);

const createCall = (id, args) => createRequest(id, "tools/call", { name: "t", arguments: args });
const toCallFrames = (calls) =>
  calls.flatMap(([args, value], index) => [
    createClientLine(createCall(index + 1, args)),
    createServerLine(createResult(index + 1, value)),
  ]);

/** Replays pairs of arguments and result. The returned function yields a call's result or error message. */
function startReplay(...calls) {
  const lines = [];
  let id = 0;
  const process = replayOnLines(toFrames(toCallFrames(calls)), {}).openLines({
    write: (line) => lines.push(line),
  });
  return (args) => {
    process.receive(JSON.stringify(createCall(++id, args)));
    const response = JSON.parse(lines.pop());
    return response.error?.message ?? response.result;
  };
}

describe("a placeholder binds to one value", () => {
  test("a wrong and a right password get different responses", () => {
    const callTool = startReplay([{ password: P1 }, "denied"], [{ password: P2 }, "welcome"]);
    const results = ["wrong", "right", "wrong", "right", "third"].map((password) => callTool({ password }));
    expect(results).toEqual(["denied", "welcome", "denied", "welcome", MISMATCH]);
  });

  test("a second value does not match a bound placeholder in another request", () => {
    const callTool = startReplay([{ a: P1 }, "a"], [{ b: P1 }, "b"]);
    expect([callTool({ a: "x" }), callTool({ b: "y" }), callTool({ b: "x" })]).toEqual(["a", MISMATCH, "b"]);
  });

  test("equal placeholders need equal values, and distinct placeholders distinct values", () => {
    expect(startReplay([{ a: P1, b: P1 }, "ok"])({ a: "x", b: "y" })).toEqual(MISMATCH);
    expect(startReplay([{ a: P1, b: P2 }, "ok"])({ a: "x", b: "x" })).toEqual(MISMATCH);
    const callTool = startReplay([{ a: P1, b: P1 }, "equal"], [{ a: P2, b: "__redacted_3__" }, "distinct"]);
    expect([callTool({ a: "x", b: "y" }), callTool({ a: "z", b: "z" })]).toEqual(["distinct", "equal"]);
  });

  test("requests that also differ in something else match in any order", () => {
    const callTool = startReplay([{ user: "a", password: P1 }, "a"], [{ user: "b", password: P2 }, "b"]);
    expect([callTool({ user: "b", password: "y" }), callTool({ user: "a", password: "x" })]).toEqual(["b", "a"]);
  });

  test("a client that deviates from the recorded order gets an error, not the response to the other password", () => {
    const calls = [
      [{ step: 1 }, 1],
      [{ password: P1 }, "denied"],
      [{ step: 2 }, 2],
      [{ password: P2 }, "welcome"],
    ];
    expect(startReplay(...calls)({ password: "right" })).toEqual(AMBIGUOUS);
    const callTool = startReplay(...calls);
    expect([callTool({ step: 1 }), callTool({ step: 2 }), callTool({ password: "right" })]).toEqual([1, 2, AMBIGUOUS]);
  });

  test("a token that the server issued matches only as it was replayed", () => {
    const callTool = startReplay([{}, { token: P1 }], [{ token: P1 }, "valid"], [{ token: P2 }, "invalid"]);
    const { token } = callTool({});
    expect([callTool({ token: "forged" }), callTool({ token })]).toEqual(["invalid", "valid"]);
  });

  test("a process that serves one of two recorded clients returns an ambiguity error", async () => {
    const cwd = createTempDirectory({
      "wrong.jsonl": buildTrace(...toCallFrames([[{ password: P1 }, "denied"]])),
      "right.jsonl": buildTrace(...toCallFrames([[{ password: P1 }, "welcome"]])),
    });
    const input = `${JSON.stringify(createCall(1, { password: "right" }))}\n`;
    const { stdout } = await runCli(["replay", "wrong.jsonl", "right.jsonl"], { cwd, input });
    expect(JSON.parse(stdout).error?.message).toEqual(AMBIGUOUS);
  });
});

describe("a placeholder matches the secret and nothing after it", () => {
  test.each([
    [`https://a.test/?token=${P1}`, "a%26b", "&page=2"],
    [`https://a.test/?token=${P1}`, "abc", "#part"],
    [`https://a.test/?token=${P1}&x=1`, "abc", "&page=2"],
    [`https://a.test/hooks/${P1}`, "abc", "/delete"],
    [`https://a.test/hooks/${P1}`, "abc", "?page=2"],
    [`postgres://user:${P1}@db/main`, "p@ss/word", " other"],
    [`token=${P1}`, "abc", "&page=2"],
    [`Server=db;Password=${P1}`, "two words", ";Database=other"],
    [`A=1\nDB_PASSWORD=${P1}\nB=2`, 'it\'s "two" words', "\nC=3"],
    [`deploy --token ${P1}`, "abc", " --force"],
    [`{"password":"${P1}"}`, 'a \\" b', '","admin":"true'],
    [`login '${P1}'`, "two words", "' 'more"],
    [`key:\n${P1}\nend`, "-----BEGIN PRIVATE KEY-----\nYWJj\n-----END PRIVATE KEY-----", "\nmore"],
  ])("%j with %j, but not with %j", (template, secret, suffix) => {
    const callTool = startReplay([{ text: template }, "ok"]);
    expect(callTool({ text: template.replace(P1, secret + suffix) })).toEqual(MISMATCH);
    expect(callTool({ text: template.replace(P1, secret) })).toBe("ok");
  });

  test("a bound value matches even if it contains terminators, and in its URL encoding", () => {
    const callTool = startReplay([{ a: P1 }, 1], [{ b: `use ${P1} now` }, 2], [{ c: `/?key=${P1}` }, 3]);
    expect([callTool({ a: "x &y" }), callTool({ b: "use x &y now" }), callTool({ c: "/?key=x+%26y" })]).toEqual([
      1, 2, 3,
    ]);
  });

  test("adjacent placeholders that cannot match give an error", () => {
    const template = Array.from({ length: 30 }, (_, index) => `__redacted_${index + 1}__`).join("-");
    expect(startReplay([{ text: `${template}!` }, "ok"])({ text: "a-".repeat(100) })).toEqual(MISMATCH);
  });
});

test("a response has the live value in place of a bound placeholder, encoded for its position", () => {
  const createEchoResult = (password, pin, inUrl) => ({
    password,
    pin,
    sentence: `${pin} and ${password}`,
    json: JSON.stringify({ message: `not ${password}` }),
    url: `https://a.test/?key=${inUrl}`,
    unbound: P2,
  });
  const password = 'a "b" \\ $& é';
  const callTool = startReplay([{ password: P1, pin: 999000000003 }, createEchoResult(P1, 999000000003, P1)]);
  expect(callTool({ password, pin: 73519046 })).toEqual(
    createEchoResult(password, 73519046, encodeURIComponent(password)),
  );
});

test("2,000 calls that each contain a secret get their own responses", () => {
  const indexes = Array.from({ length: 2_000 }, (_, index) => index);
  const callTool = startReplay(...indexes.map((index) => [{ token: `__redacted_${index + 1}__` }, { index }]));
  expect(indexes.map((index) => callTool({ token: `live-${index}` }).index)).toEqual(indexes);
});
