// A Client can also be passed to the Anthropic SDK's MCP helper, which does not sanitize tools or results.
//   npx tsx examples/sdk-helper.ts node dist/cli.cjs demo-server
import Anthropic from "@anthropic-ai/sdk";
import { mcpTools } from "@anthropic-ai/sdk/helpers/beta/mcp";
import { connect } from "erawire";
import { isVisibleToModel } from "erawire/bridge";

const [command = "node", ...args] = process.argv.slice(2);
const client = await connect({ command, args });

try {
  const tools = (await client.listTools()).tools.filter(isVisibleToModel).filter(({ name }) => name === "get_note");
  const runner = new Anthropic().beta.messages.toolRunner({
    model: "claude-sonnet-5-6",
    max_tokens: 16_000,
    max_iterations: 10,
    stream: true,
    thread: false,
    tools: mcpTools(tools, client),
    messages: [{ role: "user", content: "What does note n1 say?" }],
  });
  for (const block of (await runner.runUntilDone()).content) if (block.type === "text") console.log(block.text);
} finally {
  await client.close();
}
