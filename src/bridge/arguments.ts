// Converts the model's input to a tool's arguments, and validates them against the server's own schema.
import type { JsonObject } from "../jsonrpc/json.ts";
import { quoteTruncated } from "../protocol/errors.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import { compileSchema } from "../protocol/schema.ts";
import { getErrorMessage } from "../util/errors.ts";
import { parseStringifiedArguments } from "./stringified-arguments.ts";
import { toArguments } from "./tool.ts";
import type { Offer, Toolbox } from "./toolbox.ts";

/** Each is compiled on the tool's first call, because most tools in a large list are never called. */
const validators = new WeakMap<Offer, (value: unknown) => string | undefined>();

/**
 * `invalidReason` is the message for the model. Valid arguments are never converted, because the schema then permits
 * the reading that the model sent.
 */
export function convertInput(
  toolbox: Toolbox,
  offer: Offer,
  input: unknown,
): { args: JsonObject; invalidReason?: string } {
  const args = toArguments(offer, input);
  if (!validateArguments(toolbox, offer, args)) return { args };
  const parsedArgs = parseStringifiedArguments(args, offer.tool.inputSchema);
  return { args: parsedArgs, invalidReason: validateArguments(toolbox, offer, parsedArgs) };
}

function validateArguments(toolbox: Toolbox, offer: Offer, args: JsonObject): string | undefined {
  try {
    const validate = validators.get(offer) ?? compileSchema(offer.tool.inputSchema, DEFAULT_LIMITS);
    validators.set(offer, validate);
    const validationError = validate(args);
    return validationError && `Not run: the arguments are invalid: ${validationError}. Correct them and call again.`;
  } catch (error) {
    // A schema that does not compile is no evidence against `args`, and the server validates them too.
    validators.set(offer, () => undefined);
    const name = quoteTruncated(offer.tool.name);
    toolbox.warn(`${offer.server}: arguments to the tool ${name} are not validated. ${getErrorMessage(error)}`);
    return undefined;
  }
}
