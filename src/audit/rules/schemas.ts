// Rules for basic/index, "JSON Schema Usage" and "icons". A trace shows none of them.
import { getRevisionsSince, MODERN } from "../revision-set.ts";
import { applyDefaults, INTERNAL, USER_INTERFACE } from "../rule.ts";

const OTHER_HOST = "The request would be sent to another host, outside the trace.";

export const SCHEMAS = applyDefaults({ revisions: getRevisionsSince("2025-11-25") }, [
  {
    name: "schema-dialects",
    level: "must",
    section: "basic/index#implementation-requirements",
    text: "A schema is interpreted in the dialect that it declares, or by default in 2020-12. An unsupported dialect causes an error that states the reason.",
    hidden: INTERNAL,
  },
  {
    name: "schema-dialects-documented",
    level: "should",
    section: "basic/index#implementation-requirements",
    text: "The supported dialects are documented.",
    hidden: "The requirement concerns documentation.",
  },
  {
    name: "schema-no-network-ref",
    level: "must",
    revisions: MODERN,
    section: "basic/index#ref-resolution",
    text: "A `$ref` is not fetched from the network unless the user has enabled that.",
    hidden: OTHER_HOST,
  },
  {
    name: "schema-unresolved-ref",
    level: "should",
    revisions: MODERN,
    section: "basic/index#ref-resolution",
    text: "A schema with a `$ref` that cannot be resolved is rejected, and any fetching is limited by host, time and size, and logged.",
    hidden: INTERNAL,
  },
  {
    name: "schema-bounds",
    level: "should",
    revisions: MODERN,
    section: "basic/index#composition-keyword-resource-use",
    text: "Validation is bounded, by depth, number of subschemas or time.",
    hidden: INTERNAL,
  },
  {
    name: "icon-formats",
    level: "must",
    section: "basic/index#icons",
    text: "A client that shows icons can show PNG and JPEG.",
    hidden: USER_INTERFACE,
  },
  {
    name: "icon-more-formats",
    level: "should",
    section: "basic/index#icons",
    text: "A client that shows icons can show SVG and WebP.",
    hidden: USER_INTERFACE,
  },
  {
    name: "icon-safety",
    level: "must",
    section: "basic/index#icons",
    text: "An icon is untrusted: its URL is `https:` or `data:`, it is fetched without credentials, and it is validated before it is shown.",
    hidden: OTHER_HOST,
  },
]);
