import { describe } from "vitest";
import { defineSdkSuite } from "./support/sdk-suite.ts";

describe.each([
  ["stdio", "auto"],
  ["http", "auto"],
  ["stdio", "legacy"],
  ["http", "legacy"],
])("the official v2 server on %s, in mode %s", (transport, mode) => defineSdkSuite("v2", transport, mode));
