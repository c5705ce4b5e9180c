// A mock MCP server whose handlers a test can override by method. When run as a program, it serves stdio.
import fs from "node:fs";
import { createInterface } from "node:readline";

/**
 * `script` maps a method (or "response", or "*") to `(params, io) => result`. A falsy result sends no response,
 * and `io.plain()` returns the default result.
 */
export function createResponder(era, script) {
  const state = {};
  const capabilities = {
    tools: { listChanged: true },
    prompts: {},
    resources: { subscribe: true },
    logging: {},
    tasks: { cancel: {}, requests: { tools: { call: {} } } },
  };

  return async (message, channel) => {
    const { id, method = "response", params = {} } = message;
    const isModern = era === "modern" || (era === "both" && params._meta?.["io.modelcontextprotocol/protocolVersion"]);
    const io = {
      ...channel,
      id,
      message,
      state,
      fs,
      countCall: (name = method) => (state[name] = (state[name] ?? 0) + 1),
      sleep: (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs)),
      text: (text) => ({ content: [{ type: "text", text: String(text) }] }),
      send: (fields) => channel.write(JSON.stringify({ jsonrpc: "2.0", ...fields })),
      notify: (method, params) => io.send({ method, params }),
      fail: (code, message, data) => void io.send({ id, error: { code, message, data } }),
      plain() {
        if (id === undefined || method === "response") return undefined;
        if (method === "server/discover" && isModern) return { supportedVersions: ["2026-07-28"], capabilities };
        if (method === "initialize" && isModern) return io.fail(-32022, "Unsupported", { supported: ["2026-07-28"] });
        if (method === "initialize") {
          return { protocolVersion: params.protocolVersion, capabilities, serverInfo: { name: "plain", version: "1" } };
        }
        if (method === "tools/list") {
          const inputSchema = { type: "object" };
          return {
            tools: [
              { name: "write", inputSchema },
              { name: "read", inputSchema, annotations: { readOnlyHint: true } },
            ],
          };
        }
        if (method === "tools/call") return io.text("done");
        if (/^(ping|logging|resources\/(un)?subscribe|tasks\/(update|cancel))/.test(method)) return {};
        return io.fail(-32601, "Method not found");
      },
    };
    const result = await (script[method] ?? script["*"] ?? io.plain)(params, io);
    if (result)
      io.send({
        id,
        result: isModern ? { resultType: "complete", ttlMs: 0, cacheScope: "private", ...result } : result,
      });
  };
}

if (process.argv[1] === import.meta.filename) {
  const script = new Function(`return ${process.argv[3]}`)();
  const respond = createResponder(process.argv[2], script);
  const write = (text) => void process.stdout.write(`${text}\n`);
  if (script.start) await respond({ method: "start" }, { write });
  createInterface(process.stdin).on("line", (line) => respond(JSON.parse(line), { write }));
}
