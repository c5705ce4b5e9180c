// The API rejects anyOf, oneOf and allOf at the root of a schema, so they are merged into one object schema.
import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import type { Schema } from "./dialect.ts";

/** Bounds the input. It exceeds the limit on the output, because unused definitions and duplicates are removed. */
export const MAX_SCHEMA_CHARS = 2_000_000;

/** An object schema that accepts a superset of the original. `unions` lists the constraints that it omits. */
export interface FlatSchema {
  /** All the schemas that each property must match. */
  properties: Map<string, Schema[]>;
  required: Set<string>;
  unions: SchemaUnion[];
}

export interface SchemaUnion {
  keyword: "anyOf" | "oneOf";
  branches: (FlatSchema & { description?: string })[];
}

/** `root` and `defs` are the output of `toDraft2020`. */
export function flattenSchema(root: JsonObject, defs: Map<string, Schema>): FlatSchema {
  const { maxSubschemas, maxSchemaDepth } = DEFAULT_LIMITS;
  const ancestors = new Set<JsonObject>();
  let visitCount = 0;
  let charCount = 0;

  function visitSchema(schema: Schema | undefined): FlatSchema {
    const result: FlatSchema = { properties: new Map(), required: new Set(), unions: [] };
    if (!isObject(schema) || ancestors.has(schema)) return result;
    for (const [key, property] of Object.entries(schema.properties ?? {})) result.properties.set(key, [property]);
    result.required = new Set((schema.required ?? []) as string[]);
    // References can double the size at each level.
    charCount += JSON.stringify([schema.properties, schema.required]).length;
    if (++visitCount > maxSubschemas || charCount > MAX_SCHEMA_CHARS || ancestors.size > maxSchemaDepth) {
      throw new Error("its schema has too many alternatives to flatten");
    }

    ancestors.add(schema);
    const targets = typeof schema.$ref === "string" ? [defs.get(schema.$ref.slice("#/$defs/".length))] : [];
    for (const part of targets.concat((schema.allOf ?? []) as Schema[])) mergeConstraints(result, visitSchema(part));

    for (const keyword of ["anyOf", "oneOf"] as const) {
      const subschemas = ((schema[keyword] ?? []) as Schema[]).filter(canBeObject);
      const branches = subschemas.map((branch) => ({ ...visitSchema(branch), description: getDescription(branch) }));
      if (branches.length > 0) mergeConstraints(result, mergeBranches({ keyword, branches }, result));
    }
    ancestors.delete(schema);
    return result;
  }
  return visitSchema(root);
}

/** Adds the constraints of `part` to `result`. */
function mergeConstraints(result: FlatSchema, part: FlatSchema): void {
  for (const [key, schemas] of part.properties) result.properties.getOrInsert(key, []).push(...schemas);
  for (const key of part.required) result.required.add(key);
  result.unions.push(...part.unions);
}

/** Returns the constraints that hold for every branch of `union`. */
function mergeBranches(union: SchemaUnion, parent: FlatSchema): FlatSchema {
  const { branches } = union;
  const variants = new Map<string, Schema[]>();
  for (const [key, schemas] of branches.flatMap((branch) => [...branch.properties])) {
    variants.getOrInsert(key, []).push(combineSchemas("allOf", schemas));
  }
  const properties = new Map<string, Schema[]>();
  for (const [key, schemas] of variants) {
    // If only some branches narrow a property of `parent`, the parent's schema applies.
    if (parent.properties.has(key) && schemas.length < branches.length) continue;
    properties.set(key, [combineSchemas("anyOf", schemas)]);
  }
  const [first] = branches;
  const required = [...(first?.required ?? [])].filter((key) => branches.every((branch) => branch.required.has(key)));
  return { properties, required: new Set(required), unions: branches.length > 1 ? [union] : (first?.unions ?? []) };
}

export function combineSchemas(keyword: "allOf" | "anyOf", schemas: Schema[]): Schema {
  if (schemas.length === 1) return schemas[0] as Schema;
  const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
  return distinct.length === 1 ? (distinct[0] as Schema) : { [keyword]: distinct };
}

function canBeObject(schema: Schema): boolean {
  return isObject(schema) ? [schema.type ?? "object"].flat().includes("object") : schema;
}

function getDescription(schema: Schema): string | undefined {
  return isObject(schema) ? ((schema.description ?? schema.title) as string | undefined) : undefined;
}

/** Describes a union for the tool's description. */
export function formatUnion({ keyword, branches }: SchemaUnion, getModelKey: (key: string) => string): string {
  const lines = branches.map((branch, index) => {
    const formatKey = (key: string): string => {
      const schema = branch.properties.get(key)?.at(-1);
      const values = isObject(schema) ? ("const" in schema ? [schema.const] : schema.enum) : undefined;
      if (!Array.isArray(values)) return getModelKey(key);
      return `${getModelKey(key)} = ${values.map((value) => JSON.stringify(value)).join(" or ")}`;
    };
    const optionalKeys = [...branch.properties.keys()].filter((key) => !branch.required.has(key));
    const parts = [
      branch.description,
      branch.required.size > 0 && `requires ${[...branch.required].map(formatKey).join(", ")}`,
      optionalKeys.length > 0 && `may have ${optionalKeys.map(formatKey).join(", ")}`,
      ...branch.unions.map((nestedUnion) => `[${formatUnion(nestedUnion, getModelKey)}]`),
    ];
    return `(${index + 1}) ${parts.filter(Boolean).join("; ") || "nothing more"}`;
  });
  return `The arguments must match ${keyword === "oneOf" ? "exactly" : "at least"} one of these forms: ${lines.join(" ")}`;
}
