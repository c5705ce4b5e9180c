// Tracks pagination cursors, and the times at which lists are requested.
import { isNumber } from "../../jsonrpc/json.ts";
import { INVALID_PARAMS } from "../../jsonrpc/messages.ts";
import { HEADER_MISMATCH } from "../../protocol/constants.ts";
import { PAGINATED_METHODS } from "../methods.ts";
import type { Connection, Request } from "./connection.ts";
import type { Response } from "./events.ts";
import type { CursorState, ListState } from "./state.ts";

/** Whether no cursor has been evicted. */
export function hasAllCursors({ cursors, history }: Connection): boolean {
  return cursors.isComplete && history.cursors.isComplete;
}

/** Undefined unless `params.cursor` was issued on the request's connection. */
export function getCursor({ connection, method, params }: Request): CursorState | undefined {
  return typeof params.cursor === "string" ? connection.cursors.get(`${method} ${params.cursor}`) : undefined;
}

/** Whether the server issued `params.cursor` on any connection. */
export function isIssuedCursor({ connection, method, params }: Request): boolean {
  return typeof params.cursor === "string" && connection.history.cursors.get(`${method} ${params.cursor}`) === true;
}

/** Whether `time` is the list's expiry time, within 2% of `ttlMs`. */
export function isAtExpiry({ firstPage: page }: ListState, time: number): boolean {
  return page !== undefined && page.ttlMs >= 1_000 && Math.abs(time - page.time - page.ttlMs) <= page.ttlMs / 50;
}

export function trackListRequest(request: Request): void {
  const { connection, method, params, frame } = request;
  if (!PAGINATED_METHODS.includes(method)) {
    for (const list of connection.lists.values()) list.pollCount = 0;
    return;
  }
  if (method === "tools/list") connection.resolveObligation("relist-tools", true);
  if (params.cursor === "") connection.resolveObligation(`empty-cursor ${method}`, true);
  const cursor = getCursor(request);
  if (cursor) cursor.wasUsed = true;

  const list = connection.lists.get(method);
  if (!list || params.cursor !== undefined) return;
  list.pollCount = isAtExpiry(list, frame.time) ? list.pollCount + 1 : 0;
  list.requestedAt = frame.time;
  list.hasRejectedCursor = false;
}

export function trackListResponse(request: Request, response: Response): void {
  const { connection, method, params } = request;
  const { result, error, frame } = response;
  const requestedAt = request.frame.time;
  if (method === "tools/call" && error?.code === HEADER_MISMATCH && typeof error.message === "string") {
    // A `tools/list` that was sent after the call already returns the new definition.
    const hasRelisted = (connection.lists.get("tools/list")?.requestedAt ?? 0) > requestedAt;
    if (/mcp-param/i.test(error.message) && !hasRelisted) connection.addObligation("relist-tools", response);
  }
  if (!PAGINATED_METHODS.includes(method)) return;

  const list: ListState = connection.lists.get(method) ?? { requestedAt, pollCount: 0, hasRejectedCursor: false };
  const cursor = getCursor(request);
  if (cursor && error?.code === INVALID_PARAMS) {
    cursor.validIssueCount--;
    list.hasRejectedCursor = true;
  }
  if (!result) return;
  connection.lists.set(method, list);
  const { nextCursor, cacheScope, ttlMs } = result;
  if (params.cursor === undefined) list.firstPage = { time: frame.time, ttlMs: isNumber(ttlMs) ? Number(ttlMs) : 0 };

  if (typeof nextCursor !== "string") return;
  const key = `${method} ${nextCursor}`;
  const { validIssueCount = 0, wasUsed = false } = connection.cursors.get(key) ?? {};
  connection.cursors.set(key, { validIssueCount: Math.max(validIssueCount, 0) + 1, wasUsed, cacheScope });
  connection.history.cursors.set(key, true);
  // A client that never paginates may stop at any page, and one that receives a cursor twice may detect a loop.
  if (nextCursor === "" && cursor && !wasUsed) connection.addObligation(`empty-cursor ${method}`, response);
}
