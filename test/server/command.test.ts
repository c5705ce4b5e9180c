import { expect, test } from "vitest";
import { connect } from "../../src/index.ts";
import { runCli, startCli } from "../support/cli.ts";
import { createMeta } from "./support.ts";

test("responds to piped requests, and exits at the end of stdin although a call is pending", async () => {
  const encodeCall = (id, name, args) =>
    JSON.stringify({
      jsonrpc: "2.0",
      id,
      method: "tools/call",
      params: { name, arguments: args, _meta: createMeta() },
    });
  const input = [
    encodeCall(1, "count", { delay_ms: 600_000 }),
    "",
    "not JSON",
    encodeCall(2, "add", { a: 2, b: 3 }),
  ].join("\r\n");
  const { status, stdout, stderr } = await runCli(["demo-server"], { input });
  expect([status, stderr]).toEqual([0, ""]);
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([{ error: { code: -32700 } }, { id: 2, result: { content: [{ text: "5" }] } }]);
});

test("--listen prints its URL, and a port in use is a usage error", async () => {
  const [url, port] = await startCli(["demo-server", "--era", "legacy", "--listen", "0"]).waitFor(
    /http:\/\/127\.0\.0\.1:(\d+)\/mcp/,
  );
  const client = await connect({ url });
  expect(client.era).toBe("legacy");
  await client.close();
  expect(await runCli(["demo-server", "--listen", port])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("in use"),
  });
});
