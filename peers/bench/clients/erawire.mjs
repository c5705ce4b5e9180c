import { connect } from "../../../dist/index.js";

/** Uses the default settings, so the client detects the era itself. */
export async function openClient(server, _setup, options) {
  const client = await connect(server, options);
  const callTool = (name, args) => client.callTool({ name, arguments: args });
  let hasListed = false;
  return {
    callTool,
    callStructuredTool: async (name, args) => (await callTool(name, args)).structuredContent,
    listTools() {
      // The first list is requested as a program would. Later ones bypass the cache.
      const fresh = hasListed;
      hasListed = true;
      return client.listTools({}, { fresh });
    },
    close: () => client.close(),
  };
}
