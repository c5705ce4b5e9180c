import { describe, expect, test } from "vitest";
import { DEFAULT_BRIDGE_LIMITS, MediaBudget, toToolResult } from "../../src/bridge/index.ts";
import { identifyMedia } from "../../src/bridge/media.ts";
import { createGif, createJpeg, createPdf, createPng, createWebp } from "../support/media.ts";
import { createImageBlock, createTextResult } from "./setup.ts";

const convertResult = (result, options?) => toToolResult("id", result, options).content;
const summarizeResult = (result, options?) =>
  convertResult(result, options).map((block) => block.text ?? `<${block.source.media_type}>`);
const summarizeBlock = (block) => summarizeResult({ content: [block] });
const createResource = (mimeType, contents) => ({
  type: "resource",
  resource: { uri: "x://a", mimeType, ...contents },
});

test("an empty result and an empty error get a placeholder text", () => {
  for (const result of [{}, { content: [] }, createTextResult(""), createTextResult(" \n\x1c")]) {
    expect(summarizeResult(result)).toEqual(["(no output)"]);
    expect(toToolResult("id", { ...result, isError: true })).toMatchObject({
      is_error: true,
      content: [{ text: expect.stringMatching(/no message/) }],
    });
  }
});

test("structuredContent is sent unless content already contains the same data", () => {
  expect(summarizeResult({ content: [], structuredContent: { a: 1 } })).toEqual(['{"a":1}']);
  expect(summarizeResult({ content: [], structuredContent: { items: [] } })).toEqual(['{"items":[]}']);
  expect(summarizeResult({ content: [], structuredContent: false })).toEqual(["false"]);
  expect(summarizeResult({ ...createTextResult("Found one."), structuredContent: { ids: [7] } })).toEqual([
    'Found one.\n{"ids":[7]}',
  ]);
  expect(summarizeResult({ ...createTextResult('{ "b": 2, "a": 1 }'), structuredContent: { a: 1, b: 2 } })).toEqual([
    '{ "b": 2, "a": 1 }',
  ]);
  expect(summarizeResult({ ...createTextResult("A file"), structuredContent: { content: "A file" } })).toEqual([
    "A file",
  ]);
  expect(
    summarizeResult({
      content: [createImageBlock(createPng())],
      structuredContent: { content: [createImageBlock(createPng())] },
    }),
  ).toEqual(["<image/png>"]);
});

test.each([
  ["a mislabeled image", createImageBlock(createJpeg(), "image/png"), ["<image/jpeg>"]],
  ["a data URL", createImageBlock(`data:image/gif;base64,${createGif()}\n`), ["<image/gif>"]],
  ["SVG", createImageBlock(btoa("<svg/>"), "image/svg+xml"), ["[Image (image/svg+xml)]\n<svg/>"]],
  [
    "a JSON blob",
    createResource("application/json", { blob: btoa("[1]") }),
    ["[Resource x://a (application/json)]\n[1]"],
  ],
  [
    "base64 with inner padding",
    createResource(undefined, { blob: `${btoa("a")}\n${btoa("bc")}${btoa("d")}` }),
    ["[Resource x://a]\nabcd"],
  ],
  ["a text resource", createResource(undefined, { text: "Hi" }), ["[Resource x://a]\nHi"]],
  [
    "a blob with an empty text member",
    createResource(undefined, { text: "", blob: btoa("Hi") }),
    ["[Resource x://a]\nHi"],
  ],
  [
    "a PDF",
    createResource("application/pdf", { blob: createPdf() }),
    ["[Resource x://a (application/pdf)]", "<application/pdf>"],
  ],
  ["a link", { type: "resource_link", uri: "x://a", name: "A" }, ["[Link to resource x://a] A"]],
  [
    "a uri and a mimeType that are not strings",
    createResource({ toString: 1 }, { uri: { toString: 1 }, text: "Hi" }),
    ["[Resource]\nHi"],
  ],
  ["an unknown content type", { type: "video", url: "v" }, ['{"type":"video","url":"v"}']],
  ["a lone surrogate", createTextResult("a\ud83d").content[0], ["a\ufffd"]],
])("converts %s", (_, block, expected) => {
  expect(summarizeBlock(block)).toEqual(expected);
});

test.each([
  [{ type: "audio", data: "AAAA", mimeType: "audio/wav" }, /no audio/],
  [createImageBlock(btoa("BM\0\0"), "image/bmp"), /accepts only/],
  [createImageBlock(createPng().slice(0, 40)), /complete PNG/],
  [createImageBlock(""), /0 bytes/],
  [createImageBlock(`${btoa("abc")}*${btoa("def")}`), /not valid base64/],
  [createImageBlock(createPng(0, 5)), /no pixels/],
  [createImageBlock(createWebp(8001, 1)), /8001x1/],
  [createImageBlock(createPng(1, 1, "x".repeat(7_600_000))), /10 MB/],
  [createResource("application/pdf", { blob: createPdf(1, "/Encrypt 5 0 R") }), /encrypted/],
  [createResource("application/pdf", { blob: createPdf(601) }), /600 PDF pages/],
])("replaces content that the API would reject with a note (%#)", (block, reason) => {
  const notes = [];
  expect(summarizeResult({ content: [block] }, { onLeftOut: (note) => notes.push(note) })).toEqual([
    expect.stringMatching(reason),
  ]);
  expect(notes).toHaveLength(1);
});

test("an error result keeps its text, and its image is replaced with a note", () => {
  expect(
    summarizeResult({ content: [...createTextResult("No.").content, createImageBlock(createPng())], isError: true }),
  ).toEqual([expect.stringMatching(/^No\.\n.*only text/)]);
});

describe("identifyMedia", () => {
  const buildWebp = (chunk) => `RIFF\x16\0\0\0WEBP${chunk}`.padEnd(30, "\0");
  const [jpeg, png] = [createJpeg(300, 200), createPng(300, 200)].map(atob);

  test.each([
    ["lossy WebP", buildWebp("VP8 \n\0\0\0\0\0\0\x9d\x01\x2a\x2c\x01\xc8\x00"), 200],
    ["lossless WebP", buildWebp("VP8L\n\0\0\0\x2f\x2b\xc1\x31\x00"), 200],
    // image-size 2.4 throws for each of the following when it is given the unmodified file.
    ["lossless WebP that contains the lossy start code", buildWebp("VP8L\n\0\0\0\x2f\x2b\x01\x9d\x01\x2a"), 1653],
    ["extended WebP with reserved flags set", buildWebp("VP8X\n\0\0\0\xc1\0\0\0\x2b\x01\0\xc7"), 200],
    ["JPEG with a fill byte", jpeg.replace("\xff\xc0", "\xff\xff\xc0"), 200],
    ["JPEG with arithmetic coding", jpeg.replace("\xff\xc0", "\xff\xc9"), 200],
  ])("reads the dimensions of %s", (_, file, height) => {
    expect(identifyMedia(Buffer.from(file, "latin1"))).toMatchObject({ width: 300, height });
  });

  test.each([
    ["a truncated GIF header", "GIF89a\x01"],
    ["a truncated JPEG frame header", jpeg.slice(0, 19)],
    ["JPEG with a segment of length 0", "\xff\xd8\xff\xe0".padEnd(100, "\0")],
    ["WebP that is shorter than its RIFF size", atob(createWebp()).slice(0, -1)],
    ["PNG without IHDR", png.replace("IHDR", "IDAT")],
    ["Apple's CgBI variant of PNG", png.replace("\rIHDR", `\x04CgBI${"\0".repeat(11)}\rIHDR`)],
  ])("returns undefined for %s", (_, file) => {
    expect(identifyMedia(Buffer.from(file, "latin1"))).toBeUndefined();
  });
});

test("text is truncated to maxChars across blocks, with a note, at a code point boundary", () => {
  for (const maxChars of [1000, 1001]) {
    const content = [
      ...createTextResult("a".repeat(500)).content,
      createImageBlock(createGif()),
      ...createTextResult("😀".repeat(1e6)).content,
      ...createTextResult("lost").content,
      createImageBlock(createPng()),
    ];
    const parts = summarizeResult({ content }, { maxChars });
    expect(parts).toEqual([
      "a".repeat(500),
      "<image/gif>",
      expect.stringMatching(/^(😀)+\n\[Truncated: 1999555 more/u),
      "<image/png>",
    ]);
    expect(parts[0].length + parts[2].length).toBeLessThanOrEqual(maxChars);
  }
  expect(summarizeResult(createTextResult("a".repeat(100_000)))).toEqual(["a".repeat(100_000)]);
});

describe("media limits include the history", () => {
  const createHistory = (...images) => [{ role: "user", content: [toToolResult("id", { content: images })] }];
  const createSmallImages = (count) => Array.from({ length: count }, () => createImageBlock(createPng()));
  const isImageAdmitted = (history, block, limits?) =>
    convertResult({ content: [block] }, { budget: new MediaBudget(structuredClone(history), limits) })[0].type ===
    "image";

  test("more than 20 images are accepted only if none exceeds 2000 pixels per side", () => {
    expect(isImageAdmitted(createHistory(...createSmallImages(19)), createImageBlock(createPng(2001)))).toBe(true);
    expect(isImageAdmitted(createHistory(...createSmallImages(20)), createImageBlock(createPng(2000)))).toBe(true);
    expect(isImageAdmitted(createHistory(...createSmallImages(20)), createImageBlock(createPng(2001)))).toBe(false);
    expect(
      isImageAdmitted(
        createHistory(createImageBlock(createPng(2001)), ...createSmallImages(19)),
        createImageBlock(createPng()),
      ),
    ).toBe(false);
  });

  test("maxImages and maxMediaBytes are enforced", () => {
    expect(isImageAdmitted(createHistory(...createSmallImages(100)), createImageBlock(createPng()))).toBe(false);
    const limits = { ...DEFAULT_BRIDGE_LIMITS, maxMediaBytes: createPng().length * 2 };
    expect(
      [1, 2].map((count) =>
        isImageAdmitted(createHistory(...createSmallImages(count)), createImageBlock(createPng()), limits),
      ),
    ).toEqual([true, false]);
  });
});
