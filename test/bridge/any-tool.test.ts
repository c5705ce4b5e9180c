// Property tests: no tool definition or tool result from a server may cause HTTP 400.
import { Ajv2020 } from "ajv/dist/2020.js";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Conversation, claude, openToolbox, toClaudeTool } from "../../src/bridge/index.ts";
import { createGif, createJpeg, createPdf, createPng, createWebp } from "../support/media.ts";
import { createToolUse } from "../support/messages-api.ts";
import { checkRequest } from "../support/messages-rules.ts";
import { createFakeServer, createTool, startApi } from "./setup.ts";

const seed = Number(process.env.SEED ?? 1);
const anyCharacter = fc.constantFrom(...'ab_-./$[] \n\\"é工', "😀", "\ud83d", "\ude00", "\0");
const anyString = fc.oneof(
  fc.string({ unit: anyCharacter, maxLength: 4 }),
  fc.constantFrom("a.b", "a_b", "$top", "top", "k".repeat(130), "tool_search_tool_bm25"),
);
const anyJson = fc.oneof(anyString, fc.jsonValue({ maxDepth: 1 }));
const createPartialRecord = (fields) => fc.record(fields, { requiredKeys: [] });

/** Any keyword with any value. */
const KEYWORDS =
  `type enum const pattern format description default examples minimum exclusiveMinimum multipleOf minLength
  maxItems uniqueItems required dependentRequired dependencies $id $schema $anchor $comment $vocabulary nullable deprecated
  contentSchema $recursiveAnchor additionalItems items`.split(/\s+/);
const { anySchema } = fc.letrec((tie) => {
  const child = fc.oneof(
    { maxDepth: 3, depthIdentifier: "schema" },
    fc.constantFrom({}, true, null, { type: "string" }),
    tie("anySchema"),
  );
  const [list, map] = [fc.array(child, { maxLength: 2 }), fc.dictionary(anyString, child, { maxKeys: 3 })];
  const keyword = fc.oneof(
    fc.tuple(fc.constantFrom(...KEYWORDS), anyJson),
    fc.tuple(
      fc.constantFrom("properties", "properties", "patternProperties", "definitions", "$defs", "dependencies"),
      map,
    ),
    fc.tuple(fc.constantFrom("anyOf", "oneOf", "allOf", "items", "prefixItems"), list),
    fc.tuple(fc.constantFrom("items", "not", "if", "additionalProperties", "additionalItems"), child),
    fc.tuple(fc.constant("required"), fc.array(anyString, { maxLength: 3 })),
    fc.tuple(fc.constant("$ref"), fc.constantFrom("#", "#", "#/anyOf/0", "#/properties/$top")),
  );
  return { anySchema: fc.array(keyword, { maxLength: 5 }).map(Object.fromEntries) };
});

const anyDimension = fc.constantFrom(1, 2000, 2001, 8000, 8001);
const anyData = fc.oneof(
  fc
    .tuple(fc.constantFrom(createPng, createGif, createJpeg, createWebp), anyDimension, anyDimension)
    .map(([createImage, width, height]) => createImage(width, height)),
  fc.constantFrom(
    createPdf(1),
    createPdf(400),
    createPdf(1, "/Encrypt 1 0 R"),
    createPng(0, 0),
    createPng().slice(0, 30),
    btoa("<svg/>"),
    btoa(" "),
  ),
  fc.base64String(),
  anyString,
);
const anyMimeType = fc.constantFrom(
  "image/png",
  "image/jpg",
  "image/svg+xml",
  "application/pdf",
  "application/json",
  "\ud83d",
  { toString: 1 },
);
const anyBlock = fc.oneof(
  fc.record({
    type: fc.constant("text"),
    text: fc.oneof(
      anyString,
      anyString.map((text) => text.repeat(300)),
    ),
  }),
  fc.record({ type: fc.constantFrom("image", "image", "audio"), data: anyData, mimeType: anyMimeType }),
  fc.record({
    type: fc.constant("resource"),
    resource: createPartialRecord({ uri: anyString, mimeType: anyMimeType, text: anyString, blob: anyData }),
  }),
  createPartialRecord({
    type: fc.constantFrom("resource_link", "text", "image", "video"),
    uri: anyString,
    name: anyString,
  }),
);
const anyResult = createPartialRecord({
  content: fc.array(anyBlock, { maxLength: 14, size: "max" }),
  structuredContent: anyJson,
  isError: fc.boolean(),
});

/** A schema whose keys may be nested under a combinator or a reference, with arguments that match it. */
const anyCallableSchema = fc
  .tuple(
    fc.dictionary(anyString, fc.jsonValue({ maxDepth: 1 }), { maxKeys: 4 }),
    fc.constantFrom("plain", "anyOf", "oneOf", "allOf", "$ref"),
  )
  .map(([generatedArgs, shape]) => {
    // A call with a rounded number is skipped, so unsafe integers are sent as strings.
    const stringifyUnsafeNumber = (_, value) =>
      typeof value === "number" && Math.abs(value) >= 2 ** 53 ? String(value) : value;
    const args = JSON.parse(JSON.stringify(generatedArgs, stringifyUnsafeNumber));
    const keys = Object.keys(args);
    const object = {
      properties: Object.fromEntries(keys.map((key, index) => [key, { title: `#${index}` }])),
      required: keys,
    };
    const other = shape === "allOf" ? {} : { required: ["absent key"] };
    const shapes = { plain: object, $ref: { $ref: "#/definitions/A", definitions: { A: object } } };
    return { args, schema: shapes[shape] ?? { [shape]: [other, object] } };
  });

test("toClaudeTool either throws with a reason or returns a definition that the API accepts", async () => {
  let convertedCount = 0;
  const checkSchema = (schema) => {
    let definition: object;
    try {
      definition = toClaudeTool(createTool("t", { ...schema, type: "object" })).definition;
    } catch (error) {
      return void expect(error.message).toMatch(/its (schema|definition)/);
    }
    convertedCount++;
    checkRequest({ max_tokens: 1, messages: [{ role: "user", content: "Hi" }], tools: [definition] });
  };
  await fc.assert(fc.property(anySchema, checkSchema), { seed, numRuns: 600 });
  expect(convertedCount).toBeGreaterThan(300);
});

test("generated tools and results cause no HTTP 400, and arguments arrive as the server declared them", async () => {
  const api = await startApi([]);
  const model = claude(api.options);
  const ajv = new Ajv2020({ strict: false, meta: false, validateSchema: false });
  const anyServer = fc.record({
    name: anyString,
    instructions: anyString,
    targets: fc.uniqueArray(fc.tuple(anyString.filter(Boolean), anyCallableSchema, anyResult), {
      minLength: 1,
      maxLength: 3,
      selector: ([name]) => name,
    }),
    others: fc.array(fc.tuple(anyString, anySchema), { maxLength: 3 }),
  });

  async function checkServers(specs) {
    const servers = specs.map(({ targets, others, instructions }, serverIndex) => {
      const tools = [
        ...targets.map(([name, { schema }], toolIndex) => ({
          ...createTool(name, schema),
          description: `${serverIndex}/${toolIndex}/`,
        })),
        ...others.map(([description, schema], index) => ({
          ...createTool(`${description}#${index}`, schema),
          description,
        })),
      ];
      return createFakeServer(tools, ({ name }) => targets.find(([target]) => target === name)[2], instructions);
    });
    // Like the real model, this script uses only the tool definitions in the request.
    const createAllCalls = ({ tools }) =>
      specs.flatMap(({ targets }, serverIndex) =>
        targets.map(([, { args }], toolIndex) => {
          const { name, input_schema } = tools.find(({ description }) =>
            description?.startsWith(`${serverIndex}/${toolIndex}/`),
          );
          const titledProperties = Object.entries(input_schema.properties).filter(([, { title }]) => title);
          const input = Object.fromEntries(
            titledProperties.map(([key, { title }]) => [key, Object.values(args)[title.slice(1)]]),
          );
          expect(ajv.validate(input_schema, input)).toBe(true);
          return createToolUse(name, input);
        }),
      );
    api.requests.length = 0;
    api.script = [createAllCalls, createAllCalls, "Done."];

    const clients = Object.fromEntries(specs.map(({ name }, serverIndex) => [name, servers[serverIndex].connect()]));
    const toolbox = await openToolbox(clients, { limits: { maxResultChars: 500 }, onWarning() {} });
    await new Conversation(toolbox, { model, approve: () => true }).ask("Go.");
    await toolbox.close();

    expect(api.violations).toEqual([]);
    for (const [serverIndex, { targets }] of specs.entries()) {
      const expected = targets.map(([name, { args }]) => [name, args]);
      expect(servers[serverIndex].calls.map((call) => [call.name, call.arguments])).toEqual([...expected, ...expected]);
    }
  }
  const specs = fc.uniqueArray(anyServer, { minLength: 1, maxLength: 3, selector: ({ name }) => name });
  await fc.assert(fc.asyncProperty(specs, checkServers), { seed, numRuns: 25 });
});
