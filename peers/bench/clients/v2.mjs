import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

async function createTransport(server) {
  if (server.url) return new StreamableHTTPClientTransport(new URL(server.url));
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  // The default maxBufferSize rejects messages over 10 MB.
  return new StdioClientTransport({ ...server, maxBufferSize: 64 * 1024 * 1024 });
}

export async function openClient(server, { era, reply }) {
  // The default mode is "legacy", which cannot connect to a modern server.
  const modernMode = reply === "distant" ? "auto" : { pin: "2026-07-28" };
  const mode = era === "modern" ? modernMode : "legacy";
  const client = new Client({ name: "bench", version: "1.0.0" }, { versionNegotiation: { mode } });
  await client.connect(await createTransport(server));
  const callTool = (name, args) => client.callTool({ name, arguments: args });
  let hasListed = false;
  return {
    callTool,
    callStructuredTool: async (name, args) => (await callTool(name, args)).structuredContent,
    listTools() {
      // Output validation reads the cached tool list. Later lists bypass the cache, to exclude the cost of storing.
      const cacheMode = hasListed ? "bypass" : "refresh";
      hasListed = true;
      return client.listTools(undefined, { cacheMode });
    },
    close: () => client.close(),
  };
}
