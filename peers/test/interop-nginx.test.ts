// The whole interop suite through nginx, with TLS, HTTP/2 and gzip. gateway.test.ts tests other nginx configurations.
import { describe } from "vitest";
import { SKIPS_NGINX_TESTS } from "./support/nginx.ts";
import { defineSdkSuite } from "./support/sdk-suite.ts";
import { PYTHON } from "./support/servers.ts";

describe.skipIf(SKIPS_NGINX_TESTS)("through nginx", () => {
  describe.each([
    ["v2", "http", "auto"],
    ["v2", "http", "legacy"],
    ["v1", "http", "auto"],
    ["v1", "sse", "auto"],
  ])("the official %s server on %s, in mode %s", (name, transport, mode) =>
    defineSdkSuite(name, transport, mode, { usesNginx: true }),
  );

  describe.skipIf(!PYTHON && !process.env.CI)("the Python SDK's server on http", () =>
    defineSdkSuite("python", "http", "auto", { usesNginx: true }),
  );
});
