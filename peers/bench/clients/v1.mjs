import { Client } from "@modelcontextprotocol/sdk/client/index.js";

async function createTransport(server) {
  if (server.url) {
    const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
    return new StreamableHTTPClientTransport(new URL(server.url));
  }
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  // The default maxBufferSize rejects messages over 10 MB.
  return new StdioClientTransport({ ...server, maxBufferSize: 64 * 1024 * 1024 });
}

export async function openClient(server) {
  const client = new Client({ name: "bench", version: "1.0.0" });
  await client.connect(await createTransport(server));
  const callTool = (name, args) => client.callTool({ name, arguments: args });
  return {
    callTool,
    callStructuredTool: async (name, args) => (await callTool(name, args)).structuredContent,
    listTools: () => client.listTools(),
    close: () => client.close(),
  };
}
