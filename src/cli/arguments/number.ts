// Parses decimal numbers, including the forms that JSON does not allow: "+7", "007", ".5" and "5.".
import { ExactNumber } from "../../jsonrpc/numbers.ts";

const DECIMAL = /^(?:\+|(-))?(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;

/** Returns the number at full precision, or undefined if `text` is not a number of the JSON Schema `type`. */
export function parseDecimal(text: string, type: "number" | "integer"): number | ExactNumber | undefined {
  const [, sign = "", integerPart, fraction = "", exponent] = DECIMAL.exec(text) ?? [];
  if (integerPart === undefined) return undefined;
  const pointIndex = Math.max(0, integerPart.length + Number(exponent ?? 0));
  if (type === "integer" && /[1-9]/.test((integerPart + fraction).slice(pointIndex))) return undefined;
  const mantissa = (integerPart.replace(/^0+/, "") || "0") + (/[1-9]/.test(fraction) ? `.${fraction}` : "");
  return ExactNumber.parse(sign + mantissa + (exponent === undefined ? "" : `e${exponent}`));
}
