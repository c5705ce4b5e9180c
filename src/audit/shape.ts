// A minimal schema language for the messages of the specification.
import { isNumber, isObject, toObject } from "../jsonrpc/json.ts";
import type { CheckResult } from "./rule.ts";
import { formatValue, isInteger, isRedacted } from "./values.ts";

/** Returns the first error, as a suffix for the name of the value, such as ".name is missing". */
export type Shape = (value: unknown) => string | undefined;

export function checkShape(shape: Shape, value: unknown, name: string): CheckResult {
  const error = shape(value);
  return error === undefined || name + error;
}

function describeMismatch(value: unknown, description: string): string {
  return value === undefined ? " is missing" : ` is ${formatValue(value)}, not ${description}`;
}

export function expectValue(description: string, predicate: (value: unknown) => boolean): Shape {
  return (value) => (predicate(value) ? undefined : describeMismatch(value, description));
}

export const PRESENT = expectValue("present", (value) => value !== undefined);
/** Tuning that a port can skip: STRING and OBJECT are the most used, so they avoid the extra call of `expectValue`. */
export const STRING: Shape = (value) => (typeof value === "string" ? undefined : describeMismatch(value, "a string"));
export const NUMBER = expectValue("a number", isNumber);
export const INTEGER = expectValue("an integer", isInteger);
export const BOOLEAN = expectValue("a boolean", (value) => typeof value === "boolean");
export const IDENTIFIER = expectValue("a string or an integer", (id) => typeof id === "string" || isInteger(id));
export const BASE64 = expectValue(
  "base64",
  (text) => typeof text === "string" && (!/[^a-z\d+/=\s]/i.test(text) || isRedacted(text)),
);
export const OBJECT: Shape = (value) => (isObject(value) ? undefined : describeMismatch(value, "an object"));
const ARRAY = expectValue("an array", Array.isArray);
export const OPTIONAL_STRING = allowMissing(STRING);
export const OPTIONAL_OBJECT = allowMissing(OBJECT);

export function expectOneOf(...choices: string[]): Shape {
  return expectValue(choices.map(formatValue).join(" or "), (value) => choices.includes(value as string));
}

export function allowMissing(shape: Shape): Shape {
  return (value) => (value === undefined ? undefined : shape(value));
}

export function allowNull(shape: Shape): Shape {
  return (value) => (value === null ? undefined : shape(value));
}

/** An object with `members`. Additional members are allowed. */
export function expectObject(members: Record<string, Shape>): Shape {
  const entries = Object.entries(members).map(([name, shape]) => ({ name, shape, isOptional: !shape(undefined) }));
  return (value) => {
    if (!isObject(value)) return OBJECT(value);
    for (const { name, shape, isOptional } of entries) {
      const member = value[name];
      if (member === undefined && isOptional) continue;
      const error = shape(member);
      if (error) return `.${name}${error}`;
    }
    return undefined;
  };
}

/** An object in which every member matches `shape`. */
export function expectMap(shape: Shape): Shape {
  return (value) => {
    if (!isObject(value)) return OBJECT(value);
    for (const name in value) {
      const error = shape(value[name]);
      if (error) return `[${formatValue(name)}]${error}`;
    }
    return undefined;
  };
}

export function expectArray(shape: Shape): Shape {
  return (value) => {
    if (!Array.isArray(value)) return ARRAY(value);
    const index = value.findIndex((item) => shape(item));
    return index < 0 ? undefined : `[${index}]${shape(value[index])}`;
  };
}

export function expectObjectArray(members: Record<string, Shape>): Shape {
  return expectArray(expectObject(members));
}

/** An object whose `type` member selects one of `shapes`. */
export function expectUnion(shapes: Record<string, Shape>): Shape {
  const discriminator = expectObject({ type: expectOneOf(...Object.keys(shapes)) });
  const shapesByType = new Map<unknown, Shape>(Object.entries(shapes));
  return (value) => (shapesByType.get(toObject(value).type) ?? discriminator)(value);
}
