// Converts an MCP tool to a definition that the API accepts. One invalid definition fails the whole request.
import type { Tool as Definition } from "@anthropic-ai/sdk/resources/messages";
import { cloneJson, isObject, type JsonObject, parseJson } from "../jsonrpc/json.ts";
import type { Tool } from "../protocol/types.ts";
import { appendDescription, toDraft2020 } from "./dialect.ts";
import { combineSchemas, flattenSchema, formatUnion, MAX_SCHEMA_CHARS } from "./flatten-schema.ts";
import { createKeyName, createToolName, isValidKey } from "./names.ts";
import { truncateWithNote } from "./text.ts";

const MAX_DESCRIPTION_CHARS = 20_000;
const MAX_DEFINITION_BYTES = 200_000;
const TOO_LARGE_MESSAGE = `its definition is larger than ${MAX_DEFINITION_BYTES} bytes`;

/** Root keywords that can refer to property keys, and would contradict `properties` after a key is renamed. */
const KEY_DEPENDENT_KEYWORDS =
  "if then else not const enum default examples dependentRequired dependentSchemas propertyNames".split(" ");

export interface ClaudeTool {
  definition: Definition;
  /** The size of `definition` as JSON. */
  bytes: number;
  /** Maps each renamed key to the server's original key. */
  serverKeys: Map<string, string>;
}

/** MCP Apps, "Visibility": a tool whose `_meta.ui.visibility` lacks "model" is only for the server's UI. */
export function isVisibleToModel(tool: Tool): boolean {
  return [Object(tool._meta?.ui).visibility ?? "model"].flat().includes("model");
}

/** Throws if `tool.inputSchema` cannot be converted or is too large. */
export function toClaudeTool(tool: Tool, name = createToolName(undefined, tool.name)): ClaudeTool {
  if (JSON.stringify(tool.inputSchema).length > MAX_SCHEMA_CHARS) throw new Error(TOO_LARGE_MESSAGE);
  const { schema, defs } = toDraft2020(tool.inputSchema);
  const { properties: schemasByKey, required, unions } = flattenSchema(schema, defs);
  const properties = new Map([...schemasByKey].map(([key, schemas]) => [key, combineSchemas("allOf", schemas)]));
  for (const key of required) if (!properties.has(key)) properties.set(key, {});

  const usedKeys = new Set([...properties.keys()].filter(isValidKey));
  const modelKeys = new Map<string, string>();
  for (const [key, property] of properties) {
    if (isValidKey(key)) continue;
    const newKey = createKeyName(key, usedKeys);
    usedKeys.add(newKey);
    modelKeys.set(key, newKey);
    // The server's descriptions and errors still use the original key.
    const note = `(The server calls this ${JSON.stringify(key)}.)`;
    if (isObject(property)) properties.set(key, appendDescription(property, [note]));
  }
  const getModelKey = (key: string): string => modelKeys.get(key) ?? key;

  const { anyOf, oneOf, allOf, $ref, ...rest } = schema;
  if (modelKeys.size > 0) for (const keyword of KEY_DEPENDENT_KEYWORDS) delete rest[keyword];
  const description = [
    truncateWithNote(tool.description ?? "", MAX_DESCRIPTION_CHARS),
    ...unions.map((union) => formatUnion(union, getModelKey)),
  ];
  const json = JSON.stringify({
    name,
    description: description.filter(Boolean).join("\n\n") || undefined,
    input_schema: {
      ...rest,
      type: "object",
      properties: Object.fromEntries([...properties].map(([key, property]) => [getModelKey(key), property])),
      required: required.size > 0 ? [...required].map(getModelKey) : undefined,
      $defs: defs.size > 0 ? Object.fromEntries(defs) : undefined,
    },
  });
  const bytes = Buffer.byteLength(json);
  if (bytes > MAX_DEFINITION_BYTES) throw new Error(TOO_LARGE_MESSAGE);

  // JSON.stringify escapes only lone surrogates, so one replacement covers all keys and values.
  const wellFormed = json.replace(/\\(?:ud[89a-f]..|.)/g, (match) => (match.length > 2 ? "\ufffd" : match));
  const serverKeys = new Map([...modelKeys].map(([key, newKey]) => [newKey, key]));
  return { definition: parseJson(wellFormed) as Definition, bytes, serverKeys };
}

/** Restores the server's keys in `input`. Returns a deep copy, because the history references the original. */
export function toArguments({ serverKeys }: ClaudeTool, input: unknown): JsonObject {
  const copy = cloneJson(input);
  if (isObject(input) && copy === undefined) throw new RangeError("The tool input is nested too deeply to copy.");
  return renameKeys(copy, serverKeys);
}

/** The inverse of `toArguments`. */
export function toInput({ serverKeys }: ClaudeTool, args: JsonObject): JsonObject {
  return renameKeys(args, new Map([...serverKeys].map(([modelKey, serverKey]) => [serverKey, modelKey])));
}

function renameKeys(object: unknown, names: Map<string, string>): JsonObject {
  const entries = Object.entries(isObject(object) ? object : {});
  return Object.fromEntries(entries.map(([key, value]) => [names.get(key) ?? key, value]));
}
