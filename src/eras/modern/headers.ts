// The headers that mirror a request's body (basic/transports/streamable-http, "Request Metadata").
import { isNumber, isObject, type JsonObject, parseJson } from "../../jsonrpc/json.ts";
import { ErawireError, quoteTruncated } from "../../protocol/errors.ts";
import { METHODS } from "../../protocol/methods.ts";
import { forEachSubschema } from "../../protocol/schema.ts";
import type { HeaderMap } from "../../protocol/wire-event.ts";

/** A tool argument that is mirrored in `header`, and the property names that lead to it. */
export interface HeaderParam {
  header: string;
  path: string[];
}

export function buildRequestHeaders(
  revision: string,
  method: string,
  params: JsonObject,
  headerParams: HeaderParam[],
): HeaderMap {
  const headers: HeaderMap = { "mcp-protocol-version": revision, "mcp-method": encodeHeaderValue(method) };
  const name = params[METHODS.get(method)?.nameParam ?? ""];
  if (typeof name === "string") headers["mcp-name"] = encodeHeaderValue(name);

  for (const { header, path } of headerParams) {
    let value = params.arguments;
    for (const key of path) value = isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
    if (JSON.isRawJSON(value)) value = parseJson(value.rawJSON);
    if (value === undefined || (typeof value === "object" && !isNumber(value))) continue;
    if (typeof value !== "string" && Math.abs(Number(value)) > Number.MAX_SAFE_INTEGER) {
      const message = `The argument ${path.join(".")} is outside the safe integer range, so ${header} cannot mirror it.`;
      throw new ErawireError("invalid_argument", message);
    }
    headers[header] = encodeHeaderValue(String(value));
  }
  return headers;
}

/** "Value Encoding": a value that is not plain ASCII, or that looks encoded, is sent as Base64. */
export function encodeHeaderValue(value: string): string {
  const isPlainAscii = /^[\x20-\x7e]*$/.test(value) && value === value.trim();
  if (isPlainAscii && !(value.startsWith("=?base64?") && value.endsWith("?="))) return value;
  return `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

/** RFC 9110, section 5.6.2. */
const TOKEN = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/;
const PRIMITIVES: unknown[] = ["string", "integer", "boolean"];

/** The `x-mcp-header` annotations of an input schema. Throws if one violates "Schema Extension". */
export function findHeaderParams(inputSchema: JsonObject): HeaderParam[] {
  if (!hasHeaderAnnotation(inputSchema)) return [];
  const paramsByHeader = new Map<string, HeaderParam>();

  // `path` is undefined below any keyword other than `properties`.
  const visitSchema = (schema: JsonObject, path: string[] | undefined): void => {
    const name = schema["x-mcp-header"];
    if (name !== undefined) {
      const createError = (text: string): Error => new Error(`its x-mcp-header ${quoteTruncated(name)} ${text}`);
      if (typeof name !== "string" || !TOKEN.test(name)) throw createError("is not a header name");
      if (!path?.length) throw createError("is not reached from the root through properties alone");
      // "null" is allowed as an additional type: a null argument gives no header.
      const types = [schema.type].flat().filter((type) => type !== "null");
      if (types.length === 0 || !types.every((type) => PRIMITIVES.includes(type))) {
        throw createError("is not on a string, an integer or a boolean");
      }
      const header = `mcp-param-${name.toLowerCase()}`;
      if (paramsByHeader.has(header)) throw createError("is used twice");
      paramsByHeader.set(header, { header, path });
    }
    forEachSubschema(schema, (subschema, keyword, key) => {
      visitSchema(subschema, path && keyword === "properties" ? [...path, String(key)] : undefined);
    });
  };
  visitSchema(inputSchema, []);
  return [...paramsByHeader.values()];
}

/** Tuning that a port can skip: few schemas have the keyword, and this search is faster than building paths. */
function hasHeaderAnnotation(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(hasHeaderAnnotation);
  if (!isObject(value)) return false;
  for (const key in value) if (key === "x-mcp-header" || hasHeaderAnnotation(value[key])) return true;
  return false;
}
