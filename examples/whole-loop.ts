// The built-in agent loop: erawire calls Claude, runs the tools, and reports each step.
//   npx tsx examples/whole-loop.ts node dist/cli.cjs demo-server
import { connect } from "erawire";
import { Conversation, openToolbox } from "erawire/bridge";

const [command = "node", ...args] = process.argv.slice(2);
const toolbox = await openToolbox({ notes: connect({ command, args }) });

try {
  const conversation = new Conversation(toolbox, {
    approve: (call) => call.tool === "get_note",
    onEvent(event) {
      if (event.type === "text") process.stdout.write(event.text);
      if (event.type === "call") console.log(`[${event.call.server}/${event.call.tool}]`);
    },
  });
  const answer = await conversation.ask("What does note n1 say?");
  console.log(`\n${answer.problem ?? `${answer.usage.output} output tokens`}`);
} finally {
  await toolbox.close();
}
