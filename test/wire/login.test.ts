import { expect, test } from "vitest";
import { audit } from "../../src/audit/index.ts";
import { connect } from "../../src/index.ts";
import { Explainer } from "../../src/timeline/explainer.ts";
import { formatTrace, replay, Tracer } from "../../src/wire/index.ts";
import { startGuardedDemo, startOAuthFixture } from "../auth/support.ts";

test("a recorded login contains no credential, and can still be explained, audited and replayed", async () => {
  const { authority, browser } = await startOAuthFixture();
  const origin = await startGuardedDemo("legacy", authority.origin, (token) => authority.access.has(token));
  const [raw, frames] = [[], []];
  const redacted = new Tracer((frame) => frames.push(frame)).observer();
  const plain = new Tracer((frame) => raw.push(frame), { redact: false }).observer();
  const observer = (event) => [redacted(event), plain(event)];
  const addCall = { name: "add", arguments: { a: 2, b: 3 } };

  const live = await connect({ url: `${origin}/mcp` }, { auth: { browser }, observer });
  authority.access.clear();
  const result = await live.callTool(addCall);
  await live.close();

  const credential = /(?<=(?:[&"]code|code_verifier|refresh_token)=|Bearer (?!\w+=)|_token\\":\\")[^&"\\]+/g;
  const credentials = new Set(formatTrace(raw).match(credential));
  expect(credentials.size).toBeGreaterThanOrEqual(5);
  for (const secret of credentials) expect(formatTrace(frames)).not.toContain(secret);

  const explainer = new Explainer();
  expect(frames.flatMap((frame) => explainer.push(frame)).map(({ why }) => why)).toContain(
    "Exchanges a grant for an access token.",
  );
  const getRuleStatuses = (trace) => audit(trace).rules.map(({ rule, status }) => `${rule} ${status}`);
  expect(getRuleStatuses(frames)).toEqual(getRuleStatuses(raw));

  await using replayed = await connect(replay(frames));
  expect(await replayed.callTool(addCall)).toEqual(result);
});
