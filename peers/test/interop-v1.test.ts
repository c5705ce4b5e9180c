import { describe } from "vitest";
import { defineSdkSuite } from "./support/sdk-suite.ts";

describe.each(["stdio", "http", "sse"])("the official v1 server on %s", (transport) =>
  defineSdkSuite("v1", transport, "auto"),
);
