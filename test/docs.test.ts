import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const root = new URL("../", import.meta.url);
const manualPages = readdirSync(new URL("docs", root)).filter((name) => name.endsWith(".md"));
const pages = [
  "README.md",
  "CONTRIBUTING.md",
  "CHANGELOG.md",
  "conformance/ADAPTER.md",
  ...manualPages.map((name) => `docs/${name}`),
];

const listAnchors = (file) =>
  (readFileSync(file, "utf8").match(/(?<=^#+ ).+/gm) ?? []).map(
    (heading) =>
      `#${heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-")}`,
  );

test.each(pages)("each link in %s refers to an existing file and heading", (page) => {
  const file = new URL(page, root);
  const links = readFileSync(file, "utf8").match(/(?<=\]\()(?!https?:)[^)\s]+/g) ?? [];
  const brokenLinks = links.filter((link) => {
    const target = new URL(link, file);
    return !existsSync(target) || (target.hash !== "" && !listAnchors(target).includes(target.hash));
  });
  expect(brokenLinks).toEqual([]);
});

test("the README links to every page of the manual", () => {
  const readme = readFileSync(new URL("README.md", root), "utf8");
  expect(manualPages.filter((name) => !readme.includes(`(docs/${name})`))).toEqual([]);
});
