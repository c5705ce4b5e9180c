// The process that a client starts in a stdio case. It relays its stdio to the runner, which simulates the server.
// In both directions, the socket carries one JSON array per line: [type, value].
const [port, token, ...flags] = process.argv.slice(2);

// Like `npx` or `sh`, a launcher starts the server as a child process and does not forward signals.
if (flags.includes("--launcher")) {
  const args = [__filename, port, token, ...flags.filter((flag) => flag !== "--launcher")];
  const server = require("node:child_process").spawnSync(process.execPath, args, { stdio: "inherit" });
  process.exit(server.status ?? 1);
}

// The descendant inherits stdout, and runs until the runner closes its socket at the end of the case.
if (flags.includes("--descendant")) {
  const script = `require("node:net").connect(${port}, "127.0.0.1").on("error", () => {}).resume()`;
  require("node:child_process").spawn(process.execPath, ["-e", script], { stdio: ["ignore", "inherit", "ignore"] });
}

const socket = require("node:net").connect({ port, host: "127.0.0.1", noDelay: true });
const sendToRunner = (...message) => socket.write(`${JSON.stringify(message)}\n`);

// Writes are sequential, so a pipe that the client does not drain blocks this process as it would a real server.
let queue = Promise.resolve();
const writeBase64 = (stream, base64) =>
  new Promise((resolve) => stream.on("error", resolve).write(base64, "base64", resolve));
const actions = {
  stdout: (base64) => writeBase64(process.stdout, base64),
  stderr: (base64) => writeBase64(process.stderr, base64),
  pause: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  resume: () => process.stdin.resume(),
  closeStdout: () => require("node:fs").closeSync(1),
  exit: (code) => process.exit(code),
};

require("node:readline")
  .createInterface({ input: socket })
  .on("line", (line) => {
    const [type, value] = JSON.parse(line);
    queue = queue.then(() => actions[type](value));
  })
  .on("error", () => {});
socket.on("error", () => {}).on("close", () => process.exit(1));

sendToRunner("start", token);
process.stdin.on("data", (data) => sendToRunner("stdin", data.toString("base64"))).on("end", () => sendToRunner("eof"));
// Pausing after each read keeps the pipe full, so that the client's concurrent writes block at the same time.
// Like a server with one thread, it also reads nothing while a write is blocked.
if (flags.includes("--slow-reads")) {
  process.stdin.on("data", () => {
    process.stdin.pause();
    setTimeout(() => queue.then(() => process.stdin.resume()), 5);
  });
}
// Reading stops once in each long line, until the runner sends "resume".
if (flags.includes("--blocks-reads")) {
  const LONG_LINE_BYTES = 50_000;
  let lineBytes = 0;
  process.stdin.on("data", (data) => {
    const lineStart = data.lastIndexOf("\n") + 1;
    const previousBytes = lineStart > 0 ? 0 : lineBytes;
    lineBytes = previousBytes + data.length - lineStart;
    if (previousBytes >= LONG_LINE_BYTES || lineBytes < LONG_LINE_BYTES) return;
    process.stdin.pause();
    sendToRunner("blocked");
  });
}
// A client may send SIGTERM immediately after it closes stdin. The delay preserves that order.
process.on("SIGTERM", () =>
  setTimeout(() => {
    sendToRunner("signal", "SIGTERM");
    if (!flags.includes("--ignore-sigterm")) socket.end();
  }, 20),
);
