import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { listenOnLoopback } from "../../src/net/loopback-server.ts";
import { loadTrace } from "../../src/wire/index.ts";
import { tapHttp } from "../../src/wire/tap/http.ts";
import { tapStdio } from "../../src/wire/tap/stdio.ts";
import { CLI_PATH, createTempDirectory, runCli, startCli } from "../support/cli.ts";

const SECRET = "pl4nted-Qx7z9Kw2";
const createNodeCommand = (script) => ({ command: process.execPath, args: ["-e", script] });
const createTapArgs = (script, file = "t.jsonl") => ["tap", "--record", file, "--", process.execPath, "-e", script];
const ECHO = "process.stdin.pipe(process.stdout)";
const isWindows = process.platform === "win32";

describe("on stdio", () => {
  test("every byte is forwarded, including binary data and an unterminated line", async () => {
    const bytes = Buffer.concat([
      Buffer.from("é\r\n\n"),
      Buffer.from(Array.from({ length: 300_000 }, (_, index) => index % 256)),
    ]);
    const host = { stdin: new PassThrough().end(bytes), stdout: new PassThrough(), stderr: new PassThrough() };
    const events = [];
    const { exited } = tapStdio(createNodeCommand(ECHO), host, (event) => events.push(event));
    expect((await buffer(host.stdout)).equals(bytes)).toBe(true);
    expect(await exited).toEqual({ code: 0, signal: null });
    const getLines = (from) =>
      events.filter((event) => event.type === "line" && event.from === from).map(({ text }) => text);
    expect(getLines("server").join("\n")).toBe(bytes.toString());
    expect(getLines("client")).toEqual(getLines("server"));
  });

  test("a host that does not read applies backpressure, and no data is lost", async () => {
    const script = `const line = "x".repeat(65535) + "\\n"; for (let n = 0; n < 200; n++) process.stdout.write(line); console.error("queued")`;
    let [pendingCallback, byteCount, lineCount] = [undefined, 0, 0];
    const stdout = new Writable({
      write(chunk, _, next) {
        byteCount += chunk.length;
        if (pendingCallback) next();
        else pendingCallback = next;
      },
    });
    const host = { stdin: new PassThrough(), stdout, stderr: new PassThrough() };
    const { exited } = tapStdio(createNodeCommand(script), host, ({ type }) => (lineCount += Number(type === "line")));
    await expect.poll(() => pendingCallback, { timeout: 20_000 }).toBeDefined();
    await new Promise((resolve) => setTimeout(resolve, 300));
    expect(lineCount).toBeLessThan(10);
    pendingCallback();
    await exited;
    await expect.poll(() => byteCount).toBe(200 * 65_536);
  });

  test("the host's env reaches the server and is redacted in the trace, and the exit status is forwarded", async () => {
    const cwd = createTempDirectory();
    const script =
      "console.log(process.env.WIDGET, process.env.DEBUG); process.stderr.write(process.env.WIDGET); process.exitCode = 7";
    const { status, stdout, stderr } = await runCli(createTapArgs(script), {
      cwd,
      env: { WIDGET: SECRET, DEBUG: "1" },
    });
    expect([status, stdout, stderr]).toEqual([7, `${SECRET} 1\n`, expect.stringContaining(SECRET)]);
    expect(readFileSync(join(cwd, "t.jsonl"), "utf8")).not.toContain(SECRET);
    const frames = await loadTrace(join(cwd, "t.jsonl"));
    expect(frames).toContainEqual(
      expect.objectContaining({ type: "line", text: expect.stringMatching(/^__redacted_\d+__ 1$/) }),
    );
    expect(frames.at(-1)).toMatchObject({ type: "exit", code: 7 });
  });

  test.skipIf(isWindows)("signals are forwarded in both directions", async () => {
    const cwd = createTempDirectory();
    const script = `process.on("SIGINT", () => console.log("interrupted")); console.log("ready"); process.stdin.resume()`;
    const { child, waitFor } = startCli(createTapArgs(script), { cwd });
    await waitFor(/^ready/);
    child.kill("SIGINT");
    await waitFor(/interrupted\n/);
    child.kill("SIGTERM");
    expect(await once(child, "exit")).toEqual([null, "SIGTERM"]);
    const signals = (await loadTrace(join(cwd, "t.jsonl"))).filter((frame) => frame.signal);
    expect(signals.map(({ type, signal }) => `${type} ${signal}`)).toEqual([
      "signal SIGINT",
      "signal SIGTERM",
      "exit SIGTERM",
    ]);
  });

  test("the tap exits although the server's child process keeps the pipes open", async () => {
    const script = `const orphan = child_process.spawn(process.execPath, ["-e", "setTimeout(() => {}, 60000)"], { stdio: ["ignore", 1, 2] }); orphan.unref(); console.log(orphan.pid)`;
    const { status, stdout } = await startCli(createTapArgs(script)).done;
    process.kill(Number(stdout));
    expect(status).toBe(0);
  });

  test("two concurrent launches write two complete traces", async () => {
    const cwd = createTempDirectory();
    await Promise.all(["one\n", "two\n"].map((input) => runCli(createTapArgs(ECHO, "~/t.jsonl"), { cwd, input })));
    expect(readdirSync(cwd).sort()).toEqual(["t-2.jsonl", "t.jsonl"]);
    const traces = await Promise.all(readdirSync(cwd).map((name) => loadTrace(join(cwd, name))));
    expect(traces.map((frames) => frames.map(({ text }) => text ?? "").join("")).sort()).toEqual(["oneone", "twotwo"]);
  });

  test("traffic is forwarded if the trace cannot be written", async () => {
    expect(await runCli(createTapArgs(ECHO, "no/directory/t.jsonl"), { input: "hello\n" })).toEqual({
      status: 0,
      stdout: "hello\n",
      stderr: expect.stringMatching(/directory does not exist\. Traffic is forwarded but not recorded/),
    });
  });

  test("the error for a missing command names it", async () => {
    const { status, stderr } = await startCli(["tap", "--record", "t", "--", "no-such-server"]).done;
    expect([status, stderr]).toEqual([3, expect.stringContaining("Cannot start no-such-server: no such command")]);
  });
});

describe("over HTTP", () => {
  async function startTap(handler, path = "/mcp") {
    const server = await listenOnLoopback(0, handler);
    const events = [];
    const proxy = await tapHttp({ url: server.origin + path, headers: { "X-Added": "yes" } }, 0, (event) =>
      events.push(event),
    );
    onTestFinished(() => Promise.all([proxy.close(), server.close()]));
    return { url: proxy.url, events, server };
  }

  test("bytes, status and headers are forwarded", async () => {
    const bytes = Buffer.from([0xef, 0xbb, 0xbf, 0xff, 0, 10]);
    const { url, events } = await startTap(async (request, response) => {
      response.writeHead(418, {
        "set-cookie": ["a=1", "b=2"],
        "x-received": `${request.url} ${request.headers["x-added"]} ${request.headers["x-own"]}`,
      });
      response.end(await buffer(request));
    }, "/mcp?key=k");
    const response = await fetch(url, { method: "POST", body: bytes, headers: { "x-own": "mine" } });
    expect([response.status, response.headers.getSetCookie(), response.headers.get("x-received")]).toEqual([
      418,
      ["a=1", "b=2"],
      "/mcp?key=k yes mine",
    ]);
    expect(Buffer.from(await response.arrayBuffer())).toEqual(bytes);
    expect(events.map(({ type }) => type)).toEqual(["request", "response", "body", "end"]);
  });

  test("a stream is forwarded as it arrives, and a client abort closes the upstream response", async () => {
    let stream: import("node:http").ServerResponse;
    const { url, events } = await startTap((_, response) => {
      stream = response.writeHead(200, { "content-type": "text/event-stream" });
      stream.flushHeaders();
    });
    const reader = (await fetch(url)).body.pipeThrough(new TextDecoderStream()).getReader();
    stream.write("data: 1\n\n");
    expect((await reader.read()).value).toBe("data: 1\n\n");
    await Promise.all([reader.cancel(), once(stream, "close")]);
    expect(events.at(-1)).toMatchObject({ type: "end", by: "client" });
  });

  test("a client that does not read applies backpressure, and no data is lost", async () => {
    const size = 48 * 1024 * 1024;
    const { url, events } = await startTap((_, response) => void response.end(Buffer.alloc(size, "x")));
    const response = await fetch(url);
    await new Promise((resolve) => setTimeout(resolve, 500));
    expect(events.reduce((total, { text = "" }) => total + text.length, 0)).toBeLessThan(size);
    expect((await response.arrayBuffer()).byteLength).toBe(size);
  });

  test.each(["length", "chunks", "close"])(
    "a compressed body delimited by %s is complete when its socket closes",
    async (framing) => {
      const body = randomBytes(300_000);
      const encoded = gzipSync(body);
      const { url } = await startTap((_, response) => {
        if (framing === "close") response.removeHeader("transfer-encoding");
        if (framing === "length") response.setHeader("content-length", encoded.length);
        response.writeHead(200, { "content-encoding": "gzip", connection: "close" }).end(encoded);
      });
      expect(Buffer.from(await (await fetch(url)).arrayBuffer()).equals(body)).toBe(true);
    },
  );

  test("a password in the server's URL is sent, as the client would send it", async () => {
    const server = await listenOnLoopback(0, (request, response) => void response.end(request.headers.authorization));
    const proxy = await tapHttp({ url: server.origin.replace("//", "//me:p%40ss@") }, 0, () => {});
    onTestFinished(() => Promise.all([proxy.close(), server.close()]));
    expect(await (await fetch(proxy.url)).text()).toBe(`Basic ${btoa("me:p@ss")}`);
  });

  test("a same-origin redirect is rewritten to the tap", async () => {
    const { url } = await startTap((request, response) =>
      request.url === "/mcp"
        ? response.writeHead(307, { location: `http://${request.headers.host}/mcp/` }).end()
        : response.end(),
    );
    expect((await fetch(url)).url).toBe(`${url}/`);
  });

  test("an unreachable server causes a connection failure, not an HTTP status", async () => {
    const { url, events, server } = await startTap(() => {});
    await server.close();
    await expect(fetch(url)).rejects.toThrow();
    expect(events.at(-1)).toMatchObject({ type: "end", by: "network", error: expect.stringContaining("ECONNREFUSED") });
  });
});

test("replay serves the output of --record, and a secret is in neither the file nor --wire", async () => {
  const cwd = createTempDirectory();
  const call = ["call", "get_note", `note_id=${SECRET}`];
  const live = await runCli([...call, "-s", "demo", "-e", `WIDGET=${SECRET}`, "--record", "t.jsonl", "--wire"], {
    cwd,
  });
  expect(live.stderr).toMatch(/→ tools\/call #\d+ {2}get_note/);
  expect(live.stderr + readFileSync(join(cwd, "t.jsonl"), "utf8")).not.toContain(SECRET);

  const replayed = await runCli([...call, "--", process.execPath, CLI_PATH, "replay", "t.jsonl"], { cwd });
  expect(replayed.status).toBe(1);
  expect(replayed.stdout.replace(/__redacted_\d+__/, SECRET)).toBe(live.stdout);
});
