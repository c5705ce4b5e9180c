import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ExactNumber } from "../../src/jsonrpc/numbers.ts";
import { RequestIndex } from "../../src/wire/request-index.ts";

// These straddle the limit up to which a key is a number.
const INTEGERS = [-1, 0, 1, 4, 2 ** 25 - 1, 2 ** 25, 2 ** 25 + 1];
const IDS = [
  ...INTEGERS,
  ...INTEGERS.map(String),
  0.25,
  "0.25",
  "01",
  "",
  "NaN",
  ExactNumber.parse("9007199254740993"),
];
const lookup = fc.record({
  channel: fc.constantFrom(...INTEGERS),
  from: fc.constantFrom("client", "server"),
  keyType: fc.constantFrom("id", "token"),
  value: fc.constantFrom(...IDS),
});
const toPayload = ({ channel, from }) => ({ frame: { channel }, from });

test("a request is found only by its own channel, sender and id or token, compared as text", async () => {
  const property = fc.property(
    fc.array(lookup, { minLength: 60 }),
    fc.array(lookup, { minLength: 60 }),
    (added, queried) => {
      const index = new RequestIndex();
      const model = new Map();
      const toModelKey = ({ channel, from, keyType, value }) => `${channel} ${from} ${keyType} ${value}`;
      for (const [requestNumber, item] of added.entries()) {
        const request =
          item.keyType === "id"
            ? { id: item.value, params: {} }
            : { id: "other", params: { _meta: { progressToken: item.value } } };
        index.add(toPayload(item), request, requestNumber);
        model.set(toModelKey(item), requestNumber);
      }
      for (const item of [...added, ...queried])
        expect(index.find(toPayload(item), item.from, item.keyType, item.value)).toBe(model.get(toModelKey(item)));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("over HTTP, a request is found on any channel of its own server and session, and on no other", () => {
  const createPayload = (channel, server, sessionId) => ({
    frame: { channel, server },
    from: "client",
    exchange: { request: { headers: { "mcp-session-id": sessionId } } },
  });
  const scopes = [undefined, "a", "b"].flatMap((server) => [undefined, "a", "b"].map((id) => [server, id]));
  const index = new RequestIndex();
  for (const [channel, scope] of scopes.entries())
    index.add(createPayload(channel, ...scope), { id: 1, params: {} }, channel);
  const findRequest = (scope) => index.find(createPayload(100, ...scope), "client", "id", 1);
  expect(scopes.map(findRequest)).toEqual([...scopes.keys()]);
  expect(findRequest(["a", "c"])).toBeUndefined();
  for (let sessionNumber = 0; sessionNumber < 50_000; sessionNumber++) {
    findRequest(["other", String(sessionNumber)]);
    if (sessionNumber % 10_000 === 0) expect(findRequest(scopes[0])).toBe(0);
  }
  expect(findRequest(scopes[0])).toBe(0);
});
