import { escapeToLine, truncateText } from "../util/text.ts";
import { applyStyle, writeStderr, writeStdout } from "./terminal.ts";

const MAX_SUMMARY_LENGTH = 200;

/** Prints a heading for each item, followed by the first paragraph of its description. */
export function printListing<Item extends { title?: string; description?: string }>(
  kind: string,
  items: Item[],
  formatHeading: (item: Item) => string,
): void {
  const lines = items.map((item) => {
    const description = [item.description, item.title].find((text) => typeof text === "string") ?? "";
    const [paragraph = ""] = description.trim().split(/\n\r?\n/, 1);
    const summary = escapeToLine(truncateText(paragraph, MAX_SUMMARY_LENGTH));
    return applyStyle("bold", escapeToLine(formatHeading(item))) + (summary && `\n    ${summary}`);
  });
  if (lines.length > 0) writeStdout(lines.join("\n"));
  else writeStderr(`The server has no ${kind}.`);
}
