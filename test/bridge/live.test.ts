// This test costs money, so it is opt-in: ERAWIRE_LIVE=1 ANTHROPIC_API_KEY=... npx vitest run test/bridge/live
import { expect, onTestFinished, test } from "vitest";
import { Conversation, claude, openToolbox } from "../../src/bridge/index.ts";
import { createFakeServer, createTextResult, createTool } from "./setup.ts";

const liveTest = test.runIf(process.env.ERAWIRE_LIVE === "1" && process.env.ANTHROPIC_API_KEY);

liveTest.each([50, 0])(
  "Claude calls a tool with a converted schema, then a tool that is added later, with maxLoadedTools=%i",
  { timeout: 300_000 },
  async (maxLoadedTools) => {
    const pairSchema = { type: "array", items: [{ type: "integer" }, { type: "integer" }] };
    const unlockTool = createTool("vault.unlock", {
      oneOf: [{ properties: { $pin: pairSchema }, required: ["$pin"] }, { required: ["key"] }],
    });
    const server = createFakeServer([unlockTool], ({ name }, server) => {
      server.setTools([unlockTool, createTool("vault/read")]);
      return name === unlockTool.name ? createTextResult("") : { content: [], structuredContent: { word: "marzipan" } };
    });
    const warnings = [];
    const toolbox = await openToolbox(
      { vault: server.connect() },
      { limits: { maxLoadedTools }, onWarning: (warning) => warnings.push(warning) },
    );
    onTestFinished(() => toolbox.close());

    const conversation = new Conversation(toolbox, { model: claude(), approve: () => true });
    const answer = await conversation.ask(
      "Unlock the vault with the pin [1, 2], then read it and tell me the word in it.",
    );
    expect(answer.text).toMatch(/marzipan/i);
    expect(server.calls[0].arguments).toEqual({ $pin: [1, 2] });
    expect((await conversation.ask("Say that word again.")).text).toMatch(/marzipan/i);
    // A warning would mean that the API rejected a request, which then had to be repaired.
    expect(warnings).toEqual([]);
  },
);
