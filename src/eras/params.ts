import { isObject, type JsonObject, parseJson, stringifyJson } from "../jsonrpc/json.ts";
import type { RequestId } from "../jsonrpc/messages.ts";
import { ErawireError } from "../protocol/errors.ts";
import { getErrorMessage } from "../util/errors.ts";
import type { RequestOptions } from "./context.ts";

/**
 * The JSON text of `params`, with `metaMembers` (such as `"a":1,"b":2`) and a progress token added to its `_meta`.
 * Tuning that a port can skip: splicing text avoids serializing the same members for every request.
 */
export function encodeParams(params: JsonObject, metaMembers = "", progressToken?: RequestId): string {
  let members = metaMembers;
  if (progressToken !== undefined) members += `${members && ","}"progressToken":${JSON.stringify(progressToken)}`;
  try {
    if (!isObject(params)) throw new Error("the value is not an object");
    if (members === "") return stringifyJson(params);
    if (params._meta !== undefined) {
      return stringifyJson({ ...params, _meta: { ...params._meta, ...(parseJson(`{${members}}`) as JsonObject) } });
    }
    const json = stringifyJson(params);
    return `${json.slice(0, -1)}${json === "{}" ? "" : ","}"_meta":{${members}}}`;
  } catch (cause) {
    throw new ErawireError("invalid_argument", `Cannot encode params as JSON: ${getErrorMessage(cause)}`, { cause });
  }
}

/** `tools/call` always has a token, because progress resets `timeoutMs` and a server sends none without a token. */
export function getProgressToken(id: number, method: string, { onProgress }: RequestOptions): number | undefined {
  return method === "tools/call" || onProgress ? id : undefined;
}
