// Runs nginx on loopback as a gateway with TLS, HTTP/2 and gzip. All of its files are in a temporary prefix.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { createCertificates } from "./certificates.ts";

// Debian's directory for nginx is only on root's PATH.
const executablePath = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((directory) => join(directory, "nginx"))
  .find((path) => existsSync(path));

export const SKIPS_NGINX_TESTS = !executablePath && !process.env.CI;

const MAX_BIND_ATTEMPTS = 3;

export interface NginxOptions {
  /** Whether ALPN offers HTTP/2. Defaults to true. */
  offersHttp2?: boolean;
  /** Directives for the `http` block. */
  httpDirectives?: string;
  /** Directives for the `server` block. */
  serverDirectives?: string;
  /** The host of `proxy_pass`. Defaults to the host of `backendUrl`. */
  upstream?: string;
}

/** The fields of an access log entry, and their nginx variables. An unset variable is logged as "". */
const LOG_FIELDS = {
  connection: "$connection",
  protocol: "$server_protocol",
  method: "$request_method",
  status: "$status",
  endTime: "$msec",
  contentType: "$sent_http_content_type",
  contentEncoding: "$sent_http_content_encoding",
  userAgent: "$http_user_agent",
  cookie: "$http_cookie",
  clientIndex: "$http_x_client_index",
  clientSubject: "$ssl_client_s_dn",
  upstreamAddress: "$upstream_addr",
  body: "$request_body",
};

export type Nginx = Awaited<ReturnType<typeof startNginx>>;

function createConfig(port: number, backendUrl: string, options: NginxOptions) {
  const {
    offersHttp2 = true,
    httpDirectives = "",
    serverDirectives = "",
    upstream = new URL(backendUrl).host,
  } = options;
  const tempPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  // Under root, workers would otherwise run as nobody, who cannot read the prefix.
  return `
    ${process.getuid?.() === 0 ? "user root;" : ""}
    daemon off;
    pid nginx.pid;
    error_log stderr notice;
    events { worker_connections 1024; }
    http {
      ${tempPaths.join("\n")}
      log_format json escape=json '${JSON.stringify(LOG_FIELDS)}';
      access_log access.log json;
      gzip on;
      gzip_min_length 1;
      gzip_types application/json text/event-stream;
      proxy_http_version 1.1;
      proxy_buffering off;
      proxy_next_upstream off;
      ${httpDirectives}
      server {
        listen 127.0.0.1:${port} ssl ${offersHttp2 ? "http2" : ""};
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate server.pem;
        ssl_certificate_key server.key;
        ${serverDirectives}
        location / { proxy_pass http://${upstream}; }
      }
    }`;
}

/** nginx does not accept port 0. */
async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts the master process. Another process can bind the free port first, in which case another port is used. */
async function startMasterProcess(args: string[], prefix: string, backendUrl: string, options: NginxOptions) {
  for (let attempt = 1; ; attempt++) {
    const port = await findFreePort();
    writeFileSync(join(prefix, "nginx.conf"), createConfig(port, backendUrl, options));
    const child = spawn(executablePath, args, { stdio: ["ignore", "ignore", "pipe"] });
    const master = { child, port, errorLog: "", closed: once(child, "close") };
    child.stderr.on("data", (text) => {
      master.errorLog += text;
    });
    // nginx writes its pid file after it has bound the port.
    while (!existsSync(join(prefix, "nginx.pid")) && child.exitCode === null && !child.signalCode) await sleep(5);
    if (existsSync(join(prefix, "nginx.pid"))) return master;
    await master.closed;
    if (attempt === MAX_BIND_ATTEMPTS || !master.errorLog.includes("Address already in use"))
      throw new Error(`nginx exited during start-up:\n${master.errorLog}`);
  }
}

export async function startNginx(backendUrl: string, options: NginxOptions = {}) {
  if (!executablePath) throw new Error("nginx is neither on PATH nor in /usr/sbin. Install nginx.");
  const prefix = mkdtempSync(join(tmpdir(), "erawire-nginx-"));
  const certificates = createCertificates(prefix);
  const args = ["-p", prefix, "-c", "nginx.conf", "-e", "stderr"];
  const master = await startMasterProcess(args, prefix, backendUrl, options);
  const url = `https://127.0.0.1:${master.port}${new URL(backendUrl).pathname}`;
  const countWorkerShutdowns = () => master.errorLog.split("gracefully shutting down").length - 1;

  return {
    url,
    certificates,
    /** The `server` argument for `connect`. */
    server: { url, tls: { ca: certificates.ca } },

    /** nginx logs a request when its response ends. `message` is the parsed body of a request that was forwarded. */
    readAccessLog() {
      const lines = readFileSync(join(prefix, "access.log"), "utf8").split("\n").slice(0, -1);
      const entries: Record<keyof typeof LOG_FIELDS, string>[] = lines.map((line) => JSON.parse(line));
      return entries.map((entry) => ({ ...entry, message: entry.body ? JSON.parse(entry.body) : undefined }));
    },

    /** Resolves when the old worker begins its graceful shutdown, in which it sends GOAWAY. */
    async reloadConfig() {
      const initialCount = countWorkerShutdowns();
      await promisify(execFile)(executablePath, [...args, "-s", "reload"]);
      while (countWorkerShutdowns() === initialCount && master.child.exitCode === null) await sleep(5);
    },

    async stop() {
      // After SIGKILL, the workers would keep running.
      master.child.kill("SIGTERM");
      await master.closed;
      rmSync(prefix, { recursive: true });
    },
  };
}
