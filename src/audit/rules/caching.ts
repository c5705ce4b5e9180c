// Rules for server/utilities/caching.
import { listMethods } from "../methods.ts";
import { MODERN } from "../revision-set.ts";
import { applyDefaults, CACHE_HIT } from "../rule.ts";
import { checkShape, expectObject, expectOneOf, expectValue } from "../shape.ts";
import { getCursor, isAtExpiry } from "../track/lists.ts";
import { formatValue, isInteger } from "../values.ts";

const PAGE = "server/utilities/caching";
const LIST_METHODS = listMethods((info) => info.isPaginated && info.isCacheable);
const CACHE_HINTS = expectObject({
  ttlMs: expectValue("a non-negative integer", (value) => isInteger(value) && Number(value) >= 0),
  cacheScope: expectOneOf("public", "private"),
});

/** Fewer consecutive requests at the expiry time may be a coincidence. */
const MIN_POLL_COUNT = 4;

export const CACHING = applyDefaults({ revisions: MODERN, methods: LIST_METHODS }, [
  {
    name: "ttl-not-polled",
    level: "should",
    section: `${PAGE}#freshness-calculation`,
    text: "`ttlMs` is not used as an interval for polling a list in the background.",
    on: "request",
    check({ connection, method, params, frame }) {
      const list = connection.lists.get(method);
      if (!list?.firstPage?.ttlMs || params.cursor !== undefined || connection.isShared) return undefined;
      if (!isAtExpiry(list, frame.time)) return true;
      if (list.pollCount + 1 < MIN_POLL_COUNT) return undefined;
      return `${method} was sent ${list.pollCount + 1} consecutive times as ttlMs expired, with no other request between`;
    },
  },
  {
    name: "invalid-cursor-dropped",
    level: "should",
    section: `${PAGE}#interaction-with-pagination`,
    text: "When the server rejects a cursor that it issued, the client restarts the list from the first page.",
    on: "request",
    check(request) {
      const { connection, method, params } = request;
      if (!connection.lists.get(method)?.hasRejectedCursor || connection.isShared) return undefined;
      if (params.cursor === undefined) return true;
      // A cursor that was issued twice may be in use by a second caller.
      if ((getCursor(request)?.validIssueCount ?? 1) > 0) return undefined;
      return `the rejected cursor ${formatValue(params.cursor)} was sent again`;
    },
  },
  {
    name: "cache-hints",
    party: "server",
    level: "must",
    section: `${PAGE}#cacheable-results`,
    text: "The results of `server/discover`, the list methods and `resources/read` have `ttlMs` and `cacheScope`.",
    on: "result",
    methods: listMethods((info) => info.isCacheable),
    check: ({ result }) => checkShape(CACHE_HINTS, result, "result"),
  },
  {
    name: "cache-scope-per-list",
    party: "server",
    level: "must",
    section: `${PAGE}#interaction-with-pagination`,
    text: "Every page of a list has the same `cacheScope`.",
    on: "result",
    check({ connection, request, result: { cacheScope } }) {
      const previousScope = getCursor(request)?.cacheScope;
      if (typeof previousScope !== "string" || typeof cacheScope !== "string" || connection.isShared) return undefined;
      return (
        cacheScope === previousScope || `cacheScope is ${formatValue(cacheScope)}, not ${formatValue(previousScope)}`
      );
    },
  },
  {
    name: "cache-key",
    level: "must",
    section: `${PAGE}#cache-key`,
    text: "A cached result is served only for the same method and parameters.",
    hidden: CACHE_HIT,
  },
  {
    name: "cache-not-input",
    level: "must",
    section: `${PAGE}#cache-key`,
    text: "The result of a request that carried `inputResponses` or `requestState` is not cached.",
    hidden: CACHE_HIT,
  },
  {
    name: "cache-fresh",
    level: "should",
    section: `${PAGE}#time-to-live-ttl-field`,
    text: "A result is considered fresh for `ttlMs` after it is received.",
    hidden: "A client may fetch again early if it has evidence that the data changed.",
  },
  {
    name: "cache-stale",
    level: "should",
    section: `${PAGE}#time-to-live-ttl-field`,
    text: "A result or a page is fetched again when it is needed after `ttlMs`. A missing or negative `ttlMs` is treated as 0.",
    hidden: CACHE_HIT,
  },
  {
    name: "cache-invalidated",
    level: "should",
    section: `${PAGE}#interaction-with-notifications`,
    text: "A change notification immediately invalidates the corresponding result.",
    hidden: CACHE_HIT,
  },
  {
    name: "cache-private",
    level: "must",
    section: `${PAGE}#cache-scope-field`,
    text: "A private result is not shared between authorization contexts.",
    hidden: CACHE_HIT,
  },
  {
    name: "cache-snapshot",
    level: "should",
    section: `${PAGE}#interaction-with-pagination`,
    text: "A client that needs a consistent list fetches it again from the first page.",
    hidden: "A trace does not show whether the client needs a consistent list.",
  },
  {
    name: "poll-jitter",
    level: "must",
    section: `${PAGE}#freshness-calculation`,
    text: "A client that polls applies jitter and backoff.",
    hidden: "Periodic requests may come from the application, and not from polling by the client.",
  },
]);
