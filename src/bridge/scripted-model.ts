// The model that `erawire demo` uses when there is no API key.
import { getBlocks } from "./history.ts";
import type { Model } from "./model.ts";
import { getText } from "./text.ts";

const NOTE_IDS = ["n1", "n9"];
export const DEMO_QUESTION = `What do notes ${NOTE_IDS.join(" and ")} say? Read them one at a time.`;

/** Calls get_note for each of NOTE_IDS in sequence, then summarizes the server's results. */
export const generateScriptedReply: Model = async ({ messages }) => {
  const results = messages.flatMap(getBlocks).filter((block) => block.type === "tool_result");
  const nextNoteId = NOTE_IDS[results.length];
  if (nextNoteId) {
    const call = { id: `toolu_${nextNoteId}`, name: "get_note", input: { note_id: nextNoteId } };
    return { content: [{ type: "tool_use", ...call }], stop_reason: "tool_use" };
  }
  const sentences = results.map(({ content, is_error }, index) => {
    const text = Array.isArray(content) ? getText(content) : content;
    return is_error ? `I could not read ${NOTE_IDS[index]}. ${text}` : `Note ${NOTE_IDS[index]} says "${text}".`;
  });
  return { content: [{ type: "text", text: sentences.join("\n") }], stop_reason: "end_turn" };
};
