// erawire with the Claude bridge, which converts the server's tools to Claude tool definitions.
import { openToolbox } from "../../../dist/bridge.js";
import { connect } from "../../../dist/index.js";

export async function openClient(server, { tools }) {
  const toolbox = await openToolbox({ bench: connect(server) });
  return {
    callTool: (name, args) => toolbox.offers.get(name).invoke({ name, arguments: args }, {}),
    listTools() {
      if (toolbox.tools.length < tools)
        throw new Error(`Expected ${tools} tools, but the toolbox has ${toolbox.tools.length}.`);
    },
    close: () => toolbox.close(),
  };
}
