import { Ajv2020 } from "ajv/dist/2020.js";
import { describe, expect, test } from "vitest";
import { toArguments, toClaudeTool } from "../../src/bridge/index.ts";
import { createToolName } from "../../src/bridge/names.ts";
import { checkRequest } from "../support/messages-rules.ts";
import { createTool } from "./setup.ts";

function convertSchema(schema) {
  const converted = toClaudeTool(createTool("t", schema));
  const { definition } = converted;
  checkRequest({ max_tokens: 1, messages: [{ role: "user", content: "Hi" }], tools: [definition] });
  const validate = new Ajv2020({ strict: false, meta: false, validateSchema: false }).compile(definition.input_schema);
  return { converted, accepts: validate, description: definition.description, schema: definition.input_schema };
}
const convertProperty = (schema) => convertSchema({ properties: { a: schema } }).schema.properties.a;
const [string, number] = [{ type: "string" }, { type: "number" }];

describe("names", () => {
  const noNames = new Set<string>();

  test("a valid name is unchanged, apart from the server prefix", () => {
    expect(createToolName(undefined, "get-note_2", noNames)).toBe("get-note_2");
    expect(createToolName("127.0.0.1:80", "add", noNames)).toBe("127_0_0_1_80__add");
  });

  test("names that sanitize to the same text get distinct hashes, regardless of order", () => {
    const names = ["a.b", "a/b", "a b", "a_b", "", "工具", "道具", "x".repeat(200), "x".repeat(201)];
    const modelNames = names.map((name) => createToolName("s", name, noNames));
    expect(new Set(modelNames).size).toBe(names.length);
    for (const name of modelNames) expect(name).toMatch(/^[\w-]{1,128}$/);
    expect(modelNames[0]).toMatch(/^s__a_b_[0-9a-f]{6}$/);
  });

  test("a name in usedNames is never returned", () => {
    const usedNames = new Set([createToolName("a__b", "c", noNames)]);
    for (let size = 1; size < 4; size++)
      expect(usedNames.add(createToolName("a", "b__c", usedNames)).size).toBe(size + 1);
  });
});

describe("keys", () => {
  test("are renamed for the model and restored for the server", () => {
    const properties = { $top: number, top: string, "filter[id]": string, nested: { properties: { $ok: number } } };
    const { converted, schema } = convertSchema({ properties, required: ["$top", "filter[id]"] });
    const [top] = schema.required;
    expect(Object.keys(schema.properties)).toEqual([expect.stringMatching(/^top_/), "top", "filter_id", "nested"]);
    expect(schema.properties.filter_id.description).toContain('"filter[id]"');
    expect(toArguments(converted, { [top]: 1, top: "t", filter_id: "f", nested: { $ok: 2 }, extra: null })).toEqual({
      $top: 1,
      top: "t",
      "filter[id]": "f",
      nested: { $ok: 2 },
      extra: null,
    });
  });

  test("__proto__ is treated as an ordinary key", () => {
    const { definition, ...rest } = toClaudeTool(createTool("t", JSON.parse('{"properties":{"__proto__":{}}}')));
    expect(Object.keys(definition.input_schema.properties)).toEqual(["__proto__"]);
    expect(JSON.stringify(toArguments(rest, JSON.parse('{"__proto__":1}')))).toBe('{"__proto__":1}');
  });
});

describe("the root", () => {
  test("oneOf becomes one object, and the description lists its branches", () => {
    const createBranch = (kind, extra) => ({
      properties: { kind: { const: kind }, ...extra },
      required: ["kind", ...Object.keys(extra)],
    });
    const {
      schema,
      description,
      accepts: validate,
    } = convertSchema({
      oneOf: [createBranch("url", { $url: string }), createBranch("id", { id: number })],
    });
    expect(schema.required).toEqual(["kind"]);
    expect(description).toContain(
      'exactly one of these forms: (1) requires kind = "url", url (2) requires kind = "id", id',
    );
    expect(
      [{ kind: "id", id: 1 }, { kind: "url", url: "u" }, { kind: "other" }].map((value) => validate(value)),
    ).toEqual([true, true, false]);
  });

  test("allOf and $ref are merged", () => {
    const base = { properties: { a: number }, required: ["a"] };
    const extra = { properties: { a: { minimum: 1 }, b: string }, required: ["b"] };
    const { accepts: validate } = convertSchema({
      allOf: [{ $ref: "#/definitions/Base" }, extra],
      definitions: { Base: base },
    });
    expect([{ a: 1, b: "" }, { a: 0, b: "" }, { a: 1 }].map((value) => validate(value))).toEqual([true, false, false]);
  });

  test("a branch that narrows a shared property does not narrow it for the others", () => {
    const { accepts: validate } = convertSchema({
      properties: { a: string },
      anyOf: [{ properties: { a: { const: "x" } } }, { required: ["b"] }],
    });
    expect(validate({ a: "y", b: 1 })).toBe(true);
  });

  test("references stay valid when their targets are renamed or flattened", () => {
    const properties = {
      "$a/b": number,
      same: { $ref: "#/properties/$a~1b" },
      next: { $ref: "#" },
      far: { $ref: "#it" },
    };
    const { accepts: validate } = convertSchema({
      properties,
      anyOf: [{ properties: { c: { $anchor: "it", ...string } } }, {}],
    });
    expect(validate({ a_b: 1, same: 2, far: "", next: { "$a/b": 3 } })).toBe(true);
    for (const invalidValue of [{ same: "" }, { far: 1 }, { next: { "$a/b": "" } }])
      expect(validate(invalidValue)).toBe(false);
  });
});

test.each([
  [
    { items: [string, number], additionalItems: false },
    { prefixItems: [string, number], items: false },
  ],
  [
    { minimum: 0, exclusiveMinimum: true, maximum: 1, exclusiveMaximum: false },
    { exclusiveMinimum: 0, maximum: 1 },
  ],
  [{ dependencies: { a: ["b"], b: string } }, { dependentRequired: { a: ["b"] }, dependentSchemas: { b: string } }],
  [{ properties: { b: { required: true } } }, { properties: { b: {} }, required: ["b"] }],
  [
    { properties: [], required: null, description: null, default: null },
    { properties: {}, default: null },
  ],
  [
    { type: ["string", "string"], required: ["b", "b"] },
    { type: ["string"], required: ["b"] },
  ],
  [{ type: "int", description: "Size." }, { description: 'Size. (type: "int")' }],
  [{ pattern: "(?P<n>a)" }, { description: '(pattern: "(?P<n>a)")' }],
  [
    { properties: { id: string, $ref: string }, default: { items: [1] } },
    { properties: { id: string, $ref: string }, default: { items: [1] } },
  ],
  [{ enum: ["\ud83d", "\\ud83d", "😀"] }, { enum: ["\ufffd", "\\ud83d", "😀"] }],
])("%j becomes valid 2020-12", (input, expected) => {
  expect(convertProperty(input)).toEqual(expected);
});

const createNestedSchema = (depth) => (depth === 0 ? {} : { properties: { a: createNestedSchema(depth - 1) } });
const exponentialDefs = Object.fromEntries(
  Array.from({ length: 40 }, (_, index) => [
    index,
    index === 39 ? {} : { allOf: [{ $ref: `#/$defs/${index + 1}` }, { $ref: `#/$defs/${index + 1}` }] },
  ]),
);

test.each([
  [{ properties: { a: { $ref: "https://example.invalid/a.json" } } }, /unresolved \$ref "https/],
  [{ properties: { a: { $ref: "#/constructor" } } }, /unresolved \$ref/],
  [{ properties: { a: "string" } }, /in place of a subschema/],
  [{ properties: 5 }, /not an object/],
  [createNestedSchema(70), /levels deep/],
  [{ anyOf: Array(3000).fill({ $ref: "#/$defs/a" }), $defs: { a: { required: ["x".repeat(1e5)] } } }, /too many/],
  [{ $ref: "#/$defs/0", $defs: exponentialDefs }, /too many/],
  [{ properties: { a: { enum: ["x".repeat(300_000)] } } }, /larger than/],
])("toClaudeTool throws with the reason if a schema cannot be converted (%#)", (schema, reason) => {
  expect(() => toClaudeTool(createTool("t", schema))).toThrow(reason);
});
