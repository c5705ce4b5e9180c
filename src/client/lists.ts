// Reads a paginated list (server/utilities/pagination).

import { isObject, type JsonObject } from "../jsonrpc/json.ts";
import { hasCode, quoteTruncated, type Warn } from "../protocol/errors.ts";
import { createLimitError } from "../protocol/limits.ts";
import { METHODS } from "../protocol/methods.ts";
import { removeNullMembers } from "../protocol/normalize.ts";
import type { PaginatedParams } from "../protocol/types.ts";
import { getErrorMessage } from "../util/errors.ts";
import type { ConnectionManager } from "./connection-manager.ts";
import type { ListOptions } from "./options.ts";
import { getValidArray } from "./results.ts";

/** Throws if the item must be dropped. The error's message is the reason. */
type ItemValidator = (item: JsonObject) => void;

/** Reads every page, unless `params.cursor` or `options.onePage` is set. `prefetchedPage` replaces the first request. */
export async function listItems<Result>(
  connections: ConnectionManager,
  method: string,
  params: PaginatedParams,
  options: ListOptions,
  validateItem?: ItemValidator,
  prefetchedPage?: JsonObject,
): Promise<Result> {
  const { limits, warn } = connections.context;
  const { field } = getListDefinition(method);
  if (METHODS.get(method)?.extension) connections.checkMethodSupported(method);
  if (!connections.supportsMethod(method)) return { [field]: [] } as Result;

  const items = new Map<string, unknown>();
  const readsAllPages = !options.onePage && params.cursor === undefined;
  let byteCount = 0;
  const readPage = async (params: JsonObject, receivedPage?: JsonObject): Promise<JsonObject> => {
    const page = receivedPage ?? (await connections.request(method, params, options));
    // A list of one page is not measured if `maxMessageBytes` already keeps it within `maxListBytes`.
    if (page.nextCursor != null || byteCount > 0 || limits.maxListBytes < limits.maxMessageBytes)
      byteCount += Buffer.byteLength(JSON.stringify(page));
    if (byteCount > limits.maxListBytes)
      throw createLimitError(`The pages of ${method} are too large`, "maxListBytes", limits);
    addItems(items, page, method, warn, validateItem);
    return page;
  };
  const firstPage = await readPage(params, prefetchedPage);
  if (!readsAllPages) return { ...firstPage, [field]: [...items.values()] } as Result;

  // The empty string is a valid cursor.
  const visitedCursors = new Set<unknown>();
  let { nextCursor: cursor, ...merged } = firstPage;
  while (cursor !== undefined && !visitedCursors.has(cursor)) {
    if (visitedCursors.add(cursor).size >= limits.maxPages)
      throw createLimitError(`${method} has too many pages`, "maxPages", limits);
    try {
      const page = await readPage({ ...params, cursor });
      if (Number(page.ttlMs) < Number(merged.ttlMs)) merged.ttlMs = page.ttlMs;
      cursor = page.nextCursor;
    } catch (error) {
      // A cached page's cursor may have expired (server/utilities/caching, "Interaction with Pagination").
      if (!hasCode(error, "rpc_error") || options.fresh || !firstPage.ttlMs) throw error;
      return listItems(connections, method, params, { ...options, fresh: true }, validateItem);
    }
  }
  if (cursor !== undefined)
    warn("repeated_cursor", `${method} returned a repeated nextCursor. No further page is read.`);
  return { ...merged, [field]: [...items.values()] } as Result;
}

/** Adds the valid items of `page` to `items`. */
function addItems(
  items: Map<string, unknown>,
  page: JsonObject,
  method: string,
  warn: Warn,
  validateItem?: ItemValidator,
): void {
  const { field, key } = getListDefinition(method);
  // Go encodes a nil slice as null.
  if (page[field] === null) page[field] = [];
  removeNullMembers(page);

  for (const item of getValidArray(page, field, () => true)) {
    const id = isObject(item) ? item[key] : undefined;
    if (typeof id !== "string" || id === "") {
      warn("invalid_item", `Dropped an item of ${method}: it has no ${key}.`);
    } else if (items.has(id)) {
      warn("duplicate_item", `Dropped a duplicate of ${quoteTruncated(id)} from ${method}.`);
    } else {
      try {
        validateItem?.(item as JsonObject);
        items.set(id, item);
      } catch (error) {
        warn("invalid_item", `Dropped ${quoteTruncated(id)} from ${method}: ${getErrorMessage(error)}.`);
      }
    }
  }
}

function getListDefinition(method: string): { field: string; key: string } {
  return METHODS.get(method)?.list as { field: string; key: string };
}
