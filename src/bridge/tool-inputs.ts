// Parses tool input with full numeric precision. The SDK uses JSON.parse, which rounds.
import { createParser } from "eventsource-parser";
import { isObject, type JsonObject, parseJson } from "../jsonrpc/json.ts";

/** Inputs that were parsed here. In these, even a `number` outside the safe range, such as 1e18, is exact. */
const exactInputs = new WeakSet<object>();

/** Maps block indexes to inputs. An input is undefined if its JSON is truncated, which the SDK would not report. */
export function parseToolInputs(eventStream: string): Map<number, JsonObject | undefined> {
  const blocks = new Map<number, { input: unknown; json: string }>();
  // Without deltas, the input comes from the start event.
  const startBlock = (index: number, { input }: JsonObject): void => {
    if (input !== undefined) blocks.set(index, { input, json: "" });
  };
  createParser({
    onEvent({ data }) {
      const { type, message, index, content_block, delta } = Object(parseJson(data));
      if (type === "message_start") for (const [index, block] of message.content.entries()) startBlock(index, block);
      if (type === "content_block_start") startBlock(index, content_block);
      if (delta?.type === "input_json_delta") {
        blocks.set(index, { input: {}, json: (blocks.get(index)?.json ?? "") + delta.partial_json });
      }
    },
  }).feed(eventStream);

  const inputs = new Map<number, JsonObject | undefined>();
  for (const [index, block] of blocks) {
    const input = block.json === "" ? block.input : parseJson(block.json);
    if (isObject(input)) exactInputs.add(input);
    inputs.set(index, isObject(input) ? input : undefined);
  }
  return inputs;
}

/** Whether another parser may have rounded a number in `value`. A rounded id would refer to a different object. */
export function hasRoundedNumber(value: unknown): boolean {
  if (Array.isArray(value) || isObject(value)) {
    return !exactInputs.has(value) && Object.values(value).some(hasRoundedNumber);
  }
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return false;
  // A short mantissa, as in 6.022e23, has not been rounded.
  return !/^-?[\d.]{1,13}e/.test(String(value));
}
