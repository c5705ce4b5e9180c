// Converts a JSON Schema of any draft to valid draft 2020-12, the only dialect that the Messages API accepts.
// The result is only sent to the model. Arguments are validated against the server's original schema.
import { unescape as percentDecode } from "node:querystring";
import { isNumber, isObject, type JsonObject } from "../jsonrpc/json.ts";
import { quoteTruncated } from "../protocol/errors.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import { forEachSubschema } from "../protocol/schema.ts";
import { createKeyName } from "./names.ts";

export type Schema = JsonObject | boolean;

const SCHEMA_KEYWORDS = new Set([
  ..."items contains unevaluatedItems additionalProperties propertyNames unevaluatedProperties".split(" "),
  ..."not if then else contentSchema".split(" "),
]);
const SCHEMA_ARRAY_KEYWORDS = new Set(["allOf", "anyOf", "oneOf", "prefixItems"]);
const SCHEMA_MAP_KEYWORDS = new Set(["properties", "patternProperties", "dependentSchemas"]);
const REFERENCE_KEYWORDS = new Set(["$ref", "$dynamicRef", "$recursiveRef"]);
/** All references are resolved here, so keywords that identify or store their targets are unnecessary. */
const DROPPED_KEYWORDS = new Set(
  "$schema $vocabulary $comment $id id $anchor $dynamicAnchor $recursiveAnchor $defs definitions".split(" "),
);
const TYPES = new Set<unknown>(["null", "boolean", "object", "array", "number", "integer", "string"]);

const isString = (value: unknown): value is string => typeof value === "string";
const isFiniteNumber = (value: unknown): boolean => isNumber(value) && Number.isFinite(Number(value));
const isStringArray = (value: unknown): boolean => Array.isArray(value) && value.every(isString);

/** Checks a keyword that contains no subschema against the meta-schema, which allows any value for an unknown one. */
function isValidKeyword(keyword: string, value: unknown): boolean {
  if (/^(title|description|format|contentEncoding|contentMediaType)$/.test(keyword)) return isString(value);
  if (/^(minimum|maximum|exclusiveMinimum|exclusiveMaximum)$/.test(keyword)) return isFiniteNumber(value);
  if (/^(min|max)(Length|Items|Contains|Properties)$/.test(keyword)) {
    return isNumber(value) && Number.isInteger(Number(value)) && Number(value) >= 0;
  }
  if (/^(uniqueItems|deprecated|readOnly|writeOnly)$/.test(keyword)) return typeof value === "boolean";
  if (keyword === "multipleOf") return isFiniteNumber(value) && Number(value) > 0;
  if (keyword === "enum" || keyword === "examples") return Array.isArray(value) && value.length > 0;
  if (keyword === "required") return isStringArray(value);
  if (keyword === "dependentRequired") return isObject(value) && Object.values(value).every(isStringArray);
  if (keyword === "type") return !isEmpty(value) && [value].flat().every((type) => TYPES.has(type));
  return keyword !== "pattern" || isPattern(value);
}

/** Throws if `root` cannot be converted. All references point to copies in `defs`, so the root can be restructured. */
export function toDraft2020(root: JsonObject): { schema: JsonObject; defs: Map<string, Schema> } {
  const defNames = new Map<unknown, string>();
  const usedNames = new Set<string>();
  let schemasById: Map<string, unknown> | undefined;
  let subschemaCount = 0;

  function hoistReference(ref: unknown): string {
    schemasById ??= indexSchemaIds(root, new Map([["", root]]));
    const target = isString(ref) ? resolveReference(ref, schemasById) : undefined;
    if (target === undefined) throw new Error(`its schema has the unresolved $ref ${quoteTruncated(String(ref))}`);
    const baseName = String(ref).split(/[/#]/).pop() || "root";
    const name = defNames.get(target) ?? createKeyName(`${baseName}_${defNames.size + 1}`, usedNames);
    defNames.set(target, name);
    usedNames.add(name);
    return `#/$defs/${name}`;
  }

  function convertSchema(node: unknown, depth: number): Schema {
    const { maxSchemaDepth, maxSubschemas } = DEFAULT_LIMITS;
    if (depth > maxSchemaDepth) throw new Error(`its schema is more than ${maxSchemaDepth} levels deep`);
    if (++subschemaCount > maxSubschemas) throw new Error(`its schema has more than ${maxSubschemas} subschemas`);
    if (typeof node === "boolean") return node;
    if (isEmpty(node)) return {};
    if (!isObject(node)) throw new Error(`its schema has ${quoteTruncated(node)} in place of a subschema`);

    const entries: [string, unknown][] = [];
    const notes: string[] = [];
    const convertSubschema = (value: unknown): Schema => convertSchema(value, depth + 1);
    for (const [keyword, value] of Object.entries(renameKeywords(node))) {
      if (DROPPED_KEYWORDS.has(keyword) || value === undefined) continue;
      if (value === null && keyword !== "const" && keyword !== "default") continue;
      if (REFERENCE_KEYWORDS.has(keyword)) entries.push(["$ref", hoistReference(value)]);
      else if (SCHEMA_KEYWORDS.has(keyword)) entries.push([keyword, convertSubschema(value)]);
      else if (SCHEMA_ARRAY_KEYWORDS.has(keyword)) {
        if (!isEmpty(value)) entries.push([keyword, [value].flat().map(convertSubschema)]);
      } else if (SCHEMA_MAP_KEYWORDS.has(keyword)) {
        if (!isObject(value) && !isEmpty(value)) throw new Error(`"${keyword}" in its schema is not an object`);
        let members = Object.entries(value as object);
        if (keyword === "patternProperties") members = members.filter(([key]) => isPattern(key));
        entries.push([keyword, Object.fromEntries(members.map(([key, member]) => [key, convertSubschema(member)]))]);
      } else if (isValidKeyword(keyword, value)) entries.push([keyword, removeDuplicates(keyword, value)]);
      else notes.push(`(${keyword}: ${JSON.stringify(value)})`);
    }
    // An invalid keyword, such as type "int" or a Python pattern, is still informative to the model.
    return appendDescription(Object.fromEntries(entries), notes);
  }

  const schema = convertSchema(root, 0) as JsonObject;
  const defs = new Map<string, Schema>();
  // Converting a target may add entries to `defNames`, which this loop also visits.
  for (const [target, name] of defNames) defs.set(name, convertSchema(target, 0));
  return { schema, defs };
}

export function appendDescription(schema: JsonObject, notes: string[]): JsonObject {
  return notes.length === 0 ? schema : { ...schema, description: [schema.description ?? [], notes].flat().join(" ") };
}

/** Converts keywords of older drafts to their 2020-12 equivalents. A removed keyword is set to undefined. */
function renameKeywords(node: JsonObject): JsonObject {
  const converted: JsonObject = { ...node, additionalItems: undefined, dependencies: undefined };
  if (Array.isArray(node.items)) Object.assign(converted, { prefixItems: node.items, items: node.additionalItems });

  if (isObject(node.dependencies)) {
    const members = Object.entries(node.dependencies);
    const names = members.filter(([, member]) => Array.isArray(member));
    const schemas = members.filter(([, member]) => !Array.isArray(member));
    if (names.length > 0) converted.dependentRequired = Object.fromEntries(names);
    if (schemas.length > 0) converted.dependentSchemas = Object.fromEntries(schemas);
  }

  // In draft 4, `exclusiveMinimum` and `exclusiveMaximum` are booleans that modify the bound.
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" })) {
    if (node[flag] === true) Object.assign(converted, { [flag]: node[bound], [bound]: undefined });
    if (node[flag] === false) converted[flag] = undefined;
  }

  // In draft 3, `required` is a boolean on each property.
  if (typeof node.required === "boolean") converted.required = undefined;
  const properties = isObject(node.properties) ? Object.entries(node.properties) : [];
  const requiredKeys = properties.flatMap(([key, member]) => (isObject(member) && member.required === true ? key : []));
  if (requiredKeys.length > 0) converted.required = [converted.required ?? [], requiredKeys].flat();
  return converted;
}

function removeDuplicates(keyword: string, value: unknown): unknown {
  if (keyword === "dependentRequired") {
    return Object.fromEntries(Object.entries(value as object).map(([key, names]) => [key, [...new Set(names)]]));
  }
  return (keyword === "type" || keyword === "required") && Array.isArray(value) ? [...new Set(value)] : value;
}

/** Go serializes an empty map as null, and PHP as []. */
function isEmpty(value: unknown): boolean {
  return value === null || (Array.isArray(value) && value.length === 0);
}

function isPattern(value: unknown): boolean {
  try {
    return isString(value) && Boolean(new RegExp(value, "u"));
  } catch {
    return false;
  }
}

/** An external `ref` resolves to undefined and is never fetched (basic/index, "$ref Resolution"). */
function resolveReference(ref: string, schemasById: Map<string, unknown>): unknown {
  const [id = "", fragment = ""] = ref.split("#");
  if (fragment !== "" && !fragment.startsWith("/")) return schemasById.get(`#${fragment}`);
  let target = schemasById.get(id);
  for (const token of fragment.split("/").slice(1)) {
    const key = percentDecode(token).replaceAll("~1", "/").replaceAll("~0", "~");
    target = Object.hasOwn(Object(target), key) ? (target as JsonObject)[key] : undefined;
  }
  return target;
}

/** Indexes subschemas by anchor and by `$id`. The last segment of `$id` is added for relative references. */
function indexSchemaIds(schema: JsonObject, schemasById: Map<string, unknown>): Map<string, unknown> {
  for (const anchor of [schema.$anchor, schema.$dynamicAnchor].filter(isString)) schemasById.set(`#${anchor}`, schema);
  for (const id of isString(schema.$id) ? [schema.$id, schema.$id.replace(/^.*\//s, "")] : []) {
    if (!schemasById.has(id)) schemasById.set(id, schema);
  }
  forEachSubschema(schema, (subschema) => indexSchemaIds(subschema, schemasById));
  return schemasById;
}
