// The content shapes that tools, prompts, resources and sampling share, by revision.
import { getNewestRevision, type RevisionSet } from "../revision-set.ts";
import { BASE64, expectArray, expectObject, expectUnion, OBJECT, type Shape, STRING } from "../shape.ts";
import { getPath } from "../values.ts";

const TEXT = expectObject({ text: STRING });
const MEDIA = expectObject({ data: BASE64, mimeType: STRING });
const TEXT_CONTENTS = expectObject({ uri: STRING, text: STRING });
const BLOB_CONTENTS = expectObject({ uri: STRING, blob: BASE64 });

export const RESOURCE_CONTENTS: Shape = (value) =>
  (getPath(value, "blob") === undefined ? TEXT_CONTENTS : BLOB_CONTENTS)(value);

/** Memoizes `createShape`. A set of revisions uses the shape of its newest revision, which is the most permissive. */
export function createShapeLookup(createShape: (revision: string) => Shape): (revisions: RevisionSet) => Shape {
  const shapes = new Map<RevisionSet, Shape>();
  return (revisions) => shapes.getOrInsertComputed(revisions, () => createShape(getNewestRevision(revisions)));
}

function getMediaShapes(revision: string): Record<string, Shape> {
  return { text: TEXT, image: MEDIA, ...(revision >= "2025-03-26" && { audio: MEDIA }) };
}

/** A content block in a tool result or a prompt message. */
export function createContentShape(revision: string): Shape {
  const link = revision >= "2025-06-18" && { resource_link: expectObject({ uri: STRING, name: STRING }) };
  return expectUnion({ ...getMediaShapes(revision), resource: expectObject({ resource: RESOURCE_CONTENTS }), ...link });
}

export function createSamplingContentShape(revision: string): Shape {
  if (revision < "2025-11-25") return expectUnion(getMediaShapes(revision));
  const block = expectUnion({
    ...getMediaShapes(revision),
    tool_use: expectObject({ id: STRING, name: STRING, input: OBJECT }),
    tool_result: expectObject({ toolUseId: STRING, content: expectArray(createContentShape(revision)) }),
  });
  const blocks = expectArray(block);
  return (value) => (Array.isArray(value) ? blocks(value) : block(value));
}
