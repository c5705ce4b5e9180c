import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatProgress } from "../../src/cli/progress.ts";
import { escapeControlCharacters, escapeToLine } from "../../src/util/text.ts";
import { runCli } from "../support/cli.ts";
import { EDGE_CASE_SERVER } from "./fixtures/edge-case.ts";

// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches the characters that must be escaped
const CONTROL_CHARACTER = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]|\r(?!\n)/;

const anyText = fc.string({
  unit: fc.oneof(fc.string({ unit: "binary", maxLength: 1 }), fc.constantFrom(..."\x1b\x9b\x7f\r\n\\\u202e\u2066")),
});

test("escaped text has no control character, and JSON keeps its meaning", async () => {
  await fc.assert(
    fc.property(anyText, (text) => {
      expect(escapeControlCharacters(text)).not.toMatch(CONTROL_CHARACTER);
      expect(escapeToLine(text)).not.toMatch(/[\r\n]/);
      expect(JSON.parse(escapeControlCharacters(JSON.stringify(text)))).toBe(text);
    }),
    { seed: 1 },
  );
});

test("ordinary text is unchanged", () => {
  const text = "tab\tline\r\nשלום 👩‍👧 é\n";
  expect(escapeControlCharacters(text)).toBe(text);
});

test.each([
  "info",
  "tools",
  "tools echo",
  "resources",
  "prompts",
  "read x:y",
  "prompt control_characters",
  "call control_characters --log-level info",
  "call control_characters --json --wire",
  "call rpc_error",
  "call crash",
  "call unknown",
])("`%s` shows a server's escape sequences as text on a terminal", async (command) => {
  const { stdout, stderr } = await runCli([...command.split(" "), ...EDGE_CASE_SERVER], {
    terminals: ["stdout", "stderr"],
  });
  expect(stdout + stderr).toContain("\\u202e");
  expect(stdout + stderr).not.toMatch(CONTROL_CHARACTER);
});

test("stderr is escaped on a terminal while stdout is a pipe", async () => {
  const { stdout, stderr } = await runCli(["call", "control_characters", "--log-level", "info", ...EDGE_CASE_SERVER], {
    terminals: ["stderr"],
  });
  expect(stdout).toMatch(CONTROL_CHARACTER);
  expect(stderr).toContain("\\u202e");
  expect(stderr).not.toMatch(CONTROL_CHARACTER);
});

test("the progress bar stays within its bounds", () => {
  expect(formatProgress({ progress: 1, total: 4, message: "a\nb" })).toBe(`${"█".repeat(6)}${"░".repeat(18)} 25% a b`);
  expect(formatProgress({ progress: 9, total: 4 })).toBe(`${"█".repeat(24)} 100%`);
  expect(formatProgress({ progress: 9 })).toBe("… 9");
});
