// Renders content blocks and resource contents. Text is escaped for a terminal, and binary data is saved to a file.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { decodeBase64 } from "../bridge/base64.ts";
import { isObject, type JsonObject, parseJson } from "../jsonrpc/json.ts";
import type { CallToolResult, ContentBlock, ResourceContents, TextResourceContents } from "../protocol/types.ts";
import { escapeToLine } from "../util/text.ts";
import { EXIT, formatFailure } from "./exit.ts";
import { applyStyle, escapeForStdout, printJson, printWarning, writeStderr, writeStdout } from "./terminal.ts";

export interface ContentFlags {
  json?: boolean;
  /** The output directory for binary content. `runWithClient` creates it. */
  save?: string;
}

export function addContentFlags(command: Command): Command {
  return command
    .option("--json", "print the whole result as JSON")
    .option("--save <directory>", "the directory for images and other binary content (default: a temporary one)");
}

export function printToolResult(result: CallToolResult, flags: ContentFlags): void {
  if (result.isError) process.exitCode = EXIT.failed;
  if (flags.json) {
    printJson(result);
    return;
  }
  if (result.isError) writeStderr(applyStyle("red", "The tool reported an error.", process.stderr));
  for (const block of result.content) writeStdout(renderBlock(block, flags));
  if (result.structuredContent !== undefined && !isDuplicateOfContent(result)) printJson(result.structuredContent);
  else if (result.content.length === 0 && !result.isError) writeStderr("The tool succeeded and returned no content.");
}

/** Whether `structuredContent`, or its only member (often `result`), equals the data in `content`. */
function isDuplicateOfContent({ content, structuredContent }: CallToolResult): boolean {
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []));
  const values = texts.map(parseJson);
  const candidates = content.length === 0 ? [] : [content, texts, values, texts[0], values[0], values.at(-1)];
  const members = isObject(structuredContent) ? Object.values(structuredContent) : [];
  const data = members.length === 1 ? [structuredContent, ...members] : [structuredContent];
  return data.some((value) => candidates.some((candidate) => isEqualJson(value, candidate)));
}

/** Iterative, because `isDeepStrictEqual` overflows the stack on a deep result. */
function isEqualJson(first: unknown, second: unknown): boolean {
  const pairs = [[first, second]];
  for (let pair = pairs.pop(); pair; pair = pairs.pop()) {
    const [left, right] = pair as [JsonObject, JsonObject];
    if (left === right) continue;
    if (!(Array.isArray(left) ? Array.isArray(right) : isObject(left) && isObject(right))) return false;
    const keys = Object.keys(left);
    if (keys.length !== Object.keys(right).length) return false;
    for (const key of keys) if (left[key] !== right[key]) pairs.push([left[key], right[key]]);
  }
  return true;
}

export function renderBlock(block: ContentBlock, flags: ContentFlags): string {
  switch (block.type) {
    case "text":
      return renderText(block.text);
    case "image":
    case "audio":
      return saveBytes(block.data, block.mimeType, flags);
    case "resource_link":
      return `${applyStyle("dim", "[link]")} ${renderLine([block.uri, block.name, block.description].filter(Boolean).join(" · "))}`;
    case "resource":
      return `${applyStyle("dim", `[${renderLine(String(block.resource.uri))}]`)}\n${renderContents(block.resource, flags)}`;
    default:
      return escapeForStdout(JSON.stringify(block));
  }
}

export function renderContents(contents: ResourceContents, flags: ContentFlags): string {
  return isText(contents) ? renderText(contents.text) : saveBytes(contents.blob, contents.mimeType, flags);
}

/** Some servers send both members, with the unused one null or empty. */
export function isText(contents: ResourceContents): contents is TextResourceContents {
  const { text, blob } = contents as { text?: unknown; blob?: unknown };
  return typeof text === "string" && !(text === "" && typeof blob === "string" && blob !== "");
}

export function renderLine(text: string): string {
  return process.stdout.isTTY ? escapeToLine(text) : text;
}

/** Removes the final line feed, which `writeStdout` appends. */
function renderText(text: string): string {
  return escapeForStdout(text).replace(/\n$/, "");
}

/** An allowlist, so that a server cannot choose an executable file extension. */
const EXTENSIONS = new Map([
  ["image/png", "png"],
  ["image/jpeg", "jpg"],
  ["image/gif", "gif"],
  ["image/webp", "webp"],
  ["image/svg+xml", "svg"],
  ["audio/wav", "wav"],
  ["audio/mpeg", "mp3"],
  ["audio/ogg", "ogg"],
  ["application/pdf", "pdf"],
  ["application/json", "json"],
  ["application/zip", "zip"],
  ["application/gzip", "gz"],
  ["text/plain", "txt"],
]);

let tempDirectory: string | undefined;
let savedFileCount = 0;

/** Content that cannot be saved is printed as base64: a tool may not be safe to call again. */
function saveBytes(base64: string, mimeType: string | undefined, { save }: ContentFlags): string {
  const label = escapeToLine(mimeType ?? "binary");
  const bytes = decodeBase64(base64);
  try {
    if (!bytes) throw new Error("The server's data is not valid base64.");
    const path = writeNumberedFile(bytes, EXTENSIONS.get(mimeType ?? "") ?? "bin", save);
    return `[${label}, ${bytes.length} bytes, saved as ${path}]`;
  } catch (error) {
    printWarning(`The ${label} content was not saved, so its data is printed. ${formatFailure(error)}`);
    process.exitCode = bytes ? EXIT.failed : EXIT.connection;
    return `[${label}, not saved]\n${escapeForStdout(bytes?.toString("base64") ?? base64)}`;
  }
}

function writeNumberedFile(bytes: Buffer, extension: string, outputDirectory: string | undefined): string {
  if (outputDirectory === undefined) tempDirectory ??= mkdtempSync(join(tmpdir(), "erawire-"));
  for (;;) {
    const path = join(outputDirectory ?? (tempDirectory as string), `content-${++savedFileCount}.${extension}`);
    try {
      writeFileSync(path, bytes, { flag: "wx" });
      return path;
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException;
      if (syscall === "write") rmSync(path, { force: true });
      if (code !== "EEXIST") throw error;
    }
  }
}
