import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { formatParameters, formatSignature } from "../../src/cli/arguments/describe.ts";
import { coerceArguments, readArguments } from "../../src/cli/arguments/parse.ts";
import { formatUnknownName } from "../../src/util/suggestions.ts";
import { createTempDirectory } from "../support/cli.ts";

const $defs = { Id: { type: "integer" }, Loop: { $ref: "#/$defs/Loop" }, "a/b c": { type: "string" } };
const createUnion = (...types) => ({ anyOf: types.map((type) => ({ type })) });

async function parseArguments(schema, assignments, args?) {
  return coerceArguments(await readArguments(assignments, args), schema);
}

async function coerceParameter(schema, ...texts) {
  const assignments = texts.map((text) => `x=${text}`);
  return (await parseArguments({ type: "object", properties: { x: schema }, $defs }, assignments)).x;
}

describe("name=value", () => {
  test.each([
    [{ type: "integer" }, "2", 2],
    [{ type: "integer" }, "007", 7],
    [{ type: "integer" }, "-9007199254740991", -9007199254740991],
    [{ type: "number" }, "1.50", 1.5],
    [{ type: "number" }, "6e23", 6e23],
    [{ type: "string" }, "007", "007"],
    [{ type: "string" }, "true", "true"],
    [{ type: "string" }, "null", "null"],
    [{ type: "string" }, '{"a":1}', '{"a":1}'],
    [{ type: "string" }, "a=b:=c\nd", "a=b:=c\nd"],
    [{ type: "string" }, "", ""],
    [{ type: "boolean" }, "False", false],
    [{ type: ["integer", "null"] }, "null", null],
    [{ type: "integer", nullable: true }, "null", null],
    [createUnion("string", "null"), "12", "12"],
    [createUnion("string", "number"), "7", 7],
    [createUnion("string", "number"), "007", "007"],
    [createUnion("string", "number"), "1.10", "1.10"],
    [createUnion("string", "integer"), "1.5", "1.5"],
    [createUnion("string", "integer"), "12345678901234567890", "12345678901234567890"],
    [createUnion("string", "array"), "[draft] plan", "[draft] plan"],
    [{ anyOf: [{ type: "string", enum: ["auto"] }, { type: "integer" }] }, "05", 5],
    [{ anyOf: [{}, { type: "null" }] }, "word", "word"],
    [{ enum: [1, "2"] }, "1", 1],
    [{ enum: [1, "2"] }, "2", "2"],
    [{ const: null }, "null", null],
    [{ $ref: "#/$defs/Id" }, "08", 8],
    [{ allOf: [{ $ref: "#/$defs/a~1b%20c" }] }, "8", "8"],
    [{ $ref: "#/$defs/Loop" }, "8", 8],
    [{ $ref: "https://example.com/schema" }, "word", "word"],
    [{ type: "object" }, '{"a":[1]}', { a: [1] }],
    [{ type: "array", items: { type: "string" } }, "1,2", ["1,2"]],
    [{ type: "array", items: { type: "integer" } }, "[1, 2]", [1, 2]],
    [{}, "2", 2],
    [{}, "1e3", "1e3"],
  ])("the schema %j converts %j to %j", async (schema, text, value) => {
    expect(await coerceParameter(schema, text)).toStrictEqual(value);
  });

  test.each([
    [{ type: "integer" }, "1844674407370955161", "1844674407370955161"],
    [{ type: "integer" }, "+009007199254740993.0", "9007199254740993"],
    [{ type: "integer" }, "1.5e3", "1500"],
    [{ type: "number" }, "-.12345678901234567890123", "-0.12345678901234567890123"],
    [{ type: "number" }, "1e999", "1e999"],
    [{ type: "array" }, "[9007199254740993]", "[9007199254740993]"],
    [{ type: "object" }, '{"a": {"id": 12345678901234567890}}', '{"a":{"id":12345678901234567890}}'],
  ])("the schema %j preserves the precision of %s", async (schema, text, expected) => {
    expect(JSON.stringify(await coerceParameter(schema, text))).toBe(expected);
  });

  test("a repeated name forms an array, converted by the items schema", async () => {
    const list = { anyOf: [{ type: "array", items: { $ref: "#/$defs/Id" } }, { type: "null" }] };
    expect(await coerceParameter(list, "1", "02")).toEqual([1, 2]);
  });

  test.each([
    [{ type: "integer" }, ["two"], 'Invalid argument x: expected integer, received "two"'],
    [{ type: "integer" }, ["1.5"], "expected integer"],
    [{ type: "integer" }, [""], "expected integer"],
    [{ type: "number" }, ["0x10"], "expected number"],
    [{ type: "number" }, ["1,5"], "expected number"],
    [{ type: "boolean" }, ["no"], "expected boolean"],
    [{ enum: ["asc", "desc"] }, ["up"], 'expected "asc" | "desc"'],
    [{ type: "integer" }, ["9007199254740993.5"], "expected integer"],
    [{ type: "integer" }, ["1.0000000000000000001"], "expected integer"],
    [{ type: "integer" }, ["1e-999"], "expected integer"],
    [{ type: "number" }, ["."], "expected number"],
    [{ type: "array", items: { type: "integer" } }, ["1,2"], "Repeat x= for each"],
    [{ type: "object" }, ["{a:1}"], "line 1, column 2: not valid JSON"],
    [{ type: "string" }, ["a", "b"], "Duplicate argument x"],
  ])("the schema %j rejects %j", async (schema, texts, message) => {
    await expect(coerceParameter(schema, ...texts)).rejects.toThrow(message);
  });

  test("a string parameter receives any text unchanged", async () => {
    const isUnchanged = async (text) => (await coerceParameter({ type: "string" }, text)) === text;
    await fc.assert(fc.asyncProperty(fc.oneof(fc.string({ unit: "binary" }), fc.json()), isUnchanged), { seed: 1 });
  });
});

describe("argument names", () => {
  const addSchema = { type: "object", properties: { first: { type: "integer" }, second: {} }, required: ["first"] };

  test("an unknown name in name=value or --args lists the valid names", async () => {
    const message = 'no argument named "frist".';
    await expect(parseArguments(addSchema, ["frist=1"])).rejects.toThrow(message);
    await expect(parseArguments(addSchema, [], '{"frist": 1}')).rejects.toThrow("The arguments are: first, second.");
  });

  test("a missing required argument is reported, unless it has a default", async () => {
    await expect(parseArguments(addSchema, ["second=1"])).rejects.toThrow("Missing required arguments: first.");
    expect(await parseArguments({ properties: { n: { default: 1 } }, required: ["n"] }, [])).toEqual({});
  });

  test("unlisted names are accepted with additionalProperties or without properties", async () => {
    expect(await parseArguments({ properties: {}, additionalProperties: { type: "string" } }, ["n=1"])).toEqual({
      n: "1",
    });
    expect(JSON.stringify(await parseArguments({ type: "object" }, ["__proto__=1"]))).toBe('{"__proto__":1}');
  });

  test("parameters are found through $ref and anyOf at the root", async () => {
    const root = {
      anyOf: [{ $ref: "#/$defs/Add" }, { properties: { id: { type: "string" } } }],
      $defs: { Add: addSchema },
    };
    expect(await parseArguments(root, ["id=1"])).toEqual({ id: "1" });
    expect(formatSignature("f", root)).toBe("f(id?, first?, second?)");
  });

  test("formatParameters prints the type, default and description", () => {
    const tags = { type: "array", items: { enum: ["a", "b"] }, default: [], description: "Some\ntags" };
    expect(formatParameters({ properties: { tags } })).toBe('  tags  ("a" | "b")[]  default []  Some tags');
  });

  test("formatParameters truncates to 100 rows and 30 enum values", () => {
    const numbers = Array.from({ length: 300 }, (_, index) => index);
    const properties = Object.fromEntries(numbers.map((index) => [`p${index}`, { $ref: "#/$defs/N" }]));
    const rows = formatParameters({ properties, $defs: { N: { enum: numbers } } }).split("\n");
    expect([rows.length, rows[0], rows.at(-1)]).toEqual([101, expect.stringContaining("29 | …"), "  and 200 more"]);
  });

  test("the most similar name is listed first, and the list is truncated to 30", () => {
    const names = [...Array.from({ length: 99 }, (_, index) => `tool_${index}`), "get_note"];
    expect(formatUnknownName("tool", "getNote", names)).toMatch(
      /mean "get_note"\?\nThe tools are: get_note, .* 70 more\.$/,
    );
  });
});

describe("JSON", () => {
  test("an assignment overrides --args", async () => {
    expect(await parseArguments({}, ["a=1", 'b:="2"'], '{"a": 0, "b": 0, "c": null}')).toEqual({
      a: 1,
      b: "2",
      c: null,
    });
  });

  test("a file may have a byte order mark, CRLF, comments and trailing commas", async () => {
    const directory = createTempDirectory({ "a.json": '\ufeff{\r\n// comment\r\n"a": "é",\r\n}\r\n' });
    expect(await parseArguments({}, [], `@${join(directory, "a.json")}`)).toEqual({ a: "é" });
  });

  test.each([
    [["a"], undefined, "Use name=value"],
    [["a:=word"], undefined, "The value of a, line 1, column 1: not valid JSON"],
    [["a:=1", "a=2"], undefined, "Duplicate argument a"],
    [[], '{"path": "C:\\Users"}', "Write each backslash of a path twice"],
    [[], "{“a”: 1}", "straight double quotes"],
    [[], '{\u00a0"a": 1}', "non-ASCII whitespace"],
    [[], "[".repeat(100_000), "nested too deeply"],
    [[], "```json\n{}\n```", "Remove the Markdown code fence"],
    [[], '{"a": NaN}', "no NaN or Infinity"],
    [[], "[1]", "one JSON object"],
    [[], "", "not valid JSON"],
    [[], '{"a": 1,\n "a": 2}', 'line 2, column 2: duplicate member "a"'],
    [[], "@no-such-file.json", "Cannot read no-such-file.json"],
  ])("invalid arguments are rejected (%#)", async (assignments, args, message) => {
    await expect(readArguments(assignments, args)).rejects.toThrow(message);
  });

  test("name:=json equals JSON.parse for numbers of fewer than 16 digits", async () => {
    const expectSameAsJsonParse = async (text) => {
      fc.pre(!/\d{16}/.test(text));
      expect(JSON.stringify((await parseArguments({}, [`x:=${text}`])).x)).toBe(JSON.stringify(JSON.parse(text)));
    };
    await fc.assert(fc.asyncProperty(fc.json({ stringUnit: "binary" }), expectSameAsJsonParse), { seed: 1 });
  });
});
