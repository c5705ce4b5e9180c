import { createMCPClient } from "@ai-sdk/mcp";

async function createTransport(server) {
  if (server.url) return { type: "http", url: server.url };
  const { Experimental_StdioMCPTransport } = await import("@ai-sdk/mcp/mcp-stdio");
  return new Experimental_StdioMCPTransport(server);
}

/** This client validates output only against a caller-supplied schema, so the server's schema is repeated here. */
async function createValidatingTools(client) {
  const { z } = await import("zod");
  const rowSchema = z.object({
    id: z.int(),
    name: z.string(),
    score: z.number(),
    active: z.boolean(),
    labels: z.array(z.string()),
  });
  const inputSchema = z.object({ tag: z.string() });
  return client.tools({
    schemas: { rows: { inputSchema, outputSchema: inputSchema.extend({ rows: z.array(rowSchema) }) } },
  });
}

export async function openClient(server, { era, reply }) {
  const transport = await createTransport(server);
  // Discovery is the default.
  const protocolVersionDiscovery = era === "modern" || reply === "distant";
  const client = await createMCPClient({ transport, protocolVersionDiscovery });
  let tools;
  return {
    callTool: (name, args) => client.callTool({ name, arguments: args }),
    async callStructuredTool(name, args) {
      tools ??= await createValidatingTools(client);
      return tools[name].execute(args);
    },
    listTools: () => client.listTools(),
    close: () => client.close(),
  };
}
