// Exit statuses and messages for invalid input, Ctrl-C and closed pipes.
import { once } from "node:events";
import { describe, expect, onTestFinished, test } from "vitest";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import { runCli, startCli } from "../support/cli.ts";
import { EDGE_CASE_SERVER } from "./fixtures/edge-case.ts";

async function startHttpServer(status, type, body) {
  const server = await listenOnLoopback(0, (_, response) => {
    response.writeHead(status, { "content-type": type }).end(body);
  });
  onTestFinished(() => server.close());
  return server;
}

async function expectFailure(args, status, stderrPattern) {
  const result = await runCli(args);
  expect(result).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(stderrPattern) });
  expect(result.stderr).not.toMatch(/^\s+at /m);
  expect(result.stderr.length).toBeLessThan(800);
}

describe("a short error message reports", () => {
  test("a missing server", () => expectFailure(["tools"], 2, /No server specified/));
  test("an invalid flag value", () =>
    expectFailure(["tools", "-s", "demo", "--timeout", "soon"], 2, /number of seconds/));
  test("a missing command", () => expectFailure(["tools", "--", "erawire-no-such-command"], 3, /no such command/));

  test("a crash at startup", () =>
    expectFailure(
      ["tools", "--", process.execPath, "-e", 'console.error("\x1b[31mboom"), process.exit(9)'],
      3,
      /code 9.*\nboom/s,
    ));

  test("a refused connection", async () => {
    const server = await startHttpServer(200, "text/plain", "");
    await server.close();
    await expectFailure(["tools", "-s", server.origin], 3, /ECONNREFUSED/);
  });

  test("an HTML response", async () => {
    const { origin } = await startHttpServer(200, "text/html", "<!doctype html><p>Welcome</p>");
    await expectFailure(["tools", "-s", origin], 3, /an HTML page/);
  });

  test("a rejected credential", async () => {
    const { origin } = await startHttpServer(401, "text/plain", "No");
    await expectFailure(["tools", "-s", origin, "-H", "Authorization: Bearer wrong"], 4, /401/);
  });

  test("an idle timeout", () =>
    expectFailure(["call", "count", "delay_ms=60000", "--timeout", "200ms", "-s", "demo"], 3, /--timeout/));

  test("an exceeded limit", () =>
    expectFailure(
      ["call", "large", "--limit", "maxMessageBytes=99999", ...EDGE_CASE_SERVER],
      3,
      /--limit maxMessageBytes=/,
    ));
});

test("Ctrl-C exits with 130 and terminates a server that ignores EOF on stdin", async () => {
  const { child, done, waitFor } = startCli(["call", "hang", "--log-level", "info", ...EDGE_CASE_SERVER]);
  const [, pid] = await waitFor(/pid (\d+)\n/);
  child.kill("SIGINT");
  const { status, stderr } = await done;
  expect(status).toBe(130);
  expect(stderr).not.toContain("error:");
  expect(() => process.kill(Number(pid), 0)).toThrow("ESRCH");
});

test("4 MB of output is not truncated", async () => {
  const { status, stdout } = await runCli(["call", "large", ...EDGE_CASE_SERVER]);
  expect([status, stdout.length, stdout.slice(-8)]).toEqual([0, 4_000_008, "the end\n"]);
});

test("EPIPE on stdout exits with 0", async () => {
  const { child, done } = startCli(["call", "large", ...EDGE_CASE_SERVER]);
  await once(child.stdout, "data");
  child.stdout.destroy();
  expect(await done).toMatchObject({ status: 0, stderr: "" });
});

test("the error for an unwritable file includes its path and a remedy", async () => {
  const { status, stderr } = await runCli(["read", "notes://n1", "-o", "no/such/directory", "-s", "demo"]);
  expect([status, stderr]).toEqual([2, expect.stringMatching(/Cannot use no\/such\/directory: .* Check the path/)]);
});

test.each([["--token=pl4nted"], ["-e", "KEY:pl4nted"]])("a mistyped %s does not print its value", async (...args) => {
  const { status, stderr } = await runCli(["tools", ...args, "-s", "demo"]);
  expect([status, stderr]).toEqual([2, expect.not.stringContaining("pl4nted")]);
});
