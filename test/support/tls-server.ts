// A scripted MCP server on TLS, for HTTP/2 or HTTP/1.1.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createSecureServer } from "node:http2";
import { createServer } from "node:https";
import { onTestFinished } from "vitest";
import { createHttpHandler } from "./scripted.ts";

/** Returns a key and a self-signed certificate for 127.0.0.1. */
export function createCertificate() {
  const args = "req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  const pem = execFileSync("openssl", args.split(" "), { encoding: "utf8", stdio: "pipe" });
  const certificateIndex = pem.indexOf("-----BEGIN CERTIFICATE");
  return { key: pem.slice(0, certificateIndex), cert: pem.slice(certificateIndex) };
}

const certificate = createCertificate();

/** `server` is the argument for `connect`, and `sockets` lists every connection. */
export async function startTlsServer(httpVersion, era, script = {}, options = {}) {
  const createListener = httpVersion === "2" ? createSecureServer : createServer;
  const listener = createListener({ ...certificate, ...options }, createHttpHandler(era, script));
  const sockets = [];
  listener.on("connection", (socket) => sockets.push(socket));
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    listener.close();
  });
  const { port } = listener.address();
  return { server: { url: `https://127.0.0.1:${port}/mcp`, tls: { ca: certificate.cert } }, sockets, port };
}
