// Your own loop on the Anthropic SDK, with erawire's tool definitions and results.
//   npx tsx examples/own-loop.ts node dist/cli.cjs demo-server
import Anthropic from "@anthropic-ai/sdk";
import { connect } from "erawire";
import { DEFAULT_MODEL, openToolbox, runCalls } from "erawire/bridge";

const [command = "node", ...args] = process.argv.slice(2);
const toolbox = await openToolbox({ notes: connect({ command, args }) });
const anthropic = new Anthropic();

// Read these once. The signature of each thinking block covers them, so they must not change within a conversation.
const { system, tools } = toolbox;
const messages: Anthropic.MessageParam[] = [{ role: "user", content: "What does note n1 say?" }];

try {
  for (let turn = 0; turn < 10; turn++) {
    const request = { model: DEFAULT_MODEL, max_tokens: 16_000, system, tools, messages };
    const { content, stop_reason } = await anthropic.messages.stream(request).finalMessage();
    for (const block of content) if (block.type === "text") console.log(block.text);
    // With any other stop reason, a call may be truncated.
    if (stop_reason !== "tool_use") break;

    messages.push({ role: "assistant", content });
    const results = await runCalls(toolbox, content, { messages, approve: (call) => call.tool === "get_note" });
    messages.push({ role: "user", content: results });
  }
} finally {
  await toolbox.close();
}
