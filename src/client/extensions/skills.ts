// The skills extension: validates a skill's entry, and verifies each file against it. Comments cite ext-skills.
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { isObject, type JsonObject, stringifyJson, toArray, toObject } from "../../jsonrpc/json.ts";
import { ErawireError, quoteTruncated } from "../../protocol/errors.ts";
import type * as mcp from "../../protocol/types.ts";
import { getErrorMessage } from "../../util/errors.ts";
import type { ConnectionManager } from "../connection-manager.ts";
import type { ReadOptions } from "../options.ts";

export type ReadSkillParams = mcp.Params & {
  /** An entry from this server's `listSkills` or `getSkill`. */
  skill: mcp.Skill;
  /** A path relative to the skill's directory, or a file's URI. "SKILL.md" by default. */
  path?: string;
};

const SKILL_FILE = "SKILL.md";
/** "Limits". */
const MAX_FILES = 512;
const MAX_SKILL_BYTES = 16 * 1024 * 1024;
/** Bounds the time to parse YAML. The fields that Agent Skills limits take less than 2,000 characters. */
const MAX_FRONTMATTER_LENGTH = 32 * 1024;
const DIGEST = /^sha256:[0-9a-f]{64}$/;
const FRONTMATTER_START = /^\uFEFF?---[ \t]*\r?\n/;
const FRONTMATTER_END = /\n---[ \t]*(\r?\n|$)/;

/** For each entry that has no manifest, the sizes of the files that were read, by URI. */
const dynamicFileSizes = new WeakMap<mcp.Skill, Map<string, number>>();

export async function getSkill(
  connections: ConnectionManager,
  params: mcp.ReadResourceParams,
  options: ReadOptions,
): Promise<mcp.GetSkillResult> {
  connections.checkMethodSupported("skills/get");
  if (typeof params?.uri !== "string") throw new ErawireError("invalid_argument", "params.uri must be a string.");
  const result = await connections.request("skills/get", params, options);
  try {
    checkEntry(result.skill);
    if (result.skill.uri !== params.uri) throw new Error(`its uri is ${quoteTruncated(result.skill.uri)}`);
  } catch (cause) {
    const message = `Invalid entry for the skill ${quoteTruncated(params.uri)}: ${getErrorMessage(cause)}.`;
    throw new ErawireError("invalid_response", message);
  }
  return result as mcp.GetSkillResult;
}

/** Throws if `entry` must not be loaded ("Skill Entries"). The error's message is the reason. */
export function checkEntry(entry: unknown): asserts entry is mcp.Skill {
  const { uri, frontmatter, resources } = toObject(entry);
  if (typeof uri !== "string" || !uri.endsWith(`/${SKILL_FILE}`)) throw new Error("its uri does not end in /SKILL.md");
  if (!isObject(frontmatter) || typeof frontmatter.name !== "string" || typeof frontmatter.description !== "string")
    throw new Error("its frontmatter has no name or no description");
  if (decodePath(uri.split("/").at(-2) as string) !== frontmatter.name)
    throw new Error(`its name ${quoteTruncated(frontmatter.name)} differs from the name of its directory`);
  if (resources === "dynamic") return;
  if (!Array.isArray(resources)) throw new Error('its resources is neither an array nor "dynamic"');
  if (resources.length > MAX_FILES) throw new Error(`it has ${resources.length} files, and the limit is ${MAX_FILES}`);

  const paths = new Set<string>();
  let byteCount = 0;
  for (const resource of resources) {
    const { uri: fileUri, digest, size } = toObject(resource);
    const file = quoteTruncated(fileUri);
    const path = typeof fileUri === "string" ? getRelativePath(uri, fileUri) : undefined;
    if (path === undefined) throw new Error(`the file ${file} is outside the skill's directory`);
    if (paths.has(path)) throw new Error(`the file ${file} is listed twice`);
    if (typeof digest !== "string" || !DIGEST.test(digest)) throw new Error(`the file ${file} has no SHA-256 digest`);
    if (!Number.isInteger(size) || Number(size) < 0) throw new Error(`the file ${file} has no valid size`);
    paths.add(path);
    byteCount += Number(size);
  }
  if (!paths.has(SKILL_FILE)) throw new Error("its resources omits SKILL.md");
  if (byteCount > MAX_SKILL_BYTES) throw new Error(`it has ${byteCount} bytes, and the limit is ${MAX_SKILL_BYTES}`);
}

function getDirectoryPrefix(skillUri: string): string {
  return skillUri.slice(0, -SKILL_FILE.length);
}

/** The decoded path of `fileUri` in the skill's directory, or undefined if it may be outside. */
function getRelativePath(skillUri: string, fileUri: string): string | undefined {
  const prefix = getDirectoryPrefix(skillUri);
  if (!fileUri.startsWith(prefix)) return undefined;
  const path = decodePath(fileUri.slice(prefix.length));
  // A server on Windows may treat a backslash as a separator.
  return path.split(/[/\\]/).some((segment) => ["", ".", ".."].includes(segment)) ? undefined : path;
}

/** A server may leave a file name such as "100%.md" unencoded. */
function decodePath(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

/** Resolves `reference` as a file system would ("Relative References"). Undefined if it is outside the skill. */
function resolveReference(skillUri: string, reference: string): string | undefined {
  if (reference.includes("://")) return getRelativePath(skillUri, reference);
  const segments: string[] = [];
  for (const segment of reference.split("/")) {
    if (segment === ".." && segments.pop() === undefined) return undefined;
    if (segment !== ".." && segment !== ".") segments.push(segment);
  }
  return getRelativePath(skillUri, getDirectoryPrefix(skillUri) + segments.join("/"));
}

/** No error has a `result`, because unverified content must not be used ("Verification on Read"). */
export async function readSkill(
  connections: ConnectionManager,
  params: ReadSkillParams,
  options: ReadOptions,
): Promise<mcp.ResourceContents> {
  connections.checkMethodSupported("skills/get");
  const { skill, path: reference = SKILL_FILE, _meta } = params ?? {};
  try {
    checkEntry(skill);
  } catch (cause) {
    const message = `params.skill must be an entry from listSkills or getSkill, but ${getErrorMessage(cause)}.`;
    throw new ErawireError("invalid_argument", message);
  }
  const path = resolveReference(skill.uri, reference);
  if (path === undefined) {
    const message = `The path ${quoteTruncated(reference)} is not a file in the directory of ${quoteTruncated(skill.uri)}.`;
    throw new ErawireError("invalid_argument", message);
  }

  const fetchFile = (uri: string) => fetchContents(connections, { uri, _meta }, options);
  let contents: mcp.ResourceContents;
  if (skill.resources === "dynamic") {
    contents = await fetchFile(getDirectoryPrefix(skill.uri) + path.split("/").map(encodeURIComponent).join("/"));
    checkDynamicSize(skill, contents);
  } else {
    const file = skill.resources.find(({ uri }) => getRelativePath(skill.uri, uri) === path);
    if (!file) throw createVerificationError(getDirectoryPrefix(skill.uri) + path, "it is not in the manifest");
    // Content that is cached under its digest never expires ("Lazy Retrieval").
    const fetchVerified = async () => ({ contents: verifyFile(file, await fetchFile(file.uri)), ttlMs: Infinity });
    const cached = await connections.cache.getOrFetch("skills/file", file, options.fresh ?? false, fetchVerified);
    contents = cached.contents as mcp.ResourceContents;
  }
  // The frontmatter of a nested SKILL.md is ordinary text ("Nested Skills").
  if (path !== SKILL_FILE) return contents;
  const text = toBytes(contents).toString();
  await verifyFrontmatter(skill, text);
  return { uri: contents.uri, mimeType: contents.mimeType, text };
}

/** The result has either `text` or `blob`, so that all of its content is verified. */
async function fetchContents(
  connections: ConnectionManager,
  params: mcp.ReadResourceParams,
  options: ReadOptions,
): Promise<mcp.ResourceContents> {
  const { uri } = params;
  const send = connections.runWithRetry((era) => era.request("resources/read", params, options), true, options.signal);
  const { contents } = await send.catch((error) => {
    throw error.result === undefined ? error : new ErawireError(error.code, error.message);
  });
  const parts = toArray(contents).filter(isObject);
  const part = (parts.length === 1 ? parts[0] : parts.find((candidate) => candidate.uri === uri)) ?? {};
  const mimeType = typeof part.mimeType === "string" ? part.mimeType : undefined;
  if (typeof part.text === "string") return { uri, mimeType, text: part.text.toWellFormed() };
  if (typeof part.blob === "string")
    return { uri, mimeType, blob: Buffer.from(part.blob, "base64").toString("base64") };
  throw createVerificationError(uri, "resources/read returned no text or blob for it");
}

function toBytes(contents: mcp.ResourceContents): Buffer {
  return "text" in contents ? Buffer.from(contents.text) : Buffer.from(contents.blob, "base64");
}

function verifyFile({ uri, size, digest }: mcp.SkillResource, contents: mcp.ResourceContents): mcp.ResourceContents {
  const bytes = toBytes(contents);
  if (bytes.length !== size)
    throw createVerificationError(uri, `its size is ${bytes.length} bytes, but the manifest has ${size}`);
  const actualDigest = `sha256:${hash("sha256", bytes)}`;
  if (actualDigest !== digest)
    throw createVerificationError(uri, `its digest is ${actualDigest}, but the manifest has ${digest}`);
  return contents;
}

function checkDynamicSize(skill: mcp.Skill, contents: mcp.ResourceContents): void {
  const sizes = dynamicFileSizes.getOrInsertComputed(skill, () => new Map());
  sizes.set(contents.uri, toBytes(contents).length);
  if (sizes.values().reduce((sum, size) => sum + size) <= MAX_SKILL_BYTES) return;
  sizes.delete(contents.uri);
  throw createVerificationError(contents.uri, `with it, the skill exceeds the limit of ${MAX_SKILL_BYTES} bytes`);
}

/** "Frontmatter Verification". */
async function verifyFrontmatter({ uri, frontmatter }: mcp.Skill, text: string): Promise<void> {
  const length = FRONTMATTER_START.test(text) ? text.search(FRONTMATTER_END) + 1 : 0;
  if (length === 0) throw createVerificationError(uri, "it does not start with frontmatter between --- lines");
  if (length > MAX_FRONTMATTER_LENGTH)
    throw createVerificationError(uri, `its frontmatter exceeds the limit of ${MAX_FRONTMATTER_LENGTH} characters`);
  const { parse } = await import("yaml");
  let actual: JsonObject;
  try {
    // The parser limits the expansion of aliases, and JSON.stringify rejects a cycle.
    actual = {
      ...JSON.parse(JSON.stringify(parse(text.slice(0, length), { logLevel: "error", prettyErrors: false }))),
    };
  } catch (cause) {
    throw createVerificationError(uri, `its frontmatter is not usable YAML: ${quoteTruncated(getErrorMessage(cause))}`);
  }
  // Both sides pass through JSON.parse, so that they round a long number equally.
  const expected: JsonObject = JSON.parse(stringifyJson(frontmatter));
  const field = Object.keys({ ...expected, ...actual }).find((key) => !isDeepStrictEqual(actual[key], expected[key]));
  if (field !== undefined)
    throw createVerificationError(
      uri,
      `its frontmatter differs from the entry's in the field ${quoteTruncated(field)}`,
    );
}

function createVerificationError(uri: string, reason: string): ErawireError {
  return new ErawireError("verification_failed", `Cannot use the skill file ${quoteTruncated(uri)}: ${reason}.`);
}
