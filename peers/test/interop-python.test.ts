import { describe } from "vitest";
import { defineSdkSuite } from "./support/sdk-suite.ts";
import { PYTHON } from "./support/servers.ts";

describe.skipIf(!PYTHON && !process.env.CI).each(["stdio", "http", "sse"])(
  "the Python SDK's server on %s",
  (transport) => defineSdkSuite("python", transport, "auto"),
);
